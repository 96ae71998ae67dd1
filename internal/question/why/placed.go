package why

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth/berth/internal/advice/diagnose"
	"github.com/berth/berth/internal/advice/fix"
	"github.com/berth/berth/internal/advice/trouble"
	"github.com/berth/berth/internal/base/fact"
	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/base/words"
	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/internal/engine"
)

// placed answers for a pod that has a node, or had one: what ails it or, if it is asked about by name, why it is there and
// what will evict it. Its workload's pods with the same trouble share their fixes.
func (q *question) placed(ctx context.Context, w *examined, pod *corev1.Pod, named bool, shared map[fact.Code][]fix.Fix) *Answer {
	view, owner := q.view, diagnose.OwnerOf(q.view, pod)
	a := newAnswer(view, pod, owner)
	a.Status, a.Code, a.Node, a.Verdict = Bound, Placed, pod.Spec.NodeName, "runs on "+pod.Spec.NodeName
	if kube.Finished(pod) {
		return finished(pod, a)
	}
	switch node := view.Engine().Node(a.Node); {
	case node == nil && view.Unseen.Saw(kube.Node):
		a.Cause = "that node is gone, or is not in the dump"
	case node != nil && (named || isPending(pod)):
		judgeAgain(view, pod, node, a, q.Options)
	}
	t := trouble.OfPod(q.evidence, pod, owner)
	switch {
	case pod.DeletionTimestamp != nil:
		a.Code, a.Verdict, a.Cause = Terminating, "is Terminating on "+a.Node, disruption(pod)
	case pod.Status.Phase == corev1.PodPending:
		a.Code, a.Verdict, a.Cause = trouble.NotStarted, "has not started on "+a.Node, "the kubelet reports no error"
		a.Groups, a.Notes = []diagnose.Group{}, nil
		a.finding = finding{Cause: diagnose.Cause{Code: a.Code, Clause: "it is starting on its node"}, since: pod.CreationTimestamp.Time, waits: true}
	case t != nil:
		a.Verdict = "is not Ready on " + a.Node
	}
	if t == nil {
		return a
	}
	if t.Data["node"] == a.Node { // the cause names it
		a.Verdict = map[bool]string{true: "is stuck", false: "does not serve"}[pod.DeletionTimestamp != nil]
	}
	a.Code, a.Data, a.Cause, a.Notes, a.Groups, a.Inspect = t.Code, t.Data, t.Clause, t.Notes, []diagnose.Group{}, q.inspect(t)
	if a.finding, a.stalled = (finding{Cause: t.Cause, since: t.Since}), matters(view, w, pod); !a.stalled {
		return a
	}
	if _, known := shared[t.Code]; !known && (len(t.Remedies) > 0 || t.MayPass) && q.maySearch(w.Key, &a.Notes) {
		stuck := slices.DeleteFunc(slices.Clone(w.pods), func(other *corev1.Pod) bool { return !kube.Placed(other) || kube.Ready(other) })
		shared[t.Code] = q.advisor.Try(ctx, fix.Goal{Owner: owner, Stuck: stuck, MayPass: t.MayPass}, t.Remedies...)
	}
	a.Fixes = append(a.Fixes, shared[t.Code]...)
	return a
}

// judgeAgain places the pod as if it were new.
func judgeAgain(view *cluster.View, pod *corev1.Pod, node *corev1.Node, a *Answer, options Options) {
	eviction, devices := evictionOf(view, pod, node), devicesOf(view, pod)
	defer view.Engine().Rollback(view.Engine().Checkpoint())
	view.Engine().Vacate(pod)
	d := diagnose.Pod(view, diagnose.Subject{Pod: cluster.AsIfNew(pod), Owner: diagnose.OwnerOf(view, pod)})
	a.Groups, _ = diagnose.Evidence(d)
	listNodes(d, a, options)
	noteNotJudged(d, a)

	rank := slices.IndexFunc(d.Feasible, func(n *engine.NodeVerdict) bool { return n.Node == node })
	switch fit := words.Count(len(d.Feasible), "node"); {
	case kube.Static(pod):
		a.Cause = "it is a static pod, which the kubelet there runs without asking the scheduler"
		a.Groups, a.Nodes, a.NodesOmitted = []diagnose.Group{}, []NodeVerdict{}, len(d.Verdict.Nodes)
		return
	case rank < 0:
		a.Cause = "it could not be placed there again, as the node " + diagnose.Predicate(d, node)
		if view.PlaceAgain([]*corev1.Pod{pod}, nil) > 0 {
			a.Notes = append(a.Notes, "No other node would take it either: if it is deleted or evicted, its replacement stays Pending.")
		}
	case kube.Daemon(pod):
		a.Cause = "its DaemonSet puts one pod on each node that it may use"
	case len(d.Feasible) == 1:
		a.Cause = "that is the only node that it fits"
	case d.Feasible[rank].Total == d.Feasible[0].Total && d.Verdict.Ties > 0:
		a.Ties = d.Verdict.Ties
		a.Cause = fmt.Sprintf("of the %s that it fits, that is one of %d with the best score", fit, a.Ties+1)
	case rank == 0:
		a.Cause = fmt.Sprintf("of the %s that it fits, that one scores best%s", fit, edge(d.Feasible[0], d.Feasible[1]))
	default:
		a.Cause = fmt.Sprintf("of the %s that it fits, %s scores better now%s, but the scheduler never moves a pod",
			fit, d.Feasible[0].Node.Name, edge(d.Feasible[0], d.Feasible[rank]))
	}
	a.Notes = slices.Concat(a.Notes, devices, pastTaints(d, node))
	for _, c := range cautionsFor(d, node) {
		a.Notes = append(a.Notes, c.String())
	}
	if a.Eviction = eviction; a.Eviction != nil {
		a.Notes = append([]string{fmt.Sprintf("The taint %s evicts it %s.", words.Joined(" on its device ", a.Eviction.Taint, a.Eviction.Device), a.Eviction.when())}, a.Notes...)
	} else {
		a.Notes = append(a.Notes, "No taint evicts it now. "+onNodeFailure(pod))
	}
}

