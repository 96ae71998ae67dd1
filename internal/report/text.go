// Package report writes results as text, JSON and the other output formats. It does not know how they were found.
package report

import (
	"bufio"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/mitchellh/go-wordwrap"

	"github.com/berth/berth/internal/base/kube"
)

// Style says how much text to write, and for what screen.
type Style struct {
	// Wide folds nothing, and keeps long node names.
	Wide bool
	// Columns is the terminal's width. It is 0 for a pipe, where the same input gives the same bytes.
	Columns   int
	Colour    bool
	NodeNames kube.ShortNames
}

// The widths of text in a pipe, and at most on a terminal: longer lines are hard to read.
const (
	pipeWidth = 110
	maxWidth  = 160
)

// tone is how a piece of text stands out, as the parameters of an SGR escape sequence. It only repeats what the words say.
type tone string

const (
	plain   tone = ""
	strong  tone = "1"
	faint   tone = "2"
	bad     tone = "1;31"
	good    tone = "1;32"
	careful tone = "1;33"
)

// Safe spells out whatever in a user's text would steer a terminal instead of showing on it.
func Safe(text string) string {
	steers := func(r rune) bool { return r == utf8.RuneError || !unicode.IsGraphic(r) }
	if !strings.ContainsFunc(text, steers) {
		return text
	}
	var safe strings.Builder
	for _, r := range text {
		if steers(r) {
			safe.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		} else {
			safe.WriteRune(r)
		}
	}
	return safe.String()
}

// JSON writes a result for scripts.
func JSON(w io.Writer, result any) error {
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	return encoder.Encode(result)
}

// Warnings writes each warning on a line of its own.
func Warnings(w io.Writer, warnings []string) {
	for _, warning := range warnings {
		fmt.Fprintln(w, "warning:", Safe(warning))
	}
}

// page writes text for a terminal. All that goes through it is made [Safe]. Flush ends it.
type page struct {
	*bufio.Writer
	Style
	width int
	tone  tone
	// blocks is nil for text. If it is set, it gets all that would be written.
	blocks []Block
}

func newPage(w io.Writer, style Style) *page {
	if style.Wide {
		style.NodeNames = kube.ShortNames{}
	}
	return &page{Writer: bufio.NewWriter(w), Style: style, width: min(cmp.Or(style.Columns, pipeWidth), maxWidth)}
}

// prose prepares text that nobody pastes.
func (p *page) prose(text string) string { return Safe(p.NodeNames.Shorten(text)) }

func (p *page) blank() { fmt.Fprintln(p) }

// line writes one line, however long: a command must stay whole to be pasted.
func (p *page) line(format string, args ...any) {
	fmt.Fprintln(p, strings.TrimRight(Safe(fmt.Sprintf(format, args...)), " "))
}

// code writes lines that are to be pasted together.
func (p *page) code(indent string, lines ...string) {
	if len(lines) == 0 || p.record(Block{Kind: "code", Text: strings.Join(safeAll(lines), "\n")}) {
		return
	}
	for _, line := range lines {
		p.line("%s%s", indent, line)
	}
}

// paragraph wraps text after a lead, such as "  - ", and indents the following lines as deep.
func (p *page) paragraph(lead, text string) {
	if p.record(Block{Kind: "text", Text: p.prose(text)}) {
		return
	}
	depth := utf8.RuneCountInString(lead)
	for line := range strings.SplitSeq(wordwrap.WrapString(p.prose(text), uint(max(p.width-depth, 30))), "\n") {
		p.line("%s%s", lead, line)
		lead = strings.Repeat(" ", depth)
	}
}

// headline is a paragraph that stands out.
func (p *page) headline(t tone, text string) {
	p.in(t, func() {
		if !p.record(Block{Kind: "heading", Text: p.prose(text)}) {
			p.paragraph("", text)
		}
	})
}

func (p *page) in(t tone, write func()) {
	if p.Colour && t != plain {
		fmt.Fprint(p, "\x1b["+t+"m")
		defer fmt.Fprint(p, "\x1b[0m")
	}
	defer func(outer tone) { p.tone = outer }(p.tone)
	p.tone = t
	write()
}

// table aligns rows in columns after an indent, and wraps the last column.
func (p *page) table(indent string, rows [][]string) {
	if p.recordTable(rows) {
		return
	}
	var widths []int
	for _, row := range rows {
		for i, cell := range row[:len(row)-1] {
			if i == len(widths) {
				widths = append(widths, 0)
			}
			widths[i] = max(widths[i], utf8.RuneCountInString(p.prose(cell)))
		}
	}
	for _, row := range rows {
		lead := indent
		for i, cell := range row[:len(row)-1] {
			lead += fmt.Sprintf("%-*s  ", widths[i], p.prose(cell))
		}
		last := row[len(row)-1]
		text := strings.TrimLeft(last, " ")
		p.paragraph(lead+last[:len(last)-len(text)], text)
	}
}
