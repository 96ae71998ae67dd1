package why

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/berth/berth/internal/advice/diagnose"
	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/base/words"
)

// These answer for pods whose fate the engine's verdict does not decide. Each starts from the answer by that verdict.

func gated(d *diagnose.Diagnosis, a *Answer) {
	a.Notes = append([]string{"Once released, it " + a.sentence(), "A gate is removed by the controller that added it, such as a job queue, when it is the pod's turn."}, a.Notes...)
	a.Status, a.Verdict, a.Node, a.Ties, a.SchedulerMessage, a.Preemption = Gated, "is not in the scheduler's queue", "", 0, "", nil
	a.Cause, a.Caution = d.Cause().Clause, false
}

func (a *Answer) sentence() string {
	if a.Cause == "" {
		return a.Verdict + "."
	}
	return a.Verdict + ": " + a.Cause + "."
}

// otherScheduler is for a pod whose scheduler Berth has no profile for.
func otherScheduler(d *diagnose.Diagnosis, a *Answer) {
	a.Notes = append([]string{"By the default scheduler's rules it " + a.sentence()}, a.Notes...)
	a.Status, a.Node, a.Ties, a.RecordedMessage = Unknown, "", 0, kube.SchedulerRefusal(d.Pod)
	a.Verdict, a.Cause, a.Caution = "is for the scheduler "+d.Pod.Spec.SchedulerName, "Berth does not know its rules", false
	if a.stalled = a.RecordedMessage != ""; a.Code == diagnose.SchedulerMissing {
		a.Cause, a.stalled = d.Cause().Clause, true
	}
}

// undecided is for a pod for which something that was not judged could turn the verdict round.
func undecided(d *diagnose.Diagnosis, a *Answer) {
	if a.Verdict = "passes the rules that could be judged on " + words.Count(len(d.Feasible), "node"); !d.Fits() {
		a.Verdict = "is refused by every node, by the rules that could be judged"
	}
	a.Status, a.Cause, a.Caution, a.RecordedMessage = Unknown, d.Cause().Clause, false, kube.SchedulerRefusal(d.Pod)
	a.stalled = a.RecordedMessage != ""
}

// withoutNodes relays what the pod itself tells, when there are no nodes to judge it by.
func withoutNodes(d *diagnose.Diagnosis, a *Answer) {
	a.Status, a.Verdict, a.Cause = Unknown, "cannot be judged", "no node was read"
	if gap, _ := d.View.Unseen.In(kube.Node, ""); gap.Forbidden && gap.Failure == "" {
		a.Cause = "that takes the right to list nodes"
	}
	noteNotJudged(d, a)
	a.RecordedMessage = kube.SchedulerRefusal(d.Pod)
	a.stalled = a.RecordedMessage != ""
	a.Notes = diagnose.Relay(d.View, kube.KeyOf(d.Pod), d.Pod.UID, func(e *corev1.Event) bool { return words.Clause(e.Message) != words.Clause(a.RecordedMessage) })
	if a.Code == diagnose.SchedulingGated {
		a.Status, a.Verdict, a.Cause = Gated, "is not in the scheduler's queue", d.Cause().Clause
	}
}
