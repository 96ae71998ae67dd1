package snapshot

import (
	"cmp"
	"maps"
	"reflect"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/berth/berth/internal/base/kube"
)

// redact returns a copy of what may leave the cluster of obj, or nil if nothing may.
func (list allowList) redact(obj kube.Object) kube.Object {
	switch o := obj.(type) {
	case *unstructured.Unstructured:
		return redactOther(o)
	case *corev1.Event:
		if !isPlacementReason(o.Reason) && !slices.Contains(troubleReasons, o.Reason) {
			return nil
		}
	}
	kind := kube.KindOf(obj)
	kept := kind.New()
	list.copy(reflect.ValueOf(kept).Elem(), reflect.ValueOf(obj).Elem())
	kept.GetObjectKind().SetGroupVersionKind(kind.GroupVersionKind())
	return kept
}

func (list allowList) copy(to, from reflect.Value) {
	if from.IsZero() {
		return
	}
	switch from.Kind() {
	case reflect.Pointer:
		to.Set(reflect.New(from.Type().Elem()))
		list.copy(to.Elem(), from.Elem())
	case reflect.Slice:
		to.Set(reflect.MakeSlice(from.Type(), from.Len(), from.Len()))
		for i := range from.Len() {
			list.copy(to.Index(i), from.Index(i))
		}
	case reflect.Struct:
		for _, i := range list[from.Type()] {
			list.copy(to.Field(i), from.Field(i))
		}
		// What the allow-list cannot say: some structs are single values, and some fields are kept only in part.
		switch kept := to.Addr().Interface().(type) {
		case *resource.Quantity, *metav1.Time, *metav1.MicroTime, *intstr.IntOrString:
			to.Set(from)
		case *metav1.ObjectMeta:
			kept.Annotations = redactAnnotations(kept.Annotations)
		case *corev1.Event:
			kept.Message = cmp.Or(safeMessage(kept.Reason, kept.Message), "its message is left out of the snapshot")
		case *corev1.PodStatus:
			kept.Message = safeMessage(kept.Reason, kept.Message)
		case *corev1.PodCondition:
			kept.Message = safeMessage(kept.Reason, kept.Message)
		case *appsv1.DeploymentCondition:
			kept.Message = safeMessage(kept.Reason, kept.Message)
		case *corev1.Container:
			kept.VolumeMounts = slices.DeleteFunc(kept.VolumeMounts, func(m corev1.VolumeMount) bool { return len(m.BindMountOptions) == 0 })
		case *corev1.PodSpec:
			// A volume without a source would be read back as an emptyDir.
			kept.Volumes = slices.DeleteFunc(kept.Volumes, func(v corev1.Volume) bool { return v.VolumeSource == corev1.VolumeSource{} })
		}
	default: // no allowed map holds structs, other than quantities and times
		to.Set(from)
	}
}

func redactAnnotations(annotations map[string]string) map[string]string {
	annotations = maps.Clone(annotations)
	maps.DeleteFunc(annotations, func(key, _ string) bool { return !slices.Contains(allowedAnnotations, key) })
	return annotations
}

func redactOther(obj *unstructured.Unstructured) kube.Object {
	paths := allowedOthers[kube.KindOf(obj)]
	if paths == nil {
		return nil
	}
	kept := &unstructured.Unstructured{Object: map[string]any{}}
	identity := []string{"apiVersion", "kind", "metadata.name", "metadata.uid", "metadata.labels", "metadata.creationTimestamp", "metadata.deletionTimestamp"}
	for _, path := range slices.Concat(identity, paths) {
		fields := strings.Split(path, ".")
		if value, found, _ := unstructured.NestedFieldNoCopy(obj.Object, fields...); found {
			_ = unstructured.SetNestedField(kept.Object, value, fields...) // kept has only maps on the way
		}
	}
	return kept
}
