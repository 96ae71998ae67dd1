package simulation

import (
	"fmt"
	"hash/fnv"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth/berth/internal/base/kube"
)

// withContainers returns a copy of the pod that is Running and Ready, or has Succeeded.
func withContainers(pod *corev1.Pod, now time.Time, phase corev1.PodPhase) *corev1.Pod {
	running := phase == corev1.PodRunning
	up := corev1.PodCondition{Status: corev1.ConditionTrue}
	if !running {
		up = corev1.PodCondition{Status: corev1.ConditionFalse, Reason: "PodCompleted"}
	}
	conditions := [...]corev1.PodCondition{up, {Type: corev1.PodInitialized, Status: corev1.ConditionTrue}, up, up}
	conditions[0].Type, conditions[2].Type, conditions[3].Type = corev1.PodReadyToStartContainers, corev1.PodReady, corev1.ContainersReady
	pod = kube.WithConditions(pod, now, conditions[:]...)

	status := &pod.Status
	status.Phase = phase
	if status.StartTime == nil {
		status.StartTime = &metav1.Time{Time: now}
	}
	if status.PodIP == "" {
		status.PodIP = address(pod)
		status.PodIPs = []corev1.PodIP{{IP: status.PodIP}}
	}
	containerStatus := func(container *corev1.Container, up bool) corev1.ContainerStatus {
		s := corev1.ContainerStatus{Name: container.Name, Image: container.Image, Ready: up, Started: &up}
		if up {
			s.State.Running = &corev1.ContainerStateRunning{StartedAt: *status.StartTime}
		} else {
			s.State.Terminated = &corev1.ContainerStateTerminated{Reason: "Completed", StartedAt: *status.StartTime, FinishedAt: metav1.NewTime(now)}
		}
		return s
	}
	status.ContainerStatuses, status.InitContainerStatuses = slices.Grow([]corev1.ContainerStatus(nil), len(pod.Spec.Containers)), nil
	for i := range pod.Spec.Containers {
		status.ContainerStatuses = append(status.ContainerStatuses, containerStatus(&pod.Spec.Containers[i], running))
	}
	for i := range pod.Spec.InitContainers {
		container := &pod.Spec.InitContainers[i]
		status.InitContainerStatuses = append(status.InitContainerStatuses, containerStatus(container, running && kube.Sidecar(container)))
	}
	return pod
}

// address makes up a pod's IP. Nothing is sent there, so a rare clash does no harm.
func address(pod *corev1.Pod) string {
	hash := fnv.New32a()
	hash.Write([]byte(pod.Namespace + "/" + pod.Name))
	sum := hash.Sum32()
	return fmt.Sprintf("10.%d.%d.%d", 128+sum>>16&127, sum>>8&255, 2+sum&255%250)
}
