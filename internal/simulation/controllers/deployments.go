package controllers

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/utils/ptr"

	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/base/undo"
	"github.com/berth/berth/internal/cluster/store"
	"github.com/berth/berth/internal/cluster/workload"
)

const (
	deploymentSource = "deployment-controller"
)

// deployments moves pods from a Deployment's old ReplicaSets to the one for its template. It acts for custom workloads too.
type deployments struct {
	podOwner
	// current names that ReplicaSet once it is known. An empty name says that the template has changed since.
	// With no entry, the Deployment is at rest: its newest ReplicaSet is the one, whatever a dump has left out of it.
	current undo.Map[kube.Key, string]
	// rescaled has the Deployments whose replicas have changed, with the most pods that they could have before.
	rescaled undo.Map[kube.Key, int32]
	// takenOver has the custom workloads that a step has changed, as they were at first. Until then their pods are left alone.
	takenOver undo.Map[kube.Key, kube.Object]
	// deleted has each Deployment's ReplicaSet that went last. One with the same template gets the same hash.
	deleted undo.Map[kube.Key, *appsv1.ReplicaSet]
}

// yetToBeMade is no name. It says that a dump has no ReplicaSet for a Deployment's template.
const yetToBeMade = "-"

func newDeployments(env Env) *deployments {
	d := &deployments{
		newPodOwner(env, deploymentSource), undo.NewMap[kube.Key, string](env.Journal), undo.NewMap[kube.Key, int32](env.Journal),
		undo.NewMap[kube.Key, kube.Object](env.Journal), undo.NewMap[kube.Key, *appsv1.ReplicaSet](env.Journal),
	}
	for deployment := range store.Each[*appsv1.Deployment](env) {
		if name := nextReplicaSet(env, deployment); name != "" {
			d.current.Set(kube.KeyOf(deployment), name)
		}
	}
	return d
}

// nextReplicaSet is for a dump's Deployment that has yet to take up its template, although its status may look at rest:
// its ReplicaSet was refused, or it recreates and waits for the old pods to go. It is empty for any other.
// It is asked before any step, as one that scales the Deployment up from 0 would leave the same picture.
func nextReplicaSet(r store.Reader, deployment *appsv1.Deployment) string {
	if workload.DeploymentCondition(deployment, appsv1.DeploymentProgressing).Reason == rolloutRefused {
		return yetToBeMade
	}
	if deployment.Spec.Strategy.Type != appsv1.RecreateDeploymentStrategyType || deployment.Spec.Paused || workload.Replicas(deployment) == 0 {
		return ""
	}
	name := ""
	for _, set := range Controlled[*appsv1.ReplicaSet](r, deployment) {
		switch {
		case workload.Replicas(set) > 0:
			return ""
		case SameTemplate(deployment, set) && len(Controlled[*corev1.Pod](r, set)) == 0:
			name = set.Name
		case name == "":
			name = yetToBeMade
		}
	}
	return name
}

func (d *deployments) Resume() {
	for _, deployment := range store.Where(d, func(deployment *appsv1.Deployment) bool {
		c := workload.DeploymentCondition(deployment, appsv1.DeploymentProgressing)
		return (c.Type != "" && c.Reason != rolloutDone || d.current.Get(kube.KeyOf(deployment)) != "") && !deployment.Spec.Paused
	}) {
		if len(Controlled[*appsv1.ReplicaSet](d, deployment)) > 0 {
			d.Soon(Task{Key: kube.KeyOf(deployment)})
		}
	}
}

