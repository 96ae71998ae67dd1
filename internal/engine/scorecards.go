package engine

import (
	"encoding/binary"
	"math/bits"
	"slices"
)

// scorecard has the nodes in tiers by the most that their resource scores can be for one size of pod. Replicas, and
// workloads of the usual sizes, then look only at the best nodes and at those that have changed since the last of them.
type scorecard struct {
	size cardKey
	// tiers is indexed by the score, and tierOf by slot. A stale node may stand in the wrong tier, or in none.
	tiers  []cardTier
	tierOf []uint16
	stale  nodeSet
}

type cardKey struct {
	profile  *profile
	requests string
}

type cardTier struct {
	nodes   nodeSet
	members int
}

type scorecards struct {
	bySize map[cardKey]*scorecard
	// oldestFirst has the same cards.
	oldestFirst []*scorecard
	// asked counts the pods of each size that has no card.
	asked map[cardKey]int
	key   []byte
}

const (
	// A new card costs about as much as so many searches without one.
	podsForCard = 6
	// Every change to a node is noted on every card.
	maxCards      = 64
	maxSizesAsked = 1024
	maxCardScore  = 10 * maxScore
)

func (x *scorecards) outdate(slot int32) {
	for _, card := range x.oldestFirst {
		card.stale = card.stale.grownWith(slot)
	}
}

// card returns one that is right for the feasible nodes, or nil if pods of this size are rare.
func (s *resourceScorer) card(feasible nodeSet) *scorecard {
	x := &s.resources.cards
	if s.highest() > maxCardScore {
		return nil
	}
	x.key = x.key[:0]
	for _, parts := range [...][]scoredResource{s.fit, s.balanced} {
		for i := range parts {
			x.key = binary.AppendVarint(append(x.key, parts[i].name...), parts[i].request)
		}
	}
	card := x.bySize[cardKey{s.profile, string(x.key)}]
	if card == nil {
		if card = x.earn(cardKey{s.profile, string(x.key)}); card == nil {
			return nil
		}
		card.stale, card.tiers = slices.Clone(s.nodes.all), make([]cardTier, s.highest()+1)
	}
	card.tierOf = grown(card.tierOf, len(s.nodes.bySlot))
	for i, stale := range card.stale {
		card.stale[i] &^= feasible[i]
		for word := stale & feasible[i]; word != 0; word &= word - 1 {
			slot := int32(i<<6 + bits.TrailingZeros64(word))
			card.move(slot, uint16(s.atMost(slot)))
		}
	}
	return card
}

// earn counts a pod of a size, and returns an empty card once there have been enough.
func (x *scorecards) earn(size cardKey) *scorecard {
	if x.asked == nil {
		x.asked, x.bySize = map[cardKey]int{}, map[cardKey]*scorecard{}
	} else if len(x.asked) == maxSizesAsked {
		clear(x.asked)
	}
	if x.asked[size]++; x.asked[size] < podsForCard {
		return nil
	}
	delete(x.asked, size)
	if len(x.oldestFirst) == maxCards {
		delete(x.bySize, x.oldestFirst[0].size)
		x.oldestFirst = slices.Delete(x.oldestFirst, 0, 1)
	}
	card := &scorecard{size: size}
	x.bySize[size], x.oldestFirst = card, append(x.oldestFirst, card)
	return card
}

func (c *scorecard) move(slot int32, score uint16) {
	if from := &c.tiers[c.tierOf[slot]]; from.nodes.has(slot) {
		from.nodes.remove(slot)
		from.members--
	}
	to := &c.tiers[score]
	if len(to.nodes) < len(c.stale) {
		to.nodes = grown(to.nodes, len(c.stale))
	}
	to.nodes.add(slot)
	to.members, c.tierOf[slot] = to.members+1, score
}
