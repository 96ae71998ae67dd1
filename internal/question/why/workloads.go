package why

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/berth/berth/internal/advice/diagnose"
	"github.com/berth/berth/internal/advice/fix"
	"github.com/berth/berth/internal/advice/trouble"
	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/base/words"
	"github.com/berth/berth/internal/cluster/workload"
)

// addWorkload answers for a workload, and for its pods that are in trouble, or else for one that runs.
func (q *question) addWorkload(ctx context.Context, ref kube.Key) {
	view, w := q.view, examine(q.view, ref)
	a := &WorkloadAnswer{Namespace: ref.Namespace, Workload: ref.TypeAndName(), Wanted: w.Wanted, Verdict: readiness(w)}
	q.result.Workloads = append(q.result.Workloads, a)
	placed := slices.DeleteFunc(slices.Clone(w.pods), func(pod *corev1.Pod) bool { return !kube.Placed(pod) })
	var nodes []string
	for _, pod := range placed {
		nodes = append(nodes, pod.Spec.NodeName)
	}
	if a.Placed = len(placed); w.Lack() == 0 && len(nodes) > 0 {
		a.Verdict += ", on " + words.Some(slices.Compact(slices.Sorted(slices.Values(nodes))), words.Sample+1)
	}

	read, seen := workload.Of(view.Get(ref))
	if seen {
		a.Wanted = int(read.Replicas)
	}
	switch o := read.Object.(type) {
	case *appsv1.DaemonSet:
		if len(view.Engine().Nodes()) > 0 && w.Unplaced+w.Unready == 0 { // pods that hang come before nodes that are left out
			q.coverage(ctx, diagnose.Coverage(view, o, diagnose.OwnerFor(read)), a)
			if placed = nil; a.Placed != a.Wanted {
				a.Verdict += fmt.Sprintf(", and is on %d", a.Placed)
			}
		}
	case *batchv1.Job:
		if ptr.Deref(o.Spec.Suspend, false) {
			a.Code, a.Cause = JobSuspended, "the Job is suspended"
		} else if end := workload.JobEnd(o); end != nil && end.Type == batchv1.JobFailed {
			a.Code, a.Verdict, a.Cause = JobEnded, "runs no pod", "the Job has failed ("+cmp.Or(end.Reason, "no reason is given")+")"
		} else if end != nil {
			a.Code, a.Verdict, a.Cause = JobEnded, "runs no pod", "the Job has completed"
		}
	}
	answered := len(q.result.Pods)
	q.addAiling(ctx, w, slices.Clone(w.pods))
	switch missing := q.explainMissing(ctx, w, a); {
	case len(q.result.Pods) > answered:
		if !missing && w.Missing > 0 && ref.Kind == kube.StatefulSet && w.Unplaced+w.Unready > 0 {
			a.Notes = append(a.Notes, fmt.Sprintf("It lacks %s. A StatefulSet makes each only once the one before is Ready.", words.Count(w.Missing, "more pod")))
		}
	case missing:
	case w.Missing > 0:
		a.Notes = append(a.Notes, fmt.Sprintf("It lacks %s. Either they are about to be made, or they were not read.", words.Count(w.Missing, "pod")))
	case len(placed) > 0:
		q.addPods(ctx, w, placed[:1], true)
	case seen && ref.Kind == kube.CronJob:
		a.Verdict, a.Cause = "has no pod now", "this is how its next one would fare"
		q.addReplicas(ctx, diagnose.OwnerFor(read))
	}
}

func readiness(w *examined) string {
	text := fmt.Sprintf("has %d of %s ready", w.Ready, words.Count(w.Wanted, "pod"))
	if w.Ready > 0 && w.Ready < w.needs {
		text += fmt.Sprintf(", where it needs %d", w.needs)
	}
	if w.Unplaced > 0 {
		text += fmt.Sprintf(", and %d Pending", w.Unplaced)
	}
	return text
}

// explainMissing gives an answer the cause for which pods do not exist or keep failing, and reports whether there is one.
func (q *question) explainMissing(ctx context.Context, w *examined, a *WorkloadAnswer) bool {
	var owner *diagnose.Owner
	if read, seen := workload.OfAny(q.view.Get(w.Key)); len(w.pods) > 0 {
		owner = diagnose.OwnerOf(q.view, w.pods[0])
	} else if seen {
		owner = diagnose.OwnerOfWorkload(q.view, read)
	}
	if owner == nil || owner.Workload != w.Key {
		return false
	}
	t := trouble.Rejected(q.evidence, owner, w.Standing)
	if t == nil {
		t = trouble.Missing(q.evidence, owner, w.Standing)
	}
	if t == nil {
		return false
	}
	a.Code, a.Cause, a.Notes, a.Inspect, a.stalled = t.Code, t.Clause, append(a.Notes, t.Notes...), q.inspect(t), !t.Waits
	if len(t.Remedies) > 0 && q.maySearch(w.Key, &a.Notes) {
		a.Fixes = q.advisor.Try(ctx, fix.Goal{Owner: owner, MayPass: t.MayPass}, t.Remedies...)
	}
	q.note(w, finding{Cause: t.Cause, since: t.Since, waits: t.Waits}, max(w.Missing, 1), a.Fixes)
	return true
}

func (q *question) inspect(t *trouble.Trouble) string {
	if t.Inspect == nil {
		return ""
	}
	return t.Inspect.Line(q.KubectlFlags)
}
