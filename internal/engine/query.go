package engine

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"
)

// query is one question about one pod. It and all that it takes from the
// engine's scratch space are valid until the next question.
type query struct {
	*Engine
	pod      *corev1.Pod
	priority int32
	// tolerations are those that the release heeds.
	tolerations []corev1.Toleration
	profile     *profile
	requests    amounts
	scored      cpuAndMemory
	filters     []activeFilter
	// needs is what the pod must find free on its node.
	needs []need
	// claims is nil for a pod that needs no devices.
	claims *deviceFilter

	// These are needed by several rules, and worked out on first use.
	tolerated, selected nodeSet
	aboutPod            []*heldTerm
	aboutPodKnown       bool
	self                *podInfo
	selfKnown           bool
}

type activeFilter struct {
	filter
	*rule
}

// activeOf returns the pod's filter of a type, if it has one.
func activeOf[F filter](q *query) (found F, active bool) {
	for _, f := range q.filters {
		if found, active = f.filter.(F); active {
			break
		}
	}
	return found, active
}

func (e *Engine) newQuery(pod *corev1.Pod) *query {
	e.scratch.reset()
	e.selectors.trim()
	if len(e.nodes.columns) > maxLabelColumns {
		clear(e.nodes.columns)
	}
	q := &e.scratch.query
	*q = query{Engine: e, pod: pod, priority: corev1helpers.PodPriority(pod), filters: q.filters[:0], needs: q.needs[:0], aboutPod: q.aboutPod[:0]}
	q.profile, _ = e.profileFor(pod)
	q.requests, _, q.scored = e.ways.requestsOf(pod)
	q.tolerations = e.Heeded(pod)
	for _, r := range q.profile.filters {
		if f := r.filter(q); f != nil {
			q.filters = append(q.filters, activeFilter{f, r})
		}
	}
	return q
}

// feasible returns the nodes that pass every filter. If there are none, it also
// names the rules that refused any.
func (q *query) feasible() (nodes nodeSet, refusedBy []string) {
	nodes = q.allNodes()
	for _, f := range q.filters {
		f.narrow(nodes)
	}
	var names []string
	if crowded := q.noNodes(); crowded.setIntersection(nodes, q.nodes.nominated) {
		for slot := range crowded.slots() {
			if f, _ := q.firstObstacle(&site{nodeInfo: q.nodes.bySlot[slot]}, nil); f != nil {
				if nodes.remove(slot); !slices.Contains(names, f.name) {
					names = append(names, f.name)
				}
			}
		}
	}
	if !nodes.empty() {
		return nodes, nil
	}
	left, count := q.allNodes(), q.nodes.count()
	for _, f := range q.filters {
		before := count
		f.narrow(left)
		if count = left.count(); count < before || slices.Contains(names, f.name) {
			refusedBy = append(refusedBy, f.name)
		}
	}
	return nodes, refusedBy
}

// itself returns what the engine holds under the pod's name, if anything.
func (q *query) itself() *podInfo {
	if !q.selfKnown {
		q.self, q.selfKnown = q.pods[nameIn(q.pod.Namespace, q.pod.Name)], true
	}
	return q.self
}

// withNominees returns the site with the pods that are nominated for it and
// that this pod must make way for, or nil if there are none.
func (q *query) withNominees(s *site) *site {
	var crowded *site
	for _, pod := range s.nominated {
		if pod.priority >= q.priority && pod != q.itself() {
			if crowded == nil {
				crowded = &site{s.nodeInfo, s.gone, slices.Clone(s.come)}
			}
			crowded.come = append(crowded.come, pod)
		}
	}
	if crowded != nil {
		slices.SortFunc(crowded.come[len(s.come):], func(a, b *podInfo) int { return byName(a.Pod, b.Pod) })
	}
	return crowded
}

// firstObstacle returns the first filter that refuses the site, with its
// blockers. A site must do both with and without its nominated pods, as they
// may never come. If only is given, other rules are not asked.
func (q *query) firstObstacle(s *site, only func(*rule) bool) (*activeFilter, []Blocker) {
	for _, view := range [...]*site{q.withNominees(s), s} {
		for i := range q.filters {
			if f := &q.filters[i]; view != nil && (only == nil || only(f.rule)) {
				if q.scratch.blockers = f.explain(view, q.scratch.blockers[:0]); len(q.scratch.blockers) > 0 {
					return f, q.scratch.blockers
				}
			}
		}
	}
	return nil, nil
}

func (q *query) noNodes() nodeSet {
	nodes := q.scratch.words.take(len(q.nodes.all))
	clear(nodes)
	return nodes
}

func (q *query) allNodes() nodeSet { return q.copyOf(q.nodes.all) }

func (q *query) copyOf(nodes nodeSet) nodeSet {
	copied := q.scratch.words.take(len(q.nodes.all))
	clear(copied[copy(copied, nodes):])
	return copied
}

func (q *query) setOf(group *nodeGroup) nodeSet {
	nodes := q.noNodes()
	group.addTo(nodes)
	return nodes
}

func (q *query) domainCounts(column *labelColumn) *domainCounts {
	s := &q.scratch
	if s.talliesUsed == len(s.tallies) {
		s.tallies = append(s.tallies, &domainCounts{})
	}
	tally := s.tallies[s.talliesUsed]
	s.talliesUsed++
	tally.column, tally.counts = column, grown(tally.counts, len(column.domains))
	return tally
}

// scratch is memory that queries reuse, so that placing a pod leaves little garbage.
type scratch struct {
	query       query
	words       arena[uint64]
	tiers       arena[tier]
	tallies     []*domainCounts
	talliesUsed int
	blockers    []Blocker

	scoredResources []scoredResource
}

func (s *scratch) reset() {
	s.words.used, s.tiers.used = 0, 0
	for _, tally := range s.tallies[:s.talliesUsed] {
		for _, id := range tally.filled {
			tally.counts[id] = 0
		}
		tally.filled = tally.filled[:0]
	}
	s.talliesUsed = 0
}

// arena hands out slices, not cleared, from one block that grows to what a query needs.
type arena[T any] struct {
	block []T
	used  int
}

const maxArenaBlock = 1 << 20

func (a *arena[T]) take(n int) []T {
	if a.block == nil || a.used+n > len(a.block) {
		a.block, a.used = make([]T, max(min(2*len(a.block), maxArenaBlock), 16*n)), 0
	}
	a.used += n
	return a.block[a.used-n : a.used : a.used]
}
