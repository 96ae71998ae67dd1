package report

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/berth/berth/internal/advice/resilience"
	"github.com/berth/berth/internal/base/words"
)

func (f folding) failures(sweep *resilience.Sweep) section {
	if sweep == nil {
		return section{}
	}
	s := section{Title: "Each failure, the worst first", Charted: true, Head: []string{sweep.Each, "Nodes", "Ready pods lost", "What comes of it"}}
	ranked, omitted := cut(sweep.Ranked, min(f.rows, max(f.rows/2, sweep.Harmful)), "failure")
	if harmful := sweep.Harmful - len(ranked); omitted != "" {
		s.Omitted = fmt.Sprintf("%s, of which %d %s harmful", omitted, max(0, harmful), words.Agree(harmful, "is", "are"))
	}
	for _, failure := range ranked {
		s.Rows = append(s.Rows, []string{failure.Name, strconv.Itoa(failure.Nodes), strconv.Itoa(failure.ReadyLost), failure.Summary})
	}
	if sweep.Each == "node" {
		s.dropColumn(1)
	}
	return s
}

// exposed gives one row to the failures that do the same to a workload.
func (f folding) exposed(sweep *resilience.Sweep) section {
	if sweep == nil {
		return section{}
	}
	s := section{Title: "Each workload that a failure takes down", Head: []string{"Workload", sweep.Each, "What happens, and why"}}
	var exposed []resilience.Exposure
	exposed, s.Omitted = cut(sweep.Exposed, f.rows, "workload")
	for _, e := range exposed {
		var stories []string
		failures := map[string][]string{}
		for _, o := range e.Outages {
			story := o.Outcome + ": " + o.Why
			stories, failures[story] = append(stories, story), append(failures[story], o.Failure)
		}
		for _, story := range words.Unique(stories) {
			s.Rows = append(s.Rows, []string{e.Workload, words.Some(failures[story], f.items), story})
		}
	}
	if len(sweep.Accepted) > 0 {
		s.Items = []item{{Text: "Left out, as their teams accept the risk: " + words.Some(sweep.Accepted, f.items) + "."}}
	}
	return s
}

func changes(sweep *resilience.Sweep) section {
	s := section{Title: "The changes that remove the most risk"}
	if sweep == nil {
		return s
	}
	for _, c := range sweep.Changes {
		text := strings.Join(append([]string{words.Capital(c.Summary) + ".", c.Outcome}, c.Effects...), " ")
		s.Items = append(s.Items, item{Subject: c.Workload, Text: text, Recipes: commandsOnly(c.Commands)})
	}
	if sweep.Together != "" {
		s.Items = append(s.Items, item{Text: sweep.Together})
	}
	return s
}
