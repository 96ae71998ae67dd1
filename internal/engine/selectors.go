package engine

import (
	"iter"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
	"k8s.io/apimachinery/pkg/types"
)

// selectorIndex shares pod selectors by content, and keeps their counts up to
// date as pods come and go, so that nothing walks all pods to place one.
//
// Most selectors demand a label with one of a few values. Such a selector is
// filed under those labels, where the pods that bear them are filed too.
type selectorIndex struct {
	byContent map[string]*podSelector
	// byLabel has the label keys that some selector is filed under, then their values.
	byLabel map[string]map[string]*labelBucket
	unfiled []*podSelector
	cohorts cohortIndex
	// trimAt is the number of selectors at which the idle ones are dropped.
	trimAt  int
	content []byte
}

const minSelectorsKept = 4096

type labelBucket struct {
	pods      map[*podInfo]struct{}
	selectors []*podSelector
}

// podSelector picks the pods that match all its clauses.
type podSelector struct {
	content string
	clauses []clause
	// It is filed under filedKey with each of filedValues, if there are any.
	filedKey    string
	filedValues []string

	// matched counts the matching pods, once counting has been asked for.
	matched  nodeCounts
	counting bool
	// held has the affinity terms of placed pods that use this selector.
	held []*heldTerm
	used bool
}

func newSelectorIndex() selectorIndex {
	return selectorIndex{byContent: map[string]*podSelector{}, byLabel: map[string]map[string]*labelBucket{}, trimAt: minSelectorsKept}
}

// selector returns the shared selector for these clauses.
func (e *Engine) selector(sources ...clauseSource) *podSelector {
	index := &e.selectors
	index.content = index.content[:0]
	for i := range sources {
		index.content = sources[i].appendTo(index.content)
	}
	s := index.byContent[string(index.content)]
	if s == nil {
		s = &podSelector{content: string(index.content)}
		for i := range sources {
			s.clauses = append(s.clauses, sources[i].compile())
		}
		index.byContent[s.content] = s
		e.file(s)
	}
	s.used = true
	return s
}

func (e *Engine) file(s *podSelector) {
	for _, c := range s.clauses {
		requirements, selectsAny := c.labels.Requirements()
		if !selectsAny {
			return // it matches nothing, so it never needs to be found
		}
		for _, r := range requirements {
			if op := r.Operator(); op != selection.Equals && op != selection.In {
				continue
			}
			// The rarest label leaves the fewest pods and selectors to try against each other.
			values := r.Values().List()
			if s.filedValues == nil || e.crowding(r.Key(), values) < e.crowding(s.filedKey, s.filedValues) {
				s.filedKey, s.filedValues = r.Key(), values
			}
		}
	}
	if s.filedValues == nil {
		e.selectors.unfiled = append(e.selectors.unfiled, s)
	}
	for _, value := range s.filedValues {
		bucket := entry(e.bucketsFor(s.filedKey), value)
		bucket.selectors = append(bucket.selectors, s)
	}
}

func (e *Engine) crowding(key string, values []string) int {
	n := 0
	for _, value := range values {
		if bucket := e.bucketsFor(key)[value]; bucket != nil {
			n += len(bucket.pods) + len(bucket.selectors)
		}
	}
	return n
}

// bucketsFor files all pods by a label key when that is first needed.
func (e *Engine) bucketsFor(key string) map[string]*labelBucket {
	buckets := e.selectors.byLabel[key]
	if buckets == nil {
		buckets = map[string]*labelBucket{}
		for pod := range e.countedPods() {
			if value, labelled := pod.Labels[key]; labelled {
				entry(buckets, value).add(pod)
			}
		}
		e.selectors.byLabel[key] = buckets
	}
	return buckets
}

func (b *labelBucket) add(pod *podInfo) {
	if b.pods == nil {
		b.pods = map[*podInfo]struct{}{}
	}
	b.pods[pod] = struct{}{}
}

func (b *labelBucket) unused() bool { return len(b.pods)+len(b.selectors) == 0 }

func (e *Engine) countedPods() iter.Seq[*podInfo] {
	return func(yield func(*podInfo) bool) {
		for slot := range e.nodes.all.slots() {
			for _, pod := range e.nodes.bySlot[slot].pods {
				if pod.counted && !yield(pod) {
					return
				}
			}
		}
	}
}