func (d *deployments) Observe(change store.Change) {
	switch change.Key.Kind {
	case kube.Deployment:
		d.observeSpec(change)
	case kube.ReplicaSet:
		d.wakeOwnerOf(cmp.Or(change.New, change.Old))
		if set, _ := change.Old.(*appsv1.ReplicaSet); change.New == nil && workload.Replicas(set) > 0 {
			owner, _ := kube.ControllerOf(set)
			d.deleted.Set(owner, set)
		}
	case kube.ResourceQuota:
		d.retryRefused(change)
	case kube.Pod:
		// A Recreate rollout waits for the old pods to be gone, which no ReplicaSet's status shows.
		if change.New == nil {
			if owner, _ := kube.ControllerOf(change.Old); owner.Kind == kube.ReplicaSet && d.Get(owner) != nil && workload.Replicas(d.Get(owner)) == 0 {
				d.wakeOwnerOf(d.Get(owner))
			}
		}
	default:
		if _, isCustom := cmp.Or(change.New, change.Old).(*unstructured.Unstructured); isCustom && workload.AsDeployment(cmp.Or(change.New, change.Old)) != nil {
			if specChanged(change) && d.takenOver.Get(change.Key) == nil {
				d.takenOver.Set(change.Key, cmp.Or(change.Old, change.New))
			}
			d.observeSpec(change)
		}
	}
}

func (d *deployments) observeSpec(change store.Change) {
	before, after := workload.AsDeployment(change.Old), workload.AsDeployment(change.New)
	if after == nil {
		d.current.Delete(change.Key)
		d.rescaled.Delete(change.Key)
		d.takenOver.Delete(change.Key)
		d.Cancel(Task{Key: change.Key})
	} else if specChanged(change) {
		if TemplateChanged(change) {
			d.current.Set(change.Key, "")
		}
		if before != nil && workload.Replicas(before) != workload.Replicas(after) {
			surge, _ := workload.RollingLimits(before)
			d.rescaled.Set(change.Key, workload.Replicas(before)+surge)
		}
		d.Soon(Task{Key: change.Key})
	}
}

func (d *deployments) wakeOwnerOf(set kube.Object) {
	if owner, _ := kube.ControllerOf(set); owner.Kind == kube.Deployment || d.takenOver.Get(owner) != nil {
		d.Soon(Task{Key: owner})
	}
}

// rollout is a Deployment's ReplicaSets at one moment, the oldest first.
type rollout struct {
	*appsv1.Deployment
	// object is the Deployment, or the custom workload that it stands for.
	object kube.Object
	sets   []*generation
	// latest is the one for the present template, or nil.
	latest *generation
}

// generation is a ReplicaSet with its pods counted, since the status in a dump cannot be relied on.
type generation struct {
	*appsv1.ReplicaSet
	wanted, active, ready, available, running int32
}

func (r *rollout) sum(measure func(*generation) int32) (total int32) {
	for _, set := range r.sets {
		total += measure(set)
	}
	return total
}

func (r *rollout) wanted() int32    { return r.sum(func(g *generation) int32 { return g.wanted }) }
func (r *rollout) available() int32 { return r.sum(func(g *generation) int32 { return g.available }) }

func (r *rollout) old() []*generation {
	return slices.DeleteFunc(slices.Clone(r.sets), func(g *generation) bool { return g == r.latest })
}

func (d *deployments) Reconcile(task Task) {
	deployment := workload.AsDeployment(d.Get(task.Key))
	if deployment == nil {
		return
	}
	if custom := d.takenOver.Get(task.Key); custom != nil {
		d.gatherPods(custom)
	}
	r := d.survey(task, deployment)
	// Each move changes a ReplicaSet, which brings the Deployment up again once its pods have followed.
	switch before, rescaled := d.rescaled.Lookup(task.Key); {
	case rescaled:
		d.rescaled.Delete(task.Key)
		d.rescale(r, before)
		d.Soon(task)
	case deployment.Spec.Paused:
		if r.wanted() == 0 && len(r.sets) > 0 { // it is still scaled, if need be from its newest ReplicaSet
			d.resize(r, cmp.Or(r.latest, r.sets[len(r.sets)-1]), workload.Replicas(deployment))
		}
	case deployment.Spec.Strategy.Type == appsv1.RecreateDeploymentStrategyType:
		d.recreate(r)
	default:
		d.roll(r)
	}
	d.writeStatus(task, r)
}

