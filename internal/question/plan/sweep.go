package plan

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/berth/berth/internal/advice/harm"
	"github.com/berth/berth/internal/base/progress"
	"github.com/berth/berth/internal/base/words"
	"github.com/berth/berth/internal/simulation"
	"github.com/berth/berth/internal/simulation/steps"
)

// Sweep ranks the single points of failure.
type Sweep struct {
	// Each is "node", "zone" or a label's key.
	Each string `json:"each"`
	// Harmful and Unknown count the failures with that verdict.
	Harmful int `json:"harmful"`
	Unknown int `json:"unknown"`
	// Ranked has every failure that was tried, the worst first.
	Ranked []Failure `json:"ranked"`
}

// Failure is what comes of losing one node, or the nodes that share a label.
type Failure struct {
	Name    string       `json:"name"`
	Nodes   int          `json:"nodes"`
	Verdict harm.Verdict `json:"verdict"`
	BadNews bool         `json:"badNews"`
	Summary string       `json:"summary"`
	Harm    harm.Harm    `json:"harm"`
	// ReadyLost adds up by how many ready pods the workloads fall at their worst.
	ReadyLost int `json:"readyLost"`
	// Workloads names those for which it is bad news, the worst first.
	Workloads []string `json:"workloads"`
}

// addSweep tries each failure on the cluster as the steps before it have left it.
func addSweep(ctx context.Context, c *simulation.Cluster, step *steps.Sweep, command string, before *harm.Outcome, result *Result) error {
	if slices.ContainsFunc(before.Steps, func(s steps.Result) bool { return s.Status != steps.Done }) {
		result.Steps = append(result.Steps, steps.Result{Command: command, Status: steps.NotReached})
		return nil
	}
	parts, err := step.Parts(c, &before.Notes.Warnings)
	if err != nil {
		return err
	}
	sweep, judge := &Sweep{Each: step.Each}, harm.AgainstPresent(ctx, c)
	quiet := progress.With(ctx, func(string, int, int) {})
	for i, part := range parts {
		o, err := judge.Try(quiet, []steps.Step{part.Step}, harm.Detail{SkipNextDeploy: true})
		if err = cmp.Or(err, progress.Report(ctx, "failures tried", i+1, len(parts))); err != nil {
			return err
		}
		before.Notes.Merge(o.Notes)
		before.Assumed.Start, before.Assumed.Silence = before.Assumed.Start || o.Assumed.Start, before.Assumed.Silence || o.Assumed.Silence
		sweep.add(part, o)
		result.Verdict = result.Verdict.Worse(o.Verdict)
	}
	slices.SortStableFunc(sweep.Ranked, func(a, b Failure) int { return cmp.Or(b.Harm.Compare(a.Harm), cmp.Compare(b.ReadyLost, a.ReadyLost)) })

	at := 0.0
	if n := len(before.Steps); n > 0 {
		at, result.Summary = before.Steps[n-1].EndSeconds, result.Summary+" After that, "+sweep.summary()
	} else {
		result.Summary = words.Capital(sweep.summary())
	}
	result.Steps, result.Failures = append(result.Steps, steps.Result{Command: command, AtSeconds: at, EndSeconds: at, Status: steps.Done}), sweep
	return nil
}

func (s *Sweep) add(part steps.Part, o *harm.Outcome) {
	failure := Failure{Name: part.Name, Nodes: part.Nodes, Verdict: o.Verdict, BadNews: o.Verdict != harm.Harmless, Summary: cmp.Or(o.Summary(2), "Nothing is harmed."), Harm: o.Harm, Workloads: []string{}}
	for _, w := range o.Workloads {
		failure.ReadyLost += w.ReadyBefore - w.ReadyAtWorst
		if w.BadNews {
			failure.Workloads = append(failure.Workloads, w.Workload)
		}
	}
	switch o.Verdict {
	case harm.Harmful:
		s.Harmful++
	case harm.Unknown:
		s.Unknown++
		failure.Summary += " Not everything could be judged."
	}
	s.Ranked = append(s.Ranked, failure)
}

// summary is a sentence that may go on from another.
func (s *Sweep) summary() string {
	noun := s.Each
	if noun != "node" && noun != "zone" {
		noun = s.Each + " group"
	}
	all := words.Count(len(s.Ranked), noun)
	switch {
	case s.Harmful == 0 && s.Unknown > 0:
		return fmt.Sprintf("no failure is sure to do harm. For %d of %s, not everything could be judged.", s.Unknown, all)
	case s.Harmful == 0:
		return fmt.Sprintf("the cluster survives the loss of any one of %s.", all)
	}
	return fmt.Sprintf("%d of %s %s. The worst is %s: %s", s.Harmful, all,
		words.Agree(s.Harmful, "is a single point of failure", "are single points of failure"), s.Ranked[0].Name, s.Ranked[0].Summary)
}
