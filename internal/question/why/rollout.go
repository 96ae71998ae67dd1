package why

import (
	"fmt"
	"slices"
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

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

// rollout returns nil unless the pod belongs to a Deployment that updates by rolling.
func (d *diagnosis) rollout() *rollout {
	deployment, _ := d.owner.object.(*appsv1.Deployment)
	if deployment == nil || d.owner.source != "" || deployment.Spec.Strategy.RollingUpdate == nil || deployment.Spec.Replicas == nil {
		return nil
	}
	_, unavailable := workload.RollingLimits(deployment)
	r := &rollout{Deployment: deployment, allowed: int(unavailable), needed: int(workload.Replicas(deployment)) + 1}
	const revision = appsv1.DefaultDeploymentUniqueLabelKey
	for _, pod := range d.owners().Pods(d.owner.Ref) {
		if !kube.Placed(pod) {
			continue
		}
		isOld := pod.Labels[revision] != d.pod.Labels[revision]
		if r.placed = append(r.placed, pod); isOld {
			r.old = append(r.old, pod)
		}
		// An old pod that is not Ready is the first to go, so it holds nothing up.
		if isOld || kube.Ready(pod) {
			r.needed--
		}
	}
	// If the pending pod is itself of an old revision, the rollout is not waiting for it.
	if set, seen := d.owners().Owner(d.pod); seen && !sameSpec(set.Template, &deployment.Spec.Template) {
		r.old = nil
	}
	r.needed = max(min(r.needed, int(workload.Replicas(deployment))), 1)
	return r
}

func sameSpec(a, b *corev1.PodTemplateSpec) bool {
	return compactJSON(a.Spec) == compactJSON(b.Spec)
}

// letGo is the change by which the rollout removes one of some pods, the first of which is in the way.
func (d *diagnosis) letGo(r *rollout, first *corev1.Pod, others []*corev1.Pod) change {
	c := change{kind: "make room", cost: costSlip, leavers: append([]*corev1.Pod{first}, others[:min(len(others), maxLeavers)]...)}
	if r.allowed >= r.needed {
		return c
	}
	update := map[string]any{"rollingUpdate": map[string]any{"maxUnavailable": r.needed}}
	c.summary = "let the rollout make room, with maxUnavailable " + strconv.Itoa(r.needed)
	c.commands = []string{d.kubectl(r.Namespace, "patch", "deployment", r.Name, "-p", compactJSON(map[string]any{"spec": map[string]any{"strategy": update}}))}
	c.edits = []Edit{{d.owner.String(), "spec.strategy.rollingUpdate", toYAML(update["rollingUpdate"])}}
	c.effects = []string{fmt.Sprintf("A rollout then runs with as few as %d of its %s.", int(*r.Spec.Replicas)-r.needed, words.Count(int(*r.Spec.Replicas), "replica"))}
	return c
}

// makeRoom offers to get one of the pods in the way out of it: by waiting, if it is leaving, or through the rollout.
func (t *trial) makeRoom(inTheWay ...*corev1.Pod) []change {
	r := t.rollout()
	for _, pod := range inTheWay {
		if pod.DeletionTimestamp != nil {
			return []change{{kind: "wait", summary: "wait for " + qualified(pod) + " to finish terminating", cost: costSlip, manual: true, leavers: []*corev1.Pod{pod}}}
		}
		if r != nil && r.allowed < r.needed && slices.Contains(r.old, pod) {
			return []change{t.letGo(r, pod, r.old)}
		}
	}
	return nil
}

// replaceSibling is for a rule that the fix takes out of the template, but that the running replicas still hold.
func (t *trial) replaceSibling(pod *corev1.Pod) []change {
	r := t.rollout()
	if r == nil || !editsTemplate(t.changes) || !slices.Contains(r.placed, pod) {
		return nil
	}
	c := t.letGo(r, pod, r.placed)
	c.inRollout = true
	c.effects = append(c.effects, "The running replicas keep the old rule until they are replaced; after the first has gone, the scheduler may take five minutes to try again.")
	return []change{c}
}

// deadlock words a rollout that cannot go on because its own old pods are in the way, or returns nothing.
func (d *diagnosis) deadlock() string {
	r := d.rollout()
	if r == nil || len(r.old) == 0 || r.allowed >= r.needed || !d.holds([]change{{leavers: r.old[:min(len(r.old), maxLeavers)]}}) {
		return ""
	}
	limit := r.Spec.Strategy.RollingUpdate.MaxUnavailable
	allowance := "maxUnavailable is " + limit.String()
	if limit != nil && limit.Type == intstr.String {
		allowance = fmt.Sprintf("maxUnavailable (%s of %d) rounds down to %d", limit, *r.Spec.Replicas, r.allowed)
	}
	return "its rollout waits for itself, as it needs an old pod's place, but " + allowance + ", so none may go first"
}

// staleReplacement offers to delete a StatefulSet's pod that was made from a template which has since been mended.
func (d *diagnosis) staleReplacement() (change, bool) {
	set, _ := d.owner.object.(*appsv1.StatefulSet)
	revision := d.pod.Labels[appsv1.ControllerRevisionHashLabelKey]
	if set == nil || d.owner.source != "" || revision == "" || set.Status.UpdateRevision == "" || revision == set.Status.UpdateRevision {
		return change{}, false
	}
	w, _ := d.owners().Find(d.owner.Ref)
	next, _ := w.Sample()
	if d.admit(next) != nil {
		return change{}, false
	}
	c := change{
		kind: "respawn", summary: "delete the pod, so that it is made again from the present template", cost: costSlip,
		commands: []string{d.kubectl(d.pod.Namespace, "delete", "pod", d.pod.Name)},
		respawn: func(pod *corev1.Pod) {
			volumes := pod.Spec.Volumes // these name the claims of its own ordinal
			pod.Spec = *next.Spec.DeepCopy()
			pod.Spec.Volumes = volumes
		},
	}
	return c, d.holds([]change{c})
}
