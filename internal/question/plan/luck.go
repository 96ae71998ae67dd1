package plan

import (
	"context"
	"slices"

	"github.com/berth/berth/internal/advice/harm"
	"github.com/berth/berth/internal/base/fact"
	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/base/words"
	"github.com/berth/berth/internal/cluster/store"
	"github.com/berth/berth/internal/cluster/workload"
)

// Other ties are tried on any cluster of up to tieNodes nodes, and on a larger one if a disk is moved, unless that takes
// more than tieEffort looks at a node.
const (
	tieNodes  = 500
	tieEffort = 2_000_000
)

// tryOtherTies plays harmless steps again with the other choice among equally good nodes, where kube-scheduler picks at
// random. If that does harm, the verdict hangs on luck.
func (p *planner) tryOtherTies(ctx context.Context, result *Result, o *harm.Outcome) error {
	nodes := p.Count(kube.Node)
	if o.Verdict != harm.Harmless || p.options.TiesByName || len(p.steps) == 0 || o.Placed == 0 || o.Placed*nodes > tieEffort || nodes > tieNodes && !placesClaim(p, o) {
		return nil
	}
	options := p.options
	options.lastOfTies = true
	anew, err := newPlanner(ctx, p.read, p.steps, options)
	if err != nil {
		return err
	}
	other, err := anew.judge.Play(ctx, p.steps, harm.Detail{Reasons: true, SkipNextDeploy: true})
	if err != nil || other.Verdict != harm.Harmful { // a step may name a pod or a node that chance has named otherwise
		return ctx.Err()
	}
	message := "kube-scheduler picks at random among equally good nodes. With other picks: " + other.Summary(words.Sample)
	if at := slices.IndexFunc(other.Findings, func(f harm.Finding) bool { return f.BadNews }); at >= 0 {
		message += " " + other.Findings[at].Message
	}
	o.Notes.Caveat(fact.Tie, "", "%s", message)
	o.Verdict, o.Hinges = harm.Unknown, []string{"which of several equally good nodes the scheduler picks"}
	result.Verdict, result.BadNews, result.Summary = o.Verdict, true, summaryOf(o, false)
	return nil
}

func placesClaim(r store.Reader, o *harm.Outcome) bool {
	return slices.ContainsFunc(o.Workloads, func(w harm.Workload) bool {
		owner, read := workload.OfAny(r.Get(w.Key))
		return read && kube.NamesClaim(&owner.Template.Spec)
	})
}
