package kube

import corev1 "k8s.io/api/core/v1"

// BerthScheduler is the scheduler name of `berth run`, and that of its Lease, when it runs beside the default scheduler.
const BerthScheduler = "berth"

// The reasons of a scheduler's events. Diagnosis is Berth's own.
const (
	Scheduled        = "Scheduled"
	FailedScheduling = "FailedScheduling"
	Preempted        = "Preempted"
	Diagnosis        = "Diagnosis"
)

// ScheduledMessage is kube-scheduler's event for a pod that it has bound.
func ScheduledMessage(pod *corev1.Pod, node string) string {
	return "Successfully assigned " + pod.Namespace + "/" + pod.Name + " to " + node
}

// PreemptedMessage is its event for each victim of a pod.
func PreemptedMessage(preemptor *corev1.Pod, node string) string {
	return "Preempted by pod " + string(preemptor.UID) + " on node " + node
}

// VictimMessage is that of a victim's DisruptionTarget condition.
func VictimMessage(scheduler string) string {
	return scheduler + ": preempting to accommodate a higher priority pod"
}
