package why

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/base/words"
	"github.com/berth/berth/internal/cluster/workload"
	"github.com/berth/berth/internal/engine"
)

// placed answers for a pod that has a node, or had one: why there, and what will evict it.
func (x *Explainer) placed(pod *corev1.Pod) *Answer {
	a := x.newAnswer(pod)
	a.Status, a.Node, a.Verdict = Bound, pod.Spec.NodeName, "runs on "+pod.Spec.NodeName
	node := x.engine.Node(a.Node)
	if kube.Finished(pod) {
		return x.finished(pod, a)
	}
	if node != nil {
		x.judgeAgain(pod, node, a)
	} else if x.cluster.Saw("Node") {
		a.Cause = "that node is gone, or is not in the dump"
	}
	switch trouble := startTrouble(pod); {
	case pod.Status.Phase == corev1.PodPending:
		x.notStarted(pod, a)
	case pod.DeletionTimestamp != nil:
		a.Verdict, a.Cause = "is terminating on "+a.Node, disruption(pod)
	case trouble != "":
		a.Notes = append([]string{"It is placed, but not well: " + trouble + "."}, a.Notes...)
	}
	return a
}

// judgeAgain places the pod as if it were new.
func (x *Explainer) judgeAgain(pod *corev1.Pod, node *corev1.Node, a *Answer) {
	defer x.engine.Rollback(x.engine.Checkpoint())
	x.engine.Remove(pod)
	probe := *pod
	probe.Spec.NodeName, probe.Status.NominatedNodeName = "", ""
	s := &subject{pod: &probe, owner: x.ownerOf(pod)}
	x.setAsideUnseen(s, a)
	d := x.diagnose(s)
	d.fill(a)
	a.Notes = nil

	rank := slices.IndexFunc(d.feasible, func(n *engine.NodeVerdict) bool { return n.Node == node })
	switch fit := words.Count(len(d.feasible), "node"); {
	case kube.Static(pod):
		a.Cause = "it is a static pod, which the kubelet there runs without asking the scheduler"
		a.Groups, a.Nodes, a.NodesOmitted = []Group{}, []NodeVerdict{}, len(d.verdict.Nodes)
		return
	case rank < 0:
		a.Cause = "it could not be placed there again, as the node " + d.predicateFor(node)
		if len(d.feasible) == 0 {
			a.Notes = append(a.Notes, "No other node would take it either: if it is deleted or evicted, its replacement stays Pending.")
		}
	case s.owner.Kind == "DaemonSet":
		a.Cause = "its DaemonSet puts one pod on each node that it may use"
	case len(d.feasible) == 1:
		a.Cause = "that is the only node that it fits"
	case d.feasible[rank].Total == d.feasible[0].Total && d.verdict.Ties > 0:
		a.Ties = d.verdict.Ties
		a.Cause = fmt.Sprintf("of the %s that it fits, that is one of %d with the best score", fit, a.Ties+1)
	case rank == 0:
		a.Cause = fmt.Sprintf("of the %s that it fits, that one scores best%s", fit, edge(d.feasible[0], d.feasible[1]))
	default:
		a.Cause = fmt.Sprintf("of the %s that it fits, %s scores better now%s, but the scheduler never moves a pod",
			fit, d.feasible[0].Node.Name, edge(d.feasible[0], d.feasible[rank]))
	}
	a.Notes = append(a.Notes, d.pastTaints(node)...)
	for _, c := range d.cautions(node) {
		a.Notes = append(a.Notes, c.String())
	}
	if a.Eviction = evictionOf(pod, node); a.Eviction != nil {
		a.Notes = append([]string{fmt.Sprintf("The taint %s evicts it %s.", a.Eviction.Taint, a.Eviction.when())}, a.Notes...)
	} else {
		a.Notes = append(a.Notes, "No taint evicts it now. "+onNodeFailure(pod))
	}
}

func (d *diagnosis) predicateFor(node *corev1.Node) string {
	one := &group{nodes: []*engine.NodeVerdict{{Node: node}}}
	for _, o := range d.appendObstacles(nil, d.heeded(d.engine.Blockers(d.pod, node.Name))) {
		one.obstacles = append(one.obstacles, []obstacle{o})
	}
	var predicates []string
	for _, f := range d.wordingsOf(one) {
		if f.predicate != "" {
			predicates = append(predicates, f.predicate)
		}
	}
	return strings.Join(predicates, ", and ")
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
func (d *diagnosis) pastTaints(node *corev1.Node) (notes []string) {
	for _, taint := range node.Spec.Taints {
		switch t := engine.Toleration(d.pod.Spec.Tolerations, taint); {
		case t != nil:
			notes = append(notes, fmt.Sprintf("Its toleration %s lets it past the taint %s.", words.Toleration(*t), taint.ToString()))
		case taint.Effect == corev1.TaintEffectNoSchedule:
			notes = append(notes, fmt.Sprintf("It does not tolerate %s: it was there first, or named its node itself. NoSchedule evicts nobody.", taint.ToString()))
		}
	}
	if poolTaint(d.pod, node) != nil && d.owner.Kind != "DaemonSet" && d.drawnTo(d.pod, node) {
		notes = append(notes, "Its node selection or its device request keeps it in that pool.")
	}
	return notes
}

// notStarted is for a pod that is Pending although the scheduler has done its part.
func (x *Explainer) notStarted(pod *corev1.Pod, a *Answer) {
	a.Verdict, a.Cause, a.stalled = "has its node, "+a.Node+", so this is not the scheduler's doing", startTrouble(pod), true
	a.Groups = []Group{}
	a.Notes = x.relay(workload.RefOf(pod), pod.UID, func(e *corev1.Event) bool { return isWarning(e) && e.Reason != kube.FailedScheduling })
	node := x.engine.Node(a.Node)
	if node != nil {
		a.Notes = append(a.Notes, conditionNotes(node)...)
	}
	switch events := x.events(workload.RefOf(pod), pod.UID, isWarning); {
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

func (x *Explainer) finished(pod *corev1.Pod, a *Answer) *Answer {
	if a.Node == "" {
		a.Status = Unknown
	}
	a.Verdict = strings.TrimSuffix(fmt.Sprintf("has %s on %s", strings.ToLower(string(pod.Status.Phase)), a.Node), " on ")
	if a.Cause = disruption(pod); pod.Status.Reason == "Evicted" {
		a.Verdict = "was evicted from " + a.Node + " by the kubelet"
		a.Notes = []string{"That is the node's own defence against running short: tolerations and disruption budgets have no say in it."}
	}
	if pod.Status.Message != "" {
		a.Cause = clause(pod.Status.Message)
	}
	return a
}
