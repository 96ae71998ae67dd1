package engine

import (
	"math"
	"math/bits"

	corev1 "k8s.io/api/core/v1"
)

// Decision is the fast answer.
type Decision struct {
	// Node is empty if the pod fits nowhere.
	Node string
	// Reservations are what the pod must be given before it is bound there.
	Reservations []Reservation
	// Refused names the rules that turned nodes down, if the pod fits nowhere:
	// only a change that bears on one of them can help it.
	Refused []string
}

// Place returns the node that kube-scheduler would choose if it scored them
// all. It changes nothing, and does not look at scheduling gates. A pod that
// the engine holds as placed is its own rival: remove it first.
func (e *Engine) Place(pod *corev1.Pod) Decision {
	q := e.newQuery(pod)
	if h := q.nominatedNode(); h != nil {
		return q.decide(h)
	}
	feasible, refusedBy := q.feasible()
	if feasible.empty() {
		return Decision{Refused: refusedBy}
	}
	return q.decide(q.best(feasible))
}

// PlaceOn returns the decision for a node that the pod fits.
func (e *Engine) PlaceOn(pod *corev1.Pod, node string) Decision {
	return e.newQuery(pod).decide(e.nodes.live(node))
}

// Feasible returns the names of the nodes that the pod fits, sorted.
func (e *Engine) Feasible(pod *corev1.Pod) []string {
	names := []string{}
	for node := range e.Fitting(pod) {
		names = append(names, node.Name)
	}
	return names
}

// nominatedNode returns the node that the pod was nominated for, if it fits there: that one wins unscored.
func (q *query) nominatedNode() *nodeInfo {
	if name := q.pod.Status.NominatedNodeName; name != "" {
		if h := q.nodes.live(name); h != nil {
			if f, _ := q.firstObstacle(&site{nodeInfo: h}, nil); f == nil {
				return h
			}
		}
	}
	return nil
}

func (q *query) decide(h *nodeInfo) Decision {
	decision := Decision{Node: h.name}
	for _, f := range q.filters {
		if r, reserves := f.filter.(reserver); reserves {
			decision.Reservations = r.reserve(h, decision.Reservations)
		}
	}
	return decision
}

// search finds the best node without scoring most of them. It walks the
// combinations of the rules' tiers, best first, and skips those that could not
// win with perfect resource scores. Within one it reads the best off a scorecard
// or, without one, skips the nodes whose estimate, which is never too low, could not win.
type search struct {
	rules []ruleScores
	// headroom[i] is the most that rules[i:] and the resource scores can add.
	headroom  []int64
	shared    []nodeSet
	resources resourceScorer
	card      *scorecard
	loads     []load
	ranks     []int32

	bestSlot, bestRank int32
	bestTotal          int64
}

func (q *query) best(feasible nodeSet) *nodeInfo {
	q.nodes.inOrder()
	var room [10]ruleScores
	var headroom [11]int64
	var shared [10]nodeSet
	s := search{
		rules: room[:0], shared: shared[:0], resources: q.resourceScorer(),
		loads: q.resources.loads, ranks: q.nodes.ranks, bestTotal: math.MinInt64,
	}
	for _, scores := range q.scoreByRule(feasible, room[:0]) {
		if len(scores.tiers) > 1 { // one tier favours nobody
			s.rules = append(s.rules, scores)
			s.shared = append(s.shared, q.scratch.words.take(len(feasible)))
		}
	}
	s.card = s.resources.card(feasible)
	s.headroom = grown(headroom[:], len(s.rules)+1)
	s.headroom[len(s.rules)] = s.resources.highest()
	for i := len(s.rules) - 1; i >= 0; i-- {
		s.headroom[i] = s.headroom[i+1] + int64(s.rules[i].tiers[0].score)
	}
	s.descend(0, feasible, 0)
	return q.nodes.bySlot[s.bestSlot]
}

func (s *search) descend(depth int, nodes nodeSet, total int64) {
	switch {
	case depth == len(s.rules) && s.card != nil:
		s.read(nodes, total)
		return
	case depth == len(s.rules):
		s.scan(nodes, total)
		return
	}
	for _, t := range s.rules[depth].tiers {
		if total+int64(t.score)+s.headroom[depth+1] < s.bestTotal {
			return
		}
		if s.shared[depth].setIntersection(nodes, t.nodes) {
			s.descend(depth+1, s.shared[depth], total+int64(t.score))
		}
	}
}

// read is scan with a scorecard.
func (s *search) read(nodes nodeSet, base int64) {
	for score := len(s.card.tiers) - 1; score >= 0 && base+int64(score) >= s.bestTotal; score-- {
		t := &s.card.tiers[score]
		if t.members == 0 {
			continue
		}
		for i, word := range t.nodes {
			for word &= nodes[i]; word != 0; word &= word - 1 {
				if slot := int32(i<<6 + bits.TrailingZeros64(word)); s.wins(slot, base+int64(score)) {
					s.consider(slot, base)
				}
			}
		}
	}
}

func (s *search) wins(slot int32, total int64) bool {
	return total > s.bestTotal || total == s.bestTotal && s.ranks[slot] < s.bestRank
}

func (s *search) consider(slot int32, base int64) {
	if fit, balanced := s.resources.score(slot); s.wins(slot, base+fit+balanced) {
		s.bestSlot, s.bestRank, s.bestTotal = slot, s.ranks[slot], base+fit+balanced
	}
}

// scan looks for a better node among some that differ only in their resource scores.
func (s *search) scan(nodes nodeSet, base int64) {
	for i, word := range nodes {
		if word == 0 {
			continue
		}
		if estimate := &s.resources.estimate; estimate.usable && s.bestTotal >= base {
			word = word&s.resources.resources.unestimated[i] |
				estimate.contenders((*[64]load)(s.loads[i<<6:]), (*[64]int32)(s.ranks[i<<6:]), word, s.bestTotal-base, s.bestRank)
		}
		for ; word != 0; word &= word - 1 {
			s.consider(int32(i<<6+bits.TrailingZeros64(word)), base)
		}
	}
}
