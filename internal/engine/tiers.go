package engine

import (
	"cmp"
	"slices"
)

// maxScore is the best that one rule can give, before its weight.
const maxScore = 100

// tier is a set of nodes with the same score. Most rules give thousands of
// nodes a handful of different scores, so they work on sets, not on nodes.
// Scores are whole numbers, but for topology spread's before rounding.
type tier struct {
	score float64
	nodes nodeSet
}

// oneTier starts every node at zero.
func (q *query) oneTier(nodes nodeSet) []tier {
	return append(q.scratch.tiers.take(8)[:0], tier{0, q.copyOf(nodes)})
}

// tierFor returns the nodes of the tier with this score, which it adds if need be.
func (q *query) tierFor(tiers []tier, score float64) ([]tier, nodeSet) {
	for _, t := range tiers {
		if t.score == score {
			return tiers, t.nodes
		}
	}
	nodes := q.noNodes()
	return append(tiers, tier{score, nodes}), nodes
}

// raise adds to the score of some nodes, splitting the tiers that they share with others.
func (q *query) raise(tiers []tier, nodes nodeSet, by float64) []tier {
	if by == 0 {
		return tiers
	}
	for i := range tiers { // not over those that are added meanwhile
		switch t := &tiers[i]; {
		case !t.nodes.intersects(nodes):
		case t.nodes.within(nodes):
			t.score += by
		default:
			raised := nodeSet(q.scratch.words.take(len(nodes)))
			raised.setIntersection(t.nodes, nodes)
			t.nodes.subtract(nodes)
			tiers = append(tiers, tier{t.score + by, raised})
		}
	}
	if len(tiers) > 8 {
		return merged(tiers)
	}
	return tiers
}

// merged joins tiers of equal score, and sorts them with the best first.
func merged(tiers []tier) []tier {
	slices.SortFunc(tiers, func(a, b tier) int { return cmp.Compare(b.score, a.score) })
	kept := tiers[:0]
	for _, t := range tiers {
		if last := len(kept) - 1; last >= 0 && kept[last].score == t.score {
			kept[last].nodes.union(t.nodes)
		} else {
			kept = append(kept, t)
		}
	}
	return kept
}

// rescored maps each tier's score, given the lowest and the highest of them.
func rescored(tiers []tier, normalise func(score, lowest, highest int64) int64) []tier {
	if len(tiers) == 0 {
		return tiers
	}
	lowest, highest := tiers[0].score, tiers[0].score
	for _, t := range tiers[1:] {
		lowest, highest = min(lowest, t.score), max(highest, t.score)
	}
	for i, t := range tiers {
		tiers[i].score = float64(normalise(int64(t.score), int64(lowest), int64(highest)))
	}
	return tiers
}

// shareOfHighest scales scores so that the highest is maxScore.
func shareOfHighest(score, _, highest int64) int64 {
	if highest == 0 {
		return 0
	}
	return maxScore * score / highest
}

// ruleScores is one rule's weighted scores for the feasible nodes, best first.
type ruleScores struct {
	name  string
	tiers []tier
}

// scoreByRule asks every rule but the two that score resources.
func (q *query) scoreByRule(feasible nodeSet, scores []ruleScores) []ruleScores {
	for _, r := range q.profile.scorers {
		if tiers := merged(r.score(q, feasible)); len(tiers) > 0 {
			for i := range tiers {
				tiers[i].score *= float64(r.weight)
			}
			scores = append(scores, ruleScores{r.name, tiers})
		}
	}
	return scores
}
