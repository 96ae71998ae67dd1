package store

import (
	"iter"
	"reflect"
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// Term is what an index files objects under. Each index gives the parts its own meaning.
type Term [3]string

// Index is a way to find objects. A store builds it when it is first asked, and keeps it up to date from then on.
type Index struct {
	// Kind is the kind that is indexed, or empty for all.
	Kind Kind
	// Terms appends what an object is filed under.
	Terms func(obj Object, terms []Term) []Term
	// Same may tell more quickly that two versions of an object have the same terms. It can be nil.
	Same func(a, b Object) bool
}

type builtIndex struct {
	*Index
	slots map[Term][]*slot
	// before and after are reused by refile.
	before, after []Term
}

// Find returns the objects that an index files under a term. The store must not be written meanwhile.
func (s *Store) Find(index *Index, term Term) iter.Seq[Object] {
	slots := s.built(index).slots[term]
	return func(yield func(Object) bool) {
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

func (b *builtIndex) termsOf(obj Object, buffer []Term) []Term {
	if obj == nil {
		return buffer[:0]
	}
	return b.Terms(obj, buffer[:0])
}

// refile moves a slot from the terms of its previous object to those of its present one.
func (b *builtIndex) refile(at *slot, previous Object) {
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
func (s *Store) List(kind Kind, namespace string) iter.Seq[Object] {
	if s.Count(kind) == 0 {
		return func(func(Object) bool) {}
	}
	index := s.listings[kind]
	if index == nil {
		index = &Index{
			Kind: kind, Same: func(_, _ Object) bool { return true },
			Terms: func(obj Object, terms []Term) []Term { return append(terms, Term{}, Term{obj.GetNamespace()}) },
		}
		s.listings[kind] = index
	}
	return s.Find(index, Term{namespace})
}

// All returns the objects of a kind in no particular order, which unlike [Store.List] takes no index.
func (s *Store) All(kind Kind) iter.Seq[Object] {
	return func(yield func(Object) bool) {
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
func SameMetadata(a, b Object) bool {
	ours, theirs := a.GetOwnerReferences(), b.GetOwnerReferences()
	return len(ours) == len(theirs) && (len(ours) == 0 || &ours[0] == &theirs[0]) &&
		reflect.ValueOf(a.GetLabels()).UnsafePointer() == reflect.ValueOf(b.GetLabels()).UnsafePointer()
}

// Reader is the reading half of a store, which informers' caches can also provide.
type Reader interface {
	Get(key Key) Object
	List(kind Kind, namespace string) iter.Seq[Object]
	Find(index *Index, term Term) iter.Seq[Object]
}

// Get returns the object of type T with this name, or nil.
func Get[T Object](r Reader, namespace, name string) T {
	var none T
	obj, _ := r.Get(Key{KindOf(none), namespace, name}).(T)
	return obj
}

// List returns the objects of type T in a namespace, or in all of them if that is empty.
func List[T Object](r Reader, namespace string) []T {
	var none T
	return Only[T](r.List(KindOf(none), namespace))
}

// Only collects the objects of type T.
func Only[T Object](objects iter.Seq[Object]) []T {
	var room [32]T
	found := room[:0]
	for obj := range objects {
		if typed, is := obj.(T); is {
			found = append(found, typed)
		}
	}
	return append([]T(nil), found...)
}

var podsByNode = &Index{Kind: Pod, Terms: func(obj Object, terms []Term) []Term {
	if node := obj.(*corev1.Pod).Spec.NodeName; node != "" {
		terms = append(terms, Term{node})
	}
	return terms
}}

// PodsOn returns the pods that are bound to a node, finished ones included.
func PodsOn(r Reader, node string) []*corev1.Pod {
	return Only[*corev1.Pod](r.Find(podsByNode, Term{node}))
}

var byOwner = &Index{Same: SameMetadata, Terms: func(obj Object, terms []Term) []Term {
	refs := obj.GetOwnerReferences()
	for i := range refs {
		terms = append(terms, ownerTerm(OwnerKey(obj.GetNamespace(), &refs[i])))
	}
	return terms
}}

func ownerTerm(owner Key) Term { return Term{string(owner.Kind), owner.Namespace, owner.Name} }

// Dependents returns the objects in the owner's namespace that name it as an owner, by kind and name.
func Dependents(r Reader, owner Key) iter.Seq[Object] { return r.Find(byOwner, ownerTerm(owner)) }
