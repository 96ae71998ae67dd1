package diagnose

import (
	"fmt"
	"slices"
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/berth/berth/internal/base/fact"
	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/base/words"
	"github.com/berth/berth/internal/cluster/workload"
)

// maxLeavers bounds the old pods whose going is tried, one at a time.
const maxLeavers = 12

// rollout is a Deployment's rolling update, as far as it bears on the room that old pods take.
type rollout struct {
	*appsv1.Deployment
	placed, old []*corev1.Pod
	// allowed is maxUnavailable as a number, and needed what it must be for one more old pod to go.
	allowed, needed int
}

// rolloutOf returns nil unless the pod belongs to a Deployment that updates by rolling.
func rolloutOf(d *Diagnosis) *rollout {
	deployment, _ := d.Owner.Object.(*appsv1.Deployment)
	if deployment == nil || d.Owner.Source != "" || deployment.Spec.Strategy.RollingUpdate == nil || deployment.Spec.Replicas == nil {
		return nil
	}
	_, unavailable := workload.RollingLimits(deployment)
	r := &rollout{Deployment: deployment, allowed: int(unavailable), needed: int(workload.Replicas(deployment)) + 1}
	const revision = appsv1.DefaultDeploymentUniqueLabelKey
	for _, pod := range workload.Pods(d.View, d.Owner.Key) {
		if !kube.Placed(pod) {
			continue
		}
		isOld := pod.Labels[revision] != d.Pod.Labels[revision]
		if r.placed = append(r.placed, pod); isOld {
			r.old = append(r.old, pod)
		}
		// An old pod that is not Ready is the first to go, so it holds nothing up.
		if isOld || kube.Ready(pod) {
			r.needed--
		}
	}
	// If the pending pod is itself of an old revision, the rollout is not waiting for it.
	if set, seen := workload.Controller(d.View, d.Pod); seen && outdated(set, deployment) {
		r.old = nil
	}
	r.needed = max(min(r.needed, int(workload.Replicas(deployment))), 1)
	return r
}

// outdated reports whether a ReplicaSet is not of its Deployment's present template.
func outdated(set workload.Workload, deployment *appsv1.Deployment) bool {
	theirs, present := set.Object.GetAnnotations()[workload.RevisionAnnotation], deployment.Annotations[workload.RevisionAnnotation]
	if theirs != "" && present != "" {
		return theirs != present
	}
	return kube.JSON(set.Template.Spec) != kube.JSON(deployment.Spec.Template.Spec)
}

// letGo is the change by which the rollout removes one of some pods, the first of which is in the way.
func letGo(d *Diagnosis, r *rollout, first *corev1.Pod, others []*corev1.Pod) Change {
	c := Change{Code: "MakeRolloutRoom", Cost: costSlip, Leavers: append([]*corev1.Pod{first}, others[:min(len(others), maxLeavers)]...)}
	if r.allowed >= r.needed {
		return c
	}
	update := map[string]any{"rollingUpdate": map[string]any{"maxUnavailable": r.needed}}
	c.Summary = "let the rollout make room, with maxUnavailable " + strconv.Itoa(r.needed)
	c.Commands = []kube.Command{kube.Kubectl(r.Namespace, "patch", "deployment", r.Name, "-p", kube.JSON(map[string]any{"spec": map[string]any{"strategy": update}}))}
	c.Data = fact.Data{"maxUnavailable": r.needed}
	c.Edits = []Edit{{d.Owner.Key, "spec.strategy.rollingUpdate", c.Data}}
	c.Effects = []string{fmt.Sprintf("A rollout then runs with as few as %d of its %s.", int(*r.Spec.Replicas)-r.needed, words.Count(int(*r.Spec.Replicas), "replica"))}
	return c
}

// makeRoom offers to get one of the pods in the way out of it: by waiting, if it is leaving, or through the rollout.
func (t *trial) makeRoom(inTheWay ...*corev1.Pod) []Change {
	r := rolloutOf(t.Diagnosis)
	for _, pod := range inTheWay {
		if pod.DeletionTimestamp != nil {
			return []Change{{Code: "WaitForPod", Data: fact.Data{"pod": kube.KeyOf(pod).String()},
				Summary: "wait for " + kube.KeyOf(pod).String() + " to finish terminating", Cost: costSlip, Manual: true, Leavers: []*corev1.Pod{pod}}}
		}
		if r != nil && r.allowed < r.needed && slices.Contains(r.old, pod) {
			return []Change{letGo(t.Diagnosis, r, pod, r.old)}
		}
	}
	return nil
}

// replaceSibling is for a rule that the fix takes out of the template, but that the running replicas still hold.
func (t *trial) replaceSibling(pod *corev1.Pod) []Change {
	r := rolloutOf(t.Diagnosis)
	if r == nil || !EditsTemplate(t.changes) || !slices.Contains(r.placed, pod) {
		return nil
	}
	c := letGo(t.Diagnosis, r, pod, r.placed)
	c.inRollout = true
	c.Effects = append(c.Effects, "The running replicas keep the old rule until they are replaced; after the first has gone, the scheduler may take five minutes to try again.")
	return []Change{c}
}

// deadlock words a rollout that cannot go on because its own old pods are in the way, or returns nil.
func deadlock(d *Diagnosis) *Cause {
	r := rolloutOf(d)
	if r == nil || len(r.old) == 0 || r.allowed >= r.needed || !Holds(d, []Change{{Leavers: r.old[:min(len(r.old), maxLeavers)]}}) {
		return nil
	}
	limit := r.Spec.Strategy.RollingUpdate.MaxUnavailable
	allowance := "maxUnavailable is " + limit.String()
	if limit != nil && limit.Type == intstr.String {
		allowance = fmt.Sprintf("maxUnavailable (%s of %d) rounds down to %d", limit, *r.Spec.Replicas, r.allowed)
	}
	return &Cause{
		RolloutDeadlock, fact.Data{"maxUnavailable": r.allowed, "needed": r.needed},
		"its rollout waits for itself, as it needs an old pod's place, but " + allowance + ", so none may go first",
	}
}

// StaleReplacement offers to delete a StatefulSet's pod that was made from a template which has since been mended.
func StaleReplacement(d *Diagnosis) (Change, bool) {
	set, _ := d.Owner.Object.(*appsv1.StatefulSet)
	revision := d.Pod.Labels[appsv1.ControllerRevisionHashLabelKey]
	if set == nil || d.Owner.Source != "" || revision == "" || set.Status.UpdateRevision == "" || revision == set.Status.UpdateRevision {
		return Change{}, false
	}
	w, _ := workload.Of(set)
	next, _ := w.Sample()
	if d.View.Admission.Admit(next) != nil {
		return Change{}, false
	}
	c := Change{
		Code: "RecreatePod", Summary: "delete the pod, so that it is made again from the present template", Cost: costSlip,
		Commands: []kube.Command{kube.Kubectl(d.Pod.Namespace, "delete", "pod", d.Pod.Name)},
		respawn: func(pod *corev1.Pod) {
			volumes := pod.Spec.Volumes // these name the claims of its own ordinal
			pod.Spec = *next.Spec.DeepCopy()
			pod.Spec.Volumes = volumes
		},
	}
	return c, Holds(d, []Change{c})
}
