// Package engine decides which node a pod should run on, exactly as
// kube-scheduler does, and can say why.
//
// It does no I/O and reads no clock. Callers feed it API objects one at a time
// and ask for the fast answer ([Engine.Place]) or the full one
// ([Engine.Explain]); both read the same indexes.
//
// Invariants:
//   - A node fits exactly when kube-scheduler's filters accept it.
//   - Answers depend on the present objects only, never on the order in which
//     they came. Ties go to the node whose name sorts first.
//   - Objects handed in are kept and never changed; callers must not change them either.
//   - An Engine belongs to one goroutine: even a question writes to its caches.
package engine

import (
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	resourcev1 "k8s.io/api/resource/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/base/undo"
)

// Engine holds one cluster's state, indexed for placing pods.
type Engine struct {
	release  kube.Release
	ways     ways
	profiles []*profile

	nodes     nodeIndex
	pods      map[types.NamespacedName]*podInfo
	resources resourceIndex
	taints    taintIndex
	images    map[string]*imageHolders
	ports     map[portKey]*nodeCounts
	selectors selectorIndex
	// priorities counts placed pods by priority, to tell at once that nobody can be preempted.
	priorities map[int32]int
	lineups    lineups

	namespaces table[corev1.Namespace]
	owners     ownerIndex
	budgets    budgetIndex
	storage    storageIndex
	devices    deviceIndex

	journal undo.Journal
	scratch scratch
}

// New returns an empty cluster. A pod is judged by the profile that bears its
// scheduler name, or else by the first; with none given, that is [DefaultProfile].
func New(release kube.Release, profiles ...Profile) *Engine {
	if len(profiles) == 0 {
		profiles = []Profile{DefaultProfile()}
	}
	e := &Engine{
		release:    release,
		ways:       waysOf(release),
		nodes:      newNodeIndex(),
		pods:       map[types.NamespacedName]*podInfo{},
		resources:  resourceIndex{scalars: map[corev1.ResourceName]*resourceColumn{}},
		images:     map[string]*imageHolders{},
		ports:      map[portKey]*nodeCounts{},
		selectors:  newSelectorIndex(),
		priorities: map[int32]int{},
		namespaces: table[corev1.Namespace]{},
		owners:     newOwnerIndex(),
		budgets:    budgetIndex{byName: table[budget]{}, byLabel: map[namespacedLabel][]*budget{}},
		storage:    newStorageIndex(),
		devices:    newDeviceIndex(release),
	}
	for _, p := range profiles {
		e.profiles = append(e.profiles, compileProfile(p))
	}
	return e
}

// Grow makes room in an empty engine for about so many nodes and pods, which makes loading them quicker.
func (e *Engine) Grow(nodes, pods int) {
	if len(e.pods)+len(e.nodes.byName) == 0 {
		e.pods, e.nodes.byName = make(map[types.NamespacedName]*podInfo, pods), make(map[string]*nodeInfo, nodes)
	}
}

// Set adds an object, or replaces the one of its kind and name. Kinds that
// play no part in placement are ignored.
func (e *Engine) Set(obj runtime.Object) { e.apply(obj, true) }

// Remove takes away the object of this kind and name, if there is one. A
// node's pods stay bound to its name, and count again if it comes back.
func (e *Engine) Remove(obj runtime.Object) { e.apply(obj, false) }

func (e *Engine) apply(obj runtime.Object, present bool) {
	switch o := obj.(type) {
	case *corev1.Pod:
		e.applyPod(o, present)
	case *corev1.Node:
		applyObject(e, e.swapNode, o, present)
	case *corev1.Namespace:
		applyObject(e, e.swapNamespace, o, present)
	case *corev1.Service:
		applyObject(e, e.owners.swapService, o, present)
	case *corev1.ReplicationController:
		applyObject(e, e.owners.controllers.swap, o, present)
	case *appsv1.ReplicaSet:
		applyObject(e, e.owners.replicaSets.swap, o, present)
	case *appsv1.StatefulSet:
		applyObject(e, e.owners.statefulSets.swap, o, present)
	case *policyv1.PodDisruptionBudget:
		applyObject(e, e.swapBudget, o, present)
	case *corev1.PersistentVolume:
		applyObject(e, e.swapVolume, o, present)
	case *corev1.PersistentVolumeClaim:
		applyObject(e, e.storage.claims.swap, o, present)
	case *storagev1.StorageClass:
		applyObject(e, e.storage.classes.swap, o, present)
	case *storagev1.CSINode:
		applyObject(e, e.swapCSINode, o, present)
	case *storagev1.CSIDriver:
		applyObject(e, e.storage.drivers.swap, o, present)
	case *storagev1.CSIStorageCapacity:
		applyObject(e, e.swapCapacity, o, present)
	case *storagev1.VolumeAttachment:
		applyObject(e, e.swapAttachment, o, present)
	case *resourcev1.DeviceClass:
		applyObject(e, e.devices.swapClass, o, present)
	case *resourcev1.ResourceSlice:
		applyObject(e, e.devices.swapSlice, o, present)
	case *resourcev1.DeviceTaintRule:
		applyObject(e, e.devices.swapRule, o, present)
	case *resourcev1.ResourceClaimTemplate:
		applyObject(e, e.devices.templates.swap, o, present)
	case *resourcev1.ResourceClaim:
		applyObject(e, e.devices.swapClaim, o, present)
	}
}

func applyObject[P interface {
	*T
	metav1.Object
}, T any](e *Engine, swap func(types.NamespacedName, *T) *T, obj P, present bool) {
	key := nameOf(obj)
	if !present {
		obj = nil
	}
	change(e, swap, key, obj)
}
