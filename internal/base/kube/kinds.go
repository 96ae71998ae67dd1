package kube

import (
	"cmp"
	"reflect"
	"slices"
	"strings"
	"sync"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	policyv1 "k8s.io/api/policy/v1"
	resourcev1 "k8s.io/api/resource/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"
)

// Kind is a kind with its API group, as in "Deployment.apps".
type Kind string

// The kinds that Berth knows by name.
const (
	Namespace             Kind = "Namespace"
	PriorityClass         Kind = "PriorityClass.scheduling.k8s.io"
	RuntimeClass          Kind = "RuntimeClass.node.k8s.io"
	LimitRange            Kind = "LimitRange"
	ResourceQuota         Kind = "ResourceQuota"
	Node                  Kind = "Node"
	StorageClass          Kind = "StorageClass.storage.k8s.io"
	CSIDriver             Kind = "CSIDriver.storage.k8s.io"
	CSINode               Kind = "CSINode.storage.k8s.io"
	CSIStorageCapacity    Kind = "CSIStorageCapacity.storage.k8s.io"
	VolumeAttachment      Kind = "VolumeAttachment.storage.k8s.io"
	PersistentVolume      Kind = "PersistentVolume"
	PersistentVolumeClaim Kind = "PersistentVolumeClaim"
	Service               Kind = "Service"
	Deployment            Kind = "Deployment.apps"
	ReplicaSet            Kind = "ReplicaSet.apps"
	StatefulSet           Kind = "StatefulSet.apps"
	DaemonSet             Kind = "DaemonSet.apps"
	ControllerRevision    Kind = "ControllerRevision.apps"
	CronJob               Kind = "CronJob.batch"
	Job                   Kind = "Job.batch"
	ReplicationController Kind = "ReplicationController"
	PodDisruptionBudget   Kind = "PodDisruptionBudget.policy"
	Pod                   Kind = "Pod"
	Event                 Kind = "Event"

	DeviceClass           Kind = "DeviceClass.resource.k8s.io"
	ResourceSlice         Kind = "ResourceSlice.resource.k8s.io"
	DeviceTaintRule       Kind = "DeviceTaintRule.resource.k8s.io"
	ResourceClaimTemplate Kind = "ResourceClaimTemplate.resource.k8s.io"
	ResourceClaim         Kind = "ResourceClaim.resource.k8s.io"

	NodePool  Kind = "NodePool.karpenter.sh"
	NodeClaim Kind = "NodeClaim.karpenter.sh"

	HorizontalPodAutoscaler Kind = "HorizontalPodAutoscaler.autoscaling"
	ConfigMap               Kind = "ConfigMap"
)

// served says how an API server serves a kind.
type served struct {
	resource, shortName string
	clusterWide         bool
	// model is nil for a kind that is held as unstructured.
	model Object
}

var kinds = map[Kind]served{
	Namespace:             {"namespaces", "ns", true, &corev1.Namespace{}},
	PriorityClass:         {"priorityclasses", "pc", true, &schedulingv1.PriorityClass{}},
	RuntimeClass:          {"runtimeclasses", "", true, &nodev1.RuntimeClass{}},
	LimitRange:            {"limitranges", "limits", false, &corev1.LimitRange{}},
	ResourceQuota:         {"resourcequotas", "quota", false, &corev1.ResourceQuota{}},
	Node:                  {"nodes", "no", true, &corev1.Node{}},
	StorageClass:          {"storageclasses", "sc", true, &storagev1.StorageClass{}},
	CSIDriver:             {"csidrivers", "", true, &storagev1.CSIDriver{}},
	CSINode:               {"csinodes", "", true, &storagev1.CSINode{}},
	CSIStorageCapacity:    {"csistoragecapacities", "", false, &storagev1.CSIStorageCapacity{}},
	VolumeAttachment:      {"volumeattachments", "", true, &storagev1.VolumeAttachment{}},
	PersistentVolume:      {"persistentvolumes", "pv", true, &corev1.PersistentVolume{}},
	PersistentVolumeClaim: {"persistentvolumeclaims", "pvc", false, &corev1.PersistentVolumeClaim{}},
	Service:               {"services", "svc", false, &corev1.Service{}},
	Deployment:            {"deployments", "deploy", false, &appsv1.Deployment{}},
	ReplicaSet:            {"replicasets", "rs", false, &appsv1.ReplicaSet{}},
	StatefulSet:           {"statefulsets", "sts", false, &appsv1.StatefulSet{}},
	DaemonSet:             {"daemonsets", "ds", false, &appsv1.DaemonSet{}},
	ControllerRevision:    {"controllerrevisions", "", false, &appsv1.ControllerRevision{}},
	CronJob:               {"cronjobs", "cj", false, &batchv1.CronJob{}},
	Job:                   {"jobs", "", false, &batchv1.Job{}},
	ReplicationController: {"replicationcontrollers", "rc", false, &corev1.ReplicationController{}},
	PodDisruptionBudget:   {"poddisruptionbudgets", "pdb", false, &policyv1.PodDisruptionBudget{}},
	Pod:                   {"pods", "po", false, &corev1.Pod{}},
	Event:                 {"events", "ev", false, &corev1.Event{}},

	DeviceClass:           {"deviceclasses", "", true, &resourcev1.DeviceClass{}},
	ResourceSlice:         {"resourceslices", "", true, &resourcev1.ResourceSlice{}},
	DeviceTaintRule:       {"devicetaintrules", "", true, &resourcev1.DeviceTaintRule{}},
	ResourceClaimTemplate: {"resourceclaimtemplates", "", false, &resourcev1.ResourceClaimTemplate{}},
	ResourceClaim:         {"resourceclaims", "", false, &resourcev1.ResourceClaim{}},

	NodePool:  {"nodepools", "", true, nil},
	NodeClaim: {"nodeclaims", "", true, nil},

	HorizontalPodAutoscaler: {"horizontalpodautoscalers", "hpa", false, nil},
	ConfigMap:               {"configmaps", "cm", false, nil},
}

