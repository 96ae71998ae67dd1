package admission

import (
	"iter"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	resourcehelper "k8s.io/component-helpers/resource"
)

// defaultPod adds to a template's defaults those that only a pod gets.
func defaultPod(pod *corev1.Pod) {
	spec := &pod.Spec
	defaultPodSpec(spec)
	orPointTo(&spec.EnableServiceLinks, true)
	spec.InitContainers = withPodDefaults(spec.InitContainers, spec.HostNetwork)
	spec.Containers = withPodDefaults(spec.Containers, spec.HostNetwork)
	if spec.Resources != nil {
		defaultPodLevelResources(pod)
	}
}

// withPodDefaults derives requests from limits, and host ports from container ports. It copies the list to change it.
func withPodDefaults(list []corev1.Container, hostNetwork bool) []corev1.Container {
	copied := false
	for i := range list {
		requests := withMissing(list[i].Resources.Requests, list[i].Resources.Limits)
		if len(requests) == len(list[i].Resources.Requests) && (!hostNetwork || len(list[i].Ports) == 0) {
			continue
		}
		if !copied {
			list, copied = slices.Clone(list), true
		}
		list[i].Resources.Requests = requests
		if hostNetwork {
			ports := slices.Clone(list[i].Ports)
			for j := range ports {
				orElse(&ports[j].HostPort, ports[j].ContainerPort)
			}
			list[i].Ports = ports
		}
	}
	return list
}

// defaultPodLevelResources derives missing pod-level requests from the containers' or else from the pod-level limits.
func defaultPodLevelResources(pod *corev1.Pod) {
	own := pod.Spec.Resources
	if len(own.Limits)+len(own.Requests) > 0 {
		limits := resourcehelper.AggregateContainerLimits(pod, resourcehelper.PodResourcesOptions{})
		own.Limits = withMissing(own.Limits, only(limits, func(name corev1.ResourceName) bool {
			_, requested := own.Requests[name]
			return isHugePages(name) && !requested
		}))
	}
	if len(own.Limits) == 0 {
		return
	}
	requests := resourcehelper.AggregateContainerRequests(pod, resourcehelper.PodResourcesOptions{})
	own.Requests = withMissing(own.Requests, only(requests, func(name corev1.ResourceName) bool {
		return name == corev1.ResourceCPU || name == corev1.ResourceMemory
	}))
	own.Requests = withMissing(own.Requests, only(own.Limits, resourcehelper.IsSupportedPodLevelResource))
}

func only(list corev1.ResourceList, keep func(corev1.ResourceName) bool) corev1.ResourceList {
	kept := corev1.ResourceList{}
	for name, quantity := range list {
		if keep(name) {
			kept[name] = quantity
		}
	}
	return kept
}

func isHugePages(name corev1.ResourceName) bool {
	return strings.HasPrefix(string(name), corev1.ResourceHugePagesPrefix)
}

// containers yields the init containers, then the others.
func containers(spec *corev1.PodSpec) iter.Seq[*corev1.Container] {
	return func(yield func(*corev1.Container) bool) {
		for _, list := range [...][]corev1.Container{spec.InitContainers, spec.Containers} {
			for i := range list {
				if !yield(&list[i]) {
					return
				}
			}
		}
	}
}

func defaultPodSpec(spec *corev1.PodSpec) {
	orElse(&spec.DNSPolicy, corev1.DNSClusterFirst)
	orElse(&spec.RestartPolicy, corev1.RestartPolicyAlways)
	orElse(&spec.SchedulerName, corev1.DefaultSchedulerName)
	orElse(&spec.ServiceAccountName, spec.DeprecatedServiceAccount)
	spec.DeprecatedServiceAccount = spec.ServiceAccountName
	orPointTo(&spec.SecurityContext, corev1.PodSecurityContext{})
	orPointTo(&spec.TerminationGracePeriodSeconds, corev1.DefaultTerminationGracePeriodSeconds)
	for container := range containers(spec) {
		defaultContainer(container)
	}
	for i := range spec.Volumes {
		defaultVolume(&spec.Volumes[i].VolumeSource)
	}
	roundToMilli(spec.Overhead)
	if spec.Resources != nil {
		roundToMilli(spec.Resources.Requests, spec.Resources.Limits)
	}
}

