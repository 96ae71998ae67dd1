// Package ordered is container/heap with types.
package ordered

import "container/heap"

// Queue hands out its items in order.
type Queue[T any] struct{ items items[T] }

// NewQueue returns an empty queue. moved, which may be nil, is told each item's position, for [Queue.Remove].
func NewQueue[T any](compare func(a, b T) int, moved func(item T, position int)) *Queue[T] {
	if moved == nil {
		moved = func(T, int) {}
	}
	return &Queue[T]{items[T]{compare: compare, moved: moved}}
}

// Len is the number of items.
func (q *Queue[T]) Len() int { return q.items.Len() }

// First returns the item at position 0, which must exist. No other goes before it.
func (q *Queue[T]) First() T { return q.items.list[0] }

// Add puts an item into its place.
func (q *Queue[T]) Add(item T) { heap.Push(&q.items, item) }

// Remove takes out the item at a position.
func (q *Queue[T]) Remove(position int) T { return heap.Remove(&q.items, position).(T) }

// Clear takes out all items.
func (q *Queue[T]) Clear() { q.items.list = nil }

type items[T any] struct {
	list    []T
	compare func(a, b T) int
	moved   func(item T, position int)
}

func (h *items[T]) Len() int           { return len(h.list) }
func (h *items[T]) Less(i, j int) bool { return h.compare(h.list[i], h.list[j]) < 0 }

func (h *items[T]) Swap(i, j int) {
	h.list[i], h.list[j] = h.list[j], h.list[i]
	h.moved(h.list[i], i)
	h.moved(h.list[j], j)
}

func (h *items[T]) Push(item any) {
	h.moved(item.(T), len(h.list))
	h.list = append(h.list, item.(T))
}

func (h *items[T]) Pop() any {
	last := len(h.list) - 1
	item := h.list[last]
	clear(h.list[last:])
	h.list = h.list[:last]
	return item
}
