// Package wellknown knows the taints and labels that Kubernetes, the clouds and common add-ons give to nodes.
package wellknown

import (
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// TaintClass says what a taint is for, and so whether a workload may reasonably tolerate it.
type TaintClass int

// The classes of taints.
const (
	// Custom is any taint that is not known.
	Custom TaintClass = iota
	// Dedicated keeps a pool for the pods that opt in.
	Dedicated
	// Reserved keeps a node for the cluster's own components.
	Reserved
	// Cordon mirrors spec.unschedulable.
	Cordon
	// Sick follows a node condition.
	Sick
	// Starting stands until some component has prepared the node.
	Starting
	// Departing marks a node that is about to go.
	Departing
)

// Taint is what is known about a taint's key.
type Taint struct {
	Class TaintClass
	// Means completes "the taint means that".
	Means string
	// Remover is who takes it off, and When completes "... removes it". Both are empty if it is meant to stay.
	Remover, When string
}

// Transient reports whether the taint marks a state of the node, not a purpose. No workload should be told to tolerate it.
func (t Taint) Transient() bool { return t.Class >= Cordon }

// Explanation is a sentence about the taint without its subject, or empty for a custom one.
func (t Taint) Explanation() string {
	if t.Remover == "" {
		return t.Means
	}
	return t.Means + "; " + t.Remover + " removes it " + t.When
}

const lifecycle = "the node lifecycle controller"

// The taints of the control plane: the second was retired in Kubernetes 1.25.
const (
	ControlPlane = "node-role.kubernetes.io/control-plane"
	Master       = "node-role.kubernetes.io/master"
)

func starting(component string) Taint {
	return Taint{Starting, "the node is new, and " + component + " is not ready on it yet", component, "once it runs there"}
}

func departing(means, remover string) Taint {
	return Taint{Departing, means, remover, "only if it calls that off"}
}

var taints = map[string]Taint{
	corev1.TaintNodeNotReady:           {Sick, "the kubelet reports that the node is not ready", lifecycle, "once the node is Ready"},
	corev1.TaintNodeUnreachable:        {Sick, "the kubelet has stopped reporting", lifecycle, "once the kubelet reports again"},
	corev1.TaintNodeMemoryPressure:     {Sick, "the node is short of memory", lifecycle, "once MemoryPressure clears"},
	corev1.TaintNodeDiskPressure:       {Sick, "the node is short of disk space or inodes", lifecycle, "once DiskPressure clears"},
	corev1.TaintNodePIDPressure:        {Sick, "the node is short of process IDs", lifecycle, "once PIDPressure clears"},
	corev1.TaintNodeNetworkUnavailable: {Sick, "the node's network is not set up", lifecycle, "once the network plugin or the cloud's route controller clears NetworkUnavailable"},
	corev1.TaintNodeUnschedulable:      {Cordon, "the node is cordoned, by hand or by a drain", "kubectl uncordon", "again"},
	corev1.TaintNodeOutOfService:       {Departing, "an operator has declared the node dead, to free its pods and volumes", "an operator", "by hand once the node is back"},

	"node.cloudprovider.kubernetes.io/uninitialized": {Starting, "the kubelet runs with --cloud-provider=external and the node is not initialised yet", "the cloud controller manager", "once it has found the machine"},
	"node.cloudprovider.kubernetes.io/shutdown":      {Sick, "the machine is shut down", "the cloud controller manager", "once the node is Ready again"},
	"node.cluster.x-k8s.io/uninitialized":            {Starting, "the node's labels are not synchronised yet", "Cluster API", "once they are"},
	"node.cluster.x-k8s.io/outdated-revision":        departing("the node is due to be replaced in a rollout", "Cluster API"),

	"node.cilium.io/agent-not-ready":     starting("the Cilium agent"),
	"cni.istio.io/not-ready":             starting("the Istio CNI agent"),
	"ebs.csi.aws.com/agent-not-ready":    starting("the EBS CSI driver"),
	"efs.csi.aws.com/agent-not-ready":    starting("the EFS CSI driver"),
	"fsx.csi.aws.com/agent-not-ready":    starting("the FSx CSI driver"),
	"s3.csi.aws.com/agent-not-ready":     starting("the S3 CSI driver"),
	"disk.csi.azure.com/agent-not-ready": starting("the Azure Disk CSI driver"),
	"file.csi.azure.com/agent-not-ready": starting("the Azure File CSI driver"),
	"karpenter.sh/unregistered":          {Starting, "the node is new, and its labels and taints are not synchronised yet", "Karpenter", "once they are"},

	"karpenter.sh/disrupted":                      departing("Karpenter is draining the node to remove it", "Karpenter"),
	"karpenter.sh/disruption":                     departing("Karpenter is draining the node to remove it", "Karpenter"),
	"ToBeDeletedByClusterAutoscaler":              departing("the node is being drained for a scale-down", "the cluster autoscaler"),
	"DeletionCandidateOfClusterAutoscaler":        departing("the node is little used and may soon be scaled down", "the cluster autoscaler"),
	"cloud.google.com/impending-node-termination": {Class: Departing, Means: "the cloud is about to take the machine away"},
	"weave.works/kured-node-reboot":               {Departing, "the node is waiting for a reboot", "kured", "after the reboot"},

	ControlPlane:                               {Class: Reserved, Means: "the node runs the control plane, which workloads could starve"},
	Master:                                     {Class: Reserved, Means: "the node runs the control plane (this is the taint's old name)"},
	"node-role.kubernetes.io/controlplane":     {Class: Reserved, Means: "the node runs the control plane, which workloads could starve"},
	"node-role.kubernetes.io/etcd":             {Class: Reserved, Means: "the node runs the control plane's etcd, which workloads could starve"},
	"CriticalAddonsOnly":                       {Class: Reserved, Means: "the node is kept for the cluster's own add-ons"},
	"components.gke.io/gke-managed-components": {Class: Reserved, Means: "the node is kept for GKE's own components"},

	"nvidia.com/gpu":                        {Class: Dedicated, Means: "the node is kept for pods that use its GPUs"},
	"amd.com/gpu":                           {Class: Dedicated, Means: "the node is kept for pods that use its GPUs"},
	"google.com/tpu":                        {Class: Dedicated, Means: "the node is kept for pods that use its TPUs"},
	"kubernetes.azure.com/scalesetpriority": {Class: Dedicated, Means: "the node is a spot machine, which the cloud may take back"},
	"cloud.google.com/gke-spot":             {Class: Dedicated, Means: "the node is a spot machine, which the cloud may take back"},
	"cloud.google.com/gke-preemptible":      {Class: Dedicated, Means: "the node is a preemptible machine, which the cloud may take back"},
	"eks.amazonaws.com/compute-type":        {Class: Departing, Means: "the node is a Fargate machine, made for one pod and removed with it"},
	corev1.LabelArchStable:                  {Class: Dedicated, Means: "the node is kept for images that are built for its processor"},
	"node.kubernetes.io/os":                 {Class: Dedicated, Means: "the node is kept for images that are built for its operating system"},
}

var taintsByPrefix = []struct {
	prefix string
	Taint
}{
	{"aws-node-termination-handler/", Taint{Class: Departing, Means: "the cloud is about to take the machine away"}},
	{"startup-taint.cluster-autoscaler.kubernetes.io/", Taint{Starting, "the node is new and still being prepared", "the agent that prepares it", "once it is done"}},
	{"ignore-taint.cluster-autoscaler.kubernetes.io/", Taint{Starting, "the node is new and still being prepared", "the agent that prepares it", "once it is done"}},
	{"status-taint.cluster-autoscaler.kubernetes.io/", Taint{Sick, "the node is out of use for now", "whoever set it", "once the node is fit again"}},
	{"readiness.k8s.io/", Taint{Starting, "a readiness rule for the node is not met yet", "the node readiness controller", "once it is"}},
}

// AboutTaint returns what is known about a taint's key.
func AboutTaint(key string) Taint {
	if known, ok := taints[key]; ok {
		return known
	}
	for _, known := range taintsByPrefix {
		if strings.HasPrefix(key, known.prefix) {
			return known.Taint
		}
	}
	if strings.HasSuffix(key, "not-ready") { // the convention that start-up taints follow
		return starting("the agent that it names")
	}
	return Taint{}
}