func defaultContainer(container *corev1.Container) {
	if container.ImagePullPolicy == "" {
		container.ImagePullPolicy = pullPolicy(container.Image)
	}
	orElse(&container.TerminationMessagePath, corev1.TerminationMessagePathDefault)
	orElse(&container.TerminationMessagePolicy, corev1.TerminationMessageReadFile)
	for i := range container.Ports {
		orElse(&container.Ports[i].Protocol, corev1.ProtocolTCP)
	}
	for _, variable := range container.Env {
		if variable.ValueFrom != nil {
			defaultFieldRef(variable.ValueFrom.FieldRef)
		}
	}
	for _, probe := range [...]*corev1.Probe{container.LivenessProbe, container.ReadinessProbe, container.StartupProbe} {
		if probe != nil {
			defaultProbe(probe)
		}
	}
	if hooks := container.Lifecycle; hooks != nil {
		for _, hook := range [...]*corev1.LifecycleHandler{hooks.PostStart, hooks.PreStop} {
			if hook != nil {
				defaultHTTPGet(hook.HTTPGet)
			}
		}
	}
	roundToMilli(container.Resources.Requests, container.Resources.Limits)
}

func pullPolicy(image string) corev1.PullPolicy {
	name, digest, _ := strings.Cut(image, "@")
	_, tag, _ := strings.Cut(name[strings.LastIndexByte(name, '/')+1:], ":")
	if tag == "latest" || tag == "" && digest == "" && image != "" {
		return corev1.PullAlways
	}
	return corev1.PullIfNotPresent
}

func defaultProbe(probe *corev1.Probe) {
	orElse(&probe.TimeoutSeconds, 1)
	orElse(&probe.PeriodSeconds, 10)
	orElse(&probe.SuccessThreshold, 1)
	orElse(&probe.FailureThreshold, 3)
	defaultHTTPGet(probe.HTTPGet)
	if probe.GRPC != nil {
		orPointTo(&probe.GRPC.Service, "")
	}
}

func defaultHTTPGet(get *corev1.HTTPGetAction) {
	if get != nil {
		orElse(&get.Path, "/")
		orElse(&get.Scheme, corev1.URISchemeHTTP)
	}
}

func defaultFieldRef(ref *corev1.ObjectFieldSelector) {
	if ref != nil {
		orElse(&ref.APIVersion, "v1")
	}
}

func defaultVolume(volume *corev1.VolumeSource) {
	const fileMode = 0o644
	switch {
	case *volume == corev1.VolumeSource{}:
		volume.EmptyDir = &corev1.EmptyDirVolumeSource{}
	case volume.HostPath != nil:
		orPointTo(&volume.HostPath.Type, corev1.HostPathUnset)
	case volume.Secret != nil:
		orPointTo(&volume.Secret.DefaultMode, fileMode)
	case volume.ConfigMap != nil:
		orPointTo(&volume.ConfigMap.DefaultMode, fileMode)
	case volume.DownwardAPI != nil:
		orPointTo(&volume.DownwardAPI.DefaultMode, fileMode)
		for _, item := range volume.DownwardAPI.Items {
			defaultFieldRef(item.FieldRef)
		}
	case volume.Projected != nil:
		orPointTo(&volume.Projected.DefaultMode, fileMode)
		for _, source := range volume.Projected.Sources {
			if source.ServiceAccountToken != nil {
				orPointTo(&source.ServiceAccountToken.ExpirationSeconds, 3600)
			}
			if source.DownwardAPI != nil {
				for _, item := range source.DownwardAPI.Items {
					defaultFieldRef(item.FieldRef)
				}
			}
		}
	case volume.Ephemeral != nil && volume.Ephemeral.VolumeClaimTemplate != nil:
		orPointTo(&volume.Ephemeral.VolumeClaimTemplate.Spec.VolumeMode, corev1.PersistentVolumeFilesystem)
	case volume.RBD != nil:
		orElse(&volume.RBD.RBDPool, "rbd")
	}
}

func roundToMilli(lists ...corev1.ResourceList) {
	for _, list := range lists {
		for name, quantity := range list {
			if exact := quantity.RoundUp(resource.Milli); !exact {
				list[name] = quantity
			}
		}
	}
}
