package engine

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/types"
)

// nodeInfo is all that is known under one node name. It exists while anything
// refers to the name; only one with a Node has a slot and counts in the indexes.
type nodeInfo struct {
	name        string
	node        *corev1.Node
	slot        int32
	pods        []*podInfo
	nominated   []*podInfo
	csiNode     *storagev1.CSINode
	attachments []*storagev1.VolumeAttachment
	// volumes is how many attachable volumes the pods list, shared ones repeatedly.
	volumes int
}

// nodeIndex gives each node a slot: its position in every set and column.
type nodeIndex struct {
	byName    map[string]*nodeInfo
	bySlot    []*nodeInfo
	freeSlots []int32
	all       nodeSet
	cordoned  nodeGroup
	// nominated has the nodes that pods are nominated for.
	nominated nodeSet
	columns   map[string]*labelColumn

	// sorted and ranks hold the order of names, which breaks ties. They are rebuilt on demand.
	sorted     []*nodeInfo
	ranks      []int32
	ranksStale bool
}

func newNodeIndex() nodeIndex {
	return nodeIndex{byName: map[string]*nodeInfo{}, columns: map[string]*labelColumn{}}
}

func (n *nodeIndex) count() int { return len(n.bySlot) - len(n.freeSlots) }

func (n *nodeIndex) entry(name string) *nodeInfo {
	h := entry(n.byName, name)
	h.name = name
	return h
}

// live returns the nodeInfo of that name if it has a Node.
func (n *nodeIndex) live(name string) *nodeInfo {
	if h := n.byName[name]; h != nil && h.node != nil {
		return h
	}
	return nil
}

func (n *nodeIndex) dropIfUnused(h *nodeInfo) {
	if h.node == nil && h.csiNode == nil && len(h.pods)+len(h.nominated)+len(h.attachments) == 0 {
		delete(n.byName, h.name)
	}
}

func (n *nodeIndex) takeSlot(h *nodeInfo) {
	if last := len(n.freeSlots) - 1; last >= 0 {
		h.slot, n.freeSlots = n.freeSlots[last], n.freeSlots[:last]
		n.bySlot[h.slot] = h
	} else {
		h.slot = int32(len(n.bySlot))
		n.bySlot = append(n.bySlot, h)
	}
	n.all = n.all.grownWith(h.slot)
	n.nominated = grown(n.nominated, len(n.all))
	n.noteNominated(h)
	n.ranksStale = true
}

func (n *nodeIndex) noteNominated(h *nodeInfo) {
	if h.node != nil && len(h.nominated) > 0 {
		n.nominated.add(h.slot)
	} else if h.node != nil {
		n.nominated.remove(h.slot)
	}
}

func (n *nodeIndex) releaseSlot(h *nodeInfo) {
	n.bySlot[h.slot] = nil
	n.freeSlots = append(n.freeSlots, h.slot)
	n.all.remove(h.slot)
	n.nominated.remove(h.slot)
	n.ranksStale = true
}

// inOrder returns the nodes by name, and brings ranks up to date.
func (n *nodeIndex) inOrder() []*nodeInfo {
	if !n.ranksStale {
		return n.sorted
	}
	// Nodes that were ranked before keep their order, so only newcomers need sorting.
	kept := slices.DeleteFunc(n.sorted, func(h *nodeInfo) bool { return n.bySlot[h.slot] != h })
	ranked := make([]bool, len(n.bySlot))
	for _, h := range kept {
		ranked[h.slot] = true
	}
	var newcomers []*nodeInfo
	for slot := range n.all.slots() {
		if !ranked[slot] {
			newcomers = append(newcomers, n.bySlot[slot])
		}
	}
	byName := func(a, b *nodeInfo) int { return strings.Compare(a.name, b.name) }
	slices.SortFunc(newcomers, byName)
	n.sorted = make([]*nodeInfo, 0, n.count())
	for _, h := range newcomers {
		at, _ := slices.BinarySearchFunc(kept, h, byName)
		n.sorted, kept = append(append(n.sorted, kept[:at]...), h), kept[at:]
	}
	n.sorted = append(n.sorted, kept...)
	n.ranks = grown(n.ranks, len(n.all)<<6)
	for rank, h := range n.sorted {
		n.ranks[h.slot] = int32(rank)
	}
	n.ranksStale = false
	return n.sorted
}

func (e *Engine) swapNode(key types.NamespacedName, next *corev1.Node) *corev1.Node {
	h := e.nodes.entry(key.Name)
	previous := h.node
	if previous == nil || next == nil || !maps.Equal(previous.Labels, next.Labels) {
		e.storage.forgetStocks()
	}
	if previous != nil {
		if next == nil {
			for _, pod := range h.pods {
				e.countPod(pod, -1)
			}
		}
		e.indexNode(h, false)
	}
	h.node = next
	if next == nil {
		if previous != nil {
			e.nodes.releaseSlot(h)
		}
		e.nodes.dropIfUnused(h)
		return previous
	}
	if previous == nil {
		e.nodes.takeSlot(h)
		e.lineups.outdate(h.slot)
	}
	e.indexNode(h, true)
	if previous == nil {
		for _, pod := range h.pods {
			e.countPod(pod, +1)
		}
	}
	return previous
}

// indexNode enters what the Node object says in the indexes, or takes it out.
func (e *Engine) indexNode(h *nodeInfo, present bool) {
	for key, column := range e.nodes.columns {
		if value, labelled := h.node.Labels[key]; labelled && present {
			column.add(h.slot, value)
		} else if labelled {
			column.remove(h.slot)
		}
	}
	if h.node.Spec.Unschedulable && present {
		e.nodes.cordoned.add(h.slot)
	} else if !present {
		e.nodes.cordoned.remove(h.slot)
	}
	e.indexTaints(h, present)
	e.indexImages(h, present)
	e.resources.indexNode(h, present)
}

// Node returns the node of that name, or nil.
func (e *Engine) Node(name string) *corev1.Node {
	if h := e.nodes.live(name); h != nil {
		return h.node
	}
	return nil
}

// Nodes returns all nodes, by name.
func (e *Engine) Nodes() []*corev1.Node {
	nodes := make([]*corev1.Node, 0, e.nodes.count())
	for _, h := range e.nodes.inOrder() {
		nodes = append(nodes, h.node)
	}
	return nodes
}
