package plan

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/cluster/store"
	"github.com/berth/berth/internal/engine"
	"github.com/berth/berth/internal/simulation/controllers"
)

func (r *run) serves(pod *corev1.Pod) bool {
	return kube.Ready(pod) && r.nodeAlive(pod.Spec.NodeName)
}

func (r *run) podChanged(before, after *corev1.Pod) {
	pod := cmp.Or(after, before)
	r.nodes.touch(pod.Spec.NodeName)
	t := r.trackOf(pod)
	if was, is := r.serves(before), r.serves(after); was && is && len(before.OwnerReferences) != len(after.OwnerReferences) {
		r.countReady(r.trackOf(before), -1)
		r.countReady(t, +1)
	} else if was && !is {
		r.countReady(t, -1)
	} else if is && !was {
		r.countReady(t, +1)
	}

	note := func(kind EventType, reason string) {
		r.note(Event{Type: kind, Pod: pod.Namespace + "/" + pod.Name, Node: pod.Spec.NodeName, Reason: reason, Workload: t.name})
	}
	if before == nil {
		note(Created, "")
		r.born(t, pod)
	}
	switch {
	case after != nil && after.Spec.NodeName != "" && (before == nil || before.Spec.NodeName == ""):
		note(Scheduled, "")
		r.placed++
		r.assumed.start = true
		r.checkJudged(pod)
	case kube.Active(before) && after != nil && after.Status.Phase == corev1.PodSucceeded:
		note(Completed, "")
	case kube.Active(before) && after != nil && after.Status.Phase == corev1.PodFailed:
		note(Rejected, after.Status.Message)
		r.lost(t, pod, "its node rejects it ("+after.Status.Reason+")")
	case kube.Active(before) && !kube.Active(after):
		note(r.departure(t, pod))
		r.assumed.stop = r.assumed.stop || after != nil
	case before != nil && kube.Ready(after) && !kube.Ready(before):
		note(Ready, "")
		r.stillIfLooping(t, pod)
	}
	if after == nil {
		note(Gone, "")
	}
}

func (r *run) checkJudged(pod *corev1.Pod) {
	const maxWarnings = 20
	notes := r.Engine().NotJudged(pod)
	if r.volumesUnseen && kube.MountsClaim(pod) {
		notes = append(notes, "its volumes, which were not seen and may tie it to a zone or a node")
	}
	for _, note := range notes {
		if len(r.warnings) >= maxWarnings {
			r.warn("More pods have something that was not judged; `berth why` names it for each.")
			return
		}
		r.warn("Not judged for %s: %s.", nameOf(controllers.WorkloadOf(r, pod)), note)
	}
}

// departure words why a pod is told to stop, and notes what goes with it.
func (r *run) departure(t *track, pod *corev1.Pod) (kind EventType, reason string) {
	mark := ""
	if c := kube.Condition(pod, corev1.DisruptionTarget); c != nil && c.LastTransitionTime.Time.Equal(r.Now()) {
		mark = c.Reason
	}
	switch {
	case mark == controllers.ByTaint:
		deadline, _ := engine.Eviction(pod.Spec.Tolerations, r.Engine().Node(pod.Spec.NodeName).Spec.Taints)
		kind, reason = Evicted, "taint "+deadline.Taint.ToString()
		if engine.Tolerates(pod.Spec.Tolerations, deadline.Taint) {
			reason += ", tolerated for " + span(deadline.After)
		}
		r.lost(t, pod, reason)
	case mark == corev1.PodReasonPreemptionByScheduler:
		kind, reason = Preempted, "to make room for "+r.preemptor
	case mark == controllers.ByEvictionAPI:
		kind, reason = Evicted, r.cause.text
	case mark == controllers.ByPodGC:
		kind, reason = Deleted, "its node is gone"
	case r.cause.text != "" && r.cause.text != joining:
		kind, reason = Deleted, r.cause.text
	case t.gone || r.Get(t.key) == nil:
		return Deleted, "its owner is deleted"
	case t.rolled:
		return Deleted, "rollout"
	case t.key.Kind == store.DaemonSet:
		return Deleted, "the node is no longer one of its DaemonSet's"
	default:
		return Deleted, "no longer wanted"
	}
	if pod.Spec.NodeName != "" {
		r.disrupt(t, pod, reason)
	}
	return kind, reason
}

func (r *run) disrupt(t *track, pod *corev1.Pod, reason string) {
	t.disrupted++
	t.lastCause = reason
	if owner, _ := controllers.ControllerOf(pod); r.standsInFor(owner) {
		t.standIn = owner
	}
	r.assumed.job = r.assumed.job || t.key.Kind == store.Job
	if t.key.Kind == store.DaemonSet {
		return // what a daemon keeps on a node is about that node
	}
	count := func(loss *dataLoss, agreed bool, is func(corev1.Volume) bool) {
		if at := slices.IndexFunc(pod.Spec.Volumes, is); at >= 0 {
			*loss = dataLoss{loss.pods + 1, pod.Spec.Volumes[at].Name, loss.unasked || !agreed}
		}
	}
	count(&t.emptyDirs, r.cause.emptyDirGivenUp, func(v corev1.Volume) bool { return v.EmptyDir != nil })
	count(&t.hostPaths, true, func(v corev1.Volume) bool { return v.HostPath != nil })
}

func (r *run) standsInFor(owner store.Key) bool {
	_, standsIn := r.StandIns.Replicas(owner)
	return standsIn
}
