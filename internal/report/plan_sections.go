package report

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/berth/berth/internal/advice/fix"
	"github.com/berth/berth/internal/advice/harm"
	"github.com/berth/berth/internal/advice/upgrade"
	"github.com/berth/berth/internal/base/fact"
	"github.com/berth/berth/internal/base/words"
	"github.com/berth/berth/internal/question/plan"
	"github.com/berth/berth/internal/simulation/steps"
)

// section is a part of a plan's answer, in a shape that text, Markdown and the page can all show.
type section struct {
	Title string
	// Head names the columns of Rows.
	Head  []string
	Rows  [][]string
	Items []item
	// Omitted is a sentence about what was folded away.
	Omitted string
	// Aside marks what is not part of the verdict.
	Aside bool
	// Charted marks what the page draws in its own way instead.
	Charted bool
}

func (s *section) dropColumn(at int) {
	s.Head = slices.Delete(s.Head, at, at+1)
	for i := range s.Rows {
		s.Rows[i] = slices.Delete(s.Rows[i], at, at+1)
	}
}

type item struct {
	Subject string
	Text    string
	Recipes []*recipe
}

// recipe is commands with a line about them.
type recipe struct {
	Text     string
	Commands []string
}

// folding says how much of each list is shown.
type folding struct{ rows, items, lines int }

var (
	folded   = folding{rows: 20, items: 5, lines: 40}
	unfolded = folding{math.MaxInt, math.MaxInt, math.MaxInt}
)

func (f folding) sections(result *plan.Result) []section {
	anyway := func(is bool) func(plan.Pending) bool { return func(p plan.Pending) bool { return p.Anyway != is } }
	first := 0 // a lost control plane explains all else
	if len(result.Findings) > 0 && result.Findings[0].Type == harm.ControlPlaneLost {
		first = 1
	}
	findings, pending := slices.Clone(result.Findings[first:]), slices.DeleteFunc(slices.Clone(result.Pending), anyway(false))
	if result.Upgrade != nil { // its blockers tell of these
		findings, pending = slices.DeleteFunc(findings, upgrade.Covers), nil
	}
	sections := slices.Concat(
		f.findings(result.Findings[:first]), f.upgrade(result.Upgrade),
		[]section{f.capacity(result), f.failures(result.Failures), f.exposed(result.Failures), changes(result.Failures), f.nodes(result), f.workloads(result.Workloads)},
		f.findings(findings),
		[]section{f.pending("Left Pending", pending)},
		safer(result.Safer),
		[]section{recovery(result.Recovery), f.anyway(result), unreached(result.Steps), f.timeline(result), assumptions(result.Assumptions)},
	)
	return slices.DeleteFunc(sections, func(s section) bool { return len(s.Rows)+len(s.Items) == 0 })
}

// cut shortens a list, and words what it has left out.
func cut[T any](list []T, most int, noun string) ([]T, string) {
	if len(list) <= most || len(list) == most+1 {
		return list, ""
	}
	return list[:most], fmt.Sprintf("And %d more %ss", len(list)-most, noun)
}

func (f folding) workloads(workloads []harm.Workload) section {
	s := section{Title: "Ready replicas", Charted: true, Head: []string{"Workload", "Before", "Worst", "After", "Outcome"}}
	workloads = slices.DeleteFunc(slices.Clone(workloads), func(w harm.Workload) bool { return w.Anyway || w.Routine && f != unfolded })
	workloads, s.Omitted = cut(workloads, f.rows, "workload")
	for _, w := range workloads {
		s.Rows = append(s.Rows, []string{w.Workload, strconv.Itoa(w.ReadyBefore), strconv.Itoa(w.ReadyAtWorst), strconv.Itoa(w.ReadyAfter), w.Outcome})
	}
	return s
}

var findingTitles = map[fact.Code]string{
	harm.ControlPlaneLost: "The control plane goes down",
	harm.QuorumLost:       "Majorities lost",
	harm.TooFewReplicas:   "Below their least replicas",
	harm.DiskHeld:         "Pods that wait for a disk",
	harm.NotStarting:      "Pods that do not start",
	harm.SpreadSkewed:     "Spread left skewed",
	harm.BlockedDrain:     "Blocked drain",
	harm.BlockedStep:      "Blocked step",
	harm.EvictionLoop:     "Eviction loops",
	harm.StuckRollout:     "Stuck rollouts",
	harm.NotReplaced:      "Pods that are not made",
	harm.JobFailed:        "Jobs that fail",
	harm.PodLost:          "Pods lost for good",
	harm.DataLost:         "Data lost",
	harm.BudgetBroken:     "PodDisruptionBudgets broken",
	harm.NotPlaceable:     "Could not be placed again",
	harm.DaemonSetMisses:  "DaemonSets that would miss nodes",
	harm.EvictionHeldBack: "Evictions held back",
	harm.DriftHeldBack:    "Drifted nodes that stay",
	harm.NodeNeeded:       "Nodes that are needed",
	harm.JobInterrupted:   "Jobs interrupted",
}

func (f folding) findings(findings []harm.Finding) (sections []section) {
	var last fact.Code
	for _, finding := range findings {
		if finding.Anyway {
			continue
		}
		if finding.Type != last {
			sections, last = append(sections, section{Title: findingTitles[finding.Type]}), finding.Type
		}
		s := &sections[len(sections)-1]
		s.Items = append(s.Items, item{Subject: finding.Subject, Text: finding.Message})
	}
	for i := range sections {
		sections[i].Items, sections[i].Omitted = cut(sections[i].Items, f.items, "such finding")
	}
	return sections
}

