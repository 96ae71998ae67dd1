package engine

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth/berth/internal/base/fact"
)

// NoPartner says that the node's domain has no pod that the required pod affinity asks for.
type NoPartner struct {
	Term *corev1.PodAffinityTerm
	Node *corev1.Node
}

func (NoPartner) Rule() string     { return InterPodAffinity }
func (NoPartner) Code() fact.Code  { return "PodAffinityUnmet" }
func (NoPartner) upstream() reason { return reason{text: "node(s) didn't match pod affinity rules"} }
func (b NoPartner) String() string {
	value, labelled := b.Node.Labels[b.Term.TopologyKey]
	if !labelled {
		return "pod affinity needs the node label " + b.Term.TopologyKey
	}
	return fmt.Sprintf("pod affinity: no pod with %s in %s=%s", FormatSelector(b.Term.LabelSelector), b.Term.TopologyKey, value)
}

func (b NoPartner) Data() fact.Data {
	return fact.Data{"selector": FormatSelector(b.Term.LabelSelector), "topologyKey": b.Term.TopologyKey}
}

// Repelled says that a required anti-affinity keeps the pod from another one in the node's domain.
type Repelled struct {
	Term *corev1.PodAffinityTerm
	// Other is the first such pod by name.
	Other *corev1.Pod
	// Theirs is set if the term is Other's, not the arriving pod's.
	Theirs bool
	Domain string
}

func (Repelled) Rule() string    { return InterPodAffinity }
func (Repelled) Code() fact.Code { return "PodAntiAffinityConflict" }
func (b Repelled) upstream() reason {
	if b.Theirs {
		return reason{"node(s) didn't satisfy existing pods anti-affinity rules", true}
	}
	return reason{"node(s) didn't match pod anti-affinity rules", true}
}

func (b Repelled) Data() fact.Data {
	return fact.Data{
		"selector": FormatSelector(b.Term.LabelSelector), "topologyKey": b.Term.TopologyKey,
		"domain": b.Domain, "pod": nameOf(b.Other).String(), "theirs": b.Theirs,
	}
}

func (b Repelled) String() string {
	selector := FormatSelector(b.Term.LabelSelector)
	if b.Theirs {
		return fmt.Sprintf("%s in %s=%s has anti-affinity against %s", nameOf(b.Other), b.Term.TopologyKey, b.Domain, selector)
	}
	return fmt.Sprintf("anti-affinity against %s: %s is in %s=%s", selector, nameOf(b.Other), b.Term.TopologyKey, b.Domain)
}

// FormatSelector writes a pod selector as kubectl takes it.
func FormatSelector(selector *metav1.LabelSelector) string {
	switch {
	case selector == nil:
		return "<no selector>"
	case selector.Size() == 0:
		return "<any labels>"
	}
	return metav1.FormatLabelSelector(selector)
}

type podAffinityFilter struct {
	*query
	// partners must match all required affinity terms at once.
	partners *podSelector
	near     []nearTerm
	// founder is set if the pod may be the first of its kind: it matches its own terms, and so needs no partner if none exists.
	founder bool
	apart   []repulsion
}

type nearTerm struct {
	*corev1.PodAffinityTerm
	tally *domainCounts
}

// repulsion is one required anti-affinity term: the pod's own, or held by placed pods.
type repulsion struct {
	own      *corev1.PodAffinityTerm
	selector *podSelector
	held     *heldTerm
	onNodes  nodeCounts
	tally    *domainCounts
	// firstIn names a pod for each domain. It is worked out for the first blocker.
	firstIn map[int32]*podInfo
}

func filterPodAffinity(q *query) filter {
	var near []nearTerm
	var apart []repulsion
	var clauses []clauseSource
	forEachTerm(q.pod, func(term *corev1.PodAffinityTerm, kind termKind, _ int32) {
		switch kind {
		case requiredAffinity:
			near, clauses = append(near, nearTerm{PodAffinityTerm: term}), append(clauses, q.ownClause(term))
		case requiredAntiAffinity:
			s := q.selector(q.ownClause(term))
			apart = append(apart, repulsion{own: term, selector: s, onNodes: q.matched(s), tally: q.tally(q.matched(s), term.TopologyKey)})
		}
	})
	for _, term := range q.termsAboutPod() {
		if term.kind == requiredAntiAffinity {
			if tally := q.tally(term.holders, term.topologyKey); len(tally.filled) > 0 {
				apart = append(apart, repulsion{held: term, onNodes: term.holders, tally: tally})
			}
		}
	}
	if len(near)+len(apart) == 0 {
		return nil // like kube-scheduler, this also overlooks the terms of nominated pods
	}
	f := &podAffinityFilter{query: q, near: near, apart: apart}
	if len(near) > 0 {
		f.partners = q.selector(clauses...)
		f.founder = q.matches(f.partners, q.pod)
		for i := range near {
			near[i].tally = q.tally(q.matched(f.partners), near[i].TopologyKey)
		}
	}
	return f
}

func (f *podAffinityFilter) narrow(nodes nodeSet) {
	alone := f.founder && !slices.ContainsFunc(f.near, func(t nearTerm) bool { return len(t.tally.filled) > 0 })
	for _, term := range f.near {
		nodes.intersect(term.tally.column.labelled)
		if !alone {
			partnered := f.noNodes()
			for _, id := range term.tally.filled {
				term.tally.column.domains[id].nodes.addTo(partnered)
			}
			nodes.intersect(partnered)
		}
	}
	for _, r := range f.apart {
		for _, id := range r.tally.filled {
			r.tally.column.domains[id].nodes.removeFrom(nodes)
		}
	}
}

