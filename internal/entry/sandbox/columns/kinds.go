package columns

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	eventsv1 "k8s.io/api/events/v1"
	nodev1 "k8s.io/api/node/v1"
	policyv1 "k8s.io/api/policy/v1"
	resourcev1 "k8s.io/api/resource/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/cluster/admission"
	"github.com/berth/berth/internal/cluster/workload"
)

func layoutOf(kind kube.Kind) layout {
	if l, known := layouts[kind]; known {
		return l
	}
	return plain
}

const templateHeadings = "||Containers|Images|Selector"

var layouts = map[kube.Kind]layout{
	kube.Pod:  of("Name|Ready|Status|Restarts|Age||IP|Node|Nominated Node|Readiness Gates", podCells),
	kube.Node: of("Name|Status|Roles|Age|Version||Internal-IP|External-IP|OS-Image|Kernel-Version|Container-Runtime", nodeCells),
	kube.Deployment: of("Name|Ready|Up-to-date|Available|Age"+templateHeadings, func(d *appsv1.Deployment) []any {
		return workloadCells(d, ratio(d.Status.ReadyReplicas, workload.Replicas(d)), d.Status.UpdatedReplicas, d.Status.AvailableReplicas)
	}),
	kube.ReplicaSet: of("Name|Desired|Current|Ready|Age"+templateHeadings, func(s *appsv1.ReplicaSet) []any {
		return workloadCells(s, workload.Replicas(s), s.Status.Replicas, s.Status.ReadyReplicas)
	}),
	kube.ReplicationController: of("Name|Desired|Current|Ready|Age"+templateHeadings, func(c *corev1.ReplicationController) []any {
		return workloadCells(c, workload.Replicas(c), c.Status.Replicas, c.Status.ReadyReplicas)
	}),
	kube.StatefulSet: of("Name|Ready|Age||Containers|Images", func(s *appsv1.StatefulSet) []any {
		return workloadCells(s, ratio(s.Status.ReadyReplicas, workload.Replicas(s)))[:5]
	}),
	kube.DaemonSet: of("Name|Desired|Current|Ready|Up-to-date|Available|Node Selector|Age"+templateHeadings, func(d *appsv1.DaemonSet) []any {
		s := &d.Status
		return workloadCells(d, s.DesiredNumberScheduled, s.CurrentNumberScheduled, s.NumberReady, s.UpdatedNumberScheduled, s.NumberAvailable,
			labels.FormatLabels(d.Spec.Template.Spec.NodeSelector))
	}),
	kube.Job: {"Name|Status|Completions|Duration|Age" + templateHeadings, jobCells},
	kube.CronJob: of("Name|Schedule|Timezone|Suspend|Active|Last Schedule|Age"+templateHeadings, func(c *batchv1.CronJob) []any {
		var last any = "<none>"
		if c.Status.LastScheduleTime != nil {
			last = *c.Status.LastScheduleTime
		}
		suspended := map[bool]string{true: "True", false: "False"}[ptr.Deref(c.Spec.Suspend, false)]
		return workloadCells(c, c.Spec.Schedule, ptr.Deref(c.Spec.TimeZone, "<none>"), suspended, len(c.Status.Active), last)
	}),
	kube.ResourceClaim: of("Name|State|Age", func(c *resourcev1.ResourceClaim) []any { return aged(c, claimState(c)) }),
	kube.ResourceSlice: of("Name|Node|Driver|Pool|Age", func(s *resourcev1.ResourceSlice) []any {
		return aged(s, ptr.Deref(s.Spec.NodeName, ""), s.Spec.Driver, s.Spec.Pool.Name)
	}),
	kube.DeviceTaintRule: of("Name|Key|Value|Effect|Age", func(r *resourcev1.DeviceTaintRule) []any {
		return aged(r, r.Spec.Taint.Key, r.Spec.Taint.Value, string(r.Spec.Taint.Effect))
	}),
	kube.HorizontalPodAutoscaler: of("Name|Reference|Targets|MinPods|MaxPods|Replicas|Age", func(h *autoscalingv2.HorizontalPodAutoscaler) []any {
		return aged(h, h.Spec.ScaleTargetRef.Kind+"/"+h.Spec.ScaleTargetRef.Name, orNone(joined(h.Spec.Metrics, target)),
			ptr.Deref(h.Spec.MinReplicas, 1), h.Spec.MaxReplicas, h.Status.CurrentReplicas)
	}),
	kube.PodDisruptionBudget: of("Name|Min Available|Max Unavailable|Allowed Disruptions|Age", func(b *policyv1.PodDisruptionBudget) []any {
		amount := func(value *intstr.IntOrString) string { return cmp.Or(value, new(intstr.FromString("N/A"))).String() }
		return aged(b, amount(b.Spec.MinAvailable), amount(b.Spec.MaxUnavailable), b.Status.DisruptionsAllowed)
	}),
	kube.Namespace:     of("Name|Status|Age", func(n *corev1.Namespace) []any { return aged(n, n.Status.Phase) }),
	kube.ResourceQuota: of("Name|Request|Limit|Age", quotaCells),
	kube.PersistentVolumeClaim: of("Name|Status|Volume|Capacity|Access Modes|StorageClass|VolumeAttributesClass|Age", func(c *corev1.PersistentVolumeClaim) []any {
		return aged(c, unlessTerminating(c, c.Status.Phase), c.Spec.VolumeName, size(c.Status.Capacity), modes(c.Status.AccessModes),
			ptr.Deref(c.Spec.StorageClassName, ""), ptr.Deref(c.Spec.VolumeAttributesClassName, "<unset>"))
	}),
	kube.PersistentVolume: of("Name|Capacity|Access Modes|Reclaim Policy|Status|Claim|StorageClass|VolumeAttributesClass|Reason|Age", func(v *corev1.PersistentVolume) []any {
		claim := ptr.Deref(v.Spec.ClaimRef, corev1.ObjectReference{})
		return aged(v, size(v.Spec.Capacity), modes(v.Spec.AccessModes), v.Spec.PersistentVolumeReclaimPolicy, unlessTerminating(v, v.Status.Phase),
			kube.Key{Namespace: claim.Namespace, Name: claim.Name}.String(), v.Spec.StorageClassName, ptr.Deref(v.Spec.VolumeAttributesClassName, "<unset>"), v.Status.Reason)
	}),
	kube.StorageClass: of("Name|Provisioner|ReclaimPolicy|VolumeBindingMode|AllowVolumeExpansion|Age", func(c *storagev1.StorageClass) []any {
		cells := aged(c, c.Provisioner, c.ReclaimPolicy, c.VolumeBindingMode, ptr.Deref(c.AllowVolumeExpansion, false))
		if slices.ContainsFunc(admission.DefaultClassAnnotations, func(key string) bool { return c.Annotations[key] == "true" }) {
			cells[0] = c.Name + " (default)"
		}
		return cells
	}),
	"PriorityClass.scheduling.k8s.io": of("Name|Value|Global-Default|Age|PreemptionPolicy", func(c *schedulingv1.PriorityClass) []any {
		return append(aged(c, c.Value, c.GlobalDefault), c.PreemptionPolicy)
	}),
	"RuntimeClass.node.k8s.io": of("Name|Handler|Age", func(c *nodev1.RuntimeClass) []any { return aged(c, c.Handler) }),
	"ConfigMap":                of("Name|Data|Age", func(c *corev1.ConfigMap) []any { return aged(c, len(c.Data)+len(c.BinaryData)) }),
	"Secret":                   of("Name|Type|Data|Age", func(s *corev1.Secret) []any { return aged(s, s.Type, len(s.Data)) }),
	"Service":                  of("Name|Type|Cluster-IP|External-IP|Port(s)|Age||Selector", serviceCells),
	"Event":                    of("Last Seen|Type|Reason|Object|Message||Source|First Seen|Count|Name", eventCells),
	"Event.events.k8s.io": of("Last Seen|Type|Reason|Object|Message", func(e *eventsv1.Event) []any {
		return []any{cmp.Or(e.DeprecatedLastTimestamp, metav1.Time(e.EventTime)), e.Type, e.Reason, strings.ToLower(e.Regarding.Kind) + "/" + e.Regarding.Name, e.Note}
	}),
}

