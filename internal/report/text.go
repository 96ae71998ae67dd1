// Package report writes results as text, JSON and the other output formats. It does not know how they were found.
package report

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/mitchellh/go-wordwrap"
)

// pageWidth is fixed, so that the same input gives the same output on any terminal.
const pageWidth = 110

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
	colour bool
}

func newPage(w io.Writer, colour bool) *page { return &page{bufio.NewWriter(w), colour} }

func (p *page) blank() { fmt.Fprintln(p) }

// line writes one line, however long: a command must stay whole to be pasted.
func (p *page) line(format string, args ...any) {
	fmt.Fprintln(p, strings.TrimRight(Safe(fmt.Sprintf(format, args...)), " "))
}

// paragraph wraps text after a lead, such as "  - ", and indents the following lines as deep.
func (p *page) paragraph(lead, text string) {
	depth := utf8.RuneCountInString(lead)
	for line := range strings.SplitSeq(wordwrap.WrapString(Safe(text), uint(max(pageWidth-depth, 40))), "\n") {
		p.line("%s%s", lead, line)
		lead = strings.Repeat(" ", depth)
	}
}

// headline is a paragraph that stands out.
func (p *page) headline(text string) { p.bold(func() { p.paragraph("", text) }) }

func (p *page) bold(write func()) {
	if p.colour {
		fmt.Fprint(p, "\x1b[1m")
		defer fmt.Fprint(p, "\x1b[0m")
	}
	write()
}

// table aligns rows in columns after an indent, and wraps the last column.
func (p *page) table(indent string, rows [][]string) {
	var widths []int
	for _, row := range rows {
		for i, cell := range row[:len(row)-1] {
			if i == len(widths) {
				widths = append(widths, 0)
			}
			widths[i] = max(widths[i], utf8.RuneCountInString(Safe(cell)))
		}
	}
	for _, row := range rows {
		lead := indent
		for i, cell := range row[:len(row)-1] {
			lead += fmt.Sprintf("%-*s  ", widths[i], Safe(cell))
		}
		last := row[len(row)-1]
		text := strings.TrimLeft(last, " ")
		p.paragraph(lead+last[:len(last)-len(text)], text)
	}
}
