package harm

import (
	"cmp"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/berth/berth/internal/advice/diagnose"
	"github.com/berth/berth/internal/base/fact"
	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/base/words"
	"github.com/berth/berth/internal/cluster/wellknown"
	"github.com/berth/berth/internal/cluster/workload"
	"github.com/berth/berth/internal/engine"
	"github.com/berth/berth/internal/simulation/controllers"
	"github.com/berth/berth/internal/simulation/steps"
)

func serves(r *recorder, pod *corev1.Pod) bool {
	return kube.Ready(pod) && r.NodeAlive(pod.Spec.NodeName)
}

func podChanged(r *recorder, before, after *corev1.Pod) {
	pod := cmp.Or(after, before)
	r.nodes.touch(pod.Spec.NodeName)
	if before != nil && after != nil && len(before.OwnerReferences) != len(after.OwnerReferences) {
		ownerChanged(r, before, after)
	}
	t := r.trackOf(pod)
	if was, is := serves(r, before), serves(r, after); was && !is {
		t.countReady(r.Elapsed(), -1)
	} else if is && !was {
		t.countReady(r.Elapsed(), +1)
	}

	if r.Doing == steps.Deleting && t.key.Kind == kube.Pod {
		t.gone = !kube.Static(pod)
	}
	note := func(kind EventType, reason string) { r.notePod(kind, t, pod, reason) }
	if before == nil {
		note(Created, "")
		born(r, t, pod)
	}
	switch {
	case after != nil && after.Spec.NodeName != "" && (before == nil || before.Spec.NodeName == ""):
		note(Scheduled, "")
		r.placed++
		r.assumed.Start = true
		checkJudged(r, t.key, pod, true)
	case kube.Active(before) && after != nil && after.Status.Phase == corev1.PodSucceeded:
		note(Completed, "")
	case kube.Active(before) && after != nil && after.Status.Phase == corev1.PodFailed:
		note(Rejected, after.Status.Message)
		lost(r, t, pod, "its node rejects it ("+after.Status.Reason+")")
	case kube.Active(before) && !kube.Active(after):
		kind, code, reason := departure(r, t, pod)
		note(kind, reason)
		if r.events[len(r.events)-1].Code = code; code == ByPreemption {
			r.events[len(r.events)-1].For = r.preempting
		}
		if t.orphans > 0 && (code == ByOwnerLoss || code == ByDelete && len(pod.OwnerReferences) == 0) {
			t.orphans--
		}
		r.assumed.Stop = r.assumed.Stop || after != nil
		if code == ByDelete || code == ByDrain || r.namespaceGoes(pod.Namespace) { // kubectl waits for it to go
			doubtFinalizers(r, t, pod)
		}
	case before != nil && kube.Ready(after) && !kube.Ready(before):
		note(Ready, "")
		stillIfLooping(r, t, pod)
	}
	if after == nil {
		note(Gone, "")
		if len(before.Finalizers) > 0 && replacesOnlyOnceGone(r, t.key) {
			doubtFinalizers(r, t, before)
		}
	}
}

func replacesOnlyOnceGone(r *recorder, key kube.Key) bool {
	deployment, _ := r.Get(key).(*appsv1.Deployment)
	return key.Kind == kube.StatefulSet || deployment != nil && deployment.Spec.Strategy.Type == appsv1.RecreateDeploymentStrategyType
}

// doubtFinalizers is for a pod that something waits for. Its finalizers are not played, so one that is stuck elsewhere matters.
func doubtFinalizers(r *recorder, t *track, pod *corev1.Pod) {
	for _, finalizer := range pod.Finalizers {
		if r.StuckFinalizers().Has(finalizer) {
			r.doubt(t.key, fact.Doubt{
				Code: fact.FinalizerStuck, Worse: true, Hinge: "the finalizer " + finalizer, Name: finalizer,
				Message: "Some pods stay Terminating for the finalizer %s. Others that have it are played as if it let them go.",
			})
		}
	}
}

// checkJudged notes what was left out in deciding that a pod fits, or does not.
func checkJudged(r *recorder, key kube.Key, pod *corev1.Pod, fits bool) {
	unjudged := r.NotJudged(pod)
	r.Notes.NotJudged(key, unjudged)
	if !slices.ContainsFunc(unjudged, func(u fact.Unjudged) bool { return u.Overturns(fits) }) {
		return
	}
	d := r.doubts[key]
	if fits {
		d.worse++
	} else {
		d.better++
	}
	r.doubts[key] = d
}

