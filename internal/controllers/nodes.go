package controllers

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/berth/berth/internal/kube"
)

const (
	// FailureAnnotation on a simulated node names the way in which it has failed.
	FailureAnnotation = "berth/failure"
	// SilentFailure is the value that stands for missing heartbeats.
	SilentFailure = "silent"
)

// Silent reports whether a node has stopped reporting, noticed or not.
func Silent(node *corev1.Node) bool {
	return node.Annotations[FailureAnnotation] == SilentFailure || kube.Readiness(node) == corev1.ConditionUnknown
}
