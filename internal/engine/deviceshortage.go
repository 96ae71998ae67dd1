package engine

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/utils/ptr"

	"github.com/berth/berth/internal/base/fact"
	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/base/words"
)

// Why a node cannot serve a pod's claims, from the farthest miss to the nearest.
const (
	NoDevices             fact.Code = "NoDevices"
	DevicePoolIncomplete  fact.Code = "DevicePoolIncomplete"
	DeviceMismatch        fact.Code = "DeviceMismatch"
	TooFewDevices         fact.Code = "TooFewDevices"
	DeviceTainted         fact.Code = "DeviceTainted"
	DeviceInUse           fact.Code = "DeviceInUse"
	DeviceConstraintUnmet fact.Code = "DeviceConstraintUnmet"
	DevicesContested      fact.Code = "DevicesContested"
)

var deviceFaults = []fact.Code{NoDevices, DevicePoolIncomplete, DeviceMismatch, TooFewDevices, DeviceTainted, DeviceInUse, DeviceConstraintUnmet, DevicesContested}

// DeviceShortage is a request that a node's devices cannot serve. The allocator only says no, so this is worked out beside it.
type DeviceShortage struct {
	Fault fact.Code
	// Entry is the pod's name for the claim, and Request has an alternative's name after a slash.
	Entry, Request, Class string
	// Suiting counts the devices that its selectors take, and Free those of them that it could have.
	Needed, Suiting, Free int
	// Device is the first that is in the way.
	Device DeviceID
	// Expression is the selector or the constraint that fails, and Values what the devices have for it.
	Expression string
	Values     []string
	Taint      DeviceTaint
	Holders    []DeviceHolder
	// Constraint is the place of the one that fails.
	Constraint int

	text string
	// shares says that some of the devices have a capacity in common, or can be shared.
	shares bool
}

// DeviceHolder is a claim that has a device which would suit.
type DeviceHolder struct {
	Device DeviceID
	Claim  *resourcev1.ResourceClaim
}

func (h DeviceHolder) String() string {
	var pods []string
	for _, consumer := range h.Claim.Status.ReservedFor {
		pods = append(pods, h.Claim.Namespace+"/"+consumer.Name)
	}
	if len(pods) == 0 {
		return fmt.Sprintf("%s is held by the ResourceClaim %s, which no pod has reserved", h.Device.Device, nameOf(h.Claim))
	}
	return fmt.Sprintf("%s is held by %s, through the ResourceClaim %s", h.Device.Device, words.Some(pods, 2), h.Claim.Name)
}

func (DeviceShortage) Rule() string       { return DynamicResources }
func (b DeviceShortage) Code() fact.Code  { return b.Fault }
func (b DeviceShortage) upstream() reason { return reason{text: b.text} }

// Nearness is higher the less is missing.
func (b DeviceShortage) Nearness() int { return slices.Index(deviceFaults, b.Fault) }

func (b DeviceShortage) Data() fact.Data {
	data := fact.Data{"claim": b.Entry, "request": b.Request, "deviceClass": b.Class, "needed": b.Needed, "suiting": b.Suiting, "free": b.Free}
	if b.Device.Pool != "" {
		data["device"] = strings.TrimSuffix(b.Device.String(), "/")
	}
	if b.Expression != "" {
		data["expression"], data["values"] = b.Expression, b.Values
	}
	switch b.Fault {
	case DeviceTainted:
		data["key"], data["value"], data["effect"], data["rule"] = b.Taint.Key, b.Taint.Value, b.Taint.Effect, b.Taint.Rule
	case DeviceInUse:
		data["holder"] = nameOf(b.Holders[0].Claim).String()
	}
	return data
}

func (b DeviceShortage) String() string { return b.Subject() + ": " + b.Detail() }

// Subject names the claim and what it needs.
func (b DeviceShortage) Subject() string {
	if b.Class == "" {
		return "claim " + b.Entry
	}
	return fmt.Sprintf("claim %s needs %s of class %s", b.Entry, words.Count(b.Needed, "device"), b.Class)
}

// Detail says what is in the way on this node.
func (b DeviceShortage) Detail() string {
	switch b.Fault {
	case NoDevices:
		return "the node has none"
	case DevicePoolIncomplete:
		return "the driver has not published all of the pool " + b.Device.Pool
	case DeviceMismatch:
		return words.Joined(", as ", b.Device.Device+" fails the selector "+strings.Join(strings.Fields(b.Expression), " "), words.And(b.Values))
	case TooFewDevices:
		return fmt.Sprintf("the node has only %d that %s", b.Suiting, words.Agree(b.Suiting, "suits", "suit"))
	case DeviceTainted:
		return words.Joined(" from the DeviceTaintRule ", b.Device.Device+" has the taint "+b.Taint.ToString(), b.Taint.Rule)
	case DeviceInUse:
		if len(b.Holders) == 1 && b.Suiting == 1 {
			return b.Holders[0].String()
		}
		return fmt.Sprintf("%d of %d %s free; %s", b.Free, b.Suiting, words.Agree(b.Free, "is", "are"), b.Holders[0])
	case DeviceConstraintUnmet:
		return words.Joined(": the free ones have ", "no devices meet its constraint "+b.Expression, words.Some(b.Values, 2*words.Sample))
	}
	if strings.HasPrefix(b.text, "timed out") {
		return "the search for devices that suit all its requests does not end"
	}
	if strings.HasPrefix(b.text, "invalid resource pools") {
		return "a driver has published a pool that is not valid"
	}
	if b.shares {
		return "its requests do not fit together, within the capacity that the devices share"
	}
	return "each of the pod's requests could be served alone, but there are too few devices for all of them"
}

