//go:build reference

package cli

import (
	"bytes"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	resourcehelper "k8s.io/component-helpers/resource"
	schedulinghelper "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/klog/v2"

	"github.com/berth/berth/internal/cluster/source"
)

// The outcome is checked with Kubernetes' own helpers, not with the engine.
func TestReferencePlanOnAProductionTrace(t *testing.T) {
	if os.Getenv("BERTH_SHARED") == "" {
		t.Skip("BERTH_SHARED is not set")
	}
	trace, err := exec.CommandContext(t.Context(), filepath.Join(os.Getenv("BERTH_SHARED"), "data/alibaba-gpu-2023/to-cluster")).Output()
	if err != nil {
		t.Fatal(err)
	}
	var stdout, stderr bytes.Buffer
	if status := execute(t.Context(), newRootCommand(), []string{"plan", "--from", "-", "-o", "json"}, bytes.NewReader(trace), &stdout, &stderr); status != 0 {
		t.Fatalf("exit status %d: %s", status, &stderr)
	}
	var result struct {
		Events  []struct{ Type, Pod, Node string }
		Pending []struct{ Pod string }
	}
	if err := json.Unmarshal(stdout.Bytes(), &result); err != nil {
		t.Fatal(err)
	}
	cluster, err := source.Dump([]string{"-"}, bytes.NewReader(trace))
	if err != nil {
		t.Fatal(err)
	}

	pods, nodes := map[string]*corev1.Pod{}, map[string]*corev1.Node{}
	for _, pod := range cluster.Pods {
		pods[pod.Namespace+"/"+pod.Name] = pod
	}
	for _, node := range cluster.Nodes {
		nodes[node.Name] = node.DeepCopy()
	}
	needs := func(pod *corev1.Pod) corev1.ResourceList {
		requests := resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{})
		requests[corev1.ResourcePods] = resource.MustParse("1")
		return requests
	}
	fits := func(pod *corev1.Pod, requests corev1.ResourceList, node *corev1.Node) bool {
		for name, request := range requests {
			if request.Cmp(node.Status.Allocatable[name]) > 0 {
				return false
			}
		}
		selected, _ := nodeaffinity.GetRequiredNodeAffinity(pod).Match(node)
		_, repelled := schedulinghelper.FindMatchingUntoleratedTaint(klog.Logger{}, node.Spec.Taints, pod.Spec.Tolerations, nil, false)
		return selected && !repelled
	}
	placed := 0
	for _, event := range result.Events {
		if event.Type != "Scheduled" {
			continue
		}
		pod, node := pods[event.Pod], nodes[event.Node]
		if placed++; !fits(pod, needs(pod), node) {
			t.Fatalf("%s does not fit %s", event.Pod, event.Node)
		}
		for name, request := range needs(pod) {
			left := node.Status.Allocatable[name]
			left.Sub(request)
			node.Status.Allocatable[name] = left
		}
	}
	for _, pending := range result.Pending {
		pod := pods[pending.Pod]
		requests := needs(pod)
		for _, node := range nodes {
			if fits(pod, requests, node) {
				t.Fatalf("%s is left pending, but fits %s", pending.Pod, node.Name)
			}
		}
	}
	if placed+len(result.Pending) != len(pods) {
		t.Errorf("%d placed and %d pending, of %d pods", placed, len(result.Pending), len(pods))
	}
}
