package controllers

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	// FailureAnnotation on a simulated node names the way in which it has failed.
	FailureAnnotation = "berth/failure"
	// SilentFailure is the value that stands for missing heartbeats.
	SilentFailure = "silent"
)

// Silent reports whether a node has stopped reporting, noticed or not.
func Silent(node *corev1.Node) bool {
	return node.Annotations[FailureAnnotation] == SilentFailure || readiness(node) == corev1.ConditionUnknown
}

// NodeReady reports whether a node is Ready. One that says nothing about it, as in a dump written by hand, is taken to be.
func NodeReady(node *corev1.Node) bool { return readiness(node) == corev1.ConditionTrue }

func readiness(node *corev1.Node) corev1.ConditionStatus {
	if c := NodeCondition(node, corev1.NodeReady); c != nil {
		return c.Status
	}
	return corev1.ConditionTrue
}

// NodeCondition returns a node's condition of a type, or nil.
func NodeCondition(node *corev1.Node, kind corev1.NodeConditionType) *corev1.NodeCondition {
	for i := range node.Status.Conditions {
		if node.Status.Conditions[i].Type == kind {
			return &node.Status.Conditions[i]
		}
	}
	return nil
}

// WithNodeConditions returns a copy of the node that has these conditions.
func WithNodeConditions(node *corev1.Node, now time.Time, conditions ...corev1.NodeCondition) *corev1.Node {
	node = new(*node)
	node.Status.Conditions = slices.Clone(node.Status.Conditions)
	for _, next := range conditions {
		next.LastHeartbeatTime, next.LastTransitionTime = metav1.NewTime(now), metav1.NewTime(now)
		if previous := NodeCondition(node, next.Type); previous == nil {
			node.Status.Conditions = append(node.Status.Conditions, next)
		} else if previous.Status != next.Status {
			*previous = next
		}
	}
	return node
}
