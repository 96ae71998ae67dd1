package engine

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth/berth/internal/base/kube"
)

// taintIndex lets a pod look up the taints that it tolerates, so that it costs nothing how many others there are.
type taintIndex []*taintLayer

// taintLayer has each node's first taint of an effect, or each one's second, and so on.
type taintLayer struct {
	effect corev1.TaintEffect
	depth  int
	nodes  nodeGroup
	byKey  map[string]*keyedTaints
}

type keyedTaints struct {
	nodes   nodeGroup
	byValue map[string]*nodeGroup
}

func (e *Engine) indexTaints(h *nodeInfo, present bool) {
	for i, taint := range h.node.Spec.Taints {
		depth := 0
		for _, earlier := range h.node.Spec.Taints[:i] {
			if earlier.Effect == taint.Effect {
				depth++
			}
		}
		at := slices.IndexFunc(e.taints, func(l *taintLayer) bool { return l.effect == taint.Effect && l.depth == depth })
		if at < 0 {
			at, e.taints = len(e.taints), append(e.taints, &taintLayer{effect: taint.Effect, depth: depth, byKey: map[string]*keyedTaints{}})
		}
		layer := e.taints[at]
		keyed := entry(layer.byKey, taint.Key)
		if keyed.byValue == nil {
			keyed.byValue = map[string]*nodeGroup{}
		}
		if present {
			layer.nodes.add(h.slot)
			keyed.nodes.add(h.slot)
			entry(keyed.byValue, taint.Value).add(h.slot)
			continue
		}
		if keyed.byValue[taint.Value].remove(h.slot) {
			delete(keyed.byValue, taint.Value)
		}
		if keyed.nodes.remove(h.slot) {
			delete(layer.byKey, taint.Key)
		}
		if layer.nodes.remove(h.slot) {
			e.taints = slices.Delete(e.taints, at, at+1)
		}
	}
}

// untolerated returns the nodes whose taint in a layer the pod does not tolerate.
func (q *query) untolerated(layer *taintLayer) nodeSet {
	nodes := q.setOf(&layer.nodes)
	for i := range q.tolerations {
		switch t := &q.tolerations[i]; {
		case t.Effect != "" && t.Effect != layer.effect:
		case t.Key == "" && t.Operator == corev1.TolerationOpExists:
			clear(nodes)
		case t.Key == "":
			for _, keyed := range layer.byKey {
				keyed.removeTolerated(nodes, t)
			}
		case layer.byKey[t.Key] != nil:
			layer.byKey[t.Key].removeTolerated(nodes, t)
		}
	}
	return nodes
}

// removeTolerated is for a toleration that matches the taints' key and effect.
func (k *keyedTaints) removeTolerated(nodes nodeSet, t *corev1.Toleration) {
	switch {
	case t.Operator == corev1.TolerationOpExists:
		k.nodes.removeFrom(nodes)
	case t.Operator == "" || t.Operator == corev1.TolerationOpEqual:
		if group := k.byValue[t.Value]; group != nil {
			group.removeFrom(nodes)
		}
	case kube.Compares(*t):
		for value, group := range k.byValue {
			if Tolerates([]corev1.Toleration{*t}, corev1.Taint{Key: t.Key, Value: value, Effect: t.Effect}) {
				group.removeFrom(nodes)
			}
		}
	}
}
