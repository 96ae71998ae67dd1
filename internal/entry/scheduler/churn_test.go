//go:build reference

package scheduler

import (
	"fmt"
	"testing"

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
