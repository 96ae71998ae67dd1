package engine

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// SpreadDomain is one of the domains that a hard spread constraint counts.
type SpreadDomain struct {
	Value string
	Pods  int32
	Nodes []string
}

// BarredDomains returns the domains that a hard spread constraint counts although taints keep the pod off all their nodes.
func (e *Engine) BarredDomains(pod *corev1.Pod, constraint *corev1.TopologySpreadConstraint) (values []string) {
	q, s := e.countedSpread(pod, constraint)
	if s == nil || s.counted.within(q.toleratedNodes()) {
		return nil
	}
	open := q.copyOf(s.counted)
	open.intersect(q.toleratedNodes())
	for _, d := range s.tally.column.domains {
		if d.nodes.intersects(s.counted) && !d.nodes.intersects(open) {
			values = append(values, d.value)
		}
	}
	slices.Sort(values)
	return values
}

func (e *Engine) countedSpread(pod *corev1.Pod, constraint *corev1.TopologySpreadConstraint) (*query, *spread) {
	q := e.newQuery(pod)
	spreads, labelled := q.spreads(corev1.DoNotSchedule)
	at := slices.IndexFunc(spreads, func(s spread) bool { return s.TopologyKey == constraint.TopologyKey })
	if at < 0 {
		return q, nil
	}
	q.count(&spreads[at], labelled)
	return q, &spreads[at]
}

// SpreadDomains returns the domains behind a [TooSkewed] blocker of this pod, by value.
func (e *Engine) SpreadDomains(pod *corev1.Pod, constraint *corev1.TopologySpreadConstraint) []SpreadDomain {
	_, s := e.countedSpread(pod, constraint)
	if s == nil {
		return nil
	}
	var domains []SpreadDomain
	for id, d := range s.tally.column.domains {
		domain := SpreadDomain{Value: d.value, Pods: s.tally.counts[id]}
		for _, slot := range d.nodes.members {
			if s.counted.has(slot) {
				domain.Nodes = append(domain.Nodes, e.nodes.bySlot[slot].name)
			}
		}
		if slices.Sort(domain.Nodes); len(domain.Nodes) > 0 {
			domains = append(domains, domain)
		}
	}
	slices.SortFunc(domains, func(a, b SpreadDomain) int { return strings.Compare(a.Value, b.Value) })
	return domains
}
