package engine

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// DaemonBlockers returns what keeps a DaemonSet's controller from making a pod for a node. Unlike a scheduler, that
// looks only at the node's name, taints and labels: any other trouble leaves the pod Pending.
func DaemonBlockers(spec *corev1.PodSpec, node *corev1.Node) (found []Blocker) {
	if spec.NodeName != "" && spec.NodeName != node.Name {
		found = append(found, OtherNodeNamed{spec.NodeName})
	}
	found = appendUntolerated(found, spec.Tolerations, node)
	if !Selects(spec, node) {
		found = appendMismatches(found, spec, slices.Sorted(maps.Keys(spec.NodeSelector)), node)
	}
	return found
}

// DaemonBelongs reports whether a DaemonSet starts a pod on a node, and whether one that is there may stay.
func DaemonBelongs(spec *corev1.PodSpec, node *corev1.Node) (start, stay bool) {
	blockers := DaemonBlockers(spec, node)
	return len(blockers) == 0, !slices.ContainsFunc(blockers, HeededByKubelets)
}
