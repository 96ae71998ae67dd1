package kube

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// TellingLabel returns one label that all that a selector selects must have, if there is one.
func TellingLabel(selector *metav1.LabelSelector) (key, value string, found bool) {
	if selector == nil {
		return "", "", false
	}
	for k, v := range selector.MatchLabels {
		if k > key {
			key, value = k, v
		}
	}
	return key, value, key != ""
}

// SelectsLabels reports whether a selector matches a set of labels. A nil selector matches nothing.
// Unlike a parsed selector it validates nothing, which would cost more than the match.
func SelectsLabels(selector *metav1.LabelSelector, labels map[string]string) bool {
	if selector == nil {
		return false
	}
	for key, want := range selector.MatchLabels {
		if value, present := labels[key]; !present || value != want {
			return false
		}
	}
	for _, r := range selector.MatchExpressions {
		value, holds := labels[r.Key]
		if r.Operator == metav1.LabelSelectorOpIn || r.Operator == metav1.LabelSelectorOpNotIn {
			holds = holds && slices.Contains(r.Values, value)
		}
		if holds == (r.Operator == metav1.LabelSelectorOpNotIn || r.Operator == metav1.LabelSelectorOpDoesNotExist) {
			return false
		}
	}
	return true
}
