package admission

import (
	"cmp"
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	resourcev1 "k8s.io/api/resource/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"github.com/berth/berth/internal/base/kube"
)

// AdmitChange is [Chain.Admit] for the next version of a stored object, which it may change in place. It refuses
// changes to what is immutable. A fault that the object had before, as one from a dump may, is let pass.
func (c *Chain) AdmitChange(old, next kube.Object) error {
	Default(next)
	c.dropDisabled(next)
	var v validator
	spec := field.NewPath("spec")
	switch o := next.(type) {
	case *corev1.Pod:
		if err := c.readmitPod(old.(*corev1.Pod), o); err != nil {
			return forbidden(o, err)
		}
		v.podChange(&old.(*corev1.Pod).Spec, &o.Spec, spec)
	case *batchv1.Job:
		v.jobChange(old.(*batchv1.Job), o, spec)
	case *appsv1.StatefulSet:
		if was := &old.(*appsv1.StatefulSet).Spec; was.ServiceName != o.Spec.ServiceName || was.PodManagementPolicy != o.Spec.PodManagementPolicy ||
			!same(was.VolumeClaimTemplates, o.Spec.VolumeClaimTemplates) {
			v.add(field.Forbidden(spec, "updates to statefulset spec for fields other than 'replicas', 'ordinals', 'template', 'updateStrategy', "+
				"'revisionHistoryLimit', 'persistentVolumeClaimRetentionPolicy' and 'minReadySeconds' are forbidden"))
		}
	case *corev1.PersistentVolumeClaim:
		v.claimChange(old.(*corev1.PersistentVolumeClaim).Spec, o.Spec, spec)
	case *corev1.PersistentVolume:
		if was := old.(*corev1.PersistentVolume).Spec.NodeAffinity; was != nil {
			v.immutable(was, o.Spec.NodeAffinity, field.NewPath("nodeAffinity"))
		}
	case *storagev1.StorageClass:
		v.immutable(old.(*storagev1.StorageClass).Provisioner, o.Provisioner, field.NewPath("provisioner"))
		v.immutable(old.(*storagev1.StorageClass).VolumeBindingMode, o.VolumeBindingMode, field.NewPath("volumeBindingMode"))
	case *schedulingv1.PriorityClass:
		if old.(*schedulingv1.PriorityClass).Value != o.Value {
			v.add(field.Forbidden(field.NewPath("value"), "may not be changed in an update."))
		}
		v.immutable(old.(*schedulingv1.PriorityClass).PreemptionPolicy, o.PreemptionPolicy, field.NewPath("preemptionPolicy"))
	case *resourcev1.ResourceClaim:
		v.immutable(old.(*resourcev1.ResourceClaim).Spec, o.Spec, spec)
	case *resourcev1.ResourceClaimTemplate:
		v.immutable(old.(*resourcev1.ResourceClaimTemplate).Spec, o.Spec, spec)
	case *unstructured.Unstructured:
		_, wasStatic, _ := unstructured.NestedFieldNoCopy(old.(*unstructured.Unstructured).Object, "spec", "replicas")
		if _, static, _ := unstructured.NestedFieldNoCopy(o.Object, "spec", "replicas"); kube.KindOf(o) == kube.NodePool && static != wasStatic {
			v.add(field.Forbidden(spec.Child("replicas"), "a NodePool cannot change between static and dynamic"))
		}
	case *nodev1.RuntimeClass:
		v.immutable(old.(*nodev1.RuntimeClass).Handler, o.Handler, field.NewPath("handler"))
	}
	if err := c.validateUpdate(old, next); err != nil {
		if before := c.Validate(old); before == nil || before.Error() != err.Error() {
			return err
		}
	}
	return v.result(next)
}

func same(a, b any) bool { return equality.Semantic.DeepEqual(a, b) }

func (v *validator) immutable(old, next any, path *field.Path) {
	v.add(apivalidation.ValidateImmutableField(next, old, path)...)
}

// readmitPod puts back what admission gave a pod, which a manifest that is applied again leaves out.
func (c *Chain) readmitPod(old, pod *corev1.Pod) error {
	pod.Spec.Priority = cmp.Or(pod.Spec.Priority, old.Spec.Priority)
	pod.Spec.PreemptionPolicy = cmp.Or(pod.Spec.PreemptionPolicy, old.Spec.PreemptionPolicy)
	if same(old.Spec.Tolerations, pod.Spec.Tolerations) {
		return nil
	}
	addDefaultTolerations(&pod.Spec)
	if !c.isOn(PodTolerationRestriction, pod) {
		return nil
	}
	if qosClass(&pod.Spec) != corev1.PodQOSBestEffort {
		pod.Spec.Tolerations = mergeTolerations(pod.Spec.Tolerations, []corev1.Toleration{memoryPressure})
	}
	return c.checkAllowedTolerations(pod)
}

