//go:build reference

package reference

import (
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth/berth/internal/base/kube"
)

// podState is what a kubelet says of a pod. Where its containers wait or have ended, it is their reason.
type podState string

const (
	unseen    podState = ""
	creating  podState = "ContainerCreating"
	unpulled  podState = "ImagePullBackOff"
	crashing  podState = "CrashLoopBackOff"
	running   podState = "Running"
	succeeded podState = "Completed"
	stopped   podState = "Error"
)

var phases = map[podState]corev1.PodPhase{
	creating: corev1.PodPending, unpulled: corev1.PodPending, crashing: corev1.PodRunning, running: corev1.PodRunning,
	succeeded: corev1.PodSucceeded, stopped: corev1.PodFailed,
}

func stateOf(pod *corev1.Pod) podState {
	if len(pod.Status.ContainerStatuses) == 0 {
		return unseen
	}
	if waiting := pod.Status.ContainerStatuses[0].State.Waiting; waiting != nil {
		return podState(waiting.Reason)
	}
	return running
}

// fateOf is the state that a pod reaches when it is started.
func fateOf(pod *corev1.Pod) podState {
	switch name, _, _ := strings.Cut(pod.Spec.Containers[0].Image, ":"); name {
	case "crash":
		return crashing
	case "missing":
		return unpulled
	}
	return running
}

func withState(pod *corev1.Pod, state podState) *corev1.Pod {
	now, up := metav1.Now(), map[bool]corev1.ConditionStatus{true: corev1.ConditionTrue, false: corev1.ConditionFalse}
	pod = kube.WithConditions(pod, now.Time,
		corev1.PodCondition{Type: corev1.PodScheduled, Status: corev1.ConditionTrue},
		corev1.PodCondition{Type: corev1.PodInitialized, Status: corev1.ConditionTrue},
		corev1.PodCondition{Type: corev1.ContainersReady, Status: up[state == running]},
		corev1.PodCondition{Type: corev1.PodReady, Status: up[state == running && len(pod.Spec.ReadinessGates) == 0]})
	status := &pod.Status
	if status.Phase = phases[state]; status.StartTime == nil {
		status.StartTime = &now
	}
	const address = "10.244.0.2" // nothing connects to it, so all pods can share one
	status.PodIP, status.PodIPs = address, []corev1.PodIP{{IP: address}}
	status.ContainerStatuses, status.InitContainerStatuses = nil, nil
	for _, container := range pod.Spec.Containers {
		status.ContainerStatuses = append(status.ContainerStatuses, containerStatus(container, state, *status.StartTime))
	}
	for _, container := range pod.Spec.InitContainers {
		own := state
		if !kube.Sidecar(&container) && state != creating {
			own = succeeded
		}
		status.InitContainerStatuses = append(status.InitContainerStatuses, containerStatus(container, own, *status.StartTime))
	}
	return pod
}

func containerStatus(container corev1.Container, state podState, began metav1.Time) corev1.ContainerStatus {
	status := corev1.ContainerStatus{Name: container.Name, Image: container.Image, Started: new(state == running), Ready: state == running}
	ended := &corev1.ContainerStateTerminated{Reason: string(state), StartedAt: began, FinishedAt: metav1.Now()}
	switch state {
	case running:
		status.State.Running = &corev1.ContainerStateRunning{StartedAt: began}
	case succeeded:
		status.State.Terminated = ended
	case stopped:
		const bySIGTERM = 143
		status.State.Terminated, ended.ExitCode = ended, bySIGTERM
	default:
		status.State.Waiting = &corev1.ContainerStateWaiting{Reason: string(state)}
	}
	return status
}
