package api

import (
	"reflect"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/entry/sandbox/columns"
	"github.com/berth/berth/internal/simulation"
)

// resource is a kind as it is served in one version.
type resource struct {
	schema.GroupVersionKind
	plural, singular       string
	shortNames, categories []string
	namespaced             bool
	// goType is nil for a kind that is held as unstructured.
	goType reflect.Type
	// hasStatus is set if the status is written apart from the rest.
	hasStatus bool
	// review marks a kind that is answered and not stored.
	review bool

	// schema and columns are those of a custom resource.
	schema  map[string]any
	columns []columns.Custom
}

func newResource(gvk schema.GroupVersionKind, namespaced bool) *resource {
	plural, singular := meta.UnsafeGuessKindToResource(gvk)
	return &resource{GroupVersionKind: gvk, plural: plural.Resource, singular: singular.Resource, namespaced: namespaced}
}

func (r *resource) storeKind() kube.Kind {
	if r.mirrorsEvents() {
		return kube.Event
	}
	return kube.Kind(r.GroupKind().String())
}

func (r *resource) groupResource() schema.GroupResource {
	return schema.GroupResource{Group: r.Group, Resource: r.plural}
}

// path is where the resource's version is served, as in "apis/apps/v1".
func (r *resource) path() string {
	if r.Group == "" {
		return "api/" + r.Version
	}
	return "apis/" + r.Group + "/" + r.Version
}

func (r *resource) scalable() bool {
	return slices.Contains([]kube.Kind{kube.Deployment, kube.ReplicaSet, kube.StatefulSet, kube.ReplicationController}, r.storeKind())
}

func (r *resource) newObject() kube.Object {
	if r.goType != nil {
		return reflect.New(r.goType).Interface().(kube.Object)
	}
	obj := &unstructured.Unstructured{}
	obj.SetGroupVersionKind(r.GroupVersionKind)
	return obj
}

func (r *resource) newList() runtime.Object {
	gvk := r.GroupVersion().WithKind(r.Kind + "List")
	if r.goType != nil {
		list, _ := scheme.Scheme.New(gvk)
		return list
	}
	list := &unstructured.UnstructuredList{}
	list.SetGroupVersionKind(gvk)
	return list
}

// present returns a stored object as this version shows it. It is a copy, because encoders write to what they are given.
func (r *resource) present(obj kube.Object) kube.Object {
	if u, is := obj.(*unstructured.Unstructured); is {
		u = u.DeepCopy()
		u.SetGroupVersionKind(r.GroupVersionKind)
		return u
	}
	if r.mirrorsEvents() {
		return newerEvent(obj.(*corev1.Event))
	}
	shallow := r.newObject()
	reflect.ValueOf(shallow).Elem().Set(reflect.ValueOf(obj).Elem())
	return shallow
}

// catalog is all that is served while there are these definitions.
type catalog struct {
	definitions []kube.Object
	resources   []*resource
}

// resources returns what is served now.
func (s *server) resources() []*resource {
	var definitions []kube.Object
	s.cluster.Read(func(sim *simulation.Cluster) { definitions = slices.Collect(sim.List(definitionKind, "")) })
	if known := s.catalog.Load(); known != nil && slices.Equal(known.definitions, definitions) {
		return known.resources
	}
	resources := slices.Clone(builtInResources())
	for _, obj := range definitions {
		if d, err := readDefinition(obj); err == nil {
			resources = append(resources, d.resources()...)
		}
	}
	for _, r := range s.undefined {
		if !slices.ContainsFunc(resources, func(other *resource) bool { return other.GroupKind() == r.GroupKind() }) {
			resources = append(resources, r)
		}
	}
	s.catalog.Store(&catalog{definitions, resources})
	return resources
}

// undefinedResources makes up resources for the objects of a dump, which seldom has their definitions.
func undefinedResources(objects []*unstructured.Unstructured) (resources []*resource) {
	seen := map[schema.GroupKind]bool{}
	for _, obj := range objects {
		if gvk := obj.GroupVersionKind(); !seen[gvk.GroupKind()] {
			seen[gvk.GroupKind()] = true
			resources = append(resources, newResource(gvk, obj.GetNamespace() != ""))
		}
	}
	return resources
}

// Typed returns an object of a dump as its Go type, if its kind is served as one.
func Typed(obj *unstructured.Unstructured) (kube.Object, error) {
	for _, r := range builtInResources() {
		if r.goType != nil && r.GroupKind() == obj.GroupVersionKind().GroupKind() {
			typed := r.newObject()
			err := runtime.DefaultUnstructuredConverter.FromUnstructured(obj.Object, typed)
			typed.GetObjectKind().SetGroupVersionKind(schema.GroupVersionKind{})
			return typed, err
		}
	}
	return obj, nil
}
