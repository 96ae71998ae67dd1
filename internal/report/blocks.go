package report

import (
	"io"
	"strings"
)

// Block is a piece of an answer for the page, which shows the very words that a terminal gets.
type Block struct {
	// Kind is "heading", "text", "table", whose first row names the columns, or "code", which can be copied.
	Kind string     `json:"kind"`
	Tone string     `json:"tone,omitempty"`
	Text string     `json:"text,omitempty"`
	Rows [][]string `json:"rows,omitempty"`
}

var toneNames = map[tone]string{faint: "faint", bad: "bad", good: "good", careful: "careful"}

// blocksOf returns what write puts on a page.
func blocksOf(style Style, write func(*page)) []Block {
	p := newPage(io.Discard, style)
	p.blocks = []Block{}
	write(p)
	return p.blocks
}

// record reports whether the page is one of blocks, and if so adds one.
func (p *page) record(b Block) bool {
	if p.blocks == nil {
		return false
	}
	if b.Tone = toneNames[p.tone]; b.Kind == "text" && p.tone == strong {
		b.Kind = "heading"
	}
	p.blocks = append(p.blocks, b)
	return true
}

func (p *page) recordTable(rows [][]string) bool {
	if p.blocks == nil {
		return false
	}
	shown := make([][]string, len(rows))
	for i, row := range rows {
		for _, cell := range row {
			shown[i] = append(shown[i], strings.TrimSpace(p.prose(cell)))
		}
	}
	return p.record(Block{Kind: "table", Rows: shown})
}

// wideOutput says where all is shown.
func (p *page) wideOutput() string {
	if p.blocks != nil {
		return "the command with -o wide"
	}
	return "-o wide"
}
