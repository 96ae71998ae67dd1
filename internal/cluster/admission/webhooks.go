package admission

import (
	"maps"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/base/words"
	"github.com/berth/berth/internal/cluster/workload"
)

// TemplateGenerationAnnotation on a DaemonSet counts changes to its template; its pods carry the count as a label.
const (
	TemplateGenerationAnnotation = appsv1.DeprecatedTemplateGeneration
	TemplateGenerationLabel      = "pod-template-generation"
)

// additions are what all of a workload's pods have beyond their template and the API server's own admission.
type additions struct {
	tolerations []corev1.Toleration
	selector    map[string]string
}

// carryOver gives a new pod what a webhook gave the existing pods of its workload.
func (o *observations) carryOver(c *Chain, pod *corev1.Pod) {
	if o == nil || len(pod.OwnerReferences) == 0 {
		return
	}
	key := workload.KeyOf(o.objects(), pod)
	added, known := o.additions[key]
	if !known {
		added = o.findAdditions(c.chosen, key)
		o.additions[key] = added
	}
	var carried []string
	for _, t := range added.tolerations {
		if !hasToleration(pod.Spec.Tolerations, t) {
			pod.Spec.Tolerations = append(slices.Clip(pod.Spec.Tolerations), t)
			carried = append(carried, "toleration "+words.Toleration(t))
		}
	}
	if merged := withMissing(pod.Spec.NodeSelector, added.selector); len(merged) > len(pod.Spec.NodeSelector) {
		pod.Spec.NodeSelector = merged
		carried = append(carried, "nodeSelector "+labels.Set(added.selector).String())
	}
	if len(carried) > 0 {
		o.assume("The pods of %s have %s, which their template lacks: assuming that a webhook adds the same to new pods.",
			key.Describe(), strings.Join(carried, " and "))
	}
}

func (o *observations) findAdditions(chosen map[Plugin]bool, key kube.Key) (added additions) {
	// What is assumed along the way concerns no pod that the user asked about.
	quiet := *o
	quiet.assume = func(string, ...any) {}
	chain := &Chain{cluster: o.asRead.cluster, chosen: map[Plugin]bool{}, observed: &quiet}
	for plugin := range chosen { // a plugin that a flag switches off must not come back as a webhook
		chain.chosen[plugin] = true
	}
	expected := map[kube.Key]*corev1.PodSpec{}
	for _, pod := range workload.Pods(o.objects(), key) {
		owner, owned := workload.Controller(o.objects(), pod)
		if !owned || !MadeFromPresentTemplate(pod, owner) {
			continue
		}
		if len(expected) == 0 {
			added = additions{slices.Clone(pod.Spec.Tolerations), maps.Clone(pod.Spec.NodeSelector)}
		}
		if expected[owner.Key] == nil {
			sample, _ := owner.Sample()
			Default(sample)
			_ = chain.mutatePod(sample) // even a pod that would be refused now shows what its template explains
			addDefaultTolerations(&sample.Spec)
			expected[owner.Key] = &sample.Spec
		}
		explained := expected[owner.Key]
		added.tolerations = slices.DeleteFunc(added.tolerations, func(t corev1.Toleration) bool {
			return hasToleration(explained.Tolerations, t) || !hasToleration(pod.Spec.Tolerations, t)
		})
		maps.DeleteFunc(added.selector, func(key, value string) bool {
			_, inTemplate := explained.NodeSelector[key]
			own, has := pod.Spec.NodeSelector[key]
			return inTemplate || !has || own != value
		})
	}
	return added
}

// MadeFromPresentTemplate is false for a pod that its owner has yet to update, whose extras are the old template's.
func MadeFromPresentTemplate(pod *corev1.Pod, owner workload.Workload) bool {
	switch o := owner.Object.(type) {
	case *appsv1.StatefulSet:
		return pod.Labels[appsv1.ControllerRevisionHashLabelKey] == o.Status.UpdateRevision
	case *appsv1.DaemonSet:
		return pod.Labels[TemplateGenerationLabel] == o.Annotations[TemplateGenerationAnnotation]
	}
	return true
}
