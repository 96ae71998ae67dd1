// Package plan answers "what would these steps do?": it has them judged on a private copy of the cluster, and adds the
// diagnoses, fixes, safer ways and sweeps that go with the verdict.
package plan

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/berth/berth/internal/advice/harm"
	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/internal/cluster/workload"
	"github.com/berth/berth/internal/simulation"
	"github.com/berth/berth/internal/simulation/fleet"
	"github.com/berth/berth/internal/simulation/steps"
)

// Options are a plan's assumptions, and what it is asked beyond its steps.
type Options struct {
	// KubectlFlags go into suggested commands, so that they reach the cluster that was read.
	KubectlFlags []string

	harm.Timing

	// Capacity asks how many more replicas of a workload fit, once the steps are done.
	Capacity *kube.Key
	// TrackNodes asks for each node's history.
	TrackNodes bool
	// OpenFailures asks for a plan of its own for each of a sweep's worst failures.
	OpenFailures bool
	// TiesByName says that the cluster's scheduler breaks ties as `berth run` does, and not at random.
	TiesByName bool

	lastOfTies bool
}

// Run plays the steps and all that follows from them. With none, it places the pending pods.
// The error is the context's, or that of a step that kubectl or the API server would refuse.
func Run(ctx context.Context, view *cluster.View, list []steps.Step, options Options) (*Result, error) {
	if !view.Unseen.Saw(kube.Node) {
		return nil, errors.New("no nodes were seen, and a plan needs them: add them to the dump, or ask for the right to list them")
	}
	for w := range workload.All(view) {
		if err := steps.CheckSize(w.Object); err != nil {
			return nil, err
		}
	}
	options.NodeGracePeriod = cmp.Or(options.NodeGracePeriod, view.Release.NodeGracePeriod())
	p, err := newPlanner(ctx, view, list, options)
	if err != nil {
		return nil, err
	}
	result, outcome, err := p.play(ctx)
	if err != nil {
		return nil, err
	}
	if result.Failures == nil && !outcome.CutShort {
		if err := cmp.Or(p.tryAlternatives(ctx, result, outcome), p.tryOtherLuck(ctx, result, outcome), p.addUpgrade(ctx, result, outcome)); err != nil {
			return nil, err
		}
	}
	for _, step := range list {
		result.Runbook = append(result.Runbook, step.Command())
	}
	if result.Failures != nil && options.OpenFailures {
		if result.WorstFailures, err = p.worstFailures(ctx, result); err != nil {
			return nil, err
		}
	}
	result.Warnings, result.Caveats = slices.Concat(p.Admission.Warnings(), outcome.Notes.Warnings), append(outcome.Notes.Caveats(), view.Caveats...)
	return result, ctx.Err()
}

func newPlanner(ctx context.Context, view *cluster.View, list []steps.Step, options Options) (*planner, error) {
	simulated := options.Simulation()
	simulated.LastOfTies = options.lastOfTies
	p := &planner{Cluster: simulation.New(view, simulated), read: view, options: options, steps: list, played: list}
	if last := len(list) - 1; last >= 0 {
		if p.sweep, _ = list[last].Action.(*steps.Sweep); p.sweep != nil {
			p.played = list[:last]
		}
	}
	if p.asksOfThePresent() {
		p.Hold(fleet.ScaleDown) // or the nodes that an autoscaler is about to remove would not count
	}
	return p, p.chooseJudge(ctx)
}

type planner struct {
	*simulation.Cluster
	// read is the cluster as it was read.
	read    *cluster.View
	options Options
	steps   []steps.Step
	// played has the steps without the sweep that may end them.
	played []steps.Step
	sweep  *steps.Sweep
	judge  *harm.Judge
}

// onlyPlaces reports whether the question is just where the pending pods go.
func (p *planner) onlyPlaces() bool { return len(p.steps) == 0 && p.options.Capacity == nil }

// asksOfThePresent reports whether a sweep or the capacity is asked for with no step before it.
func (p *planner) asksOfThePresent() bool { return len(p.played) == 0 && !p.onlyPlaces() }

func (p *planner) chooseJudge(ctx context.Context) (err error) {
	switch {
	case p.onlyPlaces():
		p.judge = harm.WithoutBaseline(p.Cluster)
	case !slices.ContainsFunc(p.steps, func(step steps.Step) bool { return !step.Waits() }): // the question is what happens by itself
		p.judge = harm.AgainstPending(p.Cluster)
		p.Resume()
	default:
		p.judge, err = harm.AgainstDoingNothing(ctx, p.Cluster)
	}
	return err
}

// play has the steps judged, and asks all that is to be asked of the cluster as they leave it.
func (p *planner) play(ctx context.Context) (*Result, *harm.Outcome, error) {
	o, err := p.judge.Play(ctx, p.played, harm.Detail{Reasons: true, NodeHistories: p.options.TrackNodes})
	if err != nil {
		return nil, nil, err
	}
	result := &Result{
		Summary: summaryOf(o, p.onlyPlaces()), Verdict: o.Verdict, Steps: o.Steps, Seconds: o.Seconds,
		Workloads: o.Workloads, Findings: o.Findings,
		Events: o.Events, Nodes: o.Nodes, Stats: Stats{Placed: o.Placed},
		NodeChanges: o.NodeChanges, Cost: costOf(o.NodeChanges),
	}
	result.Pending = explainPending(ctx, p.Cluster, o, p.options)
	if p.sweep != nil {
		if err := p.addSweep(ctx, o, result); err != nil {
			return nil, nil, err
		}
	}
	if key := p.options.Capacity; key != nil {
		if result.Capacity, err = capacityOf(ctx, p.Cluster, *key, o.Notes); err != nil {
			return nil, nil, err
		}
		if p.sweep != nil {
			result.Capacity.Summary += " That is without any of the failures: name one, as in fail nodes -l SELECTOR, to count after it."
		}
		if len(p.steps) == 0 {
			result.Summary, result.Verdict = result.Capacity.Summary, result.Capacity.verdict
		}
	}
	noteLimits(p.Cluster, o)
	if p.onlyPlaces() {
		warnOfRunningClocks(p.read, o.Notes)
	}
	result.BadNews = result.Verdict != harm.Harmless
	result.Assumptions, result.Stats.PlaceSeconds = append(assumptions(o.Assumed, p.options), scalingAssumptions(p.Cluster, o)...), p.TimeInEngine().Seconds()
	if p.asksOfThePresent() && p.Autoscaled() {
		result.Assumptions = append(result.Assumptions, "No autoscaler removes a node meanwhile. A plan with a step plays that too, and so can differ.")
	}
	return result, o, nil
}
