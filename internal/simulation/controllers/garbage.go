package controllers

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/base/undo"
	"github.com/berth/berth/internal/cluster/store"
)

const (
	// podCollectorDelay is the mean wait for the collector of pods, which comes by every 20s.
	podCollectorDelay = 10 * time.Second
	// orphanQuarantine is about how long Kubernetes leaves the pods of a deleted node.
	orphanQuarantine = 40*time.Second + podCollectorDelay
)

// garbageCollector deletes what has lost its owner, and the pods that no kubelet will ever remove.
// An owner that was never there is not lost: the dump has left it out.
type garbageCollector struct {
	Env
	// departed has the objects whose dependents have yet to be looked at.
	departed undo.Map[kube.Key, kube.Object]
}

func newGarbageCollector(env Env) *garbageCollector {
	return &garbageCollector{env, undo.NewMap[kube.Key, kube.Object](env.Journal)}
}

func (g *garbageCollector) Observe(change store.Change) {
	task := Task{Key: change.Key}
	switch {
	case change.Key.Kind == kube.Node && change.New == nil:
		g.Cancel(task)
		g.After(task, orphanQuarantine)
	case change.Key.Kind == kube.Node:
		if OutOfService(change.New.(*corev1.Node)) {
			g.After(task, podCollectorDelay)
		}
	case change.New == nil:
		g.departed.Set(change.Key, change.Old)
		g.Soon(task)
	case change.Key.Kind == kube.Pod && change.New.GetDeletionTimestamp() != nil:
		if node := store.Get[*corev1.Node](g, "", change.New.(*corev1.Pod).Spec.NodeName); node != nil && OutOfService(node) {
			g.After(Task{Key: kube.KeyOf(node)}, podCollectorDelay)
		}
	}
}

func (g *garbageCollector) Resume() {
	for _, node := range store.Where(g, OutOfService) {
		g.After(Task{Key: kube.KeyOf(node)}, podCollectorDelay)
	}
}

// OutOfService reports whether someone has vouched that a node is off, so that its pods and disks may be taken from it.
func OutOfService(node *corev1.Node) bool {
	return !kube.NodeReady(node) && slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.Key == corev1.TaintNodeOutOfService })
}

func (g *garbageCollector) Reconcile(task Task) {
	if task.Kind == kube.Node {
		g.clearNode(task.Name)
		return
	}
	owner := g.departed.Get(task.Key)
	g.departed.Delete(task.Key)
	for _, dependent := range slices.Collect(store.Dependents(g, task.Key)) {
		if left := otherOwners(dependent, owner); len(left) == 0 {
			g.Delete(kube.KeyOf(dependent), nil)
		} else if len(left) < len(dependent.GetOwnerReferences()) {
			g.Put(withOwners(dependent, left))
		}
	}
}

func (g *garbageCollector) clearNode(name string) {
	node, now := store.Get[*corev1.Node](g, "", name), new(int64(0))
	for _, pod := range store.PodsOn(g, name) {
		if node == nil {
			Disrupt(g, pod, ByPodGC, "PodGC: node no longer exists", now)
		} else if OutOfService(node) && pod.DeletionTimestamp != nil {
			g.Delete(kube.KeyOf(pod), now)
		}
	}
}

// Orphan frees an object's dependents, so that they outlive it.
func Orphan(api API, owner kube.Object) {
	keepPresentRevision(api, owner) // by which its successor knows the pods to be up to date
	for _, dependent := range slices.Collect(store.Dependents(api, kube.KeyOf(owner))) {
		api.Put(withOwners(dependent, otherOwners(dependent, owner)))
	}
}

func otherOwners(dependent, owner kube.Object) []metav1.OwnerReference {
	return slices.DeleteFunc(slices.Clone(dependent.GetOwnerReferences()), func(ref metav1.OwnerReference) bool {
		return kube.OwnerKey(dependent.GetNamespace(), &ref) == kube.KeyOf(owner) && kube.RefersTo(&ref, owner)
	})
}

func withOwners[T kube.Object](obj T, owners []metav1.OwnerReference) T {
	obj = obj.DeepCopyObject().(T)
	obj.SetOwnerReferences(owners)
	return obj
}
