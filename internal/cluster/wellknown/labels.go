package wellknown

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// KarpenterPool is the label that names a node's NodePool.
const KarpenterPool = "karpenter.sh/nodepool"

// managedPools has the labels by which a cloud or an autoscaler names the pool that it made a node for.
var managedPools = []string{
	KarpenterPool, "eks.amazonaws.com/nodegroup", "alpha.eksctl.io/nodegroup-name", "cloud.google.com/gke-nodepool",
	"kubernetes.azure.com/agentpool", "doks.digitalocean.com/node-pool", "kops.k8s.io/instancegroup",
}

// IsPoolLabel reports whether a label's key is one that names a node pool.
func IsPoolLabel(key string) bool {
	name := strings.ToLower(key[strings.LastIndexByte(key, '/')+1:])
	return slices.Contains(managedPools, key) ||
		strings.HasSuffix(name, "pool") || strings.HasSuffix(name, "nodegroup") || strings.HasSuffix(name, "node-group")
}

// PoolLabel returns the key of the label that names a node's pool, if there is one, and whether a cloud or an
// autoscaler sets it.
func PoolLabel(labels map[string]string) (key string, managed bool) {
	for _, key := range managedPools {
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

var spotLabels = map[string]string{
	"eks.amazonaws.com/capacityType":        "SPOT",
	"karpenter.sh/capacity-type":            "spot",
	"cloud.google.com/gke-spot":             "true",
	"cloud.google.com/gke-preemptible":      "true",
	"kubernetes.azure.com/scalesetpriority": "spot",
	"node.kubernetes.io/lifecycle":          "spot",
}

// IsSpot reports whether the cloud may take the node back at short notice.
func IsSpot(node *corev1.Node) bool {
	for key, value := range spotLabels {
		if strings.EqualFold(node.Labels[key], value) {
			return true
		}
	}
	return false
}

// StatesAFact reports whether a label describes the machine itself, so that setting it by hand would be a lie.
func StatesAFact(key string) bool {
	domain, _, prefixed := strings.Cut(key, "/")
	_, spot := spotLabels[key]
	return spot || slices.Contains(managedPools, key) || prefixed && slices.ContainsFunc(
		[]string{"kubernetes.io", "k8s.io", "karpenter.sh", "k8s.aws", "amazonaws.com", "aws.com", "google.com", "gke.io", "azure.com", "nvidia.com"},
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
	for _, label := range [...]string{"cloud.google.com/gke-spot", "cloud.google.com/gke-preemptible", "kubernetes.azure.com/scalesetpriority"} {
		if _, labelled := node.Labels[label]; labelled {
			return 30
		}
	}
	return 120
}
