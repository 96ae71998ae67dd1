package why

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/cluster/workload"
)

func isWarning(e *corev1.Event) bool { return e.Type == corev1.EventTypeWarning }

// events returns the newest event of each reason that passes a test, the newest first. A namesake's are left out.
func (x *Explainer) events(ref workload.Ref, uid types.UID, test func(*corev1.Event) bool) (events []*corev1.Event) {
	if x.history == nil {
		x.history = map[workload.Ref][]*corev1.Event{}
		newestFirst := slices.Clone(x.cluster.Events)
		slices.SortStableFunc(newestFirst, func(a, b *corev1.Event) int { return kube.LastSeen(b).Compare(kube.LastSeen(a)) })
		for _, e := range newestFirst {
			about := workload.Ref{Kind: e.InvolvedObject.Kind, Namespace: e.InvolvedObject.Namespace, Name: e.InvolvedObject.Name}
			x.history[about] = append(x.history[about], e)
		}
	}
	for _, e := range x.history[ref] {
		namesake := uid != "" && e.InvolvedObject.UID != "" && e.InvolvedObject.UID != uid
		if !namesake && test(e) && !slices.ContainsFunc(events, func(newer *corev1.Event) bool { return newer.Reason == e.Reason }) {
			events = append(events, e)
		}
	}
	return events
}

// relay quotes the newest few such events.
func (x *Explainer) relay(ref workload.Ref, uid types.UID, test func(*corev1.Event) bool) (notes []string) {
	events := x.events(ref, uid, test)
	for _, e := range events[:min(len(events), sampleSize)] {
		notes = append(notes, fmt.Sprintf("Event %s: %s.", e.Reason, clause(e.Message)))
	}
	return notes
}

// gone answers from its events for a pod that no longer exists, or returns nil if there are none.
func (x *Explainer) gone(ref workload.Ref) *Answer {
	anyEvent := func(*corev1.Event) bool { return true }
	events := x.events(ref, "", anyEvent)
	if len(events) == 0 {
		return nil
	}
	a := x.newAnswer(&corev1.Pod{})
	a.Namespace, a.Name, a.Status = ref.Namespace, ref.Name, Unknown
	a.Verdict, a.Cause, a.Notes = "is gone", "it was deleted, or evicted by a drain; its events do not say which", x.relay(ref, "", anyEvent)
	for _, e := range events {
		if _, node, assigned := strings.Cut(e.Message, " to "); assigned && e.Reason == kube.Scheduled {
			a.Verdict = "is gone from " + node
		}
	}
	for _, e := range slices.Backward(events) {
		switch {
		case e.Reason == "TaintManagerEviction" && strings.HasPrefix(e.Message, "Marking"):
			a.Cause = "a NoExecute taint on its node evicted it, which no disruption budget holds back"
		case e.Reason == kube.Preempted:
			a.Cause = "the scheduler preempted it for a pod of higher priority"
		case e.Reason == "Evicted" || e.Reason == "ScaleDown":
			a.Cause = "it was evicted (" + clause(e.Message) + ")"
		}
	}
	return a
}
