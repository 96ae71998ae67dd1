package why

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/utils/ptr"

	"github.com/berth/berth/internal/advice/diagnose"
	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/base/words"
)

func tellOfPreemption(d *diagnose.Diagnosis, a *Answer) {
	p := d.Verdict.Preemption
	if p == nil {
		a.Notes = append(a.Notes, whyNoPreemption(d)...)
		return
	}
	a.Preemption = &Preemption{Node: p.Node}
	for _, victim := range p.Victims {
		a.Preemption.Victims = append(a.Preemption.Victims, kube.KeyOf(victim).String())
	}
	slices.Sort(a.Preemption.Victims)
	if d.Only != nil {
		return
	}
	a.Verdict += fmt.Sprintf(" now, and would preempt %s on %s", words.Some(a.Preemption.Victims, words.Sample), p.Node)
	a.Notes = append(a.Notes, fmt.Sprintf("Its priority is %s. The highest among the victims is %s.", diagnose.PriorityOf(d.View, d.Pod), diagnose.PriorityOf(d.View, p.Victims[0])))
	if p.OverBudget > 0 {
		a.Notes = append(a.Notes, "That breaks a PodDisruptionBudget. Preemption avoids that where it can, but does not stop for it.")
	}
}

// whyNoPreemption speaks up only where a reader might expect preemption: for a pod that was given a priority.
func whyNoPreemption(d *diagnose.Diagnosis) []string {
	isFull := diagnose.OnlyFull(d)
	switch priority := corev1helpers.PodPriority(d.Pod); {
	case d.View.Engine().AwaitsVictims(d.Pod):
		return []string{fmt.Sprintf("It has preempted pods on %s, and goes there once they have terminated.", d.Pod.Status.NominatedNodeName)}
	case d.Refusal().Code == diagnose.RolloutDeadlock || priority <= 0 && (!isFull || d.Pod.Spec.PriorityClassName == ""):
		return nil
	case ptr.Deref(d.Pod.Spec.PreemptionPolicy, "") == corev1.PreemptNever:
		return []string{"It does not preempt, as its preemptionPolicy is Never."}
	case isFull:
		return []string{fmt.Sprintf("Preemption cannot help: pods of lower priority hold too little there. Its priority is %s.", diagnose.PriorityOf(d.View, d.Pod))}
	default:
		return []string{fmt.Sprintf("Its priority of %d does not help: it would not fit even without the pods of lower priority.", priority)}
	}
}
