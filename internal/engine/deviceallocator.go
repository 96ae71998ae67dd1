package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/dynamic-resource-allocation/structured"
	"k8s.io/klog/v2"
	"k8s.io/utils/ptr"

	"github.com/berth/berth/internal/base/kube"
)

// allocate returns an allocation for each claim, or none.
func (f *deviceFilter) allocate(h *nodeInfo, claims []podClaim) ([]resourcev1.AllocationResult, error) {
	if len(claims) == 0 {
		return nil, nil
	}
	x, ctx := &f.devices, &workLimit{Context: quiet, left: maxAllocationSteps}
	plain := make([]*resourcev1.ResourceClaim, len(claims))
	for i, claim := range claims {
		if plain[i] = claim.ResourceClaim; !f.release.Has(kube.AllNeedsADevice) {
			plain[i] = f.withoutVacuousRequests(h, claim.ResourceClaim)
		}
	}
	allocator, err := structured.NewAllocator(ctx, x.features, x.taken, x.classes, x.slicesFor(h.node, plain), selectors())
	if err != nil {
		return nil, err
	}
	allocations, err := allocator.Allocate(ctx, h.node, plain)
	if errors.Is(err, structured.ErrFailedAllocationOnNode) && !f.release.Has(kube.CompletePoolsOnly) {
		err = cmp.Or(duplicateIn(f.DevicesOn(h.node)), err)
	}
	return allocations, err
}

// duplicateIn returns the error with which the earlier releases give up at a pool that has a device twice.
func duplicateIn(devices []Device) error {
	seen := map[DeviceID]bool{}
	for _, device := range devices {
		if seen[device.ID] {
			return fmt.Errorf("pool %s is invalid: duplicate device name %s", device.ID.Pool, device.ID.Device)
		}
		seen[device.ID] = true
	}
	return nil
}

// withoutVacuousRequests leaves out those for all devices of a kind that the node has none of.
func (f *deviceFilter) withoutVacuousRequests(h *nodeInfo, claim *resourcev1.ResourceClaim) *resourcev1.ResourceClaim {
	claim = new(*claim)
	claim.Spec.Devices.Requests = slices.DeleteFunc(slices.Clone(claim.Spec.Devices.Requests), func(request resourcev1.DeviceRequest) bool {
		if request.Exactly == nil || request.Exactly.AllocationMode != resourcev1.DeviceAllocationModeAll {
			return false
		}
		found, _ := f.count(f.DevicesOn(h.node), &kube.DeviceChoices(&request)[0], false)
		return found.Suiting == 0
	})
	return claim
}

var quiet = klog.NewContext(context.Background(), klog.Logger{})

// maxAllocationSteps stands in for kube-scheduler's ten seconds, so that the same input always gives the same answer.
const maxAllocationSteps = 200_000

// workLimit is a context that ends after it has been asked so often.
type workLimit struct {
	context.Context //nolint:containedctx // it is one
	left            int
}

func (w *workLimit) Err() error {
	if w.left--; w.left < 0 {
		return context.DeadlineExceeded
	}
	return nil
}

// slicesFor returns the slices of all pools that a node may reach.
func (x *deviceIndex) slicesFor(node *corev1.Node, claims []*resourcev1.ResourceClaim) []*resourcev1.ResourceSlice {
	all := slices.Concat(x.supplied().local[node.Name], x.supplied().shared)
	if x.release.Has(kube.CompletePoolsOnly) {
		return all
	}
	// Earlier releases know a pool only by what reaches the node, and mind a missing slice only if all devices are wanted.
	all = NewestSlices(slices.DeleteFunc(all, func(slice *resourcev1.ResourceSlice) bool { return !x.reaches(slice, nil, node) }))
	for _, claim := range claims {
		for _, choice := range kube.ChoicesIn(&claim.Spec) {
			if choice.AllocationMode == resourcev1.DeviceAllocationModeAll {
				return all
			}
		}
	}
	counts := map[DeviceID]int64{}
	for _, slice := range all {
		counts[poolOf(slice)]++
	}
	for i, slice := range all {
		if slice.Spec.Pool.ResourceSliceCount != counts[poolOf(slice)] {
			all[i] = new(*slice)
			all[i].Spec.Pool.ResourceSliceCount = counts[poolOf(slice)]
		}
	}
	return all
}

// reaches reports whether a node can use a device of a slice or, with nil, any.
func (x *deviceIndex) reaches(slice *resourcev1.ResourceSlice, device *resourcev1.Device, node *corev1.Node) bool {
	name, all, selector := slice.Spec.NodeName, slice.Spec.AllNodes, slice.Spec.NodeSelector
	if ptr.Deref(slice.Spec.PerDeviceNodeSelection, false) {
		if device == nil {
			return slices.ContainsFunc(slice.Spec.Devices, func(d resourcev1.Device) bool { return x.reaches(slice, &d, node) })
		}
		name, all, selector = device.NodeName, device.AllNodes, device.NodeSelector
	}
	if name != nil && *name != "" {
		return *name == node.Name
	}
	matches, _ := structured.NodeMatches(x.features, node, "", ptr.Deref(all, false), selector) // an API server admits no selector that is at fault
	return matches
}
