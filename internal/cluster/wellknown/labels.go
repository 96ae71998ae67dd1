package wellknown

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// KarpenterPool is the label that names a node's NodePool.
const KarpenterPool = "karpenter.sh/nodepool"

// IsPoolLabel reports whether a label's key is one that names a node pool.
func IsPoolLabel(key string) bool {
	name := strings.ToLower(key[strings.LastIndexByte(key, '/')+1:])
	return slices.Contains(known.poolLabels, key) ||
		strings.HasSuffix(name, "pool") || strings.HasSuffix(name, "nodegroup") || strings.HasSuffix(name, "node-group")
}

// PoolLabel returns the key of the label that names a node's pool, if there is one, and whether a cloud or an
// autoscaler sets it.
func PoolLabel(labels map[string]string) (key string, managed bool) {
	for _, key := range known.poolLabels {
		if _, labelled := labels[key]; labelled {
			return key, true
		}
	}
	for candidate := range labels {
		if (key == "" || candidate < key) && IsPoolLabel(candidate) {
			key = candidate
		}
	}
	return key, false
}

// IsControlPlane reports whether the node is labelled or tainted as part of the control plane.
func IsControlPlane(node *corev1.Node) bool {
	_, current := node.Labels[ControlPlane]
	_, retired := node.Labels[Master]
	return current || retired || slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.Key == ControlPlane || t.Key == Master })
}

// IsSpot reports whether the cloud may take the node back at short notice.
func IsSpot(node *corev1.Node) bool {
	for key, value := range known.spotLabels {
		if strings.EqualFold(node.Labels[key], value) {
			return true
		}
	}
	return false
}

// StatesAFact reports whether a label describes the machine itself, so that setting it by hand would be a lie.
func StatesAFact(key string) bool {
	domain, _, prefixed := strings.Cut(key, "/")
	_, spot := known.spotLabels[key]
	return spot || slices.Contains(known.poolLabels, key) || prefixed && slices.ContainsFunc(known.domains,
		func(owner string) bool { return domain == owner || strings.HasSuffix(domain, "."+owner) })
}

var successors = map[string]string{
	corev1.LabelFailureDomainBetaZone:   corev1.LabelTopologyZone,
	corev1.LabelFailureDomainBetaRegion: corev1.LabelTopologyRegion,
	corev1.LabelInstanceType:            corev1.LabelInstanceTypeStable,
	"beta.kubernetes.io/os":             corev1.LabelOSStable,
	"beta.kubernetes.io/arch":           corev1.LabelArchStable,
	Master:                              ControlPlane,
}

// Renamed reports whether one of two label or taint keys is the old name of the other.
func Renamed(a, b string) bool {
	return a != "" && b != "" && (successors[a] == b || successors[b] == a)
}

// NoticeSeconds is how long before it takes a spot machine away its cloud says so.
func NoticeSeconds(node *corev1.Node) int64 {
	for _, s := range table {
		for label := range s.spotLabels {
			if _, labelled := node.Labels[label]; labelled && s.noticeSeconds > 0 {
				return s.noticeSeconds
			}
		}
	}
	return 120 // as on AWS
}

// NamesSpot reports whether a taint's key or value speaks of spot machines.
func NamesSpot(text string) bool {
	text = strings.ToLower(text)
	return strings.Contains(text, "spot") || strings.Contains(text, "preemptible")
}

// VirtualLabel returns the label that marks a node as one that runs no DaemonSet's pod, if it has one.
func VirtualLabel(node *corev1.Node) (key, value string) {
	for _, s := range table {
		for key, value := range s.virtualLabels {
			if node.Labels[key] == value {
				return key, value
			}
		}
	}
	return "", ""
}

// ProjectSelector is the annotation by which OpenShift gives all pods of a namespace a nodeSelector.
const ProjectSelector = "openshift.io/node-selector"