// target has no present value to show, as no container runs.
func target(metric autoscalingv2.MetricSpec) string {
	if r := metric.Resource; r != nil && r.Target.AverageUtilization != nil {
		return fmt.Sprintf("%s: <unknown>/%d%%", r.Name, *r.Target.AverageUtilization)
	} else if r != nil {
		return fmt.Sprintf("%s: <unknown>/%v", r.Name, r.Target.AverageValue)
	}
	return "<unknown>"
}

// aged puts cells between the object's name and its age.
func aged(obj kube.Object, cells ...any) []any {
	return slices.Concat([]any{obj.GetName()}, cells, []any{obj.GetCreationTimestamp()})
}

func claimState(claim *resourcev1.ResourceClaim) string {
	var states []string
	for i, holds := range [...]bool{claim.DeletionTimestamp != nil, claim.Status.Allocation != nil, len(claim.Status.ReservedFor) > 0} {
		if holds {
			states = append(states, [...]string{"deleted", "allocated", "reserved"}[i])
		}
	}
	return cmp.Or(strings.Join(states, ","), "pending")
}

func unlessTerminating[T ~string](obj kube.Object, status T) string {
	if obj.GetDeletionTimestamp() != nil {
		return "Terminating"
	}
	return string(status)
}

func workloadCells(obj kube.Object, cells ...any) []any {
	w, _ := workload.Of(obj)
	containers := cmp.Or(w.Template, &corev1.PodTemplateSpec{}).Spec.Containers
	return append(aged(obj, cells...), joined(containers, func(c corev1.Container) string { return c.Name }),
		joined(containers, func(c corev1.Container) string { return c.Image }), metav1.FormatLabelSelector(w.Selector))
}

