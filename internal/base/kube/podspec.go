package kube

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/component-helpers/storage/ephemeral"
)

// Sidecar reports whether an init container runs on beside the others.
func Sidecar(c *corev1.Container) bool {
	return c.RestartPolicy != nil && *c.RestartPolicy == corev1.ContainerRestartPolicyAlways
}

// Device reports whether a resource is one that a plugin advertises under its own prefix, such as nvidia.com/gpu.
func Device(name corev1.ResourceName) bool { return strings.Contains(string(name), "/") }

// NamesClaim reports whether a pod mounts a claim that outlives it.
func NamesClaim(spec *corev1.PodSpec) bool {
	return slices.ContainsFunc(spec.Volumes, func(v corev1.Volume) bool { return v.PersistentVolumeClaim != nil })
}

// HasEphemeralClaim reports whether a pod has a volume for which it gets a claim of its own.
func HasEphemeralClaim(spec *corev1.PodSpec) bool {
	return slices.ContainsFunc(spec.Volumes, func(v corev1.Volume) bool { return v.Ephemeral != nil })
}

// MountsClaim reports whether a pod mounts a claim of either sort.
func MountsClaim(pod *corev1.Pod) bool { return NamesClaim(&pod.Spec) || HasEphemeralClaim(&pod.Spec) }

// ClaimName returns the name of the claim behind a pod's volume, if it has one.
func ClaimName(pod *corev1.Pod, v *corev1.Volume) (string, bool) {
	switch {
	case v.PersistentVolumeClaim != nil:
		return v.PersistentVolumeClaim.ClaimName, true
	case v.Ephemeral != nil:
		return ephemeral.VolumeClaimName(pod, v), true
	}
	return "", false
}

// RequiredNodeAffinity returns the pod's required node affinity, or nil.
func RequiredNodeAffinity(spec *corev1.PodSpec) *corev1.NodeSelector {
	if spec.Affinity == nil || spec.Affinity.NodeAffinity == nil {
		return nil
	}
	return spec.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution
}

// RequiredNodeTerms returns the alternatives of a pod's required node affinity.
func RequiredNodeTerms(spec *corev1.PodSpec) []corev1.NodeSelectorTerm {
	if required := RequiredNodeAffinity(spec); required != nil {
		return required.NodeSelectorTerms
	}
	return nil
}

// Excludes reports whether a requirement says where not to go, and draws a pod nowhere.
func Excludes(r corev1.NodeSelectorRequirement) bool {
	return r.Operator == corev1.NodeSelectorOpNotIn || r.Operator == corev1.NodeSelectorOpDoesNotExist
}

// Compares reports whether a toleration has the operator Gt or Lt.
func Compares(t corev1.Toleration) bool {
	return t.Operator == corev1.TolerationOpGt || t.Operator == corev1.TolerationOpLt
}

// TiedToOneNode reports whether a volume's node affinity names a single host.
func TiedToOneNode(volume *corev1.PersistentVolume) bool {
	affinity := volume.Spec.NodeAffinity
	return affinity != nil && affinity.Required != nil && len(affinity.Required.NodeSelectorTerms) == 1 &&
		slices.ContainsFunc(affinity.Required.NodeSelectorTerms[0].MatchExpressions, func(r corev1.NodeSelectorRequirement) bool {
			return len(r.Values) == 1 && (strings.HasSuffix(r.Key, "hostname") || strings.HasSuffix(r.Key, "/node") || strings.HasSuffix(r.Key, "/nodename"))
		})
}
