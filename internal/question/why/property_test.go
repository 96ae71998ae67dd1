package why

import (
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/internal/testkit/recorded"
)

func TestQuestionsLeaveTheClusterAsItWas(t *testing.T) {
	for name, inv := range recorded.Clusters(t, "mixed-*") {
		view := cluster.New(inv, cluster.Settings{})
		explain := func(pods ...*corev1.Pod) []*Answer {
			q := ask(t.Context(), view, Options{})
			q.addNamedPods(t.Context(), pods)
			return q.result.Pods
		}
		first := explain(inv.Pods...)
		for i, pod := range slices.Backward(byName(inv.Pods)) {
			if want, got := kube.JSON(first[i]), kube.JSON(explain(pod)[0]); want != got {
				t.Fatalf("%s, %s: first\n%s\nthen\n%s", name, pod.Name, want, got)
			}
			if cause := first[i].Cause; first[i].Status == Unschedulable && (cause == "" || strings.Contains(cause, "  ") || strings.HasSuffix(cause, " ")) {
				t.Errorf("%s, %s: the cause %q has a gap", name, pod.Name, cause)
			}
		}
	}
}
