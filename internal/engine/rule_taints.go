package engine

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth/berth/internal/base/fact"
)

// Untolerated is a taint that the pod does not tolerate.
type Untolerated struct{ *corev1.Taint }

func (Untolerated) Rule() string    { return TaintToleration }
func (Untolerated) Code() fact.Code { return "UntoleratedTaint" }
func (b Untolerated) Data() fact.Data {
	return fact.Data{"key": b.Key, "value": b.Value, "effect": b.Effect}
}
func (b Untolerated) String() string { return "taint " + b.ToString() + " is not tolerated" }
func (Untolerated) upstream() reason { return reason{text: "node(s) had untolerated taint(s)"} }

// toleratedNodes returns the nodes whose taints do not keep the pod off.
func (q *query) toleratedNodes() nodeSet {
	if q.tolerated == nil {
		q.tolerated = q.allNodes()
		for _, layer := range q.taints {
			if Repels(corev1.Taint{Effect: layer.effect}) {
				q.tolerated.subtract(q.untolerated(layer))
			}
		}
	}
	return q.tolerated
}

type taintFilter struct{ *query }

func filterTaints(q *query) filter { return taintFilter{q} }

func (f taintFilter) narrow(nodes nodeSet) { nodes.intersect(f.toleratedNodes()) }

func (f taintFilter) explain(s *site, found []Blocker) []Blocker {
	return appendUntolerated(found, f.tolerations, s.node)
}

func appendUntolerated(found []Blocker, tolerations []corev1.Toleration, node *corev1.Node) []Blocker {
	for i := range node.Spec.Taints {
		if taint := &node.Spec.Taints[i]; Repels(*taint) && !Tolerates(tolerations, *taint) {
			found = append(found, Untolerated{taint})
		}
	}
	return found
}

func (f taintFilter) countReasons(refused nodeSet, reasons reasonCounts) bool {
	if f.ways.taintsUnnamed {
		return reasons.addAll(Untolerated{}, refused)
	}
	if reasons != nil {
		firsts := map[corev1.Taint]int{}
		for slot := range refused.slots() {
			taints := f.nodes.bySlot[slot].node.Spec.Taints
			first := taints[slices.IndexFunc(taints, func(t corev1.Taint) bool { return Repels(t) && !Tolerates(f.tolerations, t) })]
			firsts[corev1.Taint{Key: first.Key, Value: first.Value}]++
		}
		for taint, nodes := range firsts {
			reasons.add(f.reasonFor(Untolerated{&taint}).text, nodes)
		}
	}
	clear(refused)
	return true
}

// scoreTaints favours the nodes with the fewest PreferNoSchedule taints that the pod does not tolerate.
func scoreTaints(q *query, feasible nodeSet) []tier {
	tiers := q.oneTier(feasible)
	for _, layer := range q.taints {
		if layer.effect == corev1.TaintEffectPreferNoSchedule {
			tiers = q.raise(tiers, q.untolerated(layer), 1)
		}
	}
	return rescored(tiers, func(count, fewest, most int64) int64 { return maxScore - shareOfHighest(count, fewest, most) })
}
