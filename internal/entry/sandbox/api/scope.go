package api

import (
	"fmt"
	"maps"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer/versioning"
	"k8s.io/apimachinery/pkg/util/managedfields"
	"k8s.io/apiserver/pkg/endpoints/handlers"
	"k8s.io/client-go/applyconfigurations"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
	"sigs.k8s.io/structured-merge-diff/v6/typed"

	"github.com/berth/berth/internal/cluster/admission"
)

// scope tells the library's handlers about a resource, or about a subresource whose body is of the given kind.
func (st *storage) scope(subresource string, kind schema.GroupVersionKind) (*handlers.RequestScope, error) {
	types := kinds{scheme.Scheme, st.goType != nil}
	scope := &handlers.RequestScope{
		Namer:      handlers.ContextBasedNaming{Namer: meta.NewAccessor(), ClusterScoped: !st.namespaced},
		Serializer: types, ParameterCodec: scheme.ParameterCodec,
		Creater: types, Convertor: types, UnsafeConvertor: types, Defaulter: types, Typer: types, TableConvertor: st, //nolint:misspell // the library's name
		Resource: st.GroupVersion().WithResource(st.plural), Subresource: subresource, Kind: kind,
		HubGroupVersion: kind.GroupVersion(), MetaGroupVersion: metav1.SchemeGroupVersion, MaxRequestBodyBytes: maxBodyBytes,
		EquivalentResourceMapper: runtime.NewEquivalentResourceRegistry(),
	}
	own := kind == st.GroupVersionKind
	if !own {
		scope.TableConvertor = nil
	}
	// Nobody comes to own the half of an object that this request cannot write.
	var ignored map[fieldpath.APIVersion]fieldpath.Filter
	if own && st.hasStatus {
		half := "status"
		if subresource == "status" {
			half = "spec"
		}
		ignored = fieldpath.NewExcludeFilterSetMap(map[fieldpath.APIVersion]*fieldpath.Set{
			fieldpath.APIVersion(kind.GroupVersion().String()): fieldpath.NewSet(fieldpath.MakePathOrDie(half)),
		})
	}
	converter, newManager := managedfields.NewDeducedTypeConverter(), managedfields.NewDefaultCRDFieldManager
	if own && st.goType != nil && !st.review {
		converter, newManager = lazyConverter{}, managedfields.NewDefaultFieldManager
	}
	var err error
	scope.FieldManager, err = newManager(converter, types, types, types, kind, kind.GroupVersion(), subresource, ignored)
	return scope, err
}

// lazyConverter puts off reading the built-in kinds' merge rules, which takes a tenth of a second, until the first write.
type lazyConverter struct{}

var builtInConverter = sync.OnceValue(func() managedfields.TypeConverter { return applyconfigurations.NewTypeConverter(scheme.Scheme) })

func (lazyConverter) ObjectToTyped(obj runtime.Object, options ...typed.ValidationOptions) (*typed.TypedValue, error) {
	return builtInConverter().ObjectToTyped(obj, options...)
}

func (lazyConverter) TypedToObject(value *typed.TypedValue) (runtime.Object, error) {
	return builtInConverter().TypedToObject(value)
}

// kinds is client-go's scheme with a server's defaults, and with unstructured objects for the kinds that it lacks.
// Objects are held in the version in which they are served, so to convert one is at most to relabel it.
type kinds struct {
	*runtime.Scheme
	typed bool
}

func (k kinds) New(gvk schema.GroupVersionKind) (runtime.Object, error) {
	if k.typed {
		return k.Scheme.New(gvk)
	}
	obj := &unstructured.Unstructured{}
	obj.SetGroupVersionKind(gvk)
	return obj, nil
}

func (kinds) Default(obj runtime.Object) { admission.Default(obj) }

func (k kinds) ConvertToVersion(in runtime.Object, target runtime.GroupVersioner) (runtime.Object, error) {
	switch obj := in.(type) {
	case *metav1.WatchEvent, *unstructured.UnstructuredList:
		return in, nil
	case *unstructured.Unstructured:
		if !k.typed {
			obj = &unstructured.Unstructured{Object: maps.Clone(obj.Object)}
			if gvk, known := target.KindForGroupVersionKinds([]schema.GroupVersionKind{obj.GroupVersionKind()}); known {
				obj.SetGroupVersionKind(gvk)
			}
			return obj, nil
		}
	}
	return k.UnsafeConvertToVersion(in, target)
}

func (kinds) ConvertFieldLabel(gvk schema.GroupVersionKind, label, value string) (string, string, error) {
	if fieldReader(gvk.GroupKind().String(), label) == nil {
		return "", "", fmt.Errorf("field label not supported: %s", label)
	}
	return label, value, nil
}

func (k kinds) SupportedMediaTypes() []runtime.SerializerInfo {
	return slices.DeleteFunc(slices.Clone(scheme.Codecs.SupportedMediaTypes()), func(info runtime.SerializerInfo) bool {
		return !k.typed && !info.EncodesAsText
	})
}

func (k kinds) EncoderForVersion(encoder runtime.Encoder, version runtime.GroupVersioner) runtime.Encoder {
	return versioning.NewCodec(encoder, nil, k, k, k, nil, version, nil, k.Name())
}

func (k kinds) DecoderToVersion(decoder runtime.Decoder, version runtime.GroupVersioner) runtime.Decoder {
	return versioning.NewCodec(nil, decoder, k, k, k, k, nil, version, k.Name())
}
