//go:build reference

package scheduler

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/testkit/synthetic"
)

// variedProfiles holds the reading of a configuration against kube-scheduler's, too.
const variedProfiles = `percentageOfNodesToScore: 100
profiles:
- schedulerName: default-scheduler
- schedulerName: packer
  plugins:
    multiPoint: {enabled: [{name: TaintToleration}, {name: NodeAffinity, weight: 4}]}
    score: {enabled: [{name: NodeResourcesFit, weight: 5}], disabled: [{name: NodeResourcesBalancedAllocation}]}
  pluginConfig:
  - {name: NodeResourcesFit, args: {scoringStrategy: {type: MostAllocated, resources: [{name: cpu, weight: 3}, {name: memory}]}}}
  - {name: InterPodAffinity, args: {hardPodAffinityWeight: 20, ignorePreferredTermsOfExistingPods: true}}
- schedulerName: shaped
  plugins: {multiPoint: {disabled: [{name: TaintToleration}]}}
  pluginConfig:
  - name: NodeResourcesFit
    args:
      scoringStrategy:
        type: RequestedToCapacityRatio
        requestedToCapacityRatio: {shape: [{utilization: 0, score: 2}, {utilization: 40, score: 10}, {utilization: 90, score: 0}]}
  - name: PodTopologySpread
    args:
      defaultingType: List
      defaultConstraints:
      - {maxSkew: 3, topologyKey: kubernetes.io/hostname, whenUnsatisfiable: DoNotSchedule}
      - {maxSkew: 1, topologyKey: topology.kubernetes.io/zone, whenUnsatisfiable: ScheduleAnyway}
  - name: NodeAffinity
    args:
      addedAffinity:
        requiredDuringSchedulingIgnoredDuringExecution:
          nodeSelectorTerms: [{matchExpressions: [{key: example.com/pool, operator: NotIn, values: [gpu]}]}]
        preferredDuringSchedulingIgnoredDuringExecution:
        - {weight: 30, preference: {matchExpressions: [{key: topology.kubernetes.io/zone, operator: In, values: [zone-1]}]}}
`

func TestReferenceShadow(t *testing.T) {
	const pods, nodeCount = 2000, 200
	c := startCluster(t, "shadow", untainted)
	nodes, _, pending := synthetic.Distinct.Cluster(pods)
	c.each(nodeCount, func(i int) error {
		nodes[i].Status.Images = []corev1.ContainerImage{{Names: []string{pending[i%20].Spec.Containers[0].Image}, SizeBytes: 900 << 20}}
		return c.createNode(nodes[i])
	})
	c.each(pods/25, func(i int) error {
		app := fmt.Sprint("app-", i)
		_, err := c.Client.CoreV1().Services("default").Create(t.Context(), &corev1.Service{
			ObjectMeta: metav1.ObjectMeta{Name: app}, Spec: corev1.ServiceSpec{ClusterIP: "None", Selector: map[string]string{"app": app}},
		}, metav1.CreateOptions{})
		return err
	})
	config := c.file(configHeader + variedProfiles + "leaderElection: {leaderElect: false}\nclientConnection: {qps: 5000, kubeconfig: " + c.Kubeconfig + "}")
	c.StartScheduler("--config", config)
	berth := c.berth("--shadow", "--config", config)

	watch := must(c.Client.CoreV1().Pods("default").Watch(t.Context(), metav1.ListOptions{ResourceVersion: "0"}))
	defer watch.Stop()
	for i, pod := range pending {
		pod.Spec.SchedulerName = []string{"default-scheduler", "packer", "default-scheduler", "shaped"}[i%4]
		if i%11 == 0 {
			pod.Spec.Containers[0].Ports = []corev1.ContainerPort{{ContainerPort: 80, HostPort: int32(8000 + i%7)}}
		}
		if err := c.createPod(pod); err != nil {
			t.Fatal(err)
		}
		for change := range watch.ResultChan() {
			seen := change.Object.(*corev1.Pod)
			if condition := kube.Condition(seen, corev1.PodScheduled); seen.Name == pod.Name && condition != nil {
				if seen.Spec.NodeName == "" {
					t.Fatalf("%s: %s", pod.Name, condition.Message)
				}
				break
			}
		}
	}
	berth.counts("berth_shadow_bindings_total", pods)
	berth.counts(`berth_shadow_bindings_total{verdict="top_score"}`, pods)

	// A shadow that agreed with everything would pass so far.
	c.Stop("kube-scheduler")
	c.addNode("barred", "barred", "1")
	c.Kubectl("cordon", "barred")
	c.addNode("cramped", "cramped", "1")
	berth.counts(`scheduler_cache_size{type="nodes"}`, nodeCount+2)
	for _, node := range []string{"barred", "cramped"} {
		pod := newPod("default", node, "1")
		pod.Spec.SchedulerName = ""
		binding := &corev1.Binding{ObjectMeta: pod.ObjectMeta, Target: corev1.ObjectReference{Name: node}}
		c.each(1, func(int) error { return c.createPod(pod) })
		c.each(1, func(int) error {
			return c.Client.CoreV1().Pods("default").Bind(t.Context(), binding, metav1.CreateOptions{})
		})
	}
	berth.logs("would have refused this binding.* node=barred rule=NodeUnschedulable")
	berth.logs("would have chosen a better node.* node=cramped")
	c.stop(berth)
	berth.logs("top_score=2000 lower_score=1 refused=1 not_judged=0")
	if log := berth.log(); strings.Contains(log, "forbidden") {
		t.Errorf("the shadow asked for more than to read:\n%s", log)
	}

	for kubeconfig, want := range map[string]string{c.kubeconfig: "cannot get leases.coordination.k8s.io/berth", c.KubeconfigAs("nobody"): "cannot list"} {
		output, err := exec.Command(berthProgram(), "run", "--kubeconfig", kubeconfig, fmt.Sprint("--shadow=", kubeconfig != c.kubeconfig)).CombinedOutput()
		if err == nil || !strings.Contains(string(output), "error: "+want) {
			t.Errorf("without the rights: %v\n%s", err, output)
		}
	}
}
