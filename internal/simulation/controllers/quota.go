package controllers

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	quotav1 "k8s.io/apiserver/pkg/quota/v1"

	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/base/undo"
	"github.com/berth/berth/internal/cluster/admission"
	"github.com/berth/berth/internal/cluster/store"
)

// quotas gives back to ResourceQuotas what objects no longer use.
type quotas struct {
	Env
	// ended has, by namespace, the changes whose share has yet to be given back.
	ended undo.Map[string, []store.Change]
	// overdue has the pods that stopped counting when their grace period ran out, as on a dead node.
	overdue undo.Map[kube.Key, bool]
	// stale has, for each quota whose status is still off as it was when it was read, by how much.
	stale      undo.Map[kube.Key, corev1.ResourceList]
	hasAllPods func(namespace string) bool
}

func newQuotas(env Env, hasAllPods func(namespace string) bool) *quotas {
	q := &quotas{
		Env: env, ended: undo.NewMap[string, []store.Change](env.Journal), overdue: undo.NewMap[kube.Key, bool](env.Journal),
		stale: undo.NewMap[kube.Key, corev1.ResourceList](env.Journal), hasAllPods: hasAllPods,
	}
	for _, quota := range store.List[*corev1.ResourceQuota](env, "") {
		if quota.Status.Used == nil {
			q.Soon(Task{Key: kube.KeyOf(quota)})
		}
	}
	if env.Count(kube.ResourceQuota) == 0 {
		return q
	}
	for pod := range store.Each[*corev1.Pod](env) {
		if pod.DeletionTimestamp != nil && !kube.Finished(pod) && q.Reached(Task{Key: kube.KeyOf(pod)}, pod.DeletionTimestamp.Time) {
			q.overdue.Set(kube.KeyOf(pod), true)
		}
	}
	return q
}

// Resume finds the quotas whose status is stale. Their controller counts afresh when a pod ends, and every few minutes.
func (q *quotas) Resume() {
	for _, quota := range store.List[*corev1.ResourceQuota](q, "") {
		if quota.Status.Used == nil || len(q.ended.Get(quota.Namespace)) > 0 {
			continue
		}
		if drift := admission.Drift(quota, q.counting(quota.Namespace), q.hasAllPods(quota.Namespace)); len(drift) > 0 {
			q.stale.Set(kube.KeyOf(quota), drift)
			q.At(resync(quota.Namespace), q.Now().Add(admission.QuotaResync))
		}
	}
}

func resync(namespace string) Task {
	return Task{Key: kube.Key{Kind: kube.Namespace, Namespace: namespace}}
}

// ChargeQuotas adds a new object to its namespace's quotas, as admission does.
func ChargeQuotas(api API, obj kube.Object) {
	for _, quota := range quotasCounting(api, obj) {
		api.Put(admission.Adjusted(quota, (*resource.Quantity).Add, obj))
	}
}

func quotasCounting(r store.Reader, obj kube.Object) []*corev1.ResourceQuota {
	if obj.GetNamespace() == "" {
		return nil
	}
	return slices.DeleteFunc(store.List[*corev1.ResourceQuota](r, obj.GetNamespace()), func(quota *corev1.ResourceQuota) bool {
		return len(admission.QuotaUsage(quota, obj)) == 0
	})
}

func (q *quotas) Observe(change store.Change) {
	if change.Key.Kind == kube.ResourceQuota && specChanged(change) {
		q.stale.Delete(change.Key)
		q.Soon(Task{Key: change.Key})
	}
	if change.Key.Kind != kube.Pod && change.New == nil && len(quotasCounting(q, change.Old)) > 0 {
		q.release(change.Old, nil)
	}
	before, after := store.Versions[*corev1.Pod](change)
	if before == nil || after != nil && (kube.Finished(before) || !kube.Finished(after) && after.DeletionTimestamp == nil) ||
		len(store.List[*corev1.ResourceQuota](q, before.Namespace)) == 0 {
		return
	}
	if after != nil && !kube.Finished(after) {
		// A pod that stays Terminating counts until it is overdue by a second grace period.
		q.At(Task{Key: change.Key}, after.DeletionTimestamp.Add(after.DeletionTimestamp.Sub(kube.DeletedAt(after))))
		return
	}
	q.release(q.asCounted(before), change.New)
	q.overdue.Delete(change.Key)
	q.Cancel(Task{Key: change.Key})
}

// release gives back what an object used, less what is left of it, which may be nil.
func (q *quotas) release(obj, left kube.Object) {
	q.ended.Set(obj.GetNamespace(), append(q.ended.Get(obj.GetNamespace()), store.Change{Old: obj, New: left}))
	q.Soon(Task{Key: kube.Key{Namespace: obj.GetNamespace()}})
}

func (q *quotas) Reconcile(task Task) {
	if pod, is := q.Get(task.Key).(*corev1.Pod); is && !q.overdue.Get(task.Key) {
		q.overdue.Set(task.Key, true)
		q.release(pod, q.asCounted(pod))
	}
	if ended := q.ended.Get(task.Namespace); len(ended) > 0 || task == resync(task.Namespace) {
		q.ended.Delete(task.Namespace)
		q.Cancel(resync(task.Namespace))
		var gone, left []kube.Object
		for _, change := range ended {
			if gone = append(gone, change.Old); change.New != nil {
				left = append(left, change.New)
			}
		}
		for _, quota := range store.List[*corev1.ResourceQuota](q, task.Namespace) {
			quota = admission.Adjusted(admission.Adjusted(quota, (*resource.Quantity).Add, left...), (*resource.Quantity).Sub, gone...)
			if drift, is := q.stale.Lookup(kube.KeyOf(quota)); is {
				quota.Status.Used = quotav1.Add(quota.Status.Used, drift)
				q.stale.Delete(kube.KeyOf(quota))
			}
			q.Put(quota)
		}
	}
	if quota, is := q.Get(task.Key).(*corev1.ResourceQuota); is {
		q.Put(admission.Recounted(quota, q.counting(quota.Namespace)))
	}
}

// counting returns the objects of a namespace as its quotas count them.
func (q *quotas) counting(namespace string) (objects []kube.Object) {
	for obj := range q.Find(byNamespace, store.Term{namespace}) {
		objects = append(objects, q.asCounted(obj))
	}
	return objects
}

// asCounted takes an overdue pod for one that has ended.
func (q *quotas) asCounted(obj kube.Object) kube.Object {
	if pod, isPod := obj.(*corev1.Pod); isPod && q.overdue.Get(kube.KeyOf(pod)) {
		return kube.AsFailed(pod)
	}
	return obj
}
