package source

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"

	yamlv3 "go.yaml.in/yaml/v3"
	"sigs.k8s.io/yaml"

	"github.com/berth/berth/internal/cluster/inventory"
)

// lineError is a fault at a line of the file.
type lineError struct {
	line int
	error
}

// parse returns the syntax tree of the chunk's text with its prelude, and what to add to its line numbers.
func (c *chunk) parse() (root *yamlv3.Node, offset int, err error) {
	offset = c.origin.Line - 1 - bytes.Count(c.prelude, []byte{'\n'})
	decoder := yamlv3.NewDecoder(bytes.NewReader(slices.Concat(c.prelude, c.text)))
	var doc, next yamlv3.Node
	if err := decoder.Decode(&doc); err != nil {
		return nil, offset, yamlError(err, offset, c.origin.Line)
	}
	switch err := decoder.Decode(&next); {
	case err == nil:
		return nil, offset, errLineBreaks
	case !errors.Is(err, io.EOF):
		return nil, offset, yamlError(err, offset, c.origin.Line)
	}
	return doc.Content[0], offset, nil
}

var yamlErrorText = regexp.MustCompile(`(?s)^yaml: (?:line (\d+): )?(.*)`)

func yamlError(err error, offset, firstLine int) error {
	match := yamlErrorText.FindStringSubmatch(err.Error())
	if match == nil {
		return fmt.Errorf("invalid YAML: %w", err)
	}
	line, _ := strconv.Atoi(match[1]) // 0 where the library names none
	cause := match[2]
	switch {
	case strings.Contains(cause, "exceeded max depth"):
		return errTooDeep
	case strings.Contains(cause, "excessive aliasing"):
		return errAliases
	case strings.HasPrefix(cause, "did not find expected") && line > 0 && !strings.Contains(cause, "comment") && !strings.Contains(cause, "hexdecimal"):
		line++ // the library counts lines from 0 in its parser, and from 1 in its scanner
		cause += ": check the indentation and brackets from this line on"
	}
	return lineError{max(firstLine, line+offset), errors.New("invalid YAML: " + cause)}
}

// yamlToJSON converts a chunk as kubectl would, which is by the rules of YAML 1.1.
func (w *decoding) yamlToJSON() ([]byte, error) {
	c := w.chunk
	if c.prelude == nil {
		if converted, ok := w.block.convert(c.text); ok {
			return converted, nil
		}
	}
	root, offset, err := c.parse()
	if err != nil {
		return nil, err
	}
	// The converter expands aliases, so they are measured first.
	m := aliasMeter{sizes: map[*yamlv3.Node]int{}}
	m.size(root)
	if m.added > maxAliasBytes || w.aliasBytes.Add(int64(m.added+len(c.prelude)/4)) > maxAllAliasBytes {
		return nil, errAliases
	}
	text := slices.Concat(c.prelude, c.text)
	if line := inlineMergedLists(root); line > 0 {
		w.warn(inventory.Origin{File: c.origin.File, Line: line + offset}, "", "kubectl refuses this merge of an alias to a list; it was read as YAML defines it.")
		if text, err = yamlv3.Marshal(root); err != nil {
			return nil, err
		}
	}
	converted, err := yaml.YAMLToJSON(text)
	if err != nil {
		return nil, yamlError(err, offset, c.origin.Line)
	}
	if _, _, err := scanJSON(converted, 0, false); errors.Is(err, errTooDeep) {
		return nil, err
	}
	if c.prelude == nil {
		return converted, nil
	}
	if hasOddBreak(c.text) {
		return nil, errLineBreaks
	}
	items, err := itemsOf(converted)
	if err != nil || len(items) == 0 {
		return nil, errors.Join(errors.New("invalid YAML: not an item of the list"), err)
	}
	return slices.Concat([]byte{'['}, items[len(items)-1], []byte{']'}), nil
}

// inlineMergedLists rewrites each "<<: *list" as "<<: [...]", which the converter takes, and returns the line of one.
func inlineMergedLists(node *yamlv3.Node) (line int) {
	for i, child := range node.Content {
		if i > 0 && node.Content[i-1].Tag == "!!merge" && child.Alias != nil && child.Alias.Kind == yamlv3.SequenceNode {
			node.Content[i], line = &yamlv3.Node{Kind: yamlv3.SequenceNode, Content: child.Alias.Content}, child.Line
		} else {
			line = max(line, inlineMergedLists(child))
		}
	}
	return line
}

// aliasMeter estimates how many bytes aliases add to a document.
type aliasMeter struct {
	sizes map[*yamlv3.Node]int
	added int
}

func (m *aliasMeter) size(node *yamlv3.Node) int {
	const perNode, ceiling = 8, 2 * maxAliasBytes
	if node.Alias != nil {
		size := cmp.Or(m.sizes[node.Alias], ceiling) // one that is not measured yet contains itself
		m.added = min(m.added+size, ceiling)
		return size
	}
	size := perNode + len(node.Value)
	for _, child := range node.Content {
		size = min(size+m.size(child), ceiling)
	}
	if node.Anchor != "" {
		m.sizes[node] = size
	}
	return size
}
