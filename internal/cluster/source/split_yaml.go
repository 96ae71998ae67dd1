package source

import (
	"bytes"
	"fmt"
	"slices"
)

// splitYAML emits one document: whole, or item by item if it has a block sequence under a top-level "items".
// Parsing a large list in one piece would take gigabytes.
func (s *splitter) splitYAML() error {
	start, c := s.line, chunk{isYAML: true, role: document}
	inFlow := s.buf[0] == '{' || s.buf[0] == '['
	var keys []string
	for length := 0; ; {
		line := s.lineAt(length)
		key := ""
		if !inFlow {
			key = identifyingKey(line)
		}
		// A document's first key comes again where one file was appended to another.
		if len(line) == 0 || len(c.text)+length > 0 && (endsDocument(line) || len(keys) > 0 && key == keys[0]) {
			if err := s.failure(); err != nil && len(line) == 0 {
				return s.errorAt(start, err)
			}
			c.text = append(c.text, s.take(length)...)
			return s.emit(c, start)
		}
		if slices.Contains(keys, key) {
			s.take(length)
			return s.errorAt(s.line, fmt.Errorf("a second %q in one document: is a --- missing before this object?", key))
		}
		if key != "" {
			keys = append(keys, key)
		}
		length += len(line)
		if key == "items" && isBlankOrComment(line[len("items:"):]) {
			c.text, length = append(c.text, s.take(length)...), 0
			before := s.line
			found, err := s.splitYAMLItems(c.text)
			if err != nil {
				return err
			}
			if found {
				c.role = listShell
			}
			c.text = append(c.text, bytes.Repeat([]byte{'\n'}, min(s.line-before, maxObjectBytes/16))...) // keeps line numbers
		}
	}
}

func endsDocument(line []byte) bool {
	return isDocumentMarker(line) || hasPrefix(line, logsStart) || hasPrefix(line, byteOrderMark)
}

// identifyingKey returns the top-level key on a line, if it is one that each object has once.
func identifyingKey(line []byte) string {
	for _, key := range [...]string{"apiVersion", "kind", "metadata", "items"} {
		if len(line) > len(key) && line[len(key)] == ':' && hasPrefix(line, key) && (len(line) == len(key)+1 || isSpace(line[len(key)+1])) {
			return key
		}
	}
	return ""
}

// splitYAMLItems emits each item as a sequence of one. head is the document so far.
func (s *splitter) splitYAMLItems(head []byte) (found bool, err error) {
	length := 0
	line := s.lineAt(0)
	for len(line) > 0 && isBlankOrComment(line) && !hasOddBreak(line) {
		length += len(line)
		line = s.lineAt(length)
	}
	indent := indentOf(line)
	if !startsItem(line, indent) {
		return false, nil
	}
	s.skip(length)
	anchors := anchorIndex{head: head}
	for indentOf(line) == indent && startsItem(line, indent) {
		length = len(line)
		for line = s.lineAt(length); len(line) > 0 && (indentOf(line) > indent || isBlankOrComment(line)); line = s.lineAt(length) {
			length += len(line)
		}
		start := s.line
		if err := s.failure(); err != nil && length+len(line) == len(s.buf) {
			return true, s.errorAt(start, err)
		}
		text := s.take(length)
		if err := s.emit(chunk{text: text, isYAML: true, role: listItem, prelude: anchors.preludeFor(text)}, start); err != nil {
			return true, err
		}
	}
	if indentOf(line) > 0 || startsItem(line, 0) {
		return true, s.errorAt(s.line, fmt.Errorf("invalid YAML: the items above are indented by %d, and this line by %d", indent, indentOf(line)))
	}
	return true, nil
}

func indentOf(line []byte) int {
	n := 0
	for n < len(line) && line[n] == ' ' {
		n++
	}
	return n
}

func startsItem(line []byte, indent int) bool {
	return indent < len(line) && line[indent] == '-' && (indent+1 == len(line) || isSpace(line[indent+1]))
}

func isBlankOrComment(line []byte) bool {
	for _, c := range line {
		if !isSpace(c) {
			return c == '#'
		}
	}
	return true
}
