package trouble

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/berth/berth/internal/advice/diagnose"
	"github.com/berth/berth/internal/advice/harm"
	"github.com/berth/berth/internal/base/fact"
	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/base/words"
	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/internal/cluster/store"
	"github.com/berth/berth/internal/cluster/workload"
	"github.com/berth/berth/internal/simulation/controllers"
)

// Missing says why some of a workload's pods do not exist. It is nil if that only follows from its other pods.
func Missing(e Evidence, owner *diagnose.Owner, standing diagnose.Standing) *Trouble {
	if t := MakerRefused(e, e.Get(owner.Workload)); t != nil {
		return t
	}
	makers := makersOf(e, owner.Workload)
	if len(makers) == 0 {
		return nil
	}
	w, pods := makers[0], workload.Pods(e, owner.Workload)
	recorded, since := recordedRefusal(e, makers)
	// A rollout lacks a pod even while the old ones are all there.
	if standing.Missing == 0 && (recorded == "" || !slices.ContainsFunc(makers, lacksPods(e))) {
		return nil
	}
	if namespace := store.TerminatingNamespace(e, w.Namespace); namespace != nil {
		t := namespaceTerminating(namespace)
		t.Waits = slices.ContainsFunc(pods, func(pod *corev1.Pod) bool { return OfPod(e, pod, owner) != nil }) // that pod is what to see to
		return t
	}
	if at := slices.IndexFunc(pods, func(pod *corev1.Pod) bool { return kube.Finished(pod) && pod.DeletionTimestamp != nil }); at >= 0 && w.Kind == kube.StatefulSet {
		return stuckTerminating(e, pods[at], owner) // it has stopped, and still holds its name
	}
	inOrder := w.Kind == kube.StatefulSet && standing.Unplaced+standing.Unready > 0
	stopping := slices.DeleteFunc(slices.Clone(pods), func(pod *corev1.Pod) bool { return pod.DeletionTimestamp == nil || kube.Finished(pod) })
	if recorded == "" && inOrder {
		return nil
	} else if recorded == "" && len(stopping) > 0 {
		return awaitsOldPods(e, owner, stopping)
	}

	t := &Trouble{Since: since, Inspect: kube.Kubectl(w.Namespace, "describe", w.Type(), w.Name)}
	t.Code = harm.PodsRefused
	switch refusal := refusalOfNext(e, w); {
	case refusal != nil:
		t.refused(e, owner, makers, refusal, max(standing.Missing, 1))
		t.MayPass = t.Code == QuotaExceeded && len(stopping) > 0 // its own old pods may be what fills the quota
	case recorded != "":
		t.Clause = "the API server refuses its pods: " + words.Clause(strings.TrimPrefix(recorded, "Error creating: "))
		t.suspectWebhook(e, recorded, owner)
		if strings.Contains(recorded, "exceeded quota") && e.Unseen.Saw(kube.ResourceQuota) {
			t.Clause, t.Notes = "its ResourceQuota has room again, but its controller has not tried again yet", []string{"The last refusal was: " + words.Clause(recorded) + "."}
			t.offer(retry(e, makers))
		}
	default:
		t.Code, t.Clause = PodsMissing, cmp.Or(nameTaken(e, w), whyNoneIsMade(w, pods))
		if t.Clause == "" {
			return nil
		}
	}
	if deployment, is := w.Object.(*appsv1.Deployment); is && deployment.Spec.Paused && t.Code == PodsMissing {
		t.offer(diagnose.Change{
			Code: "Resume", Summary: "resume its rollout", Cost: diagnose.CostPlain, Effects: []string{"Somebody has paused it on purpose, so ask them."},
			Commands: []kube.Command{kube.Kubectl(w.Namespace, "rollout", "resume", w.TypeAndName())},
		})
	}
	if t.Code != PodsMissing && t.Code != WebhookDown {
		t.blame(diagnose.LastChangeOf(e.View, owner, nil))
	}
	return t
}

func namespaceTerminating(namespace *corev1.Namespace) *Trouble {
	t := &Trouble{Since: namespace.DeletionTimestamp.Time, Inspect: kube.Kubectl("", "describe", "namespace", namespace.Name)}
	t.Code, t.Clause, t.Data = NamespaceTerminating, "its namespace is being deleted", fact.Data{"namespace": namespace.Name}
	t.Notes = []string{"That cannot be taken back. Once the namespace is gone, it can be made and filled again."}
	return t
}

// awaitsOldPods is nil if one of them has a trouble of its own.
func awaitsOldPods(e Evidence, owner *diagnose.Owner, stopping []*corev1.Pod) *Trouble {
	if slices.ContainsFunc(stopping, func(pod *corev1.Pod) bool { return OfPod(e, pod, owner) != nil }) {
		return nil
	}
	t := &Trouble{Since: kube.DeletedAt(stopping[0]), Waits: true}
	t.Code, t.Clause = PodsMissing, "it makes new pods once "+words.Count(len(stopping), "old one")+words.Agree(len(stopping), " has", " have")+" stopped"
	last := slices.MaxFunc(stopping, func(a, b *corev1.Pod) int { return a.DeletionTimestamp.Compare(b.DeletionTimestamp.Time) })
	if left := last.DeletionTimestamp.Sub(e.ReadAt); left >= time.Minute {
		t.Clause += ", which may take another " + words.Age(left)
	}
	return t
}

