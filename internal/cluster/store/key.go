package store

import (
	"cmp"
	"reflect"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/berth/berth/internal/cluster/inventory"
)

// Object is an API object, typed or unstructured.
type Object = inventory.Object

// Kind is a kind with its API group, as in "Deployment.apps".
type Kind string

// The kinds that the controllers act on.
const (
	Pod                   Kind = "Pod"
	Node                  Kind = "Node"
	Namespace             Kind = "Namespace"
	Claim                 Kind = "PersistentVolumeClaim"
	Volume                Kind = "PersistentVolume"
	Quota                 Kind = "ResourceQuota"
	ReplicationController Kind = "ReplicationController"
	Deployment            Kind = "Deployment.apps"
	ReplicaSet            Kind = "ReplicaSet.apps"
	StatefulSet           Kind = "StatefulSet.apps"
	DaemonSet             Kind = "DaemonSet.apps"
	Job                   Kind = "Job.batch"
	CronJob               Kind = "CronJob.batch"
	Budget                Kind = "PodDisruptionBudget.policy"
	StorageClass          Kind = "StorageClass.storage.k8s.io"
)

// KindFor returns the store's name for one of the inventory's kinds.
func KindFor(kind *inventory.Kind) Kind { return Kind(kind.GroupKind().String()) }

// GroupKind splits the kind from its group.
func (k Kind) GroupKind() schema.GroupKind { return schema.ParseGroupKind(string(k)) }

// Key identifies an object.
type Key struct {
	Kind            Kind
	Namespace, Name string
}

// KeyOf returns an object's key.
func KeyOf(obj Object) Key { return Key{KindOf(obj), obj.GetNamespace(), obj.GetName()} }

// NodeKey returns the key of the node of that name.
func NodeKey(name string) Key { return Key{Kind: Node, Name: name} }

// OwnerKey returns the key that a reference from an object in this namespace stands for.
func OwnerKey(namespace string, ref *metav1.OwnerReference) Key {
	group, _, grouped := strings.Cut(ref.APIVersion, "/")
	switch {
	case !grouped:
		return Key{Kind(ref.Kind), namespace, ref.Name}
	case group == "apps" && ref.Kind == "ReplicaSet": // the usual case, without building a string
		return Key{ReplicaSet, namespace, ref.Name}
	}
	return Key{Kind(ref.Kind + "." + group), namespace, ref.Name}
}

// Compare orders keys by kind, namespace and name.
func (k Key) Compare(other Key) int {
	if k.Kind != other.Kind {
		return cmp.Compare(k.Kind, other.Kind)
	}
	if k.Namespace != other.Namespace {
		return strings.Compare(k.Namespace, other.Namespace)
	}
	return strings.Compare(k.Name, other.Name)
}

// String returns "namespace/name", or the name alone.
func (k Key) String() string {
	if k.Namespace == "" {
		return k.Name
	}
	return k.Namespace + "/" + k.Name
}

// KindOf returns an object's kind. A typed object need not have its TypeMeta set, and may be nil.
func KindOf(obj Object) Kind {
	switch obj.(type) {
	case *corev1.Pod:
		return Pod
	case *corev1.Node:
		return Node
	}
	if kind, builtIn := builtInKinds()[reflect.TypeOf(obj).Elem()]; builtIn {
		return kind
	}
	return Kind(obj.GetObjectKind().GroupVersionKind().GroupKind().String())
}

var builtInKinds = sync.OnceValue(func() map[reflect.Type]Kind {
	kinds := map[reflect.Type]Kind{}
	for gvk, goType := range scheme.Scheme.AllKnownTypes() {
		kinds[goType] = Kind(gvk.GroupKind().String())
	}
	return kinds
})
