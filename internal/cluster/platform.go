package cluster

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/base/words"
	"github.com/berth/berth/internal/cluster/store"
	"github.com/berth/berth/internal/cluster/wellknown"
	"github.com/berth/berth/internal/cluster/workload"
)

// PlatformLabels say what a node's images must be built for.
var PlatformLabels = []string{corev1.LabelOSStable, corev1.LabelArchStable}

// Platform is a value of one of the [PlatformLabels].
type Platform struct{ Label, Value string }

// platformErrors are what container runtimes say of an image that is built for another platform.
var platformErrors = []string{"no match for platform", "no matching manifest for", "exec format error", "no image found in manifest list", "no image found in image index", "cannot be used on this platform"}

// WrongPlatform looks for evidence that a failing pod's image is not built for its node. It returns that node's platform,
// and the one that the image is most likely for, which is empty if all nodes are alike. sure is false if the evidence is
// only that the node is unlike the others.
func WrongPlatform(r store.Reader, pod *corev1.Pod) (has Platform, needs string, sure bool) {
	node := store.Get[*corev1.Node](r, "", pod.Spec.NodeName)
	if node == nil {
		return Platform{}, "", false
	}
	tells := func(message string) bool {
		return slices.ContainsFunc(platformErrors, func(text string) bool { return strings.Contains(message, text) })
	}
	sure = len(Events(r, kube.KeyOf(pod), pod.UID, func(e *corev1.Event) bool { return tells(e.Message) })) > 0 ||
		slices.ContainsFunc(slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses), func(s corev1.ContainerStatus) bool {
			return tells(kube.JSON([]corev1.ContainerState{s.State, s.LastTerminationState}))
		})
	for _, label := range PlatformLabels {
		has = Platform{label, node.Labels[label]}
		works, usual := platformsOfSiblings(r, pod, label), UsualValue(store.List[*corev1.Node](r, ""), label)
		switch {
		case has.Value == "" || slices.Contains(works, has.Value):
		case len(works) > 0:
			return has, works[0], sure
		case has.Value != usual && (sure || label == corev1.LabelOSStable && !NamesLabel(&pod.Spec, label) && pod.Spec.OS == nil && len(pod.Spec.NodeSelector) == 0):
			return has, usual, sure
		}
	}
	if sure {
		return Platform{corev1.LabelArchStable, node.Labels[corev1.LabelArchStable]}, "", true
	}
	return Platform{}, "", false
}

// platformsOfSiblings lists where Ready pods of the same workload run the same images.
func platformsOfSiblings(r store.Reader, pod *corev1.Pod, label string) (values []string) {
	sameImage := func(a, b corev1.Container) bool { return a.Image == b.Image }
	for _, sibling := range workload.Pods(r, workload.KeyOf(r, pod)) {
		node := store.Get[*corev1.Node](r, "", sibling.Spec.NodeName)
		if node != nil && kube.Ready(sibling) && slices.EqualFunc(sibling.Spec.Containers, pod.Spec.Containers, sameImage) && node.Labels[label] != "" {
			values = append(values, node.Labels[label])
		}
	}
	return words.Unique(values)
}

// UsualValue is the value that most of some nodes have for one of the [PlatformLabels]. A tie goes to Linux on amd64.
func UsualValue(nodes []*corev1.Node, label string) (usual string) {
	counts := map[string]int{}
	for _, node := range nodes {
		if value := node.Labels[label]; value == "linux" {
			return value // however many Windows nodes there are
		} else if value != "" {
			counts[value]++
		}
	}
	for _, value := range slices.Sorted(maps.Keys(counts)) {
		if counts[value] > counts[usual] {
			usual = value
		}
	}
	return usual
}

// NamesLabel reports whether a pod's nodeSelector or required node affinity speaks of a label.
func NamesLabel(spec *corev1.PodSpec, label string) bool {
	same := func(key string) bool { return key == label || wellknown.Renamed(key, label) }
	return slices.ContainsFunc(slices.Collect(maps.Keys(spec.NodeSelector)), same) ||
		slices.ContainsFunc(kube.RequiredNodeTerms(spec), func(term corev1.NodeSelectorTerm) bool {
			return slices.ContainsFunc(term.MatchExpressions, func(r corev1.NodeSelectorRequirement) bool { return same(r.Key) })
		})
}
