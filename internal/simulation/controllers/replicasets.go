package controllers

import (
	"cmp"
	"math/bits"
	"slices"
	"strconv"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/base/undo"
	"github.com/berth/berth/internal/cluster/store"
	"github.com/berth/berth/internal/cluster/workload"
)

// replicaSets keeps ReplicaSets and ReplicationControllers at their number of pods.
type replicaSets struct {
	podOwner
	// models has an admitted pod of each set, which further ones are copies of. Each says what it
	// was made from, so the journal need not know them, and they outlast a what-if.
	models map[kube.Key]model
	// admission stands for the objects that admission goes by. It is another after each change to them.
	admission *store.Change
}

type model struct {
	pod       *corev1.Pod
	template  *corev1.Container
	admission *store.Change
}

func newReplicaSets(env Env) *replicaSets {
	return &replicaSets{podOwner: newPodOwner(env, "replicaset-controller"), models: map[kube.Key]model{}}
}

func replicates(key kube.Key) bool {
	return key.Kind == kube.ReplicaSet || key.Kind == kube.ReplicationController
}

func (r *replicaSets) Resume() {
	for _, set := range store.Where(r, func(set *appsv1.ReplicaSet) bool {
		return set.Status.ObservedGeneration > 0 && set.Status.Replicas != workload.Replicas(set)
	}) {
		r.Soon(Task{Key: kube.KeyOf(set)})
	}
}

// offer tells the sets whose selector matches a pod that has no controller.
func (r *replicaSets) offer(orphan *corev1.Pod) {
	for _, kind := range [...]kube.Kind{kube.ReplicaSet, kube.ReplicationController} {
		for obj := range r.List(kind, orphan.Namespace) {
			if w, _ := workload.Of(obj); kube.SelectsLabels(w.Selector, orphan.Labels) {
				r.Soon(Task{Key: w.Key})
			}
		}
	}
}

func (r *replicaSets) Observe(change store.Change) {
	if before, after := store.Versions[*corev1.Pod](change); after != nil && len(after.OwnerReferences) == 0 && len(after.Labels) > 0 &&
		(before == nil || len(before.OwnerReferences) > 0 || relabelled(before, after)) {
		r.offer(after)
	}
	switch owner, concerned := r.observe(change, replicates); {
	case concerned:
		r.Soon(Task{Key: owner})
	case replicates(change.Key) && specChanged(change):
		r.Soon(Task{Key: change.Key})
	case replicates(change.Key) && change.New == nil:
		delete(r.models, change.Key)
	case shapesPods(change.Key.Kind):
		undo.Assign(r.Journal, &r.admission, new(change))
	}
}

func (r *replicaSets) addPod(task Task, w workload.Workload) (*corev1.Pod, error) {
	// Only a user's change to a set copies its template.
	var template *corev1.Container
	if containers := w.Template.Spec.Containers; len(containers) > 0 {
		template = &containers[0]
	}
	if m := r.models[task.Key]; m.pod != nil && m.template == template && m.admission == r.admission && m.pod.OwnerReferences[0].UID == w.Object.GetUID() {
		pod := new(*m.pod)
		pod.Name, pod.UID = "", ""
		return pod, r.created(task, w.Object, pod, r.Recreate(pod))
	}
	pod := w.NewPod("")
	err := r.create(task, w.Object, pod)
	if err == nil {
		r.models[task.Key] = model{pod, template, r.admission}
	}
	return pod, err
}

func (r *replicaSets) Reconcile(task Task) {
	w, exists := workload.Of(r.Get(task.Key))
	if !exists {
		return
	}
	pods := slices.DeleteFunc(claim[*corev1.Pod](r, w), func(pod *corev1.Pod) bool { return !kube.Active(pod) })
	var refusal error
	surplus := min(len(pods)-int(max(0, w.Replicas)), r.burst())
	if surplus > 0 {
		r.sortForDeletion(w.Object, pods)
		for _, pod := range pods[:surplus] {
			r.remove(w.Object, pod)
		}
		pods = pods[surplus:]
	} else if surplus < 0 && r.mayCreate(task, task.Key) {
		for left := min(-surplus, r.burst()); left > 0 && refusal == nil; left-- {
			var pod *corev1.Pod
			if pod, refusal = r.addPod(task, w); refusal == nil {
				pods = append(pods, pod)
			}
		}
	}
	r.Cancel(task) // it has seen its own writes
	if len(pods) > int(max(0, w.Replicas)) || len(pods) < int(w.Replicas) && refusal == nil && r.mayCreate(task, task.Key) {
		r.Soon(task)
	}
	r.writeStatus(task, w.Object, pods, refusal)
}

