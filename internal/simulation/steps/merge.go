package steps

import (
	"cmp"
	"encoding/json"
	"slices"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/strategicpatch"

	"github.com/berth/berth/internal/base/fact"
	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/cluster/admission"
	"github.com/berth/berth/internal/cluster/workload"
)

// applied returns what applying a manifest makes of an existing object. With a record of the last apply, that is
// kubectl's three-way merge. Without one, some other tool has put the object there, and is likely to do so again.
func applied(p *Player, old, manifest kube.Object, written []byte) (kube.Object, error) {
	key, original := kube.KeyOf(old), old.GetAnnotations()[corev1.LastAppliedConfigAnnotation]
	if !key.Kind.Typed() {
		return replaced(old, manifest), nil
	}
	merged, err := threeWay(old, manifest, []byte(original), written)
	if original != "" {
		return merged, err
	}
	obj := replaced(old, manifest)
	if _, isWorkload := workload.Of(obj); isWorkload && err == nil {
		admission.Default(obj)
		admission.Default(merged)
		if !equality.Semantic.DeepEqual(fieldOf(obj, "Spec").Interface(), fieldOf(merged, "Spec").Interface()) {
			p.Notes.Caveat(fact.NoLastApplied, key.Path(), "No last-applied-configuration was read for %s, so the fields that its manifest leaves out "+
				"are removed, as Helm or a server-side apply would. A plain kubectl apply would keep them, unless it had set them itself.", key.Path())
		}
	}
	return withLastApplied(obj, written), nil
}

func withLastApplied(obj kube.Object, written []byte) kube.Object {
	obj.SetAnnotations(labels.Merge(obj.GetAnnotations(), labels.Set{corev1.LastAppliedConfigAnnotation: string(written)}))
	return obj
}

func threeWay(old, manifest kube.Object, original, written []byte) (kube.Object, error) {
	modified := &unstructured.Unstructured{}
	if err := json.Unmarshal(written, &modified.Object); err != nil {
		return nil, err
	}
	modified.SetNamespace(manifest.GetNamespace())
	withLastApplied(modified, written)
	obj, current := kube.KindOf(old).New(), []byte(kube.JSON(old))
	schema, _ := strategicpatch.NewPatchMetaFromStruct(obj) // it is a struct
	changes, err := strategicpatch.CreateThreeWayMergePatch(original, []byte(kube.JSON(modified.Object)), current, schema, true)
	if err != nil {
		return nil, err
	}
	result, err := strategicpatch.StrategicMergePatchUsingLookupPatchMeta(current, changes, schema)
	if err != nil {
		return nil, err
	}
	return obj, json.Unmarshal(result, obj)
}

// replaced has the manifest's spec replace the old one, but for what a server or kubectl itself is known to have put there.
func replaced(old, manifest kube.Object) kube.Object {
	obj := manifest
	switch o := old.DeepCopyObject().(type) {
	case *corev1.Pod:
		written := manifest.(*corev1.Pod)
		o.Spec.SchedulingGates = written.Spec.SchedulingGates
		for _, toleration := range written.Spec.Tolerations {
			o.Spec.Tolerations = append(slices.DeleteFunc(o.Spec.Tolerations, func(t corev1.Toleration) bool { return t.MatchToleration(&toleration) }), toleration)
		}
		obj = o
	case *corev1.Node:
		if written := manifest.(*corev1.Node); written.Spec.Taints != nil {
			o.Spec.Taints = written.Spec.Taints
		}
		obj = o
	case *batchv1.Job:
		written := manifest.(*batchv1.Job)
		o.Spec.Parallelism, o.Spec.Suspend = cmp.Or(written.Spec.Parallelism, o.Spec.Parallelism), written.Spec.Suspend
		obj = o
	case *corev1.PersistentVolumeClaim, *corev1.PersistentVolume:
		obj = o.(kube.Object)
	}
	obj.SetLabels(labels.Merge(old.GetLabels(), manifest.GetLabels()))
	obj.SetAnnotations(labels.Merge(old.GetAnnotations(), manifest.GetAnnotations()))
	obj.SetOwnerReferences(old.GetOwnerReferences())
	obj.SetFinalizers(old.GetFinalizers())
	if field := workload.ReplicasField(obj); field != nil && *field == nil {
		*field = *workload.ReplicasField(old)
	}
	if before, isWorkload := workload.Of(old); isWorkload && before.Template.Annotations[workload.RestartedAtAnnotation] != "" {
		if after, _ := workload.Of(obj); after.Template.Annotations[workload.RestartedAtAnnotation] == "" {
			metav1.SetMetaDataAnnotation(&after.Template.ObjectMeta, workload.RestartedAtAnnotation, before.Template.Annotations[workload.RestartedAtAnnotation])
		}
	}
	return obj
}
