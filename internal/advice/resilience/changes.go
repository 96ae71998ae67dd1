package resilience

import (
	"context"
	"fmt"
	"slices"

	"github.com/berth/berth/internal/advice/fix"
	"github.com/berth/berth/internal/advice/harm"
	"github.com/berth/berth/internal/base/fact"
	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/base/progress"
	"github.com/berth/berth/internal/base/words"
	"github.com/berth/berth/internal/cluster/store"
	"github.com/berth/berth/internal/cluster/workload"
	"github.com/berth/berth/internal/simulation"
	"github.com/berth/berth/internal/simulation/steps"
)

// Change removes some risk. It was made on the copy, where it harmed nothing, and the sweep was then run again.
type Change struct {
	Code     fact.Code `json:"code"`
	Workload string    `json:"workload"`
	Summary  string    `json:"summary"`
	// Commands can be pasted. There are none for a change that is Manual.
	Commands []string   `json:"commands"`
	Manual   bool       `json:"manual,omitempty"`
	Edits    []fix.Edit `json:"edits,omitempty"`
	// Before and After name the failures that take the workload down or, if none does, that leave it short.
	Before []string `json:"before"`
	After  []string `json:"after"`
	// Outcome words that, and Effects what else the change does or takes for granted.
	Outcome string   `json:"outcome"`
	Effects []string `json:"effects,omitempty"`

	steps []steps.Step
}

// The bounds of the advice.
const (
	maxChanges, maxWorkloads = 5, 10
	// maxPodsStruck is how many pods the failures that are tried again for one change may take.
	maxPodsStruck = 3000
	// maxFailuresRetried is how many there may be if all are to be tried again.
	maxFailuresRetried = 100
)

type adviser struct {
	*Sweep
	ctx     context.Context //nolint:containedctx // it lives for one call
	cluster *simulation.Cluster
	step    *steps.Sweep
	advisor *fix.Advisor
	// whole says that the cluster is small enough to try every failure again.
	whole bool
}

// Advise adds the changes that remove the most risk. The cluster must be the one that was swept.
func (s *Sweep) Advise(ctx context.Context, c *simulation.Cluster, step *steps.Sweep, options fix.Options) {
	fates := worstFates(s)
	if len(fates) == 0 {
		return
	}
	a := &adviser{s, progress.Quiet(ctx), c, step, fix.AfterSteps(ctx, c, options), c.Count(kube.Pod) <= maxPodsStruck && len(s.Ranked) <= maxFailuresRetried}
	for i, f := range fates[:min(len(fates), maxWorkloads)] {
		if len(s.Changes) == maxChanges || progress.Report(ctx, "changes tried", i, 0) != nil {
			break
		}
		if !a.whole && a.podsStruck(f.Key) > maxPodsStruck {
			s.Notes.Warnings.Add("No change is proposed for a failure that takes more than %d pods, as each would have to be played again.", maxPodsStruck)
			continue
		}
		for _, change := range a.candidates(f) {
			if a.prove(&change, f) {
				s.Changes = append(s.Changes, change)
				break
			}
		}
	}
	if len(s.Changes) > 1 && a.whole {
		a.proveTogether()
	}
}

// holding is true of the parts on which a workload has pods, and of those that harm it from afar.
func (a *adviser) holding(key kube.Key) func(steps.Part) bool {
	nodes, harmful := map[string]bool{}, a.failuresOf(key, func(fate) bool { return true })
	for _, pod := range workload.Pods(a.cluster, key) {
		nodes[pod.Spec.NodeName] = true
	}
	return func(part steps.Part) bool {
		return slices.Contains(harmful, part.Name) || slices.ContainsFunc(part.Nodes, func(node kube.Key) bool { return nodes[node.Name] })
	}
}

func (a *adviser) podsStruck(key kube.Key) (pods int) {
	parts, _ := a.step.Parts(a.cluster, &fact.Warnings{}) // the sweep has had them
	holds := a.holding(key)
	for _, part := range parts {
		for i := 0; i < len(part.Nodes) && holds(part); i++ {
			pods += len(store.PodsOn(a.cluster, part.Nodes[i].Name))
		}
	}
	return pods
}

// with makes some changes, lets look see the cluster unless they do harm, and takes them back.
func (a *adviser) with(list []steps.Step, look func()) {
	judge := a.advisor.Judge(a.ctx)
	a.cluster.Try(func() {
		if o, err := judge.Play(a.ctx, list, harm.Detail{SkipNextDeploy: true}); err == nil && o.Verdict == harm.Harmless {
			look()
		}
	})
}

func (a *adviser) prove(change *Change, f fate) (helps bool) {
	counts, what := func(fate) bool { return true }, "leaves it short"
	if f.Fails() {
		counts, what = func(f fate) bool { return f.Fails() }, "takes it down"
	}
	change.Before = a.failuresOf(f.Key, counts)
	a.with(change.steps, func() {
		// Most candidates fail on the workload's own nodes, which are quick to try.
		again, err := RunSome(a.ctx, a.cluster, a.step, nil, a.holding(f.Key))
		if err == nil && a.whole && len(again.Ranked) < len(a.Ranked) && len(again.failuresOf(f.Key, counts)) < len(change.Before) {
			again, err = Run(a.ctx, a.cluster, a.step, nil)
		}
		if err != nil {
			return
		}
		change.After = again.failuresOf(f.Key, counts)
		helps = len(change.After) < len(change.Before) && !slices.ContainsFunc(again.Exposed, func(e Exposure) bool {
			return !slices.ContainsFunc(a.Exposed, func(was Exposure) bool { return was.Workload == e.Workload })
		})
	})
	if change.Outcome = fmt.Sprintf("Then no %s's loss %s.", a.Noun(), what); len(change.After) > 0 {
		change.Outcome = fmt.Sprintf("Then only the loss of %s %s.", words.Some(change.After, 2), what)
	}
	return helps
}

func (a *adviser) proveTogether() {
	var all []steps.Step
	for _, change := range a.Changes {
		all = append(all, change.steps...)
	}
	a.with(all, func() {
		if again, err := Run(a.ctx, a.cluster, a.step, nil); err == nil {
			a.Together = fmt.Sprintf("With all of them, the loss of a %s can take down %s, in place of %d.", a.Noun(), words.Count(len(again.Exposed), "workload"), len(a.Exposed))
		}
	})
}
