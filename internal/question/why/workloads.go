package why

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/berth/berth/internal/advice/diagnose"
	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/base/words"
	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/internal/cluster/store"
	"github.com/berth/berth/internal/cluster/workload"
)

func isPending(pod *corev1.Pod) bool {
	return pod.DeletionTimestamp == nil && (kube.Unplaced(pod) || pod.Status.Phase == corev1.PodPending)
}

// addWorkload answers for a workload, and for its pending pods, or else for one that runs.
func (q *question) addWorkload(ctx context.Context, ref kube.Key) {
	view := q.view
	a := &WorkloadAnswer{Namespace: ref.Namespace, Workload: ref.TypeAndName()}
	q.result.Workloads = append(q.result.Workloads, a)
	var pending, placed []*corev1.Pod
	var nodes []string
	for _, pod := range workload.Pods(view, ref) {
		if isPending(pod) {
			pending = append(pending, pod)
		}
		if kube.Placed(pod) {
			placed, nodes = append(placed, pod), append(nodes, pod.Spec.NodeName)
		}
	}
	slices.Sort(nodes)
	w, seen := workload.Of(view.Get(ref))
	a.Placed, a.Wanted = len(placed), podCount(view, ref)
	if seen {
		a.Wanted = int(w.Replicas)
	}
	a.Verdict = fmt.Sprintf("has %d of %s placed", a.Placed, words.Count(a.Wanted, "pod"))
	if len(nodes) > 0 {
		a.Verdict += ", on " + words.Some(slices.Compact(nodes), words.Sample+1)
	}
	if len(pending) > 0 {
		a.Verdict += fmt.Sprintf(", and %d Pending", len(pending))
	}
	if set, isDaemonSet := w.Object.(*appsv1.DaemonSet); isDaemonSet && len(view.Engine().Nodes()) > 0 {
		coverage(diagnose.Coverage(view, set, diagnose.OwnerFor(w)), a, q.Options)
		w.Replicas = int32(a.Wanted)
		if a.Placed != a.Wanted {
			a.Verdict += fmt.Sprintf(", and is on %d", a.Placed)
		}
		placed = nil
	}
	if seen && podCount(view, ref) < int(w.Replicas) {
		neverCreated(view, w, a)
	}
	switch {
	case len(pending) > 0:
		q.addPods(ctx, byName(pending))
	case len(placed) > 0:
		q.addPods(ctx, byName(placed)[:1])
	case seen && w.Kind == kube.CronJob:
		a.Verdict, a.Cause, a.Notes = "has no pod now", "this is how its next one would fare", nil
		q.addReplicas(diagnose.OwnerFor(w))
	}
}

func byName(pods []*corev1.Pod) []*corev1.Pod {
	return slices.SortedFunc(slices.Values(pods), func(a, b *corev1.Pod) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
}

// podCount counts a workload's pods that have not ended.
func podCount(view *cluster.View, ref kube.Key) (n int) {
	for _, pod := range workload.Pods(view, ref) {
		if !kube.Finished(pod) {
			n++
		}
	}
	return n
}

// neverCreated says why a workload has fewer pods than it wants.
func neverCreated(view *cluster.View, w workload.Workload, a *WorkloadAnswer) {
	missing := words.Count(int(w.Replicas)-podCount(view, w.Key), "pod")
	job, _ := w.Object.(*batchv1.Job)
	switch refusal := creationFailure(view, w); {
	case job != nil && job.Spec.Suspend != nil && *job.Spec.Suspend:
		a.Code, a.Cause = JobSuspended, "the Job is suspended"
	case job != nil && workload.JobEnd(job) != nil:
		a.Code, a.Cause = JobEnded, "the Job has ended"
	case refusal != "":
		a.Code, a.Cause, a.stalled = PodsRefused, fmt.Sprintf("the API server refused %s, so the scheduler never saw them: %s", missing, words.Clause(refusal)), true
	case w.Kind == kube.StatefulSet && podCount(view, w.Key) > 0:
		a.Notes = append(a.Notes, fmt.Sprintf("It lacks %s: a StatefulSet makes each only once the one before is Ready.", missing))
	case refusalOfNext(view, w) != nil:
		a.Code, a.Cause, a.stalled = PodsRefused, fmt.Sprintf("it lacks %s, which the API server would refuse: %s", missing, words.Clause(refusalOfNext(view, w).Error())), true
	case w.Kind != kube.CronJob:
		a.Notes = append(a.Notes, fmt.Sprintf("It lacks %s, and neither its status nor its events say why.", missing))
	}
}

// creationFailure returns the refusal that a workload's controller has recorded, if any.
func creationFailure(view *cluster.View, w workload.Workload) string {
	makers := []kube.Object{w.Object}
	if deployment, isDeployment := w.Object.(*appsv1.Deployment); isDeployment {
		for _, c := range deployment.Status.Conditions {
			if c.Type == appsv1.DeploymentReplicaFailure && c.Status == corev1.ConditionTrue && c.Message != "" {
				return c.Message
			}
		}
		if view.Count(kube.Event) == 0 {
			return ""
		}
		for _, set := range store.Only[*appsv1.ReplicaSet](store.Dependents(view, w.Key)) {
			if owner, _ := workload.Controller(view, set); owner.Key == w.Key && set.Spec.Replicas != nil && *set.Spec.Replicas > set.Status.Replicas {
				makers = append(makers, set)
			}
		}
	}
	for _, maker := range makers {
		// A later success outdates a failure.
		events := cluster.Events(view, kube.KeyOf(maker), maker.GetUID(), func(e *corev1.Event) bool { return e.Reason == "FailedCreate" || e.Reason == "SuccessfulCreate" })
		if at := slices.IndexFunc(events, cluster.IsWarning); at >= 0 && !kube.LastSeen(events[0]).After(kube.LastSeen(events[at])) {
			return events[at].Message
		}
	}
	return ""
}

// refusalOfNext admits the pod that the workload would make.
func refusalOfNext(view *cluster.View, w workload.Workload) error {
	pod, _ := w.Sample()
	if err := view.Admission.Admit(pod); err != nil {
		return err
	}
	return view.Admission.CheckQuota(pod)
}
