package simulation

import (
	"strconv"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/cluster/store"
	"github.com/berth/berth/internal/simulation/controllers"
)

// Put stores an object as it is, and owns it from then on.
func (c *Cluster) Put(obj kube.Object) {
	change := c.Store.Put(c.stamped(obj))
	if !onlyConditionsDiffer(store.Versions[*corev1.Pod](change)) {
		stop := c.TimeEngine()
		c.Engine().Set(obj)
		stop()
	}
	c.announce(change)
}

// stamped gives an object the resourceVersion of the next write.
func (c *Cluster) stamped(obj kube.Object) kube.Object {
	obj.SetResourceVersion(strconv.FormatInt(c.Revision()+1, 10))
	return obj
}

// onlyConditionsDiffer reports whether a change to a running pod is of no account for placement.
func onlyConditionsDiffer(before, after *corev1.Pod) bool {
	return kube.Active(before) && kube.Active(after) && before.Spec.NodeName != "" && before.Generation == after.Generation &&
		before.Status.StartTime == after.Status.StartTime && store.SameMetadata(before, after)
}

// Remove takes an object away at once, unless a finalizer keeps it.
func (c *Cluster) Remove(key kube.Key) {
	if c.keptByFinalizers(c.Get(key)) {
		return
	}
	if change, existed := c.View.Remove(key); existed {
		c.issued.Delete(key)
		c.announce(change)
	}
}

func (c *Cluster) announce(change store.Change) {
	if change.Key.Kind == kube.Node {
		c.reviewControlPlane(change.Key.Name)
	}
	c.manager.Observe(change)
	for _, observer := range c.observers {
		observer.Changed(change)
	}
}

// Record passes an event on to the observers. The cluster itself keeps none.
func (c *Cluster) Record(event controllers.Event) {
	if event.Refusal != nil && apierrors.HasStatusCause(event.Refusal, corev1.NamespaceTerminatingCause) {
		return // no controller complains of that
	}
	for _, observer := range c.observers {
		observer.Recorded(event)
	}
}

// Delete removes an object. A pod that is on a node is only marked, and goes when its kubelet has stopped it,
// unless the grace period is zero. With nil, that is the pod's own. A claim or a volume stays, marked, while it is in use,
// a namespace until it is empty, and a node of Karpenter's until it is drained.
func (c *Cluster) Delete(key kube.Key, graceSeconds *int64) {
	if obj := c.Get(key); c.inUse(obj) {
		if obj.GetDeletionTimestamp() == nil {
			obj = obj.DeepCopyObject().(kube.Object)
			obj.SetDeletionTimestamp(&metav1.Time{Time: c.now})
			c.Put(obj)
		}
		return
	}
	if namespace, isNamespace := c.Get(key).(*corev1.Namespace); isNamespace {
		c.terminate(namespace)
		return
	}
	if node, isNode := c.Get(key).(*corev1.Node); isNode && c.Karpenter.Finalize(node) {
		return
	}
	pod, isPod := c.Get(key).(*corev1.Pod)
	if !isPod || pod.Spec.NodeName == "" || kube.Finished(pod) {
		c.Remove(key)
		return
	}
	if kube.Static(pod) && c.Get(kube.NodeKey(pod.Spec.NodeName)) != nil {
		return
	}
	grace := ptr.Deref(graceSeconds, ptr.Deref(pod.Spec.TerminationGracePeriodSeconds, corev1.DefaultTerminationGracePeriodSeconds))
	if grace == 0 {
		c.Remove(key)
		return
	}
	grace = max(grace, 1)
	deadline := c.now.Add(kube.Seconds(grace))
	if pod.DeletionTimestamp == nil || deadline.Before(pod.DeletionTimestamp.Time) {
		pod = new(*pod)
		pod.DeletionTimestamp, pod.DeletionGracePeriodSeconds = &metav1.Time{Time: deadline}, &grace
		c.Put(pod)
	}
}

func (c *Cluster) terminate(namespace *corev1.Namespace) {
	if namespace.DeletionTimestamp == nil {
		namespace = new(*namespace)
		namespace.DeletionTimestamp, namespace.DeletionGracePeriodSeconds = &metav1.Time{Time: c.now}, new(int64(0))
		namespace.Status.Phase = corev1.NamespaceTerminating
		c.Put(namespace)
	}
}