// departure words why a pod is told to stop, and notes what goes with it.
func departure(r *recorder, t *track, pod *corev1.Pod) (kind EventType, code fact.Code, reason string) {
	controller, _ := kube.ControllerOf(pod)
	mark := ""
	if c := kube.Condition(pod, corev1.DisruptionTarget); c != nil && c.LastTransitionTime.Time.Equal(r.Now()) {
		mark = c.Reason
	}
	switch retirement, retiring := r.Fleet.RetirementOf(pod.Spec.NodeName); {
	case mark == controllers.ByEvictionAPI && retiring && r.Doing != steps.Draining:
		kind, code, reason = Evicted, ByAutoscaler, wellknown.WithinSentence(retirement.By)+" drains it"
		t.drainedFrom = append(t.drainedFrom, pod.Spec.NodeName)
	case mark == controllers.ByTaint:
		deadline, _ := engine.Eviction(r.TaintEviction.Tolerations(pod), r.Engine().Node(pod.Spec.NodeName).Spec.Taints)
		kind, code, reason = Evicted, ByTaint, "taint "+deadline.Taint.ToString()
		if engine.Tolerates(r.TaintEviction.Tolerations(pod), deadline.Taint) {
			reason += ", tolerated for " + words.Span(deadline.After.Seconds())
		}
		lost(r, t, pod, reason)
		if slices.ContainsFunc(pod.Spec.Tolerations, kube.Compares) {
			checkJudged(r, t.key, pod, false)
		}
	case mark == controllers.ByDeviceTaint:
		eviction, _ := r.DeviceTaintEviction.Due(kube.KeyOf(pod))
		kind, code, reason = Evicted, ByDeviceTaint, eviction.String()
		lost(r, t, pod, reason)
	case mark == corev1.PodReasonPreemptionByScheduler:
		kind, code, reason = Preempted, ByPreemption, "to make room for "+r.preemptor.String()
		preempted(r, t, pod)
	case mark == controllers.ByEvictionAPI:
		kind, code, reason = Evicted, ByDrain, "drain"
	case mark == controllers.ByPodGC:
		kind, code, reason = Deleted, ByNodeLoss, "its node is gone"
	case r.Doing == steps.Draining:
		kind, code, reason = Deleted, ByDrain, "drain"
	case r.Doing == steps.Deleting:
		kind, code, reason = Deleted, ByDelete, "kubectl delete"
	case r.namespaceGoes(pod.Namespace):
		return Deleted, ByOwnerLoss, "its namespace is deleted"
	case t.gone || r.Get(t.key) == nil || r.formerOwners[controller].Name != "":
		return Deleted, ByOwnerLoss, "its owner is deleted"
	case t.rolled || t.key.Kind == kube.DaemonSet && !controllers.Held(r.Get(t.key)) && diagnose.Outdated(r, pod, diagnose.OwnerOf(r.View, pod)):
		return Deleted, ByRollout, "rollout"
	case t.key.Kind == kube.DaemonSet:
		return Deleted, ByOwner, "the node is no longer one of its DaemonSet's"
	default:
		return Deleted, ByOwner, "no longer wanted"
	}
	if pod.Spec.NodeName != "" {
		disrupt(r, t, pod, reason)
	}
	return kind, code, reason
}

func disrupt(r *recorder, t *track, pod *corev1.Pod, reason string) {
	t.disrupted++
	t.lastCause, t.lastLossAt = reason, r.Elapsed()
	owner, _ := kube.ControllerOf(pod)
	t.jobLoses(owner, 1)
	if _, standsIn := r.StandIns.Replicas(owner); standsIn {
		t.standIn = owner
	}
	if operator, owned := workload.OperatorOf(r, pod); owned && !t.servesItsNode {
		r.doubt(t.key, steps.OperatorDoubt(operator, "A lost pod of %s is assumed to be replaced by a copy."))
	}
	r.assumed.Job = r.assumed.Job || t.isBatch()
	if t.servesItsNode {
		return // what a daemon keeps on a node is about that node
	}
	count := func(loss *dataLoss, is func(corev1.Volume) bool) {
		if at := slices.IndexFunc(pod.Spec.Volumes, is); at >= 0 {
			*loss = dataLoss{loss.pods + 1, pod.Spec.Volumes[at].Name}
		}
	}
	count(&t.emptyDirs, func(v corev1.Volume) bool { return v.EmptyDir != nil })
	count(&t.hostPaths, func(v corev1.Volume) bool { return v.HostPath != nil })
}
