package engine

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"

	"github.com/berth/berth/internal/base/kube"
)

// resident is a pod that takes room on a node, or has been promised it.
type resident struct {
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

	// host is set while the pod is in the engine. It is counted, and has terms, while that host has a Node.
	host    *host
	counted bool
	terms   []*heldTerm
}

func newResident(pod *corev1.Pod, nodeName string) *resident {
	r := &resident{
		Pod:         pod,
		nodeName:    nodeName,
		terminating: pod.DeletionTimestamp != nil,
		priority:    corev1helpers.PodPriority(pod),
		ports:       hostPortsOf(pod),
		volumes:     attachableVolumes(pod),
	}
	r.requests, r.scored, _ = requestsOf(pod)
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

func sortedPods(residents []*resident) []*corev1.Pod {
	pods := make([]*corev1.Pod, len(residents))
	for i, r := range residents {
		pods[i] = r.Pod
	}
	slices.SortFunc(pods, byName)
	return pods
}

func (e *Engine) applyPod(pod *corev1.Pod, present bool) {
	key := objectKey{pod.Namespace, pod.Name}
	previous := e.pods[key]
	var next *resident
	switch {
	case !present || kube.Finished(pod):
	case pod.Spec.NodeName != "":
		next = newResident(pod, pod.Spec.NodeName)
	case previous != nil && previous.assumed != nil && previous.UID == pod.UID:
		// The binding is still on its way, so the pod keeps its place.
		next = newResident(pod, previous.nodeName)
		next.assumed = previous.assumed
	case pod.Status.NominatedNodeName != "" && e.Serves(pod): // a scheduler keeps room only for its own pods
		next = newResident(pod, pod.Status.NominatedNodeName)
		next.nominated = true
	}
	if previous == nil && next == nil {
		return
	}
	if previous != nil && previous.assumed != nil && (next == nil || next.nominated || next.UID != previous.UID) {
		e.releaseVolumes(previous.assumed)
	}
	change(e, e.swapPod, key, next)
}

func (e *Engine) swapPod(key objectKey, next *resident) *resident {
	previous := table[resident](e.pods).swap(key, next)
	if previous != nil {
		e.moveOut(previous)
	}
	if next != nil {
		e.moveIn(next)
	}
	return previous
}

func (e *Engine) moveIn(pod *resident) {
	h := e.nodes.host(pod.nodeName)
	pod.host = h
	if pod.nominated {
		h.nominated = append(h.nominated, pod)
		e.nominees[h] = struct{}{}
		return
	}
	h.pods = append(h.pods, pod)
	if h.node != nil {
		e.countPod(pod, +1)
	}
}

func (e *Engine) moveOut(pod *resident) {
	h := pod.host
	if pod.nominated {
		if h.nominated = without(h.nominated, pod); len(h.nominated) == 0 {
			delete(e.nominees, h)
		}
	} else {
		if h.node != nil {
			e.countPod(pod, -1)
		}
		h.pods = without(h.pods, pod)
	}
	pod.host = nil
	e.nodes.dropIfUnused(h)
}

// countPod enters a pod on a live node in every index (+1), or takes it out (-1).
func (e *Engine) countPod(pod *resident, delta int32) {
	e.resources.countPod(pod, int64(delta))
	e.countPorts(pod, delta)
	e.storage.countPod(pod, delta)
	e.countInSelectors(pod, delta)
	e.countTerms(pod, delta)
	if e.priorities[pod.priority] += int(delta); delta < 0 && e.priorities[pod.priority] == 0 {
		delete(e.priorities, pod.priority)
	}
}
