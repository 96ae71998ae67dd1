package controllers

import (
	"maps"

	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/cluster/store"
	"github.com/berth/berth/internal/cluster/workload"
)

// relabelled reports whether two versions of an object differ in their labels.
func relabelled(before, after kube.Object) bool {
	return !store.SameMetadata(before, after) && !maps.Equal(before.GetLabels(), after.GetLabels())
}

// specChanged reports whether an object is new or has a new spec.
func specChanged(change store.Change) bool {
	return change.New != nil && (change.Old == nil || change.Old.GetGeneration() != change.New.GetGeneration())
}

// TemplateChanged reports whether a workload is new or has a new pod template, which starts a rollout.
func TemplateChanged(change store.Change) bool {
	if !specChanged(change) || change.Old == nil {
		return change.Old == nil
	}
	before, _ := workload.Of(change.Old)
	after, _ := workload.Of(change.New)
	return !equality.Semantic.DeepEqual(before.Template, after.Template)
}
