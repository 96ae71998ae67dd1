package engine

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/storage/ephemeral"
	storagevolume "k8s.io/component-helpers/storage/volume"

	"github.com/berth/berth/internal/base/fact"
	"github.com/berth/berth/internal/base/kube"
)

// VolumeChoice is the [Reservation] by which a claim that waits for its first consumer gets its volume.
type VolumeChoice struct {
	Claim *corev1.PersistentVolumeClaim
	// Volume is an existing one to bind, or nil if one is to be provisioned for the node.
	Volume *corev1.PersistentVolume
}

func (c VolumeChoice) assume(node string) (real, assumed kube.Object) {
	if c.Volume == nil {
		claim := c.Claim.DeepCopy()
		metav1.SetMetaDataAnnotation(&claim.ObjectMeta, storagevolume.AnnSelectedNode, node)
		return c.Claim, claim
	}
	if volume, changed, err := storagevolume.GetBindVolumeToClaim(c.Volume, c.Claim); err == nil && changed {
		return c.Volume, volume
	}
	return nil, nil
}

func (c VolumeChoice) current(e *Engine) kube.Object {
	if c.Volume == nil {
		return e.storage.claims[nameOf(c.Claim)]
	}
	return e.storage.volumes[nameOf(c.Volume)]
}

// VolumeOutOfReach is a bound volume whose node affinity leaves the node out.
type VolumeOutOfReach struct {
	Claim  string
	Volume *corev1.PersistentVolume
}

func (VolumeOutOfReach) Rule() string    { return VolumeBinding }
func (VolumeOutOfReach) Code() fact.Code { return "VolumeNodeConflict" }
func (b VolumeOutOfReach) Data() fact.Data {
	return fact.Data{"claim": b.Claim, "volume": b.Volume.Name}
}
func (VolumeOutOfReach) upstream() reason {
	return reason{text: "node(s) didn't match PersistentVolume's node affinity"}
}

func (b VolumeOutOfReach) String() string {
	return fmt.Sprintf("claim %s is bound to volume %s, which needs %s", b.Claim, b.Volume.Name, formatTopology(volumeTerms(b.Volume)))
}

// formatTopology writes what a volume or a storage class asks of a node's labels.
func formatTopology(terms []corev1.NodeSelectorTerm) string {
	var alternatives []string
	for _, term := range terms {
		var parts []string
		for _, condition := range term.MatchExpressions {
			parts = append(parts, Requirement{NodeSelectorRequirement: condition}.String())
		}
		alternatives = append(alternatives, strings.Join(parts, " and "))
	}
	return strings.Join(alternatives, ", or ")
}

// NoVolume is a claim that can get no volume on the node.
type NoVolume struct {
	Claim *corev1.PersistentVolumeClaim
	// Cause completes "no volume for the claim here:".
	Cause string
	Fault ClaimFault
	// toldAsFull says that the one claim at which kube-scheduler stops is over capacity.
	toldAsFull bool
}

func (NoVolume) Rule() string      { return VolumeBinding }
func (NoVolume) Code() fact.Code   { return "NoVolumeAvailable" }
func (b NoVolume) Data() fact.Data { return fact.Data{"claim": b.Claim.Name, "fault": b.Fault} }
func (b NoVolume) String() string  { return "no volume for claim " + b.Claim.Name + ": " + b.Cause }
func (b NoVolume) upstream() reason {
	if b.toldAsFull {
		return reason{text: "node(s) did not have enough free storage"}
	}
	return reason{text: "node(s) didn't find available persistent volumes to bind"}
}

type bindingFilter struct {
	*query
	claimFaults
	bound   []boundClaim
	waiting []waitingClaim // the smallest request first
}

type boundClaim struct {
	name   string
	volume *corev1.PersistentVolume // nil if it does not exist
	reach  nodeSet
}

