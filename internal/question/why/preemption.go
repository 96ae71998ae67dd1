package why

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/utils/ptr"

	"github.com/berth/berth/internal/base/words"
)

// preempts tells of preemption, and reports whether that will place the pod.
func (d *diagnosis) preempts(a *Answer) bool {
	p := d.verdict.Preemption
	if p == nil {
		a.Notes = append(a.Notes, d.whyNoPreemption()...)
		return d.engine.AwaitsVictims(d.pod) && d.only == nil
	}
	a.Preemption = &Preemption{Node: p.Node}
	for _, victim := range p.Victims {
		a.Preemption.Victims = append(a.Preemption.Victims, qualified(victim))
	}
	slices.Sort(a.Preemption.Victims)
	if d.only != nil {
		return false
	}
	a.Verdict += fmt.Sprintf(" now, and would preempt %s on %s", words.Some(a.Preemption.Victims, sampleSize), p.Node)
	a.Notes = append(a.Notes, fmt.Sprintf("Its priority is %d, and the highest among the victims is %d.", corev1helpers.PodPriority(d.pod), corev1helpers.PodPriority(p.Victims[0])))
	if p.OverBudget > 0 {
		a.Notes = append(a.Notes, "That breaks a disruption budget: preemption avoids it where it can, but does not stop for it.")
	}
	return true
}

// whyNoPreemption speaks up only where a reader might expect preemption: for full nodes, or a pod of high priority.
func (d *diagnosis) whyNoPreemption() []string {
	isFull := len(d.groups) > 0 && !slices.ContainsFunc(d.groups[0].obstacles, func(all []obstacle) bool { return all[0].key().variant != full })
	switch priority := corev1helpers.PodPriority(d.pod); {
	case d.engine.AwaitsVictims(d.pod):
		return []string{fmt.Sprintf("It has preempted pods on %s, and goes there once they have terminated.", d.pod.Status.NominatedNodeName)}
	case !isFull && priority <= 0:
		return nil
	case ptr.Deref(d.pod.Spec.PreemptionPolicy, "") == corev1.PreemptNever:
		return []string{"It does not preempt, as its preemptionPolicy is Never."}
	case isFull:
		return []string{fmt.Sprintf("Preemption cannot help: too little there is held by pods with a priority below its own, which is %d.", priority)}
	default:
		return []string{fmt.Sprintf("Its priority of %d does not help: removing pods of lower priority would not lift this.", priority)}
	}
}
