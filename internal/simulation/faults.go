package simulation

import (
	"cmp"
	"maps"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth/berth/internal/base/fact"
	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/internal/cluster/store"
	"github.com/berth/berth/internal/cluster/workload"
	"github.com/berth/berth/internal/simulation/controllers"
)

// StartingFor is how long a pod of a dump may have been without being Ready, and still be taken to be on its way.
const StartingFor = 5 * time.Minute

var (
	pullFaults  = []string{"ErrImagePull", "ImagePullBackOff", "InvalidImageName", "ErrImageNeverPull", "ImageInspectError"}
	otherFaults = []string{"CrashLoopBackOff", "CreateContainerConfigError", "CreateContainerError", "RunContainerError"}
)

// Fault returns the container that keeps a pod from being Ready and the kubelet's reason, if its status shows that one fails.
func Fault(pod *corev1.Pod) (container, reason string) {
	for _, status := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		switch waiting, ended := status.State.Waiting, status.State.Terminated; {
		case waiting != nil && (slices.Contains(pullFaults, waiting.Reason) || slices.Contains(otherFaults, waiting.Reason)):
			return status.Name, waiting.Reason
		case ended != nil && ended.ExitCode != 0, ended == nil && !status.Ready && status.RestartCount > 1: // seen between two crashes
			return status.Name, "CrashLoopBackOff"
		}
	}
	return "", ""
}

// startFault is a pod of a dump that does not become Ready. Pods that are made from the same template will not either.
type startFault struct {
	pod *corev1.Pod
	// container and reason are empty for a pod that has merely been unready for long.
	container, reason string
	// template is what it was made from, if that is known.
	template *corev1.PodTemplateSpec
	// alone says that other pods of its revision are Ready.
	alone bool
	// platform is set if it seems to fail only because of that.
	platform cluster.Platform
}

func revisionOf(pod *corev1.Pod) [2]string {
	owner, _ := kube.ControllerOf(pod)
	return [2]string{owner.Name, pod.Labels[appsv1.ControllerRevisionHashLabelKey]}
}

func containersReady(pod *corev1.Pod) bool {
	if c := kube.Condition(pod, corev1.ContainersReady); c != nil {
		return c.Status == corev1.ConditionTrue
	}
	return pod.Status.Phase != corev1.PodPending && !slices.ContainsFunc(pod.Status.ContainerStatuses, func(s corev1.ContainerStatus) bool { return !s.Ready })
}

func (k *kubelets) templateOf(pod *corev1.Pod) *corev1.PodTemplateSpec {
	w, _ := workload.Controller(k, pod)
	return w.Template
}

func (k *kubelets) noteFault(pod *corev1.Pod) {
	key, fault := workload.KeyOf(k, pod), startFault{pod: pod, template: k.templateOf(pod)}
	fault.container, fault.reason = Fault(pod)
	if has, needs, _ := cluster.WrongPlatform(k, pod); needs != "" && fault.reason != "" {
		fault.platform = has
	}
	// A StatefulSet's own template may be a later one by now.
	if t := fault.template; t != nil && imageOf(&t.Spec, fault.container) != imageOf(&pod.Spec, fault.container) {
		fault.template = nil
	}
	if at := slices.IndexFunc(k.faults[key], func(f startFault) bool { return revisionOf(f.pod) == revisionOf(pod) }); at >= 0 {
		if fault.alone = k.faults[key][at].alone; !fault.alone {
			return
		}
	} else {
		fault.alone = slices.ContainsFunc(workload.Pods(k, key), func(other *corev1.Pod) bool {
			return revisionOf(other) == revisionOf(pod) && kube.Placed(other) && containersReady(other) && other != pod
		})
	}
	k.faults[key] = append(k.faults[key], fault)
}

// imageOf is that of the first container if none is named.
func imageOf(spec *corev1.PodSpec, name string) string {
	for _, container := range slices.Concat(spec.Containers, spec.InitContainers) {
		if container.Name == name || name == "" {
			return container.Image
		}
	}
	return ""
}

// faultAhead returns the fault that a pod will have when it is started, or a doubt if it may have one.
func (k *kubelets) faultAhead(pod *corev1.Pod) (*startFault, *fact.Doubt) {
	doubt := k.untriedImage(pod)
	if len(k.faults) == 0 {
		return nil, doubt
	}
	key := workload.KeyOf(k, pod)
	for _, f := range k.faults[key] {
		pulls, why := slices.Contains(pullFaults, f.reason), ""
		switch {
		case imageOf(&pod.Spec, f.container) != imageOf(&f.pod.Spec, f.container):
		case f.platform.Label != "":
			if k.cluster.Engine().Node(pod.Spec.NodeName).Labels[f.platform.Label] == f.platform.Value {
				return &f, nil
			}
		case f.alone && pulls:
			why = "other pods run, but their nodes may have had the image already"
		case f.alone && pod.Name == f.pod.Name && kube.NamesClaim(&pod.Spec):
			why = "its replacement has the same disk"
		case f.alone:
		case pulls || revisionOf(pod) == revisionOf(f.pod) || runsAlike(f.template, k.templateOf(pod)):
			return &f, nil
		default:
			why = "the new template has the same image, with other settings"
		}
		if why != "" {
			doubt = mayNotStart(key, f.pod.Name+" does not ("+cmp.Or(f.reason, "not Ready")+"), and "+why)
		}
	}
	return nil, doubt
}

