// Package resilience tries one failure after another, and says which matter most, which workloads they take down and why,
// and which changes would help. The judge of harm plays all of it.
package resilience

import (
	"cmp"
	"context"
	"fmt"
	"runtime"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/berth/berth/internal/advice/harm"
	"github.com/berth/berth/internal/base/fact"
	"github.com/berth/berth/internal/base/kube"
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
	// Exposed has the workloads that some failure takes down, the worst first. Accepted names those whose teams accept their harm.
	Exposed  []Exposure `json:"exposed"`
	Accepted []string   `json:"accepted"`
	// Changes would remove the most risk, and Together says what all of them do.
	Changes  []Change `json:"changes"`
	Together string   `json:"together,omitempty"`

	// Notes and Assumed are those of all the failures.
	Notes   fact.Notes   `json:"-"`
	Assumed harm.Assumed `json:"-"`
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

	// Step plays this failure alone.
	Step string `json:"step"`
	// Harmed and Doubted are those of [harm.Outcome.Harmed].
	Harmed   []string `json:"-"`
	Doubted  []string `json:"-"`
	CutShort bool     `json:"-"`
	// fates has the same workloads as Workloads.
	fates []fate
}

// Twin makes a cluster that is in the same state as the one that is swept, and shares nothing with it that changes.
type Twin func() (*simulation.Cluster, error)

// A twin pays only for so many failures, and takes as much memory as the cluster.
const (
	failuresPerWorker = 200
	maxWorkers        = 4
)

// Run tries each failure on the cluster as it is, which must be at rest, and leaves it so. It shares many failures out among twins.
func Run(ctx context.Context, c *simulation.Cluster, step *steps.Sweep, twin Twin) (*Sweep, error) {
	return RunSome(ctx, c, step, twin, func(steps.Part) bool { return true })
}

// RunSome is [Run] for the failures that are wanted.
func RunSome(ctx context.Context, c *simulation.Cluster, step *steps.Sweep, twin Twin, wanted func(steps.Part) bool) (*Sweep, error) {
	s := &Sweep{Each: step.Each, Accepted: []string{}, Changes: []Change{}}
	parts, err := step.Parts(c, &s.Notes.Warnings)
	if err != nil {
		return nil, err
	}
	parts = slices.DeleteFunc(parts, func(part steps.Part) bool { return !wanted(part) })
	clusters := []*simulation.Cluster{c}
	for twin != nil && len(clusters) < min(runtime.GOMAXPROCS(0), maxWorkers, len(parts)/failuresPerWorker) {
		another, err := twin()
		if err != nil {
			return nil, err
		}
		clusters = append(clusters, another)
	}
	shares, counter := make([]Sweep, len(clusters)), progress.Counter{Things: "failures tried", Total: len(parts)}
	var workers errgroup.Group
	for i, own := range clusters {
		shares[i].Each = step.Each
		workers.Go(func() error {
			return shares[i].try(ctx, own, parts[i*len(parts)/len(clusters):(i+1)*len(parts)/len(clusters)], &counter)
		})
	}
	if err := workers.Wait(); err != nil {
		return nil, err
	}
	for i := range shares { // in order, so that the answer is the same however many have worked on it
		s.merge(&shares[i])
		c.Admission.Assume(clusters[i].Admission.Warnings())
	}
	slices.SortStableFunc(s.Ranked, func(a, b Failure) int { return b.compare(a) })
	s.Exposed, s.Accepted = exposures(s), slices.Compact(slices.Sorted(slices.Values(s.Accepted)))
	if s.Accepted == nil {
		s.Accepted = []string{}
	}
	return s, nil
}

func (s *Sweep) try(ctx context.Context, c *simulation.Cluster, parts []steps.Part, counter *progress.Counter) (err error) {
	quiet := progress.Quiet(ctx)
	judge := harm.AgainstPresent(quiet, c)
	for _, part := range parts {
		c.Try(func() {
			var o *harm.Outcome
			if o, err = judge.Play(quiet, []steps.Step{part.Step}, harm.Detail{SkipNextDeploy: true, Loss: s.Each}); err == nil {
				s.add(c, part, o)
			}
		})
		if err = cmp.Or(err, counter.Add(ctx)); err != nil {
			return err
		}
	}
	return nil
}

