package admission

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	resourcehelper "k8s.io/component-helpers/resource"
	storagevolume "k8s.io/component-helpers/storage/volume"

	"github.com/berth/berth/internal/base/kube"
)

// CheckQuota returns the refusal that an admitted object would get from a ResourceQuota, going by the use that the
// quota's status records, less that of the objects which it replaces.
func (c *Chain) CheckQuota(obj kube.Object, replaces ...kube.Object) error {
	return c.CheckQuotaOfCopies(obj, 1, replaces...)
}

// CheckQuotaOfCopies is [Chain.CheckQuota] for several of an object at once.
func (c *Chain) CheckQuotaOfCopies(obj kube.Object, copies int, replaces ...kube.Object) error {
	if obj.GetNamespace() == "" {
		return nil
	}
	for _, quota := range list[*corev1.ResourceQuota](c, obj.GetNamespace()) {
		usage := QuotaUsage(quota, obj)
		if pod, isPod := obj.(*corev1.Pod); isPod && usage != nil && unspecified(quota, pod) != "" {
			return forbidden(pod, fmt.Errorf("failed quota: %s: must specify %s", quota.Name, unspecified(quota, pod)))
		}
		exceeded := &QuotaExceeded{Quota: quota, Usage: usage, Requested: corev1.ResourceList{}}
		for name, want := range usage {
			total, want := quota.Status.Used[name].DeepCopy(), want.DeepCopy()
			want.Mul(int64(copies))
			for _, old := range replaces {
				total.Sub(QuotaUsage(quota, old)[name])
			}
			if total.Add(want); !want.IsZero() && total.Cmp(quota.Spec.Hard[name]) > 0 {
				exceeded.Requested[name] = want
			}
		}
		if len(exceeded.Requested) > 0 {
			return forbidden(obj, exceeded)
		}
	}
	return nil
}

// QuotaExceeded is the cause of a [Forbidden]. Usage is all that the object takes of the quota, and Requested only what
// there is too little of.
type QuotaExceeded struct {
	Quota            *corev1.ResourceQuota
	Usage, Requested corev1.ResourceList
}

func (e *QuotaExceeded) Error() string {
	amounts := func(list corev1.ResourceList) string {
		var pairs []string
		for _, name := range slices.Sorted(maps.Keys(e.Requested)) {
			pairs = append(pairs, fmt.Sprintf("%s=%s", name, new(list[name])))
		}
		return strings.Join(pairs, ",")
	}
	return fmt.Sprintf("exceeded quota: %s, requested: %s, used: %s, limited: %s",
		e.Quota.Name, amounts(e.Requested), amounts(e.Quota.Status.Used), amounts(e.Quota.Spec.Hard))
}

// QuotaUsage is what an object takes of the resources that a quota limits. It is nil for one outside the quota's scopes.
func QuotaUsage(quota *corev1.ResourceQuota, obj kube.Object) corev1.ResourceList {
	kind, one := kube.KindOf(obj), *resource.NewQuantity(1, resource.DecimalSI)
	usage := corev1.ResourceList{corev1.ResourceName("count/" + groupResource(kind).String()): one, corev1.ResourceName(kind.Resource()): one}
	pod, isPod := obj.(*corev1.Pod)
	if isPod && !inScope(&quota.Spec, pod) || !isPod && (len(quota.Spec.Scopes) > 0 || quota.Spec.ScopeSelector != nil) {
		return nil
	}
	if isPod && kube.Finished(pod) {
		delete(usage, corev1.ResourcePods) // but count/pods has it for as long as it exists
	} else if isPod {
		addPodUsage(usage, pod)
	}
	if claim, isClaim := obj.(*corev1.PersistentVolumeClaim); isClaim {
		class, size := corev1.ResourceName(storagevolume.GetPersistentVolumeClaimClass(claim)+".storageclass.storage.k8s.io/"), *claim.Spec.Resources.Requests.Storage()
		usage[corev1.ResourceRequestsStorage], usage[class+corev1.ResourceRequestsStorage], usage[class+corev1.ResourcePersistentVolumeClaims] = size, size, one
	}
	if claim, isClaim := obj.(*resourcev1.ResourceClaim); isClaim {
		addDeviceUsage(usage, claim)
	}
	return only(usage, func(name corev1.ResourceName) bool {
		_, limited := quota.Spec.Hard[name]
		return limited
	})
}

