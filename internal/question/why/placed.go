package why

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth/berth/internal/advice/diagnose"
	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/base/words"
	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/internal/engine"
)

// placed answers for a pod that has a node, or had one: why there, and what will evict it.
func placed(view *cluster.View, pod *corev1.Pod, options Options) *Answer {
	a := newAnswer(view, pod, diagnose.OwnerOf(view, pod))
	a.Status, a.Code, a.Node, a.Verdict = Bound, Placed, pod.Spec.NodeName, "runs on "+pod.Spec.NodeName
	node := view.Engine().Node(a.Node)
	if kube.Finished(pod) {
		return finished(pod, a)
	}
	if node != nil {
		judgeAgain(view, pod, node, a, options)
	} else if view.Unseen.Saw(kube.Node) {
		a.Cause = "that node is gone, or is not in the dump"
	}
	switch trouble := diagnose.StartTrouble(pod); {
	case pod.Status.Phase == corev1.PodPending:
		notStarted(view, pod, a)
	case pod.DeletionTimestamp != nil:
		a.Code, a.Verdict, a.Cause = Terminating, "is terminating on "+a.Node, disruption(pod)
	case trouble != "":
		a.Notes = append([]string{"It is placed, but not well: " + trouble + "."}, a.Notes...)
	}
	return a
}

// judgeAgain places the pod as if it were new.
func judgeAgain(view *cluster.View, pod *corev1.Pod, node *corev1.Node, a *Answer, options Options) {
	defer view.Engine().Rollback(view.Engine().Checkpoint())
	view.Engine().Remove(pod)
	d := diagnose.Pod(view, diagnose.Subject{Pod: cluster.AsIfNew(pod), Owner: diagnose.OwnerOf(view, pod)})
	a.Groups, _ = diagnose.Evidence(d)
	listNodes(d, a, options)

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
	a.Notes = append(a.Notes, pastTaints(d, node)...)
	for _, c := range cautionsFor(d, node) {
		a.Notes = append(a.Notes, c.String())
	}
	if a.Eviction = evictionOf(pod, node); a.Eviction != nil {
		a.Notes = append([]string{fmt.Sprintf("The taint %s evicts it %s.", a.Eviction.Taint, a.Eviction.when())}, a.Notes...)
	} else {
		a.Notes = append(a.Notes, "No taint evicts it now. "+onNodeFailure(pod))
	}
}

var scoredFor = map[string]string{
	engine.TaintToleration:                 "fewer PreferNoSchedule taints",
	engine.NodeAffinity:                    "its preferred node affinity",
	engine.PodTopologySpread:               "spreading its replicas",
	engine.InterPodAffinity:                "preferred pod affinity",
	engine.NodeResourcesFit:                "its free room",
	engine.NodeResourcesBalancedAllocation: "the balance of cpu and memory",
	engine.ImageLocality:                   "having its image",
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

// notStarted is for a pod that is Pending although the scheduler has done its part.
func notStarted(view *cluster.View, pod *corev1.Pod, a *Answer) {
	a.Verdict, a.Cause, a.stalled = "has its node, "+a.Node+", so this is not the scheduler's doing", diagnose.StartTrouble(pod), true
	a.Code, a.Groups = NotStarted, []diagnose.Group{}
	a.Notes = diagnose.Relay(view, kube.KeyOf(pod), pod.UID, func(e *corev1.Event) bool { return cluster.IsWarning(e) && e.Reason != kube.FailedScheduling })
	node := view.Engine().Node(a.Node)
	if node != nil {
		a.Notes = append(a.Notes, diagnose.ConditionNotes(node)...)
	}
	switch events := cluster.Events(view, kube.KeyOf(pod), pod.UID, cluster.IsWarning); {
	case a.Cause != "":
	case slices.ContainsFunc(events, func(e *corev1.Event) bool { return e.Reason == "FailedMount" || e.Reason == "FailedAttachVolume" }):
		a.Cause = "a volume cannot be attached or mounted"
	case slices.ContainsFunc(events, func(e *corev1.Event) bool {
		return e.Reason == "FailedCreatePodSandBox" || e.Reason == "NetworkNotReady"
	}):
		a.Cause = "its sandbox or its network cannot be set up"
	case node != nil && !kube.NodeReady(node):
		a.Cause = "the node is not Ready, so its kubelet does not start the pod"
	default:
		a.Cause, a.stalled = "the kubelet has not started it yet, and reports no error", false
	}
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
		a.Notes = []string{"That is the node's own defence against running short: tolerations and disruption budgets have no say in it."}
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
