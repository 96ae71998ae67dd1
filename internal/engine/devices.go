package engine

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/dynamic-resource-allocation/cel"
	"k8s.io/dynamic-resource-allocation/structured"
	"k8s.io/utils/ptr"

	"github.com/berth/berth/internal/base/kube"
)

// deviceIndex holds what the rule for resource claims reads.
type deviceIndex struct {
	release  kube.Release
	features structured.Features

	classes   deviceClasses
	slices    table[resourcev1.ResourceSlice]
	rules     table[resourcev1.DeviceTaintRule]
	templates table[resourcev1.ResourceClaimTemplate]
	claims    table[resourcev1.ResourceClaim]

	// taken is what the claims hold, in the allocator's form, and holders the same by device.
	taken   structured.AllocatedState
	holders map[DeviceID][]*resourcev1.ResourceClaim
	// supply is nil after a change to the slices or their taints.
	supply *deviceSupply

	// An outcome holds for as long as its node and these two stamps stay the same.
	stamp, sharedStamp uint64
	nodeStamps         map[string]*uint64
	outcomes           map[string]*[]deviceOutcome
}

// DeviceID names a device.
type DeviceID struct{ Driver, Pool, Device string }

func (d DeviceID) String() string { return d.Driver + "/" + d.Pool + "/" + d.Device }

// AllocatedDevice names the device of an allocation's result.
func AllocatedDevice(result *resourcev1.DeviceRequestAllocationResult) DeviceID {
	return DeviceID{result.Driver, result.Pool, result.Device}
}

func (d DeviceID) pool() DeviceID { return DeviceID{Driver: d.Driver, Pool: d.Pool} }

func poolOf(slice *resourcev1.ResourceSlice) DeviceID {
	return DeviceID{Driver: slice.Spec.Driver, Pool: slice.Spec.Pool.Name}
}

// deviceSupply has the slices with the rules' taints in them.
type deviceSupply struct {
	// local has the pools that lie on one node, by its name, and shared all others.
	local  map[string][]*resourcev1.ResourceSlice
	shared []*resourcev1.ResourceSlice
	byPool map[DeviceID][]*resourcev1.ResourceSlice
	nodeOf map[DeviceID]string
}

func newDeviceIndex(release kube.Release) deviceIndex {
	return deviceIndex{
		release: release,
		features: structured.Features{
			AdminAccess: release.Has(kube.AdminAccess), PrioritizedList: release.Has(kube.PrioritizedList), DeviceTaints: release.Has(kube.DeviceTaints),
			PartitionableDevices: release.Has(kube.PartitionableDevices), ConsumableCapacity: release.Has(kube.ConsumableCapacity), DeviceBindingAndStatus: release.Has(kube.BindingConditions),
			// This does nothing by itself, but rules out the library's oldest allocator, which tries pools in a random order.
			FractionalCapacityRange: !release.Has(kube.ConsumableCapacity),
		},
		classes: deviceClasses{}, slices: table[resourcev1.ResourceSlice]{}, rules: table[resourcev1.DeviceTaintRule]{},
		templates: table[resourcev1.ResourceClaimTemplate]{}, claims: table[resourcev1.ResourceClaim]{},
		taken: structured.AllocatedState{
			AllocatedDevices: sets.New[structured.DeviceID](), AllocatedSharedDeviceIDs: sets.New[structured.SharedDeviceID](), AggregatedCapacity: structured.NewConsumedCapacityCollection(),
		},
		holders: map[DeviceID][]*resourcev1.ResourceClaim{}, nodeStamps: map[string]*uint64{}, outcomes: map[string]*[]deviceOutcome{},
	}
}

// selectors compiles each expression once for all engines. Setting CEL up takes a while, so only a selector does that.
var selectors = sync.OnceValue(func() *cel.Cache { return cel.NewCache(1024, cel.Features{EnableConsumableCapacity: true}) })

// CompileSelector returns what is wrong with a device selector's expression, if anything.
func CompileSelector(expression string) error {
	if fault := selectors().GetOrCompile(expression).Error; fault != nil {
		return fault
	}
	return nil
}

// deviceClasses implements [structured.DeviceClassLister].
type deviceClasses table[resourcev1.DeviceClass]

func (c deviceClasses) List() ([]*resourcev1.DeviceClass, error) {
	return slices.Collect(maps.Values(c)), nil
}

func (c deviceClasses) Get(name string) (*resourcev1.DeviceClass, error) {
	if class := c.named(name); class != nil {
		return class, nil
	}
	return nil, apierrors.NewNotFound(resourcev1.Resource("deviceclass"), name)
}

func (c deviceClasses) named(name string) *resourcev1.DeviceClass { return c[nameIn("", name)] }

