package diagnose

import (
	"fmt"
	"slices"
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/berth/berth/internal/base/fact"
	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/base/words"
	"github.com/berth/berth/internal/cluster/workload"
	"github.com/berth/berth/internal/simulation"
	"github.com/berth/berth/internal/simulation/controllers"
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
	if theirs, present := controllers.RevisionOf(set.Object), controllers.RevisionOf(deployment); theirs > 0 && present > 0 {
		return theirs < present // a Deployment gets its new revision a moment after the ReplicaSet
	}
	return kube.JSON(set.Template.Spec) != kube.JSON(deployment.Spec.Template.Spec)
}

// letGo is the change by which the rollout removes one of some pods, the first of which is in the way.
func letGo(d *Diagnosis, r *rollout, first *corev1.Pod, others []*corev1.Pod) Change {
	c := Change{Code: "MakeRolloutRoom", Cost: CostSlip, Leavers: append([]*corev1.Pod{first}, others[:min(len(others), maxLeavers)]...)}
	if r.allowed >= r.needed {
		return c
	}
	return r.allow(c, r.needed)
}

// RolloutRoom lets the rollout that some changes start stop an old pod first, if it may not so far.
func RolloutRoom(d *Diagnosis, changes []Change) []Change {
	c, r := Change{Code: "MakeRolloutRoom", Cost: CostSlip}, rolloutOf(d)
	if r == nil || r.allowed > 0 || slices.ContainsFunc(changes, c.SameAdvice) {
		return nil
	}
	return []Change{r.allow(c, 1)}
}

func (r *rollout) allow(c Change, unavailable int) Change {
	update := map[string]any{"rollingUpdate": map[string]any{"maxUnavailable": unavailable}}
	c.Summary = "let the rollout stop an old pod first, with maxUnavailable " + strconv.Itoa(unavailable)
	c.Commands = []kube.Command{kube.Kubectl(r.Namespace, "patch", "deployment", r.Name, "-p", kube.JSON(map[string]any{"spec": map[string]any{"strategy": update}}))}
	c.Data = fact.Data{"maxUnavailable": unavailable}
	c.Edits = []Edit{{kube.KeyOf(r.Deployment), "spec.strategy.rollingUpdate", c.Data}}
	c.Effects = []string{fmt.Sprintf("Every rollout then runs with as few as %d of its %s.", int(*r.Spec.Replicas)-unavailable, words.Count(int(*r.Spec.Replicas), "replica"))}
	return c
}

// makeRoom offers to get one of the pods in the way out of it: by waiting, if it is leaving, or through the rollout.
func (t *trial) makeRoom(inTheWay ...*corev1.Pod) []Change {
	r := rolloutOf(t.Diagnosis)
	for _, pod := range inTheWay {
		if pod.DeletionTimestamp != nil {
			return []Change{t.awaitEnd(pod)}
		}
		const revision = appsv1.ControllerRevisionHashLabelKey
		if t.Owner.Kind == kube.DaemonSet && workload.OwnerOf(t.View, pod) == t.Owner.Key && pod.Labels[revision] != t.Pod.Labels[revision] && t.View.Get(kube.KeyOf(t.Pod)) != nil {
			return []Change{stopSurging(t.Diagnosis, pod)}
		}
		if r != nil && r.allowed < r.needed && slices.Contains(r.old, pod) {
			return []Change{letGo(t.Diagnosis, r, pod, r.old)}
		}
	}
	return nil
}

// stopSurging is for a DaemonSet whose new pod cannot start beside the old one.
func stopSurging(d *Diagnosis, old *corev1.Pod) Change {
	fields := fact.Data{"maxSurge": 0, "maxUnavailable": 1}
	patch := kube.JSON(fact.Data{"spec": fact.Data{"updateStrategy": fact.Data{"rollingUpdate": fields}}})
	return Change{
		Code: "MakeRolloutRoom", Summary: "let the rollout stop the old pod first, with maxSurge 0", Cost: CostSlip, Data: fields, Leavers: []*corev1.Pod{old},
		Commands: []kube.Command{kube.Kubectl(d.Owner.Namespace, "patch", d.Owner.TypeAndName(), "-p", patch)},
		Edits:    []Edit{{d.Owner.Key, "spec.updateStrategy.rollingUpdate", fields}}, Effects: []string{"In every rollout, each node is then without the daemon for a moment."},
	}
}

