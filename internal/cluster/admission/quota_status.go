package admission

import (
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	quotav1 "k8s.io/apiserver/pkg/quota/v1"

	"github.com/berth/berth/internal/base/kube"
)

// Recounted returns the quota with the status that its controller would give it among these objects.
func Recounted(quota *corev1.ResourceQuota, objects []kube.Object) *corev1.ResourceQuota {
	quota = new(*quota)
	quota.Status.Used = nil
	return Adjusted(quota, (*resource.Quantity).Add, slices.DeleteFunc(objects, func(obj kube.Object) bool { return obj.GetNamespace() != quota.Namespace })...)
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

// Drift returns by how much a quota's controller will change its status when it next counts. Unless the objects hold all
// pods, a status that is too high may be right. So may one for what other kinds use.
func Drift(quota *corev1.ResourceQuota, objects []kube.Object, allPods bool) corev1.ResourceList {
	drift := quotav1.Subtract(Recounted(quota, objects).Status.Used, quota.Status.Used)
	maps.DeleteFunc(drift, func(name corev1.ResourceName, amount resource.Quantity) bool {
		return amount.IsZero() || amount.Sign() < 0 && (!allPods || !slices.Contains(ofPodsAlone, name))
	})
	return drift
}

var ofPodsAlone = []corev1.ResourceName{
	corev1.ResourcePods, "count/pods", corev1.ResourceCPU, corev1.ResourceMemory,
	corev1.ResourceRequestsCPU, corev1.ResourceRequestsMemory, corev1.ResourceLimitsCPU, corev1.ResourceLimitsMemory,
}

// QuotaResync is how often that controller counts in any case.
const QuotaResync = 5 * time.Minute
