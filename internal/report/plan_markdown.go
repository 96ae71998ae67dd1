package report

import (
	"bufio"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/berth/berth/internal/question/plan"
)

// markdownText keeps names from becoming markup, links or mentions.
var markdownText = strings.NewReplacer(
	`\`, `\\`, "`", "\\`", "*", `\*`, "_", `\_`, "[", `\[`, "]", `\]`, "|", `\|`, "~", `\~`, "#", `\#`, "$", `\$`,
	"<", "&lt;", ">", "&gt;", "&", "&amp;", "@", "@&#8203;", "://", ":&#8203;//",
)

func markdown(text string) string { return markdownText.Replace(Safe(text)) }

// reportRows bounds the tables of a report, whose reader cannot ask for more.
const reportRows = 200

// Source names the cluster that an answer is about, and says when it was so.
type Source struct {
	Cluster string
	At      time.Time
}

// AsOf is the time in words, if it is known.
func (s Source) AsOf() string {
	if s.At.IsZero() {
		return ""
	}
	return s.At.UTC().Format("2006-01-02 15:04 MST")
}

// PlanMarkdown writes a plan's answer for a pull request, or to send on. What is not part of the verdict can be unfolded there.
func PlanMarkdown(w io.Writer, result *plan.Result, source Source) error {
	out := bufio.NewWriter(w)
	title, f := "berth plan", folded
	if result.Failures != nil {
		title, f.rows = "Resilience report", reportRows
	} else if result.Upgrade != nil {
		title = "Upgrade plan"
	}
	fmt.Fprintf(out, "## %s\n\nCluster: %s", title, markdown(source.Cluster))
	if !source.At.IsZero() {
		fmt.Fprintf(out, ", as of %s", source.AsOf())
	}
	fmt.Fprint(out, "\n\n")
	var commands []string
	for _, step := range result.Steps {
		commands = append(commands, step.Command)
	}
	writeCodeBlock(out, "", commands)
	fmt.Fprintf(out, "**%s**\n", markdown(result.Summary))
	for _, warning := range result.Warnings {
		fmt.Fprintf(out, "\n> Warning: %s\n", markdown(warning))
	}
	for _, s := range f.sections(result) {
		if s.Aside {
			fmt.Fprintf(out, "\n<details><summary>%s</summary>\n\n", s.Title)
		} else {
			fmt.Fprintf(out, "\n### %s\n\n", s.Title)
		}
		writeMarkdownSection(out, s)
		if s.Aside {
			fmt.Fprint(out, "\n</details>\n")
		}
	}
	return out.Flush()
}

func writeMarkdownSection(out io.Writer, s section) {
	if len(s.Head) > 0 {
		for i, row := range append([][]string{s.Head}, s.Rows...) {
			for _, cell := range row {
				fmt.Fprintf(out, "| %s ", markdown(cell))
			}
			fmt.Fprintln(out, "|")
			if i == 0 {
				fmt.Fprintln(out, strings.Repeat("|---", len(row))+"|")
			}
		}
	}
	for _, it := range s.Items {
		if it.Subject == "" {
			fmt.Fprintf(out, "- %s\n", markdown(it.Text))
		} else {
			fmt.Fprintf(out, "- **%s**: %s\n", markdown(it.Subject), markdown(it.Text))
		}
		for _, r := range it.Recipes {
			if r.Text != "" {
				fmt.Fprintf(out, "\n  %s\n", markdown(r.Text))
			}
			fmt.Fprintln(out)
			writeCodeBlock(out, "  ", r.Commands)
		}
	}
	if s.Omitted != "" {
		fmt.Fprintf(out, "\n%s.\n", s.Omitted)
	}
}

func writeCodeBlock(out io.Writer, indent string, lines []string) {
	if len(lines) == 0 {
		return
	}
	fence := "```"
	for slices.ContainsFunc(lines, func(line string) bool { return strings.Contains(line, fence) }) {
		fence += "`"
	}
	fmt.Fprintln(out, indent+fence+"sh")
	for _, line := range lines {
		fmt.Fprintln(out, indent+Safe(line))
	}
	fmt.Fprint(out, indent+fence+"\n\n")
}
