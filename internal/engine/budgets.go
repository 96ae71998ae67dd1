package engine

import (
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/berth/berth/internal/base/kube"
)

// budgetIndex finds a pod's disruption budgets without trying the others of its namespace.
type budgetIndex struct {
	byName table[budget]
	// byLabel files each under one label of its selector, or else under none.
	byLabel map[namespacedLabel][]*budget
	// epoch changes whenever it may have changed which pods they cover.
	epoch int
}

type budget struct {
	*policyv1.PodDisruptionBudget
	selector labels.Selector // parsed on first use
	// watched has the nodes whose lineups were made from its present status.
	watched nodeGroup
}

func (b *budget) label() namespacedLabel {
	key, value, _ := kube.TellingLabel(b.Spec.Selector)
	return namespacedLabel{b.Namespace, key, value}
}

func (e *Engine) swapBudget(key types.NamespacedName, next *policyv1.PodDisruptionBudget) (previous *policyv1.PodDisruptionBudget) {
	x := &e.budgets
	if b := x.byName[key]; b != nil {
		previous = b.PodDisruptionBudget
		if next != nil && sameSelector(previous.Spec.Selector, next.Spec.Selector) {
			for _, slot := range b.watched.members {
				e.lineups.outdate(slot)
			}
			b.PodDisruptionBudget, b.watched = next, nodeGroup{}
			return previous
		}
		unlist(x.byLabel, b.label(), b)
		delete(x.byName, key)
	}
	if x.epoch++; next != nil {
		b := &budget{PodDisruptionBudget: next}
		x.byName[key], x.byLabel[b.label()] = b, append(x.byLabel[b.label()], b)
	}
	return previous
}

// covering returns the budgets that a pod's removal would draw on. It follows the scheduler, for which, unlike for the
// Eviction API, an empty selector covers nothing and a pod without labels is never covered.
func (x *budgetIndex) covering(pod *podInfo) (found []*budget) {
	if len(pod.Labels) == 0 || len(x.byName) == 0 {
		return nil
	}
	try := func(key, value string) {
		for _, b := range x.byLabel[namespacedLabel{pod.Namespace, key, value}] {
			if b.selector == nil {
				b.selector = parseSelector(b.Spec.Selector)
			}
			if b.selector.Empty() || !b.selector.Matches(labels.Set(pod.Labels)) {
				continue
			}
			b.watched.add(pod.nodeInfo.slot)
			if _, alreadyCounted := b.Status.DisruptedPods[pod.Name]; !alreadyCounted {
				found = append(found, b)
			}
		}
	}
	try("", "")
	for key, value := range pod.Labels {
		try(key, value)
	}
	return found
}

// splitByBudget sets apart the pods that would exceed a budget if all were removed in order.
func splitByBudget(pods []budgetedPod) (protected, unprotected []*podInfo) {
	spent := map[*budget]int32{}
	for _, pod := range pods {
		over := false
		for _, b := range pod.budgets {
			spent[b]++
			over = over || spent[b] > b.Status.DisruptionsAllowed
		}
		if over {
			protected = append(protected, pod.podInfo)
		} else {
			unprotected = append(unprotected, pod.podInfo)
		}
	}
	return protected, unprotected
}
