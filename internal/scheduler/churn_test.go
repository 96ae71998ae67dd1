//go:build reference

package scheduler

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
)

func TestReferenceMemoryIsFlatUnderChurn(t *testing.T) {
	skipUnlessLong(t)
	const pods, batch, warmUp = 100_000, 1000, 20_000
	t.Setenv("GOGC", "400") // the control plane is what takes the time
	c := startCluster(t, "base", untainted, "--delete-collection-workers=8", "--enable-priority-and-fairness=false")
	t.Setenv("GOGC", "")
	config := *c.Config
	config.ContentType = runtime.ContentTypeProtobuf
	c.Client = kubernetes.NewForConfigOrDie(&config)
	c.each(100, func(i int) error { return c.createNode(newNode(fmt.Sprint("node-", i), "churn", "64")) })
	berth := c.berth("--taint-eviction", "--config", c.file(configHeader+unthrottled+"enableProfiling: true\nprofiles: [{schedulerName: berth}]"))
	var settled float64
	for done := batch; done <= pods; done += batch {
		c.each(batch, func(i int) error { return c.createPod(novelPod(done + i)) })
		berth.counts("scheduler_pod_scheduling_attempts_count", float64(done-done/hopelessEvery))
		berth.counts(`scheduler_pending_pods{queue="unschedulable"}`, batch/hopelessEvery)
		if err := c.Client.CoreV1().Pods("default").DeleteCollection(t.Context(), *metav1.NewDeleteOptions(0), metav1.ListOptions{}); err != nil {
			t.Fatal(err)
		}
		berth.counts("scheduler_pending_pods", 0)
		if done%10_000 != 0 {
			continue
		}
		berth.get("/debug/pprof/heap?gc=1")
		live := berth.metric("go_memstats_heap_alloc_bytes ") / (1 << 20)
		t.Logf("%6d pods: %.1f MiB of heap, %.0f MiB resident, %.0f goroutines", done, live,
			berth.metric("process_resident_memory_bytes")/(1<<20), berth.metric("go_goroutines"))
		if done <= warmUp {
			settled = max(settled, live)
		} else if live > settled+4 { // the bounded caches fill and empty, and a leak of 50 bytes a pod is more than that
			t.Errorf("the heap has grown from %.1f MiB", settled)
		}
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