func (d *deployments) survey(task Task, deployment *appsv1.Deployment) *rollout {
	w, _ := workload.OfAny(d.Get(task.Key))
	sets := Controlled[*appsv1.ReplicaSet](d, w.Object)
	if w.Kind == kube.Deployment { // whether a custom controller adopts and releases by labels is not known
		sets = claim[*appsv1.ReplicaSet](d, w)
	}
	slices.SortFunc(sets, byAge)
	r := &rollout{Deployment: deployment, object: w.Object}
	for _, set := range sets {
		g := &generation{ReplicaSet: set, wanted: workload.Replicas(set)}
		for _, pod := range Controlled[*corev1.Pod](d, set) {
			g.active += oneIf(kube.Active(pod))
			g.ready += oneIf(kube.Ready(pod))
			g.available += oneIf(d.available(task, pod, deployment.Spec.MinReadySeconds))
			g.running += oneIf(!kube.Finished(pod))
		}
		r.sets = append(r.sets, g)
	}
	name, touched := d.current.Lookup(task.Key)
	at := slices.IndexFunc(sets, func(set *appsv1.ReplicaSet) bool { return set.Name == name })
	if at >= 0 {
		r.latest = r.sets[at]
		return r
	}
	if name == yetToBeMade {
		return r
	}
	r.latest = r.findLatest(touched)
	if r.latest == nil && !touched && len(sets) > 0 {
		d.current.Set(task.Key, yetToBeMade) // the status will no longer show it once the old pods are gone
	} else if r.latest != nil {
		d.current.Set(task.Key, r.latest.Name)
		if touched { // rolled back to
			r.latest.ReplicaSet = new(*r.latest.ReplicaSet)
			r.annotate(r.latest.ReplicaSet)
			d.Put(r.latest.ReplicaSet)
		}
	}
	return r
}

// findLatest returns the ReplicaSet for the Deployment's template, or nil if that has yet to be made. A dump may have left
// out fields, so until the template is touched, the status and the revisions say more than the templates do.
func (r *rollout) findLatest(touched bool) *generation {
	progress := workload.DeploymentCondition(r.Deployment, appsv1.DeploymentProgressing)
	noneUpdated := r.Status.ObservedGeneration > 0 && (r.Status.Replicas > 0 || progress.Reason == rolloutPaused) && r.Status.UpdatedReplicas == 0 && r.object == kube.Object(r.Deployment)
	candidates := slices.DeleteFunc(slices.Clone(r.sets), func(g *generation) bool {
		return (touched || noneUpdated) && !SameTemplate(r.Deployment, g.ReplicaSet) || !touched && noneUpdated && g.ready > 0
	})
	if len(candidates) == 0 {
		return nil
	}
	return slices.MaxFunc(candidates, func(a, b *generation) int {
		return cmp.Or(cmp.Compare(RevisionOf(a), RevisionOf(b)), cmp.Compare(min(a.wanted, 1), min(b.wanted, 1)),
			cmp.Compare(oneIf(SameTemplate(r.Deployment, a.ReplicaSet)), oneIf(SameTemplate(r.Deployment, b.ReplicaSet))), byAge(a, b))
	})
}

// gatherPods puts a ReplicaSet between a custom workload and the pods that it owns itself, so that they can be rolled.
func (d *deployments) gatherPods(custom kube.Object) {
	pods := slices.DeleteFunc(Controlled[*corev1.Pod](d, custom), func(pod *corev1.Pod) bool { return !kube.Active(pod) })
	if len(pods) == 0 {
		return
	}
	deployment := workload.AsDeployment(custom)
	set := workload.NewReplicaSet(deployment)
	set.OwnerReferences, set.Spec.Selector, set.Spec.Replicas = workload.ControlledBy(custom), deployment.Spec.Selector, new(int32(len(pods)))
	if d.Create(set) == nil {
		for _, pod := range pods {
			d.Put(withOwners(pod, workload.ControlledBy(set)))
		}
	}
}

