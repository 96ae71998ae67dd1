package store

import (
	"iter"
	"reflect"
	"slices"

	"github.com/berth/berth/internal/base/kube"
)

// Term is what an index files objects under. Each index gives the parts its own meaning.
type Term [3]string

// Index is a way to find objects. A store builds it when it is first asked, and keeps it up to date from then on.
type Index struct {
	// Kind is the kind that is indexed, or empty for all.
	Kind kube.Kind
	// Terms appends what an object is filed under.
	Terms func(obj kube.Object, terms []Term) []Term
	// Same may tell more quickly that two versions of an object have the same terms. It can be nil.
	Same func(a, b kube.Object) bool
}

type builtIndex struct {
	*Index
	slots map[Term][]*slot
	// before and after are reused by refile.
	before, after []Term
}

// Find returns the objects that an index files under a term. The store must not be written meanwhile.
func (s *Store) Find(index *Index, term Term) iter.Seq[kube.Object] {
	slots := s.built(index).slots[term]
	return func(yield func(kube.Object) bool) {
		for _, at := range slots {
			if !yield(at.obj) {
				return
			}
		}
	}
}

func (s *Store) built(index *Index) *builtIndex {
	for _, b := range s.indexes {
		if b.Index == index {
			return b
		}
	}
	b := &builtIndex{Index: index, slots: map[Term][]*slot{}}
	for kind, table := range s.tables {
		if index.Kind != "" && index.Kind != kind {
			continue
		}
		for _, at := range table.inOrder {
			b.after = b.termsOf(at.obj, b.after)
			for _, term := range b.after {
				b.slots[term] = append(b.slots[term], at)
			}
		}
	}
	for term, slots := range b.slots {
		slices.SortFunc(slots, byKey)
		b.slots[term] = slices.Compact(slots)
	}
	s.indexes = append(s.indexes, b)
	return b
}

func byKey(a, b *slot) int { return a.key.Compare(b.key) }

func (b *builtIndex) termsOf(obj kube.Object, buffer []Term) []Term {
	if obj == nil {
		return buffer[:0]
	}
	return b.Terms(obj, buffer[:0])
}

// refile moves a slot from the terms of its previous object to those of its present one.
func (b *builtIndex) refile(at *slot, previous kube.Object) {
	if b.Kind != "" && b.Kind != at.key.Kind || b.Same != nil && previous != nil && at.obj != nil && b.Same(previous, at.obj) {
		return
	}
	b.before, b.after = b.termsOf(previous, b.before), b.termsOf(at.obj, b.after)
	for _, term := range b.before {
		if slices.Contains(b.after, term) {
			continue
		}
		if i, found := slices.BinarySearchFunc(b.slots[term], at, byKey); found {
			if b.slots[term] = slices.Delete(b.slots[term], i, i+1); len(b.slots[term]) == 0 {
				delete(b.slots, term)
			}
		}
	}
	for _, term := range b.after {
		if slices.Contains(b.before, term) {
			continue
		}
		if i, found := slices.BinarySearchFunc(b.slots[term], at, byKey); !found {
			b.slots[term] = slices.Insert(b.slots[term], i, at)
		}
	}
}

// List returns the objects of a kind in a namespace, or in all of them if that is empty.
func (s *Store) List(kind kube.Kind, namespace string) iter.Seq[kube.Object] {
	if s.Count(kind) == 0 {
		return func(func(kube.Object) bool) {}
	}
	index := s.listings[kind]
	if index == nil {
		index = &Index{
			Kind: kind, Same: func(_, _ kube.Object) bool { return true },
			Terms: func(obj kube.Object, terms []Term) []Term { return append(terms, Term{}, Term{obj.GetNamespace()}) },
		}
		s.listings[kind] = index
	}
	return s.Find(index, Term{namespace})
}

// All returns the objects of a kind in the order in which they came, which unlike [Store.List] takes no index.
func (s *Store) All(kind kube.Kind) iter.Seq[kube.Object] {
	return func(yield func(kube.Object) bool) {
		if t := s.tables[kind]; t != nil {
			for _, at := range t.inOrder {
				if at.obj != nil && !yield(at.obj) {
					return
				}
			}
		}
	}
}

// SameMetadata reports whether two versions of an object share the very same labels and owners, as a shallow copy does.
func SameMetadata(a, b kube.Object) bool {
	ours, theirs := a.GetOwnerReferences(), b.GetOwnerReferences()
	return len(ours) == len(theirs) && (len(ours) == 0 || &ours[0] == &theirs[0]) && SameLabels(a, b)
}

// SameLabels reports whether two objects share the very same labels, as replicas mostly do.
func SameLabels(a, b kube.Object) bool {
	return reflect.ValueOf(a.GetLabels()).UnsafePointer() == reflect.ValueOf(b.GetLabels()).UnsafePointer()
}
