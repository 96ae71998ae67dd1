package scheduler

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"

	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/cluster/store"
	"github.com/berth/berth/internal/engine"
)

// makeRoom preempts for a pod that fits nowhere, if that can help, and returns kube-scheduler's message for it.
func (t *term) makeRoom(w *waiter) (message string) {
	refusal := t.engine.Refusal(w.pod)
	if slices.ContainsFunc(w.victims, t.stillActive) { // their deletion has yet to show
		return refusal.Message
	}
	w.victims = nil
	t.metrics.preemptions.Inc()
	if refusal.Preemption != nil {
		t.preempt(w, refusal.Preemption)
	} else if !t.engine.AwaitsVictims(w.pod) {
		t.nominate(w, "")
	}
	return refusal.Message
}

func (t *term) stillActive(pod *corev1.Pod) bool {
	current, _ := t.objects[store.Pod][nameOf(pod)].(*corev1.Pod)
	return kube.Active(current) && current.UID == pod.UID
}

func (t *term) nominate(w *waiter, node string) {
	if w.pod.Status.NominatedNodeName != node {
		t.showWaiting(w, w.pod, node)
	}
}

func (t *term) preempt(w *waiter, preemption *engine.Preemption) {
	pod, node := w.pod, preemption.Node
	t.Log.Info("Preempting", "pod", nameOf(pod), "node", node, "victims", len(preemption.Victims))
	t.metrics.victims.Observe(float64(len(preemption.Victims)))
	t.nominate(w, node)
	w.victims = preemption.Victims
	for _, victim := range preemption.Victims {
		t.inTurn(&t.chores, func() {
			if slices.Contains(w.victims, victim) && t.stillActive(victim) {
				t.evictFor(w, victim, node)
			}
		})
	}
	// The room that lesser pods were promised there may be gone.
	for _, lesser := range t.engine.NominatedFor(node) {
		if other := t.waiters[nameOf(lesser)]; other != nil && corev1helpers.PodPriority(lesser) < corev1helpers.PodPriority(pod) {
			other.victims = nil
			t.nominate(other, "")
			t.syncStatus(other)
			t.retry(other)
		}
	}
}

func (t *term) evictFor(w *waiter, victim *corev1.Pod, node string) {
	pod := w.pod
	t.write(&t.chores, func(ctx context.Context) error {
		return t.api.disrupt(ctx, victim, corev1.PodReasonPreemptionByScheduler, kube.VictimMessage(pod.Spec.SchedulerName))
	}, func(err error) {
		if err == nil {
			t.events.record(event{
				pod: victim, related: pod, kind: corev1.EventTypeNormal, reason: kube.Preempted, action: "Preempting",
				message: kube.PreemptedMessage(pod, node),
			})
			return
		}
		t.Log.Warn("Could not preempt", "pod", nameOf(pod), "victim", nameOf(victim), "error", err)
		if slices.Contains(w.victims, victim) {
			// Without the nomination, victims that are already leaving do not keep the pod from preempting again.
			w.victims = nil
			t.nominate(w, "")
			t.syncStatus(w)
			t.retry(w)
		}
	})
}
