package diagnose

import (
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/internal/testkit/recorded"
)

func TestDiscreetCauseNamesNoTaintAndNoStranger(t *testing.T) {
	for name, inv := range recorded.Clusters(t, "*") {
		view := cluster.New(inv, cluster.Settings{})
		for _, pod := range cluster.Pending(view) {
			cause := Pod(view, Subject{Pod: pod, Discreet: true}).Cause()
			leaks := strings.Contains(cause.Clause, "the taint") || slices.ContainsFunc(inv.Pods, func(other *corev1.Pod) bool {
				return other.Namespace != pod.Namespace && strings.Contains(cause.Clause, kube.KeyOf(other).String())
			})
			if leaks || cause.Code != Pod(view, Subject{Pod: pod}).Cause().Code {
				t.Errorf("%s, %s: %s: %s", name, pod.Name, cause.Code, cause.Clause)
			}
		}
	}
}