// backing returns the class whose devices stand in for an extended resource. Of several, the newest counts.
func (c deviceClasses) backing(name corev1.ResourceName) (found *resourcev1.DeviceClass) {
	if class, implicit := strings.CutPrefix(string(name), resourcev1.ResourceDeviceClassPrefix); implicit {
		return c.named(class)
	}
	for _, class := range c {
		if ptr.Deref(class.Spec.ExtendedResourceName, "") == string(name) &&
			(found == nil || cmp.Or(class.CreationTimestamp.Compare(found.CreationTimestamp.Time), strings.Compare(found.Name, class.Name)) > 0) {
			found = class
		}
	}
	return found
}

func (x *deviceIndex) swapClass(key types.NamespacedName, next *resourcev1.DeviceClass) *resourcev1.DeviceClass {
	x.supply = nil // a rule may go by it
	x.touch("")
	return table[resourcev1.DeviceClass](x.classes).swap(key, next)
}

func (x *deviceIndex) swapSlice(key types.NamespacedName, next *resourcev1.ResourceSlice) *resourcev1.ResourceSlice {
	x.supply = nil
	x.touch("")
	return x.slices.swap(key, next)
}

func (x *deviceIndex) swapRule(key types.NamespacedName, next *resourcev1.DeviceTaintRule) *resourcev1.DeviceTaintRule {
	x.supply = nil
	x.touch("")
	return x.rules.swap(key, next)
}

func (x *deviceIndex) swapClaim(key types.NamespacedName, next *resourcev1.ResourceClaim) *resourcev1.ResourceClaim {
	previous := x.claims.swap(key, next)
	x.count(previous, false)
	x.count(next, true)
	return previous
}

// touch makes the outcomes on a node stale or, with no name, those on all.
func (x *deviceIndex) touch(node string) {
	if x.stamp++; node == "" {
		x.sharedStamp = x.stamp
	} else {
		*entry(x.nodeStamps, node) = x.stamp
	}
}

// count enters what a claim holds, or takes it out. With admin access it holds nothing.
func (x *deviceIndex) count(claim *resourcev1.ResourceClaim, holds bool) {
	if claim == nil || claim.Status.Allocation == nil {
		return
	}
	for i := range claim.Status.Allocation.Devices.Results {
		result := &claim.Status.Allocation.Devices.Results[i]
		if ptr.Deref(result.AdminAccess, false) {
			continue
		}
		device, id := AllocatedDevice(result), structured.MakeDeviceID(result.Driver, result.Pool, result.Device)
		if holds {
			x.holders[device] = append(x.holders[device], claim)
		} else {
			unlist(x.holders, device, claim)
		}
		switch shares := x.features.ConsumableCapacity && result.ShareID != nil; {
		case shares && holds:
			x.taken.AllocatedSharedDeviceIDs.Insert(structured.MakeSharedDeviceID(id, result.ShareID))
			x.taken.AggregatedCapacity.Insert(structured.NewDeviceConsumedCapacity(id, result.ConsumedCapacity))
		case shares:
			x.taken.AllocatedSharedDeviceIDs.Delete(structured.MakeSharedDeviceID(id, result.ShareID))
			x.taken.AggregatedCapacity.Remove(structured.NewDeviceConsumedCapacity(id, result.ConsumedCapacity))
		case holds:
			x.taken.AllocatedDevices.Insert(id)
		case len(x.holders[device]) == 0:
			x.taken.AllocatedDevices.Delete(id)
		}
		if x.supply != nil { // or all is stale already
			x.touch(x.supply.nodeOf[device.pool()])
		}
	}
}

func (x *deviceIndex) supplied() *deviceSupply {
	if x.supply != nil {
		return x.supply
	}
	s := &deviceSupply{local: map[string][]*resourcev1.ResourceSlice{}, byPool: map[DeviceID][]*resourcev1.ResourceSlice{}, nodeOf: map[DeviceID]string{}}
	var rules []*resourcev1.DeviceTaintRule
	if x.release.HeedsDeviceTaintRules() {
		rules = slices.SortedFunc(maps.Values(x.rules), func(a, b *resourcev1.DeviceTaintRule) int { return strings.Compare(a.Name, b.Name) })
	}
	all := slices.SortedFunc(maps.Values(x.slices), func(a, b *resourcev1.ResourceSlice) int { return strings.Compare(a.Name, b.Name) })
	for i, slice := range all {
		pool, node := poolOf(slice), ptr.Deref(slice.Spec.NodeName, "")
		if len(s.byPool[pool]) > 0 && s.nodeOf[pool] != node {
			node = ""
		}
		all[i] = x.tainted(slice, rules)
		s.nodeOf[pool], s.byPool[pool] = node, append(s.byPool[pool], all[i])
	}
	for _, slice := range all {
		if node := s.nodeOf[poolOf(slice)]; node != "" {
			s.local[node] = append(s.local[node], slice)
		} else {
			s.shared = append(s.shared, slice)
		}
	}
	maps.DeleteFunc(x.nodeStamps, func(node string, _ *uint64) bool { return s.local[node] == nil })
	x.supply = s
	return s
}

