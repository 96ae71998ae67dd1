package check

import (
	"fmt"

	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/base/words"
	"github.com/berth/berth/internal/cluster/store"
	"github.com/berth/berth/internal/cluster/workload"
	"github.com/berth/berth/internal/simulation/controllers"
)

func checkBudgets(c *checker) {
	// Each stands under its namespace, and under that with each of its labels.
	filed := map[[3]string][]*subject{}
	for _, s := range c.subjects {
		if namespace := s.GetNamespace(); !s.agent && !s.partial {
			filed[[3]string{namespace}] = append(filed[[3]string{namespace}], s)
			for key, value := range s.labels {
				filed[[3]string{namespace, key, value}] = append(filed[[3]string{namespace, key, value}], s)
			}
		}
	}
	firstBudget := map[*subject]*policyv1.PodDisruptionBudget{}
	for _, budget := range c.examined.PodDisruptionBudgets {
		selector, err := metav1.LabelSelectorAsSelector(budget.Spec.Selector)
		if err != nil {
			continue
		}
		replicas, scales := 0, false
		key, value, _ := kube.TellingLabel(budget.Spec.Selector)
		for _, s := range filed[[3]string{budget.Namespace, key, value}] {
			if !selector.Matches(labels.Set(s.labels)) {
				continue
			}
			// A budget that holds at an HPA's minimum may be old and known, but a change should not bring it about.
			if hpa, scaled := (side{c, s}).hpa(); scaled && c.Base != nil {
				replicas += int(hpa.Min)
			} else {
				replicas, scales = replicas+s.replicas, scales || isAutoscaled(c, s) || s.key.Kind == kube.CronJob
			}
			if first := firstBudget[s]; first != nil {
				c.report(rigidBudget, budget, "spec.selector",
					fmt.Sprintf("The budget %s also selects the pods of %s, and the Eviction API refuses a pod with two, so a drain fails.", first.Name, s.key.TypeAndName()),
					"Narrow the selectors so that each pod has one budget.")
			} else {
				firstBudget[s] = budget
			}
		}
		checkAllowance(c, budget, replicas, scales)
	}
}

func checkAllowance(c *checker, budget *policyv1.PodDisruptionBudget, replicas int, scales bool) {
	report := func(field, limit, fix string) {
		if operator, owned := workload.OperatorOf(c.objects, budget); owned {
			reportOperatorsBudget(c, budget, operator, field, limit, len(controllers.SelectedPods(c.objects, budget.Namespace, budget.Spec.Selector)))
		} else {
			c.report(rigidBudget, budget, field, limit+", so no pod may ever be evicted, and a drain of its node never ends.", fix)
		}
	}
	switch minimum, maximum := budget.Spec.MinAvailable, budget.Spec.MaxUnavailable; {
	case maximum != nil && (maximum.String() == "0" || maximum.String() == "0%"):
		report("spec.maxUnavailable", "maxUnavailable is "+maximum.String(), "Set maxUnavailable: 1.")
	case minimum == nil:
	case minimum.String() == "100%":
		report("spec.minAvailable", "minAvailable is 100%", "Use maxUnavailable: 1 in its place.")
	case replicas > 0 && !scales && int(workload.Scaled(minimum, int32(replicas), true)) >= replicas:
		report("spec.minAvailable", fmt.Sprintf("minAvailable is %s, of %s", minimum, words.Count(replicas, "replica")), "Use maxUnavailable: 1 in its place, or run more replicas.")
	}
}

// reportOperatorsBudget is only a note where the operator has other pods, to which it may move the work of the guarded one.
func reportOperatorsBudget(c *checker, budget *policyv1.PodDisruptionBudget, operator kube.Key, field, limit string, guarded int) {
	severity, outlook := Warning, "It has no other pod to move the work to, so a drain is likely to wait for ever."
	if len(workload.PodsBelow(c.objects, operator)) > guarded {
		severity, outlook = Note, "The operator may move the work to another pod when the node is cordoned, and let a drain go on."
	}
	data := c.reportAs(severity, rigidBudget, budget, field, fmt.Sprintf("%s, so no pod may be evicted. The budget belongs to %s. %s", limit, operator.Describe(), outlook),
		"Change "+operator.Describe()+", for more instances or no budget. Its operator would undo an edit of the budget.")
	data["operator"] = operator.Path()
}

// isAutoscaled reports whether something other than the manifest decides how many replicas there are.
func isAutoscaled(c *checker, s *subject) bool {
	for range c.objects.Find(scalersByTarget, store.Term{s.key.Namespace, s.key.Name}) {
		return true
	}
	return false
}

// scalersByTarget has what names a scaleTargetRef, as an HPA or KEDA's ScaledObject does.
var scalersByTarget = &store.Index{Terms: func(obj kube.Object, terms []store.Term) []store.Term {
	if other, is := obj.(*unstructured.Unstructured); is {
		if target, _, _ := unstructured.NestedString(other.Object, "spec", "scaleTargetRef", "name"); target != "" {
			terms = append(terms, store.Term{obj.GetNamespace(), target})
		}
	}
	return terms
}}
