package cluster

import (
	"iter"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/cluster/store"
)

// Schedulers names the default scheduler, and any other that has placed or refused a pod: one that was read, or one since.
func (v *View) Schedulers() []string {
	return sets.List(v.schedulersRead.Union(schedulersOf(store.Each[*corev1.Pod](v))))
}

// SawScheduler reports whether the pods that were read show a scheduler at work.
func (v *View) SawScheduler(name string) bool { return v.schedulersRead.Has(name) }

func schedulersOf(pods iter.Seq[*corev1.Pod]) sets.Set[string] {
	seen := sets.New(corev1.DefaultSchedulerName)
	for pod := range pods {
		if name := pod.Spec.SchedulerName; name != corev1.DefaultSchedulerName && name != "" && (pod.Spec.NodeName != "" || kube.SchedulerRefusal(pod) != "") {
			seen.Insert(name)
		}
	}
	return seen
}
