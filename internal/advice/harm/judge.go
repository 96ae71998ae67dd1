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

	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/simulation"
	"github.com/berth/berth/internal/simulation/steps"
)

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
	doubtWhatIsAwaited(r, j.opening, control)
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
