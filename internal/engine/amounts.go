package engine

import (
	"math"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/berth/berth/internal/base/kube"
)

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

// FormatAmount writes an amount for people. Odd numbers of bytes are rounded down.
func FormatAmount(name corev1.ResourceName, value int64) string {
	const mebibyte, gibibyte = 1 << 20, 1 << 30
	quantity := Quantity(name, value)
	switch exact := quantity.String(); {
	case !inBytes(name) || value < mebibyte || len(exact) <= len("1536Mi"):
		return exact
	case value < 10*gibibyte:
		return strconv.FormatInt(value/mebibyte, 10) + "Mi"
	}
	return strconv.FormatFloat(math.Floor(float64(value)/gibibyte*10)/10, 'f', -1, 64) + "Gi"
}

// InBaseUnits turns one of the engine's amounts into cores, bytes or a count.
func InBaseUnits(name corev1.ResourceName, value int64) float64 {
	if name == corev1.ResourceCPU {
		return float64(value) / 1000
	}
	return float64(value)
}

// Amount is a quantity in the engine's units.
func Amount(list corev1.ResourceList, name corev1.ResourceName) int64 {
	quantity := list[name]
	if name == corev1.ResourceCPU {
		return quantity.MilliValue()
	}
	return quantity.Value()
}

// Requested is what a pod asks of one resource, in the engine's units.
func Requested(pod *corev1.Pod, name corev1.ResourceName) int64 { return Amount(Requests(pod), name) }
