// Package words has the small pieces of English and of kubectl's notation that Berth's sentences are made of.
package words

import (
	"slices"
	"strconv"
	"strings"

	"al.essio.dev/pkg/shellescape"
	corev1 "k8s.io/api/core/v1"
)

// Count gives "1 node" or "2 nodes".
func Count(n int, noun string) string { return strconv.Itoa(n) + " " + Agree(n, noun, noun+"s") }

// Agree picks the form that goes with a number.
func Agree(n int, one, many string) string {
	if n == 1 {
		return one
	}
	return many
}

// And gives "a, b and c".
func And[S ~string](items []S) string { return join(items, " and ") }

// Or gives "a, b or c".
func Or[S ~string](items []S) string { return join(items, " or ") }

func join[S ~string](items []S, conjunction string) string {
	var text strings.Builder
	for i, item := range items {
		switch {
		case i == 0:
		case i == len(items)-1:
			text.WriteString(conjunction)
		default:
			text.WriteString(", ")
		}
		text.WriteString(string(item))
	}
	return text.String()
}

// Some is [And] for the first few items, and counts the rest if they are several: "a, b and 7 more".
func Some(items []string, limit int) string {
	if len(items)-1 <= limit { // the limit may be the largest int
		return And(items)
	}
	return strings.Join(items[:limit], ", ") + " and " + strconv.Itoa(len(items)-limit) + " more"
}

// Label gives key=value, with an empty value in quotes so that it can be seen.
func Label(key, value string) string {
	if value == "" {
		return key + `=""`
	}
	return key + "=" + value
}

// Taints writes each taint as kubectl takes it.
func Taints(taints []corev1.Taint) (texts []string) {
	for _, taint := range taints {
		texts = append(texts, taint.ToString())
	}
	return texts
}

// Toleration writes a toleration in a taint's notation, with what is special about it in brackets.
func Toleration(t corev1.Toleration) string {
	text := t.Key
	var remarks []string
	switch {
	case t.Key == "":
		text, remarks = "any key", []string{"Exists"}
	case t.Operator == corev1.TolerationOpExists:
		remarks = []string{"Exists"}
	default:
		text = Label(t.Key, t.Value)
	}
	if t.Effect != "" {
		text += ":" + string(t.Effect)
	}
	if t.TolerationSeconds != nil {
		remarks = append(remarks, "for "+strconv.FormatInt(*t.TolerationSeconds, 10)+"s")
	}
	if len(remarks) > 0 {
		text += " (" + strings.Join(remarks, ", ") + ")"
	}
	return text
}

// Kubectl writes a command for a POSIX shell, with the flags that lead it to the cluster that was read.
func Kubectl(flags []string, args ...string) string {
	return shellescape.QuoteCommand(slices.Concat([]string{"kubectl"}, flags, args))
}

// Capital starts a sentence with one of Berth's own clauses, which all begin with an ASCII letter.
func Capital(clause string) string {
	if clause == "" {
		return ""
	}
	return strings.ToUpper(clause[:1]) + clause[1:]
}

// Uncapital lets such a sentence go on from another.
func Uncapital(sentence string) string {
	return strings.ToLower(sentence[:min(1, len(sentence))]) + sentence[min(1, len(sentence)):]
}