// devicesOf has a sentence for each of a pod's claims that has devices.
func devicesOf(view *cluster.View, pod *corev1.Pod) (notes []string) {
	for _, name := range kube.ResourceClaimNames(pod) {
		if claim := view.Engine().ResourceClaim(pod.Namespace, name); claim != nil && claim.Status.Allocation != nil {
			var devices []string
			for _, result := range claim.Status.Allocation.Devices.Results {
				devices = append(devices, result.Device)
			}
			if len(devices) > 0 {
				notes = append(notes, fmt.Sprintf("It has %s, through the ResourceClaim %s.", words.Some(devices, 2*words.Sample), name))
			}
		}
	}
	return notes
}

var scoredFor = map[string]string{
	engine.TaintToleration:                 "fewer PreferNoSchedule taints",
	engine.NodeAffinity:                    "its preferred node affinity",
	engine.PodTopologySpread:               "spreading its replicas",
	engine.InterPodAffinity:                "preferred pod affinity",
	engine.NodeResourcesFit:                "its free room",
	engine.NodeResourcesBalancedAllocation: "the balance of cpu and memory",
	engine.ImageLocality:                   "having its image",
	engine.DynamicResources:                "the devices that it prefers",
	engine.VolumeBinding:                   "its free storage",
}

// edge names the rule by which one node gains most over another.
func edge(better, worse *engine.NodeVerdict) string {
	rule, most := "", int64(0)
	for i, score := range better.Scores {
		if gain := score.Value - worse.Scores[i].Value; gain > most {
			rule, most = score.Rule, gain
		}
	}
	return ", mainly for " + scoredFor[rule]
}

// pastTaints says what let the pod past each of its node's taints.
func pastTaints(d *diagnose.Diagnosis, node *corev1.Node) (notes []string) {
	for _, taint := range node.Spec.Taints {
		switch t := engine.Toleration(d.Pod.Spec.Tolerations, taint); {
		case t != nil:
			notes = append(notes, fmt.Sprintf("Its toleration %s lets it past the taint %s.", words.Toleration(*t), taint.ToString()))
		case taint.Effect == corev1.TaintEffectNoSchedule:
			notes = append(notes, fmt.Sprintf("It does not tolerate %s: it was there first, or named its node itself. NoSchedule evicts nobody.", taint.ToString()))
		}
	}
	if poolTaint(d.Pod, node) != nil && !kube.Daemon(d.Pod) && diagnose.DrawnTo(d, d.Pod, node) {
		notes = append(notes, "Its node selection or its device request keeps it in that pool.")
	}
	return notes
}

func finished(pod *corev1.Pod, a *Answer) *Answer {
	a.Code, a.Verdict = Finished, "has "+strings.ToLower(string(pod.Status.Phase))
	if a.Node == "" {
		a.Status = Unknown
	} else {
		a.Verdict += " on " + a.Node
	}
	if a.Cause = disruption(pod); pod.Status.Reason == "Evicted" {
		a.Verdict = "was evicted from " + a.Node + " by the kubelet"
		a.Notes = []string{"That is the node's own defence against running short: tolerations and PodDisruptionBudgets have no say in it."}
	}
	if pod.Status.Message != "" {
		a.Cause = words.Clause(pod.Status.Message)
	}
	return a
}

// disruption says who is removing the pod, if its status tells.
func disruption(pod *corev1.Pod) string {
	if c := kube.Condition(pod, corev1.DisruptionTarget); c != nil && c.Status == corev1.ConditionTrue {
		return words.Clause(cmp.Or(c.Message, c.Reason))
	}
	return ""
}
