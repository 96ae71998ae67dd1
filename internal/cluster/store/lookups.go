package store

import (
	"iter"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth/berth/internal/base/kube"
)

// Reader is the reading half of a store.
type Reader interface {
	Get(key kube.Key) kube.Object
	Count(kind kube.Kind) int
	All(kind kube.Kind) iter.Seq[kube.Object]
	List(kind kube.Kind, namespace string) iter.Seq[kube.Object]
	Find(index *Index, term Term) iter.Seq[kube.Object]
}

// Get returns the object of type T with this name, or nil.
func Get[T kube.Object](r Reader, namespace, name string) T {
	var none T
	obj, _ := r.Get(kube.Key{Kind: kube.KindOf(none), Namespace: namespace, Name: name}).(T)
	return obj
}

// List returns the objects of type T in a namespace, or in all of them if that is empty.
func List[T kube.Object](r Reader, namespace string) []T {
	var none T
	return Only[T](r.List(kube.KindOf(none), namespace))
}

// Each yields the objects of type T as [Store.All] does.
func Each[T kube.Object](r Reader) iter.Seq[T] {
	return func(yield func(T) bool) {
		var none T
		for obj := range r.All(kube.KindOf(none)) {
			if !yield(obj.(T)) {
				return
			}
		}
	}
}

// Any reports whether some object of type T passes a test.
func Any[T kube.Object](r Reader, test func(T) bool) bool {
	for obj := range Each[T](r) {
		if test(obj) {
			return true
		}
	}
	return false
}

// Where returns the objects of type T that pass a test, by namespace and name.
func Where[T kube.Object](r Reader, test func(T) bool) (found []T) {
	for obj := range Each[T](r) {
		if test(obj) {
			found = append(found, obj)
		}
	}
	slices.SortFunc(found, func(a, b T) int { return kube.KeyOf(a).Compare(kube.KeyOf(b)) })
	return found
}

// Only collects the objects of type T.
func Only[T kube.Object](objects iter.Seq[kube.Object]) []T {
	var found []T
	for obj := range objects {
		if typed, is := obj.(T); is {
			if found == nil {
				found = make([]T, 0, 24) // enough for most workloads' pods
			}
			found = append(found, typed)
		}
	}
	return found
}

var podsByNode = &Index{Kind: kube.Pod, Terms: func(obj kube.Object, terms []Term) []Term {
	if node := obj.(*corev1.Pod).Spec.NodeName; node != "" {
		terms = append(terms, Term{node})
	}
	return terms
}}

// PodsOn returns the pods that are bound to a node, finished ones included.
func PodsOn(r Reader, node string) []*corev1.Pod {
	return Only[*corev1.Pod](r.Find(podsByNode, Term{node}))
}

var byOwner = &Index{Same: SameMetadata, Terms: func(obj kube.Object, terms []Term) []Term {
	refs := obj.GetOwnerReferences()
	for i := range refs {
		terms = append(terms, ownerTerm(kube.OwnerKey(obj.GetNamespace(), &refs[i])))
	}
	return terms
}}

// TerminatingNamespace returns the namespace of a name if it is being deleted, and else nil.
func TerminatingNamespace(r Reader, name string) *corev1.Namespace {
	if namespace := Get[*corev1.Namespace](r, "", name); namespace != nil && namespace.DeletionTimestamp != nil {
		return namespace
	}
	return nil
}

func ownerTerm(owner kube.Key) Term { return Term{string(owner.Kind), owner.Namespace, owner.Name} }

// Dependents returns the objects in the owner's namespace that name it as an owner, by kind and name.
func Dependents(r Reader, owner kube.Key) iter.Seq[kube.Object] {
	return r.Find(byOwner, ownerTerm(owner))
}
