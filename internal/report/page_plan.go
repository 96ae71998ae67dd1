package report

import (
	"io"
	"slices"
	"strings"

	"al.essio.dev/pkg/shellescape"

	"github.com/berth/berth/internal/advice/harm"
	"github.com/berth/berth/internal/base/words"
	"github.com/berth/berth/internal/question/plan"
)

// onPage folds less than a terminal's text does, since a page can be scrolled and searched.
var onPage = folding{rows: 200, items: 30, lines: 60}

// PlanSheet is a plan's answer.
type PlanSheet struct {
	Verdict harm.Verdict `json:"verdict"`
	Summary string       `json:"summary"`
	AsOf    string       `json:"asOf"`
	// Command asks the same on a command line.
	Command  string         `json:"command"`
	Sections []sectionSheet `json:"sections"`
	// Failures is there for a sweep, the worst first.
	Failures []failureSheet `json:"failures,omitempty"`

	Seconds   float64         `json:"seconds"`
	Ticks     []moment        `json:"ticks"`
	Moments   []moment        `json:"moments"`
	Workloads []workloadSheet `json:"workloads"`
	Nodes     []nodeSheet     `json:"nodes"`
	Journeys  []journey       `json:"journeys"`
	// Stories has what happens to each node itself.
	Stories map[string][]stop `json:"stories"`
}

type sectionSheet struct {
	Title string `json:"title"`
	// Aside is no part of the verdict.
	Aside  bool    `json:"aside"`
	Blocks []Block `json:"blocks"`
}

type failureSheet struct {
	Name    string       `json:"name"`
	Verdict harm.Verdict `json:"verdict"`
	Summary string       `json:"summary"`
	Step    string       `json:"step"`
	// Steps is the runbook that ends with this failure alone, and Command that on a command line.
	Steps   string `json:"steps"`
	Command string `json:"command"`
}

type workloadSheet struct {
	harm.Workload
	Reasons []string `json:"reasons"`
}

// moment is a stop of the time slider, or a mark on an axis.
type moment struct {
	At    float64  `json:"at"`
	Label string   `json:"label"`
	Lines []string `json:"lines,omitempty"`
}

// PlanHTML writes a plan's answer as one page that needs nothing else. Without its script, it shows the text.
func PlanHTML(w io.Writer, result *plan.Result, sheets Sheets) error {
	start := pageStart{Cluster: Safe(sheets.Cluster), Plan: sheets.Plan(result), Failures: map[string]*PlanSheet{}}
	for step, failure := range result.WorstFailures {
		start.Failures[step] = sheets.Plan(failure)
	}
	var text strings.Builder
	_ = PlanText(&text, result, Style{NodeNames: sheets.NodeNames}) // a builder takes all
	return writePage(w, "berth plan on "+sheets.Cluster+": "+result.Summary, start, text.String())
}

// Plan is for a plan whose nodes were tracked.
func (s Sheets) Plan(result *plan.Result) *PlanSheet {
	prose := func(text string) string { return Safe(s.NodeNames.Shorten(text)) }
	sheet := &PlanSheet{
		Verdict: result.Verdict, Summary: prose(result.Summary), AsOf: s.AsOf(), Command: s.planCommand(result.Runbook), Sections: []sectionSheet{},
		Seconds: result.Seconds, Ticks: ticks(result.Seconds), Moments: moments(result.Events, prose), Nodes: s.nodes(result.Nodes), Workloads: []workloadSheet{},
	}
	sheet.Journeys, sheet.Stories = journeys(result.Events, prose)
	warnings := assumptions(result.Warnings)
	warnings.Title, warnings.Aside = "Warnings", result.Verdict == harm.Harmful // they matter most where the news is good
	for _, section := range append(onPage.sections(result), warnings) {
		if !section.Charted && len(section.Rows)+len(section.Items) > 0 {
			blocks := blocksOf(Style{NodeNames: s.NodeNames}, func(p *page) { p.section(section, "-o json has them all") })
			sheet.Sections = append(sheet.Sections, sectionSheet{section.Title, section.Aside, blocks})
		}
	}
	reasons := reasonsByWorkload(result)
	for _, w := range result.Workloads {
		if !w.Anyway && !w.Routine {
			told := []string{}
			for _, reason := range reasons[w.Workload] {
				told = append(told, prose(reason))
			}
			sheet.Workloads = append(sheet.Workloads, workloadSheet{w, told})
		}
	}
	if result.Failures != nil {
		for _, f := range result.Failures.Ranked {
			steps := result.RunbookOf(f)
			sheet.Failures = append(sheet.Failures, failureSheet{prose(f.Name), f.Verdict, prose(f.Summary), f.Step, strings.Join(steps, "\n"), s.planCommand(steps)})
		}
	}
	return sheet
}

