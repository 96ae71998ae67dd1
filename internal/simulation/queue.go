package simulation

import (
	"container/heap"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth/berth/internal/controllers"
	"github.com/berth/berth/internal/engine"
	"github.com/berth/berth/internal/store"
)

// schedulingQueue hands out pods in the scheduler's order. One that fits
// nowhere is parked until something happens that could help it.
type schedulingQueue struct {
	journal *store.Journal
	parked  store.Map[store.Key, []hope]
	byHope  map[hope]store.Map[store.Key, struct{}]

	// These are empty whenever the cluster has settled, so the journal need not know them.
	active    podHeap
	isActive  map[store.Key]bool
	fulfilled map[hope]bool
}

// hope is a kind of change that a parked pod waits for. It may be too wide, and never too narrow.
type hope struct{ about, key, value string }

var (
	// anything is for changes to nodes and storage, which can help whatever refused the pod.
	anything = hope{about: "anything"}
	room     = hope{about: "room on a node"}
	anyPod   = hope{about: "any pod comes or goes"}
	repeller = hope{about: "a pod with anti-affinity goes"}
	newTaint = hope{about: "a node is tainted"}
)

func podWithLabel(key, value string) hope { return hope{"such a pod comes or goes", key, value} }

func newSchedulingQueue(journal *store.Journal) *schedulingQueue {
	return &schedulingQueue{
		journal: journal, parked: store.NewMap[store.Key, []hope](journal), byHope: map[hope]store.Map[store.Key, struct{}]{},
		isActive: map[store.Key]bool{}, fulfilled: map[hope]bool{},
	}
}

func (q *schedulingQueue) activate(pod *corev1.Pod) {
	if key := store.KeyOf(pod); !q.isActive[key] {
		q.isActive[key] = true
		heap.Push(&q.active, pod)
	}
}

func (q *schedulingQueue) dropActive() {
	q.active = nil
	clear(q.isActive)
	clear(q.fulfilled)
}

// pop returns the next pod to try, if there is one.
func (q *schedulingQueue) pop(pods store.Reader) (store.Key, bool) {
	for h := range q.fulfilled {
		for key := range q.byHope[h].All() {
			q.activate(pods.Get(key).(*corev1.Pod))
		}
	}
	clear(q.fulfilled)
	if len(q.active) == 0 {
		return store.Key{}, false
	}
	key := store.KeyOf(heap.Pop(&q.active).(*corev1.Pod))
	delete(q.isActive, key)
	return key, true
}

// park notes what could help a pod that these rules refused.
func (q *schedulingQueue) park(pod *corev1.Pod, refusedBy []string) {
	key, hopes := store.KeyOf(pod), hopesOf(pod, refusedBy)
	if slices.Equal(hopes, q.parked.Get(key)) {
		return
	}
	q.forget(key)
	q.parked.Set(key, hopes)
	for _, h := range hopes {
		if _, known := q.byHope[h]; !known {
			q.byHope[h] = store.NewMap[store.Key, struct{}](q.journal)
		}
		q.byHope[h].Set(key, struct{}{})
	}
}

func (q *schedulingQueue) forget(key store.Key) {
	for _, h := range q.parked.Get(key) {
		if q.byHope[h].Delete(key); q.byHope[h].Len() == 0 && !q.journal.Recording() {
			delete(q.byHope, h)
		}
	}
	q.parked.Delete(key)
}

func hopesOf(pod *corev1.Pod, refusedBy []string) []hope {
	hopes := []hope{anything}
	for _, rule := range refusedBy {
		switch rule {
		case engine.NodeResourcesFit, engine.NodePorts, engine.VolumeRestrictions, engine.NodeVolumeLimits:
			hopes = append(hopes, room)
		case engine.PodTopologySpread:
			for _, constraint := range pod.Spec.TopologySpreadConstraints {
				hopes = append(hopes, hopeFor(constraint.LabelSelector))
				if policy := constraint.NodeTaintsPolicy; policy != nil && *policy == corev1.NodeInclusionPolicyHonor {
					hopes = append(hopes, newTaint)
				}
			}
		case engine.InterPodAffinity:
			hopes = append(hopes, repeller)
			for _, term := range slices.Concat(requiredAffinity(pod), requiredAntiAffinity(pod)) {
				hopes = append(hopes, hopeFor(term.LabelSelector))
			}
		}
	}
	return hopes
}

