package plan

import (
	"sync"
	"testing"
	"time"

	"github.com/berth/berth/internal/cluster/admission"
	"github.com/berth/berth/internal/cluster/inventory"
	"github.com/berth/berth/internal/simulation/steps"
	"github.com/berth/berth/internal/testkit/synthetic"
)

var production = sync.OnceValue(func() *inventory.Inventory {
	inv := &inventory.Inventory{Now: time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)}
	for obj := range synthetic.Production(5000) {
		admission.Default(obj)
		inv.Add(obj, inventory.Origin{})
	}
	return inv
})

// BenchmarkProduction plays steps on 5,000 nodes and 50,000 pods, from loaded objects to the whole result.
// The targets are 5 s for a lost zone and 60 s for each node.
func BenchmarkProduction(b *testing.B) {
	for _, bench := range [][2]string{
		{"LostZone", "fail nodes -l topology.kubernetes.io/zone=zone-0"},
		{"EachNode", "fail nodes --each node"},
		{"Drain", "drain node-00001 --ignore-daemonsets"},
		{"ReplacePool", "replace nodes -l example.com/pool=gpu --max-surge 5"},
		{"RestartDaemonSet", "rollout restart ds/agent -n kube-system"},
	} {
		b.Run(bench[0], func(b *testing.B) {
			inv := production()
			runbook, err := steps.ParseRunbook(bench[1], "steps", steps.Scope{})
			if err != nil {
				b.Fatal(err)
			}
			for b.Loop() {
				options := defaults
				result, err := Run(b.Context(), viewOf(inv), runbook, options)
				if err != nil {
					b.Fatal(err)
				}
				b.ReportMetric(float64(len(result.Events)), "events")
			}
		})
	}
}

// BenchmarkPlacePending places 5,000 pods on 5,000 nodes, from loaded objects to the whole result.
func BenchmarkPlacePending(b *testing.B) {
	for _, shape := range synthetic.Shapes {
		b.Run(string(shape), func(b *testing.B) {
			nodes, running, pending := shape.Cluster(5000)
			inv := &inventory.Inventory{Nodes: nodes, Pods: append(running, pending...)}
			for b.Loop() {
				result, err := Run(b.Context(), viewOf(inv), nil, Options{})
				if err != nil {
					b.Fatal(err)
				}
				b.ReportMetric(float64(result.Stats.Placed)/result.Stats.PlaceSeconds, "pods/s")
			}
		})
	}
}
