package admission

import (
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	utilerrors "k8s.io/apimachinery/pkg/util/errors"
	resourcehelper "k8s.io/component-helpers/resource"
)

func (c *Chain) setDefaultLimits(pod *corev1.Pod) {
	for _, limitRange := range list[*corev1.LimitRange](c, pod.Namespace) {
		// Within one LimitRange the last item wins; between them, the first.
		for _, limit := range slices.Backward(limitRange.Spec.Limits) {
			if limit.Type != corev1.LimitTypeContainer {
				continue
			}
			for container := range containers(&pod.Spec) {
				container.Resources.Limits = withMissing(container.Resources.Limits, limit.Default)
				container.Resources.Requests = withMissing(container.Resources.Requests, limit.DefaultRequest)
			}
		}
	}
}

func (c *Chain) checkLimits(pod *corev1.Pod) error {
	for _, limitRange := range list[*corev1.LimitRange](c, pod.Namespace) {
		var errs []error
		for _, limit := range limitRange.Spec.Limits {
			switch limit.Type {
			case corev1.LimitTypeContainer:
				for _, container := range slices.Concat(pod.Spec.Containers, pod.Spec.InitContainers) {
					errs = append(errs, breaches(&limit, container.Resources.Requests, container.Resources.Limits)...)
				}
			case corev1.LimitTypePod:
				options := resourcehelper.PodResourcesOptions{ExcludeOverhead: true}
				errs = append(errs, breaches(&limit, resourcehelper.PodRequests(pod, options), resourcehelper.PodLimits(pod, options))...)
			}
		}
		if len(errs) > 0 {
			return utilerrors.NewAggregate(errs)
		}
	}
	return nil
}

func breaches(rule *corev1.LimitRangeItem, requests, limits corev1.ResourceList) (errs []error) {
	check := func(bounds corev1.ResourceList, format string, fault func(corev1.ResourceName) string) {
		for _, name := range slices.Sorted(maps.Keys(bounds)) {
			if text := fault(name); text != "" {
				errs = append(errs, fmt.Errorf(format, name, rule.Type, new(bounds[name]), text))
			}
		}
	}
	// beyond words the first of two amounts that is on the wrong side of a bound. The first must be set.
	beyond := func(bounds corev1.ResourceList, wrongSide int, words [2]string, amounts [2]corev1.ResourceList) func(corev1.ResourceName) string {
		return func(name corev1.ResourceName) string {
			for i, word := range words {
				switch amount, set := amounts[i][name]; {
				case !set && i == 0:
					return ".  No " + word + " is specified"
				case set && amount.Cmp(bounds[name]) == wrongSide:
					return fmt.Sprintf(", but %s is %s", word, &amount)
				}
			}
			return ""
		}
	}
	check(rule.Min, "minimum %s usage per %s is %s%s",
		beyond(rule.Min, -1, [2]string{"request", "limit"}, [2]corev1.ResourceList{requests, limits}))
	check(rule.Max, "maximum %s usage per %s is %s%s",
		beyond(rule.Max, +1, [2]string{"limit", "request"}, [2]corev1.ResourceList{limits, requests}))
	check(rule.MaxLimitRequestRatio, "%s max limit to request ratio per %s is %s, but %s", func(name corev1.ResourceName) string {
		request, limit, most := requests[name], limits[name], rule.MaxLimitRequestRatio[name]
		switch ratio := float64(limit.MilliValue()) / float64(request.MilliValue()); {
		case request.IsZero():
			return "no request is specified or request is 0"
		case limit.IsZero():
			return "no limit is specified or limit is 0"
		case ratio*1000 > float64(most.MilliValue()):
			return fmt.Sprintf("provided ratio is %f", ratio)
		}
		return ""
	})
	return errs
}