func hopeFor(selector *metav1.LabelSelector) hope {
	if key, value, found := controllers.TellingLabel(selector); found {
		return podWithLabel(key, value)
	}
	return anyPod
}

// notice reports whether a change gives any parked pod new hope.
func (q *schedulingQueue) notice(change store.Change) bool {
	if q.parked.Len() == 0 {
		return false
	}
	switch change.Key.Kind {
	case store.Pod:
		q.noticePod(controllers.Versions[*corev1.Pod](change))
	case store.Node:
		q.noticeNode(controllers.Versions[*corev1.Node](change))
	case store.Claim, store.Volume, store.Namespace:
		q.fulfil(anything)
	default:
		if change.Key.Kind.GroupKind().Group == store.StorageClass.GroupKind().Group {
			q.fulfil(anything)
		}
	}
	return len(q.fulfilled) > 0
}

func (q *schedulingQueue) fulfil(h hope) {
	if q.byHope[h].Len() > 0 {
		q.fulfilled[h] = true
	}
}

func (q *schedulingQueue) noticePod(before, after *corev1.Pod) {
	was, is := placeOf(before), placeOf(after)
	if was.node == "" && is.node == "" {
		return
	}
	changed := was == is && asksDifferently(before, after)
	if was == is && !changed {
		return
	}
	if was.node != "" && (was.node != is.node || changed) {
		q.fulfil(room)
		if len(requiredAntiAffinity(before)) > 0 {
			q.fulfil(repeller)
		}
	}
	q.fulfil(anyPod)
	for _, pod := range [...]*corev1.Pod{before, after} {
		if pod != nil {
			for key, value := range pod.Labels {
				q.fulfil(podWithLabel(key, value))
			}
		}
	}
}

// place is how a pod counts for others.
type place struct {
	node                   string
	nominated, terminating bool
}

func placeOf(pod *corev1.Pod) place {
	switch {
	case pod == nil || engine.Finished(pod):
		return place{}
	case pod.Spec.NodeName == "":
		return place{node: pod.Status.NominatedNodeName, nominated: true}
	}
	return place{node: pod.Spec.NodeName, terminating: pod.DeletionTimestamp != nil}
}

// asksDifferently reports whether a user changed what bears on placement. Controllers do not move the generation.
func asksDifferently(before, after *corev1.Pod) bool {
	return before.Generation != after.Generation || !maps.Equal(before.Labels, after.Labels)
}

func (q *schedulingQueue) noticeNode(before, after *corev1.Node) {
	if before == nil || after == nil || before.Spec.Unschedulable && !after.Spec.Unschedulable ||
		!maps.Equal(before.Labels, after.Labels) ||
		!maps.EqualFunc(before.Status.Allocatable, after.Status.Allocatable, resource.Quantity.Equal) ||
		!containsTaints(after, before) {
		q.fulfil(anything)
	} else if !containsTaints(before, after) {
		q.fulfil(newTaint)
	}
}

func containsTaints(node, other *corev1.Node) bool {
	for _, taint := range other.Spec.Taints {
		if !slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.MatchTaint(&taint) && t.Value == taint.Value }) {
			return false
		}
	}
	return true
}

func requiredAffinity(pod *corev1.Pod) []corev1.PodAffinityTerm {
	if a := pod.Spec.Affinity; a != nil && a.PodAffinity != nil {
		return a.PodAffinity.RequiredDuringSchedulingIgnoredDuringExecution
	}
	return nil
}

func requiredAntiAffinity(pod *corev1.Pod) []corev1.PodAffinityTerm {
	if a := pod.Spec.Affinity; a != nil && a.PodAntiAffinity != nil {
		return a.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution
	}
	return nil
}

type podHeap []*corev1.Pod

func (h podHeap) Len() int           { return len(h) }
func (h podHeap) Less(i, j int) bool { return engine.QueueOrder(h[i], h[j]) < 0 }
func (h podHeap) Swap(i, j int)      { h[i], h[j] = h[j], h[i] }
func (h *podHeap) Push(pod any)      { *h = append(*h, pod.(*corev1.Pod)) }

func (h *podHeap) Pop() any {
	last := len(*h) - 1
	pod := (*h)[last]
	(*h)[last], *h = nil, (*h)[:last]
	return pod
}