func (e *Engine) matches(s *podSelector, pod *corev1.Pod) bool {
	for i := range s.clauses {
		c := &s.clauses[i]
		inScope := slices.Contains(c.namespaces, pod.Namespace) ||
			c.namespaceLabels != nil && (c.namespaceLabels.Empty() || c.namespaceLabels.Matches(e.namespaceLabels(pod.Namespace)))
		if !inScope || !c.labels.Matches(labels.Set(pod.Labels)) {
			return false
		}
	}
	return true
}

// namespaceLabels gives a namespace that is not known the one label that every namespace has.
func (e *Engine) namespaceLabels(name string) labels.Set {
	if namespace := e.namespaces.named(name); namespace != nil {
		return namespace.Labels
	}
	return labels.Set{corev1.LabelMetadataName: name}
}

func (e *Engine) swapNamespace(key types.NamespacedName, next *corev1.Namespace) *corev1.Namespace {
	before := e.namespaceLabels(key.Name)
	previous := e.namespaces.swap(types.NamespacedName{Name: key.Name}, next)
	if !labels.Equals(before, e.namespaceLabels(key.Name)) {
		for _, s := range e.selectors.byContent {
			if slices.ContainsFunc(s.clauses, func(c clause) bool { return c.namespaceLabels != nil }) {
				s.matched, s.counting = nil, false
			}
		}
	}
	return previous
}

// matched returns how many pods the selector matches on each node.
func (e *Engine) matched(s *podSelector) nodeCounts {
	if s.filedValues == nil {
		return e.matchedWidely(s)
	}
	if s.counting {
		return s.matched
	}
	s.counting = true
	for _, value := range s.filedValues {
		for pod := range e.selectors.byLabel[s.filedKey][value].pods {
			if e.matches(s, pod.Pod) {
				s.matched.add(pod, +1)
			}
		}
	}
	return s.matched
}

func (e *Engine) countInSelectors(pod *podInfo, delta int32) {
	pod.counted = delta > 0
	update := func(selectors []*podSelector) {
		for _, s := range selectors {
			if s.counting && e.matches(s, pod.Pod) {
				s.matched.add(pod, delta)
			}
		}
	}
	e.selectors.cohorts.countPod(pod, delta)
	update(e.selectors.cohorts.counting)
	if len(e.selectors.byLabel) == 0 {
		return
	}
	for key, value := range pod.Labels {
		buckets := e.selectors.byLabel[key]
		if buckets == nil {
			continue
		}
		bucket := entry(buckets, value)
		update(bucket.selectors)
		if delta > 0 {
			bucket.add(pod)
		} else if delete(bucket.pods, pod); bucket.unused() {
			delete(buckets, value)
		}
	}
}

// forEachCandidate visits the selectors that might match the pod.
func (x *selectorIndex) forEachCandidate(pod *corev1.Pod, visit func(*podSelector)) {
	for _, s := range x.unfiled {
		visit(s)
	}
	if len(x.byLabel) == 0 {
		return
	}
	for key, value := range pod.Labels {
		if bucket := x.byLabel[key][value]; bucket != nil {
			for _, s := range bucket.selectors {
				visit(s)
			}
		}
	}
}

// trim keeps memory bounded: it drops the selectors that no placed pod holds
// and no query has used since the last time, and the label keys that only they needed.
func (x *selectorIndex) trim() {
	if len(x.byContent) < x.trimAt {
		return
	}
	needed, held := map[string]bool{}, 0
	for content, s := range x.byContent {
		if len(s.held) > 0 {
			held++
		}
		if s.used || len(s.held) > 0 {
			s.used, needed[s.filedKey] = false, true
			continue
		}
		delete(x.byContent, content)
		if s.filedValues == nil {
			x.unfiled = without(x.unfiled, s)
		}
		for _, value := range s.filedValues {
			bucket := x.byLabel[s.filedKey][value]
			if bucket.selectors = without(bucket.selectors, s); bucket.unused() {
				delete(x.byLabel[s.filedKey], value)
			}
		}
	}
	for key := range x.byLabel {
		if !needed[key] {
			delete(x.byLabel, key)
		}
	}
	x.trimAt = len(x.byContent) + max(minSelectorsKept, held)
}
