package admission

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/berth/berth/internal/cluster/workload"
)

// Plugin is an admission plugin that is off unless a cluster switches it on.
type Plugin string

// The optional plugins, by the API server's names.
const (
	PodNodeSelector            Plugin = "PodNodeSelector"
	PodTolerationRestriction   Plugin = "PodTolerationRestriction"
	ExtendedResourceToleration Plugin = "ExtendedResourceToleration"
)

// Plugins lists the optional plugins.
var Plugins = []Plugin{PodNodeSelector, PodTolerationRestriction, ExtendedResourceToleration}

// The annotations of a Namespace that the optional plugins read.
const (
	NodeSelectorAnnotation       = "scheduler.alpha.kubernetes.io/node-selector"
	DefaultTolerationsAnnotation = "scheduler.alpha.kubernetes.io/defaultTolerations"
	AllowedTolerationsAnnotation = "scheduler.alpha.kubernetes.io/tolerationsWhitelist"
)

func (c *Chain) isOn(plugin Plugin, pod *corev1.Pod) bool {
	if on, chosen := c.chosen[plugin]; chosen {
		return on
	}
	return c.observed.infer(c, plugin, pod)
}

func (c *Chain) runOptional(plugin Plugin, pod *corev1.Pod) error {
	if !c.isOn(plugin, pod) {
		return nil
	}
	return c.run(plugin, pod)
}

func (c *Chain) run(plugin Plugin, pod *corev1.Pod) error {
	switch plugin {
	case PodNodeSelector:
		return c.addNamespaceSelector(pod, NodeSelectorAnnotation)
	case PodTolerationRestriction:
		return c.restrictTolerations(pod)
	default:
		workload.TolerateAlways(&pod.Spec, corev1.TaintEffectNoSchedule, extendedResources(&pod.Spec)...)
		return nil
	}
}

// concerns reports whether the plugin has something particular to do for the pod.
func (c *Chain) concerns(plugin Plugin, pod *corev1.Pod) bool {
	switch plugin {
	case PodNodeSelector:
		return c.namespaceAnnotation(pod, NodeSelectorAnnotation) != ""
	case PodTolerationRestriction:
		return c.namespaceAnnotation(pod, DefaultTolerationsAnnotation)+c.namespaceAnnotation(pod, AllowedTolerationsAnnotation) != ""
	default:
		return len(extendedResources(&pod.Spec)) > 0
	}
}

func (c *Chain) namespaceAnnotation(pod *corev1.Pod, key string) string {
	if namespace := named[*corev1.Namespace](c, pod.Namespace); namespace != nil {
		return namespace.Annotations[key]
	}
	return ""
}

func (c *Chain) addNamespaceSelector(pod *corev1.Pod, annotation string) error {
	selector, err := labels.ConvertSelectorToLabelsMap(c.namespaceAnnotation(pod, annotation))
	if err != nil || len(selector) == 0 {
		return err
	}
	if labels.Conflicts(selector, pod.Spec.NodeSelector) {
		return errors.New("pod node label selector conflicts with its namespace node label selector")
	}
	pod.Spec.NodeSelector = withMissing(pod.Spec.NodeSelector, selector)
	return nil
}

var memoryPressure = corev1.Toleration{
	Key: corev1.TaintNodeMemoryPressure, Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoSchedule,
}

func (c *Chain) restrictTolerations(pod *corev1.Pod) error {
	extra, err := c.namespaceTolerations(pod, DefaultTolerationsAnnotation)
	if err != nil {
		return err
	}
	if qosClass(&pod.Spec) != corev1.PodQOSBestEffort {
		extra = append(extra, memoryPressure)
	}
	if len(extra) > 0 {
		pod.Spec.Tolerations = mergeTolerations(pod.Spec.Tolerations, extra)
	}
	return c.checkAllowedTolerations(pod)
}

func (c *Chain) checkAllowedTolerations(pod *corev1.Pod) error {
	allowed, err := c.namespaceTolerations(pod, AllowedTolerationsAnnotation)
	if len(allowed) > 0 && slices.ContainsFunc(pod.Spec.Tolerations, func(t corev1.Toleration) bool { return !covered(allowed, t) }) {
		return errors.New("pod tolerations (possibly merged with namespace default tolerations) conflict with its namespace whitelist")
	}
	return err
}

func (c *Chain) namespaceTolerations(pod *corev1.Pod, key string) (tolerations []corev1.Toleration, err error) {
	if text := c.namespaceAnnotation(pod, key); text != "" {
		if err := json.Unmarshal([]byte(text), &tolerations); err != nil {
			return nil, fmt.Errorf("annotation %s of namespace %s: %w", key, pod.Namespace, err)
		}
	}
	return tolerations, nil
}

// resourceTolerations are those that ExtendedResourceToleration would add.
func resourceTolerations(pod *corev1.Pod) []corev1.Toleration {
	var added corev1.PodSpec
	workload.TolerateAlways(&added, corev1.TaintEffectNoSchedule, extendedResources(&pod.Spec)...)
	return added.Tolerations
}

// extendedResources lists, sorted, those that the containers request.
func extendedResources(spec *corev1.PodSpec) []string {
	var names []string
	for container := range containers(spec) {
		for name := range container.Resources.Requests {
			if isExtended(name) {
				names = append(names, string(name))
			}
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func isNative(name corev1.ResourceName) bool {
	return !strings.Contains(string(name), "/") || strings.Contains(string(name), corev1.ResourceDefaultNamespacePrefix)
}

func isExtended(name corev1.ResourceName) bool {
	return !isNative(name) && !strings.HasPrefix(string(name), corev1.DefaultResourceRequestsPrefix)
}
