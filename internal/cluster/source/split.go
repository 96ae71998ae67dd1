package source

import (
	"bytes"
	"errors"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth/berth/internal/cluster/inventory"
)

// chunk is the text of one document, or of one item of a list.
type chunk struct {
	origin      inventory.Origin
	inDirectory bool
	text        []byte
	isYAML      bool
	role        role
	// prelude is the start of a YAML list with the anchors that this item refers to.
	prelude []byte
	// implied is the type of an item that states none, if its list has told by now.
	implied metav1.TypeMeta
	// fault is why the rest of a directory's file could not be cut into chunks. The text is then a sample of the file.
	fault error
}

type role int

const (
	document role = iota
	listItem
	// listShell is a list without its items, which came before it.
	listShell
)

// An emitter takes chunks in order, and copies what it keeps of their text. An error means that no more are wanted.
type emitter func(chunk) error

// splitter cuts one file into chunks.
type splitter struct {
	stream
	file
	emitter emitter
	// template is the last "# Source:" comment of helm template.
	template string
	emitted  bool
	// head is the start of a directory's file.
	head []byte
}

// kubectl cluster-info dump puts containers' logs between its lists.
const logsStart, logsEnd = "==== START logs for ", "==== END logs for "

func (s *splitter) split() error {
	if s.inDirectory && s.fill() {
		s.head = bytes.Clone(s.buf[:min(len(s.buf), sampleBytes)])
	}
	for {
		at, first := s.nonSpace(0)
		if at < 0 {
			return s.finish()
		}
		lineStart := bytes.LastIndexByte(s.buf[:at], '\n') + 1
		s.skip(lineStart)
		at -= lineStart

		var err error
		switch {
		case s.isJSON(at):
			s.skip(at)
			err = s.splitJSON()
		case s.startsWith("---") && isDocumentMarker(s.buf), s.startsWith("...") && isDocumentMarker(s.buf):
			s.skip(3)
			s.template = ""
		case first == '#' || s.startsWith("%YAML"):
			err = s.skipComment()
		case s.startsWith(logsStart):
			err = s.skipLogs()
		case s.startsWith(byteOrderMark): // of a file that was appended to another
			s.skip(len(byteOrderMark))
		default:
			err = s.splitYAML()
		}
		if err != nil {
			return err
		}
	}
}

const byteOrderMark = "\ufeff"

func (s *splitter) finish() error {
	if err := s.failure(); err != nil {
		return s.errorAt(s.line, err)
	}
	if !s.emitted && !s.inDirectory {
		return fmt.Errorf("%s: no objects: it is empty, or has only comments", s.name)
	}
	return nil
}

// isJSON tells JSON from YAML in flow style, whose keys are bare.
func (s *splitter) isJSON(at int) bool {
	c := s.buf[at]
	if c == '[' {
		at, c = s.nonSpace(at + 1)
	}
	if c != '{' {
		return false
	}
	_, c = s.nonSpace(at + 1)
	return c == '"'
}

func isDocumentMarker(line []byte) bool {
	return (hasPrefix(line, "---") || hasPrefix(line, "...")) && (len(line) == 3 || isSpace(line[3]))
}

var errLineBreaks = errors.New("lines end in something other than LF or CRLF: save the file with either")

func (s *splitter) skipComment() error {
	line := s.lineAt(0)
	if hasOddBreak(line) {
		return s.errorAt(s.line, errLineBreaks)
	}
	if template, ok := bytes.CutPrefix(line, []byte("# Source: ")); ok {
		s.template = string(bytes.TrimSpace(template))
	}
	s.skip(len(line))
	return nil
}

// hasOddBreak reports whether YAML would see a line break where this package does not.
func hasOddBreak(text []byte) bool {
	text = bytes.TrimRight(text, "\r\n")
	return bytes.Count(text, []byte("\r")) > bytes.Count(text, []byte("\r\n")) ||
		bytes.Contains(text, []byte("\u0085")) || bytes.Contains(text, []byte("\u2028")) || bytes.Contains(text, []byte("\u2029"))
}

func (s *splitter) skipLogs() error {
	start := s.line
	for line := s.lineAt(0); len(line) > 0; line = s.lineAt(0) {
		if s.take(len(line)); bytes.Contains(line, []byte(logsEnd)) {
			return nil
		}
	}
	return s.cutOff(start)
}

func (s *splitter) emit(c chunk, line int) error {
	c.origin, c.inDirectory = inventory.Origin{File: s.name, Line: line, Template: s.template}, s.inDirectory
	if len(c.text) > maxObjectBytes {
		return s.errorAt(line, errObjectTooLarge)
	}
	s.skipped, s.emitted = 0, true
	return s.emitter(c)
}

func (s *splitter) errorAt(line int, err error) error {
	return fmt.Errorf("%s: %w", inventory.Origin{File: s.name, Line: line, Template: s.template}, err)
}

// cutOff is the error for text that ends within what began at line.
func (s *splitter) cutOff(line int) error {
	if err := s.failure(); err != nil {
		return s.errorAt(line, err)
	}
	return s.errorAt(line, errors.New("what begins here never ends: the file is cut off, or a bracket or quote is missing"))
}
