package wellknown

import (
	"strings"

	corev1 "k8s.io/api/core/v1"
)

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
