package kube

import (
	"cmp"
	"maps"
	"time"
)

// MatchedRelease is the Kubernetes that Berth's answers are held against.
const MatchedRelease = "1.34.3"

const matchedMinor = 34

// Release is a Kubernetes release with its feature gates. The zero value is [MatchedRelease] with its defaults.
type Release struct {
	Minor int
	// Gates has the features that are not as the release has them by default.
	Gates map[Feature]bool
}

// Feature is something in which releases differ, under the name of its feature gate if it has one.
type Feature string

// The features.
const (
	DynamicResourceAllocation Feature = "DynamicResourceAllocation"
	// SpreadSelectorMerge has the API server merge a spread's matchLabelKeys into its selector.
	SpreadSelectorMerge Feature = "MatchLabelKeysInPodTopologySpreadSelectorMerge"
	// ComparisonOperators lets tolerations have the operators Gt and Lt.
	ComparisonOperators Feature = "TaintTolerationComparisonOperators"
	// LongerNodeGracePeriod has no gate.
	LongerNodeGracePeriod Feature = "LongerNodeGracePeriod"
	// JobHoldsPodsInBackoff is a fault that came with the gate JobManagedBy. Patch releases after 1.34.3 mend it.
	JobHoldsPodsInBackoff Feature = "JobHoldsPodsInBackoff"
)

// defaultFrom has the minor release from which each feature is on.
var defaultFrom = map[Feature]int{
	LongerNodeGracePeriod:     32,
	JobHoldsPodsInBackoff:     32,
	DynamicResourceAllocation: 34,
	SpreadSelectorMerge:       34,
}

// Has reports whether a feature is on.
func (r Release) Has(feature Feature) bool {
	if on, chosen := r.Gates[feature]; chosen {
		return on
	}
	from, everOn := defaultFrom[feature]
	return everOn && r.MinorOrMatched() >= from
}

// MinorOrMatched is the minor release that counts.
func (r Release) MinorOrMatched() int { return cmp.Or(r.Minor, matchedMinor) }

// With returns the release with a feature on, unless that was chosen either way.
func (r Release) With(feature Feature) Release {
	gates := map[Feature]bool{feature: true}
	maps.Copy(gates, r.Gates)
	return Release{r.Minor, gates}
}

// NodeGracePeriod is the default of kube-controller-manager's --node-monitor-grace-period.
func (r Release) NodeGracePeriod() time.Duration {
	if r.Has(LongerNodeGracePeriod) {
		return 50 * time.Second
	}
	return 40 * time.Second
}
