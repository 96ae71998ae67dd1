package engine

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/berth/berth/internal/base/fact"
	"github.com/berth/berth/internal/base/kube"
)

// NotJudged names what bears on the pod's placement but is beyond the engine.
func (e *Engine) NotJudged(pod *corev1.Pod) (found []fact.Unjudged) {
	add := func(u fact.Unjudged, format string, args ...any) {
		u.What = fmt.Sprintf(format, args...)
		found = append(found, u)
	}
	if p, served := e.profileFor(pod); !served {
		foreign := pod.Spec.SchedulerName != kube.BerthScheduler
		add(fact.Unjudged{Code: fact.OtherScheduler, MayRefuse: foreign, MayAdmit: foreign},
			"the pod is for scheduler %q, whose rules may differ; it was judged by those of %s", pod.Spec.SchedulerName, p.SchedulerName)
	}
	if group := pod.Spec.SchedulingGroup; group != nil {
		add(fact.Unjudged{Code: fact.SchedulingGroup, MayRefuse: true},
			"scheduling group %q: whether its pods fit all together", ptr.Deref(group.PodGroupName, ""))
	}
	for _, t := range pod.Spec.Tolerations {
		if kube.Compares(t) && e.release.Minor == 0 && !e.ways.comparisons && e.hasTaintKey(t.Key) {
			add(fact.Unjudged{Code: fact.TolerationOperator, MayAdmit: true}, "the toleration %s %s %s: it was taken to match no taint", t.Key, t.Operator, t.Value)
		}
	}
	if e.release.Minor == 0 && !e.ways.declaredFeatures { // the release is not known, and may be a later one
		for _, name := range neededFeatures(pod) {
			if !e.allNodesDeclare(name) {
				add(fact.Unjudged{Code: fact.DeclaredFeature, MayRefuse: true}, "the node feature %s, which it needs and not every node declares", name)
			}
		}
	}

	selectsNamespaces := false
	checkSelector := func(selector *metav1.LabelSelector) {
		if err := e.selectors.fault(selector); err != nil {
			add(fact.Unjudged{Code: fact.InvalidSelector}, "a label selector is invalid, and was taken to match nothing: %v", err)
		}
	}
	forEachTerm(pod, func(term *corev1.PodAffinityTerm, _ termKind, _ int32) {
		checkSelector(term.LabelSelector)
		checkSelector(term.NamespaceSelector)
		selectsNamespaces = selectsNamespaces || term.NamespaceSelector != nil && term.NamespaceSelector.Size() > 0
	})
	for i := range pod.Spec.TopologySpreadConstraints {
		checkSelector(pod.Spec.TopologySpreadConstraints[i].LabelSelector)
	}
	if selectsNamespaces && len(e.namespaces) == 0 {
		add(fact.Unjudged{Code: fact.NamespacesUnseen}, "a namespaceSelector: no Namespace is known, so only their names could be matched, not their labels")
	}
	return found
}

func (e *Engine) hasTaintKey(key string) bool {
	return slices.ContainsFunc(e.taints, func(layer *taintLayer) bool { return layer.byKey[key] != nil })
}

func (e *Engine) allNodesDeclare(feature string) bool {
	return !slices.ContainsFunc(e.nodes.inOrder(), func(h *nodeInfo) bool { return !slices.Contains(h.node.Status.DeclaredFeatures, feature) })
}
