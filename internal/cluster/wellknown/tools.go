package wellknown

import (
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// ManagerOf names the tool that applies an object again and again, and so undoes a patch.
func ManagerOf(obj metav1.Object) string {
	labels, annotations := obj.GetLabels(), obj.GetAnnotations()
	switch {
	case labels["kustomize.toolkit.fluxcd.io/name"] != "" || labels["helm.toolkit.fluxcd.io/name"] != "":
		return "Flux"
	case annotations["argocd.argoproj.io/tracking-id"] != "" || labels["argocd.argoproj.io/instance"] != "":
		return "Argo CD"
	case annotations["meta.helm.sh/release-name"] != "" || labels["app.kubernetes.io/managed-by"] == "Helm":
		return "Helm"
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