// pending gives one item to the pods that have the same reason, and first those of which most is known.
func (f folding) pending(title string, pending []plan.Pending) section {
	type group struct {
		item
		pods []string
	}
	var groups []*group
	byCause := map[[2]string]*group{}
	for _, p := range pending {
		cause := [2]string{p.Workload, p.Reason}
		if p.Owner == "" {
			cause[0] = ""
		}
		if byCause[cause] == nil {
			byCause[cause] = &group{item: item{Text: p.Reason}}
			groups = append(groups, byCause[cause])
		}
		g := byCause[cause]
		g.pods = append(g.pods, p.Pod)
		if len(g.Recipes) == 0 && len(p.Fixes) > 0 {
			fix := p.Fixes[0]
			g.Recipes = []*recipe{{strings.Join(append([]string{fix.Heading(0) + ": " + fix.Summary + ".", fix.Outcome}, fix.Effects...), " "), chained(fix.Commands)}}
		}
	}
	s, left := section{Title: title}, len(pending)
	shown, omitted := cut(groups, f.items, "")
	for _, g := range shown {
		g.Subject, left = words.Some(g.pods, min(f.items, 2)), left-len(g.pods)
		if f == unfolded {
			g.Subject = words.And(g.pods)
		}
		s.Items = append(s.Items, g.item)
	}
	if omitted != "" {
		s.Omitted = fmt.Sprintf("And %d more pods", left)
	}
	return s
}

func safer(ways []fix.Safer) []section {
	s := section{Title: words.Agree(len(ways), "A safer way", "Safer ways")}
	for _, way := range ways {
		text := way.Summary + ". Some harm is left: " + way.Outcome
		switch way.Verdict {
		case harm.Unknown:
			text = way.Summary + ". Not everything could be judged. As played: " + way.Outcome
		case harm.Harmless:
			text = way.Summary + ". That adds no harm, and takes " + words.Span(way.Seconds) + "."
		}
		s.Items = append(s.Items, item{Text: text, Recipes: commandsOnly(way.Commands)})
	}
	return []section{s}
}

func recovery(r *fix.Recovery) section {
	if r == nil {
		return section{}
	}
	text := fmt.Sprintf("%s. Then %s %s pods back within %s.", r.Summary, words.Some(r.Workloads, 4), words.Agree(len(r.Workloads), "gets", "get"), words.Span(r.Seconds))
	return section{Title: "The way out", Items: []item{{Text: text, Recipes: commandsOnly(r.Commands)}}}
}

func commandsOnly(commands []string) []*recipe {
	if len(commands) == 0 {
		return nil
	}
	return []*recipe{{Commands: chained(commands)}}
}

// chained makes commands safe to paste together: each runs only if the one before it has succeeded.
func chained(commands []string) []string {
	lines := slices.Clone(commands)
	for i := range len(lines) - 1 {
		lines[i] += " &&"
	}
	return lines
}

// anyway lists, in short, the trouble that is none of the steps' doing.
func (f folding) anyway(result *plan.Result) section {
	s := section{Title: "With or without this change", Aside: true, Items: nodesAnyway(result)}
	var pods []string
	for _, p := range result.Pending {
		if p.Anyway {
			pods = append(pods, p.Pod)
		}
	}
	if len(pods) > 0 {
		s.Items = append(s.Items, item{Text: fmt.Sprintf("%s Pending: %s. `berth why -A` explains.",
			words.Count(len(pods), "pod")+words.Agree(len(pods), " is", " are"), words.Some(pods, f.items))})
	}
	for _, w := range result.Workloads {
		if w.Anyway && !w.Routine && (w.ReadyAfter != w.ReadyBefore || w.GoesDown() || len(result.NodeChanges) == 0) {
			s.Items = append(s.Items, item{Text: fmt.Sprintf("%s goes from %d ready to %d: %s.", w.Workload, w.ReadyBefore, w.ReadyAfter, w.Outcome)})
		}
	}
	for _, finding := range result.Findings {
		if finding.Anyway && (finding.Type != harm.DataLost || f == unfolded) {
			s.Items = append(s.Items, item{Text: finding.Subject + ": " + finding.Message})
		}
	}
	s.Items, s.Omitted = cut(s.Items, f.items, "such thing")
	return s
}

// unreached lists the steps that the timeline does not have.
func unreached(results []steps.Result) section {
	s := section{Title: "Steps that are never reached"}
	for _, step := range results {
		if step.Status == steps.NotReached {
			s.Items = append(s.Items, item{Text: step.Command})
		}
	}
	return s
}

func (f folding) capacity(result *plan.Result) section {
	c := result.Capacity
	if c == nil {
		return section{}
	}
	s := section{Title: "Capacity"}
	if len(result.Steps) > 0 { // otherwise it is the headline
		s.Items = append(s.Items, item{Text: c.Summary})
	}
	for _, limit := range c.Limits {
		if limit.Nodes > 0 {
			s.Items = append(s.Items, item{Text: fmt.Sprintf("Used up on %s: %s.", words.Count(limit.Nodes, "node"), limit.What)})
		}
	}
	if c.Reason != "" {
		s.Items = append(s.Items, item{Text: "One more has no room. " + c.Reason})
	}
	return s
}

func assumptions(assumed []string) section {
	s := section{Title: "Assumed", Aside: true}
	for _, text := range assumed {
		s.Items = append(s.Items, item{Text: text})
	}
	return s
}
