package kube

import (
	"cmp"
	"log/slog"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// Object is an API object, typed or unstructured.
type Object interface {
	metav1.Object
	runtime.Object
}

// Key identifies an object.
type Key struct {
	Kind            Kind
	Namespace, Name string
}

// KeyOf returns an object's key. One that has only a generateName goes by that.
func KeyOf(obj Object) Key {
	key := Key{KindOf(obj), obj.GetNamespace(), obj.GetName()}
	if key.Name == "" {
		key.Name = obj.GetGenerateName()
	}
	return key
}

// NodeKey returns the key of the node of that name.
func NodeKey(name string) Key { return Key{Kind: Node, Name: name} }

// OwnerKey returns the key that a reference from an object in this namespace stands for.
func OwnerKey(namespace string, ref *metav1.OwnerReference) Key {
	return Key{KindIn(ref.APIVersion, ref.Kind), namespace, ref.Name}
}

// ControllerOf returns the key of the object that directly controls this one, if any does.
func ControllerOf(obj metav1.Object) (Key, bool) {
	if ref := metav1.GetControllerOfNoCopy(obj); ref != nil {
		return OwnerKey(obj.GetNamespace(), ref), true
	}
	return Key{}, false
}

// RefersTo reports whether a reference is to this object, and not to an earlier one of its name. Where a dump has left
// out the UIDs, the name will do.
func RefersTo(ref *metav1.OwnerReference, owner metav1.Object) bool {
	return ref.Name == owner.GetName() && (ref.UID == "" || owner.GetUID() == "" || ref.UID == owner.GetUID())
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

// String gives "shop/api", or the name alone.
func (k Key) String() string { return k.inNamespace(k.Name) }

// Type is the kind as kubectl takes it: "deployment". A custom kind that has a built-in one's name keeps its group.
func (k Key) Type() string {
	if !k.Kind.Typed() && KindNamed(k.Kind.Name()) != "" {
		return strings.ToLower(string(k.Kind))
	}
	return strings.ToLower(k.Kind.Name())
}

// TypeAndName gives "deployment/api".
func (k Key) TypeAndName() string { return k.Type() + "/" + k.Name }

// Path gives "shop/deployment/api".
func (k Key) Path() string { return k.inNamespace(k.TypeAndName()) }

// Describe gives "Deployment shop/api".
func (k Key) Describe() string { return k.Kind.Name() + " " + k.String() }

// LogValue keeps a key readable in a log that is written as JSON.
func (k Key) LogValue() slog.Value { return slog.StringValue(k.String()) }

func (k Key) inNamespace(name string) string {
	if k.Namespace == "" {
		return name
	}
	return k.Namespace + "/" + name
}
