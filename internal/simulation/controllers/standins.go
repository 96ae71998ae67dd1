package controllers

import (
	"cmp"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/base/undo"
	"github.com/berth/berth/internal/cluster/store"
	"github.com/berth/berth/internal/cluster/workload"
)

// StandIns acts for the owners that a dump has left out, and for those of a kind that has no controller here.
// It replaces each pod of theirs with a copy: a StatefulSet's under the same name and a DaemonSet's on the same
// node, once it is gone; any other as soon as it is told to stop.
type StandIns struct {
	podOwner
	// replicas has how many pods each such owner had at the start.
	replicas map[kube.Key]int32
	// vacancies has the pods to make, and waiting the vacancies that wait for a node to take its daemons again.
	vacancies undo.Map[kube.Key, *corev1.Pod]
	waiting   undo.Map[string, []kube.Key]
	// deleted has the owners and namespaces that were, so that their pods go for good.
	deleted undo.Map[kube.Key, bool]
}

func newStandIns(env Env) *StandIns {
	return &StandIns{
		newPodOwner(env, "stand-in"), map[kube.Key]int32{},
		undo.NewMap[kube.Key, *corev1.Pod](env.Journal), undo.NewMap[string, []kube.Key](env.Journal), undo.NewMap[kube.Key, bool](env.Journal),
	}
}

// Adopt takes on the pods whose owner nothing else acts for.
func (s *StandIns) Adopt() {
	for pod := range store.Each[*corev1.Pod](s) {
		owner, owned := kube.ControllerOf(pod)
		makesPods := replicates(owner) || owner.Kind == kube.StatefulSet || owner.Kind == kube.DaemonSet || owner.Kind == kube.Job
		if owned && !kube.Static(pod) && (!makesPods || s.Get(owner) == nil) {
			s.replicas[owner] += oneIf(kube.Active(pod))
		}
	}
}

// Replicas returns how many pods an owner is taken to want, and whether it is stood in for.
func (s *StandIns) Replicas(owner kube.Key) (int32, bool) {
	replicas, standsIn := s.replicas[owner]
	return replicas, standsIn
}

func (s *StandIns) actsFor(owner kube.Key) bool {
	_, standsIn := s.replicas[owner]
	return standsIn && !s.deleted.Get(owner) && !s.deleted.Get(kube.Key{Kind: kube.Namespace, Name: owner.Namespace})
}

// Observe implements [Controller].
func (s *StandIns) Observe(change store.Change) {
	if len(s.replicas) == 0 {
		return
	}
	if change.New == nil && (change.Key.Kind == kube.Namespace || s.actsFor(change.Key)) {
		s.deleted.Set(change.Key, true)
	}
	if change.Key.Kind == kube.Node {
		for _, key := range s.waiting.Get(change.Key.Name) {
			s.Soon(Task{Key: key})
		}
		s.waiting.Delete(change.Key.Name)
	}
	owner, concerned := s.observe(change, s.actsFor)
	before, after := store.Versions[*corev1.Pod](change)
	if !concerned || before == nil || cmp.Or(after, before).Status.Phase == corev1.PodSucceeded {
		return
	}
	vacated := kube.Active(before) && !kube.Active(after)
	if owner.Kind == kube.StatefulSet || owner.Kind == kube.DaemonSet {
		vacated = after == nil
	}
	if vacated {
		s.vacancies.Set(change.Key, successor(before, owner, TargetNode(before)))
		s.Soon(Task{Key: change.Key})
	}
}

// CopyDaemons gives a new node the daemons that are stood in for on another.
func (s *StandIns) CopyDaemons(from, to string) {
	for _, pod := range store.PodsOn(s, from) {
		if owner, _ := kube.ControllerOf(pod); owner.Kind == kube.DaemonSet && s.actsFor(owner) && kube.Active(pod) {
			key := kube.Key{Kind: kube.Pod, Namespace: pod.Namespace, Name: owner.Name + "@" + to}
			s.vacancies.Set(key, successor(pod, owner, to))
			s.Soon(Task{Key: key})
		}
	}
}

