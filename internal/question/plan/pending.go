package plan

import (
	"context"
	"slices"
	"sync"

	"github.com/berth/berth/internal/advice/diagnose"
	"github.com/berth/berth/internal/advice/fix"
	"github.com/berth/berth/internal/advice/harm"
	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/cluster/workload"
	"github.com/berth/berth/internal/simulation"
)

// fixEffort bounds the nodes that one plan looks at for fixes, each of which looks at them all many times.
const fixEffort = 10_000

// explainPending says why each pod is left Pending: first those that the steps are to blame for.
func explainPending(ctx context.Context, c *simulation.Cluster, o *harm.Outcome, options Options) []Pending {
	view, advisor := c.View, sync.OnceValue(func() *fix.Advisor { return fix.AfterSteps(ctx, c, fix.Options{KubectlFlags: options.KubectlFlags}) })
	left := slices.Concat(
		slices.DeleteFunc(slices.Clone(o.Pending), func(w harm.Pending) bool { return w.Anyway }),
		slices.DeleteFunc(slices.Clone(o.Pending), func(w harm.Pending) bool { return !w.Anyway }))
	pending, reasons := make([]Pending, len(left)), map[string]harm.Reason{}
	mostFixed := min(max(5, fixEffort/max(1, view.Count(kube.Node))), 50)
	for i, w := range left {
		p, alike := &pending[i], kube.EquivalenceKey(w.Pod)
		if _, known := reasons[alike]; !known {
			reasons[alike] = o.Reasons.For(w.Pod)
			if !w.Anyway && len(reasons) <= mostFixed && !o.CutShort {
				p.Fixes = fixesFor(ctx, advisor(), w, o)
			}
		}
		o.Notes.NotJudged(w.Workload, view.NotJudged(w.Pod))
		p.Pod, p.Workload, p.Anyway = kube.KeyOf(w.Pod).String(), w.Workload.Path(), w.Anyway
		p.Code, p.Data, p.Reason = reasons[alike].Code, reasons[alike].Data, reasons[alike].Message
		if w.Workload.Kind != kube.Pod {
			p.Owner = workload.Outermost(view, w.Workload).TypeAndName()
		}
	}
	return pending
}

// fixesFor puts last the fixes that would merely take back what the steps did to a node.
func fixesFor(ctx context.Context, advisor *fix.Advisor, w harm.Pending, o *harm.Outcome) []fix.Fix {
	fixes, _ := advisor.For(ctx, diagnose.Pod(advisor.View, diagnose.Subject{Pod: w.Pod}))
	var others, undoing []fix.Fix
	for _, f := range fixes {
		switch {
		case f.Verdict == harm.Harmful:
		case slices.ContainsFunc(f.Changes, func(c fix.Change) bool { return c.Code != "AddNode" && o.NodesBefore[c.Node] != nil }):
			undoing = append(undoing, f)
		default:
			others = append(others, f)
		}
	}
	return append(others, undoing...)
}
