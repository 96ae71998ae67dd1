package plan

import (
	"context"
	"slices"
	"strings"

	"github.com/berth/berth/internal/advice/fix"
	"github.com/berth/berth/internal/advice/harm"
	"github.com/berth/berth/internal/advice/resilience"
	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/base/progress"
	"github.com/berth/berth/internal/base/words"
	"github.com/berth/berth/internal/simulation"
	"github.com/berth/berth/internal/simulation/steps"
)

// addSweep tries each failure on the cluster as the steps before it have left it.
func (p *planner) addSweep(ctx context.Context, before *harm.Outcome, result *Result) error {
	step, command := p.sweep, p.steps[len(p.played)].Command()
	if slices.ContainsFunc(before.Steps, func(s steps.Result) bool { return s.Status != steps.Done }) {
		result.Steps = append(result.Steps, steps.Result{Command: command, Status: steps.NotReached})
		return nil
	}
	sweep, err := resilience.Run(ctx, p.Cluster, step, func() (*simulation.Cluster, error) { return p.twin(progress.Quiet(ctx)) })
	if err != nil {
		return err
	}
	sweep.Advise(ctx, p.Cluster, step, fix.Options{KubectlFlags: p.options.KubectlFlags})
	before.Notes.Merge(&sweep.Notes)
	before.Assumed.Start, before.Assumed.Silence = before.Assumed.Start || sweep.Assumed.Start, before.Assumed.Silence || sweep.Assumed.Silence
	result.Verdict = result.Verdict.Worse(sweep.Verdict())

	at := 0.0
	if n := len(before.Steps); n > 0 {
		at, result.Summary = before.Steps[n-1].EndSeconds, result.Summary+" After that, "+sweep.Summary()
	} else {
		result.Summary = words.Capital(sweep.Summary())
	}
	result.settles = len(before.Events) > 0 && before.Events[len(before.Events)-1].AtSeconds > at
	result.Steps, result.Failures = append(result.Steps, steps.Result{Command: command, AtSeconds: at, EndSeconds: at, Status: steps.Done}), sweep
	return nil
}

// twin plays the steps before the sweep once more, on a cluster of its own.
func (p *planner) twin(ctx context.Context) (*simulation.Cluster, error) {
	twin, err := newPlanner(ctx, p.read.Fork(), p.steps, p.options)
	if err == nil {
		_, err = twin.judge.Play(ctx, p.played, harm.Detail{SkipNextDeploy: true})
	}
	return twin.Cluster, err
}

// nodesOpened bounds the nodes of all the failures that are opened, as each has every node's history.
const nodesOpened = 5000

func (p *planner) worstFailures(ctx context.Context, result *Result) (map[string]*Result, error) {
	sweep := result.Failures
	plans, most := map[string]*Result{}, min(max(nodesOpened/max(p.Count(kube.Node), 1), 3), 12)
	for _, failure := range sweep.Ranked[:min(len(sweep.Ranked), most)] {
		alone, err := steps.ParseRunbook(strings.Join(result.alone(failure), "\n"), failure.Name, steps.Scope{})
		if err != nil { // a name that no API server would take
			continue
		}
		if plans[failure.Step], err = Run(ctx, p.read, slices.Concat(p.played, alone), p.options); err != nil {
			return nil, err
		}
	}
	return plans, nil
}

// alone returns the steps that stand for the sweep in the plan of one failure. A sweep begins once the cluster is at rest.
func (r *Result) alone(failure resilience.Failure) []string {
	if r.settles {
		return []string{"wait", failure.Step}
	}
	return []string{failure.Step}
}

// RunbookOf returns the runbook that ends with one of the sweep's failures.
func (r *Result) RunbookOf(failure resilience.Failure) []string {
	return slices.Concat(r.Runbook[:len(r.Runbook)-1], r.alone(failure))
}