func filterVolumeBinding(q *query) filter {
	if attachableVolumes(q.pod) == 0 {
		return nil
	}
	f := &bindingFilter{query: q}
	var unbound []string
	for i := range q.pod.Spec.Volumes {
		name, isClaim := kube.ClaimName(q.pod, &q.pod.Spec.Volumes[i])
		if !isClaim {
			continue
		}
		switch claim := f.usableClaim(name, q.pod.Spec.Volumes[i].Ephemeral != nil); {
		case claim == nil:
		case claim.Spec.VolumeName != "" && metav1.HasAnnotation(claim.ObjectMeta, storagevolume.AnnBindCompleted):
			f.bound = append(f.bound, f.boundClaim(claim))
		case claim.Spec.VolumeName == "" && waitsForConsumer(q.storage.classOf(claim)):
			f.waiting = append(f.waiting, f.waitingClaim(claim))
		default:
			unbound = append(unbound, name)
		}
	}
	for _, name := range unbound {
		f.note(q, VolumeBinding, name, ClaimUnbound, "pod has unbound immediate PersistentVolumeClaims")
	}
	slices.SortStableFunc(f.waiting, func(a, b waitingClaim) int {
		return a.Spec.Resources.Requests.Storage().Cmp(*b.Spec.Resources.Requests.Storage())
	})
	return f
}

// usableClaim returns the claim, or notes its fault and returns nil.
func (f *bindingFilter) usableClaim(name string, forEphemeral bool) *corev1.PersistentVolumeClaim {
	claim := f.storage.claims[nameIn(f.pod.Namespace, name)]
	fault := func(kind ClaimFault, format string, args ...any) {
		f.note(f.query, VolumeBinding, name, kind, fmt.Sprintf(format, args...))
	}
	switch {
	case claim == nil && forEphemeral:
		fault(ClaimNotCreated, "waiting for ephemeral volume controller to create the persistentvolumeclaim %q", name)
	case claim == nil:
		f.noteMissing(f.query, VolumeBinding, name)
	case claim.Status.Phase == corev1.ClaimLost:
		fault(ClaimLost, "persistentvolumeclaim %q bound to non-existent persistentvolume %q", name, claim.Spec.VolumeName)
	case claim.DeletionTimestamp != nil:
		fault(ClaimDeleted, "persistentvolumeclaim %q is being deleted", name)
	case forEphemeral && ephemeral.VolumeIsForPod(f.pod, claim) != nil:
		fault(ClaimForeign, "%v", ephemeral.VolumeIsForPod(f.pod, claim))
	default:
		return claim
	}
	return nil
}

func (f *bindingFilter) boundClaim(claim *corev1.PersistentVolumeClaim) boundClaim {
	b := boundClaim{name: claim.Name, volume: f.storage.volumes.named(claim.Spec.VolumeName)}
	if b.volume == nil {
		b.reach = f.noNodes()
		return b
	}
	b.reach = f.reachOf(b.volume)
	// An in-tree volume's CSI form has other topology keys, and holds on the nodes that have migrated.
	if plugin, err := translator.GetInTreePluginNameFromSpec(b.volume, nil); err == nil {
		var translated nodeSet
		for slot := range f.nodes.all.slots() {
			if csiNode := f.nodes.bySlot[slot].csiNode; migrated(csiNode, plugin) {
				if translated == nil {
					translated = f.reachOf(asSeenBy(csiNode, b.volume))
				}
				if b.reach.remove(slot); translated.has(slot) {
					b.reach.add(slot)
				}
			}
		}
	}
	return b
}

func volumeTerms(volume *corev1.PersistentVolume) []corev1.NodeSelectorTerm {
	if affinity := volume.Spec.NodeAffinity; affinity != nil && affinity.Required != nil {
		return affinity.Required.NodeSelectorTerms
	}
	return nil
}

