package why

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"

	"github.com/berth/berth/internal/advice/fix"
	"github.com/berth/berth/internal/advice/trouble"
	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/base/words"
	"github.com/berth/berth/internal/cluster/store"
	"github.com/berth/berth/internal/cluster/workload"
	"github.com/berth/berth/internal/simulation/controllers"
)

// addNode answers for a node. For one that is asked about by name, it adds what holds its drain up, and its pods that
// are in trouble.
func (q *question) addNode(ctx context.Context, node *corev1.Node, named bool) {
	a := ExplainNode(q.view, node)
	q.result.Nodes = append(q.result.Nodes, a)
	if underWay := trouble.SeemsDrained(q.evidence, node); underWay || named && node.Spec.Unschedulable {
		a.Holds = q.holds(ctx, node, underWay, func(*trouble.Hold) bool { return true })
	}
	if named {
		q.addAilingAmong(ctx, store.PodsOn(q.view, node.Name))
	}
}

func (q *question) addAilingAmong(ctx context.Context, pods []*corev1.Pod) {
	byWorkload := map[kube.Key][]*corev1.Pod{}
	for _, pod := range byName(pods) {
		key := workload.KeyOf(q.view, pod)
		byWorkload[key] = append(byWorkload[key], pod)
	}
	for _, key := range slices.SortedFunc(maps.Keys(byWorkload), kube.Key.Compare) {
		w := examine(q.view, key)
		q.addAiling(ctx, w, slices.DeleteFunc(byWorkload[key], func(pod *corev1.Pod) bool { return !matters(q.view, w, pod) }))
	}
}

// addHeldNode answers for a node only if its drain is held up.
func (q *question) addHeldNode(ctx context.Context, node *corev1.Node, asked func(*trouble.Hold) bool) {
	if holds := q.holds(ctx, node, true, asked); len(holds) > 0 {
		a := ExplainNode(q.view, node)
		a.Holds, q.result.Nodes = holds, append(q.result.Nodes, a)
	}
}

// holds says what would keep a drain of the node from finishing. That is a trouble only if one is under way.
func (q *question) holds(ctx context.Context, node *corev1.Node, underWay bool, asked func(*trouble.Hold) bool) (holds []*Hold) {
	for _, h := range trouble.Holds(ctx, q.evidence, node) {
		if !asked(h) {
			continue
		}
		hold := &Hold{Node: node.Name, Pod: kube.KeyOf(h.Pod).String(), Cause: h.Clause, Notes: h.Notes, Fixes: []fix.Fix{}}
		if len(h.Remedies) > 0 && q.maySearch(kube.KeyOf(node), &hold.Notes) {
			hold.Fixes = q.advisor.Try(ctx, fix.Goal{Owner: h.Owner, Drain: node.Name, Stuck: []*corev1.Pod{h.Pod}}, h.Remedies...)
		}
		if holds = append(holds, hold); underWay {
			q.note(&examined{Key: kube.KeyOf(node), severity: Stuck}, finding{Cause: h.Cause, since: h.Since}, 1, hold.Fixes)
		}
	}
	return holds
}

// addBudget says what a budget allows, which drains it holds up, and what ails its pods.
func (q *question) addBudget(ctx context.Context, budget *policyv1.PodDisruptionBudget) {
	key := kube.KeyOf(budget)
	if budget.Status.ObservedGeneration == 0 && !controllers.SyncFailed(budget) { // it was written by hand
		budget = cmp.Or(store.Get[*policyv1.PodDisruptionBudget](q.evidence.Judge().Cluster, key.Namespace, key.Name), budget)
	}
	status, pods := &budget.Status, controllers.SelectedPods(q.view, budget.Namespace, budget.Spec.Selector)
	a := &BudgetAnswer{Namespace: key.Namespace, Name: key.Name, DisruptionsAllowed: status.DisruptionsAllowed}
	q.result.Budgets = append(q.result.Budgets, a)
	switch {
	case len(pods) == 0:
		a.Verdict = "selects no pod"
	case status.DisruptionsAllowed > 0:
		a.Verdict = fmt.Sprintf("allows %s. It needs %s and has %d", words.Count(int(status.DisruptionsAllowed), "eviction"), words.Count(int(status.DesiredHealthy), "healthy pod"), status.CurrentHealthy)
	default:
		a.Verdict = "allows no eviction. It " + controllers.WhyNoneAllowed(budget)
	}
	if operator, owned := workload.OperatorOf(q.view, budget); owned {
		a.Notes = append(a.Notes, "The operator of "+operator.Describe()+" keeps it. Do not edit it by hand.")
	}
	var nodes []string
	for _, pod := range pods {
		if node := q.view.Engine().Node(pod.Spec.NodeName); node != nil && kube.Active(pod) && !slices.Contains(nodes, node.Name) {
			if underWay := trouble.SeemsDrained(q.evidence, node); underWay || node.Spec.Unschedulable {
				nodes = append(nodes, node.Name)
				a.Holds = append(a.Holds, q.holds(ctx, node, underWay, func(h *trouble.Hold) bool { return slices.Contains(h.Budgets, key) })...)
			}
		}
	}
	q.addAilingAmong(ctx, pods)
}
