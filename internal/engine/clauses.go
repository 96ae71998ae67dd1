package engine

import (
	"bytes"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
)

type clause struct {
	labels labels.Selector
	// A pod's namespace must be listed or match namespaceLabels, which may be nil.
	namespaces      []string
	namespaceLabels labels.Selector
}

// clauseSource is a clause as the API has it. With no namespaces and no
// namespace selector it means the namespace of the pod that it belongs to.
type clauseSource struct {
	labels, namespaceLabels *metav1.LabelSelector
	namespaces              []string
	home                    string
}

func (c *clauseSource) atHome() bool { return len(c.namespaces) == 0 && c.namespaceLabels == nil }

func (c *clauseSource) compile() clause {
	compiled := clause{labels: parseSelector(c.labels), namespaces: c.namespaces}
	if c.atHome() {
		compiled.namespaces = []string{c.home}
	}
	if c.namespaceLabels != nil {
		compiled.namespaceLabels = parseSelector(c.namespaceLabels)
	}
	return compiled
}

// appendTo writes the clause so that different ones never read the same.
func (c *clauseSource) appendTo(content []byte) []byte {
	if c.atHome() {
		content = appendWords(content, 'n', c.home)
	} else {
		content = appendWords(content, 'n', c.namespaces...)
	}
	return appendSelector(appendSelector(content, c.labels), c.namespaceLabels)
}

func appendSelector(content []byte, selector *metav1.LabelSelector) []byte {
	if selector == nil {
		return append(content, '-')
	}
	var room [8]string
	keys := room[:0]
	for key := range selector.MatchLabels {
		keys = append(keys, key)
	}
	slices.Sort(keys)
	for _, key := range keys {
		content = appendWords(content, '=', key, selector.MatchLabels[key])
	}
	for _, r := range selector.MatchExpressions {
		content = appendWords(appendWords(content, '?', r.Key, string(r.Operator)), 'v', r.Values...)
	}
	return append(content, ';')
}

func appendWords(content []byte, mark byte, words ...string) []byte {
	content = append(content, mark)
	for _, word := range words {
		content = append(append(content, 0, byte(len(word)), byte(len(word)>>8)), word...)
	}
	return content
}

func sameSelector(a, b *metav1.LabelSelector) bool {
	return a == b || bytes.Equal(appendSelector(nil, a), appendSelector(nil, b))
}

// parseSelector takes an invalid selector, which no API server stores, to match nothing.
func parseSelector(selector *metav1.LabelSelector) labels.Selector {
	parsed, err := metav1.LabelSelectorAsSelector(selector)
	if err != nil {
		return labels.Nothing()
	}
	return parsed
}
