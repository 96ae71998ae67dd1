package engine

import (
	"math/bits"

	corev1 "k8s.io/api/core/v1"
)

// load is how full a node is, in percent: enough to estimate both resource
// scores with no division. The estimate only rules nodes out; the winner is
// always scored exactly.
type load struct {
	// perCPU and perMemory are the percent that one unit takes. They are zero if the node lacks either.
	perCPU, perMemory       float32
	scoredCPU, scoredMemory float32
	cpu, memory             float32
}

func (r *resourceIndex) loadOf(slot int32) load {
	cpu, freeCPU := r.cpu.at(slot)
	memory, freeMemory := r.memory.at(slot)
	if cpu <= 0 || memory <= 0 {
		return load{}
	}
	perCPU, perMemory := 100/float64(cpu), 100/float64(memory)
	return load{
		perCPU: float32(perCPU), perMemory: float32(perMemory),
		scoredCPU: float32(float64(r.scored[slot].cpu) * perCPU), scoredMemory: float32(float64(r.scored[slot].memory) * perMemory),
		cpu: float32(float64(cpu-freeCPU) * perCPU), memory: float32(float64(memory-freeMemory) * perMemory),
	}
}

// slack exceeds any float32 rounding error below 100, so an estimate is never too low.
const slack = 1e-3

// estimator gives an upper bound on the sum of the two resource scores. It is
// usable where both weigh just CPU and memory, equally and linearly.
type estimator struct {
	usable bool
	// A resource's fit score is origin + slope × percent used.
	origin, slope             float32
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
			(s.balancedWeight == 0 || isCPUAndMemory(s.balanced)),
		origin: maxScore + slack, slope: -1,
		scoredCPU: float32(q.scored.cpu), scoredMemory: float32(q.scored.memory),
		cpu: float32(q.requests.cpu), memory: float32(q.requests.memory),
		fitWeight: s.fitWeight, balancedWeight: s.balancedWeight,
	}
	if q.profile.Strategy == MostAllocated {
		e.origin, e.slope = slack, 1
	}
	return e
}

// contenders returns the nodes of one word that might score above toBeat, or as much with a rank below rankToBeat.
func (e *estimator) contenders(loads *[64]load, word uint64, toBeat int64, ranks []int32, rankToBeat int32) uint64 {
	if !e.usable {
		return word
	}
	var kept uint64
	for ; word != 0; word &= word - 1 {
		bit := bits.TrailingZeros64(word) & 63
		l := &loads[bit]
		scoredCPU, scoredMemory := l.scoredCPU+e.scoredCPU*l.perCPU, l.scoredMemory+e.scoredMemory*l.perMemory
		cpu, memory := l.cpu+e.cpu*l.perCPU, l.memory+e.memory*l.perMemory
		if scoredCPU > 100 {
			scoredCPU = 100
		}
		if scoredMemory > 100 {
			scoredMemory = 100
		}
		if cpu > 100 {
			cpu = 100
		}
		if memory > 100 {
			memory = 100
		}
		fit := (int64(e.origin+e.slope*scoredCPU) + int64(e.origin+e.slope*scoredMemory)) >> 1
		gap := (cpu - memory) / 2
		balanced := min(int64(maxScore+slack-gap), int64(maxScore+slack+gap))
		bound := e.fitWeight*fit + e.balancedWeight*balanced
		if bound > toBeat || bound == toBeat && ranks[bit] < rankToBeat || l.perCPU == 0 {
			kept |= 1 << bit
		}
	}
	return kept
}
