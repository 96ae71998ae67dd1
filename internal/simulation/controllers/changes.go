package controllers

import (
	"maps"

	appsv1 "k8s.io/api/apps/v1"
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
	before, _ := workload.OfAny(change.Old)
	after, _ := workload.OfAny(change.New)
	return !equality.Semantic.DeepEqual(before.Template, after.Template)
}

// Rolls reports whether a change to a workload starts a rollout, or may let one go on that was held.
func Rolls(change store.Change) bool {
	pace := func(obj kube.Object) any {
		switch o := obj.(type) {
		case *appsv1.Deployment:
			return o.Spec.Paused
		case *appsv1.StatefulSet:
			return o.Spec.UpdateStrategy
		case *appsv1.DaemonSet:
			return o.Spec.UpdateStrategy
		}
		return nil
	}
	return change.Old != nil && specChanged(change) && (TemplateChanged(change) || !equality.Semantic.DeepEqual(pace(change.Old), pace(change.New)))
}
