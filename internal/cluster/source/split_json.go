package source

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// splitJSON emits one top-level value: whole, or item by item if it is a list. It only follows brackets and quotes;
// the decoder finds all other faults.
func (s *splitter) splitJSON() error {
	line := s.line
	if s.buf[0] == '[' {
		s.take(1)
		if err := s.splitJSONItems(metav1.TypeMeta{}); err != nil {
			return err
		}
		return s.emit(chunk{text: []byte(`{"kind":"List"}`), role: listShell}, line)
	}
	c := chunk{role: document}
	for depth := 0; ; depth = 1 {
		text, atItems, err := s.takeJSON(depth, true)
		if err != nil {
			return err
		}
		if c.text = append(c.text, text...); !atItems {
			return s.emit(c, line)
		}
		c.role = listShell
		if err := s.splitJSONItems(itemType(new(typePeeker).peek(c.text))); err != nil {
			return err
		}
		c.text = append(c.text, ']')
	}
}

// splitJSONItems emits the elements of an array whose opening bracket is taken, and takes the closing one.
func (s *splitter) splitJSONItems(implied metav1.TypeMeta) error {
	start := s.line
	for previous := byte('['); ; {
		at, c := s.nonSpace(0)
		if at < 0 {
			return s.cutOff(start)
		}
		s.skip(at)
		switch {
		case c == ']' && previous != ',':
			s.take(1)
			return nil
		case c == ',' && previous == '{':
			s.take(1)
		case c == '{' && previous != '{':
			line := s.line
			text, _, err := s.takeJSON(0, false)
			if err == nil {
				err = s.emit(chunk{text: text, role: listItem, implied: implied}, line)
			}
			if err != nil {
				return err
			}
		case previous == '{':
			return s.errorAt(s.line, fmt.Errorf("invalid JSON: expected a comma or ] after an item, found %q", c))
		default:
			return s.errorAt(s.line, fmt.Errorf("invalid JSON: expected an object in the list, found %q", c))
		}
		previous = c
	}
}

// takeJSON takes text until the brackets close that are open at its start, or that its first byte opens.
func (s *splitter) takeJSON(depth int, stopAtItems bool) (text []byte, atItems bool, err error) {
	for {
		end, atItems, err := scanJSON(s.buf, depth, stopAtItems)
		switch {
		case err == nil:
			return s.take(end), atItems, nil
		case !errors.Is(err, errIncomplete):
			return nil, false, s.errorAt(s.line+bytes.Count(s.buf[:end], []byte{'\n'}), err)
		case !s.fill():
			return nil, false, s.cutOff(s.line)
		}
	}
}

var (
	errIncomplete = errors.New("incomplete JSON")
	errOpenString = errors.New("invalid JSON: a string is not closed on its line")
)

// scanJSON returns the length of the value, or of its part up to the opening bracket of a top-level "items".
func scanJSON(text []byte, depth int, stopAtItems bool) (end int, atItems bool, err error) {
	const eightSpaces = 0x2020202020202020
	for i := 0; i < len(text); i++ {
		switch text[i] {
		case '\n':
			for i+9 <= len(text) && binary.LittleEndian.Uint64(text[i+1:]) == eightSpaces {
				i += 8
			}
		case '"':
			for i++; i < len(text) && text[i] != '"'; i++ {
				switch text[i] {
				case '\\':
					i++
				case '\n':
					return i, false, errOpenString
				}
			}
		case '{', '[':
			if stopAtItems && depth == 1 && text[i] == '[' && endsWithItemsKey(text[:i]) {
				return i + 1, true, nil
			}
			if depth++; depth > maxDepth {
				return i, false, errTooDeep
			}
		case '}', ']':
			if depth--; depth == 0 {
				return i + 1, false, nil
			}
		}
	}
	return len(text), false, errIncomplete
}

func endsWithItemsKey(text []byte) bool {
	text, found := bytes.CutSuffix(bytes.TrimRight(text, ": \t\r\n"), []byte(`"items"`))
	return found && !bytes.HasSuffix(text, []byte{'\\'})
}