func (r *replicaSets) writeStatus(task Task, obj kube.Object, pods []*corev1.Pod, refusal error) {
	total, ready := int32(len(pods)), count(pods, kube.Ready)
	available := func(minReadySeconds int32) int32 {
		return count(pods, func(pod *corev1.Pod) bool { return r.available(task, pod, minReadySeconds) })
	}
	switch o := obj.(type) {
	case *appsv1.ReplicaSet:
		old, status := &o.Status, appsv1.ReplicaSetStatus{
			Replicas: total, FullyLabeledReplicas: total, ReadyReplicas: ready,
			AvailableReplicas: available(o.Spec.MinReadySeconds), ObservedGeneration: o.Generation,
		}
		if refusal != nil && store.TerminatingNamespace(r, o.Namespace) == nil {
			status.Conditions = []appsv1.ReplicaSetCondition{{
				Type: appsv1.ReplicaSetReplicaFailure, Status: corev1.ConditionTrue, LastTransitionTime: metav1.NewTime(r.Now()),
				Reason: FailedCreate, Message: refusal.Error(),
			}}
		}
		if old.Replicas != total || old.ReadyReplicas != ready || old.AvailableReplicas != status.AvailableReplicas ||
			old.ObservedGeneration != o.Generation || len(old.Conditions) != len(status.Conditions) {
			o = new(*o)
			o.Status = status
			r.Put(o)
		}
	case *corev1.ReplicationController:
		o = new(*o)
		o.Status = corev1.ReplicationControllerStatus{
			Replicas: total, FullyLabeledReplicas: total, ReadyReplicas: ready,
			AvailableReplicas: available(o.Spec.MinReadySeconds), ObservedGeneration: o.Generation,
		}
		r.Put(o)
	}
}

// sortForDeletion puts first the pods that Kubernetes gives up first: those that
// have come least far, the cheapest, those on crowded nodes, the youngest.
func (r *replicaSets) sortForDeletion(owner kube.Object, pods []*corev1.Pod) {
	related := pods
	if above, owned := kube.ControllerOf(owner); owned {
		related = nil
		for sibling := range store.Dependents(r, above) {
			related = append(related, Controlled[*corev1.Pod](r, sibling)...)
		}
	}
	crowd := map[string]int32{}
	for _, pod := range related {
		crowd[pod.Spec.NodeName] += oneIf(kube.Active(pod))
	}
	progress := func(pod *corev1.Pod) int32 {
		return oneIf(pod.Spec.NodeName != "") + oneIf(pod.Status.Phase == corev1.PodRunning || kube.Ready(pod)) + oneIf(kube.Ready(pod))
	}
	cost := func(pod *corev1.Pod) int {
		text, set := pod.Annotations[corev1.PodDeletionCost]
		if !set {
			return 0
		}
		value, _ := strconv.Atoi(text) // Kubernetes takes a malformed one as 0, too
		return value
	}
	slices.SortFunc(pods, func(a, b *corev1.Pod) int {
		return cmp.Or(cmp.Compare(progress(a), progress(b)), cmp.Compare(cost(a), cost(b)),
			cmp.Compare(crowd[b.Spec.NodeName], crowd[a.Spec.NodeName]), r.byRoughAge(a, b, readySince),
			cmp.Compare(restarts(b), restarts(a)), r.byRoughAge(a, b, func(pod *corev1.Pod) time.Time { return pod.CreationTimestamp.Time }), byAge(b, a))
	})
}

// byRoughAge puts the younger pod first. Ages within the same power of two count as equal, and then the UID decides.
func (r *replicaSets) byRoughAge(a, b *corev1.Pod, since func(*corev1.Pod) time.Time) int {
	if since(a).Equal(since(b)) || since(a).IsZero() || since(b).IsZero() {
		return 0
	}
	magnitude := func(pod *corev1.Pod) int { return bits.Len64(uint64(max(r.Now().Sub(since(pod)), 0))) }
	return cmp.Or(cmp.Compare(magnitude(a), magnitude(b)), cmp.Compare(a.UID, b.UID))
}

func readySince(pod *corev1.Pod) time.Time {
	if c := kube.Condition(pod, corev1.PodReady); c != nil && c.Status == corev1.ConditionTrue {
		return c.LastTransitionTime.Time
	}
	return time.Time{}
}

func restarts(pod *corev1.Pod) (most int32) {
	for _, status := range pod.Status.ContainerStatuses {
		most = max(most, status.RestartCount)
	}
	return most
}
