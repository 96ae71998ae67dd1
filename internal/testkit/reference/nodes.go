//go:build reference

package reference

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coordinationv1 "k8s.io/client-go/applyconfigurations/coordination/v1"

	"github.com/berth/berth/internal/base/kube"
)

// CreateNodes adds a tainted control-plane and worker-1 to worker-3, in zone-a to zone-c, each with 4 CPUs and 16Gi.
func (c *Cluster) CreateNodes() {
	c.t.Helper()
	const node = `---
apiVersion: v1
kind: Node
metadata:
  name: %[1]s
  labels: {kubernetes.io/hostname: %[1]s, kubernetes.io/os: linux, kubernetes.io/arch: amd64, %[2]s}
spec: {taints: [%[3]s]}
status:
  capacity: {cpu: "4", memory: 16Gi, pods: "110"}
  nodeInfo: {kubeletVersion: v` + kube.MatchedRelease + `, operatingSystem: linux, architecture: amd64}
`
	const role = "node-role.kubernetes.io/control-plane"
	nodes := fmt.Sprintf(node, "control-plane", role+`: ""`, "{key: "+role+", effect: NoSchedule}")
	for i, zone := range []string{"zone-a", "zone-b", "zone-c"} {
		nodes += fmt.Sprintf(node, fmt.Sprint("worker-", i+1), corev1.LabelTopologyZone+": "+zone, "")
	}
	_, err := c.TryKubectl(nodes, "create", "-f", "-")
	check(c.t, err)
}

// Silence makes a node's kubelet do nothing at all, until [Cluster.Revive]. Its last heartbeat is now.
func (c *Cluster) Silence(node string) {
	c.silent.Store(node, true)
	c.renewLease(c.t.Context(), node)
}

// Revive undoes [Cluster.Silence].
func (c *Cluster) Revive(node string) { c.silent.Delete(node) }

// Silent reports whether a node is silenced.
func (c *Cluster) Silent(node string) bool {
	_, silent := c.silent.Load(node)
	return silent
}

var healthy = []corev1.NodeCondition{
	{Type: corev1.NodeMemoryPressure, Status: corev1.ConditionFalse, Reason: "KubeletHasSufficientMemory"},
	{Type: corev1.NodeDiskPressure, Status: corev1.ConditionFalse, Reason: "KubeletHasNoDiskPressure"},
	{Type: corev1.NodePIDPressure, Status: corev1.ConditionFalse, Reason: "KubeletHasSufficientPID"},
	{Type: corev1.NodeReady, Status: corev1.ConditionTrue, Reason: "KubeletReady"},
}

// tendNode reports the conditions that are missing or Unknown as healthy, and which volumes the node's pods use.
func (k *kubelets) tendNode(ctx context.Context, node *corev1.Node, inUse []corev1.UniqueVolumeName) {
	next := node.DeepCopy()
	next.Status.Conditions = slices.DeleteFunc(next.Status.Conditions, func(c corev1.NodeCondition) bool { return c.Status == corev1.ConditionUnknown })
	known := len(next.Status.Conditions)
	for _, condition := range healthy {
		if kube.NodeCondition(next, condition.Type) == nil {
			condition.LastHeartbeatTime, condition.LastTransitionTime = metav1.Now(), metav1.Now()
			next.Status.Conditions = append(next.Status.Conditions, condition)
		}
	}
	slices.Sort(inUse)
	next.Status.VolumesInUse = slices.Compact(inUse)
	if len(next.Status.Conditions) > known || !slices.Equal(next.Status.VolumesInUse, node.Status.VolumesInUse) {
		_, _ = k.Client.CoreV1().Nodes().UpdateStatus(ctx, next, metav1.UpdateOptions{})
	}
	if time.Since(k.renewed[node.Name]) >= k.Heartbeat {
		k.renewed[node.Name] = time.Now()
		k.renewLease(ctx, node.Name)
	}
}

func (c *Cluster) renewLease(ctx context.Context, node string) {
	lease := coordinationv1.Lease(node, corev1.NamespaceNodeLease).WithSpec(
		coordinationv1.LeaseSpec().WithHolderIdentity(node).WithLeaseDurationSeconds(40).WithRenewTime(metav1.NowMicro()))
	_, _ = c.Client.CoordinationV1().Leases(corev1.NamespaceNodeLease).Apply(ctx, lease, metav1.ApplyOptions{FieldManager: "kubelet", Force: true})
}
