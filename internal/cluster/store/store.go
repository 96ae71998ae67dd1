// Package store holds API objects of any kind, with a revision counter, a log
// of changes and a way to take changes back.
//
// Invariants:
//   - A stored object is never changed. A writer stores a copy, which may share
//     all that it leaves alone with the original.
//   - Lookups return objects in the order of their keys.
//   - A Store belongs to one goroutine at a time: even a lookup may build an index.
package store

import (
	"slices"
	"strconv"

	"github.com/berth/berth/internal/base/undo"
)

// Change is one write. Old is nil for a new object, and New for a removed one.
type Change struct {
	Revision int64
	Key      Key
	Old, New Object
}

// Store is a set of objects. The zero value is not usable; call [New].
type Store struct {
	tables  map[Kind]*table
	indexes []*builtIndex
	// listings has an index by namespace for each kind that has been listed.
	listings map[Kind]*Index
	journal  *undo.Journal

	revision int64
	// log holds the latest changes, the last of them at revision.
	log []Change
}

// table holds the objects of one kind.
type table struct {
	byName map[name]*slot
	// inOrder has the slots as they came, which is much as they lie in memory, and some that are empty by now.
	inOrder []*slot
}

type name struct{ namespace, name string }

// slot is the place of one key, so that indexes need no update when only the object is replaced.
type slot struct {
	key Key
	obj Object
}

// New returns a store that holds these objects as they are, at revision 1.
// Its writes can be taken back through the journal.
func New(journal *undo.Journal, objects ...Object) *Store {
	s := &Store{tables: map[Kind]*table{}, listings: map[Kind]*Index{}, journal: journal, revision: 1}
	for _, obj := range objects {
		s.swap(KeyOf(obj), obj)
	}
	return s
}

// Get returns the object under a key, or nil.
func (s *Store) Get(key Key) Object {
	if t := s.tables[key.Kind]; t != nil {
		if at := t.byName[name{key.Namespace, key.Name}]; at != nil {
			return at.obj
		}
	}
	return nil
}

// Count returns how many objects of a kind there are.
func (s *Store) Count(kind Kind) int {
	if t := s.tables[kind]; t != nil {
		return len(t.byName)
	}
	return 0
}

// Put adds or replaces an object. It sets the object's resourceVersion, and owns it from then on.
func (s *Store) Put(obj Object) Change {
	obj.SetResourceVersion(strconv.FormatInt(s.revision+1, 10))
	return s.write(KeyOf(obj), obj)
}

// Remove takes away the object under a key, and reports whether there was one.
func (s *Store) Remove(key Key) (Change, bool) {
	if s.Get(key) == nil {
		return Change{}, false
	}
	return s.write(key, nil), true
}

func (s *Store) write(key Key, next Object) Change {
	previous := s.swap(key, next)
	s.revision++
	change := Change{s.revision, key, previous, next}
	s.log = append(s.log, change)
	if s.journal.Recording() {
		s.journal.OnRollback(func() {
			s.swap(key, previous)
			s.revision--
			s.log = s.log[:max(0, len(s.log)-1)]
		})
	}
	return change
}

func (s *Store) swap(key Key, next Object) (previous Object) {
	t := s.tables[key.Kind]
	if t == nil {
		t = &table{byName: map[name]*slot{}}
		s.tables[key.Kind] = t
	}
	at := t.byName[name{key.Namespace, key.Name}]
	switch {
	case at == nil:
		if len(t.inOrder) > 2*len(t.byName) {
			t.inOrder = slices.DeleteFunc(t.inOrder, func(at *slot) bool { return at.obj == nil })
		}
		at = &slot{key: key}
		t.byName[name{key.Namespace, key.Name}], t.inOrder = at, append(t.inOrder, at)
	case next == nil:
		delete(t.byName, name{key.Namespace, key.Name})
	}
	previous, at.obj = at.obj, next
	for _, index := range s.indexes {
		index.refile(at, previous)
	}
	return previous
}

// Revision counts the writes so far, from 1.
func (s *Store) Revision() int64 { return s.revision }

// Since returns the changes after a revision, oldest first, or false if the log
// no longer reaches back that far. The slice is valid until the next rollback.
func (s *Store) Since(revision int64) ([]Change, bool) {
	missed := max(0, s.revision-revision)
	if missed > int64(len(s.log)) {
		return nil, false
	}
	return s.log[int64(len(s.log))-missed : len(s.log) : len(s.log)], true
}

// Trim lets the log forget all but its latest changes.
func (s *Store) Trim(keep int) {
	const slack = 256 // copying the log pays only now and then
	if len(s.log) > 2*keep+slack {
		s.log = append(make([]Change, 0, 2*keep+slack+1), s.log[len(s.log)-keep:]...)
	}
}
