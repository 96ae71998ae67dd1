package fleet

import (
	"cmp"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"

	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/internal/engine"
)

// Template is a node of which more can be had. It bears the name of one that it is like.
type Template struct {
	Node    *corev1.Node
	Daemons []*corev1.Pod
	Slices  []*resourcev1.ResourceSlice
	// Peers is how many nodes like it there are.
	Peers int
}

// Packing is some new nodes, with the pods that they would take.
type Packing struct {
	Nodes []*Template
	// Pods stand in the order in which they were packed, and On has the index of each one's node.
	Pods []*corev1.Pod
	On   []int
}

// Pack fills up to so many new nodes with the pods that fit them, the largest first. Of the templates that a pod fits,
// it takes the one with the fewest nodes. It changes nothing.
func Pack(view *cluster.View, templates []*Template, pods []*corev1.Pod, most int) (packing Packing) {
	e := view.Engine()
	defer e.Rollback(e.Checkpoint())
	indexOf, added, hopeless := map[string]int{}, map[*Template]int{}, map[string]bool{}
	place := func(pod *corev1.Pod) bool {
		at := -1
		for node := range e.Fitting(view.Judgeable(pod)) {
			if index, isNew := indexOf[node.Name]; isNew {
				at = index
				break
			}
		}
		if at >= 0 {
			AssumeOn(view, pod, packedName(at))
			packing.Pods, packing.On = append(packing.Pods, pod), append(packing.On, at)
		}
		return at >= 0
	}
	for _, pod := range largestFirst(pods, templates[0].Node) {
		if len(indexOf) > 0 && place(pod) || len(packing.Nodes) >= most {
			continue
		}
		alike, name := kube.EquivalenceKey(pod), packedName(len(packing.Nodes))
		if hopeless[alike] {
			continue
		}
		hopeless[alike] = true
		for _, t := range slices.SortedStableFunc(slices.Values(templates), func(a, b *Template) int { return a.Peers + added[a] - b.Peers - added[b] }) {
			if node := Renamed(t.Node, name); len(t.Blockers(view, pod, node)) == 0 {
				t.Imagine(e, node)
				indexOf[name], packing.Nodes, hopeless[alike] = len(packing.Nodes), append(packing.Nodes, t), false
				added[t]++
				place(pod)
				break
			}
		}
	}
	return packing
}

// AssumeOn has the engine take a pod as placed on a node that it fits, with the devices that it would get there.
func AssumeOn(view *cluster.View, pod *corev1.Pod, node string) {
	decision := engine.Decision{Node: node}
	if view.Count(kube.ResourceSlice) > 0 {
		decision = view.Engine().PlaceOn(view.Judgeable(pod), node)
	}
	view.Engine().Assume(pod, decision)
}

// packedName sorts as the index does, and is no name that a node can have.
func packedName(index int) string { return "_" + strconv.Itoa(1_000_000+index) }

// Imagine puts a new node that is made from the template into the engine.
func (t *Template) Imagine(e *engine.Engine, node *corev1.Node) {
	Imagine(e, node, t.Daemons)
	for _, slice := range cluster.SlicesFor(t.Slices, node.Name) {
		e.Set(slice)
	}
}

// Blockers returns what would keep a pod off a new node that is made from the template.
func (t *Template) Blockers(view *cluster.View, pod *corev1.Pod, node *corev1.Node) []engine.Blocker {
	e := view.Engine()
	defer e.Rollback(e.Checkpoint())
	t.Imagine(e, node)
	return e.Blockers(view.Judgeable(pod), node.Name)
}

func largestFirst(pods []*corev1.Pod, node *corev1.Node) []*corev1.Pod {
	shares := make(map[*corev1.Pod]float64, len(pods))
	for _, pod := range pods {
		shares[pod] = Share(engine.Requests(pod), node)
	}
	return slices.SortedStableFunc(slices.Values(pods), func(a, b *corev1.Pod) int { return cmp.Compare(shares[b], shares[a]) })
}

// Share adds up the fractions of a node's CPU and memory that some requests take.
func Share(requests corev1.ResourceList, node *corev1.Node) (share float64) {
	for _, name := range [...]corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory} {
		share += float64(engine.Amount(requests, name)) / float64(max(engine.Amount(node.Status.Allocatable, name), 1))
	}
	return share
}

// Waste is the share of the new nodes' CPU, plus that of their memory, that the pods leave unused.
func (p Packing) Waste() float64 {
	used := 0.0
	for i, pod := range p.Pods {
		used += Share(engine.Requests(pod), p.Nodes[p.On[i]].Node)
	}
	return 2 - used/float64(len(p.Nodes))
}

// TemplatesOf returns a template for each different key among some nodes, made from a healthy one if there is any.
func TemplatesOf(view *cluster.View, nodes []*corev1.Node, daemons []*corev1.Pod, keyOf func(*corev1.Node) string) (templates []*Template) {
	byKey, down := map[string]*Template{}, ZonesDown(view)
	usable := func(node *corev1.Node) int {
		if view.Get(kube.KeyOf(node)) == node && kube.NodeReady(node) && !node.Spec.Unschedulable {
			return 0
		}
		return 1
	}
	for _, node := range slices.SortedStableFunc(slices.Values(nodes), func(a, b *corev1.Node) int { return usable(a) - usable(b) }) {
		key := keyOf(node)
		if down[node.Labels[corev1.LabelTopologyZone]] {
			continue
		}
		if byKey[key] == nil {
			byKey[key] = &Template{Node: FreshCopy(node), Daemons: slices.Concat(daemons, UnlistedDaemons(view, node.Name)), Slices: cluster.SlicesOn(view, node.Name)}
			templates = append(templates, byKey[key])
		}
		byKey[key].Peers += 1 - usable(node)
	}
	return templates
}
