// Package inventory holds the objects that Berth read, and what is known about the reading: where each object came
// from, what was not seen, and what time it is.
//
// Objects may share parts of their memory with each other, so treat them as immutable: DeepCopy before changing one.
package inventory

import (
	"fmt"
	"iter"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	policyv1 "k8s.io/api/policy/v1"
	resourcev1 "k8s.io/api/resource/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/berth/berth/internal/base/fact"
	"github.com/berth/berth/internal/base/kube"
)

// Inventory is a set of objects, each kind in the order read. The zero value is empty and ready to use.
type Inventory struct {
	Namespaces             []*corev1.Namespace
	PriorityClasses        []*schedulingv1.PriorityClass
	RuntimeClasses         []*nodev1.RuntimeClass
	LimitRanges            []*corev1.LimitRange
	ResourceQuotas         []*corev1.ResourceQuota
	Nodes                  []*corev1.Node
	StorageClasses         []*storagev1.StorageClass
	CSIDrivers             []*storagev1.CSIDriver
	CSINodes               []*storagev1.CSINode
	CSIStorageCapacities   []*storagev1.CSIStorageCapacity
	VolumeAttachments      []*storagev1.VolumeAttachment
	PersistentVolumes      []*corev1.PersistentVolume
	PersistentVolumeClaims []*corev1.PersistentVolumeClaim
	DeviceClasses          []*resourcev1.DeviceClass
	ResourceSlices         []*resourcev1.ResourceSlice
	DeviceTaintRules       []*resourcev1.DeviceTaintRule
	ResourceClaimTemplates []*resourcev1.ResourceClaimTemplate
	ResourceClaims         []*resourcev1.ResourceClaim
	Services               []*corev1.Service
	Deployments            []*appsv1.Deployment
	ReplicaSets            []*appsv1.ReplicaSet
	StatefulSets           []*appsv1.StatefulSet
	DaemonSets             []*appsv1.DaemonSet
	ControllerRevisions    []*appsv1.ControllerRevision
	CronJobs               []*batchv1.CronJob
	Jobs                   []*batchv1.Job
	ReplicationControllers []*corev1.ReplicationController
	PodDisruptionBudgets   []*policyv1.PodDisruptionBudget
	Pods                   []*corev1.Pod
	Events                 []*corev1.Event
	// Others holds objects of all remaining kinds, such as Karpenter's NodePools.
	Others []*unstructured.Unstructured

	// Now is the present for a live cluster, and the newest timestamp for a dump.
	Now time.Time
	// ServerVersion is the API server's, as in "v1.34.3", if that was asked.
	ServerVersion string
	// Warnings are whole sentences that belong in every answer drawn from these objects.
	Warnings fact.Warnings
	Unseen   Gaps
	// SnapshotVersion is 0 unless the objects come from a snapshot, and so lack the fields that it hides.
	SnapshotVersion int
	// Strays are the fields of manifests that Kubernetes does not know.
	Strays []Stray

	origins map[kube.Object]Origin
	texts   map[kube.Object]text
}

// Stray is an unknown field.
type Stray struct {
	Object kube.Object
	Path   string
	// Meant is the name that was likely meant, and Home the path under which the field belongs. Either may be empty.
	Meant, Home string
	// Advice is a clause about them, if there is anything to advise.
	Advice string
	Remark
}

// Origin is where an object was read. It is zero for an object of a live cluster.
type Origin struct {
	File string
	Line int
	// Template is the chart's template, for the output of helm template.
	Template string
}

func (o Origin) String() string {
	text := o.File
	if o.Line > 0 {
		text = fmt.Sprintf("%s:%d", text, o.Line)
	}
	if o.Template != "" {
		text += " (" + o.Template + ")"
	}
	return text
}

// Add appends obj, which is either of one of the [kube.Kinds] or unstructured.
func (inv *Inventory) Add(obj kube.Object, origin Origin) {
	if kind := kube.KindOf(obj); kind.Typed() {
		inv.fieldOf(kind).add(obj)
	} else {
		inv.Others = append(inv.Others, obj.(*unstructured.Unstructured))
	}
	if origin != (Origin{}) {
		if inv.origins == nil {
			inv.origins = map[kube.Object]Origin{}
		}
		inv.origins[obj] = origin
	}
}

// All yields every object in the order of [kube.Kinds], then the others.
func (inv *Inventory) All() iter.Seq[kube.Object] {
	return func(yield func(kube.Object) bool) {
		for _, kind := range kube.Kinds {
			for obj := range inv.Of(kind) {
				if !yield(obj) {
					return
				}
			}
		}
		for _, obj := range inv.Others {
			if !yield(obj) {
				return
			}
		}
	}
}

// Without returns an inventory that shares all but some of the objects.
func (inv *Inventory) Without(drop func(kube.Object) bool) *Inventory {
	kept := &Inventory{
		Now: inv.Now, ServerVersion: inv.ServerVersion, Warnings: inv.Warnings, Unseen: inv.Unseen, SnapshotVersion: inv.SnapshotVersion, origins: inv.origins, texts: inv.texts,
		Strays: slices.DeleteFunc(slices.Clone(inv.Strays), func(stray Stray) bool { return drop(stray.Object) }),
	}
	for obj := range inv.All() {
		if !drop(obj) {
			kept.Add(obj, Origin{})
		}
	}
	return kept
}

// Of yields the objects of one kind.
func (inv *Inventory) Of(kind kube.Kind) iter.Seq[kube.Object] { return inv.fieldOf(kind).all }

// Count is the number of objects of one kind.
func (inv *Inventory) Count(kind kube.Kind) int { return inv.fieldOf(kind).count() }

// Origin tells where obj was read.
func (inv *Inventory) Origin(obj kube.Object) Origin { return inv.origins[obj] }

// AllWarnings adds those of the strays.
func (inv *Inventory) AllWarnings() []string {
	var remarks []Remark
	for _, stray := range inv.Strays {
		remarks = append(remarks, stray.Remark)
	}
	return append(slices.Clone(inv.Warnings), Fold(remarks)...)
}
