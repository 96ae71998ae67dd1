package why

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth/berth/internal/base/words"
	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/internal/engine"
)

// TaintAnswer is about one taint on all the nodes that have it.
type TaintAnswer struct {
	NodeTaint
	Nodes int
	// Tolerating has every workload that does, wherever it runs, with its pods on those nodes. Despite has the pods there that do not.
	Tolerating, Despite, OnClock, KeptOff []NodeTenant
}

// Taint says who tolerates a taint, given as kubectl writes it, and who is on its clock.
func Taint(view *cluster.View, written string) (*TaintAnswer, error) {
	var taint corev1.Taint
	var there []*corev1.Pod
	nodes, e := map[string]*corev1.Node{}, view.Engine()
	for _, node := range e.Nodes() {
		if at := slices.IndexFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.ToString() == written }); at >= 0 {
			taint, there = node.Spec.Taints[at], append(there, e.PodsOn(node.Name)...)
			nodes[node.Name] = &corev1.Node{ObjectMeta: node.ObjectMeta, Spec: corev1.NodeSpec{Taints: node.Spec.Taints[at : at+1]}}
		}
	}
	if len(nodes) == 0 {
		return nil, fmt.Errorf("no node has the taint %s", written)
	}
	toleration := func(pod *corev1.Pod) *corev1.Toleration { return engine.Toleration(e.Heeded(pod), taint) }
	a := &TaintAnswer{NodeTaint: explainTaint(taint), Nodes: len(nodes)}
	for _, w := range view.Census() {
		if w.Specimen == nil || toleration(w.Specimen) == nil {
			continue
		}
		t := toleration(w.Specimen)
		tenant := NodeTenant{Namespace: w.Namespace, Workload: w.TypeAndName(), Detail: "tolerates " + words.Toleration(*t)}
		if t.TolerationSeconds != nil && taint.Effect == corev1.TaintEffectNoExecute {
			tenant.Detail += " for " + seconds(*t.TolerationSeconds)
		}
		for _, pod := range w.Pods {
			if nodes[pod.Spec.NodeName] != nil {
				tenant.Pods++
			}
		}
		a.Tolerating = append(a.Tolerating, tenant)
	}
	slices.SortStableFunc(a.Tolerating, func(x, y NodeTenant) int { return y.Pods - x.Pods })
	a.OnClock = tenants(view, there, func(pod *corev1.Pod) (string, bool) {
		if eviction := evictionBy(pod, nodes[pod.Spec.NodeName]); eviction != nil {
			return "it is evicted " + eviction.when(), true
		}
		return "", false
	})
	a.Despite = tenants(view, there, func(pod *corev1.Pod) (string, bool) {
		return passage(pod, nodes[pod.Spec.NodeName]), toleration(pod) == nil && taint.Effect != corev1.TaintEffectNoExecute
	})
	a.KeptOff = tenants(view, cluster.Pending(view), func(pod *corev1.Pod) (string, bool) {
		if !engine.Repels(taint) || toleration(pod) != nil {
			return "", false
		}
		for node := range e.Selected(pod) {
			if nodes[node.Name] != nil {
				return engine.Untolerated{Taint: &taint}.String(), true
			}
		}
		return "", false
	})
	return a, nil
}
