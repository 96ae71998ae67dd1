package scheduler

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/cluster/store"
)

// observe takes in an object's next version, or nil if it is gone.
func (t *leaderSession) observe(key kube.Key, next kube.Object) {
	if previous := t.view.Get(key); previous != nil && next != nil {
		if previous.GetUID() != next.GetUID() {
			t.observe(key, nil)
		} else if previous.GetResourceVersion() == next.GetResourceVersion() {
			return
		}
	}
	if key.Kind == kube.ResourceClaim {
		t.endHolds(key, next)
	}
	if key.Kind == kube.Pod {
		pod, _ := next.(*corev1.Pod)
		t.observePod(key, pod)
	} else {
		t.show(key, next)
	}
	if len(t.uncounted[key]) > 0 {
		t.showBudget(key, func(victim *corev1.Pod) bool { return !t.stillActive(victim) })
	}
	if t.evictor != nil {
		t.evictor.run()
	}
	switch w := t.queued[key]; {
	case key.Kind == kube.PersistentVolumeClaim || key.Kind == kube.PersistentVolume || key.Kind == kube.ResourceClaim || key.Kind == kube.Node && next == nil:
		for w := range t.provisioning {
			if w.assumed.dependsOn(key, next) {
				t.checkReservations(w)
			}
		}
	case w != nil && w.stage == provisioning:
		t.checkReservations(w)
	}
}

// show makes an object, or its absence, known to the view and to whatever waits for it.
func (t *leaderSession) show(key kube.Key, next kube.Object) {
	var change store.Change
	switch {
	case next != nil:
		change = t.view.Put(next)
	case t.view.Get(key) != nil:
		change, _ = t.view.Remove(key)
	default:
		return
	}
	if key.Kind == kube.Node {
		t.metrics.cached.WithLabelValues("nodes").Set(float64(t.view.Count(kube.Node)))
	}
	t.queue.Observe(change.Old, change.New)
	if t.evictor != nil {
		t.evictor.observe(change)
	}
}

// pod returns a pod as it was last seen, or nil.
func (t *leaderSession) pod(key kube.Key) *corev1.Pod {
	pod, _ := t.view.Get(key).(*corev1.Pod)
	return pod
}
