package admission

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/berth/berth/internal/base/kube"
)

// Recounted returns the quota with the status that its controller would give it among these objects.
func Recounted(quota *corev1.ResourceQuota, objects []kube.Object) *corev1.ResourceQuota {
	quota = new(*quota)
	quota.Status.Used = nil
	return Adjusted(quota, (*resource.Quantity).Add, slices.DeleteFunc(objects, func(obj kube.Object) bool {
		pod, isPod := obj.(*corev1.Pod)
		return obj.GetNamespace() != quota.Namespace || isPod && kube.Finished(pod)
	})...)
}

// Adjusted returns the quota with what the objects use added to its status, or taken off.
func Adjusted(quota *corev1.ResourceQuota, by func(*resource.Quantity, resource.Quantity), objects ...kube.Object) *corev1.ResourceQuota {
	quota = new(*quota)
	quota.Status = corev1.ResourceQuotaStatus{Hard: quota.Spec.Hard, Used: maps.Clone(quota.Status.Used)}
	if quota.Status.Used == nil {
		quota.Status.Used = corev1.ResourceList{}
		for name := range quota.Spec.Hard {
			quota.Status.Used[name] = resource.Quantity{}
		}
	}
	for _, obj := range objects {
		for name, amount := range QuotaUsage(quota, obj) {
			used := quota.Status.Used[name].DeepCopy()
			if by(&used, amount); used.Sign() < 0 {
				used = resource.Quantity{}
			}
			quota.Status.Used[name] = used
		}
	}
	return quota
}
