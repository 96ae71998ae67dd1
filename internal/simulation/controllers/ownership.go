package controllers

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/cluster/store"
	"github.com/berth/berth/internal/cluster/workload"
)

var orphansByLabel = &store.Index{Same: store.SameMetadata, Terms: func(obj kube.Object, terms []store.Term) []store.Term {
	if obj.GetNamespace() == "" || metav1.GetControllerOfNoCopy(obj) != nil {
		return terms
	}
	return labelTerms(obj, terms)
}}

// claim returns the objects that a workload controls, after it has adopted the
// orphans that its selector matches and let go of those that it no longer does.
func claim[T kube.Object](api API, w workload.Workload) []T {
	// An API server refuses a selector that misses the template. One from a damaged dump would disown each new pod.
	if w.Selector == nil || len(w.Selector.MatchLabels)+len(w.Selector.MatchExpressions) == 0 || !kube.SelectsLabels(w.Selector, w.Template.Labels) {
		return Controlled[T](api, w.Object)
	}
	for _, orphan := range store.Only[T](api.Find(orphansByLabel, selectorTerm(w.Namespace, w.Selector))) {
		if orphan.GetDeletionTimestamp() == nil && kube.SelectsLabels(w.Selector, orphan.GetLabels()) {
			api.Put(withOwners(orphan, slices.Concat(orphan.GetOwnerReferences(), workload.ControlledBy(w.Object))))
		}
	}
	var selected kube.Object
	return slices.DeleteFunc(Controlled[T](api, w.Object), func(obj T) bool {
		if selected != nil && store.SameLabels(selected, obj) || kube.SelectsLabels(w.Selector, obj.GetLabels()) {
			selected = obj
			return false
		}
		api.Put(withOwners(obj, otherOwners(obj, w.Object)))
		return true
	})
}

// Controlled returns the objects of type T that an owner controls.
func Controlled[T kube.Object](r store.Reader, owner kube.Object) []T {
	return slices.DeleteFunc(store.Only[T](store.Dependents(r, kube.KeyOf(owner))), func(obj T) bool {
		ref := metav1.GetControllerOfNoCopy(obj)
		return ref == nil || !kube.RefersTo(ref, owner)
	})
}
