package diagnose

import (
	"cmp"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/berth/berth/internal/base/fact"
	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/base/words"
	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/internal/cluster/wellknown"
	"github.com/berth/berth/internal/cluster/workload"
	"github.com/berth/berth/internal/engine"
	"github.com/berth/berth/internal/simulation/controllers"
)

// keptFrom lists what keeps a DaemonSet's controller from making a pod for a node. It looks before admission does.
func keptFrom(set *appsv1.DaemonSet, node *corev1.Node) []engine.Blocker {
	return engine.DaemonBlockers(&workload.DaemonPod(set, "", "").Spec, node)
}

// Coverage finds the nodes for which a DaemonSet makes a pod, which are the feasible ones, and why not for the others.
func Coverage(view *cluster.View, set *appsv1.DaemonSet, owner *Owner) *Diagnosis {
	return Pod(view, Subject{Pod: workload.DaemonPod(set, set.Name, ""), Owner: owner, byDaemonSet: true})
}

// ToleratePools lets a DaemonSet onto the nodes that only a pool's taints keep it from. Nodes that its selector leaves
// out, the control plane and nodes in trouble are missed on purpose.
func ToleratePools(d *Diagnosis) (changes []Change) {
	if slices.ContainsFunc(d.shown()[0].obstacles, func(all []obstacle) bool {
		taint, isTaint := all[0].(untolerated)
		return isTaint && wellknown.AboutTaint(taint.Key).Transient()
	}) {
		return nil // the news is a sick node, for which these are no fix
	}
	for _, g := range d.groups {
		if slices.ContainsFunc(g.obstacles, func(all []obstacle) bool {
			taint, isTaint := all[0].(untolerated)
			return !isTaint || wellknown.AboutTaint(taint.Key).Class >= wellknown.Reserved
		}) {
			continue
		}
		for _, all := range g.obstacles {
			c := all[0].(untolerated).tolerate(&trial{Diagnosis: d, pod: d.Pod, node: g.nodes[0].Node})
			if c.Effects = nil; !slices.ContainsFunc(changes, c.SameAdvice) {
				changes = append(changes, c)
			}
		}
	}
	if len(changes) > 0 {
		changes[0].Effects = []string{"Leave out any pool that it is not meant for."}
	}
	return changes
}

// KeepOff offers to have a DaemonSet make no pod for the node that this one is tied to, and for those like it, if it can
// never run there. cause is set if the node is no machine at all.
func KeepOff(d *Diagnosis) (changes []Change, cause *Cause) {
	node := d.engine.Node(controllers.TargetNode(d.Pod))
	if !kube.Daemon(d.Pod) || d.byDaemonSet || node == nil || d.Owner.Kind != kube.DaemonSet {
		return nil, nil
	}
	exclude := func(key, value string, cost float64, effects ...string) []Change {
		rule := corev1.NodeSelectorRequirement{Key: key, Operator: corev1.NodeSelectorOpNotIn, Values: []string{value}}
		return []Change{{
			Code: "KeepOffNodes", Subject: key, Data: fact.Data{"value": value}, Cost: cost, Effects: effects,
			Summary: "keep the DaemonSet off nodes with " + words.Label(key, value), Template: func(p *corev1.PodTemplateSpec) { require(&p.Spec, rule) },
		}}
	}
	if key, value := wellknown.VirtualLabel(node); key != "" {
		return exclude(key, value, CostSlip), &Cause{
			Code: VirtualNode, Data: fact.Data{"node": node.Name},
			Clause: fmt.Sprintf("its DaemonSet makes a pod for %s, but nodes with %s never run one", node.Name, words.Label(key, value)),
		}
	}
	for _, o := range d.obstaclesOn(d.Pod, node) {
		if wish, is := o.(*demand); is && wish.source == inSelector && selectorOrigin(d, wish.Key) != "" {
			return []Change{SelectNodes(wish.Key, wish.Values[0], "The DaemonSet then makes no pod for "+node.Name+".")}, nil
		}
		if short, is := o.(shortage); is && short.way() != full && node.Labels[corev1.LabelInstanceTypeStable] != "" {
			return exclude(corev1.LabelInstanceTypeStable, node.Labels[corev1.LabelInstanceTypeStable], costForeign, "Those nodes then go without it."), nil
		}
	}
	return nil, nil
}

// require adds a requirement to each term of the required node affinity.
func require(spec *corev1.PodSpec, rule corev1.NodeSelectorRequirement) {
	spec.Affinity = cmp.Or(spec.Affinity, &corev1.Affinity{})
	affinity := cmp.Or(spec.Affinity.NodeAffinity, &corev1.NodeAffinity{})
	required := cmp.Or(affinity.RequiredDuringSchedulingIgnoredDuringExecution, &corev1.NodeSelector{NodeSelectorTerms: make([]corev1.NodeSelectorTerm, 1)})
	for i := range required.NodeSelectorTerms {
		required.NodeSelectorTerms[i].MatchExpressions = append(required.NodeSelectorTerms[i].MatchExpressions, rule)
	}
	spec.Affinity.NodeAffinity, affinity.RequiredDuringSchedulingIgnoredDuringExecution = affinity, required
}

// BySlip reports whether some nodes refuse the pod for nothing but a near miss, such as a typo.
func BySlip(d *Diagnosis) bool {
	return slices.ContainsFunc(d.groups, func(g *group) bool {
		return !slices.ContainsFunc(g.obstacles, func(all []obstacle) bool { return all[0].distance(d) > bySlip })
	})
}
