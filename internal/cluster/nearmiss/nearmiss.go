// Package nearmiss tells a slip from a choice: it finds what an author most likely meant by a key, a value or a toleration
// that matches nothing.
package nearmiss

import (
	"slices"
	"strings"
	"unicode"

	"github.com/agnivade/levenshtein"
	corev1 "k8s.io/api/core/v1"

	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/cluster/wellknown"
)

// Word reports whether two different words are likely the same but for a slip. Members of a series, such as zone-a and
// zone-b or team-1 and team-2, are not.
func Word(a, b string) bool {
	if a == b {
		return false
	}
	if a, b = strings.ToLower(a), strings.ToLower(b); a == b {
		return true
	}
	if stem(a) == stem(b) {
		return false
	}
	allowed := 1
	if min(len(a), len(b)) >= 6 {
		allowed = 2
	}
	// Among words as short as cpu and gpu, only an added or dropped letter passes for a slip.
	return max(len(a), len(b)) > 3 && max(len(a)-len(b), len(b)-len(a)) <= allowed && levenshtein.ComputeDistance(a, b) <= allowed
}

// stem drops what counts a series: digits, and a last letter that stands alone.
func stem(word string) string {
	if n := len(word); n >= 2 && !unicode.IsLetter(rune(word[n-2])) {
		word = word[:n-1]
	}
	return strings.Map(func(r rune) rune {
		if unicode.IsDigit(r) {
			return -1
		}
		return r
	}, word)
}

// Value is [Word] for label values, where "", "true" and "yes" all just say that the label is there.
func Value(a, b string) bool {
	isFlag := func(value string) bool { return value == "" || value == "true" || value == "yes" }
	return a != b && isFlag(a) && isFlag(b) || Word(a, b)
}

// Key is [Word] for label, taint and resource names, where a forgotten prefix and an old name are slips too.
func Key(a, b string) bool {
	prefixA, nameA := split(a)
	prefixB, nameB := split(b)
	switch {
	case a == b:
		return false
	case wellknown.Renamed(a, b):
		return true
	case nameA == nameB:
		return prefixA == "" || prefixB == "" || Word(prefixA, prefixB)
	}
	return strings.EqualFold(prefixA, prefixB) && Word(nameA, nameB)
}

// Label returns the one of a node's labels that was likely meant by a key and any of some values, or by the key alone
// if there are none. Host names differ on purpose.
func Label(labels map[string]string, key string, values []string) (nearKey, nearValue string) {
	if value, labelled := labels[key]; labelled {
		if key != corev1.LabelHostname && slices.ContainsFunc(values, func(wanted string) bool { return Value(wanted, value) }) {
			return key, value
		}
		return "", ""
	}
	for other, value := range labels {
		if (nearKey == "" || other < nearKey) && (len(values) == 0 || slices.Contains(values, value)) && Key(key, other) {
			nearKey, nearValue = other, value
		}
	}
	return nearKey, nearValue
}

func split(key string) (prefix, name string) {
	at := strings.LastIndexByte(key, '/')
	return key[:max(at, 0)], key[at+1:]
}

// Miss is a toleration that was likely meant for a taint, and the parts in which it differs.
type Miss struct {
	Toleration         corev1.Toleration
	Key, Value, Effect bool
}

// Toleration returns the toleration that comes nearest to matching a taint that none of them matches.
func Toleration(tolerations []corev1.Toleration, taint corev1.Taint) (nearest Miss, found bool) {
	for _, t := range tolerations {
		miss := Miss{
			Toleration: t,
			Key:        t.Key != "" && t.Key != taint.Key,
			Value:      t.Operator != corev1.TolerationOpExists && t.Value != taint.Value,
			Effect:     t.Effect != "" && t.Effect != taint.Effect,
		}
		if kube.Compares(t) || miss.Key && (miss.Value || !Key(t.Key, taint.Key)) {
			continue
		}
		if !found || len(miss.Parts()) < len(nearest.Parts()) {
			nearest, found = miss, true
		}
	}
	return nearest, found
}

// Parts names what differs.
func (m Miss) Parts() []string {
	var parts []string
	for i, differs := range [...]bool{m.Key, m.Value, m.Effect} {
		if differs {
			parts = append(parts, [...]string{"key", "value", "effect"}[i])
		}
	}
	return parts
}