func (s *Sweep) merge(share *Sweep) {
	s.Harmful, s.Unknown = s.Harmful+share.Harmful, s.Unknown+share.Unknown
	s.Ranked, s.Accepted = append(s.Ranked, share.Ranked...), append(s.Accepted, share.Accepted...)
	s.note(&share.Notes, share.Assumed)
}

func (s *Sweep) note(notes *fact.Notes, assumed harm.Assumed) {
	s.Notes.Merge(notes)
	s.Assumed.Start, s.Assumed.Silence = s.Assumed.Start || assumed.Start, s.Assumed.Silence || assumed.Silence
}

// add is called while the cluster is as the failure has left it.
func (s *Sweep) add(c *simulation.Cluster, part steps.Part, o *harm.Outcome) {
	failure := Failure{
		Name: part.Name, Nodes: len(part.Nodes), Verdict: o.Verdict, BadNews: o.Verdict != harm.Harmless,
		Summary: cmp.Or(o.Summary(2), "Nothing is harmed."), Harm: o.Harm, Workloads: []string{}, Step: part.Step.Command(), CutShort: o.CutShort,
	}
	failure.Harmed, failure.Doubted = o.Harmed()
	for _, w := range o.Workloads {
		if failure.ReadyLost += w.ReadyBefore - w.ReadyAtWorst; w.BadNews {
			failure.Workloads, failure.fates = append(failure.Workloads, w.Workload), append(failure.fates, fateOf(c, w, o))
		}
	}
	for _, key := range o.Accepted {
		s.Accepted = append(s.Accepted, key.Path())
	}
	switch o.Verdict {
	case harm.Harmful:
		s.Harmful++
	case harm.Unknown:
		s.Unknown++
		failure.Summary += " Not everything could be judged."
	}
	s.note(o.Notes, o.Assumed)
	s.Ranked = append(s.Ranked, failure)
}

// compare goes by the worst that each does to a workload, then by the next worst, and so on.
func (f Failure) compare(other Failure) int {
	return cmp.Or(
		cmp.Compare(f.Harm.Findings[harm.ControlPlaneLost], other.Harm.Findings[harm.ControlPlaneLost]),
		slices.CompareFunc(f.fates, other.fates, func(a, b fate) int { return a.Severity().Compare(b.Severity()) }),
		f.Harm.Compare(other.Harm), cmp.Compare(f.ReadyLost, other.ReadyLost))
}

// Verdict is the worst of the failures'.
func (s *Sweep) Verdict() harm.Verdict {
	verdict := harm.Harmless
	for _, f := range s.Ranked {
		verdict = verdict.Worse(f.Verdict)
	}
	return verdict
}

// Noun names what fails.
func (s *Sweep) Noun() string {
	if s.Each == "node" || s.Each == "zone" || s.Each == "pool" {
		return s.Each
	}
	return s.Each + " group"
}

// Summary is a sentence that may go on from another.
func (s *Sweep) Summary() string {
	all := words.Count(len(s.Ranked), s.Noun())
	switch {
	case s.Harmful == 0 && s.Unknown > 0:
		return fmt.Sprintf("no failure is sure to do harm. For %d of %s, not everything could be judged.", s.Unknown, all)
	case s.Harmful == 0:
		return fmt.Sprintf("the cluster survives the loss of any one of %s.", all)
	}
	fatal := len(slices.DeleteFunc(slices.Clone(s.Ranked), func(f Failure) bool {
		return f.Verdict != harm.Harmful || f.Harm.Findings[harm.ControlPlaneLost] == 0 && !slices.ContainsFunc(f.fates, func(its fate) bool { return its.Fails() })
	}))
	count := fmt.Sprintf("%d of %s %s", fatal, all, words.Agree(fatal, "is a single point of failure", "are single points of failure"))
	if lesser := s.Harmful - fatal; fatal == 0 {
		count = fmt.Sprintf("no failure takes a workload down, but the loss of %d of %s does lesser harm", lesser, all)
	} else if lesser > 0 {
		count += fmt.Sprintf(", and the loss of %d more does lesser harm", lesser)
	}
	return fmt.Sprintf("%s. The worst is %s: %s", count, s.Ranked[0].Name, s.Ranked[0].Summary)
}

// failuresOf names those that harm a workload in some way.
func (s *Sweep) failuresOf(key kube.Key, test func(fate) bool) []string {
	names := []string{}
	for _, f := range s.Ranked {
		if slices.ContainsFunc(f.fates, func(its fate) bool { return its.Key == key && test(its) }) {
			names = append(names, f.Name)
		}
	}
	return names
}
