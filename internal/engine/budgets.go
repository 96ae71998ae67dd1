package engine

import (
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
)

type budget struct {
	*policyv1.PodDisruptionBudget
	selector labels.Selector // parsed on first use
}

func (e *Engine) swapBudget(key types.NamespacedName, next *policyv1.PodDisruptionBudget) (previous *policyv1.PodDisruptionBudget) {
	for _, b := range e.budgets[key.Namespace] {
		if b.Name == key.Name {
			previous = b.PodDisruptionBudget
			unlist(e.budgets, key.Namespace, b)
			break
		}
	}
	if next != nil {
		e.budgets[key.Namespace] = append(e.budgets[key.Namespace], &budget{PodDisruptionBudget: next})
	}
	return previous
}

// covers follows the scheduler, for which, unlike for the Eviction API, an
// empty selector covers nothing and a pod without labels is never covered.
func (b *budget) covers(pod *podInfo) bool {
	if b.selector == nil {
		b.selector = parseSelector(b.Spec.Selector)
	}
	if len(pod.Labels) == 0 || b.selector.Empty() || !b.selector.Matches(labels.Set(pod.Labels)) {
		return false
	}
	_, alreadyCounted := b.Status.DisruptedPods[pod.Name]
	return !alreadyCounted
}

// splitByBudget sets apart the pods that would exceed a budget if all were removed in order.
func (q *query) splitByBudget(pods []*podInfo) (protected, unprotected []*podInfo) {
	if len(q.budgets) == 0 {
		return nil, pods
	}
	spent := map[*budget]int32{}
	for _, pod := range pods {
		over := false
		for _, b := range q.budgets[pod.Namespace] {
			if b.covers(pod) {
				spent[b]++
				over = over || spent[b] > b.Status.DisruptionsAllowed
			}
		}
		if over {
			protected = append(protected, pod)
		} else {
			unprotected = append(unprotected, pod)
		}
	}
	return protected, unprotected
}
