package engine

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// cohortIndex serves the wide selectors, which demand no particular label and so must be tried on every pod. Only the few
// that were last used are kept up to date. Any other is counted anew, by cohorts and not by pods.
type cohortIndex struct {
	// byContent is nil until a wide selector is first counted.
	byContent map[string]*cohort
	// counting has the most recently used last.
	counting []*podSelector
	content  []byte
}

const maxWideCounting = 32

// cohort is the placed pods that no selector can tell apart.
type cohort struct {
	content string
	sample  *corev1.Pod
	onNodes nodeCounts
}

func (x *cohortIndex) countPod(pod *podInfo, delta int32) {
	if x.byContent == nil {
		return
	}
	if delta > 0 {
		x.content = appendWords(x.content[:0], 'n', pod.Namespace)
		for _, key := range slices.Sorted(maps.Keys(pod.Labels)) {
			x.content = appendWords(x.content, '=', key, pod.Labels[key])
		}
		if pod.cohort = x.byContent[string(x.content)]; pod.cohort == nil {
			pod.cohort = &cohort{content: string(x.content), sample: pod.Pod}
			x.byContent[pod.cohort.content] = pod.cohort
		}
	}
	if pod.cohort.onNodes.add(pod, delta); len(pod.cohort.onNodes) == 0 {
		delete(x.byContent, pod.cohort.content)
	}
}

func (e *Engine) matchedWidely(s *podSelector) nodeCounts {
	x := &e.selectors.cohorts
	if x.byContent == nil {
		x.byContent = map[string]*cohort{}
		for pod := range e.countedPods() {
			x.countPod(pod, +1)
		}
	}
	x.counting = slices.DeleteFunc(x.counting, func(other *podSelector) bool { return other == s })
	if x.counting = append(x.counting, s); len(x.counting) > maxWideCounting {
		x.counting[0].matched, x.counting[0].counting = nil, false
		x.counting = slices.Delete(x.counting, 0, 1)
	}
	if s.counting {
		return s.matched
	}
	bySlot := make(nodeCounts, len(e.nodes.bySlot))
	for _, c := range x.byContent {
		if e.matches(s, c.sample) {
			for _, count := range c.onNodes {
				sum := &bySlot[count.slot]
				sum.slot, sum.all, sum.staying = count.slot, sum.all+count.all, sum.staying+count.staying
			}
		}
	}
	s.matched, s.counting = slices.DeleteFunc(bySlot, func(count nodeCount) bool { return count.all == 0 }), true
	return s.matched
}
