package controllers

import (
	"cmp"
	"math"
	"slices"

	"github.com/berth/berth/internal/cluster/workload"
)

func (d *deployments) roll(r *rollout) {
	if r.latest == nil && !d.createLatest(r) {
		return
	}
	replicas := workload.Replicas(r.Deployment)
	surge, unavailable := workload.RollingLimits(r.Deployment)
	if grown := min(replicas, r.latest.wanted+max(0, replicas+surge-r.wanted())); grown != r.latest.wanted {
		d.resize(r, r.latest, grown)
		return
	}
	// Old pods that are not available go first, and others only while enough stay available.
	least := replicas - unavailable
	spare := r.wanted() - least - (r.latest.wanted - r.latest.available)
	if spare <= 0 {
		return
	}
	for _, g := range r.old() {
		cut := max(0, min(spare, g.wanted-g.available))
		d.resize(r, g, g.wanted-cut)
		spare -= cut
	}
	spare = r.available() - least
	for _, g := range r.old() {
		cut := max(0, min(spare, g.wanted))
		d.resize(r, g, g.wanted-cut)
		spare -= cut
	}
}

func (d *deployments) recreate(r *rollout) {
	var left int32
	for _, g := range r.old() {
		left += g.running
		d.resize(r, g, 0)
	}
	if left == 0 && (r.latest != nil || d.createLatest(r)) {
		d.resize(r, r.latest, workload.Replicas(r.Deployment))
	}
}

// rescale follows a change of replicas. In the midst of a rollout, each ReplicaSet gets its share.
func (d *deployments) rescale(r *rollout, mostBefore int32) {
	replicas := workload.Replicas(r.Deployment)
	inUse := slices.DeleteFunc(slices.Clone(r.sets), func(g *generation) bool { return g.wanted == 0 })
	if len(inUse) == 1 {
		d.resize(r, inUse[0], replicas)
	}
	if len(inUse) <= 1 || mostBefore == 0 {
		return
	}
	surge, _ := workload.RollingLimits(r.Deployment)
	slices.SortStableFunc(inUse, func(a, b *generation) int { return cmp.Compare(a.wanted, b.wanted) })
	left := replicas + surge
	for i, g := range inUse {
		share := left // the largest takes what rounding leaves
		if i < len(inUse)-1 {
			share = min(left, int32(math.Round(float64(g.wanted)*float64(replicas+surge)/float64(mostBefore))))
		}
		d.resize(r, g, share)
		left -= share
	}
}
