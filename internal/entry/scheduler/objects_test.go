package scheduler

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth/berth/internal/base/kube"
)

func newNode(name, pool, cpu string) *corev1.Node {
	room := corev1.ResourceList{"cpu": resource.MustParse(cpu), "memory": resource.MustParse("64Gi"), "pods": resource.MustParse("110")}
	return &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{corev1.LabelHostname: name, "pool": pool}},
		Status:     corev1.NodeStatus{Capacity: room, Allocatable: room},
	}
}

func newPod(namespace, name, cpu string) *corev1.Pod {
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name},
		Spec: corev1.PodSpec{SchedulerName: kube.BerthScheduler, Containers: []corev1.Container{{
			Name: "main", Image: "main", Resources: corev1.ResourceRequirements{Requests: corev1.ResourceList{"cpu": resource.MustParse(cpu)}},
		}}},
	}
}

const hopelessEvery = 50

// novelPod has labels, selectors, tolerations, and an image that no pod has had.
func novelPod(n int) *corev1.Pod {
	word := fmt.Sprint("w", n)
	pod := newPod("default", word, fmt.Sprint(100+n%900, "m"))
	pod.Labels = map[string]string{"app": word, word: "yes"}
	own := &metav1.LabelSelector{MatchLabels: map[string]string{word: "yes"}}
	pod.Spec.Containers[0].Image = word
	pod.Spec.Containers[0].Ports = []corev1.ContainerPort{{ContainerPort: 80, HostPort: int32(1 + n%65535)}}
	pod.Spec.Tolerations = []corev1.Toleration{{Key: word, Operator: corev1.TolerationOpExists}}
	pod.Spec.TopologySpreadConstraints = []corev1.TopologySpreadConstraint{
		{MaxSkew: 1, TopologyKey: corev1.LabelHostname, WhenUnsatisfiable: corev1.DoNotSchedule, LabelSelector: own},
	}
	pod.Spec.Affinity = &corev1.Affinity{
		PodAntiAffinity: &corev1.PodAntiAffinity{RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{
			{TopologyKey: corev1.LabelHostname, LabelSelector: &metav1.LabelSelector{MatchLabels: map[string]string{"app": word}}},
		}},
		NodeAffinity: &corev1.NodeAffinity{PreferredDuringSchedulingIgnoredDuringExecution: []corev1.PreferredSchedulingTerm{
			{Weight: 1, Preference: corev1.NodeSelectorTerm{MatchExpressions: []corev1.NodeSelectorRequirement{{Key: word, Operator: corev1.NodeSelectorOpExists}}}},
		}},
	}
	if n%hopelessEvery == 0 {
		pod.Spec.NodeSelector = map[string]string{word: word}
	}
	return pod
}
