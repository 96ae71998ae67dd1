package why

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/base/words"
	"github.com/berth/berth/internal/engine"
)

// pending answers for a pod that has no node yet.
func (x *Explainer) pending(s *subject) *Answer {
	a := x.newAnswer(s.pod)
	if !x.cluster.Saw("Node") && len(x.engine.Nodes()) == 0 {
		return x.withoutNodes(s.pod, a)
	}
	unsure := x.setAsideUnseen(s, a)
	if x.Node != "" {
		s.only = func(node *corev1.Node) bool { return node.Name == x.Node }
	}
	d := x.diagnose(s)
	d.fill(a)
	a.SchedulerMessage = d.verdict.Message
	if len(d.feasible) > 0 {
		d.fits(a)
	} else {
		d.fitsNowhere(a)
	}
	if d.verdict.Node != "" {
		a.Status = Schedulable
	}

	switch {
	case kube.Gated(s.pod):
		d.gated(a)
	case !x.engine.Serves(s.pod):
		d.otherScheduler(a)
	case a.Status == Schedulable && (unsure || len(s.pod.Spec.ResourceClaims) > 0):
		a.Status, a.Verdict = Unknown, "passes the rules that could be judged on "+words.Count(len(d.feasible), "node")
		a.Cause = "whether it fits depends on what Berth could not see"
		a.RecordedMessage = recordedMessage(s.pod)
		a.stalled = a.RecordedMessage != ""
	default:
		d.compareWithScheduler(a)
	}
	if s.pod.DeletionTimestamp != nil {
		a.Notes = append(a.Notes, "The pod is being deleted, so the scheduler will not place it.")
	}
	return a
}

// fill gives an answer the nodes and their groups.
func (d *diagnosis) fill(a *Answer) {
	var notes []string
	if a.Groups, notes = d.evidence(); len(d.feasible) == 0 {
		a.Notes = append(a.Notes, notes...)
	}
	a.NotJudged = append(a.NotJudged, d.verdict.NotJudged...)
	list := func(nodes []*engine.NodeVerdict) {
		for _, n := range nodes {
			// A placed pod's own node is always listed.
			if d.AllNodes || len(a.Nodes) < maxListed || n.Node.Name == a.Node {
				a.Nodes = append(a.Nodes, nodeVerdict(n))
			}
		}
	}
	list(d.feasible)
	for _, g := range d.groups {
		list(g.nodes)
	}
	a.NodesOmitted = len(d.verdict.Nodes) - len(a.Nodes)
}

func nodeVerdict(n *engine.NodeVerdict) NodeVerdict {
	v := NodeVerdict{Name: n.Node.Name, Feasible: n.Feasible(), Blockers: make([]Blocker, len(n.Blockers))}
	for i, b := range n.Blockers {
		v.Blockers[i] = Blocker{Rule: b.Rule(), Detail: b.String()}
	}
	if len(n.Scores) > 0 {
		v.Score = &Score{n.Total, make(map[string]int64, len(n.Scores))}
		for _, score := range n.Scores {
			v.Score.Plugins[score.Rule] = score.Value
		}
	}
	return v
}

func (d *diagnosis) fits(a *Answer) {
	a.Status, a.Node, a.Ties = Schedulable, cmp.Or(d.verdict.Node, d.feasible[0].Node.Name), d.verdict.Ties
	a.Verdict = fmt.Sprintf("fits %d of %s, and would go to %s", len(d.feasible), words.Count(len(d.verdict.Nodes), "node"), a.Node)
	if len(d.feasible) == len(d.verdict.Nodes) {
		a.Verdict = words.Agree(len(d.feasible), "fits the only node, ", "fits every node, and would go to ") + a.Node
	}
	switch {
	case d.only != nil:
		a.Verdict, a.Node, a.Ties = "fits "+d.feasible[0].Node.Name, d.feasible[0].Node.Name, 0
	case a.Ties > 0:
		a.Verdict += fmt.Sprintf(" (tied with %s)", words.Count(a.Ties, "other"))
	}
	node := d.engine.Node(a.Node)
	cautions := d.cautions(node)
	if a.Eviction = evictionOf(d.pod, node); a.Eviction != nil {
		a.Eviction.At = nil
		cautions = slices.Insert(cautions, 0, caution{
			fmt.Sprintf("it tolerates that node's taint %s for only %s, so it will be evicted, and a replacement can land there again",
				a.Eviction.Taint, seconds(a.Eviction.AfterSeconds)),
			"The scheduler ignores tolerationSeconds. To keep new pods off such a node, give it the same taint as NoSchedule too.",
		})
	}
	for i, c := range cautions {
		if i == 0 {
			a.Cause, a.Notes = "but "+c.clause, append(a.Notes, c.advice)
		} else {
			a.Notes = append(a.Notes, c.String())
		}
	}
}

func (d *diagnosis) fitsNowhere(a *Answer) {
	a.Status, a.Cause = Unschedulable, d.cause()
	switch total := len(d.verdict.Nodes); {
	case d.only != nil && len(d.groups) > 0:
		a.Verdict = "does not fit " + d.groups[0].nodes[0].Node.Name
		a.Cause = strings.Replace(a.Cause, d.groups[0].nodes[0].Node.Name, "the node", 1)
	case total == 0:
		a.Verdict = "fits nowhere"
	case total == 1:
		a.Verdict = "does not fit the only node"
	default:
		a.Verdict = fmt.Sprintf("fits none of %d nodes", total)
	}
	if d.preempts(a) {
		return
	}
	if deadlock := d.deadlock(); deadlock != "" {
		a.Cause = deadlock
	}
	if respawn, mended := d.staleReplacement(); mended {
		a.Notes = append(a.Notes, "Its StatefulSet's template has been mended since, but a StatefulSet does not replace a Pending pod by itself.")
		a.Fixes = []Fix{d.fixOf([]change{respawn})}
		return
	}
	if d.awaitsAutoscaler(a) {
		return
	}
	if a.Fixes = d.fixes(); len(a.Fixes) == 0 && len(d.groups) > 0 {
		a.Notes = append(a.Notes, "No safe change that Berth knows of lets it in.")
	}
}
