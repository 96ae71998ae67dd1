package engine

import (
	corev1 "k8s.io/api/core/v1"
)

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
