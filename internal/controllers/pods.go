package controllers

import (
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth/berth/internal/engine"
	"github.com/berth/berth/internal/store"
)

// Active reports whether a pod exists, has not ended and is not on its way out.
func Active(pod *corev1.Pod) bool {
	return pod != nil && pod.DeletionTimestamp == nil && !engine.Finished(pod)
}

// Ready reports whether a pod is active and Ready. A bound pod that says
// nothing about it, as in a dump written by hand, is taken to be.
func Ready(pod *corev1.Pod) bool {
	if !Active(pod) {
		return false
	}
	if c := Condition(pod, corev1.PodReady); c != nil {
		return c.Status == corev1.ConditionTrue
	}
	return pod.Spec.NodeName != "" && pod.Status.Phase != corev1.PodPending
}

// Static reports whether the pod only mirrors one that a kubelet runs from a file. Nothing done through the API stops it.
func Static(pod *corev1.Pod) bool {
	if _, mirror := pod.Annotations[corev1.MirrorPodAnnotationKey]; mirror {
		return true
	}
	owner := metav1.GetControllerOfNoCopy(pod)
	return owner != nil && owner.Kind == "Node"
}

// Condition returns a pod's condition of a type, or nil.
func Condition(pod *corev1.Pod, kind corev1.PodConditionType) *corev1.PodCondition {
	for i := range pod.Status.Conditions {
		if pod.Status.Conditions[i].Type == kind {
			return &pod.Status.Conditions[i]
		}
	}
	return nil
}

// WithConditions returns a copy of the pod that has these conditions.
func WithConditions(pod *corev1.Pod, now time.Time, conditions ...corev1.PodCondition) *corev1.Pod {
	pod = new(*pod)
	pod.Status.Conditions = append(make([]corev1.PodCondition, 0, len(pod.Status.Conditions)+len(conditions)), pod.Status.Conditions...)
	for _, next := range conditions {
		next.LastTransitionTime = metav1.NewTime(now)
		previous := Condition(pod, next.Type)
		if previous == nil {
			pod.Status.Conditions = append(pod.Status.Conditions, next)
			continue
		}
		if previous.Status == next.Status {
			next.LastTransitionTime = previous.LastTransitionTime
		}
		*previous = next
	}
	return pod
}

// The reasons of the DisruptionTarget condition, beside [corev1.PodReasonPreemptionByScheduler].
const (
	ByTaint       = "DeletionByTaintManager"
	ByEvictionAPI = "EvictionByEvictionAPI"
	ByPodGC       = "DeletionByPodGC"
)

// Disrupt marks a pod as the target of a disruption, and deletes it.
func Disrupt(api API, pod *corev1.Pod, reason, message string, graceSeconds *int64) {
	pod = WithConditions(pod, api.Now(), corev1.PodCondition{
		Type: corev1.DisruptionTarget, Status: corev1.ConditionTrue, Reason: reason, Message: message,
	})
	Condition(pod, corev1.DisruptionTarget).LastTransitionTime.Time = api.Now() // also if an older mark is still there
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
	} else if name, hashed := strings.CutSuffix(owner.Name, "-"+pod.Labels[appsv1.DefaultDeploymentUniqueLabelKey]); hashed {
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
