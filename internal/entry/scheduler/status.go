package scheduler

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth/berth/internal/base/kube"
)

// eventRefresh repeats an unchanged event before the API server, after an hour, forgets it.
const eventRefresh = 30 * time.Minute

// status is what a queuedPod's pod should say of itself, and how far that has been written.
type status struct {
	// condition is nil if there is nothing to say.
	condition *corev1.PodCondition
	// nominated is the node that the API server has.
	nominated string
	queued    bool
	// patched is the version of the pod that a write went out for. The next must wait for a newer one.
	patched string

	announced, diagnosed lastEvent
}

type lastEvent struct {
	message string
	at      time.Time
}

// isNews reports whether a message is worth another event, and if so notes that it gets one.
func (l *lastEvent) isNews(message string) bool {
	if message == l.message && time.Since(l.at) < eventRefresh {
		return false
	}
	*l = lastEvent{message, time.Now()}
	return true
}

// report says why a pod was not scheduled, in its condition and in an event.
func (t *leaderSession) report(w *queuedPod, reason, message string) {
	s := &w.status
	s.condition = &corev1.PodCondition{Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Reason: reason, Message: message}
	t.syncStatus(w)
	if !s.announced.isNews(message) {
		return
	}
	t.Log.Debug("Not scheduled", "pod", kube.KeyOf(w.pod), "reason", reason, "message", message)
	t.events.record(event{pod: w.pod, kind: corev1.EventTypeWarning, reason: kube.FailedScheduling, action: "Scheduling", message: message})
}

func (w *queuedPod) statusDue() bool {
	want, have := w.status.condition, kube.Condition(w.pod, corev1.PodScheduled)
	if want == nil || w.status.patched == w.pod.ResourceVersion {
		return false
	}
	return w.assumed != nil && w.assumed.inDoubt || w.status.nominated != w.pod.Status.NominatedNodeName ||
		have == nil || have.Status != want.Status || have.Reason != want.Reason || have.Message != want.Message
}

// syncStatus brings the pod's condition and nomination in line with the queuedPod's.
func (t *leaderSession) syncStatus(w *queuedPod) {
	if w.status.queued || !w.statusDue() {
		return
	}
	w.status.queued = true
	t.inTurn(&t.statuses, func() {
		if w.status.queued = false; w.statusDue() {
			t.writeStatus(w)
		}
	})
}

func (t *leaderSession) writeStatus(w *queuedPod) {
	pod, condition := w.pod, *w.status.condition
	condition.LastTransitionTime, condition.ObservedGeneration = metav1.Now(), pod.Generation
	if have := kube.Condition(pod, corev1.PodScheduled); have != nil && have.Status == condition.Status {
		condition.LastTransitionTime = have.LastTransitionTime
	}
	inDoubt := w.assumed != nil
	if inDoubt {
		condition.LastProbeTime = metav1.Now() // the same error twice must still make a new version
	}
	patch := fields{
		"metadata": fields{"resourceVersion": pod.ResourceVersion},
		"status":   fields{"conditions": []corev1.PodCondition{condition}, "nominatedNodeName": pod.Status.NominatedNodeName},
	}
	w.status.patched = pod.ResourceVersion
	t.write(&t.statuses, func(ctx context.Context) error { return t.api.patch(ctx, pod, "pods", patch, "status") }, func(err error) {
		if err == nil && !inDoubt {
			return
		}
		delay := watchLag
		if err != nil && !outdated(err) {
			t.Log.Warn("Could not write the pod's status", "pod", kube.KeyOf(pod), "error", err)
			if refused(err) {
				delay = t.Config.MaxBackoff
			}
		}
		t.after(delay, func() {
			if w.status.patched == pod.ResourceVersion {
				w.status.patched = ""
				t.syncStatus(w)
			}
		})
	})
}
