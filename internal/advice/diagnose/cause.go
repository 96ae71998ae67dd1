package diagnose

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth/berth/internal/base/fact"
	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/base/words"
	"github.com/berth/berth/internal/cluster/nearmiss"
)

// Cause is why a pod does not run.
type Cause struct {
	// Code is one of those below, or that of the blocker which decides.
	Code fact.Code
	Data fact.Data
	// Clause follows a colon, and may go on in further sentences. It does not name the pod, so replicas can share it.
	Clause string
	// Others is a sentence about the nodes that the clause leaves out, for where no table shows them.
	Others string
	// Root is the workload, the node or the zone whose trouble this may follow from.
	Root kube.Key
}

// Whole is the clause with what it leaves out. It lacks only the last full stop.
func (c Cause) Whole() string { return sentences(c.Clause, c.Others) }

// sentences joins a clause and further ones, and leaves out those that are empty.
func sentences(clause string, more ...string) string {
	for _, next := range more {
		if next != "" {
			clause += ". " + words.Capital(next)
		}
	}
	return clause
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
	VirtualNode      fact.Code = "VirtualNode"
	NodePoolMismatch fact.Code = "NodePoolMismatch"
	NodePoolAtLimit  fact.Code = "NodePoolAtLimit"
)

// Cause is the one cause that every command gives for the pod.
func (d *Diagnosis) Cause() Cause {
	switch scheduler := d.Pod.Spec.SchedulerName; {
	case kube.Gated(d.Pod):
		gates := kube.Gates(d.Pod)
		return Cause{Code: SchedulingGated, Data: fact.Data{"gates": gates}, Clause: fmt.Sprintf("it is held by the scheduling %s %s", words.Agree(len(gates), "gate", "gates"), words.And(gates))}
	case len(d.Verdict.Nodes) > 0 && !d.engine.Serves(d.Pod) && !slices.Contains(d.View.Schedulers(), scheduler) && kube.SchedulerRefusal(d.Pod) == "" && !d.engine.AwaitsClaims(d.Pod):
		clause := "no scheduler named " + scheduler + " seems to run"
		if meant := MeantScheduler(d); meant != "" {
			clause += ", but " + meant + " does"
		}
		return Cause{Code: SchedulerMissing, Data: fact.Data{"schedulerName": scheduler}, Clause: clause}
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
		if _, d.refusal = KeepOff(d); OutlookOf(d).cause != nil {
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

// MeantScheduler returns the scheduler that runs under nearly the name which the pod asks for, if one does.
func MeantScheduler(d *Diagnosis) string {
	stem := func(name string) string { return strings.TrimSuffix(strings.TrimPrefix(name, "kube-"), "-scheduler") }
	asked := d.Pod.Spec.SchedulerName
	for _, name := range d.View.Schedulers() {
		if nearmiss.Word(name, asked) || stem(name) == stem(asked) || nearmiss.Word(stem(name), stem(asked)) || asked == "kube-scheduler" && name == corev1.DefaultSchedulerName {
			return name
		}
	}
	return ""
}
