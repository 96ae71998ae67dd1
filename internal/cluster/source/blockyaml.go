package source

import (
	"bytes"
	"slices"

	"sigs.k8s.io/yaml"
)

// blockConverter turns YAML in the layout that kubectl prints into JSON, over ten times faster than the library.
//
// It follows only block mappings and sequences of simple one-line scalars. It hands any other scalar to the library,
// and gives up on any other structure, so its result is always the library's. A fuzz test holds it to that.
type blockConverter struct {
	// rest is the text from the start of the current line.
	rest []byte
	// line is the current line without its ending; its content starts at column.
	line   []byte
	column int
	out    []byte
	keys   [][]byte
}

// convert returns JSON that is valid until the next call, or false if text needs the library.
func (b *blockConverter) convert(text []byte) ([]byte, bool) {
	if bytes.IndexByte(text, '\t') >= 0 || hasOddBreak(text) || bytes.Contains(text, []byte(byteOrderMark)) {
		return nil, false
	}
	b.out, b.keys = b.out[:0], b.keys[:0]
	b.moveTo(text)
	ok := b.collection(0) && b.column < 0
	return b.out, ok
}

// moveTo makes the first line of text that is not blank the current one. At the end, column is -1.
func (b *blockConverter) moveTo(text []byte) {
	for len(text) > 0 {
		line, after, _ := bytes.Cut(text, []byte{'\n'})
		b.rest, b.line = text, bytes.TrimSuffix(line, []byte{'\r'})
		if b.column = indentOf(b.line); b.column < len(b.line) {
			return
		}
		text = after
	}
	b.rest, b.line, b.column = nil, nil, -1
}

func (b *blockConverter) nextLine() {
	_, after, _ := bytes.Cut(b.rest[len(b.line):], []byte{'\n'})
	b.moveTo(after)
}

func (b *blockConverter) atItem() bool { return b.column >= 0 && startsItem(b.line, b.column) }

func (b *blockConverter) collection(depth int) bool {
	switch {
	case b.column < 0 || depth >= maxDepth:
		return false
	case b.atItem():
		return b.sequence(depth)
	}
	return b.mapping(depth)
}

func (b *blockConverter) sequence(depth int) bool {
	indent := b.column
	for separator := byte('['); b.column == indent && b.atItem(); separator = ',' {
		b.out = append(b.out, separator)
		if b.column += 2; b.column >= len(b.line) || b.line[b.column] == ' ' || b.atItem() {
			return false
		}
		value := b.line[b.column:]
		if _, _, isEntry := cutKey(value); isEntry && !b.collection(depth+1) || !isEntry && !b.itemScalar(indent, value) {
			return false
		}
	}
	b.out = append(b.out, ']')
	return b.column <= indent
}

func (b *blockConverter) mapping(depth int) bool {
	indent, outer := b.column, len(b.keys)
	var greatest []byte
	for separator := byte('{'); b.column == indent; separator = ',' {
		key, value, ok := cutKey(b.line[indent:])
		if !ok {
			return false
		}
		// Of a repeated key the library keeps the last. Sorted keys, which are the rule, cannot repeat.
		if own := b.keys[outer:]; bytes.Compare(key, greatest) > 0 {
			greatest = key
		} else if len(own) > 256 || slices.ContainsFunc(own, func(other []byte) bool { return bytes.Equal(key, other) }) {
			return false
		}
		b.keys = append(b.keys, key)
		b.out = append(appendQuoted(append(b.out, separator), key), ':')
		if len(value) > 0 {
			ok = b.scalar(indent, "k: ", value)
		} else if b.nextLine(); b.column > indent || b.column == indent && b.atItem() {
			ok = b.collection(depth + 1)
		} else {
			b.out = append(b.out, "null"...)
		}
		if !ok {
			return false
		}
	}
	b.out, b.keys = append(b.out, '}'), b.keys[:outer]
	return b.column < indent
}

// cutKey splits "key: value", if the key is plainly a string.
func cutKey(text []byte) (key, value []byte, ok bool) {
	if key, value, ok = bytes.Cut(text, []byte(": ")); !ok {
		key, ok = bytes.CutSuffix(text, []byte{':'})
	}
	const longestKey = 1000 // YAML's own limit is 1024
	return key, value[indentOf(value):], ok && len(key) < longestKey && isPlainString(key)
}

