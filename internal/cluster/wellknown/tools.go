package wellknown

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// ManagerOf names the tool that applies an object again and again, and so undoes a patch.
func ManagerOf(obj metav1.Object) string {
	marked := func(m mark) bool {
		value := obj.GetLabels()[m.label] + obj.GetAnnotations()[m.annotation]
		return value != "" && (m.value == "" || m.value == value)
	}
	for _, s := range table {
		if slices.ContainsFunc(s.applies, marked) {
			return s.name
		}
	}
	return ""
}

// AutoscalerOf names the autoscaler that wrote an event, if one did.
func AutoscalerOf(e *corev1.Event) string {
	switch reporter := e.Source.Component + e.ReportingController; {
	case strings.Contains(reporter, "karpenter"):
		return "Karpenter"
	case strings.Contains(reporter, "cluster-autoscaler") || strings.Contains(e.Reason, "ScaleUp"):
		return "The cluster autoscaler"
	}
	return ""
}

// AnnouncesNode reports whether an autoscaler's event says that a node is on its way for the pod.
func AnnouncesNode(e *corev1.Event) bool {
	return e.Reason == "TriggeredScaleUp" || e.Reason == "Nominated"
}
