package report

import (
	"io"
	"strings"

	"github.com/berth/berth/internal/advice/harm"
	"github.com/berth/berth/internal/question/plan"
)

var verdictTones = map[harm.Verdict]tone{harm.Harmless: good, harm.Harmful: bad, harm.Unknown: careful}

// PlanText writes a plan's answer as text: first the verdict, then the timeline. Unless the style is wide, long lists are folded.
func PlanText(w io.Writer, result *plan.Result, style Style) error {
	p, f := newPage(w, style), folded
	if style.Wide {
		f = unfolded
	}
	p.headline(verdictTones[result.Verdict], result.Summary)
	for _, s := range f.sections(result) {
		p.blank()
		p.headline(strong, s.Title)
		p.section(s, "-o wide shows all")
	}
	return p.Flush()
}

// section writes all but the title. more says where to find what was folded away.
func (p *page) section(s section, more string) {
	if len(s.Head) > 0 {
		p.table("  ", append([][]string{strings.Split(strings.ToUpper(strings.Join(s.Head, "\n")), "\n")}, s.Rows...))
	}
	for _, it := range s.Items {
		p.item(it)
	}
	if s.Omitted != "" {
		p.paragraph("  ", s.Omitted+" ("+more+").")
	}
}

func (p *page) item(it item) {
	if it.Subject == "" {
		p.paragraph("  ", it.Text)
	} else {
		if !p.record(Block{Kind: "heading", Text: p.prose(it.Subject)}) {
			p.paragraph("  ", it.Subject)
		}
		p.paragraph("    ", it.Text)
	}
	for _, r := range it.Recipes {
		if r.Text != "" {
			p.paragraph("    ", r.Text)
		}
		p.code("      ", r.Commands...)
	}
}