// shortageOn is for a node on which the allocator has found nothing.
func (f *deviceFilter) shortageOn(h *nodeInfo, text string) *DeviceShortage {
	devices, claims := f.DevicesOn(h.node), f.claimsOn(h)
	var worst *DeviceShortage
	var usable []Device
	for _, claim := range claims {
		for i := range claim.Spec.Devices.Requests {
			request := &claim.Spec.Devices.Requests[i]
			var best *DeviceShortage
			for _, choice := range kube.DeviceChoices(request) {
				next, free := f.count(devices, &choice, request.Exactly != nil && ptr.Deref(request.Exactly.AdminAccess, false))
				if next.Entry, next.Request, usable = claim.entry, kube.ChoiceName(request, &choice), append(usable, free...); best == nil || next.Nearness() > best.Nearness() {
					best = &next
				}
			}
			if best != nil && (worst == nil || best.Nearness() < worst.Nearness()) {
				worst = best
			}
		}
	}
	if worst == nil || worst.Fault == DevicesContested {
		worst = cmp.Or(f.unmetConstraint(h, claims, usable), &DeviceShortage{Fault: DevicesContested, Entry: cmp.Or(worst, &DeviceShortage{}).Entry})
	}
	worst.text, worst.shares = text, slices.ContainsFunc(usable, func(d Device) bool {
		return len(d.ConsumesCounters) > 0 || ptr.Deref(d.AllowMultipleAllocations, false)
	})
	return worst
}

// count says how far one alternative gets, and returns the devices that it could have. With enough, it is only contested.
func (f *deviceFilter) count(devices []Device, choice *resourcev1.DeviceSubRequest, adminAccess bool) (s DeviceShortage, free []Device) {
	s = DeviceShortage{Fault: NoDevices, Class: choice.DeviceClassName, Needed: int(max(choice.Count, 1))}
	var unselected, tainted DeviceShortage
	for _, device := range devices {
		if device.Unmet(f.devices.classes.named(s.Class).Spec.Selectors) != "" {
			continue
		}
		if expression := device.Unmet(choice.Selectors); expression != "" {
			if unselected.Expression == "" {
				unselected = DeviceShortage{Device: device.ID, Expression: expression, Values: device.Mentioned(expression)}
			}
			continue
		}
		if device.incomplete {
			s.Fault, s.Device = DevicePoolIncomplete, device.ID.pool()
			continue
		}
		s.Suiting++
		holders := f.devices.holders[device.ID]
		switch taint, isTainted := f.UntoleratedDeviceTaint(device, choice.Tolerations); {
		case len(holders) > 0 && !adminAccess && !ptr.Deref(device.AllowMultipleAllocations, false) && !isTainted:
			s.Holders = append(s.Holders, DeviceHolder{device.ID, holders[0]})
		case !isTainted:
			free = append(free, device)
		case tainted.Taint.Key == "" || len(holders) == 0:
			tainted = DeviceShortage{Device: device.ID, Taint: taint, Free: len(holders)}
		}
	}
	if s.Free = len(free); choice.AllocationMode == resourcev1.DeviceAllocationModeAll {
		s.Needed = max(s.Suiting, 1)
	}
	switch {
	case s.Free >= s.Needed:
		s.Fault = DevicesContested
	case s.Suiting >= s.Needed && s.Free+len(s.Holders) >= s.Needed && (tainted.Taint.Key == "" || tainted.Free > 0):
		s.Fault, s.Device = DeviceInUse, s.Holders[0].Device
	case s.Suiting >= s.Needed:
		s.Fault, s.Device, s.Taint = DeviceTainted, tainted.Device, tainted.Taint
	case s.Fault == DevicePoolIncomplete:
	case s.Suiting > 0:
		s.Fault = TooFewDevices
	case unselected.Expression != "":
		s.Fault, s.Device, s.Expression, s.Values = DeviceMismatch, unselected.Device, unselected.Expression, unselected.Values
	}
	return s, free
}

// unmetConstraint returns the first constraint without which, and those before it, the claims could be served.
func (f *deviceFilter) unmetConstraint(h *nodeInfo, claims []podClaim, usable []Device) *DeviceShortage {
	relaxed := slices.Clone(claims)
	for i, claim := range claims {
		for at, constraint := range claim.Spec.Devices.Constraints {
			relaxed[i].ResourceClaim = new(*claim.ResourceClaim)
			relaxed[i].Spec.Devices.Constraints = claim.Spec.Devices.Constraints[at+1:]
			if allocations, _ := f.allocate(h, relaxed); len(allocations) == 0 {
				continue
			}
			kind, attribute := "matchAttribute", constraint.MatchAttribute
			if attribute == nil {
				kind, attribute = "distinctAttribute", constraint.DistinctAttribute
			}
			name := string(ptr.Deref(attribute, ""))
			s := &DeviceShortage{Fault: DeviceConstraintUnmet, Entry: claim.entry, Expression: kind + " " + name, Constraint: at}
			for _, device := range usable {
				s.Values = append(s.Values, cmp.Or(device.Values()[name[strings.IndexByte(name, '/')+1:]], "none")+" on "+device.ID.Device)
			}
			s.Values = words.Unique(s.Values)
			return s
		}
	}
	return nil
}