func (v *validator) podChange(old, next *corev1.PodSpec, path *field.Path) {
	for _, was := range old.Tolerations {
		if !slices.ContainsFunc(next.Tolerations, func(t corev1.Toleration) bool { return t.MatchToleration(&was) }) {
			v.add(field.Forbidden(path.Child("tolerations"), "existing toleration can not be modified except its tolerationSeconds"))
			break
		}
	}
	for i, gate := range next.SchedulingGates {
		if !slices.Contains(old.SchedulingGates, gate) {
			v.add(field.Forbidden(path.Child("schedulingGates").Index(i).Child("name"), "only deletion is allowed, but found new scheduling gate '"+gate.Name+"'"))
		}
	}
	// What may change is taken back on a copy, which must then be the same.
	rest := next.DeepCopy()
	rest.Tolerations, rest.SchedulingGates, rest.ActiveDeadlineSeconds = old.Tolerations, old.SchedulingGates, old.ActiveDeadlineSeconds
	for i := range min(len(rest.Containers), len(old.Containers)) {
		rest.Containers[i].Image = old.Containers[i].Image
	}
	for i := range min(len(rest.InitContainers), len(old.InitContainers)) {
		rest.InitContainers[i].Image = old.InitContainers[i].Image
	}
	if len(old.SchedulingGates) > 0 {
		v.onlyNarrowed(old, next, path)
		takeBackNodeChoice(rest, old)
	}
	if !same(rest, old) {
		v.add(field.Forbidden(path, "pod updates may not change fields other than `spec.containers[*].image`,`spec.initContainers[*].image`,"+
			"`spec.activeDeadlineSeconds`,`spec.tolerations` (only additions to existing tolerations),"+
			"`spec.terminationGracePeriodSeconds` (allow it to be set to 1 if it was previously negative)"))
	}
}

// onlyNarrowed lets a gated pod rule out more nodes, and no fewer.
func (v *validator) onlyNarrowed(old, next *corev1.PodSpec, path *field.Path) {
	if !maps.Equal(withMissing(maps.Clone(old.NodeSelector), next.NodeSelector), next.NodeSelector) {
		v.add(field.Invalid(path.Child("nodeSelector"), next.NodeSelector, "only additions to spec.nodeSelector are allowed (no mutations or deletions)"))
	}
	before, after := kube.RequiredNodeTerms(old), kube.RequiredNodeTerms(next)
	if len(before) > 0 && !slices.EqualFunc(before, after, func(a, b corev1.NodeSelectorTerm) bool {
		return beginsWith(b.MatchExpressions, a.MatchExpressions) && beginsWith(b.MatchFields, a.MatchFields)
	}) {
		v.add(field.Invalid(path.Child("affinity", "nodeAffinity", "requiredDuringSchedulingIgnoredDuringExecution", "nodeSelectorTerms"),
			after, "only additions are allowed (no mutations or deletions)"))
	}
}

func beginsWith(list, start []corev1.NodeSelectorRequirement) bool {
	return len(list) >= len(start) && same(list[:len(start)], start)
}

func takeBackNodeChoice(spec, old *corev1.PodSpec) {
	spec.NodeSelector = old.NodeSelector
	affinity, before := ptr.Deref(spec.Affinity, corev1.Affinity{}), ptr.Deref(old.Affinity, corev1.Affinity{})
	if affinity.NodeAffinity = before.NodeAffinity; same(affinity, before) {
		spec.Affinity = old.Affinity
	}
}

// jobChange lets a Job that is suspended and has never run change where its pods go.
func (v *validator) jobChange(old, next *batchv1.Job, path *field.Path) {
	v.immutable(old.Spec.Selector, next.Spec.Selector, path.Child("selector"))
	was, rest := &old.Spec.Template, next.Spec.Template.DeepCopy()
	if ptr.Deref(old.Spec.Suspend, false) && old.Status.StartTime == nil {
		takeBackNodeChoice(&rest.Spec, &was.Spec)
		rest.Labels, rest.Annotations, rest.Spec.Tolerations, rest.Spec.SchedulingGates = was.Labels, was.Annotations, was.Spec.Tolerations, was.Spec.SchedulingGates
	}
	if !same(was, rest) {
		v.add(field.Invalid(path.Child("template"), field.OmitValueType{}, apivalidation.FieldImmutableErrorMsg))
	}
}

func (v *validator) claimChange(old, next corev1.PersistentVolumeClaimSpec, path *field.Path) {
	next.Resources, next.VolumeAttributesClassName = old.Resources, old.VolumeAttributesClassName
	old.VolumeName, old.StorageClassName = cmp.Or(old.VolumeName, next.VolumeName), cmp.Or(old.StorageClassName, next.StorageClassName)
	if !same(old, next) {
		v.add(field.Forbidden(path, "spec is immutable after creation except resources.requests and volumeAttributesClassName for bound claims"))
	}
}
