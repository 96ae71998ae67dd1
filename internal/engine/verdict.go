package engine

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth/berth/internal/base/kube"
)

// Verdict is the full answer.
type Verdict struct {
	Decision
	// Nodes has every node, by name.
	Nodes []NodeVerdict
	// Ties counts the other nodes that score as high as the chosen one. kube-scheduler picks among them at random.
	Ties int
	// Message is what kube-scheduler would say of a pod that fits nowhere.
	Message    string
	Preemption *Preemption
}

// NodeVerdict has either all that keeps the pod off a node, or its scores there.
type NodeVerdict struct {
	Node     *corev1.Node
	Blockers []Blocker
	Scores   []Score
	Total    int64

	unexplained bool
}

// Feasible reports whether the pod fits the node.
func (v *NodeVerdict) Feasible() bool { return len(v.Blockers) == 0 && !v.unexplained }

// Score is one rule's weighted score for a node.
type Score struct {
	Rule  string
	Value int64
}

// Explain judges the pod on every node, by every rule. Like [Engine.Place], it
// changes nothing and does not look at scheduling gates.
func (e *Engine) Explain(pod *corev1.Pod) *Verdict { return e.newQuery(pod).verdict(nil) }

// ExplainBriefly is [Engine.Explain], but of a pod that fits somewhere it does not say why other nodes refuse it.
func (e *Engine) ExplainBriefly(pod *corev1.Pod) *Verdict {
	q := e.newQuery(pod)
	if feasible, _ := q.feasible(); !feasible.empty() {
		return q.verdict(feasible)
	}
	return q.verdict(nil)
}

// RefusalIsImpersonal reports whether a pod fits nowhere, and would get the same verdict under another name and owner, and with
// any labels that let this report the same.
func (e *Engine) RefusalIsImpersonal(pod *corev1.Pod) bool {
	q := e.newQuery(pod)
	_, spreads := activeOf[*spreadFilter](q)
	_, keepsCompany := activeOf[*podAffinityFilter](q)
	if spreads || keepsCompany || q.claims != nil || kube.HasEphemeralClaim(&pod.Spec) || pod.Status.NominatedNodeName != "" {
		return false
	}
	feasible, _ := q.feasible()
	return feasible.empty()
}

// verdict looks for no blockers if it is given the feasible nodes.
func (q *query) verdict(known nodeSet) *Verdict {
	infos := q.nodes.inOrder()
	v := &Verdict{Nodes: make([]NodeVerdict, len(infos))}
	feasible := q.copyOf(known)
	var blockers []Blocker
	var s site
	for i, h := range infos {
		if known != nil {
			v.Nodes[i] = NodeVerdict{Node: h.node, unexplained: !known.has(h.slot)}
			continue
		}
		if cap(blockers) < 16 {
			blockers = make([]Blocker, 0, 1024) // one allocation serves many nodes
		}
		s.nodeInfo = h
		blockers = q.blockers(&s, blockers)
		v.Nodes[i] = NodeVerdict{Node: h.node, Blockers: slices.Clip(blockers)}
		if len(blockers) == 0 {
			feasible.add(h.slot)
		}
		blockers = blockers[len(blockers):]
	}
	if feasible.empty() {
		_, v.Refused = q.feasible()
		v.Message, v.Preemption = q.failure()
		return v
	}

	q.scoreAll(feasible, v.Nodes)
	best := -1
	for i := range v.Nodes {
		switch n := &v.Nodes[i]; {
		case !n.Feasible():
		case best < 0 || n.Total > v.Nodes[best].Total:
			best, v.Ties = i, 0
		case n.Total == v.Nodes[best].Total:
			v.Ties++
		}
	}
	chosen := infos[best]
	if h := q.nominatedNode(); h != nil {
		chosen, v.Ties = h, 0
	}
	v.Decision = q.decide(chosen)
	return v
}

// Best returns the nodes among which kube-scheduler would pick at random, by name.
func (e *Engine) Best(pod *corev1.Pod) (names []string) {
	v := e.ExplainBriefly(pod)
	if v.Node == "" {
		return nil
	}
	chosen := &v.Nodes[e.nodes.ranks[e.nodes.live(v.Node).slot]]
	for i := range v.Nodes {
		if n := &v.Nodes[i]; n == chosen || v.Ties > 0 && n.Feasible() && n.Total == chosen.Total {
			names = append(names, n.Node.Name)
		}
	}
	return names
}

// Blockers returns all that keeps the pod off one node, which must exist.
func (e *Engine) Blockers(pod *corev1.Pod, node string) []Blocker {
	return e.newQuery(pod).blockers(&site{nodeInfo: e.nodes.live(node)}, nil)
}

func (q *query) blockers(s *site, found []Blocker) []Blocker {
	crowded := q.withNominees(s)
	for _, f := range q.filters {
		before := len(found)
		if crowded != nil {
			found = f.explain(crowded, found)
		}
		if len(found) == before {
			found = f.explain(s, found)
		}
	}
	return found
}

// scoreAll fills in the scores of the feasible nodes; verdicts is in name order.
func (q *query) scoreAll(feasible nodeSet, verdicts []NodeVerdict) {
	byRule := q.scoreByRule(feasible, nil)
	resources := q.resourceScorer()
	perNode := len(byRule) + 2
	room := make([]Score, perNode*feasible.count())
	give := func(slot int32, rule string, value int64) {
		v := &verdicts[q.nodes.ranks[slot]]
		if v.Scores == nil {
			v.Scores, room = room[:0:perNode], room[perNode:]
		}
		v.Scores = append(v.Scores, Score{rule, value})
		v.Total += value
	}
	for _, scores := range byRule {
		for _, t := range scores.tiers {
			for slot := range t.nodes.slots() {
				give(slot, scores.name, int64(t.score))
			}
		}
	}
	for slot := range feasible.slots() {
		fit, balanced := resources.score(slot)
		if resources.fitWeight > 0 {
			give(slot, NodeResourcesFit, fit)
		}
		if resources.balancedWeight > 0 {
			give(slot, NodeResourcesBalancedAllocation, balanced)
		}
	}
}