// WaitForPod is the change that only lets a Terminating pod go.
const WaitForPod fact.Code = "WaitForPod"

func (t *trial) awaitEnd(pod *corev1.Pod) Change {
	name := kube.KeyOf(pod).String()
	c := Change{Code: WaitForPod, Data: fact.Data{"pod": name}, Summary: "wait for " + name + " to finish terminating", Cost: CostSlip, Manual: true, Leavers: []*corev1.Pod{pod}}
	if simulation.Overdue(pod, t.View.ReadAt) {
		c.Code, c.Summary, c.Cost = "StopPod", "find out what keeps "+name+" Terminating, and let it go", CostPlain
		c.Leavers, c.Cluster, c.Inspect = nil, func(e *Draft) { e.Stop(pod) }, kube.Kubectl(pod.Namespace, "describe", "pod", pod.Name)
	}
	return c
}

// replaceSibling is for a rule that the fix takes out of the template, but that the running replicas still hold. A
// rollout may replace them, or else they are deleted.
func (t *trial) replaceSibling(pod *corev1.Pod) (remedies []Change) {
	if !EditsTemplate(t.changes) || t.Owner.Kind == kube.Pod || workload.KeyOf(t.View, pod) != t.Owner.Workload {
		return nil
	}
	const oldRule = "The running replicas keep the old rule until they are replaced."
	if r := rolloutOf(t.Diagnosis); r != nil {
		c := letGo(t.Diagnosis, r, pod, r.placed)
		c.inRollout, c.Effects = true, append(c.Effects, oldRule+" After the first has gone, the scheduler may take five minutes to try again.")
		remedies = append(remedies, c)
	}
	running := slices.DeleteFunc(workload.Pods(t.View, t.Owner.Workload), func(other *corev1.Pod) bool { return !kube.Placed(other) })
	_, remove := removing(running)
	c := Change{Code: "ReplaceReplicas", Summary: "replace its running replicas", Cost: CostUndo, Cluster: remove, Restarts: running, inRollout: true, Effects: []string{oldRule}}
	if t.Owner.Source != "" {
		c.Summary, c.Cost, c.Restarts = "", 0, nil // they are the manifest's own
	}
	return append(remedies, c)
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
		Code: RolloutDeadlock, Data: fact.Data{"maxUnavailable": r.allowed, "needed": r.needed},
		Clause: "its rollout is stuck. The new pod needs an old pod's place, but " + allowance,
	}
}

// UseRecreate has a Deployment stop its old pods before it starts new ones.
func UseRecreate(deployment kube.Key) Change {
	return Change{
		Code: "UseRecreate", Summary: "use the strategy Recreate, so that the old pod lets go of the disk first", Cost: CostPlain,
		Commands: []kube.Command{kube.Kubectl(deployment.Namespace, "patch", deployment.TypeAndName(), "-p", `{"spec":{"strategy":{"type":"Recreate","rollingUpdate":null}}}`)},
		Edits:    []Edit{{deployment, "spec", fact.Data{"strategy": fact.Data{"type": appsv1.RecreateDeploymentStrategyType}}}},
		Effects:  []string{"Every rollout then has a short outage."},
	}
}

// AllowUnhealthy lets pods that are not Ready be evicted in spite of a budget.
func AllowUnhealthy(budget kube.Key) Change {
	fields := fact.Data{"unhealthyPodEvictionPolicy": policyv1.AlwaysAllow}
	return Change{
		Code: "AllowUnhealthyEviction", Summary: "let pods that are not Ready be evicted, with unhealthyPodEvictionPolicy: AlwaysAllow", Cost: CostPlain,
		Commands: []kube.Command{kube.Kubectl(budget.Namespace, "patch", "pdb", budget.Name, "-p", kube.JSON(fact.Data{"spec": fields}))},
		Edits:    []Edit{{budget, "spec", fields}}, Effects: []string{"Their replacements are no healthier."},
	}
}