func addPodUsage(usage corev1.ResourceList, pod *corev1.Pod) {
	for name, amount := range resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{}) {
		usage["requests."+name] = amount
		if !isExtended(name) {
			usage[name] = amount
		}
	}
	for name, amount := range resourcehelper.PodLimits(pod, resourcehelper.PodResourcesOptions{}) {
		if !isExtended(name) && !isHugePages(name) {
			usage["limits."+name] = amount
		}
	}
}

// unspecified names the containers that leave out CPU or memory that the quota limits.
func unspecified(quota *corev1.ResourceQuota, pod *corev1.Pod) string {
	if resourcehelper.IsPodLevelResourcesSet(pod) {
		return ""
	}
	var missing []string
	for _, limited := range slices.Sorted(maps.Keys(quota.Spec.Hard)) {
		text, isLimit := strings.CutPrefix(string(limited), "limits.")
		name := corev1.ResourceName(strings.TrimPrefix(text, "requests."))
		if name != corev1.ResourceCPU && name != corev1.ResourceMemory {
			continue
		}
		var names []string
		for container := range containers(&pod.Spec) {
			amounts := container.Resources.Requests
			if isLimit {
				amounts = container.Resources.Limits
			}
			if _, set := amounts[name]; !set {
				names = append(names, container.Name)
			}
		}
		if slices.Sort(names); len(names) > 0 {
			missing = append(missing, fmt.Sprintf("%s for: %s", limited, strings.Join(names, ",")))
		}
	}
	return strings.Join(missing, "; ")
}

func inScope(quota *corev1.ResourceQuotaSpec, pod *corev1.Pod) bool {
	var scopes []corev1.ScopedResourceSelectorRequirement
	for _, name := range quota.Scopes {
		scopes = append(scopes, corev1.ScopedResourceSelectorRequirement{ScopeName: name, Operator: corev1.ScopeSelectorOpExists})
	}
	if quota.ScopeSelector != nil {
		scopes = append(scopes, quota.ScopeSelector.MatchExpressions...)
	}
	return !slices.ContainsFunc(scopes, func(scope corev1.ScopedResourceSelectorRequirement) bool { return !matchesScope(scope, &pod.Spec) })
}

func matchesScope(scope corev1.ScopedResourceSelectorRequirement, spec *corev1.PodSpec) bool {
	switch scope.ScopeName {
	case corev1.ResourceQuotaScopeTerminating, corev1.ResourceQuotaScopeNotTerminating:
		return (spec.ActiveDeadlineSeconds != nil) == (scope.ScopeName == corev1.ResourceQuotaScopeTerminating)
	case corev1.ResourceQuotaScopeBestEffort, corev1.ResourceQuotaScopeNotBestEffort:
		return (qosClass(spec) == corev1.PodQOSBestEffort) == (scope.ScopeName == corev1.ResourceQuotaScopeBestEffort)
	case corev1.ResourceQuotaScopePriorityClass:
		if scope.Operator == corev1.ScopeSelectorOpIn || scope.Operator == corev1.ScopeSelectorOpNotIn {
			return slices.Contains(scope.Values, spec.PriorityClassName) == (scope.Operator == corev1.ScopeSelectorOpIn)
		}
		return (spec.PriorityClassName != "") == (scope.Operator == corev1.ScopeSelectorOpExists)
	case corev1.ResourceQuotaScopeCrossNamespacePodAffinity:
		return slices.ContainsFunc(affinityTerms(spec.Affinity, nil), func(term affinityTerm) bool {
			return len(term.Namespaces) > 0 || term.NamespaceSelector != nil
		})
	}
	return false
}
