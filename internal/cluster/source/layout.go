package source

import (
	"slices"
	"strconv"
	"strings"

	yamlv3 "go.yaml.in/yaml/v3"
)

// layout tells where the fields of a chunk stand in the file.
type layout struct {
	// lines is keyed by paths such as "items[0].spec.tolerations[1]".
	lines map[string]int
	// repeated lists the paths that are given more than once.
	repeated []string
}

// layout works for JSON too, as the YAML that it is. It is empty for text that does not parse.
func (c *chunk) layout() *layout {
	l := &layout{lines: map[string]int{}}
	root, offset, err := c.parse()
	if err != nil {
		return l
	}
	if c.prelude != nil && len(root.Content) > 0 {
		items := root.Content[len(root.Content)-1].Content
		root = &yamlv3.Node{Kind: yamlv3.SequenceNode, Content: items[max(0, len(items)-1):]}
	}
	l.walk(root, "", offset)
	return l
}

func (l *layout) walk(node *yamlv3.Node, path string, offset int) {
	for i, child := range node.Content {
		switch {
		case node.Kind == yamlv3.SequenceNode:
			l.lines[indexPath(path, i)] = child.Line + offset
			l.walk(child, indexPath(path, i), offset)
		case i%2 == 1:
			key := node.Content[i-1]
			path := childPath(path, key.Value)
			if _, seen := l.lines[path]; seen && key.Value != "<<" && len(l.repeated) < 100 &&
				slices.ContainsFunc(node.Content[:i-1], func(earlier *yamlv3.Node) bool { return earlier.Value == key.Value }) {
				l.repeated = append(l.repeated, path)
			}
			l.lines[path] = key.Line + offset
			l.walk(child, path, offset)
		}
	}
}

// under returns the lines of the fields below a path, keyed by their paths from there.
func (l *layout) under(prefix string) map[string]int {
	lines := map[string]int{}
	for path, line := range l.lines {
		if rest, ok := cutPath(path, prefix); ok {
			lines[rest] = line
		}
	}
	return lines
}

func cutPath(path, prefix string) (string, bool) {
	if prefix == "" {
		return path, true
	}
	return strings.CutPrefix(path, prefix+".")
}

func childPath(path, name string) string {
	if path == "" {
		return name
	}
	return path + "." + name
}

func indexPath(path string, i int) string { return path + "[" + strconv.Itoa(i) + "]" }
