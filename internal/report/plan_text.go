package report

import (
	"io"
	"strings"

	"github.com/berth/berth/internal/question/plan"
)

// PlanText writes a plan's answer as text: first the verdict, then the timeline. Unless wide is set, long lists are folded.
func PlanText(w io.Writer, result *plan.Result, wide, colour bool) error {
	p, f := newPage(w, colour), folded
	if wide {
		f = unfolded
	}
	p.headline(result.Summary)
	for _, s := range f.sections(result) {
		p.blank()
		p.line("%s", s.Title)
		if len(s.Head) > 0 {
			p.table("  ", append([][]string{strings.Split(strings.ToUpper(strings.Join(s.Head, "\n")), "\n")}, s.Rows...))
		}
		for _, it := range s.Items {
			p.item(it)
		}
		if s.Omitted != "" {
			p.paragraph("  ", s.Omitted+" (-o wide shows all).")
		}
	}
	return p.Flush()
}

func (p *page) item(it item) {
	if it.Subject == "" {
		p.paragraph("  ", it.Text)
	} else {
		p.line("  %s", it.Subject)
		p.paragraph("    ", it.Text)
	}
	for _, r := range it.Recipes {
		if r.Text != "" {
			p.paragraph("    ", r.Text)
		}
		for _, command := range r.Commands {
			p.line("      %s", command)
		}
	}
}
