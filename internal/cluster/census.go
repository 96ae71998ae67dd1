package cluster

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/cluster/store"
	"github.com/berth/berth/internal/cluster/workload"
)

// Counted is a workload, or a pod without one, and its pods that have not ended, by name.
type Counted struct {
	kube.Key
	Pods []*corev1.Pod
	// Specimen stands for them all: one that is Pending, or else the newest, or else one that its template would make.
	// It is nil if the API server would refuse that.
	Specimen *corev1.Pod
}

type censusKey struct{}

// Census returns all workloads that have pods or may get some, by their paths.
func (v *View) Census() []Counted {
	return Remembered(v, censusKey{}, func() (all []Counted) {
		pods, keys := map[kube.Key][]*corev1.Pod{}, workload.Keys{Reader: v}
		for pod := range store.Each[*corev1.Pod](v) {
			if key := keys.Of(pod); !kube.Finished(pod) {
				pods[key] = append(pods[key], pod)
			}
		}
		for key, own := range pods {
			slices.SortFunc(own, func(a, b *corev1.Pod) int { return strings.Compare(a.Name, b.Name) })
			all = append(all, Counted{key, own, slices.MinFunc(own, moreTelling)})
		}
		admission := v.Admission.Fork(v.Store) // what it assumes about idle workloads is nobody's warning
		for w := range workload.All(v) {
			if pods[w.Key] == nil && w.Kind != kube.Job && workload.KeyOf(v, w.Object) == w.Key {
				sample, _ := w.Sample()
				if admission.Admit(sample) != nil {
					sample = nil
				}
				all = append(all, Counted{Key: w.Key, Specimen: sample})
			}
		}
		slices.SortFunc(all, func(a, b Counted) int { return strings.Compare(a.Path(), b.Path()) })
		return all
	})
}

func moreTelling(a, b *corev1.Pod) int {
	for _, tells := range [...]func(*corev1.Pod) bool{kube.Unplaced, kube.Active} {
		if tells(a) != tells(b) {
			return map[bool]int{true: -1, false: 1}[tells(a)]
		}
	}
	return b.CreationTimestamp.Compare(a.CreationTimestamp.Time)
}
