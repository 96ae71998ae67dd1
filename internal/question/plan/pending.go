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
	view, judge := c.View, sync.OnceValue(func() *harm.Judge { return harm.AgainstPresent(ctx, c) })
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
				p.Fixes = fixesFor(ctx, judge(), w, o, fix.Options{KubectlFlags: options.KubectlFlags})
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

// fixesFor keeps the fixes that help when they are played, and puts last those that would merely take back what the steps did to a node.
func fixesFor(ctx context.Context, judge *harm.Judge, w harm.Pending, o *harm.Outcome, opts fix.Options) []fix.Fix {
	fixes, _ := fix.For(diagnose.Pod(judge.Cluster.View, diagnose.Subject{Pod: w.Pod}), opts)
	pending := len(slices.DeleteFunc(slices.Clone(o.Pending), func(other harm.Pending) bool { return other.Workload != w.Workload }))
	var others, undoing []fix.Fix
	for _, f := range fixes {
		if !f.Helps(ctx, judge, w.Workload, pending, opts) {
			continue
		}
		if slices.ContainsFunc(f.Changes, func(c fix.Change) bool { return !c.Manual && o.NodesBefore[c.Node] != nil }) {
			undoing = append(undoing, f)
		} else {
			others = append(others, f)
		}
	}
	return append(others, undoing...)
}
