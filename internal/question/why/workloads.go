package why

import (
	"cmp"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/base/words"
	"github.com/berth/berth/internal/cluster/inventory"
	"github.com/berth/berth/internal/cluster/workload"
)

func isPending(pod *corev1.Pod) bool {
	return pod.DeletionTimestamp == nil && (kube.Unplaced(pod) || pod.Status.Phase == corev1.PodPending)
}

// workload adds a workload's answer to the result, with its pending pods, or else with one that runs.
func (x *Explainer) workload(ref workload.Ref, result *Result) {
	a := &WorkloadAnswer{Namespace: ref.Namespace, Workload: ref.String()}
	result.Workloads = append(result.Workloads, a)
	var pending, placed []*corev1.Pod
	var nodes []string
	for _, pod := range x.owners().Pods(ref) {
		if isPending(pod) {
			pending = append(pending, pod)
		}
		if kube.Placed(pod) {
			placed, nodes = append(placed, pod), append(nodes, pod.Spec.NodeName)
		}
	}
	slices.Sort(nodes)
	w, seen := x.owners().Find(ref)
	a.Placed, a.Wanted = len(placed), x.podCount(ref)
	if seen {
		a.Wanted = int(w.Replicas)
	}
	a.Verdict = fmt.Sprintf("has %d of %s placed", a.Placed, words.Count(a.Wanted, "pod"))
	if len(nodes) > 0 {
		a.Verdict += ", on " + words.Some(slices.Compact(nodes), sampleSize+1)
	}
	if len(pending) > 0 {
		a.Verdict += fmt.Sprintf(", and %d Pending", len(pending))
	}
	if set, isDaemonSet := w.Object.(*appsv1.DaemonSet); isDaemonSet && len(x.engine.Nodes()) > 0 {
		w.Replicas = int32(len(x.coverage(set, x.ownerFor(w), a)))
		if a.Placed != a.Wanted {
			a.Verdict += fmt.Sprintf(", and is on %d", a.Placed)
		}
		placed = nil
	}
	if seen && x.podCount(ref) < int(w.Replicas) {
		x.neverCreated(w, a)
	}
	switch {
	case len(pending) > 0:
		result.Pods = append(result.Pods, x.pods(byName(pending))...)
	case len(placed) > 0:
		result.Pods = append(result.Pods, x.Pod(byName(placed)[0]))
	case seen && w.Kind == "CronJob":
		a.Verdict, a.Cause, a.Notes = "has no pod now", "this is how its next one would fare", nil
		x.tryReplicas(w, x.ownerFor(w), &WorkloadAnswer{}, result, nil)
	}
}

func byName(pods []*corev1.Pod) []*corev1.Pod {
	return slices.SortedFunc(slices.Values(pods), func(a, b *corev1.Pod) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
}

// podCount counts a workload's pods that have not ended.
func (x *Explainer) podCount(ref workload.Ref) (n int) {
	for _, pod := range x.owners().Pods(ref) {
		if !kube.Finished(pod) {
			n++
		}
	}
	return n
}

// neverCreated says why a workload has fewer pods than it wants.
func (x *Explainer) neverCreated(w workload.Workload, a *WorkloadAnswer) {
	missing := words.Count(int(w.Replicas)-x.podCount(w.Ref), "pod")
	job, _ := w.Object.(*batchv1.Job)
	switch refusal := x.creationFailure(w); {
	case job != nil && job.Spec.Suspend != nil && *job.Spec.Suspend:
		a.Cause = "the Job is suspended"
	case job != nil && workload.JobEnd(job) != nil:
		a.Cause = "the Job has ended"
	case refusal != "":
		a.Cause, a.stalled = fmt.Sprintf("the API server refused %s, so the scheduler never saw them: %s", missing, clause(refusal)), true
	case w.Kind == "StatefulSet" && x.podCount(w.Ref) > 0:
		a.Notes = append(a.Notes, fmt.Sprintf("It lacks %s: a StatefulSet makes each only once the one before is Ready.", missing))
	case x.refusalOfNext(w) != nil:
		a.Cause, a.stalled = fmt.Sprintf("it lacks %s, which the API server would refuse: %s", missing, clause(x.refusalOfNext(w).Error())), true
	case w.Kind != "CronJob":
		a.Notes = append(a.Notes, fmt.Sprintf("It lacks %s, and neither its status nor its events say why.", missing))
	}
}

// creationFailure returns the refusal that a workload's controller has recorded, if any.
func (x *Explainer) creationFailure(w workload.Workload) string {
	makers := []inventory.Object{w.Object}
	if deployment, isDeployment := w.Object.(*appsv1.Deployment); isDeployment {
		for _, c := range deployment.Status.Conditions {
			if c.Type == appsv1.DeploymentReplicaFailure && c.Status == corev1.ConditionTrue && c.Message != "" {
				return c.Message
			}
		}
		for _, set := range x.cluster.ReplicaSets {
			if owner, _ := x.owners().Owner(set); owner.Ref == w.Ref && set.Spec.Replicas != nil && *set.Spec.Replicas > set.Status.Replicas {
				makers = append(makers, set)
			}
		}
	}
	for _, maker := range makers {
		// A later success outdates a failure.
		events := x.events(workload.RefOf(maker), maker.GetUID(), func(e *corev1.Event) bool { return e.Reason == "FailedCreate" || e.Reason == "SuccessfulCreate" })
		if at := slices.IndexFunc(events, isWarning); at >= 0 && !kube.LastSeen(events[0]).After(kube.LastSeen(events[at])) {
			return events[at].Message
		}
	}
	return ""
}

// refusalOfNext admits the pod that the workload would make.
func (x *Explainer) refusalOfNext(w workload.Workload) error {
	pod, _ := w.Sample()
	if err := x.admit(pod); err != nil || x.Admission == nil {
		return err
	}
	return x.Admission.CheckQuota(pod)
}

func (x *Explainer) admit(obj inventory.Object) error {
	if x.Admission == nil {
		return nil
	}
	return x.Admission.Admit(obj)
}
