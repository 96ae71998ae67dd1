package pools

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/internal/cluster/autoscaling"
	"github.com/berth/berth/internal/cluster/wellknown"
	"github.com/berth/berth/internal/engine"
)

// Autoscaler is what adds and removes a pool's nodes, as far as that was seen.
type Autoscaler struct {
	// Name is "Karpenter" or "cluster-autoscaler".
	Name string `json:"name"`
	// LimitsSeen is false if it is not known how far it would go.
	LimitsSeen bool `json:"limitsSeen"`
	// MinNodes and MaxNodes add up the pool's node groups, or are the size of a static NodePool.
	MinNodes *int `json:"minNodes,omitempty"`
	MaxNodes *int `json:"maxNodes,omitempty"`
	// Limits are a NodePool's, and Used is what counts against them.
	Limits Amounts `json:"limits,omitempty"`
	Used   Amounts `json:"used,omitempty"`
}

// The autoscalers' names.
const (
	Karpenter         = "Karpenter"
	ClusterAutoscaler = "cluster-autoscaler"
)

func autoscalerOf(view *cluster.View, groups *autoscaling.ClusterAutoscaler, p *Pool) *Autoscaler {
	if p.Label == wellknown.KarpenterPool {
		return karpenterOf(view, p)
	}
	if groups == nil {
		return nil
	}
	a, least, most := &Autoscaler{Name: ClusterAutoscaler}, 0, 0
	for _, group := range groups.Groups {
		if slices.ContainsFunc(p.nodes, func(node *corev1.Node) bool { return group.Has(node, p.Name) }) {
			least, most = least+group.Min, most+group.Max
			a.LimitsSeen, a.MinNodes, a.MaxNodes = true, &least, &most
		}
	}
	if !a.LimitsSeen && (groups.Listed || !cluster.PoolOf(p.nodes[0]).Managed) {
		return nil
	}
	return a
}

func karpenterOf(view *cluster.View, p *Pool) *Autoscaler {
	a, obj := &Autoscaler{Name: Karpenter}, view.Get(kube.Key{Kind: kube.NodePool, Name: p.Name})
	if obj == nil {
		return a
	}
	spec, limits, used := autoscaling.ReadNodePool(obj).Spec, amounts{}, amounts{}
	for name := range spec.Limits {
		limits[name], used[name] = engine.Amount(spec.Limits, name), view.Catalogue().Unlisted(p.Name, name)
		for _, node := range p.nodes {
			used[name] += autoscaling.Counted(autoscaling.CapacityOf(node), name)
		}
	}
	if spec.Replicas != nil {
		a.MinNodes, a.MaxNodes = new(int(*spec.Replicas)), new(int(*spec.Replicas))
	}
	a.LimitsSeen, a.Limits, a.Used = true, limits.inBaseUnits(), used.inBaseUnits()
	return a
}