func podCells(pod *corev1.Pod) []any {
	total, ready, restarts := len(pod.Spec.Containers), 0, int32(0)
	statuses := slices.Clip(pod.Status.ContainerStatuses)
	for i, container := range pod.Spec.InitContainers {
		if kube.Sidecar(&container) {
			if total++; i < len(pod.Status.InitContainerStatuses) {
				statuses = append(statuses, pod.Status.InitContainerStatuses[i])
			}
		}
	}
	for _, status := range statuses {
		if restarts += status.RestartCount; status.Ready {
			ready++
		}
	}
	gates, open := "<none>", 0
	for _, gate := range pod.Spec.ReadinessGates {
		if c := kube.Condition(pod, gate.ConditionType); c != nil && c.Status == corev1.ConditionTrue {
			open++
		}
		gates = ratio(open, len(pod.Spec.ReadinessGates))
	}
	return append(aged(pod, ratio(ready, total), podStatus(pod), fmt.Sprint(restarts)),
		orNone(pod.Status.PodIP), orNone(pod.Spec.NodeName), orNone(pod.Status.NominatedNodeName), gates)
}

func podStatus(pod *corev1.Pod) string {
	phase := pod.Status.Phase
	if pod.DeletionTimestamp != nil && phase != corev1.PodSucceeded && phase != corev1.PodFailed {
		return "Terminating"
	}
	for _, status := range pod.Status.ContainerStatuses {
		if state := status.State; state.Waiting != nil && state.Waiting.Reason != "" {
			return state.Waiting.Reason
		} else if state.Terminated != nil && state.Terminated.Reason != "" {
			return state.Terminated.Reason
		}
	}
	if phase == corev1.PodPending && len(pod.Spec.SchedulingGates) > 0 {
		return corev1.PodReasonSchedulingGated
	}
	return cmp.Or(pod.Status.Reason, string(phase))
}

