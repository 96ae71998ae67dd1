package engine

import (
	"math"
	"math/bits"

	corev1 "k8s.io/api/core/v1"
)

// load is how full a node is, in percent: enough to estimate both resource
// scores with no division. The estimate only rules nodes out; the winner is
// always scored exactly.
type load struct {
	// perCPU and perMemory are the percent that one unit takes.
	perCPU, perMemory       float32
	scoredCPU, scoredMemory float32
	// gap is half of what the share of CPU in use exceeds that of memory by.
	gap float32
}

// noteLoad leaves a node that lacks a resource, or is overfull, to be scored exactly.
func (r *resourceIndex) noteLoad(slot int32) {
	r.loads, r.unestimated = grown(r.loads, len(r.cpu.free)), grown(r.unestimated, len(r.cpu.spans))
	cpu, freeCPU := r.cpu.at(slot)
	memory, freeMemory := r.memory.at(slot)
	if cpu <= 0 || memory <= 0 || freeCPU < 0 || freeMemory < 0 {
		r.unestimated.add(slot)
		return
	}
	r.unestimated.remove(slot)
	perCPU, perMemory := 100/float64(cpu), 100/float64(memory)
	r.loads[slot] = load{
		perCPU: float32(perCPU), perMemory: float32(perMemory),
		scoredCPU: float32(float64(r.scored[slot].cpu) * perCPU), scoredMemory: float32(float64(r.scored[slot].memory) * perMemory),
		gap: float32((float64(cpu-freeCPU)*perCPU - float64(memory-freeMemory)*perMemory) / 2),
	}
}

// slack exceeds any float32 rounding error below 100, so an estimate is never too low.
const slack = 1e-3

// maxEstimatedWeight keeps a score within the half of a word that it shares with a rank.
const maxEstimatedWeight = 1 << 20

// estimator gives an upper bound on the sum of the two resource scores. It is
// usable where both weigh just CPU and memory, equally and linearly, and no feasible node is overfilled.
type estimator struct {
	usable, relativeBalance bool
	// A resource's fit score is origin + slope × percent used.
	origin, slope float32
	// The pod's requests come multiplied by the slope, and halved, as they enter the sums.
	scoredCPU, scoredMemory   float32
	cpu, memory               float32
	fitWeight, balancedWeight int64
}

func (q *query) estimator(s *resourceScorer) estimator {
	isCPUAndMemory := func(parts []scoredResource) bool {
		return len(parts) == 2 && parts[0].weight == parts[1].weight && parts[0].weight > 0 &&
			parts[0].name == corev1.ResourceCPU && parts[1].name == corev1.ResourceMemory
	}
	e := estimator{
		usable: (s.fitWeight == 0 || isCPUAndMemory(s.fit) && q.profile.Strategy != RequestedToCapacityRatio) &&
			(s.balancedWeight == 0 || isCPUAndMemory(s.balanced) && q.profile.checksRoom) && s.fitWeight+s.balancedWeight < maxEstimatedWeight,
		relativeBalance: q.ways.relativeBalance, origin: maxScore + slack, slope: -1,
		cpu: float32(q.requests.cpu) / 2, memory: float32(q.requests.memory) / 2,
		fitWeight: s.fitWeight, balancedWeight: s.balancedWeight,
	}
	if q.profile.Strategy == MostAllocated {
		e.origin, e.slope = slack, 1
	}
	e.scoredCPU, e.scoredMemory = e.slope*float32(q.scored.cpu), e.slope*float32(q.scored.memory)
	return e
}

// contenders returns the nodes of one word that might score above toBeat, or as much with a rank below rankToBeat.
// This is the engine's innermost loop, and has no branch that depends on a node.
func (e *estimator) contenders(loads *[64]load, ranks *[64]int32, word uint64, toBeat int64, rankToBeat int32) uint64 {
	var kept uint64
	bar := toBeat<<32 - int64(rankToBeat)
	if e.relativeBalance {
		return e.relativeContenders(loads, ranks, word, bar)
	}
	for ; word != 0; word &= word - 1 {
		bit := bits.TrailingZeros64(word) & 63
		l := &loads[bit]
		bound := e.fitWeight*e.fit(l) + e.balancedWeight*e.balanced(l)
		kept |= uint64(bar-(bound<<32-int64(ranks[bit]))) >> 63 << bit
	}
	return kept
}

// relativeContenders is for the releases that score the change in balance. As a branch in the loop above, it slows that by half.
func (e *estimator) relativeContenders(loads *[64]load, ranks *[64]int32, word uint64, bar int64) (kept uint64) {
	for ; word != 0; word &= word - 1 {
		bit := bits.TrailingZeros64(word) & 63
		bound := e.bound(&loads[bit])
		kept |= uint64(bar-(bound<<32-int64(ranks[bit]))) >> 63 << bit
	}
	return kept
}

func (e *estimator) bound(l *load) int64 {
	balanced := e.balanced(l)
	if e.relativeBalance {
		balanced = changeInBalance(balanced, int64(maxScore-slack-magnitude(l.gap)))
	}
	return e.fitWeight*e.fit(l) + e.balancedWeight*balanced
}

func (e *estimator) fit(l *load) int64 {
	cpuScore := int64(e.origin + e.slope*l.scoredCPU + e.scoredCPU*l.perCPU)
	memoryScore := int64(e.origin + e.slope*l.scoredMemory + e.scoredMemory*l.perMemory)
	return (min(max(cpuScore, 0), maxScore) + min(max(memoryScore, 0), maxScore)) >> 1
}

func (e *estimator) balanced(l *load) int64 {
	return int64(maxScore + slack - magnitude(l.gap+e.cpu*l.perCPU-e.memory*l.perMemory))
}

// magnitude clears the sign bit, which is far cheaper than max.
func magnitude(x float32) float32 { return math.Float32frombits(math.Float32bits(x) &^ (1 << 31)) }
