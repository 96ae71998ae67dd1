package controllers

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/cluster/store"
)

// SelectedPods returns the pods of a namespace that a selector matches.
func SelectedPods(r store.Reader, namespace string, selector *metav1.LabelSelector) []*corev1.Pod {
	var pods []*corev1.Pod
	if _, _, telling := kube.TellingLabel(selector); telling {
		pods = store.Only[*corev1.Pod](r.Find(podsByLabel, selectorTerm(namespace, selector)))
	} else {
		pods = store.List[*corev1.Pod](r, namespace)
	}
	if selector != nil && len(selector.MatchLabels) == 1 && len(selector.MatchExpressions) == 0 {
		return pods // the index has said it all
	}
	return slices.DeleteFunc(pods, func(pod *corev1.Pod) bool { return !kube.SelectsLabels(selector, pod.Labels) })
}

// selectorTerm is one of the labelTerms of all that the selector matches.
func selectorTerm(namespace string, selector *metav1.LabelSelector) store.Term {
	key, value, _ := kube.TellingLabel(selector)
	return store.Term{namespace, key, value}
}

func labelTerms(obj kube.Object, terms []store.Term) []store.Term {
	return append(pairTerms(obj, terms), store.Term{obj.GetNamespace()})
}

func pairTerms(obj kube.Object, terms []store.Term) []store.Term {
	namespace := obj.GetNamespace()
	for key, value := range obj.GetLabels() {
		terms = append(terms, store.Term{namespace, key, value})
	}
	return terms
}

var podsByLabel = &store.Index{Kind: kube.Pod, Terms: pairTerms, Same: store.SameMetadata}
