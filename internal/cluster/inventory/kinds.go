package inventory

import (
	"iter"
	"reflect"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	policyv1 "k8s.io/api/policy/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Kind is a kind of object that Berth holds as its Go type.
type Kind struct {
	schema.GroupVersionKind
	// Resource is the plural in API paths.
	Resource string
	// ShortName is kubectl's abbreviation, if there is one.
	ShortName  string
	Namespaced bool
	// New returns an empty object of the kind.
	New func() Object

	goType reflect.Type
	add    func(*Inventory, Object)
	all    func(*Inventory) iter.Seq[Object]
	count  func(*Inventory) int
}

const namespaced, clusterWide = true, false

// Kinds lists the typed kinds, each before those that refer to it.
var Kinds = []*Kind{
	newKind(corev1.SchemeGroupVersion, "namespaces", "ns", clusterWide,
		func(inv *Inventory) *[]*corev1.Namespace { return &inv.Namespaces }),
	newKind(schedulingv1.SchemeGroupVersion, "priorityclasses", "pc", clusterWide,
		func(inv *Inventory) *[]*schedulingv1.PriorityClass { return &inv.PriorityClasses }),
	newKind(nodev1.SchemeGroupVersion, "runtimeclasses", "", clusterWide,
		func(inv *Inventory) *[]*nodev1.RuntimeClass { return &inv.RuntimeClasses }),
	newKind(corev1.SchemeGroupVersion, "limitranges", "limits", namespaced,
		func(inv *Inventory) *[]*corev1.LimitRange { return &inv.LimitRanges }),
	newKind(corev1.SchemeGroupVersion, "resourcequotas", "quota", namespaced,
		func(inv *Inventory) *[]*corev1.ResourceQuota { return &inv.ResourceQuotas }),
	newKind(corev1.SchemeGroupVersion, "nodes", "no", clusterWide,
		func(inv *Inventory) *[]*corev1.Node { return &inv.Nodes }),
	newKind(storagev1.SchemeGroupVersion, "storageclasses", "sc", clusterWide,
		func(inv *Inventory) *[]*storagev1.StorageClass { return &inv.StorageClasses }),
	newKind(storagev1.SchemeGroupVersion, "csidrivers", "", clusterWide,
		func(inv *Inventory) *[]*storagev1.CSIDriver { return &inv.CSIDrivers }),
	newKind(storagev1.SchemeGroupVersion, "csinodes", "", clusterWide,
		func(inv *Inventory) *[]*storagev1.CSINode { return &inv.CSINodes }),
	newKind(storagev1.SchemeGroupVersion, "csistoragecapacities", "", namespaced,
		func(inv *Inventory) *[]*storagev1.CSIStorageCapacity { return &inv.CSIStorageCapacities }),
	newKind(storagev1.SchemeGroupVersion, "volumeattachments", "", clusterWide,
		func(inv *Inventory) *[]*storagev1.VolumeAttachment { return &inv.VolumeAttachments }),
	newKind(corev1.SchemeGroupVersion, "persistentvolumes", "pv", clusterWide,
		func(inv *Inventory) *[]*corev1.PersistentVolume { return &inv.PersistentVolumes }),
	newKind(corev1.SchemeGroupVersion, "persistentvolumeclaims", "pvc", namespaced,
		func(inv *Inventory) *[]*corev1.PersistentVolumeClaim { return &inv.PersistentVolumeClaims }),
	newKind(corev1.SchemeGroupVersion, "services", "svc", namespaced,
		func(inv *Inventory) *[]*corev1.Service { return &inv.Services }),
	newKind(appsv1.SchemeGroupVersion, "deployments", "deploy", namespaced,
		func(inv *Inventory) *[]*appsv1.Deployment { return &inv.Deployments }),
	newKind(appsv1.SchemeGroupVersion, "replicasets", "rs", namespaced,
		func(inv *Inventory) *[]*appsv1.ReplicaSet { return &inv.ReplicaSets }),
	newKind(appsv1.SchemeGroupVersion, "statefulsets", "sts", namespaced,
		func(inv *Inventory) *[]*appsv1.StatefulSet { return &inv.StatefulSets }),
	newKind(appsv1.SchemeGroupVersion, "daemonsets", "ds", namespaced,
		func(inv *Inventory) *[]*appsv1.DaemonSet { return &inv.DaemonSets }),
	newKind(batchv1.SchemeGroupVersion, "cronjobs", "cj", namespaced,
		func(inv *Inventory) *[]*batchv1.CronJob { return &inv.CronJobs }),
	newKind(batchv1.SchemeGroupVersion, "jobs", "", namespaced,
		func(inv *Inventory) *[]*batchv1.Job { return &inv.Jobs }),
	newKind(corev1.SchemeGroupVersion, "replicationcontrollers", "rc", namespaced,
		func(inv *Inventory) *[]*corev1.ReplicationController { return &inv.ReplicationControllers }),
	newKind(policyv1.SchemeGroupVersion, "poddisruptionbudgets", "pdb", namespaced,
		func(inv *Inventory) *[]*policyv1.PodDisruptionBudget { return &inv.PodDisruptionBudgets }),
	newKind(corev1.SchemeGroupVersion, "pods", "po", namespaced,
		func(inv *Inventory) *[]*corev1.Pod { return &inv.Pods }),
	newKind(corev1.SchemeGroupVersion, "events", "ev", namespaced,
		func(inv *Inventory) *[]*corev1.Event { return &inv.Events }),
}

func newKind[T any, P interface {
	*T
	Object
}](version schema.GroupVersion, resource, shortName string, scope bool, field func(*Inventory) *[]P) *Kind {
	return &Kind{
		GroupVersionKind: version.WithKind(reflect.TypeFor[T]().Name()),
		Resource:         resource,
		ShortName:        shortName,
		Namespaced:       scope,
		New:              func() Object { return P(new(T)) },
		goType:           reflect.TypeFor[P](),
		add:              func(inv *Inventory, obj Object) { *field(inv) = append(*field(inv), obj.(P)) },
		count:            func(inv *Inventory) int { return len(*field(inv)) },
		all: func(inv *Inventory) iter.Seq[Object] {
			return func(yield func(Object) bool) {
				for _, obj := range *field(inv) {
					if !yield(obj) {
						return
					}
				}
			}
		},
	}
}

// KindOf returns the kind of a typed object, or nil.
func KindOf(obj Object) *Kind {
	goType := reflect.TypeOf(obj)
	for _, kind := range Kinds {
		if kind.goType == goType {
			return kind
		}
	}
	return nil
}

// KindNamed finds a kind by any name that kubectl takes for it: "Deployment", "deploy", "deployments.apps",
// "deployments.v1.apps". It returns nil if there is none.
func KindNamed(name string) *Kind {
	name, group, _ := strings.Cut(strings.ToLower(name), ".")
	for _, kind := range Kinds {
		named := name == kind.Resource || strings.EqualFold(name, kind.Kind) || name != "" && name == kind.ShortName
		if named && (group == "" || group == kind.Group || group == kind.Version+"."+kind.Group) {
			return kind
		}
	}
	return nil
}