// SameTemplate reports whether a ReplicaSet is the one for a Deployment's template.
func SameTemplate(deployment *appsv1.Deployment, set *appsv1.ReplicaSet) bool {
	ours, theirs := deployment.Spec.Template, set.Spec.Template
	ours.Labels, theirs.Labels = maps.Clone(ours.Labels), maps.Clone(theirs.Labels)
	delete(ours.Labels, appsv1.DefaultDeploymentUniqueLabelKey)
	delete(theirs.Labels, appsv1.DefaultDeploymentUniqueLabelKey)
	return equality.Semantic.DeepEqual(&ours, &theirs)
}

// RevisionOf returns the revision of a Deployment or a ReplicaSet.
func RevisionOf(set kube.Object) int {
	revision, _ := strconv.Atoi(set.GetAnnotations()[workload.RevisionAnnotation]) // 0 if there is none
	return revision
}

// annotate gives the latest ReplicaSet the next revision, and the Deployment's annotations.
func (r *rollout) annotate(set *appsv1.ReplicaSet) {
	revision := max(1, RevisionOf(set))
	for _, g := range r.old() {
		revision = max(revision, RevisionOf(g)+1)
	}
	annotations := map[string]string{}
	maps.Copy(annotations, set.Annotations)
	maps.Copy(annotations, r.Annotations)
	delete(annotations, corev1.LastAppliedConfigAnnotation)
	annotations[workload.RevisionAnnotation] = strconv.Itoa(revision)
	set.Annotations = annotations
}

func (d *deployments) createLatest(r *rollout) bool {
	set, task := workload.NewReplicaSet(r.Deployment), Task{Key: kube.KeyOf(r.object)}
	// A ReplicaSet from a snapshot lacks fields, so the very template that it was named for can seem another.
	for salted := new(*r.Deployment); d.Get(kube.KeyOf(set)) != nil; set = workload.NewReplicaSet(salted) {
		salted.Status.CollisionCount = new(ptr.Deref(salted.Status.CollisionCount, 0) + 1)
	}
	if old := d.deleted.Get(task.Key); old != nil && SameTemplate(r.Deployment, old) {
		set.Name, set.Labels, set.Spec = old.Name, old.Labels, *old.Spec.DeepCopy()
	}
	set.OwnerReferences, set.Spec.Replicas = workload.ControlledBy(r.object), new(int32(0))
	if d.deleted.Get(task.Key) != nil && len(r.sets) == 0 {
		*set.Spec.Replicas = workload.Replicas(r.Deployment) // or it would let go of the pods that it adopts
	}
	r.annotate(set)
	if err := d.Create(set); err != nil {
		d.refused.Set(task, true)
		d.Record(Event{Object: r.object, Warning: true, Source: deploymentSource, Reason: FailedCreate, Message: err.Error(), Refusal: err})
		return false
	}
	r.latest = &generation{ReplicaSet: set, wanted: *set.Spec.Replicas}
	r.sets = append(r.sets, r.latest)
	d.current.Set(kube.KeyOf(r.object), set.Name)
	return true
}

func (d *deployments) resize(r *rollout, g *generation, replicas int32) {
	if replicas == g.wanted {
		return
	}
	direction := "up"
	if replicas < g.wanted {
		direction = "down"
	}
	d.Record(Event{
		Object: r.object, Source: deploymentSource, Reason: "ScalingReplicaSet",
		Message: fmt.Sprintf("Scaled %s replica set %s from %d to %d", direction, g.Name, g.wanted, replicas),
	})
	g.ReplicaSet, g.wanted = new(*g.ReplicaSet), replicas
	g.Spec.Replicas, g.Spec.MinReadySeconds = &replicas, r.Spec.MinReadySeconds
	g.Generation++
	d.Put(g.ReplicaSet)
}

func (d *deployments) dropHistory(r *rollout) {
	old := r.old()
	slices.SortStableFunc(old, func(a, b *generation) int { return cmp.Compare(RevisionOf(a), RevisionOf(b)) })
	for _, g := range old[:max(0, len(old)-max(0, int(ptr.Deref(r.Spec.RevisionHistoryLimit, math.MaxInt32))))] {
		if g.wanted == 0 && g.active == 0 {
			d.Delete(kube.KeyOf(g.ReplicaSet), nil)
		}
	}
}
