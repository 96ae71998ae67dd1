package engine

import (
	"math"
	"math/bits"

	corev1 "k8s.io/api/core/v1"
)

// resourceIndex holds what each node has and has left, one column for each resource.
type resourceIndex struct {
	cpu, memory, storage, pods resourceColumn
	scalars                    map[corev1.ResourceName]*resourceColumn
	// scored sums the pods' padded requests, by slot.
	scored      []cpuAndMemory
	loads       []load
	unestimated nodeSet
	cards       scorecards
}

type resourceColumn struct {
	// Both are indexed by slot, and padded to whole words of a nodeSet.
	allocatable, free []int64
	// spans has the range of free for each word, so that most words are judged whole.
	spans []span
	// users counts the nodes and pods that mention an extended resource.
	users int
}

// span may be wider than the truth, unless it is tight.
type span struct {
	least, most int64
	tight       bool
}

var noResource resourceColumn

// column returns a resource's column, which is empty if nothing in the cluster mentions it.
func (r *resourceIndex) column(name corev1.ResourceName) *resourceColumn {
	switch name {
	case corev1.ResourceCPU:
		return &r.cpu
	case corev1.ResourceMemory:
		return &r.memory
	case corev1.ResourceEphemeralStorage:
		return &r.storage
	case corev1.ResourcePods:
		return &r.pods
	}
	if column := r.scalars[name]; column != nil {
		return column
	}
	return &noResource
}

func (r *resourceIndex) indexNode(h *nodeInfo, present bool) {
	sign := int64(-1)
	if present {
		sign = 1
	}
	has := thousandthsOf(h.node.Status.Allocatable).or(cpuAndMemory{}).rounded()
	r.pods.adjust(h.slot, sign*h.node.Status.Allocatable.Pods().Value(), 0)
	r.adjust(h.slot, &has, sign, 0)
}

func (r *resourceIndex) countPod(pod *podInfo, sign int64) {
	slot := pod.nodeInfo.slot
	r.pods.adjust(slot, 0, sign)
	r.scored[slot].cpu += sign * pod.scored.cpu
	r.scored[slot].memory += sign * pod.scored.memory
	r.adjust(slot, &pod.requests, 0, sign)
}

// adjust adds the amounts, times each sign, to what a node has and to what is requested of it.
func (r *resourceIndex) adjust(slot int32, a *amounts, has, requested int64) {
	r.cpu.adjust(slot, has*a.cpu, requested*a.cpu)
	r.memory.adjust(slot, has*a.memory, requested*a.memory)
	if a.storage != 0 {
		r.storage.adjust(slot, has*a.storage, requested*a.storage)
	}
	for _, s := range a.scalars {
		column := entry(r.scalars, s.name)
		column.adjust(slot, has*s.value, requested*s.value)
		if column.users += int(has + requested); column.users == 0 {
			delete(r.scalars, s.name)
		}
	}
	r.scored = grown(r.scored, len(r.cpu.free))
	r.noteLoad(slot)
	r.cards.outdate(slot)
}

func (c *resourceColumn) adjust(slot int32, allocatable, requested int64) {
	if words := int(slot>>6) + 1; words > len(c.spans) {
		c.allocatable, c.free, c.spans = grown(c.allocatable, words<<6), grown(c.free, words<<6), grown(c.spans, words)
	}
	c.allocatable[slot] += allocatable
	c.free[slot] += allocatable - requested
	s := &c.spans[slot>>6]
	*s = span{least: min(s.least, c.free[slot]), most: max(s.most, c.free[slot])}
}

func (c *resourceColumn) at(slot int32) (allocatable, free int64) {
	if int(slot) >= len(c.free) {
		return 0, 0
	}
	return c.allocatable[slot], c.free[slot]
}

// keepWithRoom removes the nodes that have less than a positive amount free.
func (c *resourceColumn) keepWithRoom(nodes nodeSet, amount int64) {
	known := min(len(nodes), len(c.spans))
	clear(nodes[known:])
	for i, word := range nodes[:known] {
		if word == 0 {
			continue
		}
		free, s := (*[64]int64)(c.free[i<<6:]), &c.spans[i]
		if !s.tight && s.least < amount && s.most >= amount {
			least, most := int64(math.MaxInt64), int64(math.MinInt64)
			for _, value := range free {
				least, most = min(least, value), max(most, value)
			}
			*s = span{least, most, true}
		}
		switch {
		case s.least >= amount:
		case s.most < amount:
			nodes[i] = 0
		default:
			var short uint64
			for ; word != 0; word &= word - 1 {
				bit := bits.TrailingZeros64(word) & 63
				short |= uint64(free[bit]-amount) >> 63 << bit
			}
			nodes[i] &^= short
		}
	}
}
