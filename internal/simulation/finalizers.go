package simulation

import (
	"slices"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/internal/cluster/store"
	"github.com/berth/berth/internal/simulation/controllers"
)

// Overdue reports whether an object should have been gone for so long that it must be stuck on something.
func Overdue(obj metav1.Object, now time.Time) bool {
	return obj.GetDeletionTimestamp() != nil && now.Sub(obj.GetDeletionTimestamp().Time) >= time.Minute
}

// awaitsNoKubelet is true of a deleted pod that its kubelet has given up, or that was deleted by force.
func awaitsNoKubelet(pod *corev1.Pod) bool {
	return pod.DeletionTimestamp != nil && ptr.Equal(pod.DeletionGracePeriodSeconds, new(int64(0)))
}

// HeldByFinalizers reports whether nothing else keeps an overdue pod, whatever becomes of its node. A Job's own is played.
func HeldByFinalizers(pod *corev1.Pod, now time.Time) bool {
	return Overdue(pod, now) && awaitsNoKubelet(pod) && slices.ContainsFunc(pod.Finalizers, func(f string) bool { return f != batchv1.JobTrackingFinalizer })
}

func stuckFinalizers(view *cluster.View) sets.Set[string] {
	stuck := sets.New[string]()
	for pod := range store.Each[*corev1.Pod](view) {
		if HeldByFinalizers(pod, view.ReadAt) || Overdue(pod, view.ReadAt) && Alive(store.Get[*corev1.Node](view, "", pod.Spec.NodeName)) {
			stuck.Insert(pod.Finalizers...)
		}
	}
	return stuck
}

// claimProtection is the finalizer that keeps a claim while a pod uses it, which is played.
const claimProtection = "kubernetes.io/pvc-protection"

// StuckFromTheStart reports whether something that is not played had been keeping an object when the cluster was read.
func (c *Cluster) StuckFromTheStart(obj kube.Object) bool {
	switch o := obj.(type) {
	case *corev1.Pod:
		return HeldByFinalizers(o, c.Origin.ReadAt)
	case *corev1.PersistentVolumeClaim:
		return Overdue(o, c.Origin.ReadAt) && len(o.Finalizers) > 0 && !slices.Contains(o.Finalizers, claimProtection)
	case *corev1.Namespace: // by finalizers of its own, or else by objects that were not read
		if read := c.Origin.Get(kube.KeyOf(o)); read != nil && len(read.GetFinalizers()) > 0 {
			return Overdue(o, c.Origin.ReadAt) && len(o.Finalizers) > 0
		}
		return Overdue(o, c.Origin.ReadAt) && !slices.ContainsFunc(controllers.Contents(c.Origin, o.Name), func(obj kube.Object) bool {
			return obj.GetDeletionTimestamp() != nil
		})
	}
	return false
}

// keptByFinalizers reports whether an object outlasts its removal, and marks it so.
func (c *Cluster) keptByFinalizers(obj kube.Object) bool {
	if !c.options.Finalizers {
		stuck := c.StuckFromTheStart(obj)
		if pod, isPod := obj.(*corev1.Pod); stuck && isPod && !kube.Finished(pod) { // a kubelet and the garbage collector both end it first
			c.Put(kube.AsFailed(pod))
		}
		return stuck
	}
	if obj == nil || len(obj.GetFinalizers()) == 0 {
		return false
	}
	if obj.GetDeletionTimestamp() == nil || ptr.Deref(obj.GetDeletionGracePeriodSeconds(), 0) != 0 {
		obj = obj.DeepCopyObject().(kube.Object)
		obj.SetDeletionTimestamp(&metav1.Time{Time: c.now})
		obj.SetDeletionGracePeriodSeconds(new(int64(0)))
		c.Put(obj)
	}
	return true
}