// reachOf returns the nodes that can use a volume. Kubernetes looks at their labels only, never at matchFields.
func (q *query) reachOf(volume *corev1.PersistentVolume) nodeSet {
	if volume.Spec.NodeAffinity == nil || volume.Spec.NodeAffinity.Required == nil {
		return q.allNodes()
	}
	nodes := q.noNodes()
	for _, term := range volumeTerms(volume) {
		if len(term.MatchExpressions) == 0 && len(term.MatchFields) > 0 {
			return q.allNodes()
		}
		nodes.union(q.nodesMatchingTerm(&corev1.NodeSelectorTerm{MatchExpressions: term.MatchExpressions}))
	}
	return nodes
}

func (f *bindingFilter) narrow(nodes nodeSet) {
	if len(f.claimFaults) > 0 {
		clear(nodes)
	}
	for _, b := range f.bound {
		nodes.intersect(b.reach)
	}
	if len(f.waiting) == 0 {
		return
	}
	provisionable := f.allNodes()
	for _, w := range f.waiting {
		provisionable.intersect(w.roomy)
		if w.selectedNode != "" {
			nodes.intersect(f.nodeNamed(w.selectedNode))
			nodes.intersect(w.roomy)
		} else {
			supplied := w.offers.holding(f.query, w.request)
			supplied.union(w.roomy)
			nodes.intersect(supplied)
		}
	}
	if len(f.waiting) > 1 { // they may want the same volume
		f.narrowByExplaining(f, nodes, func(h *nodeInfo) bool { return !provisionable.has(h.slot) })
	}
}

func (f *bindingFilter) explain(s *site, found []Blocker) []Blocker {
	found = f.appendTo(found)
	for _, b := range f.bound {
		if b.volume == nil {
			var missing claimFaults
			missing.note(f.query, VolumeBinding, b.name, ClaimVolumeMissing, "node(s) unavailable due to one or more pvc(s) bound to non-existent pv(s)")
			found = missing.appendTo(found)
		} else if !b.reach.has(s.slot) {
			found = append(found, VolumeOutOfReach{b.name, asSeenBy(s.csiNode, b.volume)})
		}
	}
	_, found = f.choose(s.nodeInfo, found)
	return found
}

func (f *bindingFilter) reserve(h *nodeInfo, reservations []Reservation) []Reservation {
	choices, _ := f.choose(h, nil)
	for _, choice := range choices {
		reservations = append(reservations, choice)
	}
	return reservations
}

// choose gives each waiting claim the smallest volume left on the node, or else has one provisioned.
func (f *bindingFilter) choose(h *nodeInfo, found []Blocker) ([]VolumeChoice, []Blocker) {
	var choices []VolumeChoice
	var refusals []NoVolume
	elsewhere := false
	for _, w := range f.waiting {
		choice := VolumeChoice{Claim: w.PersistentVolumeClaim}
		if w.offers != nil {
			choice.Volume, _ = w.offers.smallestOn(h.slot, w.request, func(volume *corev1.PersistentVolume) bool {
				return !slices.ContainsFunc(choices, func(c VolumeChoice) bool { return c.Volume == volume })
			})
		}
		switch {
		case w.selectedNode != "" && w.selectedNode != h.name:
			elsewhere, refusals = true, append(refusals, NoVolume{Claim: choice.Claim, Fault: ClaimForOtherNode, Cause: "it is being provisioned for node " + w.selectedNode})
		case choice.Volume != nil || w.roomy.has(h.slot):
			choices = append(choices, choice)
		case w.served.has(h.slot):
			refusals = append(refusals, NoVolume{Claim: choice.Claim, Fault: ClaimOverCapacity, Cause: "its storage class reports too little capacity"})
		default:
			refusals = append(refusals, NoVolume{Claim: choice.Claim, Fault: ClaimNotServed, Cause: w.unserved})
		}
	}
	for _, refusal := range refusals {
		refusal.toldAsFull = refusals[0].Fault == ClaimOverCapacity && !elsewhere
		found = append(found, refusal)
	}
	return choices, found
}
