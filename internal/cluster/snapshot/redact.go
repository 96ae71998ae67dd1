package snapshot

import (
	"cmp"
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/cluster/autoscaling"
	"github.com/berth/berth/internal/cluster/workload"
)

// Redact returns a copy of an object with only the fields that a snapshot of some version has, or nil if it would not have it.
func Redact(obj kube.Object, version int) kube.Object { return newRedactor(version).redact(obj) }

// redactor writes one version of the format.
type redactor struct {
	fields  allowList
	version int
}

func newRedactor(version int) redactor { return redactor{newAllowList(version), version} }

// redact returns a copy of what may leave the cluster of obj, or nil if nothing may.
func (list redactor) redact(obj kube.Object) kube.Object {
	switch o := obj.(type) {
	case *unstructured.Unstructured:
		return list.redactOther(o)
	case *corev1.Event:
		if !isPlacementReason(o.Reason) && !slices.Contains(troubleReasons, o.Reason) {
			return nil
		}
	}
	kind := kube.KindOf(obj)
	kept := kind.New()
	list.copy(reflect.ValueOf(kept).Elem(), reflect.ValueOf(obj).Elem())
	kept.GetObjectKind().SetGroupVersionKind(kind.GroupVersionKind())
	if revision, is := obj.(*appsv1.ControllerRevision); is {
		template := workload.RevisionTemplate(revision)
		if template == nil {
			return nil
		}
		kept.(*appsv1.ControllerRevision).Data = workload.RevisionData(list.redactTemplate(template))
	}
	if applied := list.redactLastApplied(obj); applied != "" {
		kept.SetAnnotations(labels.Merge(kept.GetAnnotations(), labels.Set{corev1.LastAppliedConfigAnnotation: applied}))
	}
	return kept
}

func (list redactor) redactTemplate(template *corev1.PodTemplateSpec) *corev1.PodTemplateSpec {
	kept := &corev1.PodTemplateSpec{}
	list.copy(reflect.ValueOf(kept).Elem(), reflect.ValueOf(template).Elem())
	return kept
}

// redactLastApplied keeps what is allowed of the manifest that kubectl last applied, by which the next apply removes fields.
func (list redactor) redactLastApplied(obj kube.Object) string {
	text, manifest := []byte(obj.GetAnnotations()[corev1.LastAppliedConfigAnnotation]), kube.KindOf(obj).New()
	var written any
	if json.Unmarshal(text, manifest) != nil || json.Unmarshal(text, &written) != nil {
		return ""
	}
	kept := kube.KindOf(obj).New()
	list.copy(reflect.ValueOf(kept).Elem(), reflect.ValueOf(manifest).Elem())
	fields, _ := runtime.DefaultUnstructuredConverter.ToUnstructured(kept) // API types always convert
	keepWritten(fields, written)
	return kube.JSON(fields)
}

// keepWritten takes out the empty fields that a Go type has, and its manifest had not.
func keepWritten(value, written any) {
	switch v := value.(type) {
	case map[string]any:
		fields, _ := written.(map[string]any)
		for key := range v {
			if keepWritten(v[key], fields[key]); fields[key] == nil {
				delete(v, key)
			}
		}
	case []any:
		if items, _ := written.([]any); len(items) == len(v) {
			for i := range v {
				keepWritten(v[i], items[i])
			}
		}
	}
}

func (list redactor) copy(to, from reflect.Value) {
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
		for _, i := range list.fields[from.Type()] {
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
		case *corev1.HostPathVolumeSource:
			kept.Path = "/hidden"
		case *corev1.Container:
			if list.version >= 2 {
				kept.Args, _ = autoscaling.FlagsOf(new(from.Interface().(corev1.Container)))
			}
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

func (list redactor) redactOther(obj *unstructured.Unstructured) kube.Object {
	paths := allowedOthers[kube.KindOf(obj)]
	if list.version >= 2 {
		paths = slices.Concat(paths, othersSinceVersion2[kube.KindOf(obj)])
	}
	if deployment := workload.AsDeployment(obj); deployment != nil {
		return list.redactCustomWorkload(obj, deployment)
	} else if paths == nil || kube.KindOf(obj) == kube.ConfigMap && kube.KeyOf(obj) != autoscaling.StatusKey {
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
	if annotations := redactAnnotations(obj.GetAnnotations()); len(annotations) > 0 && list.version >= 2 {
		kept.SetAnnotations(annotations)
	}
	// A provider's messages name accounts and subnets.
	if conditions, found, _ := unstructured.NestedSlice(kept.Object, "status", "conditions"); found {
		for _, condition := range conditions {
			fields, _ := condition.(map[string]any)
			delete(fields, "message")
		}
		_ = unstructured.SetNestedSlice(kept.Object, conditions, "status", "conditions")
	}
	if text, found, _ := unstructured.NestedString(kept.Object, "data", "status"); found {
		_ = unstructured.SetNestedField(kept.Object, kube.JSON(autoscaling.ReadStatus(text)), "data", "status")
	}
	return kept
}

func (list redactor) redactCustomWorkload(obj *unstructured.Unstructured, like *appsv1.Deployment) kube.Object {
	like.Spec.Strategy, like.Status = appsv1.DeploymentStrategy{}, appsv1.DeploymentStatus{}
	fields, _ := runtime.DefaultUnstructuredConverter.ToUnstructured(list.redact(like)) // API types always convert
	kept := &unstructured.Unstructured{Object: fields}
	kept.SetGroupVersionKind(obj.GroupVersionKind())
	unstructured.RemoveNestedField(fields, "spec", "strategy")
	unstructured.RemoveNestedField(fields, "status")
	return kept
}
