package diagnose

import (
	"maps"
	"slices"
	"strings"

	"github.com/berth/berth/internal/base/fact"
	"github.com/berth/berth/internal/base/words"
	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/internal/cluster/wellknown"
	"github.com/berth/berth/internal/simulation/fleet"
)

// pooled is a prospect with its autoscaler.
type pooled struct {
	fleet.Prospect
	by string
}

func (r *outlookReader) clauses(p pooled) string {
	var clauses []string
	for _, o := range p.Obstacles {
		if clauses = append(clauses, o.Clause); r.Discreet && o.Discreet != "" {
			clauses[len(clauses)-1] = o.Discreet
		}
	}
	return strings.Join(clauses[:min(len(clauses), words.Sample)], "; and ")
}

func (r *outlookReader) tellWhyNot() {
	var pools []pooled
	for _, o := range r.models {
		if o.Idle != "" {
			r.note("%s adds no node for it, as %s.", o.By, o.Idle)
		}
		for _, p := range o.Prospects {
			if r.refusedBy == o.By {
				p.Unseen = ""
			}
			pools = append(pools, pooled{p, o.By})
		}
	}
	slices.SortStableFunc(pools, func(a, b pooled) int { return fleet.Nearer(a.Prospect, b.Prospect) })
	r.Status = NodeNotComing
	if at := slices.IndexFunc(pools, func(p pooled) bool { return p.Unseen != "" }); at >= 0 {
		r.tellUnknown(pools[at])
	}
	pools = slices.DeleteFunc(pools, func(p pooled) bool { return len(p.Obstacles) == 0 })
	for _, p := range pools {
		verdict := PoolVerdict{Name: p.Pool}
		for _, o := range p.Obstacles {
			verdict.Obstacles = append(verdict.Obstacles, PoolObstacle{o.Code, o.Data, o.Clause})
		}
		r.Pools = append(r.Pools, verdict)
	}
	// A pool of another processor is none to point at.
	pools = slices.DeleteFunc(pools, func(p pooled) bool { return p.Node != nil && stranger(r.Diagnosis, p.Node) != "" })
	if len(pools) == 0 || r.promising {
		return
	}
	nearest := pools[0]
	clause := poolName(nearest.by, nearest.Pool, true) + " launches no node for it, as " + r.clauses(nearest)
	meant := !slices.ContainsFunc(nearest.Obstacles, func(o fleet.Obstacle) bool { return o.Code == fleet.PoolTainted || o.Code == fleet.PoolUnlike })
	full := !slices.ContainsFunc(nearest.Obstacles, func(o fleet.Obstacle) bool { return o.Code != fleet.PoolAtLimit })
	onlyHope := len(r.groups) == 0 || r.groups[0].distance >= byChoice
	// Any other pool was never meant for the pod.
	if full || nearest.by == wellknown.Karpenter && (meant || len(nearest.Obstacles) == 1 && onlyHope) {
		r.cause = &Cause{Code: NodePoolMismatch, Clause: clause, Data: fact.Data{"nodePool": nearest.Pool}}
		if maps.Copy(r.cause.Data, nearest.Obstacles[0].Data); full {
			r.cause.Code = NodePoolAtLimit
		}
	} else if r.refusedBy == "" && (meant || onlyHope || r.isNews(nearest)) {
		r.note("%s.", words.Capital(clause))
	}
	for _, o := range nearest.Obstacles {
		if meant && o.Code == fleet.PoolTooSmall && o.Remedy != nil && o.Remedy.Patch == "" {
			r.note("A larger instance type in the NodePool's requirements would do.")
		}
	}
}

// isNews is for a pool that was not meant for the pod. It matters if only a taint is in the way, and the nearest nodes do not show that.
func (r *outlookReader) isNews(p pooled) bool {
	return len(p.Obstacles) == 1 && p.Obstacles[0].Code == fleet.PoolTainted && cluster.PoolOf(r.groups[0].nodes[0].Node).Name != p.Pool
}

func (r *outlookReader) tellUnknown(p pooled) {
	r.Status, r.DependsOn = NodeUnknown, p.Unseen
	if r.promising = p.Guessed; !p.Guessed {
		r.note("Whether %s adds a node for it depends on %s.", wellknown.WithinSentence(p.by), p.Unseen)
		return
	}
	r.Outlook.Verdict = " yet, and whether Karpenter launches one is not known"
	r.note("Its NodePool %s can launch a node with the pod's labels and taints. Whether that has an instance type that suits, Berth cannot see: list them with --instance-types.", p.Pool)
	if len(p.Obstacles) > 0 {
		r.note("%s.", words.Capital(r.clauses(p)))
	}
}
