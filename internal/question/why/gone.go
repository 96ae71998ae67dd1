package why

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth/berth/internal/advice/diagnose"
	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/base/words"
	"github.com/berth/berth/internal/cluster"
)

// gone answers from its events for a pod that no longer exists, or returns nil if there are none.
func gone(view *cluster.View, ref kube.Key) *Answer {
	anyEvent := func(*corev1.Event) bool { return true }
	events := cluster.Events(view, ref, "", anyEvent)
	if len(events) == 0 {
		return nil
	}
	a := newAnswer(view, &corev1.Pod{}, &diagnose.Owner{Key: ref, Workload: ref})
	a.Namespace, a.Name, a.Status, a.Code = ref.Namespace, ref.Name, Unknown, Gone
	a.Verdict, a.Cause, a.Notes = "is gone", "it was deleted, or evicted by a drain; its events do not say which", diagnose.Relay(view, ref, "", anyEvent)
	for _, e := range events {
		if _, node, assigned := strings.Cut(e.Message, " to "); assigned && e.Reason == kube.Scheduled {
			a.Verdict = "is gone from " + node
		}
	}
	for _, e := range slices.Backward(events) {
		switch {
		case e.Reason == "TaintManagerEviction" && strings.HasPrefix(e.Message, "Marking"):
			a.Cause = "a NoExecute taint on its node evicted it, which no PodDisruptionBudget holds back"
		case e.Reason == kube.Preempted:
			a.Cause = "the scheduler preempted it for a pod of higher priority"
		case e.Reason == "Evicted" || e.Reason == "ScaleDown":
			a.Cause = "it was evicted (" + words.Clause(e.Message) + ")"
		}
	}
	return a
}