// makersOf returns a workload, if it was read, and its ReplicaSets or Jobs that want pods.
func makersOf(r store.Reader, key kube.Key) (makers []workload.Workload) {
	for _, obj := range append([]kube.Object{r.Get(key)}, slices.Collect(store.Dependents(r, key))...) {
		w, isWorkload := workload.Of(obj)
		if job, isJob := obj.(*batchv1.Job); isWorkload && w.Replicas > 0 && w.Kind != kube.CronJob && (!isJob || workload.JobEnd(job) == nil) {
			makers = append(makers, w)
		}
	}
	return makers
}

func lacksPods(r store.Reader) func(workload.Workload) bool {
	return func(w workload.Workload) bool {
		return w.Kind == kube.ReplicaSet && len(slices.DeleteFunc(workload.Pods(r, w.Key), func(pod *corev1.Pod) bool { return !kube.Active(pod) })) < int(w.Replicas)
	}
}

// recordedRefusal returns the refusal that a controller has recorded, if any.
func recordedRefusal(r store.Reader, makers []workload.Workload) (message string, since time.Time) {
	for _, maker := range makers {
		if c := workload.DeploymentCondition(maker.Object, appsv1.DeploymentReplicaFailure); c.Status == corev1.ConditionTrue && c.Message != "" {
			return c.Message, c.LastTransitionTime.Time
		}
		if maker.Kind == kube.ReplicaSet && !lacksPods(r)(maker) {
			continue
		}
		// A later success outdates a failure.
		events := cluster.Events(r, maker.Key, maker.Object.GetUID(), func(e *corev1.Event) bool {
			return e.Reason == controllers.FailedCreate || e.Reason == "SuccessfulCreate"
		})
		if at := slices.IndexFunc(events, cluster.IsWarning); at >= 0 && !kube.LastSeen(events[0]).After(kube.LastSeen(events[at])) {
			return events[at].Message, events[at].CreationTimestamp.Time
		}
	}
	return "", since
}

// refusalOfNext admits the pod that a workload would make, and its claims.
func refusalOfNext(e Evidence, w workload.Workload) error {
	pod, _ := w.Sample()
	objects := []kube.Object{pod}
	if set, is := w.Object.(*appsv1.StatefulSet); is {
		_, claims := workload.StatefulPod(set, workload.FirstOrdinal(set)+int(w.Replicas)-1)
		for _, claim := range claims {
			if e.Get(kube.KeyOf(claim)) == nil {
				objects = append(objects, claim)
			}
		}
	}
	for _, obj := range objects {
		if err := cmp.Or(e.Admission.Admit(obj), e.Admission.CheckQuota(obj)); err != nil {
			return err
		}
	}
	return nil
}

// nameTaken is for a StatefulSet of which another's pod has a replica's name.
func nameTaken(r store.Reader, w workload.Workload) string {
	set, is := w.Object.(*appsv1.StatefulSet)
	for i := 0; is && i < int(w.Replicas); i++ {
		pod := store.Get[*corev1.Pod](r, w.Namespace, fmt.Sprint(w.Name, "-", workload.FirstOrdinal(set)+i))
		if pod != nil && workload.KeyOf(r, pod) != workload.KeyOf(r, set) {
			return "the name " + pod.Name + " is taken by a pod that is not its own"
		}
	}
	return ""
}

// whyNoneIsMade is empty if the workload's status does not show that it lacks pods, so that they may only be missing from a dump.
func whyNoneIsMade(w workload.Workload, pods []*corev1.Pod) string {
	observed, counted := int64(0), int32(0)
	switch o := w.Object.(type) {
	case *appsv1.Deployment:
		if observed, counted = o.Status.ObservedGeneration, o.Status.Replicas; o.Spec.Paused && counted < w.Replicas {
			return "the Deployment is paused"
		}
	case *appsv1.ReplicaSet:
		observed, counted = o.Status.ObservedGeneration, o.Status.Replicas
	case *appsv1.StatefulSet:
		observed, counted = o.Status.ObservedGeneration, o.Status.Replicas
	case *appsv1.DaemonSet:
		observed, counted = o.Status.ObservedGeneration, o.Status.CurrentNumberScheduled
	case *batchv1.Job:
		if o.Status.Failed > 0 && o.Status.Active < w.Replicas && slices.ContainsFunc(pods, func(pod *corev1.Pod) bool { return pod.Status.Phase == corev1.PodFailed }) {
			return words.Count(int(o.Status.Failed), "pod") + " of the Job failed, and it waits before it tries again"
		}
		return ""
	default:
		return ""
	}
	switch {
	case counted >= w.Replicas || w.Object.GetGeneration() == 0:
		return ""
	case observed < w.Object.GetGeneration():
		return "its controller has not acted on its last change. If that lasts, see whether kube-controller-manager runs"
	}
	return "its controller has not made them, and neither its status nor its events say why"
}
