package admission

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	resourcehelper "k8s.io/component-helpers/resource"
)

// CheckQuota returns the refusal that an admitted pod would get from a ResourceQuota, going by the use that the
// quota's status records.
func (c *Chain) CheckQuota(pod *corev1.Pod) error {
	for _, quota := range list[*corev1.ResourceQuota](c, pod.Namespace) {
		usage := QuotaUsage(quota, pod)
		if usage == nil {
			continue
		}
		if missing := unspecified(quota, pod); missing != "" {
			return forbidden(pod, fmt.Errorf("failed quota: %s: must specify %s", quota.Name, missing))
		}
		var requested, used, limited []string
		for _, name := range slices.Sorted(maps.Keys(usage)) {
			want, have, most := usage[name], quota.Status.Used[name], quota.Spec.Hard[name]
			total := have.DeepCopy()
			if total.Add(want); !want.IsZero() && total.Cmp(most) > 0 {
				requested = append(requested, fmt.Sprintf("%s=%s", name, &want))
				used = append(used, fmt.Sprintf("%s=%s", name, &have))
				limited = append(limited, fmt.Sprintf("%s=%s", name, &most))
			}
		}
		if len(requested) > 0 {
			return forbidden(pod, fmt.Errorf("exceeded quota: %s, requested: %s, used: %s, limited: %s",
				quota.Name, strings.Join(requested, ","), strings.Join(used, ","), strings.Join(limited, ",")))
		}
	}
	return nil
}

// QuotaUsage is what a pod takes of the resources that a quota limits. It is nil for a pod outside the quota's scopes.
func QuotaUsage(quota *corev1.ResourceQuota, pod *corev1.Pod) corev1.ResourceList {
	if !inScope(&quota.Spec, pod) {
		return nil
	}
	one := *resource.NewQuantity(1, resource.DecimalSI)
	usage := corev1.ResourceList{corev1.ResourcePods: one, "count/pods": one}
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
	return only(usage, func(name corev1.ResourceName) bool {
		_, limited := quota.Spec.Hard[name]
		return limited
	})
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