// Kinds lists the kinds that Berth holds as their Go types, each before those that refer to it.
var Kinds = []Kind{
	Namespace, PriorityClass, RuntimeClass, LimitRange, ResourceQuota, Node,
	StorageClass, CSIDriver, CSINode, CSIStorageCapacity, VolumeAttachment, PersistentVolume, PersistentVolumeClaim,
	DeviceClass, ResourceSlice, DeviceTaintRule, ResourceClaimTemplate, ResourceClaim,
	Service, Deployment, ReplicaSet, StatefulSet, DaemonSet, ControllerRevision, CronJob, Job, ReplicationController,
	PodDisruptionBudget, Pod, Event,
}

// DeviceKinds are those of [Kinds] that a cluster may not serve, or only in an earlier version.
var DeviceKinds = []Kind{DeviceClass, ResourceSlice, DeviceTaintRule, ResourceClaimTemplate, ResourceClaim}

// Name is the kind without its group.
func (k Kind) Name() string {
	name, _, _ := strings.Cut(string(k), ".")
	return name
}

// GroupKind splits the kind from its group.
func (k Kind) GroupKind() schema.GroupKind { return schema.ParseGroupKind(string(k)) }

// GroupVersionKind adds the version in which Berth reads a kind that it knows.
func (k Kind) GroupVersionKind() schema.GroupVersionKind {
	if k == HorizontalPodAutoscaler {
		return k.GroupKind().WithVersion("v2")
	}
	return k.GroupKind().WithVersion("v1")
}

// Resource is the plural in API paths.
func (k Kind) Resource() string { return cmp.Or(kinds[k].resource, strings.ToLower(k.Name())+"s") }

// ShortName is kubectl's abbreviation, if there is one.
func (k Kind) ShortName() string { return kinds[k].shortName }

// Namespaced reports whether the objects of a kind that Berth knows live in namespaces.
func (k Kind) Namespaced() bool { return !kinds[k].clusterWide }

// Typed reports whether the kind is one of [Kinds].
func (k Kind) Typed() bool { return kinds[k].model != nil }

// Custom reports whether the kind's group is none of Kubernetes' own.
func (k Kind) Custom() bool {
	return !k.Typed() && !scheme.Scheme.IsGroupRegistered(k.GroupKind().Group)
}

// New returns an empty object of a typed kind.
func (k Kind) New() Object {
	return reflect.New(reflect.TypeOf(kinds[k].model).Elem()).Interface().(Object)
}

// KindOf returns an object's kind. A typed object need not have its TypeMeta set, and may be nil.
func KindOf(obj Object) Kind {
	switch obj.(type) {
	case *corev1.Pod:
		return Pod
	case *corev1.Node:
		return Node
	}
	goType := reflect.TypeOf(obj).Elem()
	if kind, typed := typedKinds[goType]; typed {
		return kind
	}
	if kind, builtIn := builtInKinds()[goType]; builtIn {
		return kind
	}
	return Kind(obj.GetObjectKind().GroupVersionKind().GroupKind().String())
}

var typedKinds = func() map[reflect.Type]Kind {
	byType := map[reflect.Type]Kind{}
	for _, kind := range Kinds {
		byType[reflect.TypeOf(kinds[kind].model).Elem()] = kind
	}
	return byType
}()

// builtInKinds is for the other kinds that a sandbox serves.
var builtInKinds = sync.OnceValue(func() map[reflect.Type]Kind {
	byType := map[reflect.Type]Kind{}
	for gvk, goType := range scheme.Scheme.AllKnownTypes() {
		byType[goType] = Kind(gvk.GroupKind().String())
	}
	return byType
})

// KindNamed finds a typed kind by any name that kubectl takes for it: "Deployment", "deploy", "deployments.apps",
// "deployments.v1.apps". After those it looks among others. It is empty if there is none.
func KindNamed(name string, others ...Kind) Kind {
	name, group, _ := strings.Cut(strings.ToLower(name), ".")
	for _, kind := range append(slices.Clip(Kinds), others...) {
		named := name == kind.Resource() || strings.EqualFold(name, kind.Name()) || name != "" && name == kind.ShortName()
		if named && (group == "" || strings.TrimPrefix(group, "v1.") == kind.GroupKind().Group) {
			return kind
		}
	}
	return ""
}

// KindIn returns the kind that a reference means. One that was written by hand may lack its apiVersion.
func KindIn(apiVersion, name string) Kind {
	group, _, grouped := strings.Cut(apiVersion, "/")
	switch {
	case group == "apps" && name == "ReplicaSet": // the usual cases, without building a string
		return ReplicaSet
	case group == "apps" && name == "Deployment":
		return Deployment
	case group == "apps" && name == "DaemonSet":
		return DaemonSet
	case apiVersion == "" || group == "extensions":
		return cmp.Or(KindNamed(name), Kind(name))
	case !grouped:
		return Kind(name)
	}
	return Kind(name + "." + group)
}
