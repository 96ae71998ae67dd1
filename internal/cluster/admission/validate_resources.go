package admission

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	resourcehelper "k8s.io/component-helpers/resource"
)

func (v *validator) resources(r *corev1.ResourceRequirements, path *field.Path) {
	limits, requests := path.Child("limits"), path.Child("requests")
	hugePages, cpuOrMemory := false, false
	check := func(name corev1.ResourceName, amount resource.Quantity, path *field.Path) {
		v.resourceAmount(name, amount, path.Key(string(name)))
		hugePages = hugePages || isHugePages(name)
		cpuOrMemory = cpuOrMemory || name == corev1.ResourceCPU || name == corev1.ResourceMemory
	}
	for _, name := range slices.Sorted(maps.Keys(r.Limits)) {
		check(name, r.Limits[name], limits)
	}
	for _, name := range slices.Sorted(maps.Keys(r.Requests)) {
		request := r.Requests[name]
		check(name, request, requests)
		exact := !isNative(name) || isHugePages(name)
		switch limit, limited := r.Limits[name]; {
		case exact && !limited:
			v.add(field.Required(limits, "Limit must be set for non overcommitable resources"))
		case exact && !request.Equal(limit):
			v.invalid(requests, request.String(), fmt.Sprintf("must be equal to %s limit of %s", name, &limit))
		case limited && request.Cmp(limit) > 0:
			v.invalid(requests, request.String(), fmt.Sprintf("must be less than or equal to %s limit of %s", name, &limit))
		}
	}
	if hugePages && !cpuOrMemory {
		v.add(field.Forbidden(path, "HugePages require cpu or memory"))
	}
}

func (v *validator) resourceAmount(name corev1.ResourceName, amount resource.Quantity, path *field.Path) {
	switch name {
	case corev1.ResourceCPU, corev1.ResourceMemory, corev1.ResourceEphemeralStorage:
	default:
		v.resourceName(name, path)
	}
	if amount.Sign() < 0 {
		v.invalid(path, amount.String(), "must be greater than or equal to 0")
	}
	if isExtended(name) && amount.MilliValue()%1000 != 0 {
		v.invalid(path, amount, "must be an integer")
	}
	if sizeText, huge := strings.CutPrefix(string(name), corev1.ResourceHugePagesPrefix); huge {
		if size, err := resource.ParseQuantity(sizeText); err != nil || size.Value() <= 0 || amount.Value()%size.Value() != 0 {
			v.invalid(path, amount.String(), fmt.Sprintf("%s is not positive integer multiple of %s", &amount, name))
		}
	}
}

func (v *validator) resourceName(name corev1.ResourceName, path *field.Path) {
	v.invalid(path, name, validation.IsQualifiedName(string(name))...)
	switch {
	case isHugePages(name):
	case !strings.Contains(string(name), "/"):
		if name != corev1.ResourceStorage && name != corev1.ResourcePods {
			v.invalid(path, name, "must be a standard resource type or fully qualified")
		}
		v.invalid(path, name, "must be a standard resource for containers")
	case !isNative(name) && !isExtended(name):
		v.invalid(path, name, "doesn't follow extended resource name standard")
	}
}

func (v *validator) podLevelResources(spec *corev1.PodSpec, specPath *field.Path) {
	own, path := spec.Resources, specPath.Child("resources")
	if own == nil {
		return
	}
	v.resources(own, path)
	total := resourcehelper.AggregateContainerRequests(&corev1.Pod{Spec: *spec}, resourcehelper.PodResourcesOptions{})
	supported := func(name corev1.ResourceName, path *field.Path) {
		if !resourcehelper.IsSupportedPodLevelResource(name) {
			oneOf(v, path.Key(string(name)), name, corev1.ResourceCPU, corev1.ResourceHugePagesPrefix, corev1.ResourceMemory)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(own.Requests)) {
		supported(name, path.Child("requests"))
		if request, needed := own.Requests[name], total[name]; request.Cmp(needed) < 0 {
			v.invalid(path.Child("requests").Key(string(name)), request.String(),
				"must be greater than or equal to aggregate container requests of "+needed.String())
		}
	}
	for _, name := range slices.Sorted(maps.Keys(own.Limits)) {
		supported(name, path.Child("limits"))
		most := own.Limits[name]
		for i := range spec.Containers {
			if limit := spec.Containers[i].Resources.Limits[name]; limit.Cmp(most) > 0 {
				v.invalid(path.Child("containers").Index(i).Key(string(name)).Child("limits"), limit.String(),
					"must be less than or equal to pod limits of "+most.String())
			}
		}
	}
}
