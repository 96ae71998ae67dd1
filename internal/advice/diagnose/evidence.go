package diagnose

import (
	"iter"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth/berth/internal/base/words"
	"github.com/berth/berth/internal/engine"
)

// Group is nodes that refuse a pod for the same reasons.
type Group struct {
	Count int `json:"count"`
	// Nodes says what they share, such as their pool, or names them.
	Nodes    string    `json:"nodes"`
	Blockers []Blocker `json:"blockers"`
	// More is set if some of the nodes have further blockers, which do not matter while these stand.
	More bool `json:"more,omitempty"`
}

// maxGroups bounds the groups in an answer; the last one then stands for all the rest.
const maxGroups = 50

// Evidence returns the groups for an answer, and the notes of those that come nearest.
func Evidence(d *Diagnosis) (groups []Group, notes []string) {
	groups = []Group{}
	for i, g := range d.shown() {
		if i == maxGroups {
			return append(groups, Group{Count: countNodes(d.shown()[i:]), Nodes: "others", Blockers: []Blocker{}, More: true}), notes
		}
		folded := Group{Count: len(g.nodes), Nodes: g.name(), More: g.more}
		if g.ruledOut && i > 0 && i == len(d.shown())-1 && len(folded.Nodes) > roomForNames*2/3 && len(g.nodes) > 1 {
			folded.Nodes = "the others"
		}
		for _, f := range d.wordingsOf(g) {
			if f.Detail == "" {
				continue
			}
			if i > 0 && g.remoteness() > 0 {
				f.Hint = "" // these nodes are not where to look
			}
			if folded.Blockers = append(folded.Blockers, f.Blocker); i == 0 || i < words.Sample && g.remoteness() == 0 {
				notes = words.Unique(append(notes, f.notes...))
			}
		}
		groups = append(groups, folded)
	}
	return groups, notes
}

// Listed yields the nodes that take the pod, the best first, and then those that refuse it, the nearest miss first.
func Listed(d *Diagnosis) iter.Seq[*engine.NodeVerdict] {
	return func(yield func(*engine.NodeVerdict) bool) {
		for _, g := range append([]*group{{nodes: d.Feasible}}, d.groups...) {
			for _, n := range g.nodes {
				if !yield(n) {
					return
				}
			}
		}
	}
}

// OnlyFull reports whether the nearest nodes would take the pod but for the room that other pods hold.
func OnlyFull(d *Diagnosis) bool {
	return len(d.groups) > 0 && !slices.ContainsFunc(d.groups[0].obstacles, func(all []obstacle) bool { return all[0].key().variant != full })
}

// Predicate says all that keeps the pod off one node, in words that follow "the node".
func Predicate(d *Diagnosis, node *corev1.Node) string {
	one := &group{nodes: []*engine.NodeVerdict{{Node: node}}}
	for _, o := range d.obstaclesOn(d.Pod, node) {
		one.obstacles = append(one.obstacles, []obstacle{o})
	}
	return predicateOf(d.wordingsOf(one))
}
