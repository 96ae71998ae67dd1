package scheduler

import (
	"maps"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/simulation/scheduling"
)

// parkingLimit is a safety net: a parked pod is tried again this often even if nothing seems to have changed.
const parkingLimit = 5 * time.Minute

func (t *leaderSession) wants(pod *corev1.Pod) bool {
	return !t.Shadow && kube.Unplaced(pod) && t.engine.Serves(pod)
}

// observePod takes in a pod's next version, or nil if it is gone.
func (t *leaderSession) observePod(key kube.Key, pod *corev1.Pod) {
	w := t.queued[key]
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
		t.show(key, nil)
		return
	}
	if previous := t.pod(key); t.Shadow && previous != nil && previous.Spec.NodeName == "" && pod.Spec.NodeName != "" {
		t.judge(previous, pod.Spec.NodeName)
	}
	t.show(key, pod)
}

func (t *leaderSession) observeWaiting(w *queuedPod, pod *corev1.Pod) {
	if w == nil {
		w = &queuedPod{pod: pod}
		t.queued[kube.KeyOf(pod)] = w
	}
	previous := w.pod
	if w.stage == sent { // the pod has moved on unbound, so the binding for its last version can no longer land
		t.withdraw(w)
	}
	w.status.nominated = pod.Status.NominatedNodeName
	t.showWaiting(w, pod, previous.Status.NominatedNodeName)
	if w.stage == nowhere || (w.stage == gated || w.stage == parked) &&
		(!maps.Equal(previous.Labels, pod.Labels) || len(previous.Status.ResourceClaimStatuses) != len(pod.Status.ResourceClaimStatuses) ||
			!equality.Semantic.DeepEqual(&previous.Spec, &pod.Spec)) {
		t.retry(w)
	}
	t.syncStatus(w)
}

// showWaiting keeps our own nomination, which the API server may not have heard of yet.
func (t *leaderSession) showWaiting(w *queuedPod, pod *corev1.Pod, nominated string) {
	if pod.Status.NominatedNodeName != nominated {
		pod = new(*pod)
		pod.Status.NominatedNodeName = nominated
	}
	w.pod = pod
	t.show(kube.KeyOf(pod), pod)
}

func (t *leaderSession) drop(w *queuedPod) {
	t.queue.move(w, nowhere)
	w.status.condition, w.victims = nil, nil
	delete(t.queued, kube.KeyOf(w.pod))
	delete(t.provisioning, w)
}

// retry queues a pod, at once or when its back-off ends.
func (t *leaderSession) retry(w *queuedPod) {
	if kube.Gated(w.pod) {
		t.queue.move(w, gated)
	} else if delay := time.Until(w.notBefore); delay > 0 {
		t.queue.move(w, backingOff)
		t.endStageAfter(w, delay, t.retry)
	} else {
		if w.firstQueued.IsZero() {
			w.firstQueued = time.Now()
		}
		t.queue.move(w, active)
	}
}

// endStageAfter calls end unless the queuedPod has moved by then.
func (t *leaderSession) endStageAfter(w *queuedPod, delay time.Duration, end func(*queuedPod)) {
	var timer *time.Timer
	timer = t.after(delay, func() {
		if w.timer == timer {
			end(w)
		}
	})
	w.timer = timer
}

// backOff notes a failed attempt. The wait doubles with each.
func (t *leaderSession) backOff(w *queuedPod, result string) {
	t.metrics.attempted(w, result)
	delay := t.Config.InitialBackoff
	for n := 1; n < w.attempts && delay < t.Config.MaxBackoff; n++ {
		delay *= 2
	}
	w.notBefore = time.Now().Add(min(delay, t.Config.MaxBackoff))
}

// scheduleNext tries one pod, if there is one and its binding could be sent at once. Deciding no
// earlier than that keeps the time in which a decision can go stale down to that of one request.
func (t *leaderSession) scheduleNext() bool {
	t.wake()
	if t.throttled || t.bindings.busy >= t.bindings.limit || t.allocations.busy >= t.allocations.limit {
		return false
	}
	key, waits := t.queue.Pop()
	if !waits {
		return false
	}
	w := t.queued[key]
	t.queue.move(w, nowhere)
	w.attempts++
	w.tried = time.Now()
	attempt := scheduling.Cycle{View: t.view, WordRefusals: true, Cautious: true}.Attempt(w.pod)
	t.metrics.algorithm.Observe(time.Since(w.tried).Seconds())
	switch {
	case attempt.Node != "":
		t.assume(w, t.elsewhere(w, attempt.Decision))
		return true
	case attempt.Undecided != nil:
		// Not Unschedulable, which would make an autoscaler add nodes in vain.
		t.backOff(w, failed)
		t.report(w, corev1.PodReasonSchedulerError, "Not judged: "+attempt.Undecided.What+". Give the pod to a scheduler that can judge that.")
	case attempt.Message == "": // kube-scheduler neither counts nor reports a pod whose claims are not there
		w.attempts--
		t.wake()
		t.queue.move(w, parked, attempt.Hints...)
		t.endStageAfter(w, claimPatience, t.askWhy)
		return true
	default:
		t.makeRoom(w, attempt)
		t.backOff(w, map[bool]string{true: failed, false: unschedulable}[attempt.Failed])
		t.report(w, attempt.Reason(), attempt.Message)
		if attempt.Deallocate != nil {
			t.deallocate(w.pod, attempt.Deallocate)
		}
	}
	t.diagnoses.ask(w) // the cause can change while the message does not
	t.wake()           // what has happened so far is no news to this pod
	t.queue.move(w, parked, attempt.Hints...)
	t.endStageAfter(w, parkingLimit, t.retry)
	return true
}

// claimPatience is far longer than a claim takes to be made from its template.
const claimPatience = 10 * time.Second

func (t *leaderSession) askWhy(w *queuedPod) {
	t.diagnoses.ask(w)
	t.endStageAfter(w, parkingLimit, t.retry)
}

// wake retries the parked pods that the latest changes could help.
func (t *leaderSession) wake() { t.queue.Wake(func(key kube.Key) { t.retry(t.queued[key]) }) }
