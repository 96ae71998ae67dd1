package harm

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/cluster/workload"
	"github.com/berth/berth/internal/simulation/controllers"
	"github.com/berth/berth/internal/simulation/steps"
)

// ownerChanged follows the pods of something that is adopted or let go. An orphan serves on, so it still counts for the
// workload that was deleted, and for the one that may take its name. A pod that was relabelled does not.
func ownerChanged(r *recorder, before, after kube.Object) {
	key := kube.KeyOf(after)
	from, wasOrphan := r.formerOwners[key]
	if !wasOrphan {
		from = workload.KeyOf(r, before)
	}
	pods := controllers.Controlled[*corev1.Pod](r, after)
	if pod, isPod := after.(*corev1.Pod); isPod {
		pods = []*corev1.Pod{pod}
	}
	pods = slices.DeleteFunc(pods, func(pod *corev1.Pod) bool { return !kube.Active(pod) })
	if r.Doing == steps.Deleting && len(after.GetOwnerReferences()) == 0 {
		r.formerOwners[key] = from
		r.track(from).orphans += len(pods)
		return
	}
	delete(r.formerOwners, key)
	left, joined := r.track(from), r.track(workload.KeyOf(r, after))
	if wasOrphan {
		left.orphans -= len(pods)
	}
	if left == joined {
		return
	}
	left.gone = left.gone || from == key
	for _, pod := range pods {
		if serves(r, pod) {
			left.countReady(r.Elapsed(), -1)
			joined.countReady(r.Elapsed(), +1)
		}
	}
}
