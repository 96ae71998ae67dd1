// Package harm is the one judge of harm: it plays steps on a simulated cluster, and says what becomes of each workload.
// A plan, a safer way and each failure of a sweep are all that question.
//
// Invariants:
//   - It always ends: what would go on for ever is recognised and reported.
//   - The same cluster and steps give the same outcome.
//   - What would happen without the steps, too, is marked, and is no bad news.
package harm

import (
	"cmp"
	"context"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth/berth/internal/base/fact"
	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/base/words"
	"github.com/berth/berth/internal/simulation"
	"github.com/berth/berth/internal/simulation/steps"
)

// Verdict sums up an outcome.
type Verdict string

// The verdicts. One is Unknown if something that Berth does not model or did not see could change it.
const (
	Harmless Verdict = "Harmless"
	Harmful  Verdict = "Harmful"
	Unknown  Verdict = "Unknown"
)

// Worse returns the verdict on two things together.
func (v Verdict) Worse(other Verdict) Verdict {
	if v == Harmless || other == Harmful {
		return other
	}
	return v
}

// Judge holds steps against a baseline, which decides what is old news.
type Judge struct {
	Cluster *simulation.Cluster
	start   map[kube.Key]simulation.Replicas
	// control is nil if nothing is old news. opening is what was due before any step.
	control *Outcome
	opening *recorder
}

// WithoutBaseline takes nothing for old news, not even a pod that is Pending now.
func WithoutBaseline(c *simulation.Cluster) *Judge {
	return &Judge{Cluster: c, start: simulation.CountReplicas(c)}
}

// AgainstPending takes only the pods that are Pending now for old news.
func AgainstPending(c *simulation.Cluster) *Judge {
	j := WithoutBaseline(c)
	j.control = &Outcome{Pending: leftPending(c, nil)}
	return j
}

// AgainstPresent takes all for old news that is wrong now. It is for a cluster that is at rest.
func AgainstPresent(ctx context.Context, c *simulation.Cluster) *Judge {
	j := AgainstPending(c)
	j.control.Findings = workloadFindings(newRecorder(ctx, c, j.start), j.control.Pending)
	return j
}

// AgainstDoingNothing takes all that happens without any step for old news. It has the controllers go on with what they
// were doing, and does what is due already.
func AgainstDoingNothing(ctx context.Context, c *simulation.Cluster) (j *Judge, err error) {
	opening := newRecorder(ctx, c, nil)
	c.Resume()
	opening.PlayDue()

	j = WithoutBaseline(c)
	j.control = &Outcome{}
	j.control, err = j.Try(ctx, nil, Detail{})
	j.opening = opening
	return j, err
}

// Detail says what is wanted beyond the harm.
type Detail struct {
	// Reasons diagnoses the Pending pods that findings are about.
	Reasons bool
	// NodeHistories keeps each node's states.
	NodeHistories bool
	// SkipNextDeploy does not ask whether the pods that run on could be placed again, which takes a look at them all.
	SkipNextDeploy bool
	// Loss names the failure that the steps are, so that a workload can accept it: see [Accepts].
	Loss string
}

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

// Try is [Judge.Play] on a what-if, which it takes back.
func (j *Judge) Try(ctx context.Context, list []steps.Step, detail Detail) (o *Outcome, err error) {
	j.Cluster.Try(func() { o, err = j.Play(ctx, list, detail) })
	return o, err
}

// Play plays the steps and all that follows from them, and leaves the cluster as it then is. The error is the
// context's, or that of a step that kubectl or the API server would refuse.
func (j *Judge) Play(ctx context.Context, list []steps.Step, detail Detail) (*Outcome, error) {
	r := newRecorder(ctx, j.Cluster, j.start)
	if j.opening != nil {
		for _, event := range j.opening.events {
			event.Anyway = true
			r.events = append(r.events, event)
		}
		r.placed, r.held = j.opening.placed, slices.Clip(j.opening.held)
		r.Notes.Merge(&j.opening.Notes)
		for name, change := range j.opening.changes {
			r.changes[name] = new(*change)
		}
	}
	if detail.Reasons {
		r.reasons = &Reasons{View: j.Cluster.View}
	}
	if detail.NodeHistories {
		r.nodes = newNodeLog(r)
	}
	results, err := r.Play(list)
	if err != nil {
		return nil, err
	}
	o := j.outcome(r, detail)
	o.Steps = results
	return o, nil
}

