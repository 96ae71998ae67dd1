package engine

import (
	"math"

	corev1 "k8s.io/api/core/v1"
)

// scoreSpread favours the domains with the fewest of the pod's kind. A pod
// weighs more the more domains there are to choose from.
func scoreSpread(q *query, feasible nodeSet) []tier {
	spreads, labelled := q.spreads(corev1.ScheduleAnyway)
	if len(spreads) == 0 {
		return nil
	}
	if len(q.pod.Spec.TopologySpreadConstraints) == 0 && q.profile.SystemSpread {
		labelled = q.allNodes()
	}
	scored, ignored := q.copyOf(feasible), q.copyOf(feasible)
	scored.intersect(labelled)
	ignored.subtract(labelled)
	if scored.empty() {
		return q.oneTier(feasible)
	}

	tiers := q.oneTier(scored)
	for i := range spreads {
		s := &spreads[i]
		groups, domains := q.spreadGroups(s, labelled, scored)
		weight, allowance := math.Log(float64(domains+2)), float64(s.MaxSkew-1)
		// A node without the label gets nothing from this constraint.
		column := q.copyOf(s.tally.column.labelled)
		empty := q.copyOf(column)
		for _, group := range groups {
			group.nodes.intersect(column)
			empty.subtract(group.nodes)
			// The conversion keeps the compiler from fusing the two operations, which would round differently.
			tiers = q.raise(tiers, group.nodes, float64(group.score*weight)+allowance)
		}
		tiers = q.raise(tiers, empty, allowance)
	}
	for i := range tiers {
		tiers[i].score = math.Round(tiers[i].score)
	}
	tiers = rescored(tiers, func(score, lowest, highest int64) int64 {
		if highest == 0 {
			return maxScore
		}
		return maxScore * (highest + lowest - score) / highest
	})
	if !ignored.empty() {
		tiers = append(tiers, tier{0, ignored})
	}
	return tiers
}

// spreadGroups groups nodes by the matching pods in their domain, leaving out those
// with none, and says how many domains the scored nodes span.
func (q *query) spreadGroups(s *spread, labelled, scored nodeSet) (groups []tier, domains int) {
	if s.TopologyKey == corev1.LabelHostname {
		// Each node is its own domain here, whatever its label says.
		groups = q.scratch.tiers.take(8)[:0]
		for _, count := range s.onNodes {
			if count.staying > 0 && scored.has(count.slot) {
				var nodes nodeSet
				groups, nodes = q.tierFor(groups, float64(count.staying))
				nodes.add(count.slot)
			}
		}
		return groups, scored.count()
	}
	q.count(s, labelled)
	column := s.tally.column
	domains = column.domainsAmong(scored)
	// kube-scheduler takes a missing label for an empty one: such nodes form a domain together.
	blank := column.nodesWith("")
	if !scored.within(column.labelled) && !blank.intersects(scored) {
		domains++
	}
	if len(blank.members) > 0 {
		for _, count := range s.onNodes {
			if s.counted.has(count.slot) && !column.labelled.has(count.slot) {
				s.tally.add(blank.members[0], count.staying)
			}
		}
	}
	return q.byCount(s.tally), domains
}
