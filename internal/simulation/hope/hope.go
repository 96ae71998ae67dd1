// Package hope tells which changes to a cluster could help a pod that fits nowhere, so that a queue retries it only then.
package hope

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/cluster/store"
	"github.com/berth/berth/internal/engine"
	"github.com/berth/berth/internal/simulation/controllers"
)

// Hope is a kind of change that a parked pod waits for. It may be too wide, and never too narrow.
type Hope struct{ about, key, value string }

var (
	// anything is for changes to nodes and storage, which can help whatever refused the pod.
	anything = Hope{about: "anything"}
	room     = Hope{about: "room on a node"}
	anyPod   = Hope{about: "any pod comes or goes"}
	repeller = Hope{about: "a pod with anti-affinity goes"}
	newTaint = Hope{about: "a node is tainted"}
)

func podWithLabel(key, value string) Hope { return Hope{"such a pod comes or goes", key, value} }

// Of returns what could help a pod that these rules refused.
func Of(pod *corev1.Pod, refusedBy []string) []Hope {
	hopes := []Hope{anything}
	for _, rule := range refusedBy {
		switch rule {
		case engine.NodeResourcesFit, engine.NodePorts, engine.VolumeRestrictions, engine.NodeVolumeLimits:
			hopes = append(hopes, room)
		case engine.PodTopologySpread:
			if len(pod.Spec.TopologySpreadConstraints) == 0 { // a profile's default constraints refused it
				hopes = append(hopes, anyPod, newTaint)
			}
			for _, constraint := range pod.Spec.TopologySpreadConstraints {
				hopes = append(hopes, hopeFor(constraint.LabelSelector))
				if policy := constraint.NodeTaintsPolicy; policy != nil && *policy == corev1.NodeInclusionPolicyHonor {
					hopes = append(hopes, newTaint)
				}
			}
		case engine.InterPodAffinity:
			hopes = append(hopes, repeller)
			for _, term := range slices.Concat(requiredAffinity(pod), requiredAntiAffinity(pod)) {
				hopes = append(hopes, hopeFor(term.LabelSelector))
			}
		}
	}
	return hopes
}

func hopeFor(selector *metav1.LabelSelector) Hope {
	if key, value, found := kube.TellingLabel(selector); found {
		return podWithLabel(key, value)
	}
	return anyPod
}

// Fulfilled calls fulfil, perhaps more than once, with each hope that a change fulfils.
func Fulfilled(change store.Change, fulfil func(Hope)) {
	switch change.Key.Kind {
	case store.Pod:
		before, after := controllers.Versions[*corev1.Pod](change)
		byPod(before, after, fulfil)
	case store.Node:
		before, after := controllers.Versions[*corev1.Node](change)
		byNode(before, after, fulfil)
	case store.Claim, store.Volume, store.Namespace:
		fulfil(anything)
	default:
		if change.Key.Kind.GroupKind().Group == store.StorageClass.GroupKind().Group {
			fulfil(anything)
		}
	}
}

func byPod(before, after *corev1.Pod, fulfil func(Hope)) {
	was, is := placeOf(before), placeOf(after)
	if was.node == "" && is.node == "" {
		return
	}
	changed := was == is && (AsksDifferently(before, after) || resized(before, after))
	if was == is && !changed {
		return
	}
	if was.node != "" && (was.node != is.node || changed) {
		fulfil(room)
		if len(requiredAntiAffinity(before)) > 0 {
			fulfil(repeller)
		}
	}
	fulfil(anyPod)
	for _, pod := range [...]*corev1.Pod{before, after} {
		if pod != nil {
			for key, value := range pod.Labels {
				fulfil(podWithLabel(key, value))
			}
		}
	}
}

// place is how a pod counts for others.
type place struct {
	node                   string
	nominated, terminating bool
}

func placeOf(pod *corev1.Pod) place {
	switch {
	case pod == nil || kube.Finished(pod):
		return place{}
	case pod.Spec.NodeName == "":
		return place{node: pod.Status.NominatedNodeName, nominated: true}
	}
	return place{node: pod.Spec.NodeName, terminating: pod.DeletionTimestamp != nil}
}

// AsksDifferently reports whether a user changed what bears on placement. Controllers do not move the generation.
func AsksDifferently(before, after *corev1.Pod) bool {
	return before.Generation != after.Generation || !maps.Equal(before.Labels, after.Labels)
}

// resized reports whether a kubelet has carried out a resize, which shows only in the status.
func resized(before, after *corev1.Pod) bool {
	return len(after.Status.ContainerStatuses) > 0 && !maps.EqualFunc(engine.Requests(before), engine.Requests(after), resource.Quantity.Equal)
}

func byNode(before, after *corev1.Node, fulfil func(Hope)) {
	if before == nil || after == nil || before.Spec.Unschedulable && !after.Spec.Unschedulable ||
		!maps.Equal(before.Labels, after.Labels) ||
		!maps.EqualFunc(before.Status.Allocatable, after.Status.Allocatable, resource.Quantity.Equal) ||
		len(kube.TaintsOnlyOn(before, after)) > 0 {
		fulfil(anything)
	} else if len(kube.TaintsOnlyOn(after, before)) > 0 {
		fulfil(newTaint)
	}
}

func requiredAffinity(pod *corev1.Pod) []corev1.PodAffinityTerm {
	if a := pod.Spec.Affinity; a != nil && a.PodAffinity != nil {
		return a.PodAffinity.RequiredDuringSchedulingIgnoredDuringExecution
	}
	return nil
}

func requiredAntiAffinity(pod *corev1.Pod) []corev1.PodAffinityTerm {
	if a := pod.Spec.Affinity; a != nil && a.PodAntiAffinity != nil {
		return a.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution
	}
	return nil
}
