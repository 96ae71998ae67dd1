package why

import (
	"testing"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/internal/cluster/admission"
	"github.com/berth/berth/internal/cluster/inventory"
	"github.com/berth/berth/internal/testkit/synthetic"
)

// BenchmarkWhy is all of `berth why -A` between loading and printing: 500 pending pods in 50 workloads, on 5,000 nodes.
func BenchmarkWhy(b *testing.B) {
	inv := &inventory.Inventory{}
	for obj := range synthetic.Production(5000) {
		admission.Default(obj)
		inv.Add(obj, inventory.Origin{})
	}
	for b.Loop() {
		result, err := Everything(b.Context(), cluster.New(inv, cluster.Settings{}), "", labels.Everything(), Options{})
		if err != nil {
			b.Fatal(err)
		}
		for _, pod := range result.Pods {
			if len(pod.Fixes) == 0 {
				b.Fatalf("no fix for %s: %s", pod.Name, pod.Cause)
			}
		}
	}
}
