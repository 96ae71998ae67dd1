package controllers

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/cluster/inventory"
	"github.com/berth/berth/internal/cluster/store"
	"github.com/berth/berth/internal/cluster/workload"
)

var orphansByLabel = &store.Index{Same: store.SameMetadata, Terms: func(obj store.Object, terms []store.Term) []store.Term {
	if obj.GetNamespace() == "" || metav1.GetControllerOfNoCopy(obj) != nil {
		return terms
	}
	return labelTerms(obj, terms)
}}

// claim returns the objects that a workload controls, after it has adopted the
// orphans that its selector matches and let go of those that it no longer does.
func claim[T store.Object](api API, w workload.Workload) []T {
	if w.Selector == nil || len(w.Selector.MatchLabels)+len(w.Selector.MatchExpressions) == 0 {
		return Controlled[T](api, w.Object)
	}
	for _, orphan := range store.Only[T](api.Find(orphansByLabel, selectorTerm(w.Namespace, w.Selector))) {
		if orphan.GetDeletionTimestamp() == nil && kube.SelectsLabels(w.Selector, orphan.GetLabels()) {
			ref := metav1.NewControllerRef(w.Object, inventory.KindOf(w.Object).GroupVersionKind)
			api.Put(withOwners(orphan, append(slices.Clip(orphan.GetOwnerReferences()), *ref)))
		}
	}
	return slices.DeleteFunc(Controlled[T](api, w.Object), func(obj T) bool {
		if kube.SelectsLabels(w.Selector, obj.GetLabels()) {
			return false
		}
		api.Put(withOwners(obj, otherOwners(obj, w.Object)))
		return true
	})
}

// ControllerOf returns the key of the object that controls this one, if any does.
func ControllerOf(obj metav1.Object) (store.Key, bool) {
	if ref := metav1.GetControllerOfNoCopy(obj); ref != nil {
		return store.OwnerKey(obj.GetNamespace(), ref), true
	}
	return store.Key{}, false
}

// WorkloadOf returns what users know a pod by: its Deployment, or else its controller, or else the pod itself.
// That need not be in the store.
func WorkloadOf(r store.Reader, pod *corev1.Pod) store.Key {
	owner, owned := ControllerOf(pod)
	if !owned || owner.Kind == store.Node {
		return store.KeyOf(pod)
	}
	if owner.Kind != store.ReplicaSet {
		return owner
	}
	if set := r.Get(owner); set != nil {
		if above, owned := ControllerOf(set); owned {
			return above
		}
	} else if name, hashed := workload.DeploymentBehind(owner.Name, pod); hashed {
		return store.Key{Kind: store.Deployment, Namespace: pod.Namespace, Name: name}
	}
	return owner
}

// Controlled returns the objects of type T that an owner controls.
func Controlled[T store.Object](r store.Reader, owner store.Object) []T {
	return slices.DeleteFunc(store.Only[T](store.Dependents(r, store.KeyOf(owner))), func(obj T) bool {
		ref := metav1.GetControllerOfNoCopy(obj)
		return ref == nil || !refersTo(ref, owner)
	})
}

// refersTo goes by name alone where a dump has left out the UIDs.
func refersTo(ref *metav1.OwnerReference, owner store.Object) bool {
	return ref.Name == owner.GetName() && (ref.UID == "" || owner.GetUID() == "" || ref.UID == owner.GetUID())
}
