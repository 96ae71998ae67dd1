package controllers

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
)

func completionIndex(pod *corev1.Pod) (int, bool) {
	index, err := strconv.Atoi(pod.Annotations[batchv1.JobCompletionIndexAnnotation])
	return index, err == nil
}

// indexes is a set of completion indexes, as spans in order.
type indexes []span

type span struct{ first, last int }

// parseIndexes reads a list such as "1,3-5".
func parseIndexes(text string) (set indexes) {
	for part := range strings.SplitSeq(text, ",") {
		from, to, _ := strings.Cut(part, "-")
		first, err := strconv.Atoi(from)
		if last, _ := strconv.Atoi(cmp.Or(to, from)); err == nil && first <= last {
			set = append(set, span{first, last})
		}
	}
	return set.with()
}

// with adds spans, and joins those that touch.
func (set indexes) with(more ...span) (joined indexes) {
	for _, s := range slices.SortedFunc(slices.Values(slices.Concat(set, more)), func(a, b span) int { return cmp.Compare(a.first, b.first) }) {
		if end := len(joined) - 1; end >= 0 && s.first-1 <= joined[end].last {
			joined[end].last = max(joined[end].last, s.last)
		} else {
			joined = append(joined, s)
		}
	}
	return joined
}

func (set indexes) count() (n int32) {
	for _, s := range set {
		n += int32(s.last - s.first + 1)
	}
	return n
}

// others yields the indexes that are not in the set, without end.
func (set indexes) others(yield func(int) bool) {
	for index := 0; ; index++ {
		if len(set) > 0 && index >= set[0].first {
			index, set = set[0].last, set[1:]
		} else if !yield(index) {
			return
		}
	}
}

func (set indexes) String() string {
	parts := make([]string, len(set))
	for i, s := range set {
		if parts[i] = strconv.Itoa(s.first); s.last > s.first {
			parts[i] += "-" + strconv.Itoa(s.last)
		}
	}
	return strings.Join(parts, ",")
}
