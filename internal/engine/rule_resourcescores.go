package engine

import (
	"math"

	corev1 "k8s.io/api/core/v1"
)

// resourceScorer gives the two scores that differ from node to node:
// NodeResourcesFit, by how full the node would be, and
// NodeResourcesBalancedAllocation, by how evenly. A weight of zero turns one off.
type resourceScorer struct {
	*query
	fit, balanced             []scoredResource
	fitWeight, balancedWeight int64
	estimate                  estimator
}

type scoredResource struct {
	name            corev1.ResourceName
	column          *resourceColumn
	request, weight int64
}

func (q *query) resourceScorer() resourceScorer {
	s := resourceScorer{query: q, fitWeight: q.profile.fitWeight}
	parts := q.scratch.scoredResources[:0]
	include := func(name corev1.ResourceName, request, weight int64) {
		if request > 0 || !isScalar(name) { // a GPU counts only for pods that want one
			parts = append(parts, scoredResource{name, q.resources.column(name), request, weight})
		}
	}
	padded := q.requests
	padded.cpuAndMemory = q.scored
	for _, r := range q.profile.FitResources {
		include(r.Name, padded.get(r.Name), r.Weight)
	}
	fitParts := len(parts)
	for _, name := range q.profile.BalancedResources {
		include(name, q.requests.get(name), 1)
		if q.requests.get(name) > 0 || !q.ways.balanceNeedsRequests {
			s.balancedWeight = q.profile.balancedWeight
		}
	}
	s.fit, s.balanced, q.scratch.scoredResources = parts[:fitParts], parts[fitParts:], parts
	s.estimate = q.estimator(&s)
	return s
}

// score returns both scores, weighted.
func (s *resourceScorer) score(slot int32) (fit, balanced int64) {
	return s.fitWeight * s.fitScore(slot), s.balancedWeight * s.balancedScore(slot)
}

func (s *resourceScorer) highest() int64 { return maxScore * (s.fitWeight + s.balancedWeight) }

// atMost is the estimate of their sum, or where there is none the sum itself.
func (s *resourceScorer) atMost(slot int32) int64 {
	if s.estimate.usable && !s.resources.unestimated.has(slot) {
		return min(max(s.estimate.bound(&s.resources.loads[slot]), 0), s.highest())
	}
	fit, balanced := s.score(slot)
	return fit + balanced
}

func (s *resourceScorer) fitScore(slot int32) int64 {
	var sum, weights int64
	for i := range s.fit {
		r := &s.fit[i]
		allocatable, free := r.column.at(slot)
		if allocatable == 0 {
			continue
		}
		used := allocatable - free
		switch r.column {
		case &s.resources.cpu:
			used = s.resources.scored[slot].cpu
		case &s.resources.memory:
			used = s.resources.scored[slot].memory
		}
		used = min(used+r.request, allocatable)
		var score int64
		switch s.profile.Strategy {
		case MostAllocated:
			score = used * maxScore / allocatable
		case RequestedToCapacityRatio:
			if score = alongShape(s.profile.Shape, used*maxScore/allocatable); score == 0 {
				continue
			}
		default:
			score = (allocatable - used) * maxScore / allocatable
		}
		sum, weights = sum+score*r.weight, weights+r.weight
	}
	switch {
	case weights == 0:
		return 0
	case s.profile.Strategy == RequestedToCapacityRatio:
		return int64(math.Round(float64(sum) / float64(weights)))
	}
	return sum / weights
}

// alongShape interpolates between the points of a shape.
func alongShape(shape []ShapePoint, utilization int64) int64 {
	const scale = maxScore / 10
	var before ShapePoint
	for i, point := range shape {
		if utilization <= point.Utilization {
			if i == 0 {
				return scale * point.Score
			}
			rise := scale * (point.Score - before.Score)
			return scale*before.Score + rise*(utilization-before.Utilization)/(point.Utilization-before.Utilization)
		}
		before = point
	}
	return scale * before.Score
}

func (s *resourceScorer) balancedScore(slot int32) int64 {
	if s.ways.relativeBalance {
		return changeInBalance(s.balance(slot, 1), s.balance(slot, 0))
	}
	return s.balance(slot, 1)
}

func changeInBalance(with, without int64) int64 { return maxScore/2 + (maxScore/2+with-without)/2 }

// balance falls with the standard deviation of the shares that are in use with so many more of the pod. The
// order of the floating-point steps decides the last digit, so it is kube-scheduler's.
func (s *resourceScorer) balance(slot int32, pods int64) int64 {
	var room [4]float64
	shares, sum := room[:0], 0.0
	for i := range s.balanced {
		r := &s.balanced[i]
		if allocatable, free := r.column.at(slot); allocatable != 0 {
			share := min(float64(allocatable-free+pods*r.request)/float64(allocatable), 1)
			shares, sum = append(shares, share), sum+share
		}
	}
	deviation := 0.0
	if len(shares) == 2 {
		deviation = math.Abs((shares[0] - shares[1]) / 2)
	} else if n := float64(len(shares)); n > 2 {
		for _, share := range shares {
			deviation += float64((share - sum/n) * (share - sum/n))
		}
		deviation = math.Sqrt(deviation / n)
	}
	return int64((1 - deviation) * maxScore)
}
