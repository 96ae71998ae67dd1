package controllers

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth/berth/internal/store"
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

// Selects reports whether a selector matches a set of labels. A nil selector matches nothing.
// Unlike a parsed selector it validates nothing, which would cost more than the match.
func Selects(selector *metav1.LabelSelector, labels map[string]string) bool {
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

// SelectedPods returns the pods of a namespace that a selector matches.
func SelectedPods(r store.Reader, namespace string, selector *metav1.LabelSelector) []*corev1.Pod {
	var pods []*corev1.Pod
	if _, _, telling := TellingLabel(selector); telling {
		pods = store.Only[*corev1.Pod](r.Find(podsByLabel, selectorTerm(namespace, selector)))
	} else {
		pods = store.List[*corev1.Pod](r, namespace)
	}
	if selector != nil && len(selector.MatchLabels) == 1 && len(selector.MatchExpressions) == 0 {
		return pods // the index has said it all
	}
	return slices.DeleteFunc(pods, func(pod *corev1.Pod) bool { return !Selects(selector, pod.Labels) })
}

// selectorTerm is one of the labelTerms of all that the selector matches.
func selectorTerm(namespace string, selector *metav1.LabelSelector) store.Term {
	key, value, _ := TellingLabel(selector)
	return store.Term{namespace, key, value}
}

func labelTerms(obj store.Object, terms []store.Term) []store.Term {
	return append(pairTerms(obj, terms), store.Term{obj.GetNamespace()})
}

func pairTerms(obj store.Object, terms []store.Term) []store.Term {
	namespace := obj.GetNamespace()
	for key, value := range obj.GetLabels() {
		terms = append(terms, store.Term{namespace, key, value})
	}
	return terms
}

var podsByLabel = &store.Index{Kind: store.Pod, Terms: pairTerms, Same: store.SameMetadata}
