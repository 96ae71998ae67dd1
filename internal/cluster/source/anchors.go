package source

import (
	"bytes"
	"iter"
	"maps"
	"slices"
)

// anchorIndex lets the items of a YAML list be parsed apart, although one may refer to an anchor in another. It goes
// by the look of the text: taking something for an anchor or alias that is none only makes a prelude longer.
type anchorIndex struct {
	head     []byte
	items    []anchoredItem
	definers map[string][]int
}

type anchoredItem struct {
	text  []byte
	needs []int
}

// preludeFor returns the text to put before an item so that its aliases resolve, and notes the item's own anchors.
func (x *anchorIndex) preludeFor(item []byte) []byte {
	var needs []int
	aliased := false
	for name := range markedNames(item, '*') {
		aliased = true
		needs = append(needs, x.definers[string(name)]...)
	}
	defines := false
	for name := range markedNames(item, '&') {
		if x.definers == nil {
			x.definers = map[string][]int{}
		}
		// The last few suffice: more than one only in case the latest is not really an anchor.
		earlier := x.definers[string(name)]
		x.definers[string(name)], defines = append(earlier[max(0, len(earlier)-3):], len(x.items)), true
	}
	if defines {
		x.items = append(x.items, anchoredItem{bytes.Clone(item), needs})
	}
	if len(needs) == 0 && (!aliased || !bytes.Contains(x.head, []byte{'&'})) {
		return nil
	}
	needed := map[int]bool{}
	for todo := slices.Clone(needs); len(todo) > 0; todo = todo[1:] {
		if i := todo[0]; !needed[i] {
			needed[i] = true
			todo = append(todo, x.items[i].needs...)
		}
	}
	prelude := bytes.Clone(x.head)
	for _, i := range slices.Sorted(maps.Keys(needed)) {
		prelude = append(prelude, x.items[i].text...)
	}
	return prelude
}

// markedNames yields each name that follows mark at the start of a word.
func markedNames(text []byte, mark byte) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for at := 0; ; {
			next := bytes.IndexByte(text[at:], mark)
			if next < 0 {
				return
			}
			start := at + next + 1
			for at = start; at < len(text) && isAnchorByte(text[at]); {
				at++
			}
			startsWord := start == 1 || bytes.IndexByte([]byte(" \t\r\n[{,:?"), text[start-2]) >= 0
			if startsWord && at > start && !yield(text[start:at]) {
				return
			}
		}
	}
}

func isAnchorByte(c byte) bool { return isLetter(c) || isDigit(c) || c == '_' || c == '-' }

func isLetter(c byte) bool { return 'a' <= c|0x20 && c|0x20 <= 'z' }

func isDigit(c byte) bool { return '0' <= c && c <= '9' }