func (f *podAffinityFilter) explain(s *site, found []Blocker) []Blocker {
	found = f.explainPartners(s, found)
	var theirs []Repelled
	for i := range f.apart {
		r := &f.apart[i]
		if !r.tally.column.labelled.has(s.slot) {
			continue
		}
		if other := f.rivalAt(r, s); other != nil && r.own != nil {
			found = append(found, Repelled{r.own, other.Pod, false, r.tally.column.valueOf(s.slot)})
		} else if other != nil {
			theirs = f.appendRepulsions(theirs, other, s, r.held)
		}
	}
	for _, pod := range s.come {
		if pod.nominated { // its terms are not in the index
			theirs = f.appendRepulsions(theirs, pod, s, nil)
		}
	}
	slices.SortFunc(theirs, func(a, b Repelled) int {
		if order := byName(a.Other, b.Other); order != 0 {
			return order
		}
		return strings.Compare(a.String(), b.String())
	})
	for _, b := range theirs {
		found = append(found, b)
	}
	return found
}

func (f *podAffinityFilter) explainPartners(s *site, found []Blocker) []Blocker {
	if len(f.near) == 0 {
		return found
	}
	shift := s.shiftInCount(func(pod *podInfo) bool { return f.matches(f.partners, pod.Pod) })
	alone := f.founder
	for _, term := range f.near {
		occupied := len(term.tally.filled)
		if term.tally.column.labelled.has(s.slot) {
			before := term.tally.at(s.slot)
			occupied += int(min(before+shift, 1) - min(before, 1))
		}
		alone = alone && occupied == 0
	}
	for _, term := range f.near {
		if !term.tally.column.labelled.has(s.slot) || !alone && term.tally.at(s.slot)+shift <= 0 {
			found = append(found, NoPartner{term.PodAffinityTerm, s.node})
		}
	}
	return found
}

// rivalAt returns a pod in the site's domain that the term keeps this one from, or nil.
func (f *podAffinityFilter) rivalAt(r *repulsion, s *site) *podInfo {
	isRival := func(pod *podInfo) bool {
		if r.held != nil {
			return slices.Contains(pod.terms, r.held)
		}
		return f.matches(r.selector, pod.Pod)
	}
	if i := slices.IndexFunc(s.come, isRival); i >= 0 {
		return s.come[i]
	}
	left := r.tally.at(s.slot)
	for _, pod := range s.gone {
		if r.held != nil {
			// A pod may hold the same term twice.
			for _, term := range pod.terms {
				if term == r.held {
					left--
				}
			}
		} else if isRival(pod) {
			left--
		}
	}
	if left <= 0 {
		return nil
	}
	column := r.tally.column
	if r.firstIn == nil {
		r.firstIn = map[int32]*podInfo{}
		for _, count := range r.onNodes {
			if !column.labelled.has(count.slot) {
				continue
			}
			id := column.domainOf[count.slot]
			for _, pod := range f.nodes.bySlot[count.slot].pods {
				if first := r.firstIn[id]; (first == nil || byName(pod.Pod, first.Pod) < 0) && isRival(pod) {
					r.firstIn[id] = pod
				}
			}
		}
	}
	return r.firstIn[column.domainOf[s.slot]]
}

// appendRepulsions adds the other pod's required anti-affinity terms that keep
// this one from the site: the one that is held, or any if that is nil.
func (f *podAffinityFilter) appendRepulsions(found []Repelled, other *podInfo, s *site, held *heldTerm) []Repelled {
	i := -1
	forEachTerm(other.Pod, func(term *corev1.PodAffinityTerm, kind termKind, _ int32) {
		i++
		value, labelled := s.node.Labels[term.TopologyKey]
		if kind != requiredAntiAffinity || !labelled {
			return
		}
		if held != nil && other.terms[i] == held || held == nil && f.matches(f.selector(clauseOf(term, other.Pod)), f.pod) {
			found = append(found, Repelled{term, other.Pod, true, value})
		}
	})
	return found
}

// scorePodAffinity weighs the pod's preferences about placed pods, and theirs about it.
func scorePodAffinity(q *query, feasible nodeSet) []tier {
	var tiers []tier
	weigh := func(pods nodeCounts, topologyKey string, weight int32) {
		if len(pods) == 0 || weight == 0 {
			return
		}
		for _, group := range q.byCount(q.tally(pods, topologyKey)) {
			if tiers == nil {
				tiers = q.oneTier(feasible)
			}
			tiers = q.raise(tiers, group.nodes, group.score*float64(weight))
		}
	}
	hasPreferences := false
	forEachTerm(q.pod, func(term *corev1.PodAffinityTerm, kind termKind, weight int32) {
		if kind == preference {
			hasPreferences = true
			weigh(q.matched(q.selector(q.ownClause(term))), term.TopologyKey, weight)
		}
	})
	if !hasPreferences && q.profile.IgnorePlacedPodsPreferences {
		return nil
	}
	for _, term := range q.termsAboutPod() {
		if term.kind == requiredAffinity {
			weigh(term.holders, term.topologyKey, q.profile.HardPodAffinityWeight)
		} else {
			weigh(term.holders, term.topologyKey, term.weight)
		}
	}
	return rescored(tiers, func(score, lowest, highest int64) int64 {
		if highest == lowest {
			return 0
		}
		return int64(maxScore * (float64(score-lowest) / float64(highest-lowest)))
	})
}

func hintPodAffinity(pod *corev1.Pod) []QueueingHint {
	hints := []QueueingHint{repellerGone}
	for _, term := range slices.Concat(requiredAffinityTerms(pod), requiredAntiAffinityTerms(pod)) {
		hints = append(hints, hintForSelector(term.LabelSelector))
	}
	return hints
}
