package diagnose

import (
	"cmp"
	"encoding/binary"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth/berth/internal/engine"
)

// group is nodes with the same obstacles.
type group struct {
	nodes []*engine.NodeVerdict
	// obstacles[i][j] is the i-th obstacle as it stands on the j-th node.
	obstacles [][]obstacle
	distance  float64
	// ruledOut is set if the pod's own wishes exclude these nodes, setAside if a taint keeps them for others, and more if
	// either has folded away other obstacles.
	ruledOut, setAside, more bool
	wordings                 []wording
	// traits has what the nodes share, by the label that is left out.
	traits map[string]string
}

// remoteness is 0 for nodes that are open to the pod.
func (g *group) remoteness() int {
	switch {
	case g.ruledOut && g.distance >= byPinning:
		return 3
	case g.ruledOut:
		return 2
	case g.setAside:
		return 1
	}
	return 0
}

func nearestFirst(a, b *group) int {
	return cmp.Or(cmp.Compare(a.remoteness(), b.remoteness()), cmp.Compare(a.distance, b.distance), cmp.Compare(len(b.nodes), len(a.nodes)))
}

// only returns the part of a group whose nodes pass a test.
func (g *group) only(test func(*corev1.Node) bool) *group {
	if !slices.ContainsFunc(g.nodes, func(n *engine.NodeVerdict) bool { return !test(n.Node) }) {
		return g
	}
	part := &group{obstacles: make([][]obstacle, len(g.obstacles)), ruledOut: g.ruledOut, setAside: g.setAside}
	for j, n := range g.nodes {
		if test(n.Node) {
			part.nodes = append(part.nodes, n)
			for i, all := range g.obstacles {
				part.obstacles[i] = append(part.obstacles[i], all[j])
			}
		}
	}
	return part
}

func (g *group) index(key obstacleKey) int {
	return slices.IndexFunc(g.obstacles, func(all []obstacle) bool { return all[0].key() == key })
}

// merged joins some groups into one that has the obstacles which they all share.
func merged(groups []*group) *group {
	if len(groups) == 1 {
		return groups[0]
	}
	joined := &group{ruledOut: groups[0].ruledOut, setAside: groups[0].setAside}
	for _, g := range groups {
		joined.nodes = append(joined.nodes, g.nodes...)
	}
	for _, first := range groups[0].obstacles {
		var all []obstacle
		for _, g := range groups {
			if at := g.index(first[0].key()); at >= 0 {
				all = append(all, g.obstacles[at]...)
			}
		}
		if len(all) == len(joined.nodes) {
			joined.obstacles = append(joined.obstacles, all)
		}
	}
	return joined
}

func countNodes(groups []*group) (n int) {
	for _, g := range groups {
		n += len(g.nodes)
	}
	return n
}

func (g *group) members() []*corev1.Node {
	return g.first(len(g.nodes))
}

func (g *group) first(most int) []*corev1.Node {
	nodes := make([]*corev1.Node, min(len(g.nodes), most))
	for i := range nodes {
		nodes[i] = g.nodes[i].Node
	}
	return nodes
}

// trait is what the nodes share, leaving out one label.
func (g *group) trait(except string) string {
	trait, known := g.traits[except]
	if !known {
		if trait = shared(g.members(), except); g.traits != nil {
			g.traits[except] = trait
		}
	}
	return trait
}

// groupSorter puts nodes into groups by the keys of their obstacles.
type groupSorter struct {
	groups      []*group
	ids         map[obstacleKey]uint32
	bySignature map[string]*group
	signature   []byte
}

func (s *groupSorter) add(n *engine.NodeVerdict, obstacles []obstacle) *group {
	if s.ids == nil {
		s.ids, s.bySignature = map[obstacleKey]uint32{}, map[string]*group{}
	}
	s.signature = s.signature[:0]
	for _, o := range obstacles {
		key := o.key()
		id, known := s.ids[key]
		if !known {
			id = uint32(len(s.ids))
			s.ids[key] = id
		}
		s.signature = binary.LittleEndian.AppendUint32(s.signature, id)
	}
	g := s.bySignature[string(s.signature)]
	if g == nil {
		g = &group{obstacles: make([][]obstacle, len(obstacles)), traits: map[string]string{}}
		s.groups, s.bySignature[string(s.signature)] = append(s.groups, g), g
	}
	g.nodes = append(g.nodes, n)
	for i, o := range obstacles {
		g.obstacles[i] = append(g.obstacles[i], o)
	}
	return g
}