func mayNotStart(key kube.Key, why string) *fact.Doubt {
	return &fact.Doubt{
		Code: fact.MayNotStart, Worse: true, Hinge: "whether the new pods of " + key.Path() + " start",
		Message: "New pods of " + key.Path() + " are taken to start, and may not: " + why + ".",
	}
}

// untriedImage doubts a pod that is the first to get an image which has been waiting in an OnDelete template.
// Whoever drains its node may not know that this is an upgrade.
func (k *kubelets) untriedImage(pod *corev1.Pod) *fact.Doubt {
	key, _ := kube.ControllerOf(pod)
	waiting := waitingTemplate(k.cluster.Origin.Get(key))
	if waiting == nil {
		return nil
	}
	if _, known := k.untried[key]; !known {
		running := workload.Pods(k.cluster.Origin, key)
		k.untried[key] = slices.DeleteFunc(slices.Concat(waiting.Containers, waiting.InitContainers), func(c corev1.Container) bool {
			return len(running) == 0 || slices.ContainsFunc(running, func(pod *corev1.Pod) bool { return imageOf(&pod.Spec, c.Name) == c.Image })
		})
	}
	for _, c := range k.untried[key] {
		if imageOf(&pod.Spec, c.Name) == c.Image {
			return mayNotStart(key, "it updates OnDelete, so they get the image "+c.Image+", which none of its pods has run yet")
		}
	}
	return nil
}

// waitingTemplate returns the template of a workload that updates OnDelete, if no pod has been made from it yet.
func waitingTemplate(obj kube.Object) *corev1.PodSpec {
	switch o := obj.(type) {
	case *appsv1.StatefulSet:
		if controllers.Held(o) && o.Status.UpdatedReplicas == 0 {
			return &o.Spec.Template.Spec
		}
	case *appsv1.DaemonSet:
		if controllers.Held(o) && o.Status.UpdatedNumberScheduled == 0 {
			return &o.Spec.Template.Spec
		}
	}
	return nil
}

// runsAlike reports whether two templates differ in no more than where their pods go, and when they were restarted.
func runsAlike(a, b *corev1.PodTemplateSpec) bool {
	essence := func(template *corev1.PodTemplateSpec) any {
		containers, annotations := slices.Concat(template.Spec.InitContainers, template.Spec.Containers), maps.Clone(template.Annotations)
		for i := range containers {
			containers[i].Resources = corev1.ResourceRequirements{Limits: corev1.ResourceList{corev1.ResourceMemory: *containers[i].Resources.Limits.Memory()}}
		}
		delete(annotations, workload.RestartedAtAnnotation)
		return corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Annotations: annotations},
			Spec:       corev1.PodSpec{Containers: containers, Volumes: template.Spec.Volumes, ServiceAccountName: template.Spec.ServiceAccountName},
		}
	}
	return a != nil && b != nil && equality.Semantic.DeepEqual(essence(a), essence(b))
}

// failingLike returns a copy of a pod that has got as far as the faulty one.
func failingLike(pod, faulty *corev1.Pod, now time.Time) *corev1.Pod {
	pod = kube.WithConditions(pod, now,
		corev1.PodCondition{Type: corev1.PodReady, Status: corev1.ConditionFalse}, corev1.PodCondition{Type: corev1.ContainersReady, Status: corev1.ConditionFalse})
	status := &pod.Status
	status.Phase, status.InitContainerStatuses, status.ContainerStatuses = faulty.Status.Phase, faulty.Status.InitContainerStatuses, faulty.Status.ContainerStatuses
	return pod
}

// resumeStart lets an unready pod of the dump start in its time, unless it fails or has tried for too long.
func (k *kubelets) resumeStart(pod *corev1.Pod) {
	since := pod.CreationTimestamp.Time
	if c := kube.Condition(pod, corev1.PodScheduled); c != nil && c.LastTransitionTime.After(since) {
		since = c.LastTransitionTime.Time
	}
	key, node := kube.KeyOf(pod), store.Get[*corev1.Node](k, "", pod.Spec.NodeName)
	switch _, reason := Fault(pod); {
	case reason != "":
		k.noteFault(pod)
	case k.cluster.WaitsForDisk(pod) != nil || pod.Status.Phase == corev1.PodPending && !runsPods(node):
		k.start(pod)
	case containersReady(pod) || !runsPods(node):
	case k.Now().Sub(since) < StartingFor+k.startsIn(pod):
		ready := since.Add(k.startsIn(pod))
		if !ready.After(k.Now()) { // it is late, and a first step must not count on it
			ready = k.Now().Add(k.startsIn(pod))
		}
		k.starting.Set(key, ready)
		k.At(controllers.Task{Key: key}, ready)
	default:
		k.noteFault(pod)
	}
}
