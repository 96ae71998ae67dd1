package report

import (
	"fmt"
	"strings"

	"github.com/berth/berth/internal/advice/fix"
	"github.com/berth/berth/internal/advice/harm"
)

func (p *page) inspect(command string) {
	if command != "" {
		p.blank()
		p.paragraph("  ", "To see more:")
		p.code("    ", command)
	}
}

func (p *page) fixes(fixes []fix.Fix) {
	for i, f := range fixes {
		p.blank()
		p.in(strong, func() { p.paragraph("  ", f.Heading(i)+": "+f.Summary+".") })
		p.fix("    ", f, i == 0 || p.Wide)
	}
}

// fix tells what a fix does before its commands, so that nobody pastes them unwarned.
func (p *page) fix(indent string, f fix.Fix, withYAML bool) {
	t := verdictTones[f.Verdict]
	if f.Verdict == harm.Harmless {
		t = plain
	}
	p.in(t, func() { p.paragraph(indent, f.Outcome) })
	if len(f.Effects) > 0 {
		p.paragraph(indent, strings.Join(f.Effects, " "))
	}
	p.code(indent+"  ", chained(f.Commands)...)
	if f.Inspect != "" {
		p.paragraph(indent, "Start with:")
		p.code(indent+"  ", f.Inspect)
	}
	if withYAML || f.ManagedBy != "" || len(f.Commands) == 0 {
		p.edits(indent, f.Edits)
	}
}

func (p *page) edits(indent string, edits []fix.Edit) {
	for i, edit := range edits {
		switch {
		case edit.Path == "":
			p.paragraph(indent, "In the manifest of "+edit.Object+", wherever it takes this setting for its pods:")
		case i > 0 && edit.Object == edits[i-1].Object:
			p.paragraph(indent, "and at "+edit.Path+":")
		default:
			p.paragraph(indent, fmt.Sprintf("In the manifest of %s, at %s:", edit.Object, edit.Path))
		}
		p.code(indent+"  ", strings.Split(strings.TrimSuffix(edit.YAML, "\n"), "\n")...)
	}
}
