package engine

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"

	"github.com/berth/berth/internal/base/kube"
)

// podInfo is a pod that takes room on a node, or is nominated for it.
type podInfo struct {
	*corev1.Pod
	nodeName    string
	nominated   bool
	terminating bool
	priority    int32
	requests    amounts
	// scored is what the pod weighs in NodeResourcesFit's score, where no container is free.
	scored  cpuAndMemory
	ports   []hostPort
	volumes int
	// assumed is set from Assume until the bound pod itself is seen.
	assumed *assumption

	// nodeInfo is set while the pod is in the engine. It is counted, and has terms, while that has a Node.
	nodeInfo *nodeInfo
	counted  bool
	terms    []*heldTerm
	cohort   *cohort
}

func (e *Engine) newPodInfo(pod *corev1.Pod, nodeName string) *podInfo {
	r := &podInfo{
		Pod:         pod,
		nodeName:    nodeName,
		terminating: pod.DeletionTimestamp != nil,
		priority:    corev1helpers.PodPriority(pod),
		ports:       e.ways.hostPortsOf(pod),
		volumes:     attachableVolumes(pod),
	}
	r.requests, r.scored, _ = e.ways.requestsOf(pod)
	return r
}

// QueueOrder sorts pending pods as the scheduler takes them: by priority, then age, then name.
func QueueOrder(a, b *corev1.Pod) int {
	if order := cmp.Compare(corev1helpers.PodPriority(b), corev1helpers.PodPriority(a)); order != 0 {
		return order
	}
	if order := a.CreationTimestamp.Compare(b.CreationTimestamp.Time); order != 0 {
		return order
	}
	return byName(a, b)
}

func byName(a, b *corev1.Pod) int {
	if a.Namespace != b.Namespace {
		return strings.Compare(a.Namespace, b.Namespace)
	}
	return strings.Compare(a.Name, b.Name)
}

// PodsOn returns the pods that take room on a node, by namespace and name.
func (e *Engine) PodsOn(node string) []*corev1.Pod {
	if h := e.nodes.byName[node]; h != nil {
		return sortedPods(h.pods)
	}
	return nil
}

func sortedPods(podInfos []*podInfo) []*corev1.Pod {
	pods := make([]*corev1.Pod, len(podInfos))
	for i, r := range podInfos {
		pods[i] = r.Pod
	}
	slices.SortFunc(pods, byName)
	return pods
}

func (e *Engine) applyPod(pod *corev1.Pod, present bool) {
	key := nameIn(pod.Namespace, pod.Name)
	previous := e.pods[key]
	var next *podInfo
	switch {
	case !present || kube.Finished(pod):
	case pod.Spec.NodeName != "":
		next = e.newPodInfo(pod, pod.Spec.NodeName)
	case previous != nil && previous.assumed != nil && previous.UID == pod.UID:
		// The binding is still on its way, so the pod keeps its place.
		next = e.newPodInfo(pod, previous.nodeName)
		next.assumed = previous.assumed
	case pod.Status.NominatedNodeName != "" && e.Serves(pod): // a scheduler keeps room only for its own pods
		next = e.newPodInfo(pod, pod.Status.NominatedNodeName)
		next.nominated = true
	}
	if previous == nil && next == nil {
		return
	}
	if previous != nil && previous.assumed != nil && (next == nil || next.nominated || next.UID != previous.UID) {
		e.unreserve(previous.assumed)
	}
	change(e, e.swapPod, key, next)
}

func (e *Engine) swapPod(key types.NamespacedName, next *podInfo) *podInfo {
	previous := table[podInfo](e.pods).swap(key, next)
	if previous != nil {
		e.moveOut(previous)
	}
	if next != nil {
		e.moveIn(next)
	}
	return previous
}

func (e *Engine) moveIn(pod *podInfo) {
	h := e.nodes.entry(pod.nodeName)
	pod.nodeInfo = h
	if pod.nominated {
		h.nominated = append(h.nominated, pod)
		e.nodes.noteNominated(h)
		e.lineups.outdate(h.slot)
		return
	}
	h.pods = append(h.pods, pod)
	if h.node != nil {
		e.countPod(pod, +1)
	}
}

func (e *Engine) moveOut(pod *podInfo) {
	h := pod.nodeInfo
	if pod.nominated {
		h.nominated = without(h.nominated, pod)
		e.nodes.noteNominated(h)
		e.lineups.outdate(h.slot)
	} else {
		if h.node != nil {
			e.countPod(pod, -1)
		}
		h.pods = without(h.pods, pod)
	}
	pod.nodeInfo = nil
	e.nodes.dropIfUnused(h)
}

// countPod enters a pod on a live node in every index (+1), or takes it out (-1).
func (e *Engine) countPod(pod *podInfo, delta int32) {
	e.lineups.outdate(pod.nodeInfo.slot)
	e.resources.countPod(pod, int64(delta))
	e.countPorts(pod, delta)
	e.storage.countPod(pod, delta)
	e.countInSelectors(pod, delta)
	e.countTerms(pod, delta)
	if e.priorities[pod.priority] += int(delta); delta < 0 && e.priorities[pod.priority] == 0 {
		delete(e.priorities, pod.priority)
	}
}
