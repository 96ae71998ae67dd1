package controllers

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth/berth/internal/kube"
	"github.com/berth/berth/internal/store"
	"github.com/berth/berth/internal/workload"
)

// The reasons of the DisruptionTarget condition, beside [corev1.PodReasonPreemptionByScheduler].
const (
	ByTaint       = "DeletionByTaintManager"
	ByEvictionAPI = "EvictionByEvictionAPI"
	ByPodGC       = "DeletionByPodGC"
)

// Disrupt marks a pod as the target of a disruption, and deletes it.
func Disrupt(api API, pod *corev1.Pod, reason, message string, graceSeconds *int64) {
	pod = kube.WithConditions(pod, api.Now(), corev1.PodCondition{
		Type: corev1.DisruptionTarget, Status: corev1.ConditionTrue, Reason: reason, Message: message,
	})
	kube.Condition(pod, corev1.DisruptionTarget).LastTransitionTime.Time = api.Now() // also if an older mark is still there
	api.Put(pod)
	api.Delete(store.KeyOf(pod), graceSeconds)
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
