package check

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/cluster/workload"
)

// subject is one pod spec: an outermost workload's, or that of a pod whose owner was not read.
type subject struct {
	kube.Object
	// key and workload differ for a ReplicaSet or a Job whose owner was not read.
	key, workload kube.Key
	spec          *corev1.PodSpec
	labels        map[string]string
	path          string
	replicas      int
	// agent is set for what belongs to a node: a DaemonSet or its pod, a static pod.
	agent bool
	// partial is set for a patch, and refused for that or for what the API server would not take.
	partial, refused bool
	// pod is the spec as it comes to the scheduler. It is set where there are nodes.
	pod *corev1.Pod
}

// at is the path of a field of the pod's spec.
func (s *subject) at(field string) string { return s.path + "." + field }

func findSubjects(c *checker) (subjects []*subject) {
	for w := range workload.All(c.objects) {
		if _, owned := workload.Controller(c.objects, w.Object); !owned {
			subjects = append(subjects, &subject{
				Object: w.Object, key: w.Key, workload: workload.KeyOf(c.objects, w.Object), spec: &w.Template.Spec, labels: w.Template.Labels, path: strings.Join(w.TemplatePath, ".") + ".spec",
				replicas: int(w.Replicas), agent: w.Kind == kube.DaemonSet, partial: isPartial(w.Object),
			})
		}
	}
	seen := map[kube.Key]bool{}
	for _, pod := range c.examined.Pods {
		if _, owned := workload.Controller(c.objects, pod); owned || kube.Finished(pod) || seen[workload.KeyOf(c.objects, pod)] {
			continue
		}
		key := workload.KeyOf(c.objects, pod)
		seen[key] = true
		subjects = append(subjects, &subject{
			Object: pod, key: key, workload: key, spec: &pod.Spec, labels: pod.Labels, path: "spec", replicas: len(workload.Pods(c.objects, key)),
			agent: kube.Static(pod) || kube.Daemon(pod),
		})
	}
	for _, s := range subjects {
		s.refused = s.partial || c.invalid[s.Object]
	}
	return subjects
}

func isPartial(obj kube.Object) bool {
	w, isWorkload := workload.Of(obj)
	return isWorkload && len(w.Template.Spec.Containers) == 0 && w.Selector == nil && w.Kind != kube.Job && w.Kind != kube.CronJob
}

func (s *subject) isCritical() bool {
	return strings.Contains(s.spec.PriorityClassName, "critical") || s.pod != nil && s.pod.Spec.Priority != nil && *s.pod.Spec.Priority >= 1_000_000
}

func (s *subject) isStateful() bool {
	return s.key.Kind == kube.StatefulSet || kube.NamesClaim(s.spec)
}

// devices lists the extended resources that any container asks for.
func (s *subject) devices() (names []corev1.ResourceName) {
	for _, container := range slices.Concat(s.spec.InitContainers, s.spec.Containers) {
		for name := range container.Resources.Limits {
			if kube.Device(name) {
				names = append(names, name)
			}
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}
