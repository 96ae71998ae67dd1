package plan

import (
	"fmt"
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
// The targets are 2 s for a lost zone and 5 s for each node.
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

// BenchmarkProvision has Karpenter make nodes for 5,000 pending pods out of eleven instance types, from loaded objects to
// the whole result. Constrained, a third spread by zone and a third want a node each. The targets are 0.5 and 1 CPU second.
func BenchmarkProvision(b *testing.B) {
	for _, name := range []string{"Plain", "Constrained"} {
		b.Run(name, func(b *testing.B) {
			var manifests []string
			for i := range 100 {
				app, spec := fmt.Sprint("w", i), ""
				if name == "Constrained" {
					spec = []string{"", onePerNode(app), spreadByZone(app)}[i%3]
				}
				manifests = append(manifests, replicated(app, "50", []string{"100m", "250m", "500m", "1", "2"}[i%5], spec))
			}
			inv, settings := scaledBy(b, running(b, manifests...), nodePool("main", "", frozen)), catalogued(b)
			for b.Loop() {
				p := playScaled(b, inv, settings, "")
				if p.Stats.Placed != len(inv.Pods) {
					b.Fatalf("%d of %d pods are placed", p.Stats.Placed, len(inv.Pods))
				}
				b.ReportMetric(float64(len(p.NodeChanges)), "nodes")
			}
		})
	}
}
