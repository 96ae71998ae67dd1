package engine

import (
	"fmt"
	"math"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/berth/berth/internal/base/fact"
)

const unmatchedSpread = "node(s) didn't match pod topology spread constraints"

// NoTopologyLabel says that the node lacks the label that a spread constraint goes by.
type NoTopologyLabel struct {
	Constraint *corev1.TopologySpreadConstraint
}

func (NoTopologyLabel) Rule() string      { return PodTopologySpread }
func (NoTopologyLabel) Code() fact.Code   { return "TopologyLabelMissing" }
func (b NoTopologyLabel) Data() fact.Data { return fact.Data{"topologyKey": b.Constraint.TopologyKey} }
func (NoTopologyLabel) upstream() reason {
	return reason{text: unmatchedSpread + " (missing required label)"}
}

func (b NoTopologyLabel) String() string {
	return "topology spread needs the node label " + b.Constraint.TopologyKey
}

// TooSkewed says that the node's domain would get too far ahead of the emptiest one.
type TooSkewed struct {
	Constraint *corev1.TopologySpreadConstraint
	Domain     string
	// Count is what the domain would hold, with this pod if it matches. Fewest is the count to measure from.
	Count, Fewest int32
}

func (TooSkewed) Rule() string     { return PodTopologySpread }
func (TooSkewed) Code() fact.Code  { return "MaxSkewExceeded" }
func (TooSkewed) upstream() reason { return reason{unmatchedSpread, true} }
func (b TooSkewed) String() string {
	return fmt.Sprintf("topology spread: %s=%s would have %d against %d in the emptiest, and maxSkew is %d",
		b.Constraint.TopologyKey, b.Domain, b.Count, b.Fewest, b.Constraint.MaxSkew)
}

func (b TooSkewed) Data() fact.Data {
	return fact.Data{"topologyKey": b.Constraint.TopologyKey, "domain": b.Domain, "pods": b.Count, "fewest": b.Fewest, "maxSkew": b.Constraint.MaxSkew}
}

// spread is one constraint, with its pods counted by domain.
type spread struct {
	*corev1.TopologySpreadConstraint
	selector *podSelector
	// counted is the nodes whose pods and domains count.
	counted nodeSet
	onNodes nodeCounts
	tally   *domainCounts
}

// spreads returns the pod's hard or soft constraints, not counted yet, and the nodes that have all their labels.
func (q *query) spreads(when corev1.UnsatisfiableConstraintAction) (spreads []spread, labelled nodeSet) {
	constraints, byDefault := q.pod.Spec.TopologySpreadConstraints, false
	if len(constraints) == 0 {
		constraints, byDefault = q.profile.DefaultSpread, true
	}
	for i := range constraints {
		c := &constraints[i]
		if c.WhenUnsatisfiable != when {
			continue
		}
		s := spread{TopologySpreadConstraint: c}
		switch {
		case byDefault && len(spreads) > 0:
			s.selector = spreads[0].selector
		case byDefault:
			siblings := q.owners.siblings(q.pod)
			if siblings == nil {
				return nil, nil
			}
			s.selector = q.selector(clauseSource{labels: siblings, home: q.pod.Namespace})
		default:
			s.selector = q.spreadSelector(q.pod, c)
		}
		// An empty selector matches the arriving pod, but kube-scheduler counts no placed pod for it.
		if !s.selector.clauses[0].labels.Empty() {
			s.onNodes = q.matched(s.selector)
		}
		s.tally = q.domainCounts(q.nodes.column(c.TopologyKey))
		if labelled == nil {
			labelled = q.allNodes()
		}
		labelled.intersect(s.tally.column.labelled)
		spreads = append(spreads, s)
	}
	return spreads, labelled
}

func (e *Engine) spreadSelector(pod *corev1.Pod, c *corev1.TopologySpreadConstraint) *podSelector {
	selector := c.LabelSelector
	for _, key := range c.MatchLabelKeys {
		if value, labelled := pod.Labels[key]; labelled && selector != nil {
			selector = narrowed(selector, map[string]string{key: value})
		}
	}
	return e.selector(clauseSource{labels: selector, home: pod.Namespace})
}

// count tallies the pods on those of the nodes that the constraint's policies include.
func (q *query) count(s *spread, nodes nodeSet) {
	s.counted = q.copyOf(nodes)
	if ptr.Deref(s.NodeAffinityPolicy, corev1.NodeInclusionPolicyHonor) == corev1.NodeInclusionPolicyHonor {
		s.counted.intersect(q.selectedNodes())
	}
	if ptr.Deref(s.NodeTaintsPolicy, corev1.NodeInclusionPolicyIgnore) == corev1.NodeInclusionPolicyHonor {
		s.counted.intersect(q.toleratedNodes())
	}
	for _, count := range s.onNodes {
		if s.counted.has(count.slot) {
			s.tally.add(count.slot, count.staying)
		}
	}
}

