package engine

import (
	"iter"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth/berth/internal/base/kube"
)

// This file gives the parts of the rules to those who plan nodes that are not there yet.

// Fitting yields the nodes that the pod fits, by name. Nothing may be changed or asked meanwhile.
func (e *Engine) Fitting(pod *corev1.Pod) iter.Seq[*corev1.Node] {
	return func(yield func(*corev1.Node) bool) {
		feasible, _ := e.newQuery(pod).feasible()
		if feasible.empty() {
			return
		}
		for _, h := range e.nodes.inOrder() {
			if feasible.has(h.slot) && !yield(h.node) {
				return
			}
		}
	}
}

// Selected yields the nodes that the pod's nodeSelector and required node affinity allow, in no order. Nothing may be changed or asked meanwhile.
func (e *Engine) Selected(pod *corev1.Pod) iter.Seq[*corev1.Node] {
	return func(yield func(*corev1.Node) bool) {
		for slot := range e.newQuery(pod).selectedNodes().slots() {
			if !yield(e.nodes.bySlot[slot].node) {
				return
			}
		}
	}
}

// Room returns what a node has of a resource and what its pods leave of that, in the engine's units.
func (e *Engine) Room(node string, name corev1.ResourceName) (allocatable, free int64) {
	return e.resources.column(name).at(e.nodes.live(node).slot)
}

// Heeded returns those of a pod's tolerations that count in this release.
func (e *Engine) Heeded(pod *corev1.Pod) []corev1.Toleration {
	return Heeded(pod.Spec.Tolerations, e.ways.comparisons)
}

// CountFitting returns how many nodes the pod fits.
func (e *Engine) CountFitting(pod *corev1.Pod) int {
	feasible, _ := e.newQuery(pod).feasible()
	return feasible.count()
}

// PodSet is the pods that a spread constraint or an affinity term is about. Those of equal selectors are equal.
type PodSet struct {
	engine   *Engine
	selector *podSelector
}

// SpreadSet returns the pods that one of a pod's constraints counts.
func (e *Engine) SpreadSet(pod *corev1.Pod, constraint *corev1.TopologySpreadConstraint) PodSet {
	return PodSet{e, e.spreadSelector(pod, constraint)}
}

// TermSet returns the pods that one of a pod's affinity terms is about.
func (e *Engine) TermSet(pod *corev1.Pod, term *corev1.PodAffinityTerm) PodSet {
	return PodSet{e, e.selector(clauseOf(term, pod))}
}

// Has reports whether a pod is in the set, wherever it is.
func (s PodSet) Has(pod *corev1.Pod) bool { return s.engine.matches(s.selector, pod) }

// Placed yields the nodes that have some of the pods, and how many. It leaves out those that are terminating.
func (s PodSet) Placed() iter.Seq2[*corev1.Node, int32] {
	return func(yield func(*corev1.Node, int32) bool) {
		for _, count := range s.engine.matched(s.selector) {
			if count.staying > 0 && !yield(s.engine.nodes.bySlot[count.slot].node, count.staying) {
				return
			}
		}
	}
}

// RepelledFrom returns, by topology key, the domains that placed pods' anti-affinity keeps a pod out of.
func (e *Engine) RepelledFrom(pod *corev1.Pod) map[string][]string {
	domains := map[string][]string{}
	for _, term := range e.newQuery(pod).termsAboutPod() {
		for _, count := range term.holders {
			value, labelled := e.nodes.bySlot[count.slot].node.Labels[term.topologyKey]
			if term.kind == requiredAntiAffinity && labelled && count.staying > 0 {
				domains[term.topologyKey] = append(domains[term.topologyKey], value)
			}
		}
	}
	return domains
}

// UsesHostPort reports whether the pod takes a port of its node.
func UsesHostPort(pod *corev1.Pod) bool { return len(usualWays.hostPortsOf(pod)) > 0 }

// PortsClash reports whether two pods cannot share a node, as they want the same port.
func PortsClash(a, b *corev1.Pod) bool {
	theirs := usualWays.hostPortsOf(b)
	return slices.ContainsFunc(usualWays.hostPortsOf(a), func(port hostPort) bool { return slices.ContainsFunc(theirs, port.clashesWith) })
}

// VolumeTopology returns, for each claim that narrows the choice, the terms of which a new node would have to match one.
// usable is false if no new node would help: a claim is at fault, or only a volume that exists could serve it.
func (e *Engine) VolumeTopology(pod *corev1.Pod) (terms [][]corev1.NodeSelectorTerm, usable bool) {
	if !kube.MountsClaim(pod) {
		return nil, true
	}
	f, _ := filterVolumeBinding(e.newQuery(pod)).(*bindingFilter)
	if f == nil {
		return nil, true
	}
	usable = len(f.claimFaults) == 0
	for _, claim := range f.bound {
		if usable = usable && claim.volume != nil; usable {
			terms = append(terms, volumeTerms(claim.volume))
		}
	}
	for _, claim := range f.waiting {
		class := e.storage.classOf(claim.PersistentVolumeClaim)
		terms, usable = append(terms, allowedTerms(class)), usable && provisions(class)
	}
	return slices.DeleteFunc(terms, func(t []corev1.NodeSelectorTerm) bool { return len(t) == 0 }), usable
}
