package plan

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/berth/berth/internal/advice/harm"
	"github.com/berth/berth/internal/base/fact"
	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/base/words"
	"github.com/berth/berth/internal/cluster/store"
	"github.com/berth/berth/internal/cluster/workload"
	"github.com/berth/berth/internal/simulation"
)

// Other luck is tried on any cluster of up to luckNodes nodes, and on a larger one if a disk is moved, unless that takes
// more than luckEffort looks at a node.
const (
	luckNodes  = 500
	luckEffort = 2_000_000
)

// luck is a way in which something could fall that Kubernetes leaves to chance, and that a plan decides by name.
type luck struct {
	code fact.Code
	// hinge names the matter, and otherwise leads up to what then happens.
	hinge, otherwise string
	lastOfTies       bool
	arrival          simulation.Arrival
}

// tryOtherLuck plays the steps again as chance might have them. If only then harm is done, the verdict is unknown.
func (p *planner) tryOtherLuck(ctx context.Context, result *Result, o *harm.Outcome) error {
	nodes := p.Count(kube.Node)
	if len(p.steps) == 0 || o.Placed == 0 || o.Placed*nodes > luckEffort || nodes > luckNodes && !placesClaim(p, o) {
		return nil
	}
	var chances []luck
	if o.Verdict == harm.Harmless && !p.options.TiesByName {
		chances = append(chances, luck{
			code: fact.Tie, lastOfTies: true, hinge: "which of several equally good nodes the scheduler picks",
			otherwise: "kube-scheduler picks at random among equally good nodes. With other picks: ",
		})
	}
	if (o.Verdict == harm.Harmless || len(losers(o)) > 0) && races(o) {
		for _, arrival := range simulation.OtherArrivals {
			chances = append(chances, luck{
				code: fact.SchedulingRace, arrival: arrival, hinge: "whose pods the scheduler gets first",
				otherwise: "Pods of several workloads are made at once, and race for room. In another order: ",
			})
		}
	}
	for _, chance := range chances {
		other, err := p.playWith(ctx, chance)
		if err != nil { // a step may name a pod or a node that chance has named otherwise
			continue
		}
		if o.Verdict == harm.Harmless && other.Verdict == harm.Harmful {
			o.Verdict, o.Hinges = harm.Unknown, []string{chance.hinge}
			result.Verdict, result.BadNews, result.Summary = o.Verdict, true, summaryOf(o, false)
		} else if other.Verdict == harm.Unknown || maps.Equal(losers(o), losers(other)) {
			continue
		}
		message := chance.otherwise + cmp.Or(other.Summary(words.Sample), "Nothing is harmed.")
		if at := slices.IndexFunc(other.Findings, func(f harm.Finding) bool { return f.BadNews }); at >= 0 {
			message += " " + other.Findings[at].Message
		}
		o.Notes.Caveat(chance.code, "", "%s", message)
		break
	}
	return ctx.Err()
}

func (p *planner) playWith(ctx context.Context, chance luck) (*harm.Outcome, error) {
	options := p.options
	options.lastOfTies = chance.lastOfTies
	anew, err := newPlanner(ctx, p.read, p.steps, options)
	if err != nil {
		return nil, err
	}
	defer anew.SetArrival(chance.arrival)()
	return anew.judge.Play(ctx, p.steps, harm.Detail{Reasons: true, SkipNextDeploy: true})
}

// losers has the workloads that the steps leave with a Pending pod.
func losers(o *harm.Outcome) map[kube.Key]bool {
	keys := map[kube.Key]bool{}
	for _, pending := range o.Pending {
		if !pending.Anyway {
			keys[pending.Workload] = true
		}
	}
	return keys
}

// races reports whether the steps have pods of two workloads made in one instant.
func races(o *harm.Outcome) bool {
	first := map[float64]string{}
	return slices.ContainsFunc(o.Events, func(e harm.Event) bool {
		if e.Type != harm.Created || e.Anyway || e.Routine {
			return false
		}
		first[e.AtSeconds] = cmp.Or(first[e.AtSeconds], e.Workload)
		return first[e.AtSeconds] != e.Workload
	})
}

func placesClaim(r store.Reader, o *harm.Outcome) bool {
	return slices.ContainsFunc(o.Workloads, func(w harm.Workload) bool {
		owner, read := workload.OfAny(r.Get(w.Key))
		return read && kube.NamesClaim(&owner.Template.Spec)
	})
}
