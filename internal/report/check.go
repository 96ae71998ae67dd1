package report

import (
	"bufio"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/berth/berth/internal/base/words"
	"github.com/berth/berth/internal/question/check"
)

// repeatsShown bounds the findings of one rule and severity that the text shows, unless it is wide or they are errors.
const repeatsShown = 20

var findingTones = map[check.Severity]tone{check.Error: bad, check.Warning: careful, check.Note: strong}

// CheckText writes the findings for a terminal.
func CheckText(w io.Writer, result *check.Result, style Style) error {
	p, wide := newPage(w, style), style.Wide
	shown := map[string]int{}
	for _, f := range result.Findings {
		if shown[f.Rule]++; !wide && f.Severity != check.Error && shown[f.Rule] > repeatsShown {
			continue
		}
		// One line, however long, so that an editor can jump to its file.
		p.in(findingTones[f.Severity], func() { p.line("%s%s: %s [%s]", location(f), f.Severity, f.Object, f.Rule) })
		p.paragraph("  ", f.Message)
		p.paragraph("  Fix: ", f.Fix)
		p.blank()
	}
	for _, rule := range check.Rules {
		if more := shown[rule.Name] - repeatsShown; !wide && more > 0 && rule.Severity != check.Error {
			p.line("%d more of %s: see -o wide.", more, rule.Name)
			p.blank()
		}
	}
	p.reach(result)
	if result.Upgrade != nil {
		p.paragraph("", result.Upgrade.Summary)
		p.blank()
	}

	p.headline(strong, checkSummary(result))
	return p.Flush()
}

func checkSummary(result *check.Result) string {
	bySeverity := map[check.Severity]int{}
	for _, f := range result.Findings {
		bySeverity[f.Severity]++
	}
	var tally []string
	for _, severity := range check.Severities {
		if bySeverity[severity] > 0 {
			tally = append(tally, words.Count(bySeverity[severity], string(severity)))
		}
	}
	summary := "No findings"
	if len(tally) > 0 {
		summary = words.And(tally)
	}
	if result.Checked == 0 && result.Read.Nodes > 0 {
		summary += " in " + words.Count(result.Read.Nodes, "node") + ", with no workload"
	} else if summary += " in " + words.Count(result.Checked, "workload"); result.Read.Nodes > 0 {
		summary += ", against " + words.Count(result.Read.Nodes, "node")
	} else {
		summary += ", with no nodes to hold them against"
	}
	if result.Silenced > 0 {
		summary += fmt.Sprintf("; %d silenced", result.Silenced)
	}
	if c := result.Change; c != nil {
		summary += fmt.Sprintf(". The change adds %s, changes %d and removes %d", words.Count(c.Added, "object"), c.Changed, c.Removed)
		if c.Known > 0 {
			summary += fmt.Sprintf("; %s that the base has too %s left out", words.Count(c.Known, "finding"), words.Agree(c.Known, "is", "are"))
		}
	}
	return summary + "."
}

// commentFindings keeps a comment within the 65,536 characters that GitHub takes.
const commentFindings = 50

// CheckMarkdown writes the findings as a comment for a pull request, the gravest first.
func CheckMarkdown(w io.Writer, result *check.Result) error {
	out := bufio.NewWriter(w)
	fmt.Fprintf(out, "## berth check\n\n**%s**\n", markdown(checkSummary(result)))
	findings := slices.Clone(result.Findings)
	slices.SortStableFunc(findings, func(a, b check.Finding) int {
		return slices.Index(check.Severities, a.Severity) - slices.Index(check.Severities, b.Severity)
	})
	findings, omitted := cut(findings, commentFindings, "finding")
	for _, f := range findings {
		fmt.Fprintf(out, "\n- **%s: %s** (%s`%s`)\n\n  %s\n\n  Fix: %s\n", f.Severity, markdown(f.Object), markdown(location(f)), f.Rule, markdown(f.Message), markdown(f.Fix))
	}
	if omitted != "" {
		fmt.Fprintf(out, "\n%s.\n", omitted)
	}
	if result.Upgrade != nil {
		fmt.Fprintf(out, "\n%s\n", markdown(result.Upgrade.Summary))
	}
	for _, warning := range result.Warnings {
		fmt.Fprintf(out, "\n> Warning: %s\n", markdown(warning))
	}
	return out.Flush()
}

func location(f check.Finding) string {
	switch {
	case f.RenderedIn != "":
		return fmt.Sprintf("%s (line %d as rendered): ", f.File, f.Line)
	case f.Line > 0:
		return fmt.Sprintf("%s:%d: ", f.File, f.Line)
	}
	return ""
}

func (p *page) reach(result *check.Result) {
	if len(result.Reach) == 0 {
		return
	}
	// Columns serve only while they fit.
	asMatrix := len(strings.Join(result.Pools, "  ")) < p.width/2
	rows := [][]string{{"POOLS", "WORKLOADS THAT CAN REACH THEM"}}
	if asMatrix {
		rows[0] = append(slices.Clone(result.Pools), rows[0][1])
	}
	for _, reach := range result.Reach {
		row := []string{words.Some(reach.Pools, 3)}
		if len(reach.Pools) == 0 {
			row[0] = "none"
		} else if len(reach.Pools) == len(result.Pools) {
			row[0] = "all"
		}
		if asMatrix {
			row = nil
			for _, pool := range result.Pools {
				if row = append(row, "-"); slices.Contains(reach.Pools, pool) {
					row[len(row)-1] = "yes"
				}
			}
		}
		limit := 4
		if p.Wide {
			limit = len(reach.Workloads)
		}
		rows = append(rows, append(row, words.Some(reach.Workloads, limit)))
	}
	p.table("", rows)
	p.blank()
}

// CheckRule explains one rule.
func CheckRule(w io.Writer, rule *check.Rule) error {
	p := newPage(w, Style{})
	p.paragraph("", fmt.Sprintf("%s (%s): %s.", rule.Name, rule.Severity, rule.Summary))
	p.blank()
	p.paragraph("", rule.Explanation)
	p.blank()
	p.paragraph("", fmt.Sprintf("To silence it for one object, annotate that with %s: %s. For all, give --disable %[2]s.", check.IgnoreAnnotation, rule.Name))
	return p.Flush()
}

// CheckRules lists all rules.
func CheckRules(w io.Writer) error {
	p := newPage(w, Style{})
	rows := [][]string{{"RULE", "AT MOST", "NEEDS", "FINDS THAT"}}
	for _, rule := range check.Rules {
		rows = append(rows, []string{rule.Name, string(rule.Severity), string(rule.Needs), rule.Summary})
	}
	p.table("", rows)
	return p.Flush()
}
