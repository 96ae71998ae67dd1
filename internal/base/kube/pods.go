// Package kube has Kubernetes' own terms: kinds, keys, releases, and plain facts about pods, nodes and events. So every
// command means the same by "ready" or "static". It judges nothing: that is the engine's job.
package kube

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
)

// Finished reports whether the pod has ended, and so takes no room.
func Finished(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}

// Active reports whether a pod exists, has not ended and is not on its way out.
func Active(pod *corev1.Pod) bool {
	return pod != nil && pod.DeletionTimestamp == nil && !Finished(pod)
}

// Unplaced reports whether a pod is active and has no node yet.
func Unplaced(pod *corev1.Pod) bool { return Active(pod) && pod.Spec.NodeName == "" }

// Placed reports whether a pod is active and has a node.
func Placed(pod *corev1.Pod) bool { return Active(pod) && pod.Spec.NodeName != "" }

// Gated reports whether scheduling gates keep the pod out of the queue.
func Gated(pod *corev1.Pod) bool { return len(pod.Spec.SchedulingGates) > 0 }

// Gates names the pod's scheduling gates.
func Gates(pod *corev1.Pod) (names []string) {
	for _, gate := range pod.Spec.SchedulingGates {
		names = append(names, gate.Name)
	}
	return names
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

// Daemon reports whether a DaemonSet controls the pod.
func Daemon(pod *corev1.Pod) bool {
	owner, _ := ControllerOf(pod)
	return owner.Kind == DaemonSet
}

// SchedulerRefusal is what a scheduler last said of a pod that it could not place, or empty.
func SchedulerRefusal(pod *corev1.Pod) string {
	if c := Condition(pod, corev1.PodScheduled); c != nil && c.Status == corev1.ConditionFalse && c.Reason != corev1.PodReasonSchedulingGated {
		return c.Message
	}
	return ""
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

// AsFailed returns a copy of the pod in the phase Failed.
func AsFailed(pod *corev1.Pod) *corev1.Pod {
	pod = new(*pod)
	pod.Status.Phase = corev1.PodFailed
	return pod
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

// DeletedAt returns when a terminating pod was told to stop.
func DeletedAt(pod *corev1.Pod) time.Time {
	return pod.DeletionTimestamp.Add(-Seconds(ptr.Deref(pod.DeletionGracePeriodSeconds, 0)))
}

// Seconds turns a field of the API into a duration. One too long to hold counts as a century.
func Seconds[N int32 | int64](seconds N) time.Duration {
	const century = 100 * 365 * 24 * 60 * 60
	return time.Duration(min(int64(seconds), century)) * time.Second
}
