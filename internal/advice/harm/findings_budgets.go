package harm

import (
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"

	"github.com/berth/berth/internal/base/fact"
	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/base/words"
	"github.com/berth/berth/internal/simulation"
	"github.com/berth/berth/internal/simulation/controllers"
	"github.com/berth/berth/internal/simulation/steps"
)

type dip struct {
	budget *policyv1.PodDisruptionBudget
	at     float64
}

// brokenBudgets leaves out the dips of a rollout or a scaling, which budgets are not about.
func brokenBudgets(r *recorder) (found []Finding) {
	for _, key := range slices.SortedFunc(maps.Keys(r.dips), kube.Key.Compare) {
		budget, at := r.dips[key].budget, r.dips[key].at
		covered, why := controllers.SelectedPods(r, budget.Namespace, budget.Spec.Selector), ""
		var covers []kube.Key
		for _, pod := range covered {
			if !slices.Contains(covers, r.workloadOf(pod)) {
				covers = append(covers, r.workloadOf(pod))
			}
			if t := r.tracks[r.workloadOf(pod)]; t != nil && t.struck {
				why, t.overBudget = " (a node dies)", true
			} else if t != nil && t.disrupted > 0 {
				why, t.overBudget = " ("+t.lastCause+")", true
			}
		}
		if why == "" && (len(covered) > 0 || !anyPodLost(r, budget.Namespace)) {
			continue
		}
		needed, healthy := int(budget.Status.DesiredHealthy), int(budget.Status.CurrentHealthy)
		found = append(found, Finding{
			Type: BudgetBroken, Key: key, BadNews: true, Data: fact.Data{"needed": needed, "healthy": healthy, "atSeconds": at},
			covers: covers, extent: needed - healthy, part: fmt.Sprint(at), // a dip at another time is another dip
			Message: fmt.Sprintf("It needs %s and falls to %d%s. It holds back only evictions, such as a drain's.", words.Count(needed, "healthy pod"), healthy, why),
		})
	}
	return found
}

func anyPodLost(r *recorder, namespace string) bool {
	for key, t := range r.tracks {
		if key.Namespace == namespace && t.disrupted > 0 && t.ready == 0 {
			return true
		}
	}
	return false
}

// blockedStep adds to a step's own words why a budget that holds it does not recover.
func blockedStep(r *recorder, block steps.Block) Finding {
	f := Finding{Type: BlockedStep, Key: block.Subject, BadNews: true, Data: block.Data, Message: block.Message, Refused: block.Refused}
	if block.Drain {
		f.Type = BlockedDrain
	}
	for _, pod := range block.Refused {
		r.trackOf(pod).overBudget = true
		f.hangsOn = append(f.hangsOn, r.workloadOf(pod))
	}
	if len(block.Refused) == 0 {
		return f
	}
	pod := block.Refused[0]
	budgets := controllers.BudgetsOf(r, pod)
	switch {
	case len(budgets) != 1:
	case block.Operator.Name != "":
		f.hangsOn = append(f.hangsOn, kube.KeyOf(budgets[0]))
		r.doubt(kube.KeyOf(budgets[0]), steps.OperatorDoubt(block.Operator, "The operator of %s may let its pod go."))
		f.Message += " Whether it goes on depends on the operator of " + block.Operator.Describe() +
			", which may move the pod's work elsewhere and let it go. Do not edit the PodDisruptionBudget by hand."
	case !kube.Ready(pod) && !controllers.SyncFailed(budgets[0]):
		r.guardUnready = append(r.guardUnready, kube.KeyOf(budgets[0]))
		f.Message += " The pod is not Ready" + because(pod) + ", and the PodDisruptionBudget guards such pods too, as its unhealthyPodEvictionPolicy is IfHealthyBudget."
	default:
		f.Message += whyBudgetStays(r, budgets[0])
	}
	return f
}

// whyBudgetStays says in a sentence why a budget does not recover, if that can be told.
func whyBudgetStays(r *recorder, budget *policyv1.PodDisruptionBudget) string {
	covered := controllers.SelectedPods(r, budget.Namespace, budget.Spec.Selector)
	if at := slices.IndexFunc(covered, kube.Unplaced); at >= 0 {
		return fmt.Sprintf(" %s would make up for it, but is Pending. %s", covered[at].Name, r.reasons.For(covered[at]).Message)
	}
	if at := slices.IndexFunc(covered, func(p *corev1.Pod) bool { return kube.Active(p) && !kube.Ready(p) }); at >= 0 {
		return " " + covered[at].Name + " is not Ready" + because(covered[at]) + "."
	}
	if s := budget.Status; s.DesiredHealthy >= s.ExpectedPods && s.ExpectedPods > 0 {
		return " It allows none even when every pod is healthy."
	}
	return ""
}

func because(pod *corev1.Pod) string {
	if _, reason := simulation.Fault(pod); reason != "" {
		return " (" + reason + ")"
	}
	return ""
}
