package cluster

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/cluster/store"
	"github.com/berth/berth/internal/cluster/wellknown"
	"github.com/berth/berth/internal/engine"
)

// Pool is nodes that are there for the same purpose.
type Pool struct {
	// Name is the value of Label. For nodes without a pool's label, it says what sets them apart.
	Name, Label string
	// Managed says that something outside the cluster makes the nodes, and would not repeat a change by hand.
	Managed bool
}

// PoolOf returns a node's pool.
func PoolOf(node *corev1.Node) Pool {
	label, managed := wellknown.PoolLabel(node.Labels)
	pool := Pool{node.Labels[label], label, managed}
	if pool.Name != "" {
		return pool
	}
	if wellknown.IsControlPlane(node) {
		return Pool{Name: "control-plane"}
	}
	var taints []string
	for _, taint := range node.Spec.Taints {
		if SetsAside(taint) {
			taints = append(taints, strings.TrimSuffix(taint.Key+"="+taint.Value, "="))
		}
	}
	return Pool{Name: cmp.Or(strings.Join(taints, ","), "untainted")}
}

// SetsAside reports whether a taint keeps nodes for some of the users' workloads.
func SetsAside(taint corev1.Taint) bool {
	return engine.Repels(taint) && wellknown.AboutTaint(taint.Key).Class <= wellknown.Dedicated
}

// PassesLastingTaints reports whether a pod with these tolerations may use a node when that is healthy.
func PassesLastingTaints(tolerations []corev1.Toleration, node *corev1.Node) bool {
	return !slices.ContainsFunc(node.Spec.Taints, func(taint corev1.Taint) bool {
		return engine.Repels(taint) && !engine.Tolerates(tolerations, taint) && !wellknown.AboutTaint(taint.Key).Transient()
	})
}

var managedNodes = &store.Index{Kind: kube.Node, Terms: func(obj kube.Object, terms []store.Term) []store.Term {
	if PoolOf(obj.(*corev1.Node)).Managed {
		terms = append(terms, store.Term{})
	}
	return terms
}}

// Autoscales reports whether anything suggests that the cluster adds nodes by itself.
func Autoscales(r store.Reader) bool {
	for range r.Find(managedNodes, store.Term{}) {
		return true
	}
	return r.Count(kube.NodePool) > 0 || store.Any(r, func(e *corev1.Event) bool { return wellknown.AutoscalerOf(e) != "" })
}
