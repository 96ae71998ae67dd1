package plan

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth/berth/internal/advice/diagnose"
	"github.com/berth/berth/internal/advice/fix"
	"github.com/berth/berth/internal/advice/harm"
	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/internal/cluster/workload"
)

// fixEffort bounds the nodes that one plan looks at for fixes, each of which looks at them all many times.
const fixEffort = 10_000

// explainPending says why each pod is left Pending: first those that the steps are to blame for.
func explainPending(view *cluster.View, o *harm.Outcome, options Options) []Pending {
	left := slices.Concat(
		slices.DeleteFunc(slices.Clone(o.Pending), func(w harm.Pending) bool { return w.Anyway }),
		slices.DeleteFunc(slices.Clone(o.Pending), func(w harm.Pending) bool { return !w.Anyway }))
	pending, reasons := make([]Pending, len(left)), map[string]harm.Reason{}
	mostFixed := min(max(5, fixEffort/max(1, view.Count(kube.Node))), 50)
	for i, w := range left {
		p, alike := &pending[i], kube.EquivalenceKey(w.Pod)
		if _, known := reasons[alike]; !known {
			reasons[alike] = o.Reasons.For(w.Pod)
			if !w.Anyway && len(reasons) <= mostFixed {
				p.Fixes = fixesFor(view, w.Pod, o, options)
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
func fixesFor(view *cluster.View, pod *corev1.Pod, o *harm.Outcome, options Options) []fix.Fix {
	fixes, _ := fix.For(diagnose.Pod(view, diagnose.Subject{Pod: pod}), fix.Options{KubectlFlags: options.KubectlFlags})
	var others, undoing []fix.Fix
	for _, f := range fixes {
		if slices.ContainsFunc(f.Changes, func(c fix.Change) bool { return !c.Manual && o.NodesBefore[c.Node] != nil }) {
			undoing = append(undoing, f)
		} else {
			others = append(others, f)
		}
	}
	return append(others, undoing...)
}
