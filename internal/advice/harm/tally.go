package harm

import (
	"cmp"
	"slices"

	"github.com/berth/berth/internal/base/fact"
	"github.com/berth/berth/internal/base/words"
)

// Harm counts the bad news of a run.
type Harm struct {
	// StayDown, GoDown and StayShort count workloads, each under the first that applies.
	StayDown  int `json:"stayDown"`
	GoDown    int `json:"goDown"`
	StayShort int `json:"stayShort"`
	// DownSeconds is the longest that a workload is down which comes back.
	DownSeconds float64           `json:"downSeconds"`
	Pending     int               `json:"pending"`
	Findings    map[fact.Code]int `json:"findings,omitempty"`
	// Skewed counts the spreads that no longer hold. That is no bad news, but a way without it is the better one.
	Skewed int `json:"skewed,omitempty"`
}

func harmOf(workloads []Workload, findings []Finding, pending []Pending) (h Harm) {
	for _, w := range workloads {
		switch {
		case !w.BadNews:
		case w.StaysDown:
			h.StayDown++
		case w.goesDown():
			h.GoDown++
			h.DownSeconds = max(h.DownSeconds, w.DownSeconds)
		default:
			h.StayShort++
		}
	}
	for _, f := range findings {
		if f.Type == SpreadSkewed && !f.Anyway {
			h.Skewed++
		}
		if f.BadNews {
			if h.Findings == nil {
				h.Findings = map[fact.Code]int{}
			}
			h.Findings[f.Type]++
		}
	}
	for _, w := range pending {
		if !w.Anyway {
			h.Pending++
		}
	}
	return h
}

// None reports whether there is no bad news.
func (h Harm) None() bool { return h.StayDown+h.GoDown+h.StayShort+h.Pending+len(h.Findings) == 0 }

// Compare puts the lesser harm first. What lasts counts for more than what passes.
func (h Harm) Compare(other Harm) int {
	ranks := func(h Harm) []int {
		lasting := h.Findings[EvictionLoop] + h.Findings[StuckRollout] + h.Findings[JobFailed] + h.Findings[PodLost]
		return []int{
			h.Findings[ControlPlaneLost], h.StayDown, lasting, h.GoDown, h.StayShort, h.Findings[BlockedDrain] + h.Findings[BlockedStep], h.Pending,
			h.Findings[BudgetBroken], int(h.DownSeconds), h.Findings[NotPlaceable] + h.Findings[DaemonSetMisses], h.Skewed,
		}
	}
	return slices.Compare(ranks(h), ranks(other))
}

// String lists the harm in words, or says that there is none.
func (h Harm) String() string {
	var parts []string
	add := func(n int, noun, one, many string) {
		if n > 0 {
			parts = append(parts, words.Count(n, noun)+" "+words.Agree(n, one, many))
		}
	}
	if h.Findings[ControlPlaneLost] > 0 {
		parts = append(parts, "the control plane goes down")
	}
	if h.Findings[BlockedDrain] > 0 {
		parts = append(parts, "the drain is blocked")
	} else if h.Findings[BlockedStep] > 0 {
		parts = append(parts, "a step is blocked")
	}
	add(h.StayDown, "workload", "stays down", "stay down")
	add(h.GoDown, "workload", "is down for "+words.Span(h.DownSeconds), "are down for up to "+words.Span(h.DownSeconds))
	add(h.StayShort, "workload", "stays short of replicas", "stay short of replicas")
	add(h.Findings[EvictionLoop], "workload", "is in an eviction loop", "are in eviction loops")
	add(h.Findings[StuckRollout], "rollout", "is stuck", "are stuck")
	add(h.Findings[JobFailed], "Job", "fails", "fail")
	add(h.Findings[PodLost], "pod", "is lost for good", "are lost for good")
	add(h.Pending, "pod", "is left Pending", "are left Pending")
	add(h.Findings[BudgetBroken], "budget", "is broken", "are broken")
	if h.Findings[DataLost] > 0 {
		parts = append(parts, "local data is lost")
	}
	add(h.Findings[NotPlaceable], "workload", "could not be placed again", "could not be placed again")
	add(h.Findings[DaemonSetMisses], "DaemonSet", "misses nodes", "miss nodes")
	if len(parts) == 0 && !h.None() {
		parts = append(parts, "pods are not replaced")
	}
	return cmp.Or(words.And(parts), "no harm")
}
