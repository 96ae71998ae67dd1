//go:build reference

package reference

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/informers"

	"github.com/berth/berth/internal/base/kube"
)

const kubeletTick = 100 * time.Millisecond

// Timing is how long the kubelets take.
type Timing struct {
	Heartbeat time.Duration
	// Start runs from when a pod's volumes are attached, and Stop from its deletion.
	Start, Stop time.Duration
	// Job is how long a Job's pod runs before it succeeds. Zero means for ever.
	Job time.Duration
}

// StartKubelets is [Cluster.StartKubeletsWith] for pods that start and stop at once, and Jobs that take a second.
func (c *Cluster) StartKubelets() {
	c.StartKubeletsWith(Timing{Heartbeat: time.Second, Job: time.Second})
}

// StartKubeletsWith stands in for every node's kubelet, and for the CSI drivers. A pod starts once its volumes are
// attached. It then becomes Ready, unless it has a readiness gate, or its image is "crash" or "missing" with any tag.
//
// A new node keeps its not-ready taint until [Cluster.StartControllers] lifts it. Volumes are attached only to nodes with the
// annotation volumes.kubernetes.io/controller-managed-attach-detach; elsewhere they are not waited for.
func (c *Cluster) StartKubeletsWith(timing Timing) {
	k := &kubelets{Cluster: c, Timing: timing, cache: informers.NewSharedInformerFactory(c.Client, 0), renewed: map[string]time.Time{}}
	core, storage := k.cache.Core().V1(), k.cache.Storage().V1()
	// A factory starts the informers that were asked for.
	core.Nodes().Informer()
	core.Pods().Informer()
	core.PersistentVolumeClaims().Informer()
	core.PersistentVolumes().Informer()
	storage.CSIDrivers().Informer()
	storage.VolumeAttachments().Informer()
	k.cache.Start(c.t.Context().Done())
	var running wait.Group
	running.Start(func() { wait.UntilWithContext(c.t.Context(), k.tick, kubeletTick) })
	c.t.Cleanup(running.Wait)
}

// kubelets ignores failed requests: they are lost races or a restarting API server, and the next tick tries again.
type kubelets struct {
	*Cluster
	Timing
	cache   informers.SharedInformerFactory
	renewed map[string]time.Time
	// clocks has when each pod entered the stage that it is in. Each tick carries over those that still run.
	clocks, earlierClocks map[stage]time.Time
}

type stage struct {
	pod  types.UID
	name string
}

// lasted reports whether a pod has been in a stage for so long.
func (k *kubelets) lasted(pod *corev1.Pod, name string, d time.Duration) bool {
	s := stage{pod.UID, name}
	since, running := k.earlierClocks[s]
	if !running {
		since = time.Now()
	}
	k.clocks[s] = since
	return time.Since(since) >= d
}

func (k *kubelets) tick(ctx context.Context) {
	k.earlierClocks, k.clocks = k.clocks, map[stage]time.Time{}
	pods, _ := k.cache.Core().V1().Pods().Lister().List(labels.Everything())
	onNode := map[string][]*corev1.Pod{}
	for _, pod := range pods {
		onNode[pod.Spec.NodeName] = append(onNode[pod.Spec.NodeName], pod)
	}
	nodes, _ := k.cache.Core().V1().Nodes().Lister().List(labels.Everything())
	for _, node := range nodes {
		if k.Silent(node.Name) {
			continue
		}
		var inUse []corev1.UniqueVolumeName
		for _, pod := range onNode[node.Name] {
			volumes := k.attachableVolumes(pod, node)
			if !kube.Finished(pod) {
				inUse = append(inUse, volumes...)
			}
			k.tendPod(ctx, pod, node, allAttached(node, volumes))
		}
		k.tendNode(ctx, node, inUse)
	}
	k.provision(ctx)
	k.attach(ctx)
}

func (k *kubelets) tendPod(ctx context.Context, pod *corev1.Pod, node *corev1.Node, attached bool) {
	pods := k.Client.CoreV1().Pods(pod.Namespace)
	report := func(state podState) {
		_, _ = pods.UpdateStatus(ctx, withState(pod, state), metav1.UpdateOptions{})
	}
	owner, _ := kube.ControllerOf(pod)
	switch state := stateOf(pod); {
	case pod.DeletionTimestamp != nil:
		grace := kube.Seconds(*pod.DeletionGracePeriodSeconds)
		takes := min(k.Timing.Stop, grace)
		if pod.Status.Phase == corev1.PodPending {
			takes = min(takes, time.Second)
		}
		if !kube.Finished(pod) && !k.lasted(pod, "stopping", takes) {
			return
		}
		if k.Timing.Stop > 0 && !kube.Finished(pod) {
			report(stopped)
		}
		if grace > 0 { // otherwise only a finalizer keeps it
			_ = pods.Delete(ctx, pod.Name, metav1.DeleteOptions{GracePeriodSeconds: new(int64(0)), Preconditions: &metav1.Preconditions{UID: &pod.UID}})
		}
	case kube.Finished(pod) || kube.NodeCondition(node, corev1.NodeReady) == nil || !kube.NodeReady(node):
	case state == unseen || state == creating:
		if attached && k.lasted(pod, "starting", k.Start) {
			report(fateOf(pod))
		} else if state == unseen {
			report(creating)
		}
	case state != running:
	case !kube.Ready(pod) && len(pod.Spec.ReadinessGates) == 0: // the control plane doubted it
		report(running)
	case owner.Kind == kube.Job && k.Job > 0 && k.lasted(pod, "working", k.Job):
		report(succeeded)
	}
}

func allAttached(node *corev1.Node, volumes []corev1.UniqueVolumeName) bool {
	return !slices.ContainsFunc(volumes, func(name corev1.UniqueVolumeName) bool {
		return !slices.ContainsFunc(node.Status.VolumesAttached, func(v corev1.AttachedVolume) bool { return v.Name == name })
	})
}
