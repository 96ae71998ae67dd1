package kube

import (
	"maps"
	"slices"
)

// Feature is something in which releases differ, under the name of its feature gate if it has one.
type Feature string

// These have a gate.
const (
	DynamicResourceAllocation Feature = "DynamicResourceAllocation"
	AdminAccess               Feature = "DRAAdminAccess"
	PrioritizedList           Feature = "DRAPrioritizedList"
	DeviceTaints              Feature = "DRADeviceTaints"
	DeviceTaintRules          Feature = "DRADeviceTaintRules"
	PartitionableDevices      Feature = "DRAPartitionableDevices"
	ConsumableCapacity        Feature = "DRAConsumableCapacity"
	BindingConditions         Feature = "DRADeviceBindingConditions"
	ExtendedResourceByDevices Feature = "DRAExtendedResource"
	// SpreadSelectorMerge has the API server merge a spread's matchLabelKeys into its selector.
	SpreadSelectorMerge Feature = "MatchLabelKeysInPodTopologySpreadSelectorMerge"
	// ComparisonOperators lets tolerations have the operators Gt and Lt.
	ComparisonOperators       Feature = "TaintTolerationComparisonOperators"
	InPlaceResize             Feature = "InPlacePodVerticalScaling"
	PodLevelResources         Feature = "PodLevelResources"
	PodLevelResize            Feature = "InPlacePodLevelResourcesVerticalScaling"
	NodeDeclaredFeatures      Feature = "NodeDeclaredFeatures"
	StorageCapacityScoring    Feature = "StorageCapacityScoring"
	VolumeLimitScaling        Feature = "VolumeLimitScaling"
	MaxUnavailableStatefulSet Feature = "MaxUnavailableStatefulSet"
)

// These have none.
const (
	LongerNodeGracePeriod    Feature = "a silent node is noticed after 50 s"
	SidecarsScored           Feature = "a running pod's sidecars count in NodeResourcesFit's score"
	UnnamedNodesTallied      Feature = "the message counts the nodes that matchFields rules out"
	BalanceNeedsRequests     Feature = "BalancedAllocation skips a pod that requests nothing"
	NewVolumeWording         Feature = "the message speaks of a PersistentVolume's node affinity"
	AllNeedsADevice          Feature = "a request for all devices needs at least one"
	TaintsUnnamed            Feature = "the message names no taint"
	NewSingleUserWording     Feature = "the message says that a ReadWriteOncePod claim is in use"
	SmallNodesHopeless       Feature = "preemption skips a node that is too small even when empty"
	SidecarHostPorts         Feature = "a sidecar's host ports count"
	CompletePoolsOnly        Feature = "an incomplete pool of devices serves nothing"
	TolerationsAllocated     Feature = "an allocation has its request's tolerations, by which eviction goes"
	DevicesScored            Feature = "DynamicResources scores by firstAvailable"
	RelativeBalance          Feature = "BalancedAllocation scores the change that the pod makes"
	ImageVolumesScored       Feature = "ImageLocality counts image volumes"
	NoneAdvertisedIsBacked   Feature = "devices stand in for an extended resource of which a node advertises none"
	ImageVolumesRaiseCap     Feature = "an image volume raises ImageLocality's ceiling"
	ResizeByTotals           Feature = "a resizing pod counts as the largest of its totals"
	PreemptionTold           Feature = "the message tells of a preemption, and not of deallocation"
	DeviceErrorsAdvise       Feature = "a selector's error names the device, with advice"
	PodsLeaveNamespacesFirst Feature = "a deleted namespace loses its other objects only after its pods"
	// These are faults.
	ExcludingNamespaceSelectorFault Feature = "a pod's own namespaceSelector that only excludes matches every namespace"
	TaintRuleWithoutSelectorFault   Feature = "a DeviceTaintRule with no selector taints every device"
	JobHoldsPodsInBackoff           Feature = "a Job's stopped pod stays until its backoff is over"
)

// life says in which minor releases a feature is on by default: from one, or in none, and until another.
type life struct {
	from, until int
	// turnsAt has, by minor release, the patch from which it is the other way.
	turnsAt map[int]int
	gate    bool
}

// features is all in which the releases that Berth knows differ.
var features = map[Feature]life{
	LongerNodeGracePeriod: {from: 32},
	SidecarsScored:        {from: 32},
	UnnamedNodesTallied:   {from: 32},
	JobHoldsPodsInBackoff: {from: 32, until: 37, turnsAt: map[int]int{35: 11, 36: 3}},

	TaintRuleWithoutSelectorFault: {from: 33, until: 37},
	InPlaceResize:                 {from: 33, gate: true},
	AllNeedsADevice:               {from: 33},
	PodsLeaveNamespacesFirst:      {from: 33},
	BalanceNeedsRequests:          {from: 33},
	NewVolumeWording:              {from: 33},

	DynamicResourceAllocation:       {from: 34, gate: true},
	AdminAccess:                     {from: 34, gate: true},
	PrioritizedList:                 {from: 34, gate: true},
	PodLevelResources:               {from: 34, gate: true},
	SpreadSelectorMerge:             {from: 34, gate: true},
	TaintsUnnamed:                   {from: 35, turnsAt: map[int]int{34: 2}},
	NewSingleUserWording:            {from: 34},
	SmallNodesHopeless:              {from: 34},
	SidecarHostPorts:                {from: 34},
	ExcludingNamespaceSelectorFault: {from: 34, until: 37, turnsAt: map[int]int{35: 10, 36: 6}},

	CompletePoolsOnly:      {from: 35},
	DevicesScored:          {from: 35},
	TolerationsAllocated:   {from: 35},
	NoneAdvertisedIsBacked: {from: 35},

	DeviceTaints:              {from: 36, gate: true},
	PartitionableDevices:      {from: 36, gate: true},
	ConsumableCapacity:        {from: 36, gate: true},
	BindingConditions:         {from: 36, gate: true},
	ExtendedResourceByDevices: {from: 36, gate: true},
	PodLevelResize:            {from: 36, gate: true},
	NodeDeclaredFeatures:      {from: 36, gate: true},
	RelativeBalance:           {from: 36},
	ImageVolumesScored:        {from: 36},

	DeviceTaintRules:          {from: 37, gate: true},
	StorageCapacityScoring:    {from: 37, gate: true},
	VolumeLimitScaling:        {from: 37, gate: true},
	MaxUnavailableStatefulSet: {from: 37, gate: true},
	ImageVolumesRaiseCap:      {from: 37},
	ResizeByTotals:            {from: 37},
	PreemptionTold:            {from: 37},
	DeviceErrorsAdvise:        {from: 37},

	ComparisonOperators: {gate: true},
}

// FeatureGates returns the feature gates that Berth plays, by name.
func FeatureGates() []Feature {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(features)), func(f Feature) bool { return !features[f].gate })
}

// HeedsDeviceTaintRules also holds before those got a gate of their own.
func (r Release) HeedsDeviceTaintRules() bool {
	const ownGateFrom = 35
	return r.Has(DeviceTaints) && (r.MinorOrMatched() < ownGateFrom || r.Has(DeviceTaintRules))
}
