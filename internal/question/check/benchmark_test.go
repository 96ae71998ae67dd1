package check

import (
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	policyv1 "k8s.io/api/policy/v1"

	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/cluster/admission"
	"github.com/berth/berth/internal/cluster/inventory"
	"github.com/berth/berth/internal/testkit/synthetic"
)

// BenchmarkCheck is all of `berth check` between loading and printing, for 2,276 workloads on 5,000 nodes.
func BenchmarkCheck(b *testing.B) {
	cluster, manifests := &inventory.Inventory{}, &inventory.Inventory{}
	for obj := range synthetic.Production(5000) {
		admission.Default(obj)
		cluster.Add(obj, inventory.Origin{})
		switch obj.(type) {
		case *appsv1.Deployment, *appsv1.DaemonSet, *policyv1.PodDisruptionBudget:
			manifests.Add(obj.DeepCopyObject().(kube.Object), inventory.Origin{})
		}
	}
	for name, in := range map[string]Input{"cluster": {Cluster: cluster}, "manifests": {Cluster: cluster, Manifests: manifests}} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				stuck := 0
				result, err := Check(b.Context(), in)
				if err != nil {
					b.Fatal(err)
				}
				for _, f := range result.Findings {
					if f.Rule == fitsNowhere.Name {
						stuck++
					}
				}
				if stuck != 50 {
					b.Fatalf("%d workloads fit nowhere, want 50", stuck)
				}
			}
		})
	}
}
