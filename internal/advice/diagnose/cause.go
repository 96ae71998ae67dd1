package diagnose

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth/berth/internal/base/fact"
	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/base/words"
	"github.com/berth/berth/internal/cluster/store"
)

// Cause is why a pod has no node.
type Cause struct {
	// Code is one of those below, or that of the blocker which decides.
	Code fact.Code
	Data fact.Data
	// Clause follows a colon. It does not name the pod, so replicas can share it.
	Clause string
}

// The causes that are more than one blocker.
const (
	// Fits is no cause: the pod only waits for its turn.
	Fits             fact.Code = "Fits"
	NotJudged        fact.Code = "NotJudged"
	SchedulingGated  fact.Code = "SchedulingGated"
	SchedulerMissing fact.Code = "SchedulerMissing"
	NoNodes          fact.Code = "NoNodes"
	RolloutDeadlock  fact.Code = "RolloutDeadlock"
	NodePoolMismatch fact.Code = "NodePoolMismatch"
	NodePoolAtLimit  fact.Code = "NodePoolAtLimit"
)

// Cause is the one cause that every command gives for the pod.
func (d *Diagnosis) Cause() Cause {
	switch scheduler := d.Pod.Spec.SchedulerName; {
	case kube.Gated(d.Pod):
		gates := kube.Gates(d.Pod)
		return Cause{SchedulingGated, fact.Data{"gates": gates}, fmt.Sprintf("it is held by the scheduling %s %s", words.Agree(len(gates), "gate", "gates"), words.And(gates))}
	case len(d.Verdict.Nodes) > 0 && !d.engine.Serves(d.Pod) && !schedulerRuns(d.View, d.Pod):
		return Cause{SchedulerMissing, fact.Data{"schedulerName": scheduler}, "nothing seems to serve that name, as no pod that asks for it has been placed or refused"}
	case d.Undecided():
		return Cause{Code: NotJudged, Clause: "whether it fits depends on what Berth could not see"}
	case len(d.Feasible) > 0:
		return Cause{Code: Fits}
	}
	return d.Refusal()
}

// Refusal says why no node takes a pod that has none that is feasible, by the rules that could be judged.
func (d *Diagnosis) Refusal() Cause {
	if d.refusal == nil && !d.Preempts() {
		if len(nodePools(d)) > 0 {
			d.refusal = OutlookOf(d).cause
		}
		if d.refusal == nil {
			d.refusal = deadlock(d)
		}
	}
	if d.refusal == nil {
		d.refusal = new(NodesCause(d))
	}
	return *d.refusal
}

// Fits reports whether some node takes the pod, though perhaps not one that the question is about.
func (d *Diagnosis) Fits() bool { return len(d.Feasible) > 0 || d.Verdict.Node != "" }

// Undecided reports whether something that was not judged could change whether the pod fits.
func (d *Diagnosis) Undecided() bool {
	return slices.ContainsFunc(d.NotJudged, func(u fact.Unjudged) bool { return u.Overturns(d.Fits()) })
}

// Preempts reports whether the pod gets its place by preemption.
func (d *Diagnosis) Preempts() bool {
	return d.Only == nil && (d.Verdict.Preemption != nil || d.engine.AwaitsVictims(d.Pod))
}

// schedulerRuns reports whether the scheduler that a pod names has placed or refused any.
func schedulerRuns(r store.Reader, pod *corev1.Pod) bool {
	return kube.SchedulerRefusal(pod) != "" || store.Any(r, func(other *corev1.Pod) bool {
		return other.Spec.SchedulerName == pod.Spec.SchedulerName && (other.Spec.NodeName != "" || kube.SchedulerRefusal(other) != "")
	})
}