func (x *deviceIndex) tainted(slice *resourcev1.ResourceSlice, rules []*resourcev1.DeviceTaintRule) *resourcev1.ResourceSlice {
	patched := slice
	for _, rule := range rules {
		for i := range slice.Spec.Devices {
			if !x.selects(rule, Device{ID: DeviceID{slice.Spec.Driver, slice.Spec.Pool.Name, slice.Spec.Devices[i].Name}, Device: &slice.Spec.Devices[i]}) {
				continue
			}
			if patched == slice {
				patched = new(*slice)
				patched.Spec.Devices = slices.Clone(slice.Spec.Devices)
			}
			patched.Spec.Devices[i].Taints = append(slices.Clip(patched.Spec.Devices[i].Taints), rule.Spec.Taint)
		}
	}
	return patched
}

func (x *deviceIndex) selects(rule *resourcev1.DeviceTaintRule, device Device) bool {
	s, id := rule.Spec.DeviceSelector, device.ID
	if s == nil {
		return x.release.Has(kube.TaintRuleWithoutSelectorFault)
	}
	if ptr.Deref(s.Driver, id.Driver) != id.Driver || ptr.Deref(s.Pool, id.Pool) != id.Pool || ptr.Deref(s.Device, id.Device) != id.Device {
		return false
	}
	earlier := kube.EarlierSelectorOf(rule)
	if class := x.classes.named(earlier.DeviceClassName); earlier.DeviceClassName != "" && (class == nil || device.Unmet(class.Spec.Selectors) != "") {
		return false
	}
	return device.Unmet(earlier.Selectors) == ""
}

// NewestSlices returns those of some slices that are of their pool's newest generation.
func NewestSlices(all []*resourcev1.ResourceSlice) []*resourcev1.ResourceSlice {
	generations := map[DeviceID]int64{}
	for _, slice := range all {
		generations[poolOf(slice)] = max(generations[poolOf(slice)], slice.Spec.Pool.Generation)
	}
	return slices.DeleteFunc(slices.Clone(all), func(slice *resourcev1.ResourceSlice) bool {
		return slice.Spec.Pool.Generation < generations[poolOf(slice)]
	})
}

// DeviceTaint is a taint with the rule that sets it. That is empty for one of the driver's.
type DeviceTaint struct {
	resourcev1.DeviceTaint
	Rule string
}

// ToString writes it as a node's taint is.
func (t DeviceTaint) ToString() string {
	return (&corev1.Taint{Key: t.Key, Value: t.Value, Effect: corev1.TaintEffect(t.Effect)}).ToString()
}

// DeviceTaints returns a device's taints, as far as the release heeds them.
func (e *Engine) DeviceTaints(id DeviceID) (taints []DeviceTaint) {
	x := &e.devices
	if !x.features.DeviceTaints {
		return nil
	}
	device := Device{ID: id, Device: &resourcev1.Device{}}
	for _, slice := range NewestSlices(x.supplied().byPool[id.pool()]) {
		published := x.slices.named(slice.Name).Spec.Devices
		if at := slices.IndexFunc(published, func(d resourcev1.Device) bool { return d.Name == id.Device }); at >= 0 {
			device.Device = &published[at]
		}
	}
	for _, taint := range device.Taints {
		taints = append(taints, DeviceTaint{DeviceTaint: taint})
	}
	for _, key := range slices.SortedFunc(maps.Keys(x.rules), compareNames) {
		if rule := x.rules[key]; x.release.HeedsDeviceTaintRules() && x.selects(rule, device) {
			taints = append(taints, DeviceTaint{rule.Spec.Taint, rule.Name})
		}
	}
	return taints
}

// ResourceClaim returns the claim of that name, or nil.
func (e *Engine) ResourceClaim(namespace, name string) *resourcev1.ResourceClaim {
	return e.devices.claims[nameIn(namespace, name)]
}

// ClaimTemplate returns the ResourceClaimTemplate of that name, or nil.
func (e *Engine) ClaimTemplate(namespace, name string) *resourcev1.ResourceClaimTemplate {
	return e.devices.templates[nameIn(namespace, name)]
}

// Vacate removes a pod, and frees its devices.
func (e *Engine) Vacate(pod *corev1.Pod) {
	e.Remove(pod)
	e.FreeDevices(pod)
}

// FreeDevices takes back what is allocated for a pod alone, as Kubernetes does once that is gone.
func (e *Engine) FreeDevices(pod *corev1.Pod) {
	for _, name := range kube.ResourceClaimNames(pod) {
		if claim := e.ResourceClaim(pod.Namespace, name); claim != nil && claim.Status.Allocation != nil && kube.ReservedOnlyFor(claim, pod) {
			e.Set(kube.Deallocated(claim))
		}
	}
}