// Reconcile implements [Controller].
func (s *StandIns) Reconcile(task Task) {
	pod := s.vacancies.Get(task.Key)
	if pod == nil {
		return
	}
	owner, _ := kube.ControllerOf(pod)
	if s.deleted.Get(kube.Key{Kind: kube.Namespace, Name: owner.Namespace}) {
		s.vacancies.Delete(task.Key)
		return
	}
	if owner.Kind == kube.DaemonSet {
		d, node := daemon{spec: &pod.Spec}, TargetNode(pod)
		if start, _ := d.fits(store.Get[*corev1.Node](s, "", node)); !start {
			s.waiting.Set(node, append(s.waiting.Get(node), task.Key))
			return
		}
	}
	if !s.mayCreate(task, owner) {
		return
	}
	if err := s.Recreate(new(*pod)); err != nil {
		s.refused.Set(task, true)
		s.Record(Event{Object: pod, Related: pod, Warning: true, Source: s.source, Reason: FailedCreate, Message: "Error creating: " + err.Error(), Refusal: err})
	} else {
		s.vacancies.Delete(task.Key)
	}
}

func successor(pod *corev1.Pod, owner kube.Key, node string) *corev1.Pod {
	next := workload.Replacement(pod)
	switch owner.Kind {
	case kube.StatefulSet:
		next.Name = pod.Name
	case kube.DaemonSet:
		set := &appsv1.DaemonSet{Spec: appsv1.DaemonSetSpec{Template: corev1.PodTemplateSpec{Spec: next.Spec}}}
		next.Spec = workload.DaemonPod(set, "", node).Spec
	}
	return next
}

// ImpliedReplicaSets returns the ReplicaSets that must lie between the pods and the Deployments of a dump that has none of them.
func ImpliedReplicaSets(r store.Reader) []*appsv1.ReplicaSet {
	var sets []*appsv1.ReplicaSet
	byKey := map[kube.Key]*appsv1.ReplicaSet{}
	models, present := map[*appsv1.ReplicaSet]*corev1.Pod{}, map[*appsv1.Deployment]*appsv1.ReplicaSet{}
	for pod := range store.Each[*corev1.Pod](r) {
		owner, _ := kube.ControllerOf(pod)
		if owner.Kind != kube.ReplicaSet || r.Get(owner) != nil {
			continue
		}
		if byKey[owner] == nil {
			deployment, _ := r.Get(workload.KeyOf(r, pod)).(*appsv1.Deployment)
			if deployment == nil {
				continue
			}
			set, hash := workload.NewReplicaSet(deployment), pod.Labels[appsv1.DefaultDeploymentUniqueLabelKey]
			set.Name, set.UID, set.Spec.Replicas = owner.Name, metav1.GetControllerOfNoCopy(pod).UID, new(int32)
			set.CreationTimestamp = pod.CreationTimestamp
			for _, labels := range [...]map[string]string{set.Labels, set.Spec.Selector.MatchLabels, set.Spec.Template.Labels} {
				labels[appsv1.DefaultDeploymentUniqueLabelKey] = hash
			}
			byKey[owner], sets, models[set] = set, append(sets, set), pod
			older := set
			if present[deployment] == nil || likelierPresent(deployment, pod, models[present[deployment]]) {
				older, present[deployment] = present[deployment], set
			}
			if older != nil {
				older.Spec.Template.Spec = workload.Replacement(models[older]).Spec
				metav1.SetMetaDataAnnotation(&older.Spec.Template.ObjectMeta, "berth/implied-revision", older.Name) // it may differ in what was not read
			}
		}
		*byKey[owner].Spec.Replicas += oneIf(kube.Active(pod))
	}
	return sets
}

// likelierPresent reports which of two pods of different revisions is more likely made from a Deployment's present template.
func likelierPresent(deployment *appsv1.Deployment, pod, than *corev1.Pod) bool {
	hasImages := func(pod *corev1.Pod) bool {
		return !slices.ContainsFunc(deployment.Spec.Template.Spec.Containers, func(wanted corev1.Container) bool {
			return !slices.ContainsFunc(pod.Spec.Containers, func(c corev1.Container) bool { return c.Image == wanted.Image })
		})
	}
	if hasImages(pod) != hasImages(than) {
		return hasImages(pod)
	}
	return pod.CreationTimestamp.After(than.CreationTimestamp.Time) || pod.CreationTimestamp.Equal(&than.CreationTimestamp) && !kube.Ready(pod)
}
