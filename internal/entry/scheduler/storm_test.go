//go:build reference

package scheduler

import (
	"fmt"
	"net/http"
	"sync"
	"testing"
	"time"

	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// Each node is full with four pods of four workloads, and each workload may lose one. There are as many urgent pods as
// workloads, so the rules call for one victim for each, and no two of one workload.
func TestReferencePreemptionStorm(t *testing.T) {
	const size = 100
	c := startCluster(t, "base", untainted)
	c.StartControllers("--controllers=disruption-controller")
	c.Kubectl("create", "priorityclass", "urgent", "--value=1000")
	pods := c.Client.CoreV1().Pods("default")
	c.each(size, func(i int) error { return c.createNode(newNode(fmt.Sprint("node-", i), "storm", "4")) })
	c.each(4*size, func(i int) error {
		pod := newPod("default", fmt.Sprint("pod-", i), "1")
		pod.Labels, pod.Spec.NodeName = map[string]string{"app": fmt.Sprint("app-", i/4)}, fmt.Sprint("node-", i%size)
		if err := c.createPod(pod); err != nil {
			return err
		}
		_, err := pods.Patch(t.Context(), pod.Name, types.MergePatchType,
			[]byte(`{"status": {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}}`), metav1.PatchOptions{}, "status")
		return err
	})
	c.each(size, func(i int) error {
		app := fmt.Sprint("app-", i)
		_, err := c.Client.PolicyV1().PodDisruptionBudgets("default").Create(t.Context(), &policyv1.PodDisruptionBudget{
			ObjectMeta: metav1.ObjectMeta{Name: app},
			Spec:       policyv1.PodDisruptionBudgetSpec{MinAvailable: new(intstr.FromInt32(3)), Selector: &metav1.LabelSelector{MatchLabels: map[string]string{"app": app}}},
		}, metav1.CreateOptions{})
		return err
	})
	c.has("pdb", ".items[*].status.disruptionsAllowed", fmt.Sprintf("^(1 ?){%d}$", size))
	c.each(size, func(i int) error {
		pod := newPod("default", fmt.Sprint("urgent-", i), "1")
		pod.Spec.PriorityClassName = "urgent"
		return c.createPod(pod)
	})

	berth := c.berth()
	victims := map[string]string{}
	c.eventually(func() string {
		waiting := 0
		for _, pod := range must(pods.List(t.Context(), metav1.ListOptions{})).Items {
			if pod.Spec.NodeName == "" {
				waiting++
			} else if pod.DeletionTimestamp != nil { // in a kubelet's place
				victims[pod.Name] = pod.Labels["app"]
				_ = c.deletePod(pod.Namespace, pod.Name) // the next round tries again
			}
		}
		return unless(waiting == 0, "%d urgent pods still wait", waiting)
	})
	berth.counts("scheduler_preemption_victims_sum", size)
	lost := map[string]int{}
	for _, app := range victims {
		lost[app]++
	}
	if len(victims) != size || len(lost) != size {
		t.Errorf("%d pods of %d workloads were removed, want %d of as many: %v", len(victims), len(lost), size, lost)
	}
}

func TestReferenceRate(t *testing.T) {
	const pods = 200
	c := startCluster(t, "base", untainted)
	// bindingTimes returns when each binding came. Until then the API server answers that it is too busy.
	bindingTimes := func(pool, config string, busyFor time.Duration) (times []time.Time) {
		var mutex sync.Mutex
		c.each(2, func(i int) error { return c.createNode(newNode(fmt.Sprint(pool, i), pool, "100")) })
		c.each(pods, func(i int) error {
			pod := newPod("default", fmt.Sprint(pool, i), "1")
			pod.Spec.NodeSelector = map[string]string{"pool": pool}
			return c.createPod(pod)
		})
		proxy := c.startProxy()
		proxy.onBinding = func(_ int64, w http.ResponseWriter, _ *http.Request) bool {
			mutex.Lock()
			defer mutex.Unlock()
			times = append(times, time.Now())
			return time.Since(times[0]) < busyFor && answer(w, http.StatusTooManyRequests)
		}
		berth := c.start(berthProgram(), "run", "--kubeconfig", proxy.kubeconfig, "--listen=127.0.0.1:0",
			"--config", c.file(configHeader+"leaderElection: {leaderElect: false}\nprofiles: [{schedulerName: berth}]\n"+config))
		berth.counts(`scheduler_schedule_attempts_total{profile="berth",result="scheduled"}`, pods)
		c.stop(berth)
		mutex.Lock()
		defer mutex.Unlock()
		return times
	}
	if times := bindingTimes("limited", "clientConnection: {qps: 100, burst: 1}", 0); times[pods-1].Sub(times[0]) < 1500*time.Millisecond {
		t.Errorf("at 100 a second, %d bindings took %v", pods, times[pods-1].Sub(times[0]))
	}
	// Each of the 64 bindings that may be under way then rests for a second.
	if times := bindingTimes("told", "", 1900*time.Millisecond); len(times) > pods+2*64 {
		t.Errorf("%d bindings were sent to a server that asked for fewer", len(times)-pods)
	}
}
