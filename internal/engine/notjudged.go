package engine

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// NotJudged names what bears on the pod's placement but is beyond the engine.
func (e *Engine) NotJudged(pod *corev1.Pod) []string {
	var notes []string
	if p, served := e.profileFor(pod); !served {
		notes = append(notes, fmt.Sprintf("the pod is for scheduler %q, whose rules may differ; it was judged by those of %s",
			pod.Spec.SchedulerName, p.SchedulerName))
	}
	for _, claim := range pod.Spec.ResourceClaims {
		notes = append(notes, fmt.Sprintf("resource claim %q: whether a node has the devices for it", claim.Name))
	}
	selectsNamespaces := false
	checkSelector := func(selector *metav1.LabelSelector) {
		if _, err := metav1.LabelSelectorAsSelector(selector); err != nil {
			notes = append(notes, fmt.Sprintf("a label selector is invalid, and was taken to match nothing: %v", err))
		}
	}
	forEachTerm(pod, func(term *corev1.PodAffinityTerm, _ termKind, _ int32) {
		checkSelector(term.LabelSelector)
		checkSelector(term.NamespaceSelector)
		selectsNamespaces = selectsNamespaces || term.NamespaceSelector != nil && term.NamespaceSelector.Size() > 0
	})
	for i := range pod.Spec.TopologySpreadConstraints {
		checkSelector(pod.Spec.TopologySpreadConstraints[i].LabelSelector)
	}
	if selectsNamespaces && len(e.namespaces) == 0 {
		notes = append(notes, "a namespaceSelector: no Namespace is known, so only their names could be matched, not their labels")
	}
	return notes
}
