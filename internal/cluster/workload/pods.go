package workload

import (
	"cmp"
	"encoding/json"
	"fmt"
	"hash/fnv"
	"slices"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/rand"

	"github.com/berth/berth/internal/base/kube"
)

// NewPod returns a copy of the template as a pod that w controls. Like all that this package makes, it is not
// admitted yet.
func (w Workload) NewPod(name string) *corev1.Pod {
	template := w.Template.DeepCopy()
	return &corev1.Pod{
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Pod"},
		ObjectMeta: metav1.ObjectMeta{
			Name: name, GenerateName: w.Name + "-", Namespace: w.Namespace,
			Labels: template.Labels, Annotations: template.Annotations, Finalizers: template.Finalizers,
			OwnerReferences: ControlledBy(w.Object),
		},
		Spec: template.Spec,
	}
}

// Sample returns the first pod that w would make, with what its controller would make for it: a Deployment's
// ReplicaSet, a StatefulSet's claims. A DaemonSet's pod is tied to no node.
func (w Workload) Sample() (*corev1.Pod, []kube.Object) {
	switch o := w.Object.(type) {
	case *appsv1.Deployment:
		set := NewReplicaSet(o)
		owner, _ := Of(set)
		pod, _ := owner.Sample()
		return pod, []kube.Object{set}
	case *appsv1.StatefulSet:
		pod, claims := StatefulPod(o, FirstOrdinal(o))
		var made []kube.Object
		for _, claim := range claims {
			made = append(made, claim)
		}
		return pod, made
	case *appsv1.DaemonSet:
		return DaemonPod(o, w.sampleName(), ""), nil
	}
	return w.NewPod(w.sampleName()), nil
}

func (w Workload) sampleName() string { return strings.TrimSuffix(w.Name, "-") + "-xxxxx" }

// TemplateHash tells revisions of a template apart. It is not the hash that Kubernetes would give.
func TemplateHash(template *corev1.PodTemplateSpec) string {
	hash := fnv.New32a()
	_ = json.NewEncoder(hash).Encode(template) // API types always encode
	return rand.SafeEncodeString(strconv.FormatUint(uint64(hash.Sum32()), 10))
}

// NewReplicaSet returns the ReplicaSet for the Deployment's present template, at full size.
func NewReplicaSet(deployment *appsv1.Deployment) *appsv1.ReplicaSet {
	spec, hash := deployment.Spec.DeepCopy(), TemplateHash(&deployment.Spec.Template)
	if collisions := deployment.Status.CollisionCount; collisions != nil {
		hash = TemplateHash(&corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Name: hash, Generation: int64(*collisions)}})
	}
	revision := labels.Set{appsv1.DefaultDeploymentUniqueLabelKey: hash}
	spec.Template.Labels = labels.Merge(spec.Template.Labels, revision)
	if spec.Selector == nil {
		spec.Selector = &metav1.LabelSelector{}
	}
	spec.Selector.MatchLabels = labels.Merge(spec.Selector.MatchLabels, revision)
	return &appsv1.ReplicaSet{
		TypeMeta: metav1.TypeMeta{APIVersion: "apps/v1", Kind: "ReplicaSet"},
		ObjectMeta: metav1.ObjectMeta{
			Name: kube.KeyOf(deployment).Name + "-" + hash, Namespace: deployment.Namespace,
			Labels: spec.Template.Labels, OwnerReferences: ControlledBy(deployment),
		},
		Spec: appsv1.ReplicaSetSpec{
			Replicas: spec.Replicas, MinReadySeconds: spec.MinReadySeconds, Selector: spec.Selector, Template: spec.Template,
		},
	}
}

// StatefulPod returns the pod of an ordinal and the claims that it mounts, which may exist already.
func StatefulPod(set *appsv1.StatefulSet, ordinal int) (*corev1.Pod, []*corev1.PersistentVolumeClaim) {
	w, _ := Of(set)
	pod := w.NewPod(fmt.Sprintf("%s-%d", w.Name, ordinal))
	pod.Labels = labels.Merge(pod.Labels, labels.Set{
		appsv1.StatefulSetPodNameLabel:        pod.Name,
		appsv1.PodIndexLabel:                  strconv.Itoa(ordinal),
		appsv1.ControllerRevisionHashLabelKey: w.Name + "-" + TemplateHash(w.Template),
	})
	pod.Spec.Hostname, pod.Spec.Subdomain = pod.Name, set.Spec.ServiceName

	var claims []*corev1.PersistentVolumeClaim
	var volumes []corev1.Volume
	for i := range set.Spec.VolumeClaimTemplates {
		claim := set.Spec.VolumeClaimTemplates[i].DeepCopy()
		volume := claim.Name
		claim.TypeMeta = metav1.TypeMeta{APIVersion: "v1", Kind: "PersistentVolumeClaim"}
		claim.Name, claim.Namespace = volume+"-"+pod.Name, set.Namespace
		if set.Spec.Selector != nil {
			claim.Labels = labels.Merge(claim.Labels, set.Spec.Selector.MatchLabels)
		}
		claims = append(claims, claim)
		volumes = append(volumes, corev1.Volume{Name: volume, VolumeSource: corev1.VolumeSource{
			PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: claim.Name},
		}})
		pod.Spec.Volumes = slices.DeleteFunc(pod.Spec.Volumes, func(v corev1.Volume) bool { return v.Name == volume })
	}
	pod.Spec.Volumes = append(volumes, pod.Spec.Volumes...)
	return pod, claims
}