func nodeCells(node *corev1.Node) []any {
	status := "Ready"
	if !kube.NodeReady(node) {
		status = "NotReady"
	}
	if node.Spec.Unschedulable {
		status += ",SchedulingDisabled"
	}
	var roles []string
	for key, value := range node.Labels {
		if role, is := strings.CutPrefix(key, "node-role.kubernetes.io/"); is {
			roles = append(roles, role)
		} else if key == "kubernetes.io/role" {
			roles = append(roles, value)
		}
	}
	slices.Sort(roles)
	addresses := map[corev1.NodeAddressType]string{}
	for _, address := range slices.Backward(node.Status.Addresses) {
		addresses[address.Type] = address.Address
	}
	info := &node.Status.NodeInfo
	return append(aged(node, status, orNone(strings.Join(slices.Compact(roles), ","))), info.KubeletVersion,
		orNone(addresses[corev1.NodeInternalIP]), orNone(addresses[corev1.NodeExternalIP]),
		cmp.Or(info.OSImage, "<unknown>"), cmp.Or(info.KernelVersion, "<unknown>"), cmp.Or(info.ContainerRuntimeVersion, "<unknown>"))
}

func jobCells(obj kube.Object, now time.Time) []any {
	job, lasted := obj.(*batchv1.Job), ""
	status := unlessTerminating(job, "Running")
	if end := workload.JobEnd(job); end != nil {
		status = string(end.Type)
	} else if ptr.Deref(job.Spec.Suspend, false) {
		status = string(batchv1.JobSuspended)
	}
	if job.Status.StartTime != nil {
		lasted = age(job.Status.StartTime.Time, ptr.Deref(job.Status.CompletionTime, metav1.NewTime(now)).Time)
	}
	return workloadCells(job, status, ratio(job.Status.Succeeded, ptr.Deref(job.Spec.Completions, 1)), lasted)
}

func serviceCells(service *corev1.Service) []any {
	spec := &service.Spec
	external := cmp.Or(spec.ExternalName, strings.Join(spec.ExternalIPs, ","))
	if spec.Type == corev1.ServiceTypeLoadBalancer {
		external = cmp.Or(joined(service.Status.LoadBalancer.Ingress, func(i corev1.LoadBalancerIngress) string { return cmp.Or(i.IP, i.Hostname) }), external, "<pending>")
	}
	ports := joined(spec.Ports, func(p corev1.ServicePort) string {
		if p.NodePort != 0 {
			return fmt.Sprintf("%d:%d/%s", p.Port, p.NodePort, p.Protocol)
		}
		return fmt.Sprintf("%d/%s", p.Port, p.Protocol)
	})
	return append(aged(service, spec.Type, orNone(spec.ClusterIP), orNone(external), orNone(ports)), labels.FormatLabels(spec.Selector))
}

func eventCells(e *corev1.Event) []any {
	first := cmp.Or(e.FirstTimestamp, metav1.Time(e.EventTime))
	return []any{
		cmp.Or(e.LastTimestamp, first), e.Type, e.Reason, strings.ToLower(e.InvolvedObject.Kind) + "/" + e.InvolvedObject.Name, strings.TrimSpace(e.Message),
		cmp.Or(e.Source.Component, e.ReportingController), first, max(e.Count, 1), e.Name,
	}
}

func quotaCells(quota *corev1.ResourceQuota) []any {
	var requests, limits []string
	for _, name := range slices.Sorted(maps.Keys(quota.Status.Hard)) {
		used, hard, side := quota.Status.Used[name], quota.Status.Hard[name], &requests
		if strings.HasPrefix(string(name), "limits.") {
			side = &limits
		}
		*side = append(*side, fmt.Sprintf("%s: %s/%s", name, &used, &hard))
	}
	return aged(quota, strings.Join(requests, ", "), strings.Join(limits, ", "))
}

func size(capacity corev1.ResourceList) string {
	if amount, known := capacity[corev1.ResourceStorage]; known {
		return amount.String()
	}
	return ""
}

var modeNames = map[corev1.PersistentVolumeAccessMode]string{
	corev1.ReadWriteOnce: "RWO", corev1.ReadOnlyMany: "ROX", corev1.ReadWriteMany: "RWX", corev1.ReadWriteOncePod: "RWOP",
}

func modes(list []corev1.PersistentVolumeAccessMode) string {
	return joined(list, func(mode corev1.PersistentVolumeAccessMode) string { return modeNames[mode] })
}
