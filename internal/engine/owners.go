package engine

import (
	"maps"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// ownerIndex holds what tells a pod's siblings for the default spread: the
// Services that select it, and its controller.
type ownerIndex struct {
	services table[corev1.Service]
	// servicesByLabel files each Service under one label of its selector.
	servicesByLabel map[namespacedLabel][]*corev1.Service
	controllers     table[corev1.ReplicationController]
	replicaSets     table[appsv1.ReplicaSet]
	statefulSets    table[appsv1.StatefulSet]
}

type namespacedLabel struct{ namespace, key, value string }

func newOwnerIndex() ownerIndex {
	return ownerIndex{
		services:        table[corev1.Service]{},
		servicesByLabel: map[namespacedLabel][]*corev1.Service{},
		controllers:     table[corev1.ReplicationController]{},
		replicaSets:     table[appsv1.ReplicaSet]{},
		statefulSets:    table[appsv1.StatefulSet]{},
	}
}

func (o *ownerIndex) swapService(key types.NamespacedName, next *corev1.Service) *corev1.Service {
	previous := o.services.swap(key, next)
	if previous != nil && len(previous.Spec.Selector) > 0 {
		unlist(o.servicesByLabel, lastLabel(previous), previous)
	}
	if next != nil && len(next.Spec.Selector) > 0 {
		label := lastLabel(next)
		o.servicesByLabel[label] = append(o.servicesByLabel[label], next)
	}
	return previous
}

func lastLabel(service *corev1.Service) namespacedLabel {
	last := ""
	for key := range service.Spec.Selector {
		last = max(last, key)
	}
	return namespacedLabel{service.Namespace, last, service.Spec.Selector[last]}
}

// siblings returns the selector of the default spread constraints, or nil if nothing groups the pod with others.
func (o *ownerIndex) siblings(pod *corev1.Pod) *metav1.LabelSelector {
	selector := o.controllerSelector(pod)
	if len(o.servicesByLabel) > 0 {
		for key, value := range pod.Labels {
			for _, service := range o.servicesByLabel[namespacedLabel{pod.Namespace, key, value}] {
				if hasLabels(pod.Labels, service.Spec.Selector) {
					selector = narrowed(selector, service.Spec.Selector)
				}
			}
		}
	}
	if selector == nil || len(selector.MatchLabels)+len(selector.MatchExpressions) == 0 {
		return nil
	}
	return selector
}

func (o *ownerIndex) controllerSelector(pod *corev1.Pod) *metav1.LabelSelector {
	owner := metav1.GetControllerOfNoCopy(pod)
	if owner == nil {
		return nil
	}
	key := nameIn(pod.Namespace, owner.Name)
	switch {
	case owner.APIVersion == "apps/v1" && owner.Kind == "ReplicaSet" && o.replicaSets[key] != nil:
		return o.replicaSets[key].Spec.Selector
	case owner.APIVersion == "apps/v1" && owner.Kind == "StatefulSet" && o.statefulSets[key] != nil:
		return o.statefulSets[key].Spec.Selector
	case owner.APIVersion == "v1" && owner.Kind == "ReplicationController" && o.controllers[key] != nil:
		return &metav1.LabelSelector{MatchLabels: o.controllers[key].Spec.Selector}
	}
	return nil
}

func hasLabels(have, want map[string]string) bool {
	for key, value := range want {
		if got, present := have[key]; !present || got != value {
			return false
		}
	}
	return true
}

// narrowed returns a selector that also demands these labels. A nil selector demands nothing.
func narrowed(selector *metav1.LabelSelector, labels map[string]string) *metav1.LabelSelector {
	if selector == nil {
		return &metav1.LabelSelector{MatchLabels: labels}
	}
	if hasLabels(selector.MatchLabels, labels) {
		return selector
	}
	both := selector.DeepCopy()
	both.MatchLabels = maps.Clone(labels)
	for key, value := range selector.MatchLabels {
		if other, clash := labels[key]; clash && other != value {
			both.MatchExpressions = append(both.MatchExpressions,
				metav1.LabelSelectorRequirement{Key: key, Operator: metav1.LabelSelectorOpIn, Values: []string{other}})
		}
		both.MatchLabels[key] = value
	}
	return both
}
