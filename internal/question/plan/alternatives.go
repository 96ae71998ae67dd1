package plan

import (
	"context"
	"slices"

	"github.com/berth/berth/internal/advice/fix"
	"github.com/berth/berth/internal/advice/harm"
	"github.com/berth/berth/internal/base/fact"
	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/base/words"
	"github.com/berth/berth/internal/simulation/steps"
)

// tryAlternatives plays what could be done after the steps or in their place, and what they may do unseen.
func (p *planner) tryAlternatives(ctx context.Context, result *Result, o *harm.Outcome) error {
	opts := fix.Options{KubectlFlags: p.options.KubectlFlags}
	var ways []fix.Way
	if !o.Harm.None() || o.Harm.Compare(harm.Harm{}) > 0 {
		result.Recovery, ways = fix.Recover(ctx, p.Cluster, o, opts), fix.OtherWays(p, p.steps, o)
	}
	if len(ways)+len(o.MayRoll) == 0 {
		return nil
	}
	// Starting anew costs less than keeping the way back for every plan.
	anew, err := newPlanner(ctx, p.read, p.steps, p.options)
	if err != nil {
		return err
	}
	result.Safer = fix.SaferWays(ctx, anew.judge, p.steps, ways, o.Harm, opts)
	warnOfHiddenRollouts(ctx, anew, o)
	return nil
}

// warnOfHiddenRollouts plays the rollouts that a manifest would start if it differed in a field that the snapshot hides.
func warnOfHiddenRollouts(ctx context.Context, p *planner, o *harm.Outcome) {
	if len(o.MayRoll) == 0 {
		return
	}
	list := slices.Clone(p.steps)
	for _, key := range o.MayRoll {
		if step, err := steps.Parse(kube.Kubectl(key.Namespace, "rollout", "restart", key.TypeAndName()), steps.Scope{}); err == nil {
			list = append(list, step)
		}
	}
	rolled, err := p.judge.Try(ctx, list, harm.Detail{SkipNextDeploy: true})
	if err != nil || rolled.Harm.None() || rolled.Harm.Compare(o.Harm) <= 0 {
		return
	}
	harmed := slices.DeleteFunc(slices.Clone(o.MayRoll), func(key kube.Key) bool {
		return !slices.ContainsFunc(rolled.Findings, func(f harm.Finding) bool { return f.BadNews && f.Key == key }) &&
			!slices.ContainsFunc(rolled.Workloads, func(w harm.Workload) bool { return w.BadNews && w.Key == key })
	})
	if len(harmed) == 0 { // the harm is done to others
		harmed = o.MayRoll
	}
	var subjects []string
	for _, key := range harmed {
		subjects = append(subjects, key.Path())
	}
	o.Notes.Several(fact.HiddenFields, subjects, "A snapshot hides fields such as env and args. If the step changes one of those in %s, "+
		"that starts a rollout, with this harm: "+rolled.Summary(words.Sample)+" Plan against the cluster to be sure.")
}
