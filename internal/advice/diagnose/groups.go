package diagnose

import (
	"cmp"
	"encoding/binary"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth/berth/internal/engine"
)

// group is nodes with the same obstacles.
type group struct {
	nodes []*engine.NodeVerdict
	// obstacles[i][j] is the i-th obstacle as it stands on the j-th node.
	obstacles [][]obstacle
	distance  float64
	// ruledOut is set if the pod's own wishes exclude these nodes; more, if that has folded away other obstacles.
	ruledOut, more bool
	wordings       []wording
}

func nearestFirst(a, b *group) int {
	if a.ruledOut != b.ruledOut {
		if a.ruledOut {
			return 1
		}
		return -1
	}
	return cmp.Or(cmp.Compare(a.distance, b.distance), cmp.Compare(len(b.nodes), len(a.nodes)))
}

func countNodes(groups []*group) (n int) {
	for _, g := range groups {
		n += len(g.nodes)
	}
	return n
}

func (g *group) members() []*corev1.Node {
	nodes := make([]*corev1.Node, len(g.nodes))
	for i, n := range g.nodes {
		nodes[i] = n.Node
	}
	return nodes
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
		g = &group{obstacles: make([][]obstacle, len(obstacles))}
		s.groups, s.bySignature[string(s.signature)] = append(s.groups, g), g
	}
	g.nodes = append(g.nodes, n)
	for i, o := range obstacles {
		g.obstacles[i] = append(g.obstacles[i], o)
	}
	return g
}
