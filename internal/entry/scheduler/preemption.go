package scheduler

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/simulation/scheduling"
)

// makeRoom acts on what the cycle has decided for a pod that fits nowhere.
func (t *leaderSession) makeRoom(w *queuedPod, attempt scheduling.Attempt) {
	if slices.ContainsFunc(w.victims, t.stillActive) { // their deletion has yet to show
		return
	}
	t.metrics.preemptions.Inc()
	t.nominate(w, attempt.Nominated)
	if w.victims = attempt.Victims; len(w.victims) == 0 {
		return
	}
	t.Log.Info("Preempting", "pod", kube.KeyOf(w.pod), "node", attempt.Nominated, "victims", len(w.victims))
	t.metrics.victims.Observe(float64(len(w.victims)))
	for _, victim := range attempt.Victims {
		t.drawOnBudgets(victim)
		t.inTurn(&t.chores, func() {
			if slices.Contains(w.victims, victim) && t.stillActive(victim) {
				t.evictFor(w, victim, attempt.Nominated)
			}
		})
	}
	for _, lesser := range attempt.Outranked {
		if other := t.queued[kube.KeyOf(lesser)]; other != nil {
			t.giveUpNomination(other)
		}
	}
}

func (t *leaderSession) giveUpNomination(w *queuedPod) {
	w.victims = nil
	t.nominate(w, "")
	t.syncStatus(w)
	t.retry(w)
}

func (t *leaderSession) stillActive(pod *corev1.Pod) bool {
	current := t.pod(kube.KeyOf(pod))
	return kube.Active(current) && current.UID == pod.UID
}

func (t *leaderSession) nominate(w *queuedPod, node string) {
	if w.pod.Status.NominatedNodeName != node {
		t.showWaiting(w, w.pod, node)
	}
}

func (t *leaderSession) evictFor(w *queuedPod, victim *corev1.Pod, node string) {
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
		t.Log.Warn("Could not preempt", "pod", kube.KeyOf(pod), "victim", kube.KeyOf(victim), "error", err)
		if slices.Contains(w.victims, victim) {
			// Without the nomination, victims that are already leaving do not keep the pod from preempting again.
			t.giveUpNomination(w)
		}
	})
}
