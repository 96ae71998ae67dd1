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
	founder   bool
	apart     []ownRepulsion
	repelling []heldRepulsions
}

type nearTerm struct {
	*corev1.PodAffinityTerm
	tally *domainCounts
}

// ownRepulsion is one of the pod's required anti-affinity terms.
type ownRepulsion struct {
	*corev1.PodAffinityTerm
	selector *podSelector
	onNodes  nodeCounts
	tally    *domainCounts
	// firstIn names a pod for each domain. It is worked out for the first blocker.
	firstIn map[int32]*podInfo
}

// heldRepulsions is all required anti-affinity terms of placed pods against this one that go by one topology key.
type heldRepulsions struct {
	tally *domainCounts
	// inDomain is worked out for the first blocker.
	inDomain map[int32][]termHolders
}

// termHolders is the pods of one domain that hold a term, and the first of them by name.
type termHolders struct {
	term  *heldTerm
	count int32
	first *podInfo
}

func filterPodAffinity(q *query) filter {
	var near []nearTerm
	var apart []ownRepulsion
	var repelling []heldRepulsions
	var clauses []clauseSource
	forEachTerm(q.pod, func(term *corev1.PodAffinityTerm, kind termKind, _ int32) {
		switch kind {
		case requiredAffinity:
			near, clauses = append(near, nearTerm{PodAffinityTerm: term}), append(clauses, q.ownClause(term))
		case requiredAntiAffinity:
			s := q.selector(q.ownClause(term))
			apart = append(apart, ownRepulsion{PodAffinityTerm: term, selector: s, onNodes: q.matched(s), tally: q.tally(q.matched(s), term.TopologyKey)})
		}
	})
	for _, term := range q.termsAboutPod() {
		if term.kind != requiredAntiAffinity {
			continue
		}
		at := slices.IndexFunc(repelling, func(r heldRepulsions) bool { return r.tally.column.key == term.topologyKey })
		if at < 0 {
			at, repelling = len(repelling), append(repelling, heldRepulsions{tally: q.tally(nil, term.topologyKey)})
		}
		for _, count := range term.holders {
			repelling[at].tally.add(count.slot, count.all)
		}
	}
	repelling = slices.DeleteFunc(repelling, func(r heldRepulsions) bool { return len(r.tally.filled) == 0 })
	if len(near)+len(apart)+len(repelling) == 0 {
		return nil // like kube-scheduler, this also overlooks the terms of nominated pods
	}
	f := &podAffinityFilter{query: q, near: near, apart: apart, repelling: repelling}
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
		r.tally.removeFilledFrom(nodes)
	}
	for _, r := range f.repelling {
		r.tally.removeFilledFrom(nodes)
	}
}

func (f *podAffinityFilter) explain(s *site, found []Blocker) []Blocker {
	found = f.explainPartners(s, found)
	for i := range f.apart {
		if r := &f.apart[i]; r.tally.column.labelled.has(s.slot) {
			if other := f.rivalAt(r, s); other != nil {
				found = append(found, Repelled{r.PodAffinityTerm, other.Pod, false, r.tally.column.valueOf(s.slot)})
			}
		}
	}
	var theirs []Repelled
	for i := range f.repelling {
		for _, holders := range f.holdersAround(&f.repelling[i], s.slot) {
			if other := holders.at(s); other != nil {
				theirs = f.appendRepulsions(theirs, other, s, holders.term)
			}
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
func (f *podAffinityFilter) rivalAt(r *ownRepulsion, s *site) *podInfo {
	isRival := func(pod *podInfo) bool { return f.matches(r.selector, pod.Pod) }
	if i := slices.IndexFunc(s.come, isRival); i >= 0 {
		return s.come[i]
	}
	left := r.tally.at(s.slot)
	for _, pod := range s.gone {
		if isRival(pod) {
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

// holdersAround returns the terms that are held in a node's domain.
func (f *podAffinityFilter) holdersAround(r *heldRepulsions, slot int32) []termHolders {
	column := r.tally.column
	if !column.labelled.has(slot) || r.tally.at(slot) == 0 {
		return nil
	}
	if r.inDomain == nil {
		r.inDomain = make(map[int32][]termHolders, len(r.tally.filled))
		for _, term := range f.termsAboutPod() {
			for _, count := range term.holders {
				if term.kind != requiredAntiAffinity || term.topologyKey != column.key || !column.labelled.has(count.slot) {
					continue
				}
				all := r.inDomain[column.domainOf[count.slot]]
				if len(all) == 0 || all[len(all)-1].term != term {
					all = append(all, termHolders{term: term})
					r.inDomain[column.domainOf[count.slot]] = all
				}
				all[len(all)-1].add(f.nodes.bySlot[count.slot], count.all)
			}
		}
	}
	return r.inDomain[column.domainOf[slot]]
}

func (t *termHolders) add(h *nodeInfo, count int32) {
	t.count += count
	for _, pod := range h.pods {
		if t.heldBy(pod) && (t.first == nil || byName(pod.Pod, t.first.Pod) < 0) {
			t.first = pod
		}
	}
}

func (t *termHolders) heldBy(pod *podInfo) bool { return slices.Contains(pod.terms, t.term) }

// at returns one that is left with the site as it is, or nil.
func (t *termHolders) at(s *site) *podInfo {
	if i := slices.IndexFunc(s.come, t.heldBy); i >= 0 {
		return s.come[i]
	}
	left := t.count
	for _, pod := range s.gone {
		for _, term := range pod.terms { // a pod may hold the same term twice
			if term == t.term {
				left--
			}
		}
	}
	if left <= 0 {
		return nil
	}
	return t.first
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

func hintPodAffinity(pod *corev1.Pod) []QueueingHint {
	hints := []QueueingHint{repellerGone}
	for _, term := range slices.Concat(requiredAffinityTerms(pod), requiredAntiAffinityTerms(pod)) {
		hints = append(hints, hintForSelector(term.LabelSelector))
	}
	return hints
}