type spreadFilter struct {
	*query
	limits   []skewLimit
	labelled nodeSet
}

type skewLimit struct {
	spread
	self int32 // 1 if the pod matches the selector
	// The two lowest counts among the domains are enough to know the lowest after one of them has changed.
	fewest, nextFewest int32
	tooFewDomains      bool
}

func filterSpread(q *query) filter {
	spreads, labelled := q.spreads(corev1.DoNotSchedule)
	if len(spreads) == 0 {
		return nil
	}
	f := &spreadFilter{query: q, labelled: labelled, limits: make([]skewLimit, len(spreads))}
	for i := range spreads {
		l := &f.limits[i]
		*l = skewLimit{spread: spreads[i], fewest: math.MaxInt32, nextFewest: math.MaxInt32}
		q.count(&l.spread, labelled)
		if q.matches(l.selector, q.pod) {
			l.self = 1
		}
		domains := l.tally.column.domainsAmong(l.counted)
		l.tooFewDomains = domains < int(ptr.Deref(l.MinDomains, 1))
		note := func(count int32) {
			l.fewest, l.nextFewest = min(l.fewest, count), min(l.nextFewest, max(l.fewest, count))
		}
		for range min(domains-len(l.tally.filled), 2) {
			note(0)
		}
		for _, id := range l.tally.filled {
			note(l.tally.counts[id])
		}
	}
	return f
}

// floor returns the count that skew is measured from, once a domain with count has shifted.
func (l *skewLimit) floor(count, shift int32) int32 {
	switch {
	case l.tooFewDomains:
		return 0
	case shift != 0 && count == l.fewest:
		return min(count+shift, l.nextFewest)
	case shift != 0:
		return min(count+shift, l.fewest)
	}
	return l.fewest
}

func (l *skewLimit) exceeded(count, floor int32) bool { return count+l.self-floor > max(l.MaxSkew, 1) }

func (f *spreadFilter) narrow(nodes nodeSet) {
	nodes.intersect(f.labelled)
	for i := range f.limits {
		f.limits[i].removeSkewed(nodes)
	}
}

func (l *skewLimit) removeSkewed(nodes nodeSet) {
	floor := l.floor(0, 0)
	for _, id := range l.tally.filled {
		if l.exceeded(l.tally.counts[id], floor) {
			l.tally.column.domains[id].nodes.removeFrom(nodes)
		}
	}
}

func (f *spreadFilter) explain(s *site, found []Blocker) []Blocker {
	for i := range f.limits {
		l := &f.limits[i]
		if !l.tally.column.labelled.has(s.slot) {
			found = append(found, NoTopologyLabel{l.TopologySpreadConstraint})
			continue
		}
		var shift int32
		if l.counted.has(s.slot) {
			// kube-scheduler subtracts a terminating victim here although it never counted it.
			shift = s.shiftInCount(func(pod *podInfo) bool { return f.matches(l.selector, pod.Pod) })
		}
		count := l.tally.at(s.slot)
		if floor := l.floor(count, shift); l.exceeded(count+shift, floor) {
			found = append(found, TooSkewed{l.TopologySpreadConstraint, l.tally.column.valueOf(s.slot), count + shift + l.self, floor})
		}
	}
	return found
}

func (f *spreadFilter) countReasons(refused nodeSet, reasons reasonCounts) bool {
	left := f.copyOf(refused)
	for i := range f.limits {
		l, unlabelled := &f.limits[i], f.copyOf(left)
		unlabelled.subtract(l.tally.column.labelled)
		refused.subtract(unlabelled)
		left.subtract(unlabelled)
		reasons.addAll(NoTopologyLabel{}, unlabelled)
		l.removeSkewed(left)
	}
	reasons.add(unmatchedSpread, refused.count())
	return true
}

func hintSpread(pod *corev1.Pod) (hints []QueueingHint) {
	if len(pod.Spec.TopologySpreadConstraints) == 0 { // a profile's default constraints refused it
		return []QueueingHint{anyPodMoved, nodeTainted}
	}
	for _, constraint := range pod.Spec.TopologySpreadConstraints {
		hints = append(hints, hintForSelector(constraint.LabelSelector))
		if policy := constraint.NodeTaintsPolicy; policy != nil && *policy == corev1.NodeInclusionPolicyHonor {
			hints = append(hints, nodeTainted)
		}
	}
	return hints
}
