package pools

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	resourcehelper "k8s.io/component-helpers/resource"

	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/internal/cluster/workload"
	"github.com/berth/berth/internal/engine"
)

// Tenant is a workload, as "namespace/kind/name", with its pods in a pool.
type Tenant struct {
	Workload string `json:"workload"`
	Pods     int    `json:"pods"`
	// MayRun is false for one that only has pods there from before.
	MayRun bool `json:"mayRun"`
}

func addTenants(view *cluster.View, pools []*Pool) {
	e, poolOf := view.Engine(), byNode(pools)
	for _, w := range view.Census() {
		if w.Specimen == nil || workload.ServesItsNode(view, w.Specimen) {
			continue
		}
		tenants, requests := map[*Pool]*Tenant{}, resourcehelper.PodRequests(w.Specimen, resourcehelper.PodResourcesOptions{})
		pinned := ""
		if owner, read := workload.OfAny(view.Get(w.Key)); read {
			pinned = owner.Template.Spec.NodeName // it passes by the scheduler, and so by NoSchedule taints
		}
		for node := range e.Selected(w.Specimen) {
			if p := poolOf[node.Name]; p != nil && tenants[p] == nil && largeEnough(node, requests) &&
				(node.Name == pinned || pinned == "" && cluster.PassesLastingTaints(w.Specimen.Spec.Tolerations, node)) {
				tenants[p] = &Tenant{Workload: w.Path(), MayRun: true}
			}
		}
		for _, pod := range w.Pods {
			if p := poolOf[pod.Spec.NodeName]; p != nil {
				tenants[p] = cmp.Or(tenants[p], &Tenant{Workload: w.Path()})
				tenants[p].Pods++
			}
		}
		for p, tenant := range tenants {
			p.Workloads = append(p.Workloads, *tenant)
		}
		if kube.Unplaced(w.Specimen) && len(w.Pods) > 0 {
			noteKeptOff(view, w, poolOf)
		}
	}
	for _, p := range pools {
		slices.SortStableFunc(p.Workloads, func(a, b Tenant) int { return cmp.Compare(b.Pods, a.Pods) })
	}
}

func largeEnough(node *corev1.Node, requests corev1.ResourceList) bool {
	for name, amount := range requests {
		if amount.Cmp(node.Status.Allocatable[name]) > 0 {
			return false
		}
	}
	return true
}

func noteKeptOff(view *cluster.View, w cluster.Counted, poolOf map[string]*Pool) {
	e, pod := view.Engine(), view.Judgeable(w.Specimen)
	if e.CountFitting(pod) > 0 {
		return
	}
	tolerant := *pod
	tolerant.Spec.Tolerations = []corev1.Toleration{{Operator: corev1.TolerationOpExists}}
	for node := range e.Fitting(&tolerant) {
		if p := poolOf[node.Name]; p != nil && !closed(node) && !engine.Passes(pod.Spec.Tolerations, node) && !slices.Contains(p.KeptOff, w.Path()) {
			p.KeptOff = append(p.KeptOff, w.Path())
		}
	}
}
