package cluster

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/cluster/store"
)

var pendingPods = &store.Index{Kind: kube.Pod, Terms: func(obj kube.Object, terms []store.Term) []store.Term {
	if kube.Unplaced(obj.(*corev1.Pod)) {
		terms = append(terms, store.Term{})
	}
	return terms
}}

// Pending returns the pods that wait for a node, by namespace and name.
func Pending(r store.Reader) []*corev1.Pod {
	return store.Only[*corev1.Pod](r.Find(pendingPods, store.Term{}))
}

// Alike gathers the replicas that wait for a node and can share a diagnosis. Any other pod stands alone.
func Alike(pods []*corev1.Pod) (sets [][]*corev1.Pod) {
	at := map[[2]string]int{}
	for _, pod := range pods {
		if !kube.Unplaced(pod) || len(pod.OwnerReferences) == 0 {
			sets = append(sets, []*corev1.Pod{pod})
			continue
		}
		key := [2]string{kube.EquivalenceKey(pod), kube.SchedulerRefusal(pod)}
		if _, known := at[key]; !known {
			at[key], sets = len(sets), append(sets, nil)
		}
		sets[at[key]] = append(sets[at[key]], pod)
	}
	return sets
}

// PendingUnlike returns the first of each set of alike pods that wait for a node.
func (v *View) PendingUnlike() []*corev1.Pod {
	// Finding the sets is slow, and a search for fixes asks again and again.
	if pending := Pending(v); !slices.Equal(pending, v.pending) {
		v.pending, v.unlike = pending, nil
		for _, alike := range Alike(pending) {
			v.unlike = append(v.unlike, alike[0])
		}
	}
	return v.unlike
}