// EphemeralClaims returns the claims that a controller makes for a new pod.
func EphemeralClaims(pod *corev1.Pod) (claims []*corev1.PersistentVolumeClaim) {
	for i := range pod.Spec.Volumes {
		if v := &pod.Spec.Volumes[i]; v.Ephemeral != nil && v.Ephemeral.VolumeClaimTemplate != nil {
			name, _ := kube.ClaimName(pod, v)
			claim, template := ClaimOwnedBy(pod, name), v.Ephemeral.VolumeClaimTemplate.DeepCopy()
			claim.Labels, claim.Annotations, claim.Spec = template.Labels, template.Annotations, template.Spec
			claims = append(claims, claim)
		}
	}
	return claims
}

// ClaimOwnedBy returns an empty claim that belongs to the pod, as an ephemeral volume's must.
func ClaimOwnedBy(pod *corev1.Pod, name string) *corev1.PersistentVolumeClaim {
	return &corev1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: name, OwnerReferences: ControlledBy(pod)}}
}

// DaemonPod returns the DaemonSet's pod, with the tolerations that its controller adds. Given a node, the pod is tied
// to it, in place of the template's required node affinity.
func DaemonPod(set *appsv1.DaemonSet, name, node string) *corev1.Pod {
	w, _ := Of(set)
	pod := w.NewPod(name)
	pod.Labels = labels.Merge(pod.Labels, labels.Set{appsv1.ControllerRevisionHashLabelKey: TemplateHash(w.Template)})
	spec := &pod.Spec
	TolerateAlways(spec, corev1.TaintEffectNoExecute, corev1.TaintNodeNotReady, corev1.TaintNodeUnreachable)
	TolerateAlways(spec, corev1.TaintEffectNoSchedule,
		corev1.TaintNodeDiskPressure, corev1.TaintNodeMemoryPressure, corev1.TaintNodePIDPressure, corev1.TaintNodeUnschedulable)
	if spec.HostNetwork {
		TolerateAlways(spec, corev1.TaintEffectNoSchedule, corev1.TaintNodeNetworkUnavailable)
	}
	if node == "" {
		return pod
	}
	if spec.Affinity == nil {
		spec.Affinity = &corev1.Affinity{}
	}
	if spec.Affinity.NodeAffinity == nil {
		spec.Affinity.NodeAffinity = &corev1.NodeAffinity{}
	}
	spec.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution = &corev1.NodeSelector{
		NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchFields: []corev1.NodeSelectorRequirement{
			{Key: metav1.ObjectNameField, Operator: corev1.NodeSelectorOpIn, Values: []string{node}},
		}}},
	}
	return pod
}

// TolerateAlways gives spec an Exists toleration without a time limit for each key, in place of one with a limit.
func TolerateAlways(spec *corev1.PodSpec, effect corev1.TaintEffect, keys ...string) {
	for _, key := range keys {
		toleration := corev1.Toleration{Key: key, Operator: corev1.TolerationOpExists, Effect: effect}
		if i := slices.IndexFunc(spec.Tolerations, func(t corev1.Toleration) bool { return t.MatchToleration(&toleration) }); i >= 0 {
			spec.Tolerations[i] = toleration
		} else {
			spec.Tolerations = append(spec.Tolerations, toleration)
		}
	}
}

// ControlledBy returns the owners of an object that owner has made.
func ControlledBy(owner kube.Object) []metav1.OwnerReference {
	ref := metav1.NewControllerRef(owner, kube.KindOf(owner).GroupVersionKind())
	ref.Name = kube.KeyOf(owner).Name
	if custom, is := owner.(*unstructured.Unstructured); is {
		ref.APIVersion = custom.GetAPIVersion()
	}
	return []metav1.OwnerReference{*ref}
}

// Replacement returns a new pod like this one, on no node and with no name yet. It needs no admission.
func Replacement(pod *corev1.Pod) *corev1.Pod {
	owner, _ := kube.ControllerOf(pod)
	next := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			GenerateName: cmp.Or(owner.Name, pod.Name) + "-", Namespace: pod.Namespace,
			Labels: pod.Labels, Annotations: pod.Annotations, OwnerReferences: pod.OwnerReferences,
		},
		Spec:   pod.Spec,
		Status: corev1.PodStatus{Phase: corev1.PodPending, QOSClass: pod.Status.QOSClass},
	}
	next.Spec.NodeName, next.Spec.EphemeralContainers = "", nil
	return next
}
