package harm

import (
	"fmt"
	"maps"
	"slices"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/berth/berth/internal/base/fact"
	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/base/words"
	"github.com/berth/berth/internal/cluster/store"
	"github.com/berth/berth/internal/cluster/workload"
	"github.com/berth/berth/internal/simulation"
	"github.com/berth/berth/internal/simulation/controllers"
)

// workloadFindings looks at what has happened to each workload.
func workloadFindings(r *recorder, pending []Pending) (found []Finding) {
	waits := map[kube.Key]*corev1.Pod{}
	for _, w := range slices.Backward(pending) {
		waits[w.Workload] = w.Pod
	}
	for node := range simulation.DeadNodes(r) {
		for _, pod := range store.PodsOn(r, node.GetName()) {
			if pod.DeletionTimestamp != nil && r.workloadOf(pod).Kind == kube.StatefulSet {
				r.trackOf(pod) // it may have been stuck from the start
			}
		}
	}
	for _, t := range r.sortedTracks() {
		obj, missing := r.Get(t.key), wanted(r, t)-t.ready
		short := Finding{Type: NotReplaced, Key: t.key, BadNews: true, Data: fact.Data{"missing": missing}, extent: missing}
		held := heldPod(r, t)
		switch {
		case r.Outage() != nil: // that says it all
		case t.loop != nil:
			found = append(found, *t.loop)
		case t.rolled && !controllers.Held(obj) && !controllers.RolledOut(obj):
			stuck := Finding{Type: StuckRollout, Key: t.key, BadNews: true, Message: "The rollout never ends: " + whyStuck(r, t, waits[t.key])}
			if held != nil {
				stuck.Data, stuck.Message = held.Data, "The rollout never ends. "+held.Message
				stuck.Data["cause"] = held.Type
			}
			found = append(found, stuck)
		case held != nil:
			found = append(found, *held)
		case t.refusal != "" && missing > 0:
			short.Message = "Its pods are not created: " + t.refusal + "."
			if missing <= t.before.Wanted-t.before.Ready && t.disrupted == 0 { // it has merely tried again
				short.BadNews, short.Anyway = false, true
			}
			found = append(found, short)
		case t.key.Kind == kube.StatefulSet && missing > 0:
			if short.Message = stuckOnDeadNode(r, t.key); short.Message != "" {
				found = append(found, short)
			}
		}
		if t.key.Kind == kube.DaemonSet && t.rolled && t.before.Ready > 0 && t.ready == 0 && missing == 0 {
			found = append(found, Finding{
				Type: DaemonSetMisses, Key: t.key, BadNews: true, Data: fact.Data{"nodes": t.before.Ready}, extent: t.before.Ready,
				Message: "Its new template suits no node, so all its pods are removed.",
			})
		}
		if t.rolled && controllers.Held(obj) {
			r.Notes.Warnings.Add("%s is paused or updates OnDelete, so its pods keep their template until they are replaced.", t.name)
		} else if t.rolled && controllers.RolledOut(obj) {
			found = append(found, skewedSpread(r, t)...)
		}
		for _, key := range slices.SortedFunc(maps.Keys(t.jobs), kube.Key.Compare) {
			if job, exists := r.Get(key).(*batchv1.Job); exists {
				found = append(found, jobFinding(job, t.jobs[key]))
			}
		}
		if pod, _ := obj.(*corev1.Pod); t.key.Kind == kube.Pod && !t.servesItsNode && t.disrupted > 0 && !t.gone && !kube.Active(pod) {
			found = append(found, Finding{
				Type: PodLost, Key: t.key, BadNews: true, Data: fact.Data{"atSeconds": t.lastLossAt}, extent: -int(t.lastLossAt), // the sooner, the worse
				Message: "It has no controller, so nothing brings it back (" + t.lastCause + ").",
			})
		}
		if loss := t.emptyDirs; loss.pods > 0 {
			found = append(found, loss.finding(t.key, "emptyDir", fmt.Sprintf("%s what %s in the emptyDir volume %q.",
				words.Count(loss.pods, "pod")+words.Agree(loss.pods, " loses", " lose"), words.Agree(loss.pods, "it keeps", "they keep"), loss.volume)))
		}
		if loss := t.hostPaths; loss.pods > 0 {
			found = append(found, loss.finding(t.key, "hostPath", fmt.Sprintf("What %s in the hostPath volume %q stays behind on the node.",
				words.Count(loss.pods, "pod")+words.Agree(loss.pods, " keeps", " keep"), loss.volume)))
		}
	}
	return found
}

func stuckOnDeadNode(r *recorder, set kube.Key) string {
	for _, pod := range store.Only[*corev1.Pod](store.Dependents(r, set)) {
		if pod.DeletionTimestamp != nil && !r.NodeAlive(pod.Spec.NodeName) {
			return fmt.Sprintf("%s stays Terminating on the dead node %s, and is not replaced until it is gone.", pod.Name, pod.Spec.NodeName)
		}
	}
	return ""
}

func whyStuck(r *recorder, t *track, waits *corev1.Pod) string {
	switch {
	case waits != nil:
		return fmt.Sprintf("its pod %s is Pending. %s", waits.Name, r.reasons.For(waits).Message)
	case t.refusal != "":
		return "its pods are not created: " + t.refusal + "."
	}
	if stuck := stuckOnDeadNode(r, t.key); stuck != "" {
		return stuck
	}
	pods := workload.Pods(r, t.key)
	if at := slices.IndexFunc(pods, func(pod *corev1.Pod) bool { return kube.Placed(pod) && !kube.Ready(pod) }); at >= 0 {
		if t.key.Kind == kube.StatefulSet {
			return pods[at].Name + " is not Ready" + because(pods[at]) + ". A StatefulSet does not replace such a pod until it is deleted."
		}
		return pods[at].Name + " is not Ready" + because(pods[at]) + "."
	}
	return "it waits for a pod that never goes."
}

func jobFinding(job *batchv1.Job, taken int) Finding {
	limit := ptr.Deref(job.Spec.BackoffLimit, 6)
	f := Finding{Type: JobInterrupted, Key: kube.KeyOf(job), Data: fact.Data{"pods": taken, "failed": job.Status.Failed, "backoffLimit": limit}, extent: taken}
	f.Message = fmt.Sprintf("%s over, and the Job has used %d of its backoffLimit of %d.",
		words.Count(taken, "pod")+words.Agree(taken, " starts", " start"), job.Status.Failed, limit)
	allowance := fmt.Sprintf("it has had %d with a backoffLimit of %d", job.Status.Failed, limit)
	if perIndex := job.Spec.BackoffLimitPerIndex; perIndex != nil {
		allowance = fmt.Sprintf("its backoffLimitPerIndex is %d", *perIndex)
		f.Message = fmt.Sprintf("%s over, which counts against a backoffLimitPerIndex of %d.", words.Count(taken, "pod")+words.Agree(taken, " starts", " start"), *perIndex)
	}
	if reason := controllers.JobFailure(job); reason != "" {
		if reason == batchv1.JobReasonPodFailurePolicy {
			allowance = "its podFailurePolicy allows no such failure"
		}
		f.Type, f.BadNews, f.extent, f.Data["reason"] = JobFailed, true, 0, reason
		f.Message = fmt.Sprintf("The Job fails (%s): a pod that is taken from it counts as a failure, and %s.", reason, allowance)
		if reason == batchv1.JobReasonDeadlineExceeded {
			f.Message = "The Job fails (" + reason + "): it has run for longer than its activeDeadlineSeconds."
		}
	}
	return f
}
