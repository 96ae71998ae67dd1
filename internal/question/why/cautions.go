package why

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth/berth/internal/advice/diagnose"
	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/base/words"
	"github.com/berth/berth/internal/cluster/wellknown"
	"github.com/berth/berth/internal/engine"
)

// caution is a way in which a pod that fits may land where its author did not mean it to.
type caution struct{ clause, advice string }

func (c caution) String() string {
	return words.Capital(c.clause) + ". " + c.advice
}

func cautionsFor(d *diagnose.Diagnosis, chosen *corev1.Node) []caution {
	return slices.DeleteFunc([]caution{
		{termsAreAlternatives(d), "To demand all the rules, put them into one term's matchExpressions."},
		{toleratesTooMuch(d), "It can then come straight back to a node that is being drained. Tolerate only the taints that it needs, by key."},
		{notDrawnToPool(d, chosen), "A toleration only permits. If the pod belongs there, add a nodeSelector or a node affinity."},
	}, func(c caution) bool { return c.clause == "" })
}

// termsAreAlternatives spots exclusions that were put into separate terms, so that each lets in what the other keeps out.
func termsAreAlternatives(d *diagnose.Diagnosis) string {
	terms := kube.RequiredNodeTerms(&d.Pod.Spec)
	if len(terms) < 2 {
		return ""
	}
	onlyExcludes := func(term corev1.NodeSelectorTerm) bool {
		return !slices.ContainsFunc(slices.Concat(term.MatchExpressions, term.MatchFields), func(r corev1.NodeSelectorRequirement) bool {
			return !kube.Excludes(r)
		})
	}
	var slipped []string
	for _, n := range d.Feasible {
		for _, term := range terms {
			if unmet, _ := engine.Unmet(&term, n.Node); len(unmet) > 0 && onlyExcludes(term) {
				slipped = append(slipped, fmt.Sprintf("%s (despite %s)", n.Node.Name, unmet[0]))
				break
			}
		}
	}
	if len(slipped) == 0 {
		return ""
	}
	return fmt.Sprintf("its nodeSelectorTerms are alternatives, and a node need match only one, so it may also land on %s",
		words.Some(slipped, words.Sample))
}

// toleratesTooMuch spots a toleration without a key that opens nodes which no ordinary pod should use.
func toleratesTooMuch(d *diagnose.Diagnosis) string {
	keyed := slices.DeleteFunc(slices.Clone(d.Pod.Spec.Tolerations), func(t corev1.Toleration) bool { return t.Key == "" })
	if len(keyed) == len(d.Pod.Spec.Tolerations) || kube.Daemon(d.Pod) {
		return ""
	}
	var opened []string
	for _, n := range d.Feasible {
		at := slices.IndexFunc(n.Node.Spec.Taints, func(taint corev1.Taint) bool { return engine.Repels(taint) && !engine.Tolerates(keyed, taint) })
		switch {
		case n.Node.Spec.Unschedulable:
			opened = append([]string{n.Node.Name + " (cordoned)"}, opened...)
		case at >= 0:
			opened = append(opened, fmt.Sprintf("%s (%s)", n.Node.Name, n.Node.Spec.Taints[at].ToString()))
		}
	}
	if len(opened) == 0 {
		return ""
	}
	return fmt.Sprintf("its toleration with operator Exists and no key matches every taint, even a cordon's, so it may land on %s",
		words.Some(opened, words.Sample))
}

// notDrawnToPool spots a toleration for a pool with nothing that sends the pod there.
func notDrawnToPool(d *diagnose.Diagnosis, chosen *corev1.Node) string {
	if kube.Daemon(d.Pod) || prefersNodes(&d.Pod.Spec) {
		return ""
	}
	var tolerated *corev1.Taint
	open := 0
	for _, n := range d.Feasible {
		if taint := poolTaint(d.Pod, n.Node); taint == nil {
			open++
		} else if tolerated == nil || n.Node == chosen {
			tolerated = taint
		}
	}
	if tolerated == nil || open == 0 {
		return ""
	}
	return fmt.Sprintf("nothing draws it to the nodes with the taint %s, so it may as well land on %s without it",
		tolerated.ToString(), words.Count(open, "node"))
}

func prefersNodes(spec *corev1.PodSpec) bool {
	return spec.Affinity != nil && spec.Affinity.NodeAffinity != nil && len(spec.Affinity.NodeAffinity.PreferredDuringSchedulingIgnoredDuringExecution) > 0
}

// poolTaint returns a taint that sets the node aside for some pods, and that this one names in a toleration.
func poolTaint(pod *corev1.Pod, node *corev1.Node) *corev1.Taint {
	for i, taint := range node.Spec.Taints {
		t := engine.Toleration(pod.Spec.Tolerations, taint)
		if t != nil && t.Key != "" && t.TolerationSeconds == nil && engine.Repels(taint) && wellknown.AboutTaint(taint.Key).Class < wellknown.Reserved {
			return &node.Spec.Taints[i]
		}
	}
	return nil
}
