package cluster

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/cluster/inventory"
)

// ReleaseOf adds to a release the features that a cluster's pods show to be on.
func ReleaseOf(inv *inventory.Inventory, given kube.Release) kube.Release {
	if slices.ContainsFunc(inv.Pods, func(pod *corev1.Pod) bool { return slices.ContainsFunc(pod.Spec.Tolerations, kube.Compares) }) {
		return given.With(kube.ComparisonOperators)
	}
	return given
}
