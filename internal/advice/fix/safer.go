package fix

import (
	"cmp"
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/berth/berth/internal/advice/harm"
	"github.com/berth/berth/internal/base/fact"
	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/base/words"
	"github.com/berth/berth/internal/cluster/store"
	"github.com/berth/berth/internal/cluster/workload"
	"github.com/berth/berth/internal/simulation/steps"
)

// maxToPrepare is how many workloads or nodes a safer way may ask to be seen to by hand.
const maxToPrepare = 12

// Safer is another way to the same end that was played too, and does less harm.
type Safer struct {
	Code    fact.Code `json:"code"`
	Summary string    `json:"summary"`
	// InsteadOf is the step that the commands replace.
	InsteadOf string       `json:"insteadOf"`
	Commands  []string     `json:"commands"`
	Verdict   harm.Verdict `json:"verdict"`
	// Outcome words the harm that is left.
	Outcome string    `json:"outcome"`
	Harm    harm.Harm `json:"harm"`
	Seconds float64   `json:"seconds"`
}

// Way is a [Safer] that has yet to be played, from the very commands that are shown.
type Way struct {
	Code     fact.Code
	summary  string
	replaces int
	// byHand are steps that kubectl cannot do. They go first, so the commands after them are not shown to be pasted.
	byHand, commands []kube.Command
}

// OtherWays proposes other ways to do the last step that has any, on the cluster as the steps have left it.
func OtherWays(r store.Reader, list []steps.Step, o *harm.Outcome) (ways []Way) {
	for i, step := range slices.Backward(list) {
		if o.Steps[i].Status == steps.NotReached || step.Watches() {
			continue
		}
		switch a := step.Action.(type) {
		case *steps.Taint:
			ways = append(drainInsteadOfEvicting(r, o, a, step.Args), tolerateFirst(harmed(r, o), a, step.Args)...)
		case *steps.Drain:
			ways = slices.Concat(restartFirst(harmed(r, o), a, step.Args), addNodesFirst(r, o, a, step.Args), allowUnhealthy(o, step.Args))
		case *steps.Deletion:
			if len(a.Keys) > 0 && a.Keys[0].Kind == kube.Node {
				ways = []Way{{Code: "DrainFirst", summary: "Drain first", commands: []kube.Command{drainCommand(o, &a.Selection), step.Args}}}
			}
		default:
			ways = append(recreate(o, step), spreadByRevision(r, o, step)...)
		}
		for j := range ways {
			ways[j].replaces = i
		}
		if len(ways) > 0 {
			break
		}
	}
	return ways
}

// SaferWays plays each way from the start, and keeps those that do less harm than the steps, the best first.
func SaferWays(ctx context.Context, judge *harm.Judge, list []steps.Step, ways []Way, than harm.Harm, opts Options) (safer []Safer) {
	for _, w := range ways {
		instead, err := w.steps(list[w.replaces])
		if err != nil {
			continue
		}
		o, err := judge.Try(ctx, slices.Concat(list[:w.replaces], instead, list[w.replaces+1:]), harm.Detail{})
		if err != nil || o.Harm.Compare(than) >= 0 || o.Harm.Findings[harm.BlockedStep] > 0 {
			continue
		}
		lines := []string{}
		for _, command := range w.commands {
			if len(w.byHand) == 0 {
				lines = append(lines, command.Line(opts.KubectlFlags))
			}
		}
		safer = append(safer, Safer{w.Code, w.summary, list[w.replaces].Command(), lines, o.Verdict, cmp.Or(o.Summary(words.Sample), "Nothing is harmed."), o.Harm, o.Seconds})
	}
	slices.SortStableFunc(safer, func(a, b Safer) int { return a.Harm.Compare(b.Harm) })
	return safer
}

func (w Way) steps(original steps.Step) (list []steps.Step, err error) {
	for _, command := range slices.Concat(w.byHand, w.commands) {
		step := original // whose files have been read
		if !slices.Equal(command, original.InNamespace()) {
			if step, err = steps.Parse(command, steps.Scope{}); err != nil {
				return nil, err
			}
		}
		list = append(list, step)
	}
	return list, nil
}

// harmed returns the workloads that the bad news is about, or nothing if they are too many to see to by hand.
func harmed(r store.Reader, o *harm.Outcome) (found []workload.Workload) {
	keys := sets.New(o.OverBudget...)
	for _, w := range o.Workloads {
		if w.BadNews {
			keys.Insert(w.Key)
		}
	}
	for _, f := range o.Findings {
		if f.BadNews {
			keys.Insert(f.Key)
		}
	}
	for _, kind := range [...]kube.Kind{kube.DaemonSet, kube.Deployment, kube.StatefulSet, kube.CronJob} {
		for obj := range r.List(kind, "") {
			if w, _ := workload.Of(obj); keys.Has(w.Key) {
				found = append(found, w)
			}
		}
	}
	if len(found) > maxToPrepare {
		return nil
	}
	return found
}
