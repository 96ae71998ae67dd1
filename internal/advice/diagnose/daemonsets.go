package diagnose

import (
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/internal/cluster/wellknown"
	"github.com/berth/berth/internal/cluster/workload"
	"github.com/berth/berth/internal/engine"
)

// KeptFrom lists what keeps a DaemonSet's controller from making a pod for a node. It looks before admission does.
func KeptFrom(set *appsv1.DaemonSet, node *corev1.Node) []engine.Blocker {
	return engine.DaemonBlockers(&workload.DaemonPod(set, "", "").Spec, node)
}

// Coverage finds the nodes for which a DaemonSet makes a pod, which are the feasible ones, and why not for the others.
func Coverage(view *cluster.View, set *appsv1.DaemonSet, owner *Owner) *Diagnosis {
	return Pod(view, Subject{Pod: workload.DaemonPod(set, set.Name, ""), Owner: owner, byDaemonSet: true})
}

// ToleratePools lets a DaemonSet onto the nodes that only a pool's taints keep it from. Nodes that its selector leaves
// out, the control plane and nodes in trouble are missed on purpose.
func ToleratePools(d *Diagnosis) (changes []Change) {
	for _, g := range d.groups {
		if slices.ContainsFunc(g.obstacles, func(all []obstacle) bool {
			taint, isTaint := all[0].(untolerated)
			return !isTaint || wellknown.AboutTaint(taint.Key).Class >= wellknown.Reserved
		}) {
			continue
		}
		for _, all := range g.obstacles {
			c := all[0].(untolerated).tolerate(&trial{Diagnosis: d, pod: d.Pod, node: g.nodes[0].Node})
			if c.Effects = nil; !slices.ContainsFunc(changes, c.SameAdvice) {
				changes = append(changes, c)
			}
		}
	}
	if len(changes) > 0 {
		changes[0].Effects = []string{"Leave out any pool that it is not meant for."}
	}
	return changes
}
