package cli

import (
	"encoding/json"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	resourcehelper "k8s.io/component-helpers/resource"

	"github.com/berth/berth/internal/advice/harm"
	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/cluster/source"
	"github.com/berth/berth/internal/question/plan"
	"github.com/berth/berth/internal/question/pools"
	"github.com/berth/berth/internal/question/why"
)

const productionSnapshot = "testdata/production/snapshot.json.gz"

func jsonAnswer[Result any](t *testing.T, line string) (result Result) {
	t.Helper()
	must(t, json.Unmarshal([]byte(answer(t, line+" -o json")), &result))
	return result
}

func TestPoolsFitOnAScreen(t *testing.T) {
	text := answer(t, "pools --from "+productionSnapshot)
	lines := strings.Split(strings.TrimSpace(text), "\n")
	if len(lines) > 50 || !strings.HasPrefix(text, "40 nodes in 7 pools") || slices.ContainsFunc(lines, func(line string) bool { return len(line) > 110 }) {
		t.Errorf("%d lines:\n%s", len(lines), text)
	}
}

func TestPoolsAgreeWithTheOtherCommands(t *testing.T) {
	const from = " --from " + productionSnapshot
	inv, err := source.Dump([]string{productionSnapshot}, nil)
	must(t, err)
	sweep := jsonAnswer[plan.Result](t, "plan fail nodes --each node"+from).Failures
	nodes := 0
	for _, pool := range jsonAnswer[pools.Result](t, "pools"+from).Pools {
		var members []string
		allocatable, requested := pools.Amounts{}, pools.Amounts{}
		add := func(sum pools.Amounts, list corev1.ResourceList) {
			for name, quantity := range list {
				sum[name] += quantity.AsApproximateFloat64()
			}
		}
		for _, node := range inv.Nodes {
			if node.Labels[pool.Label] == pool.Name {
				members = append(members, node.Name)
				add(allocatable, node.Status.Allocatable)
			}
		}
		for _, pod := range inv.Pods {
			if slices.Contains(members, pod.Spec.NodeName) && !kube.Finished(pod) {
				add(requested, resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{}))
			}
		}
		nodes += pool.Nodes
		for _, name := range []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory, "nvidia.com/gpu"} {
			if off := math.Abs(pool.Allocatable[name]-allocatable[name]) + math.Abs(pool.Requested[name]-requested[name]) +
				math.Abs(pool.Free[name]+requested[name]-allocatable[name]); off > 1e-6 || pool.Nodes != len(members) {
				t.Errorf("%s has %v of %v %s requested, but is given as %+v", pool.Name, requested[name], allocatable[name], name, pool)
			}
		}

		fits := func(cpu, memory float64) bool {
			path := filepath.Join(t.TempDir(), "pod.yaml")
			must(t, os.WriteFile(path, fmt.Appendf(nil, `{apiVersion: v1, kind: Pod, metadata: {name: largest}, spec: {nodeSelector: {%s: %s},
				tolerations: [{operator: Exists}], containers: [{name: main, image: app, resources: {requests: {cpu: %.0fm, memory: "%.0f"}}}]}}`, pool.Label, pool.Name, 1000*cpu, memory), 0o600))
			return jsonAnswer[why.Result](t, "why --autoscalers=false -f "+path+from).Pods[0].Code == "Fits"
		}
		byCPU, byMemory := pool.LargestPod, pool.LargestPodByMemory
		if !fits(byCPU.CPU, byCPU.Memory) || !fits(byMemory.CPU, byMemory.Memory) || fits(byCPU.CPU+0.001, 1) || fits(byCPU.CPU, byCPU.Memory+1) || fits(0.001, byMemory.Memory+1) {
			t.Errorf("%s: %+v and %+v are not the largest pods that fit", pool.Name, byCPU, byMemory)
		}

		harmful := []string{}
		for _, failure := range sweep.Ranked {
			if failure.Verdict == harm.Harmful && slices.Contains(members, failure.Name) {
				harmful = append(harmful, failure.Name)
			}
		}
		if loss := pool.NodeLoss; loss.Tried != pool.Nodes || !slices.Equal(loss.Harmful, harmful) || (loss.Verdict == harm.Harmful) != (len(harmful) > 0) {
			t.Errorf("plan finds the loss of %q harmful, but %s has %+v", harmful, pool.Name, loss)
		}
		// The loss of one of arm64's nodes only breaks a budget, and that of its zone does no less.
		if pool.Name == "arm64" && len(harmful) > 0 && pool.ZoneLoss.Verdict != harm.Harmful {
			t.Errorf("arm64 cannot lose %q, but has %+v for its zones", harmful, pool.ZoneLoss)
		}
	}
	if nodes != len(inv.Nodes) {
		t.Errorf("the pools have %d of %d nodes", nodes, len(inv.Nodes))
	}
}
