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

// parseIndexes reads a list such as "1,3-5".
func parseIndexes(text string) (indexes []int) {
	const maxCompletions = 100_000 // Kubernetes' limit for a Job that runs many pods at once
	for span := range strings.SplitSeq(text, ",") {
		from, to, _ := strings.Cut(span, "-")
		first, err := strconv.Atoi(from)
		last, _ := strconv.Atoi(cmp.Or(to, from))
		for index := first; err == nil && index <= last && len(indexes) < maxCompletions; index++ {
			indexes = append(indexes, index)
		}
	}
	return indexes
}

func formatIndexes(indexes []int) string {
	slices.Sort(indexes)
	indexes = slices.Compact(indexes)
	var spans []string
	for start, i := 0, 1; start < len(indexes); i++ {
		if i < len(indexes) && indexes[i] == indexes[i-1]+1 {
			continue
		}
		span := strconv.Itoa(indexes[start])
		if i-1 > start {
			span += "-" + strconv.Itoa(indexes[i-1])
		}
		spans, start = append(spans, span), i
	}
	return strings.Join(spans, ",")
}