func (j *Judge) outcome(r *recorder, detail Detail) *Outcome {
	control := cmp.Or(j.control, &Outcome{})
	r.assumed.Silence = r.Silenced
	o := &Outcome{
		Seconds: r.end(), Pending: leftPending(r, control.Pending), Events: r.events, Nodes: r.nodes.all(), Placed: r.placed,
		Assumed: r.assumed, Notes: &r.Notes, Reasons: r.reasons, NodesBefore: r.NodesBefore, doubts: r.doubts,
		GuardUnready: r.guardUnready, MayRoll: r.MayRoll, CutShort: r.CutShort,
		NodeChanges: nodeChanges(r, control.NodeChanges), Sized: r.Sized, ReplacedPools: r.ReplacedPools,
	}
	markAnyway(o.Events, control.Events)
	o.Workloads = workloadsOf(r, control.Workloads, j.control == nil)
	findings := slices.Concat(r.findings, workloadFindings(r, o.Pending), shortfallFindings(o.Workloads), brokenBudgets(r), lostVolumes(r), fleetFindings(r))
	if !detail.SkipNextDeploy {
		findings = append(findings, nextDeployFindings(r, o.Pending)...)
		findings = append(findings, nextPodFindings(r, o.Pending, findings)...)
		findings = append(findings, nextNodeFindings(r, findings)...)
	}
	o.Findings = sortedFindings(append([]Finding{}, findings...), control.Findings)
	for _, t := range r.sortedTracks() {
		if t.disrupted > 0 {
			o.Disrupted = append(o.Disrupted, Disruption{t.key, t.standIn})
		}
		if t.overBudget {
			o.OverBudget = append(o.OverBudget, t.key)
		}
	}
	for _, w := range o.Pending {
		if !w.Anyway && !kube.Gated(w.Pod) {
			checkJudged(r, w.Workload, w.Pod, false)
			if r.LeavesUntried(w.Pod) {
				r.doubts[w.Workload] = doubt{better: 1} // it was not even tried
			}
		}
	}
	doubtQuotaRaces(r)
	doubtWhatWasRefused(r, control)
	doubtPending(r, o.Pending)
	if len(o.NodeChanges) > 0 {
		excuse(r, o)
	}
	if detail.Loss != "" {
		accept(r, o, detail.Loss)
	}
	o.Harm = harmOf(o.Workloads, o.Findings, o.Pending)
	if o.Verdict = verdictOf(o, control); o.Verdict == Unknown {
		for _, key := range slices.SortedFunc(maps.Keys(o.doubts), kube.Key.Compare) {
			if hinge := o.doubts[key].hinge; hinge != "" && !slices.Contains(o.Hinges, hinge) {
				o.Hinges = append(o.Hinges, hinge)
			}
		}
	}
	return o
}

// doubtWhatWasRefused keeps a change to nodes from seeming harmless only because their pods, or the budgets, could not be listed.
func doubtWhatWasRefused(r *recorder, control *Outcome) {
	if !r.Silenced && len(r.NodesBefore) <= len(control.NodesBefore) {
		return
	}
	for kind, what := range map[kube.Kind]string{kube.Pod: "pods", kube.PodDisruptionBudget: "PodDisruptionBudgets"} {
		if gap, _ := r.Unseen.In(kind, ""); gap.Forbidden {
			key := kube.Key{Kind: kind}
			r.doubts[key] = doubt{worse: control.doubts[key].worse + 1, hinge: "the " + what + " that could not be listed"}
		}
	}
}

func verdictOf(o, control *Outcome) Verdict {
	if o.CutShort {
		return Unknown
	}
	// Harm is certain unless the workload that it is done to may fare better than it seems to. No operator undoes an outage.
	doubtful := func(key kube.Key) bool { return o.doubts[key].better > 0 }
	certain := func(keys ...kube.Key) bool { return !slices.ContainsFunc(keys, doubtful) }
	if slices.ContainsFunc(o.Workloads, func(w Workload) bool { return w.BadNews && (certain(w.Key) || o.fails(w.Key)) }) ||
		slices.ContainsFunc(o.Findings, func(f Finding) bool { return f.BadNews && certain(f.Key) && certain(f.hangsOn...) }) ||
		slices.ContainsFunc(o.Pending, func(w Pending) bool { return !w.Anyway && certain(w.Workload) }) {
		return Harmful
	}
	for key, d := range o.doubts {
		if d.worse > control.doubts[key].worse {
			return Unknown
		}
	}
	if !o.Harm.None() {
		return Unknown
	}
	return Harmless
}