func (s Sheets) planCommand(runbook []string) string {
	plan := words.Joined(" ", "berth plan", shellescape.QuoteCommand(s.PlanFlags))
	if len(runbook) > 1 {
		return s.command(`printf '%s\n' ` + shellescape.QuoteCommand(runbook) + " | " + plan + " --steps -")
	}
	return s.command(strings.Join(append([]string{plan}, runbook...), " "))
}

// reasonsByWorkload says what first befalls each workload, and why it does not recover.
func reasonsByWorkload(result *plan.Result) map[string][]string {
	reasons := map[string][]string{}
	tell := func(workload, reason string) {
		if told := reasons[workload]; reason != "" && len(told) <= words.Sample && !slices.Contains(told, reason) {
			reasons[workload] = append(told, reason)
		}
	}
	departures := slices.DeleteFunc(slices.Clone(result.Events), func(e harm.Event) bool { return !departs(e) })
	for _, h := range gather(departures, func(e harm.Event) harm.Event { return harm.Event{Type: e.Type, Workload: e.Workload, Code: e.Code} }, len(departures)) {
		if len(reasons[h.Workload]) == 0 {
			tell(h.Workload, "From "+words.Span(h.AtSeconds)+", "+h.words()+".")
		}
	}
	for _, p := range result.Pending {
		if !p.Anyway {
			tell(p.Workload, words.Joined(" ", "A pod stays Pending.", p.Reason))
		}
	}
	for _, f := range result.Findings {
		if !f.Anyway {
			tell(f.Key.Path(), f.Message)
		}
	}
	for _, w := range result.Workloads {
		if len(reasons[w.Workload]) == 0 && w.ReadyAtWorst < w.ReadyBefore {
			tell(w.Workload, "It has pods on a node that fails, and they are not evicted.")
		}
	}
	return reasons
}

// ticks marks round times on an axis, at most five.
func ticks(seconds float64) (marks []moment) {
	step := 1.0
	for _, step = range []float64{1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 2 * 3600, 6 * 3600, 12 * 3600, 24 * 3600} {
		if seconds/step < 4 {
			break
		}
	}
	for seconds/step >= 4 {
		step *= 2
	}
	for at := 0.0; at <= seconds; at += step {
		marks = append(marks, moment{At: at, Label: words.Span(at)})
	}
	return marks
}

// moments tells all that happens in each instant, folded no further than a few lines ask for.
func moments(events []harm.Event, prose func(string) string) []moment {
	const fewLines = 8
	all := []moment{{At: -1, Label: "before", Lines: []string{"The cluster as it is."}}}
	for len(events) > 0 {
		end := slices.IndexFunc(events, func(e harm.Event) bool { return e.AtSeconds != events[0].AtSeconds })
		if end < 0 {
			end = len(events)
		}
		m := moment{At: events[0].AtSeconds, Label: words.Span(events[0].AtSeconds)}
		for _, h := range fold(slices.DeleteFunc(slices.Clone(events[:end]), func(e harm.Event) bool { return e.Type == harm.Created }), likenesses, fewLines) {
			m.Lines = append(m.Lines, prose(h.told()))
		}
		all, events = append(all, m), events[end:]
	}
	return all
}
