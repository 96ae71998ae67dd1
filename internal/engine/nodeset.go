package engine

import (
	"iter"
	"math/bits"
	"slices"
)

// nodeSet is a bitset of node slots. The sets of one query have equal length;
// an index's own sets may be shorter, and the missing words count as empty.
type nodeSet []uint64

func (s nodeSet) has(slot int32) bool {
	return int(slot>>6) < len(s) && s[slot>>6]&(1<<(slot&63)) != 0
}

func (s nodeSet) add(slot int32)    { s[slot>>6] |= 1 << (slot & 63) }
func (s nodeSet) remove(slot int32) { s[slot>>6] &^= 1 << (slot & 63) }

// grownWith adds a slot that may lie beyond the set's end.
func (s nodeSet) grownWith(slot int32) nodeSet {
	for int(slot>>6) >= len(s) {
		s = append(s, 0)
	}
	s.add(slot)
	return s
}

func (s nodeSet) union(other nodeSet) {
	for i, word := range other {
		s[i] |= word
	}
}

func (s nodeSet) subtract(other nodeSet) {
	for i, word := range other {
		s[i] &^= word
	}
}

func (s nodeSet) intersect(other nodeSet) {
	for i, word := range other {
		s[i] &= word
	}
	clear(s[len(other):])
}

// setIntersection overwrites s with what a and b share, and reports whether there is any.
func (s nodeSet) setIntersection(a, b nodeSet) bool {
	var seen uint64
	a, b = a[:len(s)], b[:len(s)]
	for i := range s {
		word := a[i] & b[i]
		s[i] = word
		seen |= word
	}
	return seen != 0
}

func (s nodeSet) intersects(other nodeSet) bool {
	for i, word := range other {
		if s[i]&word != 0 {
			return true
		}
	}
	return false
}

func (s nodeSet) within(other nodeSet) bool {
	for i, word := range s {
		if word != 0 && (i >= len(other) || word&^other[i] != 0) {
			return false
		}
	}
	return true
}

func (s nodeSet) empty() bool { return !s.intersects(s) }

func (s nodeSet) count() int {
	n := 0
	for _, word := range s {
		n += bits.OnesCount64(word)
	}
	return n
}

// slots visits the members in slot order. The visited slot may be removed meanwhile.
func (s nodeSet) slots() iter.Seq[int32] {
	return func(yield func(int32) bool) {
		for i, word := range s {
			for ; word != 0; word &= word - 1 {
				if !yield(int32(i<<6 + bits.TrailingZeros64(word))) {
					return
				}
			}
		}
	}
}

// nodeGroup is the nodes that share something: a label, a taint, an image.
// Only a large group gets a bitset; one for each host name would take memory
// that grows with the square of the cluster.
type nodeGroup struct {
	members []int32 // sorted
	dense   nodeSet
}

func (g *nodeGroup) add(slot int32) {
	at, found := slices.BinarySearch(g.members, slot)
	if found {
		return
	}
	g.members = slices.Insert(g.members, at, slot)
	switch highest := g.members[len(g.members)-1]; {
	case g.dense != nil:
		g.dense = g.dense.grownWith(slot)
	case len(g.members) >= max(4, int(highest>>7)):
		for _, member := range g.members {
			g.dense = g.dense.grownWith(member)
		}
	}
}

// remove reports whether the group is now empty.
func (g *nodeGroup) remove(slot int32) bool {
	if at, found := slices.BinarySearch(g.members, slot); found {
		g.members = slices.Delete(g.members, at, at+1)
		if g.dense != nil {
			g.dense.remove(slot)
		}
	}
	return len(g.members) == 0
}

func (g *nodeGroup) addTo(s nodeSet) {
	if g.dense != nil {
		s.union(g.dense)
		return
	}
	for _, slot := range g.members {
		s.add(slot)
	}
}

func (g *nodeGroup) removeFrom(s nodeSet) {
	if g.dense != nil {
		s.subtract(g.dense)
		return
	}
	for _, slot := range g.members {
		s.remove(slot)
	}
}

func (g *nodeGroup) intersects(s nodeSet) bool {
	if g.dense != nil {
		return s.intersects(g.dense)
	}
	return slices.ContainsFunc(g.members, s.has)
}

// nodeCounts counts pods of some sort by node. It lists only nodes that have any, by slot.
type nodeCounts []nodeCount

type nodeCount struct {
	slot int32
	all  int32
	// staying leaves out terminating pods, as topology spread does.
	staying int32
}

func (c *nodeCounts) add(pod *podInfo, delta int32) {
	slot, counts := pod.nodeInfo.slot, *c
	at, end := 0, len(counts)
	for at < end {
		if middle := (at + end) / 2; counts[middle].slot < slot {
			at = middle + 1
		} else {
			end = middle
		}
	}
	if at == len(counts) || counts[at].slot != slot {
		counts = slices.Insert(counts, at, nodeCount{slot: slot})
	}
	counts[at].all += delta
	if !pod.terminating {
		counts[at].staying += delta
	}
	if counts[at].all == 0 {
		counts = slices.Delete(counts, at, at+1)
	}
	*c = counts
}
