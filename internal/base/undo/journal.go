// Package undo lets a what-if be taken back, at the cost of what it changed and no more.
package undo

import (
	"iter"
	"maps"
)

// Journal is a nestable undo log. All state that is to be taken back together shares one. The zero value is ready to use.
type Journal struct {
	depth    int
	inverses []func()
}

// Mark is a point that a journal can return to.
type Mark struct{ depth, length int }

// Checkpoint opens a what-if, which [Journal.Rollback] ends. Ending one ends those inside it.
func (j *Journal) Checkpoint() Mark {
	j.depth++
	return Mark{j.depth - 1, len(j.inverses)}
}

// Rollback takes back every change since mark, the latest first.
func (j *Journal) Rollback(mark Mark) {
	for i := len(j.inverses) - 1; i >= mark.length; i-- {
		j.inverses[i]()
	}
	clear(j.inverses[mark.length:])
	j.depth, j.inverses = mark.depth, j.inverses[:mark.length]
}

// Recording reports whether a what-if is open.
func (j *Journal) Recording() bool { return j.depth > 0 }

// OnRollback notes how to take back a change that was just made.
func (j *Journal) OnRollback(inverse func()) {
	if j.Recording() {
		j.inverses = append(j.inverses, inverse)
	}
}

// Assign sets a variable in a way that the journal can take back.
func Assign[T any](j *Journal, variable *T, value T) {
	if j.Recording() {
		previous := *variable
		j.OnRollback(func() { *variable = previous })
	}
	*variable = value
}

// Map is a map whose changes a journal can take back. Its values must not be changed in place.
type Map[K comparable, V any] struct {
	journal *Journal
	entries map[K]V
}

// NewMap returns an empty map.
func NewMap[K comparable, V any](j *Journal) Map[K, V] { return Map[K, V]{j, map[K]V{}} }

// Get returns the value of a key, or the zero value.
func (m Map[K, V]) Get(key K) V { return m.entries[key] }

// Lookup returns the value of a key, and whether it has one.
func (m Map[K, V]) Lookup(key K) (V, bool) {
	value, present := m.entries[key]
	return value, present
}

// Len returns the number of keys.
func (m Map[K, V]) Len() int { return len(m.entries) }

// All returns the entries in no particular order.
func (m Map[K, V]) All() iter.Seq2[K, V] { return maps.All(m.entries) }

// Set gives a key a value.
func (m Map[K, V]) Set(key K, value V) {
	m.remember(key)
	m.entries[key] = value
}

// Delete removes a key, if it is there.
func (m Map[K, V]) Delete(key K) {
	if _, present := m.entries[key]; present {
		m.remember(key)
		delete(m.entries, key)
	}
}

func (m Map[K, V]) remember(key K) {
	if !m.journal.Recording() {
		return
	}
	if previous, present := m.entries[key]; present {
		m.journal.OnRollback(func() { m.entries[key] = previous })
	} else {
		m.journal.OnRollback(func() { delete(m.entries, key) })
	}
}
