package harm

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth/berth/internal/base/fact"
	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/base/words"
	"github.com/berth/berth/internal/simulation/steps"
)

// Outcome is what becomes of a cluster.
type Outcome struct {
	Verdict Verdict
	Harm    Harm
	Steps   []steps.Result
	// Seconds is when the last thing happens.
	Seconds   float64
	Workloads []Workload
	Findings  []Finding
	Pending   []Pending
	Events    []Event
	Nodes     []NodeHistory
	// NodeChanges has the nodes that come and go. Sized says that a step has worked out which.
	NodeChanges   []NodeChange
	Sized         bool
	ReplacedPools []steps.ReplacedPool
	// Placed counts the pods that were given a node.
	Placed  int
	Assumed Assumed
	Notes   *fact.Notes
	// Reasons is for the pods that are left Pending, while the cluster stays as the steps have left it.
	Reasons *Reasons

	// Disrupted has the workloads from which pods were taken, and OverBudget those whose budget was broken or blocks a drain.
	Disrupted  []Disruption
	OverBudget []kube.Key
	// Accepted has the workloads whose harm is no bad news, as they accept the loss.
	Accepted []kube.Key
	// GuardUnready has the budgets that block a drain for a pod which is not Ready.
	GuardUnready []kube.Key
	// MayRoll has the workloads that a snapshot's hidden fields may have given a new template.
	MayRoll []kube.Key
	// Hinges has what an Unknown verdict depends on, as far as that can be named.
	Hinges   []string
	CutShort bool
	// NodesBefore has each node that changed, as it was.
	NodesBefore map[string]*corev1.Node

	doubts map[kube.Key]doubt
}

// Harmed returns the paths of all for which it is bad news, and of the workloads whose fate hangs on what could not be judged.
func (o *Outcome) Harmed() (harmed, doubted []string) {
	for _, w := range o.Workloads {
		if w.BadNews {
			harmed = append(harmed, w.Workload)
		}
	}
	for _, f := range o.Findings {
		if f.BadNews {
			for _, key := range f.concerns() {
				harmed = append(harmed, key.Path())
			}
		}
	}
	for _, p := range o.Pending {
		if !p.Anyway {
			harmed = append(harmed, p.Workload.Path())
		}
	}
	harmed = words.Unique(harmed)
	for key, d := range o.doubts {
		if isHarmed := slices.Contains(harmed, key.Path()); isHarmed && d.better > 0 && !o.fails(key) || !isHarmed && d.worse > 0 {
			doubted = append(doubted, key.Path())
		}
	}
	return harmed, doubted
}

// fails is true of an outage that no operator could undo.
func (o *Outcome) fails(key kube.Key) bool {
	return key.Kind.Custom() && slices.ContainsFunc(o.Workloads, func(w Workload) bool { return w.Key == key && w.BadNews && w.Fails() })
}

// Disruption is a workload from which pods were taken.
type Disruption struct {
	Workload kube.Key
	// StandIn is the controller of its pods, if that was not read or is not known, so that a stand-in replaced them.
	StandIn kube.Key
}

// Assumed says which of the simulation's assumptions have come to matter.
type Assumed struct{ Start, Stop, Silence, Job, Disk, Fault, Notice bool }
