package scheduler

import (
	"maps"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/cluster/store"
	"github.com/berth/berth/internal/simulation/hope"
)

// parkingLimit is a safety net: a parked pod is tried again this often even if nothing seems to have changed.
const parkingLimit = 5 * time.Minute

func (t *term) wants(pod *corev1.Pod) bool {
	return !t.Shadow && kube.Unplaced(pod) && t.engine.Serves(pod)
}

// observePod takes in a pod's next version, or nil if it is gone.
func (t *term) observePod(n name, pod *corev1.Pod) {
	w := t.waiters[n]
	if t.wants(pod) {
		t.observeWaiting(w, pod)
		return
	}
	if w != nil {
		if w.assumed != nil && pod != nil && pod.Spec.NodeName == w.assumed.Node {
			t.confirm(w)
		} else if w.assumed != nil {
			t.withdraw(w)
		}
		t.drop(w)
	}
	if pod == nil {
		t.show(store.Pod, n, nil)
		return
	}
	if previous, _ := t.objects[store.Pod][n].(*corev1.Pod); t.Shadow && previous != nil && previous.Spec.NodeName == "" && pod.Spec.NodeName != "" {
		t.judge(previous, pod.Spec.NodeName)
	}
	t.show(store.Pod, n, pod)
}

func (t *term) observeWaiting(w *waiter, pod *corev1.Pod) {
	if w == nil {
		w = &waiter{pod: pod}
		t.waiters[nameOf(pod)] = w
	}
	previous := w.pod
	if w.stage == sent { // the pod has moved on unbound, so the binding for its last version can no longer land
		t.withdraw(w)
	}
	w.status.nominated = pod.Status.NominatedNodeName
	t.showWaiting(w, pod, previous.Status.NominatedNodeName)
	if w.stage == nowhere || (w.stage == gated || w.stage == parked) &&
		(!maps.Equal(previous.Labels, pod.Labels) || !equality.Semantic.DeepEqual(&previous.Spec, &pod.Spec)) {
		t.retry(w)
	}
	t.syncStatus(w)
}

// showWaiting keeps our own nomination, which the API server may not have heard of yet.
func (t *term) showWaiting(w *waiter, pod *corev1.Pod, nominated string) {
	if pod.Status.NominatedNodeName != nominated {
		pod = new(*pod)
		pod.Status.NominatedNodeName = nominated
	}
	w.pod = pod
	t.show(store.Pod, nameOf(pod), pod)
}

func (t *term) drop(w *waiter) {
	t.queue.move(w, nowhere)
	w.status.condition, w.victims = nil, nil
	delete(t.waiters, nameOf(w.pod))
	delete(t.provisioning, w)
}

// retry queues a pod, at once or when its back-off ends.
func (t *term) retry(w *waiter) {
	if kube.Gated(w.pod) {
		t.queue.move(w, gated)
	} else if delay := time.Until(w.notBefore); delay > 0 {
		t.queue.move(w, backingOff)
		t.endStageAfter(w, delay, t.retry)
	} else {
		if w.queued.IsZero() {
			w.queued = time.Now()
		}
		t.queue.move(w, active)
	}
}

// endStageAfter calls end unless the waiter has moved by then.
func (t *term) endStageAfter(w *waiter, delay time.Duration, end func(*waiter)) {
	var timer *time.Timer
	timer = t.after(delay, func() {
		if w.timer == timer {
			end(w)
		}
	})
	w.timer = timer
}

// backOff notes a failed attempt. The wait doubles with each.
func (t *term) backOff(w *waiter, result string) {
	t.metrics.attempted(w, result)
	delay := t.Config.InitialBackoff
	for n := 1; n < w.attempts && delay < t.Config.MaxBackoff; n++ {
		delay *= 2
	}
	w.notBefore = time.Now().Add(min(delay, t.Config.MaxBackoff))
}

// scheduleNext tries one pod, if there is one and its binding could be sent at once. Deciding no
// earlier than that keeps the time in which a decision can go stale down to that of one request.
func (t *term) scheduleNext() bool {
	t.queue.wake(t.retry)
	if t.queue.active.Len() == 0 || t.throttled || t.bindings.busy >= t.bindings.limit {
		return false
	}
	w := t.queue.active.First()
	t.queue.move(w, nowhere)
	w.attempts++
	w.tried = time.Now()
	if why := unsupported(w.pod); why != "" {
		// Not Unschedulable, which would make an autoscaler add nodes in vain.
		t.backOff(w, failed)
		t.report(w, corev1.PodReasonSchedulerError, why)
		t.park(w)
		return true
	}
	decision := t.engine.Place(w.pod)
	t.metrics.algorithm.Observe(time.Since(w.tried).Seconds())
	if decision.Node != "" {
		t.assume(w, decision)
		return true
	}
	message := t.makeRoom(w)
	t.backOff(w, unschedulable)
	t.report(w, corev1.PodReasonUnschedulable, message)
	t.queue.wake(t.retry) // what has happened so far is no news to this pod
	t.park(w, hope.Of(w.pod, decision.Refused)...)
	return true
}

func (t *term) park(w *waiter, hopes ...hope.Hope) {
	t.queue.move(w, parked, hopes...)
	t.endStageAfter(w, parkingLimit, t.retry)
}

func unsupported(pod *corev1.Pod) string {
	const advice = ". Give the pod to a scheduler that does."
	switch {
	case len(pod.Spec.ResourceClaims) > 0:
		return "The pod has resource claim " + pod.Spec.ResourceClaims[0].Name + ", and Berth does not allocate devices" + advice
	case pod.Spec.SchedulingGroup != nil:
		return "The pod is in a scheduling group, and Berth does not place pods as a group" + advice
	}
	return ""
}
