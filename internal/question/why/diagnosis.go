package why

import (
	"cmp"
	"encoding/binary"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth/berth/internal/engine"
)

// subject is a pod to diagnose, with what a fix needs to know about it.
type subject struct {
	pod *corev1.Pod
	// replicas are the pending pods that are just like it, itself among them.
	replicas []*corev1.Pod
	owner    *owner
	// only limits the question to some nodes. If it is nil, any node will do.
	only func(*corev1.Node) bool
	// heeds limits the question to some blockers, as for a pod that the scheduler does not place. If it is nil, all count.
	heeds func(engine.Blocker) bool
}

// diagnosis is the engine's verdict on a subject, with the nodes that refuse it sorted into groups.
type diagnosis struct {
	*Explainer
	*subject
	verdict *engine.Verdict
	// groups has the nearest miss first.
	groups   []*group
	feasible []*engine.NodeVerdict
	// spread counts the nodes on which each obstacle stands.
	spread map[obstacleKey]int
	met    map[obstacleKey]bool
	// These are worked out on first use.
	folded    []*group
	prospects []prospect
}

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

func (x *Explainer) diagnose(s *subject) *diagnosis {
	d := &diagnosis{Explainer: x, subject: s, verdict: x.engine.Explain(s.pod), spread: map[obstacleKey]int{}, met: map[obstacleKey]bool{}}
	var sorter groupSorter
	var obstacles []obstacle
	for i := range d.verdict.Nodes {
		n := &d.verdict.Nodes[i]
		if s.only != nil && !s.only(n.Node) {
			continue
		}
		if n.Blockers = s.heeded(n.Blockers); n.Feasible() {
			d.feasible = append(d.feasible, n)
			continue
		}
		obstacles = d.appendObstacles(obstacles[:0], n.Blockers)
		sorter.add(n, obstacles)
	}
	slices.SortStableFunc(d.feasible, func(a, b *engine.NodeVerdict) int { return cmp.Compare(b.Total, a.Total) })
	d.groups = sorter.groups
	for _, g := range d.groups {
		for _, o := range g.obstacles {
			d.spread[o[0].key()] += len(g.nodes)
		}
	}
	for _, g := range d.groups {
		for _, o := range g.obstacles {
			g.distance += o[0].distance(d)
			g.ruledOut = g.ruledOut || d.rulesOut(o[0])
		}
	}
	slices.SortStableFunc(d.groups, nearestFirst)
	return d
}

func (s *subject) heeded(blockers []engine.Blocker) []engine.Blocker {
	if s.heeds == nil {
		return blockers
	}
	return slices.DeleteFunc(blockers, func(b engine.Blocker) bool { return !s.heeds(b) })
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

func (d *diagnosis) everywhere(o obstacle) bool { return d.spread[o.key()] == len(d.verdict.Nodes) }

// rulesOut reports whether the obstacle is the pod choosing other nodes over these.
func (d *diagnosis) rulesOut(o obstacle) bool { return o.distance(d) >= byChoice && !d.everywhere(o) }

// shown returns the groups as a reader should see them. While the pod's choice leaves any node, it does not matter
// what else is wrong with the others, so they are folded by that choice alone.
func (d *diagnosis) shown() []*group {
	if d.folded != nil {
		return d.folded
	}
	first := slices.IndexFunc(d.groups, func(g *group) bool { return g.ruledOut })
	if d.folded = d.groups; first < 0 || first == 0 && len(d.feasible) == 0 {
		return d.folded
	}
	var sorter groupSorter
	for _, g := range d.groups[first:] {
		choice := slices.IndexFunc(g.obstacles, func(o []obstacle) bool { return d.rulesOut(o[0]) })
		for j, n := range g.nodes {
			folded := sorter.add(n, g.obstacles[choice][j:j+1])
			folded.ruledOut, folded.more = true, folded.more || len(g.obstacles) > 1
		}
	}
	d.folded = slices.Concat(d.groups[:first], sorter.groups)
	return d.folded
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

func (g *group) members() []*corev1.Node {
	nodes := make([]*corev1.Node, len(g.nodes))
	for i, n := range g.nodes {
		nodes[i] = n.Node
	}
	return nodes
}

// wordingsOf words a group's obstacles.
func (d *diagnosis) wordingsOf(g *group) []wording {
	if g.wordings == nil {
		for _, all := range g.obstacles {
			g.wordings = append(g.wordings, all[0].describe(d, g, all))
		}
	}
	return g.wordings
}

// anyNode reports whether some node passes a test, whose result is remembered under key.
func (d *diagnosis) anyNode(key obstacleKey, test func(*corev1.Node) bool) bool {
	found, known := d.met[key]
	if !known {
		found = slices.ContainsFunc(d.verdict.Nodes, func(n engine.NodeVerdict) bool { return test(n.Node) })
		d.met[key] = found
	}
	return found
}

func (d *diagnosis) someNodeHas(label string) bool {
	return d.anyNode(obstacleKey{kind: "label", subject: label}, func(node *corev1.Node) bool {
		_, labelled := node.Labels[label]
		return labelled
	})
}
