package engine

import (
	"math"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	resourcehelper "k8s.io/component-helpers/resource"

	"github.com/berth/berth/internal/kube"
)

// What a container without a request weighs in NodeResourcesFit's score, in thousandths.
var unrequested = cpuAndMemory{cpu: 100, memory: (200 << 20) * 1000}

// maxAmount caps a quantity so that the sums on one node cannot overflow: in
// thousandths of a byte it is about two petabytes.
const maxAmount = math.MaxInt64 / 4

type cpuAndMemory struct{ cpu, memory int64 }

// amounts is a resource list in the scheduler's units: thousandths of a CPU, and whole units of the rest.
type amounts struct {
	cpuAndMemory
	storage int64
	scalars []scalar // by name
}

type scalar struct {
	name  corev1.ResourceName
	value int64
}

func (a *amounts) get(name corev1.ResourceName) int64 {
	switch name {
	case corev1.ResourceCPU:
		return a.cpu
	case corev1.ResourceMemory:
		return a.memory
	case corev1.ResourceEphemeralStorage:
		return a.storage
	}
	for _, s := range a.scalars {
		if s.name == name {
			return s.value
		}
	}
	return 0
}

func (a *amounts) set(name corev1.ResourceName, value int64) {
	switch {
	case name == corev1.ResourceCPU:
		a.cpu = value
	case name == corev1.ResourceMemory:
		a.memory = value
	case name == corev1.ResourceEphemeralStorage:
		a.storage = value
	case isScalar(name):
		at, found := slices.BinarySearchFunc(a.scalars, name, func(s scalar, name corev1.ResourceName) int {
			return strings.Compare(string(s.name), string(name))
		})
		if !found {
			a.scalars = slices.Insert(a.scalars, at, scalar{name: name})
		}
		a.scalars[at].value = value
	}
}

// isScalar reports whether the scheduler counts a resource beyond the three built-in ones.
func isScalar(name corev1.ResourceName) bool {
	return kube.Device(name) ||
		strings.HasPrefix(string(name), corev1.ResourceHugePagesPrefix) ||
		strings.HasPrefix(string(name), corev1.ResourceAttachableVolumesPrefix)
}

func (a *amounts) add(b amounts) {
	sum := func(x, y int64) int64 { return min(x+y, maxAmount) }
	a.cpu, a.memory, a.storage = sum(a.cpu, b.cpu), sum(a.memory, b.memory), sum(a.storage, b.storage)
	for _, s := range b.scalars {
		a.set(s.name, sum(a.get(s.name), s.value))
	}
}

func (a *amounts) raiseTo(b amounts) {
	a.cpu, a.memory, a.storage = max(a.cpu, b.cpu), max(a.memory, b.memory), max(a.storage, b.storage)
	for _, s := range b.scalars {
		a.set(s.name, max(a.get(s.name), s.value))
	}
}

// rounded turns thousandths into the scheduler's units. Kubernetes rounds up after summing, not before.
func (a amounts) rounded() amounts {
	up := func(thousandths int64) int64 { return (thousandths + 999) / 1000 }
	a.memory, a.storage = up(a.memory), up(a.storage)
	for i := range a.scalars {
		a.scalars[i].value = up(a.scalars[i].value)
	}
	return a
}

func thousandths(q resource.Quantity) int64 {
	switch size := q.AsApproximateFloat64(); {
	case size <= 0:
		return 0
	case size >= maxAmount/1000:
		return maxAmount
	}
	return q.MilliValue()
}

// unset marks CPU or memory that a list does not mention, which is not the same as zero.
const unset = -1

// thousandthsOf reads lists, taking the largest value for each resource.
func thousandthsOf(lists ...corev1.ResourceList) amounts {
	a := amounts{cpuAndMemory: cpuAndMemory{unset, unset}}
	for _, list := range lists {
		// Most lists hold just these two, and two look-ups cost less than walking a map.
		left := len(list)
		if q, ok := list[corev1.ResourceCPU]; ok {
			a.cpu, left = max(a.cpu, thousandths(q)), left-1
		}
		if q, ok := list[corev1.ResourceMemory]; ok {
			a.memory, left = max(a.memory, thousandths(q)), left-1
		}
		if left > 0 {
			for name, q := range list {
				a.set(name, max(a.get(name), thousandths(q)))
			}
		}
	}
	return a
}

// or fills in unset CPU and memory.
func (a amounts) or(fallback cpuAndMemory) amounts {
	if a.cpu == unset {
		a.cpu = fallback.cpu
	}
	if a.memory == unset {
		a.memory = fallback.memory
	}
	return a
}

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

// nonZero appends the amounts that are not zero, in the order in which the scheduler checks them.
func (a *amounts) nonZero(list []scalar) []scalar {
	list = append(list, scalar{corev1.ResourceCPU, a.cpu}, scalar{corev1.ResourceMemory, a.memory}, scalar{corev1.ResourceEphemeralStorage, a.storage})
	return slices.DeleteFunc(append(list, a.scalars...), func(s scalar) bool { return s.value == 0 })
}

// Quantity turns an amount in the scheduler's units back into a quantity.
func Quantity(name corev1.ResourceName, value int64) resource.Quantity {
	switch {
	case name == corev1.ResourceCPU:
		return *resource.NewMilliQuantity(value, resource.DecimalSI)
	case inBytes(name) && value%1024 == 0:
		return *resource.NewQuantity(value, resource.BinarySI)
	}
	return *resource.NewQuantity(value, resource.DecimalSI)
}

func inBytes(name corev1.ResourceName) bool {
	return name == corev1.ResourceMemory || name == corev1.ResourceEphemeralStorage ||
		strings.HasPrefix(string(name), corev1.ResourceHugePagesPrefix)
}