// itemScalar is scalar for an item, unless that may be a mapping with an unusual first key.
func (b *blockConverter) itemScalar(parent int, value []byte) bool {
	maybeEntry := bytes.Contains(value, []byte(": ")) || value[len(value)-1] == ':'
	return !maybeEntry && b.scalar(parent, "- ", value)
}

// scalar converts the value that ends the current line, and goes on in the lines indented beyond its parent.
func (b *blockConverter) scalar(parent int, lead string, value []byte) bool {
	whole := b.rest[len(b.line)-len(value):]
	if b.nextLine(); b.column <= parent && b.simpleScalar(value) {
		return true
	}
	for b.column > parent {
		b.nextLine()
	}
	whole = whole[:len(whole)-len(b.rest)]
	// A comment may have a collection after it, and anchors and flow collections are subject to limits.
	if bytes.IndexByte([]byte("#&*![{?"), value[0]) >= 0 {
		return false
	}
	// The library gets the scalar at the same indentation, on which a block scalar's text depends.
	converted, err := yaml.YAMLToJSON(slices.Concat(bytes.Repeat([]byte{' '}, parent), []byte(lead), whole))
	if err != nil {
		return false
	}
	converted = bytes.TrimPrefix(converted[1:len(converted)-1], []byte(`"k":`))
	b.out = append(b.out, converted...)
	return converted[0] != '{' && converted[0] != '['
}

func (b *blockConverter) simpleScalar(value []byte) bool {
	switch last := len(value) - 1; {
	case isPlainString(value):
		b.out = appendQuoted(b.out, value)
	case isPlainInteger(value), slices.Contains([]string{"true", "false", "null", "{}", "[]"}, string(value)):
		b.out = append(b.out, value...)
	case last > 0 && value[0] == '"' && value[last] == '"' && isPrintable(value) && !bytes.ContainsAny(value[1:last], `"\`):
		b.out = append(b.out, value...)
	case last > 0 && value[0] == '\'' && value[last] == '\'' && isPrintable(value) && bytes.IndexByte(value[1:last], '\'') < 0:
		b.out = appendQuoted(b.out, value[1:last])
	default:
		return false
	}
	return true
}

// isPlainString reports whether unquoted text is certainly that very string in YAML 1.1.
func isPlainString(text []byte) bool {
	if len(text) == 0 || text[len(text)-1] == ' ' || text[len(text)-1] == ':' {
		return false
	}
	for i, c := range text {
		if c < ' ' || c > '~' || c == ' ' && (i == 0 || text[i-1] == ':' || text[i+1] == '#') {
			return false
		}
	}
	switch first := text[0]; {
	case isLetter(first):
		return len(text) > len("false") || !slices.ContainsFunc(keywords, func(word []byte) bool { return bytes.EqualFold(text, word) })
	case isDigit(first):
		// Quantities, addresses and UIDs start as numbers do.
		notInNumbers := func(c byte) bool { return isLetter(c) && c|0x20 != 'e' }
		return first != '0' && slices.ContainsFunc(text, notInNumbers) || bytes.Count(text, []byte{'.'}) > 1 || bytes.Count(text, []byte{'-'}) > 2
	case first == '-':
		return len(text) > 2 && text[1] == '-' && isLetter(text[2])
	default:
		return first == '/' || string(text) == "."
	}
}

var keywords = bytes.Fields([]byte("y n yes no on off true false null"))

func isPlainInteger(text []byte) bool {
	return len(text) < 19 && (text[0] != '0' || len(text) == 1) && !slices.ContainsFunc(text, func(c byte) bool { return !isDigit(c) })
}

func isPrintable(text []byte) bool {
	return !slices.ContainsFunc(text, func(c byte) bool { return c < ' ' || c > '~' })
}

// appendQuoted appends printable ASCII as a JSON string.
func appendQuoted(out, text []byte) []byte {
	out = append(out, '"')
	for _, c := range text {
		if c == '"' || c == '\\' {
			out = append(out, '\\')
		}
		out = append(out, c)
	}
	return append(out, '"')
}
