package engine

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"
)

// stock is storage on offer, as volumes or as capacity: each has a size, and reaches some nodes. What has the same
// topology shares a shelf, so the stock stays small whether that is one host or the whole cluster.
type stock[T stocked] struct {
	describe func(T) (size resource.Quantity, topology string)
	reach    func(*query, T) nodeSet

	shelves map[string]*shelf[T]
	shelfOf map[T]*shelf[T]
	// changed has the shelves whose largest ware the nodes' columns do not show yet.
	changed map[*shelf[T]]struct{}
	// bySlot has the shelves that reach each node. largest has, as what is free, one more than the whole bytes of the largest ware.
	bySlot  [][]*shelf[T]
	largest resourceColumn
}

type stocked interface {
	comparable
	GetName() string
}

type shelf[T stocked] struct {
	topology string
	wares    []ware[T] // the smallest first
	slots    []int32
	located  bool
}

type ware[T stocked] struct {
	object T
	size   resource.Quantity
}

func (w ware[T]) compare(other ware[T]) int {
	return cmp.Or(w.size.Cmp(other.size), strings.Compare(w.object.GetName(), other.object.GetName()))
}

func newStock[T stocked](describe func(T) (resource.Quantity, string), reach func(*query, T) nodeSet) *stock[T] {
	return &stock[T]{describe: describe, reach: reach, shelves: map[string]*shelf[T]{}, shelfOf: map[T]*shelf[T]{}, changed: map[*shelf[T]]struct{}{}}
}

func (s *stock[T]) add(object T) {
	size, topology := s.describe(object)
	on, w := entry(s.shelves, topology), ware[T]{object, size}
	at, _ := slices.BinarySearchFunc(on.wares, w, ware[T].compare)
	if at == len(on.wares) {
		s.changed[on] = struct{}{}
	}
	on.topology, on.wares, s.shelfOf[object] = topology, slices.Insert(on.wares, at, w), on
}

func (s *stock[T]) remove(object T) {
	on := s.shelfOf[object]
	if on == nil {
		return
	}
	at := slices.IndexFunc(on.wares, func(w ware[T]) bool { return w.object == object })
	if on.wares = slices.Delete(on.wares, at, at+1); at == len(on.wares) {
		s.changed[on] = struct{}{}
	}
	delete(s.shelfOf, object)
	if len(on.wares) == 0 && !on.located {
		delete(s.shelves, on.topology)
		delete(s.changed, on)
	}
}

// upToDate must be called before a query reads the stock.
func (s *stock[T]) upToDate(q *query) *stock[T] {
	if len(s.changed) == 0 {
		return s
	}
	s.bySlot = grown(s.bySlot, len(q.nodes.bySlot))
	touched := q.noNodes()
	for on := range s.changed {
		if !on.located {
			on.located, on.slots = true, slices.Collect(s.reach(q, on.wares[0].object).slots())
			for _, slot := range on.slots {
				s.bySlot[slot] = append(s.bySlot[slot], on)
			}
		}
		for _, slot := range on.slots {
			if touched.add(slot); len(on.wares) == 0 {
				s.bySlot[slot] = without(s.bySlot[slot], on)
			}
		}
		if len(on.wares) == 0 {
			delete(s.shelves, on.topology)
		}
	}
	s.changed = map[*shelf[T]]struct{}{} // a cleared map would stay as slow to walk as it once was large
	for slot := range touched.slots() {
		var largest int64
		for _, on := range s.bySlot[slot] {
			bytes, _ := wholeBytes(on.wares[len(on.wares)-1].size)
			largest = max(largest, bytes+1)
		}
		_, was := s.largest.at(slot)
		s.largest.adjust(slot, largest-was, 0)
	}
	return s
}

// wholeBytes rounds down, into the range of an amount.
func wholeBytes(size resource.Quantity) (bytes int64, exact bool) {
	if size.CmpInt64(maxAmount) >= 0 {
		return maxAmount, false
	}
	if bytes = max(size.Value(), 0); size.CmpInt64(bytes) == 0 {
		return bytes, true
	}
	return max(bytes-1, 0), false
}

// holding returns the nodes that something of at least this size reaches.
func (s *stock[T]) holding(q *query, size resource.Quantity) nodeSet {
	nodes := q.allNodes()
	bytes, exact := wholeBytes(size)
	if s.largest.keepWithRoom(nodes, bytes+1); !exact {
		for slot := range nodes.slots() {
			if _, found := s.smallestOn(slot, size, func(T) bool { return true }); !found {
				nodes.remove(slot)
			}
		}
	}
	return nodes
}

func (s *stock[T]) shelvesOn(slot int32) []*shelf[T] {
	if int(slot) >= len(s.bySlot) {
		return nil
	}
	return s.bySlot[slot]
}

func (on *shelf[T]) atLeast(size resource.Quantity) []ware[T] {
	at, _ := slices.BinarySearchFunc(on.wares, size, func(w ware[T], size resource.Quantity) int { return w.size.Cmp(size) })
	return on.wares[at:]
}

// smallestOn returns the smallest that reaches a node, has the size and is still free.
func (s *stock[T]) smallestOn(slot int32, size resource.Quantity, free func(T) bool) (object T, found bool) {
	return smallestOf(s.shelvesOn(slot), size, free)
}

// smallest returns the smallest that has the size, wherever it is.
func (s *stock[T]) smallest(size resource.Quantity) (object T, found bool) {
	return smallestOf(slices.Collect(maps.Values(s.shelves)), size, func(T) bool { return true })
}

func smallestOf[T stocked](shelves []*shelf[T], size resource.Quantity, free func(T) bool) (object T, found bool) {
	var best ware[T]
	for _, on := range shelves {
		wares := on.atLeast(size)
		if at := slices.IndexFunc(wares, func(w ware[T]) bool { return free(w.object) }); at >= 0 && (!found || wares[at].compare(best) < 0) {
			best, found = wares[at], true
		}
	}
	return best.object, found
}
