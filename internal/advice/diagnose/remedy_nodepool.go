package diagnose

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/internal/cluster/autoscaling"
	"github.com/berth/berth/internal/cluster/wellknown"
	"github.com/berth/berth/internal/engine"
	"github.com/berth/berth/internal/simulation/fleet"
	"github.com/berth/berth/internal/simulation/karpenter"
)

// nodePools says how near each NodePool comes to serving the pod.
func nodePools(d *Diagnosis) (prospects []fleet.Prospect) {
	if !karpenter.Present(d.View) || d.Only != nil || kube.Daemon(d.Pod) {
		return nil
	}
	models, _ := modelled(d)
	for _, o := range models {
		if o.By == wellknown.Karpenter {
			prospects = o.Prospects
		}
		// Only a pod that is about to be changed in another way gets here with a node coming.
		if c := o.Coming; o.By == wellknown.Karpenter && c != nil && !c.Asked && OutlookOf(d).Status == NodeComing {
			prospects = []fleet.Prospect{{Pool: c.Pool, Node: c.Node}}
		}
	}
	return slices.DeleteFunc(slices.Clone(prospects), func(p fleet.Prospect) bool { return p.Node != nil && stranger(d, p.Node) != "" })
}

func poolChange(pool string, remedy *fleet.Remedy) Change {
	c := Change{Code: remedy.Code, Subject: pool, Summary: remedy.Summary, Cost: CostCapacity, Manual: remedy.Patch == ""}
	if !c.Manual {
		c.Commands = []kube.Command{kube.Kubectl("", "patch", "nodepool", pool, "--type="+remedy.PatchType, "-p", remedy.Patch)}
		c.Edits = []Edit{{Object: kube.Key{Kind: kube.NodePool, Name: pool}}}
	}
	return c
}

// Launches returns a change for each NodePool, by which that adds the node that suits the pod best.
func Launches(d *Diagnosis) (changes []Change) {
	for _, p := range nodePools(d) {
		if p.Node == nil {
			continue
		}
		launch := Change{Code: "LaunchNode", Subject: p.Pool, Summary: "Karpenter launches a node for it from its NodePool " + p.Pool, Cost: CostSlip}
		if at := slices.IndexFunc(p.Obstacles, func(o fleet.Obstacle) bool { return o.Code == fleet.PoolAtLimit }); at >= 0 {
			launch = poolChange(p.Pool, p.Obstacles[at].Remedy)
		}
		// The simulation launches a node of a known type by itself, and has to be given any other.
		if launch.Adds, launch.Launched, launch.Assumed = p.Node.Name, true, p.Guessed && len(launch.Commands) == 0; p.Guessed {
			launch.Effects = []string{"This assumes that one of the pool's instance types is large enough."}
		}
		launch.Cluster = func(e *Draft) {
			e.Set(p.Node)
			fleet.Imagine(e.Engine, p.Node, p.Daemons)
		}
		changes = append(changes, launch)
	}
	return changes
}

// Widenings returns, for each NodePool whose requirements are all that is in the way, the changes to those.
func Widenings(d *Diagnosis) (sets [][]Change) {
	for _, p := range nodePools(d) {
		var changes []Change
		for _, o := range p.Obstacles {
			if o.Remedy != nil && o.Remedy.Patch != "" {
				changes = append(changes, poolChange(p.Pool, o.Remedy))
			}
		}
		if len(changes) == len(p.Obstacles) && slices.ContainsFunc(changes, func(c Change) bool { return c.Code == fleet.WidenNodePool }) {
			changes[0].Effects = []string{"Karpenter may then launch such nodes for any pod that does not rule them out."}
			sets = append(sets, changes)
		}
	}
	return sets
}

type readPools struct{}

func poolsOf(view *cluster.View) []*autoscaling.NodePool {
	return cluster.Remembered(view, readPools{}, func() (pools []*autoscaling.NodePool) {
		for obj := range view.List(kube.NodePool, "") {
			pools = append(pools, autoscaling.ReadNodePool(obj))
		}
		return pools
	})
}

// poolCouldMatch reports whether a NodePool could launch a node that meets a requirement as it is written.
func poolCouldMatch(d *Diagnosis, r engine.Requirement) bool {
	return r.Operator == corev1.NodeSelectorOpIn && karpenter.Present(d.View) &&
		slices.ContainsFunc(poolsOf(d.View), func(pool *autoscaling.NodePool) bool { return karpenter.CouldLabel(d.View, pool, r) })
}

// aboutTaint also knows the start-up taints that NodePools name.
func aboutTaint(d *Diagnosis, taint *corev1.Taint) wellknown.Taint {
	about := wellknown.AboutTaint(taint.Key)
	if about.Class == wellknown.Custom && d.View.Count(kube.NodePool) > 0 && slices.ContainsFunc(poolsOf(d.View), func(pool *autoscaling.NodePool) bool { return pool.Starting(*taint) }) {
		return wellknown.Taint{Class: wellknown.Starting, Means: "the node is new and still being prepared: it is a start-up taint of its NodePool", Remover: "the agent that prepares it", When: "once it is done"}
	}
	return about
}
