package engine

import (
	"iter"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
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
	// byLabel has the label keys that some selector is filed under.
	byLabel []*labelFile
	unfiled []*podSelector
	cohorts cohortIndex
	// trimAt is the number of selectors at which the idle ones are dropped.
	trimAt  int
	content []byte
	// faults has, by content, what is wrong with the selectors that were checked, which is mostly nothing.
	faults map[string]error
}

const minSelectorsKept = 4096

// labelFile files by the values of one label key: within each namespace, or across all.
type labelFile struct {
	key         string
	byNamespace bool
	buckets     map[bucketKey]*labelBucket
}

type bucketKey struct{ namespace, value string }

func (f *labelFile) bucketOf(pod *corev1.Pod) (key bucketKey, labelled bool) {
	if key.value, labelled = pod.Labels[f.key]; f.byNamespace {
		key.namespace = pod.Namespace
	}
	return key, labelled
}

type labelBucket struct {
	pods      []*podInfo
	selectors []*podSelector
}

// podSelector picks the pods that match all its clauses.
type podSelector struct {
	content string
	clauses []clause
	// file is nil for a wide selector.
	file    *labelFile
	buckets []bucketKey

	// matched counts the matching pods, once counting has been asked for.
	matched  nodeCounts
	counting bool
	// held has the affinity terms of placed pods that use this selector.
	held []*heldTerm
	used bool
}

func newSelectorIndex() selectorIndex {
	return selectorIndex{byContent: map[string]*podSelector{}, trimAt: minSelectorsKept}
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

// fault says why an API server would refuse a selector.
func (x *selectorIndex) fault(selector *metav1.LabelSelector) error {
	x.content = appendSelector(x.content[:0], selector)
	err, known := x.faults[string(x.content)]
	if !known {
		if x.faults == nil || len(x.faults) == minSelectorsKept {
			x.faults = map[string]error{}
		}
		_, err = metav1.LabelSelectorAsSelector(selector)
		x.faults[string(x.content)] = err
	}
	return err
}

func (e *Engine) file(s *podSelector) {
	for _, c := range s.clauses {
		requirements, selectsAny := c.labels.Requirements()
		if !selectsAny {
			s.file, s.buckets = &labelFile{}, nil // it matches nothing, so it never needs to be found
			return
		}
		namespaces := []string{""}
		if c.namespaceLabels == nil {
			namespaces = slices.Compact(slices.Sorted(slices.Values(c.namespaces)))
		}
		for _, r := range requirements {
			if op := r.Operator(); op != selection.Equals && op != selection.In {
				continue
			}
			var buckets []bucketKey
			for _, namespace := range namespaces {
				for _, value := range r.Values().List() {
					buckets = append(buckets, bucketKey{namespace, value})
				}
			}
			// The rarest label leaves the fewest pods and selectors to try against each other.
			if file := e.fileFor(r.Key(), c.namespaceLabels == nil); s.file == nil || file.crowding(buckets) < s.file.crowding(s.buckets) {
				s.file, s.buckets = file, buckets
			}
		}
	}
	if s.file == nil {
		e.selectors.unfiled = append(e.selectors.unfiled, s)
	}
	for _, key := range s.buckets {
		bucket := entry(s.file.buckets, key)
		bucket.selectors = append(bucket.selectors, s)
	}
}

func (f *labelFile) crowding(keys []bucketKey) (n int) {
	for _, key := range keys {
		if bucket := f.buckets[key]; bucket != nil {
			n += len(bucket.pods) + len(bucket.selectors)
		}
	}
	return n
}

// fileFor files all pods by a label key when that is first needed.
func (e *Engine) fileFor(key string, byNamespace bool) *labelFile {
	for _, f := range e.selectors.byLabel {
		if f.key == key && f.byNamespace == byNamespace {
			return f
		}
	}
	f := &labelFile{key, byNamespace, map[bucketKey]*labelBucket{}}
	for pod := range e.countedPods() {
		if key, labelled := f.bucketOf(pod.Pod); labelled {
			entry(f.buckets, key).add(pod)
		}
	}
	e.selectors.byLabel = append(e.selectors.byLabel, f)
	return f
}

func (b *labelBucket) add(pod *podInfo) { b.pods = append(b.pods, pod) }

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
	if s.file == nil {
		return e.matchedWidely(s)
	}
	if s.counting {
		return s.matched
	}
	s.counting = true
	for _, key := range s.buckets {
		for _, pod := range s.file.buckets[key].pods {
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
	for _, f := range e.selectors.byLabel {
		key, labelled := f.bucketOf(pod.Pod)
		if !labelled {
			continue
		}
		bucket := entry(f.buckets, key)
		update(bucket.selectors)
		if delta > 0 {
			bucket.add(pod)
		} else if bucket.pods = without(bucket.pods, pod); bucket.unused() {
			delete(f.buckets, key)
		}
	}
}

// forEachCandidate visits the selectors that might match the pod.
func (x *selectorIndex) forEachCandidate(pod *corev1.Pod, visit func(*podSelector)) {
	for _, s := range x.unfiled {
		visit(s)
	}
	for _, f := range x.byLabel {
		key, labelled := f.bucketOf(pod)
		if bucket := f.buckets[key]; labelled && bucket != nil {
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
	needed, held := map[*labelFile]bool{}, 0
	for content, s := range x.byContent {
		if len(s.held) > 0 {
			held++
		}
		if s.used || len(s.held) > 0 {
			s.used, needed[s.file] = false, true
			continue
		}
		delete(x.byContent, content)
		if s.file == nil {
			x.unfiled = without(x.unfiled, s)
		}
		for _, key := range s.buckets {
			bucket := s.file.buckets[key]
			if bucket.selectors = without(bucket.selectors, s); bucket.unused() {
				delete(s.file.buckets, key)
			}
		}
	}
	x.byLabel = slices.DeleteFunc(x.byLabel, func(f *labelFile) bool { return !needed[f] })
	x.trimAt = len(x.byContent) + max(minSelectorsKept, held)
}
