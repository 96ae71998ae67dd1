package report

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/berth/berth/internal/advice/upgrade"
	"github.com/berth/berth/internal/base/fact"
	"github.com/berth/berth/internal/base/words"
)

// upgrade never folds the blockers: to have them all is what it is for.
func (f folding) upgrade(plan *upgrade.Plan) []section {
	if plan == nil {
		return nil
	}
	stops, rest := section{Title: "What stops the upgrade"}, section{Title: "What else to see to first"}
	for _, b := range plan.Blockers {
		s := &rest
		if b.Stops {
			s = &stops
		}
		subject := b.Subject
		if len(b.Nodes) > 0 && !strings.HasPrefix(subject, "node/") {
			subject += ", on " + words.Some(b.Nodes, min(f.items, 2))
		}
		s.Items = append(s.Items, item{Subject: subject, Text: b.Message, Recipes: []*recipe{{"Fix: " + b.Fix, chained(b.Commands)}}})
	}
	pools := section{Title: "Pool by pool", Head: []string{"Pool", "Nodes", "Takes", "Who is interrupted"}}
	fastest := section{Title: "The fastest settings that add no harm", Head: []string{"Pool", "Max surge", "Max unavailable", "Takes"}}
	var unguarded []string
	for _, pool := range plan.Pools {
		blocked, once := "", ""
		if pool.Blocked {
			blocked, once = ", blocked", ", once unblocked"
		}
		pools.Rows = append(pools.Rows, []string{pool.Name, strconv.Itoa(pool.Nodes), words.Span(pool.Seconds) + blocked, cmp.Or(f.interrupted(pool.Interrupted), "nobody")})
		if r := pool.Recommended; r != nil {
			fastest.Rows = append(fastest.Rows, []string{pool.Name, strconv.Itoa(r.MaxSurge), strconv.Itoa(r.MaxUnavailable), words.Span(r.Seconds) + once})
		}
		unguarded = append(unguarded, pool.Unguarded...)
	}
	if unguarded = words.Unique(unguarded); len(unguarded) > 0 {
		fastest.Items = []item{{Text: fmt.Sprintf("With no PodDisruptionBudget, %s can lose all replicas at once if the scheduler puts them together on the way. That is likelier in larger batches.",
			words.Some(unguarded, f.items))}}
	}
	return []section{stops, rest, pools, fastest}
}

var interruptionKinds = []struct {
	code fact.Code
	lead string
}{
	{upgrade.Avoidable, "Other settings avoid or shorten"}, {upgrade.AnySetting, "Even with the recommended settings"}, {upgrade.Unexamined, "Several replicas"}, {upgrade.SingleReplica, "One replica, which must restart"},
}

func (f folding) interrupted(all []upgrade.Interruption) string {
	var sentences, lost []string
	for _, it := range all {
		if it.Lasts {
			lost = append(lost, it.Workload)
		}
	}
	if len(lost) > 0 {
		sentences = []string{"For good: " + words.Some(lost, max(f.items, f.rows)) + "."}
	}
	for _, kind := range interruptionKinds {
		var names []string
		for _, it := range slices.DeleteFunc(slices.Clone(all), func(it upgrade.Interruption) bool { return it.Code != kind.code || it.Lasts }) {
			how := words.Span(it.Seconds)
			if it.Times > 1 {
				how = fmt.Sprintf("%d times, %s", it.Times, how)
			}
			names = append(names, fmt.Sprintf("%s (%s)", it.Workload, how))
		}
		if len(names) > 0 {
			sentences = append(sentences, kind.lead+": "+words.Some(names, max(f.items, f.rows))+".")
		}
	}
	return strings.Join(sentences, " ")
}
