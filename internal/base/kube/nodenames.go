package kube

import (
	"cmp"
	"regexp"
	"strings"
	"unicode"

	corev1 "k8s.io/api/core/v1"
)

// ShortNames lets a node with a long name, such as ip-10-0-1-5.ec2.internal, go by the part before the first dot. The
// zero value shortens nothing.
type ShortNames struct {
	// full goes by the short name. It is empty for one that could mean several things.
	full map[string]string
}

// ShortNamesOf finds the short names that are beyond doubt.
func ShortNamesOf(nodes []*corev1.Node) ShortNames {
	names := ShortNames{map[string]string{}}
	for _, node := range nodes {
		short, _, _ := strings.Cut(node.Name, ".")
		_, taken := names.full[short]
		// Where the name and the hostname label differ, that can be the very trouble.
		mislabelled := cmp.Or(node.Labels[corev1.LabelHostname], node.Name) != node.Name
		if names.full[short] = node.Name; taken || mislabelled || !strings.ContainsFunc(short, unicode.IsLetter) {
			names.full[short] = ""
		}
	}
	return names
}

// Full returns the node's name that a user's word stands for, or else that word.
func (n ShortNames) Full(name string) string { return cmp.Or(n.full[name], name) }

// dottedWord also takes in label values and quotations, so that those are left as they are.
var dottedWord = regexp.MustCompile(`(?:[="]|in \()?[\w-]+(?:[.,][\w-]+)+`)

// Shorten shortens the node names in some prose.
func (n ShortNames) Shorten(text string) string {
	if len(n.full) == 0 {
		return text
	}
	return dottedWord.ReplaceAllStringFunc(text, func(word string) string {
		if short, _, _ := strings.Cut(word, "."); n.full[short] == word {
			return short
		}
		return word
	})
}
