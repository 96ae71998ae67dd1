//go:build reference

package reference

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	coordinationv1 "k8s.io/client-go/applyconfigurations/coordination/v1"

	"github.com/berth/berth/internal/base/kube"
)

const (
	kubeletTick = 200 * time.Millisecond
	heartbeat   = time.Second
	jobRuntime  = time.Second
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

// StartKubelets stands in for every node's kubelet. Nodes renew their leases and report missing or Unknown conditions
// as healthy; a bound pod becomes Ready unless it has a readiness gate, a Job's pod succeeds a second later, and a
// terminating pod goes at once.
//
// A new node keeps its not-ready taint until [Cluster.StartControllers] lifts it.
func (c *Cluster) StartKubelets() {
	k := &kubelets{Cluster: c, renewed: map[string]time.Time{}}
	var running wait.Group
	running.Start(func() { wait.UntilWithContext(c.t.Context(), k.tick, kubeletTick) })
	c.t.Cleanup(running.Wait)
}

// Silence makes a node's kubelet do nothing at all, until [Cluster.Revive].
func (c *Cluster) Silence(node string) { c.silent.Store(node, true) }

// Revive undoes [Cluster.Silence].
func (c *Cluster) Revive(node string) { c.silent.Delete(node) }

// kubelets ignores failed requests: they are lost races or a restarting API server, and the next tick tries again.
type kubelets struct {
	*Cluster
	renewed map[string]time.Time
}

func (k *kubelets) tick(ctx context.Context) {
	nodes, err := k.Client.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
	if err != nil {
		return
	}
	ready := map[string]bool{}
	for i := range nodes.Items {
		if _, silent := k.silent.Load(nodes.Items[i].Name); !silent {
			ready[nodes.Items[i].Name] = k.tendNode(ctx, &nodes.Items[i])
		}
	}
	pods, err := k.Client.CoreV1().Pods("").List(ctx, metav1.ListOptions{})
	if err != nil {
		return
	}
	for i := range pods.Items {
		if nodeReady, alive := ready[pods.Items[i].Spec.NodeName]; alive {
			k.tendPod(ctx, &pods.Items[i], nodeReady)
		}
	}
}

var healthy = []corev1.NodeCondition{
	{Type: corev1.NodeMemoryPressure, Status: corev1.ConditionFalse, Reason: "KubeletHasSufficientMemory"},
	{Type: corev1.NodeDiskPressure, Status: corev1.ConditionFalse, Reason: "KubeletHasNoDiskPressure"},
	{Type: corev1.NodePIDPressure, Status: corev1.ConditionFalse, Reason: "KubeletHasSufficientPID"},
	{Type: corev1.NodeReady, Status: corev1.ConditionTrue, Reason: "KubeletReady"},
}

func (k *kubelets) tendNode(ctx context.Context, node *corev1.Node) (ready bool) {
	known := slices.DeleteFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool { return c.Status == corev1.ConditionUnknown })
	node.Status.Conditions = known
	for _, condition := range healthy {
		if !slices.ContainsFunc(known, func(c corev1.NodeCondition) bool { return c.Type == condition.Type }) {
			condition.LastHeartbeatTime, condition.LastTransitionTime = metav1.Now(), metav1.Now()
			node.Status.Conditions = append(node.Status.Conditions, condition)
		}
	}
	if len(node.Status.Conditions) > len(known) {
		_, _ = k.Client.CoreV1().Nodes().UpdateStatus(ctx, node, metav1.UpdateOptions{})
	}
	if time.Since(k.renewed[node.Name]) >= heartbeat {
		k.renewed[node.Name] = time.Now()
		lease := coordinationv1.Lease(node.Name, corev1.NamespaceNodeLease).WithSpec(
			coordinationv1.LeaseSpec().WithHolderIdentity(node.Name).WithLeaseDurationSeconds(40).WithRenewTime(metav1.NowMicro()))
		_, _ = k.Client.CoordinationV1().Leases(corev1.NamespaceNodeLease).Apply(ctx, lease, metav1.ApplyOptions{FieldManager: "kubelet", Force: true})
	}
	return slices.ContainsFunc(known, func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
	})
}

func (k *kubelets) tendPod(ctx context.Context, pod *corev1.Pod, nodeReady bool) {
	pods := k.Client.CoreV1().Pods(pod.Namespace)
	started := slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	}) || len(pod.Spec.ReadinessGates) > 0 && pod.Status.Phase == corev1.PodRunning
	ofJob := slices.ContainsFunc(pod.OwnerReferences, func(owner metav1.OwnerReference) bool { return owner.Kind == "Job" })
	switch {
	case pod.DeletionTimestamp != nil:
		_ = pods.Delete(ctx, pod.Name, metav1.DeleteOptions{GracePeriodSeconds: new(int64(0)), Preconditions: &metav1.Preconditions{UID: &pod.UID}})
	case !nodeReady || pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed:
	case !started || ofJob && pod.Status.StartTime != nil && time.Since(pod.Status.StartTime.Time) > jobRuntime:
		setPodStatus(pod, !started)
		_, _ = pods.UpdateStatus(ctx, pod, metav1.UpdateOptions{})
	}
}

// setPodStatus makes the pod Running and Ready, or else Succeeded.
func setPodStatus(pod *corev1.Pod, running bool) {
	status, now := &pod.Status, metav1.Now()
	if status.StartTime == nil {
		status.StartTime = &now
	}
	const address = "10.244.0.2" // nothing connects to it, so all pods can share one
	status.PodIP, status.PodIPs = address, []corev1.PodIP{{IP: address}}
	truth := corev1.ConditionTrue
	if status.Phase = corev1.PodRunning; !running {
		status.Phase, truth = corev1.PodSucceeded, corev1.ConditionFalse
	}
	status.Conditions = []corev1.PodCondition{
		{Type: corev1.PodScheduled, Status: corev1.ConditionTrue, LastTransitionTime: *status.StartTime},
		{Type: corev1.PodInitialized, Status: corev1.ConditionTrue, LastTransitionTime: *status.StartTime},
		{Type: corev1.ContainersReady, Status: truth, LastTransitionTime: now},
		{Type: corev1.PodReady, Status: truth, LastTransitionTime: now},
	}
	if len(pod.Spec.ReadinessGates) > 0 {
		status.Conditions[3].Status = corev1.ConditionFalse
	}
	describe := func(container corev1.Container, up bool) corev1.ContainerStatus {
		state := corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: *status.StartTime}}
		if !up {
			state = corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{Reason: "Completed", StartedAt: *status.StartTime, FinishedAt: now}}
		}
		return corev1.ContainerStatus{Name: container.Name, Image: container.Image, Started: &up, Ready: up, State: state}
	}
	status.ContainerStatuses, status.InitContainerStatuses = nil, nil
	for _, container := range pod.Spec.Containers {
		status.ContainerStatuses = append(status.ContainerStatuses, describe(container, running))
	}
	for _, container := range pod.Spec.InitContainers {
		status.InitContainerStatuses = append(status.InitContainerStatuses, describe(container, running && container.RestartPolicy != nil))
	}
}
