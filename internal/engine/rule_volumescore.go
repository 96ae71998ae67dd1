package engine

import (
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	storagevolume "k8s.io/component-helpers/storage/volume"
)

// scoreVolumes goes by how much of the storage on offer the pod's waiting claims would take: of the volumes that they
// would be bound to or, with none, of their classes' capacity.
func scoreVolumes(q *query, feasible nodeSet) []tier {
	if !q.ways.volumesScored {
		return nil
	}
	f, _ := activeOf[*bindingFilter](q)
	if f == nil || len(f.waiting) == 0 {
		return q.oneTier(feasible)
	}
	var tiers []tier
	for slot := range feasible.slots() {
		var nodes nodeSet
		tiers, nodes = q.tierFor(tiers, float64(f.score(q.nodes.bySlot[slot])))
		nodes.add(slot)
	}
	return tiers
}

func (f *bindingFilter) score(h *nodeInfo) int64 {
	choices, _ := f.choose(h, nil)
	binds := slices.ContainsFunc(choices, func(c VolumeChoice) bool { return c.Volume != nil })
	requested, capacity := map[string]int64{}, map[string]int64{}
	for _, c := range choices {
		class := storagevolume.GetPersistentVolumeClaimClass(c.Claim)
		if c.Volume != nil {
			capacity[class] += c.Volume.Spec.Capacity.Storage().Value()
		} else if published, known := f.capacityFor(c.Claim, h.slot); known && !binds {
			capacity[class] = published
		} else {
			continue
		}
		requested[class] += c.Claim.Spec.Resources.Requests.Storage().Value()
	}
	var sum int64
	for class, asked := range requested {
		used := int64(maxScore)
		if asked <= capacity[class] && capacity[class] > 0 {
			used = asked * maxScore / capacity[class]
		}
		sum += alongShape(f.profile.VolumeShape, used)
	}
	return int64(math.Round(float64(sum) / float64(max(len(requested), 1))))
}

// capacityFor returns the first capacity, by name, from which a claim's volume could be made for a node.
func (f *bindingFilter) capacityFor(claim *corev1.PersistentVolumeClaim, slot int32) (bytes int64, known bool) {
	if !f.storage.publishesCapacity(claim) {
		return 0, false
	}
	var first *storagev1.CSIStorageCapacity
	for _, shelf := range f.capacitiesFor(claim).shelvesOn(slot) {
		for _, w := range shelf.atLeast(requestOf(claim)) {
			if c := w.object; c.Capacity != nil && (first == nil || compareNames(nameOf(c), nameOf(first)) < 0) {
				first = c
			}
		}
	}
	if first == nil {
		return 0, false
	}
	return first.Capacity.Value(), true
}
