package engine

import (
	"fmt"
	"testing"

	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/testkit/synthetic"
)

// BenchmarkPlace builds the indexes and places every pending pod, as `berth plan` does.
func BenchmarkPlace(b *testing.B) {
	for _, size := range []int{5000, 50000} {
		for _, shape := range synthetic.Shapes {
			b.Run(fmt.Sprintf("%d/%s", size, shape), func(b *testing.B) {
				nodes, running, pending := shape.Cluster(size)
				placed := 0
				for b.Loop() {
					e := New(kube.Release{})
					e.Grow(size, 3*size)
					for _, node := range nodes {
						e.Set(node)
					}
					for _, pod := range running {
						e.Set(pod)
					}
					for _, pod := range pending {
						if decision := e.Place(pod); decision.Node != "" {
							e.Assume(pod, decision)
							placed++
						}
					}
				}
				b.ReportMetric(float64(placed)/b.Elapsed().Seconds(), "pods/s")
			})
		}
	}
}
