package engine

import (
	corev1 "k8s.io/api/core/v1"
	resourcehelper "k8s.io/component-helpers/resource"

	"github.com/berth/berth/internal/base/kube"
)

// What a container without a request weighs in NodeResourcesFit's score, in thousandths.
var unrequested = cpuAndMemory{cpu: 100, memory: (200 << 20) * 1000}

// requestsOf returns what the pod requests, and the CPU and memory that
// NodeResourcesFit scores for it once it is placed and while it is arriving.
//
// component-helpers computes the same sum, but it allocates a dozen maps to do
// so and, since 1.35, counts a resize in progress differently.
func requestsOf(pod *corev1.Pod) (requests amounts, placed, arriving cpuAndMemory) {
	requests, mentioned, complete := sumRequests(pod, pod.Spec.Resources, cpuAndMemory{})
	if complete && pod.Spec.Resources == nil {
		return requests, requests.cpuAndMemory, requests.cpuAndMemory
	}
	// kube-scheduler overlooks the pod-level requests of the pod that it is scoring.
	padded, _, _ := sumRequests(pod, nil, unrequested)
	placed, arriving = padded.cpuAndMemory, padded.cpuAndMemory
	// A placed pod with pod-level requests is padded only where nothing at all is requested.
	if resourcehelper.IsPodLevelRequestsSet(pod) {
		if mentioned.cpu != unset {
			placed.cpu = requests.cpu
		}
		if mentioned.memory != unset {
			placed.memory = requests.memory
		}
	}
	return requests, placed, arriving
}

// sumRequests totals the pod, with padding for a container that requests no CPU
// or no memory. In mentioned, a resource that no part of the pod requests is
// unset. complete says that no padding was needed.
func sumRequests(pod *corev1.Pod, podLevel *corev1.ResourceRequirements, padding cpuAndMemory) (total amounts, mentioned cpuAndMemory, complete bool) {
	mentioned, complete = cpuAndMemory{unset, unset}, true
	mention := func(a amounts) amounts {
		mentioned = cpuAndMemory{max(mentioned.cpu, a.cpu), max(mentioned.memory, a.memory)}
		return a
	}
	read := func(c *corev1.Container, statuses []corev1.ContainerStatus) amounts {
		a := mention(containerRequests(pod, c, statuses))
		complete = complete && a.cpu != unset && a.memory != unset
		return a.or(padding)
	}

	var startUp amounts // the most that is needed at once while init containers run
	for i := range pod.Spec.InitContainers {
		if c := &pod.Spec.InitContainers[i]; kube.Sidecar(c) {
			total.add(read(c, pod.Status.InitContainerStatuses))
		} else {
			step := read(c, nil)
			step.add(total)
			startUp.raiseTo(step)
		}
	}
	for i := range pod.Spec.Containers {
		total.add(read(&pod.Spec.Containers[i], pod.Status.ContainerStatuses))
	}
	total.raiseTo(startUp)

	if podLevel != nil {
		mention(thousandthsOf(podLevel.Requests))
		for name, q := range podLevel.Requests {
			if resourcehelper.IsSupportedPodLevelResource(name) {
				total.set(name, thousandths(q))
			}
		}
	}
	if len(pod.Spec.Overhead) > 0 {
		total.add(mention(thousandthsOf(pod.Spec.Overhead)).or(cpuAndMemory{}))
	}
	return total.rounded(), mentioned, complete
}

// containerRequests allows for a resize in place: the container holds the most
// of what it asks for and what it has, unless the resize can never happen.
func containerRequests(pod *corev1.Pod, c *corev1.Container, statuses []corev1.ContainerStatus) amounts {
	for i := range statuses {
		if status := &statuses[i]; status.Name == c.Name && status.Resources != nil {
			if resourcehelper.IsPodResizeInfeasible(pod) {
				return thousandthsOf(status.Resources.Requests, status.AllocatedResources)
			}
			return thousandthsOf(c.Resources.Requests, status.Resources.Requests, status.AllocatedResources)
		}
	}
	return thousandthsOf(c.Resources.Requests)
}

// Requests returns what the scheduler counts for the pod, leaving out zeros.
func Requests(pod *corev1.Pod) corev1.ResourceList {
	requests, _, _ := requestsOf(pod)
	list := corev1.ResourceList{}
	for _, s := range requests.nonZero(nil) {
		list[s.name] = Quantity(s.name, s.value)
	}
	return list
}
