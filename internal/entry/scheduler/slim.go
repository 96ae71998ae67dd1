package scheduler

import (
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/cluster/workload"
)

// slimmer cuts objects down to what placement, eviction and diagnoses read, and lets replicas share what is left.
type slimmer struct {
	// Pods that differ in their requests or images still share their rules.
	rules, containers pool[corev1.PodSpec]
	labels            pool[metav1.ObjectMeta]
}

func (s *slimmer) slim(obj kube.Object) {
	obj.SetManagedFields(nil)
	switch o := obj.(type) {
	case *corev1.Pod:
		s.slimPod(o)
	case *corev1.Node:
		o.Annotations = nil
		o.Status = corev1.NodeStatus{Allocatable: o.Status.Allocatable, Images: o.Status.Images, Conditions: o.Status.Conditions, DeclaredFeatures: o.Status.DeclaredFeatures}
	case *corev1.Service:
		o.Annotations, o.Spec, o.Status = nil, corev1.ServiceSpec{Selector: o.Spec.Selector}, corev1.ServiceStatus{}
	case *corev1.ReplicationController:
		o.Annotations, o.Spec.Template = nil, nil
	case *appsv1.ReplicaSet:
		o.Annotations, o.Labels, o.Spec.Template = onlyRevision(o), nil, corev1.PodTemplateSpec{}
	case *appsv1.Deployment:
		o.Annotations, o.Labels, o.Spec.Template, o.Status = onlyRevision(o), nil, corev1.PodTemplateSpec{}, appsv1.DeploymentStatus{}
	case *batchv1.Job:
		o.Annotations, o.Labels, o.Spec, o.Status = nil, nil, batchv1.JobSpec{}, batchv1.JobStatus{}
	case *appsv1.StatefulSet:
		o.Annotations, o.Spec = nil, appsv1.StatefulSetSpec{Selector: o.Spec.Selector}
	}
}

func onlyRevision(obj kube.Object) map[string]string {
	return map[string]string{workload.RevisionAnnotation: obj.GetAnnotations()[workload.RevisionAnnotation]}
}

func (s *slimmer) slimPod(pod *corev1.Pod) {
	mirror, static := pod.Annotations[corev1.MirrorPodAnnotationKey]
	if pod.Annotations = nil; static {
		pod.Annotations = map[string]string{corev1.MirrorPodAnnotationKey: mirror}
	}
	family := metav1.ObjectMeta{Namespace: pod.Namespace, Labels: pod.Labels, OwnerReferences: pod.OwnerReferences}
	family = s.labels.share(family, &family)
	pod.Namespace, pod.Labels, pod.OwnerReferences = family.Namespace, family.Labels, family.OwnerReferences

	full := &pod.Spec
	sized := corev1.PodSpec{InitContainers: kube.ForPlacement(full.InitContainers), Containers: kube.ForPlacement(full.Containers)}
	spec := corev1.PodSpec{
		Overhead: full.Overhead, Resources: full.Resources, HostNetwork: full.HostNetwork,
		Affinity: full.Affinity, Tolerations: full.Tolerations, Priority: full.Priority, SchedulerName: full.SchedulerName,
	}
	if full.NodeName == "" {
		spec.NodeSelector, spec.TopologySpreadConstraints = full.NodeSelector, full.TopologySpreadConstraints
		spec.PriorityClassName, spec.PreemptionPolicy, spec.RuntimeClassName = full.PriorityClassName, full.PreemptionPolicy, full.RuntimeClassName
		spec.HostUsers = full.HostUsers
		spec.SchedulingGates, spec.SchedulingGroup, spec.ResourceClaims = full.SchedulingGates, full.SchedulingGroup, full.ResourceClaims
	} else if spec.Affinity != nil {
		spec.Affinity.NodeAffinity = nil
	}
	spec, sized = s.rules.share(spec, &spec), s.containers.share(sized, &sized)
	spec.NodeName, spec.InitContainers, spec.Containers = full.NodeName, sized.InitContainers, sized.Containers
	spec.Volumes = only(full.Volumes, func(v *corev1.Volume) bool {
		return v.Projected == nil && v.ConfigMap == nil && v.Secret == nil && v.DownwardAPI == nil && v.EmptyDir == nil && v.HostPath == nil
	})
	pod.Spec = spec

	pod.Status = corev1.PodStatus{
		Phase: pod.Status.Phase, StartTime: pod.Status.StartTime, NominatedNodeName: pod.Status.NominatedNodeName,
		ResourceClaimStatuses: pod.Status.ResourceClaimStatuses, ExtendedResourceClaimStatus: pod.Status.ExtendedResourceClaimStatus,
		Resources: pod.Status.Resources, AllocatedResources: pod.Status.AllocatedResources,
		InitContainerStatuses: slimStatuses(pod.Status.InitContainerStatuses), ContainerStatuses: slimStatuses(pod.Status.ContainerStatuses),
		Conditions: only(pod.Status.Conditions, func(c *corev1.PodCondition) bool {
			return c.Type == corev1.DisruptionTarget || c.Type == corev1.PodResizePending || c.Type == corev1.PodScheduled && spec.NodeName == "" ||
				c.Type == corev1.PodReady && c.Status != corev1.ConditionTrue // a running pod that says nothing is taken to be Ready
		}),
	}
}

func slimStatuses(statuses []corev1.ContainerStatus) []corev1.ContainerStatus {
	for i, s := range statuses {
		if s.Resources != nil {
			s.Resources.Limits = nil
		}
		statuses[i] = corev1.ContainerStatus{Name: s.Name, Resources: s.Resources, AllocatedResources: s.AllocatedResources}
	}
	return only(statuses, func(s *corev1.ContainerStatus) bool { return s.Resources != nil })
}

// only returns the items to keep, in a slice that does not hold on to the others' room.
func only[T any](items []T, keep func(*T) bool) []T {
	var kept []T
	for i := range items {
		if keep(&items[i]) {
			kept = append(kept, items[i])
		}
	}
	return slices.Clip(kept)
}

// pool remembers recent values by their content. It starts over when full, which costs only some sharing.
type pool[T any] struct {
	values map[string]*T
	buffer []byte
}

const poolSize = 2048

type encodable interface {
	Size() int
	MarshalToSizedBuffer([]byte) (int, error)
}

// share returns an earlier value that encodes as this one does, or else this one.
func (p *pool[T]) share(value T, content encodable) T {
	size := content.Size()
	p.buffer = slices.Grow(p.buffer[:0], size)[:size]
	if _, err := content.MarshalToSizedBuffer(p.buffer); err != nil {
		return value
	}
	if earlier := p.values[string(p.buffer)]; earlier != nil {
		return *earlier
	}
	if p.values == nil || len(p.values) >= poolSize {
		p.values = map[string]*T{}
	}
	p.values[string(p.buffer)] = new(value)
	return value
}
