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
	schedulingv1 "k8s.io/api/scheduling/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
)

// Object is any Kubernetes object.
type Object interface {
	metav1.Object
	runtime.Object
}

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
	Services               []*corev1.Service
	Deployments            []*appsv1.Deployment
	ReplicaSets            []*appsv1.ReplicaSet
	StatefulSets           []*appsv1.StatefulSet
	DaemonSets             []*appsv1.DaemonSet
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
	// Warnings are whole sentences that belong in every answer drawn from these objects.
	Warnings []string
	// Unseen lists the kinds of which the cluster may have more than is here.
	Unseen []Gap
	// Strays are the fields of manifests that Kubernetes does not know.
	Strays []Stray

	origins    map[Object]Origin
	fieldLines map[Object]map[string]int
}

// Gap is a kind that was not seen, or not in full.
type Gap struct {
	Kind string `json:"kind"`
	// Forbidden is true if the API server refused the list, and false if a dump has none of the kind.
	Forbidden bool `json:"forbidden,omitempty"`
	// Except names the one namespace in which the kind was seen, if any.
	Except string `json:"except,omitempty"`
}

// Stray is an unknown field. Advice, if any, says what was likely meant; Warning is the one of Warnings that tells of it.
type Stray struct {
	Object                Object
	Path, Advice, Warning string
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

// Add appends obj, which is either of one of the [Kinds] or unstructured.
func (inv *Inventory) Add(obj Object, origin Origin) {
	if kind := KindOf(obj); kind != nil {
		kind.add(inv, obj)
	} else {
		inv.Others = append(inv.Others, obj.(*unstructured.Unstructured))
	}
	if origin != (Origin{}) {
		if inv.origins == nil {
			inv.origins = map[Object]Origin{}
		}
		inv.origins[obj] = origin
	}
}

// All yields every object in the order of [Kinds], then the others.
func (inv *Inventory) All() iter.Seq[Object] {
	return func(yield func(Object) bool) {
		for _, kind := range Kinds {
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

// Of yields the objects of one kind.
func (inv *Inventory) Of(kind *Kind) iter.Seq[Object] { return kind.all(inv) }

// Count is the number of objects of one kind.
func (inv *Inventory) Count(kind *Kind) int { return kind.count(inv) }

// Origin tells where obj was read.
func (inv *Inventory) Origin(obj Object) Origin { return inv.origins[obj] }

// Saw reports whether all objects of a kind, such as "Pod", were seen.
func (inv *Inventory) Saw(kind string) bool {
	return !slices.ContainsFunc(inv.Unseen, func(gap Gap) bool { return gap.Kind == kind })
}

// Warn adds a warning, unless it is there already.
func (inv *Inventory) Warn(format string, args ...any) {
	if warning := fmt.Sprintf(format, args...); !slices.Contains(inv.Warnings, warning) {
		inv.Warnings = append(inv.Warnings, warning)
	}
}

// Describe names an object for a message: "Deployment shop/api", "Node worker-1".
func Describe(obj Object) string {
	kind, name := obj.GetObjectKind().GroupVersionKind().Kind, obj.GetName()
	if known := KindOf(obj); known != nil {
		kind = known.Kind
	}
	if name == "" {
		name = obj.GetGenerateName()
	}
	if obj.GetNamespace() != "" {
		name = obj.GetNamespace() + "/" + name
	}
	return kind + " " + name
}
