package engine

import (
	"slices"

	resourcev1 "k8s.io/api/resource/v1"

	"github.com/berth/berth/internal/base/kube"
)

// preferenceMet is higher the earlier the alternatives stand that an allocation has taken.
func preferenceMet(claim *resourcev1.ResourceClaim, allocation *resourcev1.AllocationResult) (score int64) {
	for i := range claim.Spec.Devices.Requests {
		request := &claim.Spec.Devices.Requests[i]
		for rank := range request.FirstAvailable {
			name := kube.ChoiceName(request, &request.FirstAvailable[rank])
			if slices.ContainsFunc(allocation.Devices.Results, func(r resourcev1.DeviceRequestAllocationResult) bool { return r.Request == name }) {
				score += int64(resourcev1.FirstAvailableDeviceRequestMaxSize - rank)
			}
		}
	}
	return score
}

func scoreDevices(q *query, feasible nodeSet) (tiers []tier) {
	f := q.claims
	if f == nil || len(f.open) == 0 || !q.release.Has(kube.DevicesScored) {
		return nil
	}
	var settled int64
	for _, claim := range f.all {
		if claim.Status.Allocation != nil {
			settled += preferenceMet(claim.ResourceClaim, claim.Status.Allocation)
		}
	}
	for slot := range feasible.slots() {
		var nodes nodeSet
		tiers, nodes = q.tierFor(tiers, float64(settled+f.outcomeOn(q.nodes.bySlot[slot]).score))
		nodes.add(slot)
	}
	return rescored(tiers, shareOfHighest)
}
