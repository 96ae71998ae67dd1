package report

import (
	"bufio"
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"html"
	"io"
	"slices"
	"strings"

	"github.com/berth/berth/internal/advice/harm"
	"github.com/berth/berth/internal/base/words"
	"github.com/berth/berth/internal/question/plan"
)

var (
	//go:embed plan.css
	planStyle string
	//go:embed plan.js
	planScript string
)

// onPage folds less than a terminal's text does, since a page can be scrolled and searched.
var onPage = folding{rows: 100, items: 6, lines: 60}

// pageData is what the page's script draws from.
type pageData struct {
	Seconds   float64            `json:"seconds"`
	Moments   []moment           `json:"moments"`
	Workloads []harm.Workload    `json:"workloads"`
	Nodes     []harm.NodeHistory `json:"nodes"`
}

// moment is a stop of the time slider.
type moment struct {
	At    float64  `json:"at"`
	Label string   `json:"label"`
	Lines []string `json:"lines"`
}

// PlanHTML writes a plan's answer as one page that needs nothing else. The verdict is there without its script, too.
func PlanHTML(w io.Writer, result *plan.Result) error {
	data, err := json.Marshal(pageData{ // which escapes all that could end the element
		result.Seconds, moments(result.Events),
		slices.DeleteFunc(append([]harm.Workload{}, result.Workloads...), func(w harm.Workload) bool { return w.Anyway }),
		append([]harm.NodeHistory{}, result.Nodes...),
	})
	if err != nil {
		return err
	}
	out := htmlWriter{bufio.NewWriter(w)}
	out.markup(`<!doctype html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src '%s'; script-src '%s'">
<title>berth plan: %s</title>`, digest(planStyle), digest(planScript), result.Summary)
	fmt.Fprintf(out, "\n<style>%s</style></head><body>\n", planStyle)

	mood := "good"
	if result.BadNews {
		mood = "bad"
	}
	out.markup(`<header><h1>berth plan</h1><ol class="steps">`)
	for _, step := range result.Steps {
		out.markup(`<li><code>%s</code></li>`, step.Command)
	}
	out.markup(`</ol><p id="summary" class="%s">%s</p></header>`+"\n", mood, result.Summary)
	out.markup(`<main><div id="verdict">`)
	for _, s := range onPage.sections(result) {
		out.section(s)
	}
	if len(result.Warnings) > 0 {
		warnings := assumptions(result.Warnings)
		warnings.Title, warnings.Aside = "Warnings", false
		out.section(warnings)
	}
	out.markup(`</div>
<div id="replay" hidden>
<section id="clock"><label for="time">Time</label><input id="time" type="range" min="0" step="1"><output id="now" for="time"></output>
<ul id="happening" aria-live="polite"></ul></section>
<section id="workloads"><h2>Ready replicas <small class="advice">before → at worst → after</small></h2><div id="charts"></div><button id="more" type="button" hidden></button></section>
<section><h2>Nodes by pool and zone</h2><div class="scroll" tabindex="0" role="group" aria-label="Nodes"><table id="nodes"></table></div></section>
</div></main>
`)
	fmt.Fprintf(out, `<script id="data" type="application/json">%s</script>`+"\n<script>%s</script>\n</body></html>\n", data, planScript)
	return out.Flush()
}

func digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return "sha256-" + base64.StdEncoding.EncodeToString(sum[:])
}

func moments(events []harm.Event) []moment {
	const maxLines = 3
	all := []moment{{At: -1, Label: "before", Lines: []string{"The cluster as it is."}}}
	for len(events) > 0 {
		end := slices.IndexFunc(events, func(e harm.Event) bool { return e.AtSeconds != events[0].AtSeconds })
		if end < 0 {
			end = len(events)
		}
		m := moment{At: events[0].AtSeconds, Label: words.Span(events[0].AtSeconds), Lines: []string{}}
		told := slices.DeleteFunc(slices.Clone(events[:end]), func(e harm.Event) bool { return e.Type == harm.Created })
		for _, h := range gather(told, likenesses[len(likenesses)-1], len(told)) {
			if len(m.Lines) == maxLines {
				m.Lines[maxLines-1] += "; …"
				break
			}
			m.Lines = append(m.Lines, h.words())
		}
		all, events = append(all, m), events[end:]
	}
	return all
}

// htmlWriter keeps what goes into markup as text.
type htmlWriter struct{ *bufio.Writer }

func (w htmlWriter) markup(format string, texts ...string) {
	args := make([]any, len(texts))
	for i, text := range texts {
		args[i] = html.EscapeString(Safe(text))
	}
	fmt.Fprintf(w, format, args...)
}

func (w htmlWriter) section(s section) {
	switch {
	case s.Aside:
		w.markup("<details><summary>%s</summary>", s.Title)
		defer w.markup("</details>\n")
	case s.Charted:
		w.markup(`<section id="replicas"><h2>%s</h2>`, s.Title)
		defer w.markup("</section>\n")
	default:
		w.markup("<section><h2>%s</h2>", s.Title)
		defer w.markup("</section>\n")
	}
	if len(s.Head) > 0 {
		w.markup("<table><tr>")
		for _, cell := range s.Head {
			w.markup(`<th scope="col">%s</th>`, cell)
		}
		for _, row := range s.Rows {
			w.markup("</tr>\n<tr>")
			for _, cell := range row {
				w.markup("<td>%s</td>", cell)
			}
		}
		w.markup("</tr></table>")
	}
	for _, it := range s.Items {
		w.markup(`<div class="item">`)
		if it.Subject != "" {
			w.markup("<h3>%s</h3>", it.Subject)
		}
		w.markup("<p>%s</p>", it.Text)
		for _, r := range it.Recipes {
			if r.Text != "" {
				w.markup(`<p class="advice">%s</p>`, r.Text)
			}
			if len(r.Commands) > 0 {
				w.markup("<pre>"+strings.Repeat("\n%s", len(r.Commands))[1:]+"</pre>", r.Commands...)
			}
		}
		w.markup("</div>\n")
	}
	if s.Omitted != "" {
		w.markup(`<p class="advice">%s; <code>-o json</code> has them all.</p>`, s.Omitted)
	}
}
