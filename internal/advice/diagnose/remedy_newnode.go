package diagnose

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth/berth/internal/base/fact"
	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/base/words"
	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/internal/cluster/store"
	"github.com/berth/berth/internal/cluster/wellknown"
	"github.com/berth/berth/internal/engine"
	"github.com/berth/berth/internal/simulation"
	"github.com/berth/berth/internal/simulation/fleet"
	"github.com/berth/berth/internal/simulation/karpenter"
)

// newNodePrefix starts the name of a node that a fix adds.
const newNodePrefix = "new-node-"

// addNode offers a healthy, empty node like the trial's, with the same DaemonSets on it.
func (t *trial) addNode() []Change {
	if t.fresh || t.unwanted || t.Only != nil || kube.Daemon(t.Pod) || wellknown.IsControlPlane(t.node) {
		return nil
	}
	like := t.node
	if karpenter.Owns(t.View, like) {
		return nil // the NodePool is tried in its own right
	}
	// The trial may have brought the node back, by a change that would then be dropped as needless.
	if zone, _ := DownZone(t.View, cmp.Or(store.Get[*corev1.Node](t.View, "", like.Name), like)); zone != "" {
		return nil
	}
	node := simulation.Healthy(like, t.View.ReadAt).DeepCopy()
	node.Name, node.Spec.Unschedulable, node.Annotations = newNodePrefix+"like-"+like.Name, false, nil
	for n := 2; t.engine.Node(node.Name) != nil; n++ {
		node.Name = newNodePrefix + strconv.Itoa(n) + "-like-" + like.Name
	}
	if _, labelled := node.Labels[corev1.LabelHostname]; labelled {
		node.Labels[corev1.LabelHostname] = node.Name
	}
	// A taint that has stuck to every node would stick to the next one too.
	node.Spec.Taints = slices.DeleteFunc(node.Spec.Taints, func(taint corev1.Taint) bool {
		about := wellknown.AboutTaint(taint.Key)
		return about.Transient() && (about.Class != wellknown.Starting || !t.everywhere(untolerated{&taint}))
	})
	summary := func(likes []string) string {
		count, pools := "a node", []string{}
		if len(likes) > 1 {
			count = strconv.Itoa(len(likes)) + " nodes"
		}
		for _, name := range likes {
			if pool := cluster.PoolOf(t.engine.Node(name)); pool.Label != "" {
				pools = append(pools, shortLabel(pool.Label, pool.Name))
			}
		}
		text := "add " + count + " like " + words.Some(words.Unique(slices.Clone(likes)), words.Sample)
		if len(pools) > 0 {
			text += " (" + words.And(words.Unique(pools)) + ")"
		}
		return text
	}
	var effects []string
	for _, pool := range OutlookOf(t.Diagnosis).Pools {
		if full := len(pool.Obstacles) == 1 && pool.Obstacles[0].Code == fleet.PoolAtLimit; full && strings.HasPrefix(pool.Name+" ", cluster.PoolOf(like).Name+" ") {
			effects = []string{"Raise the limit on the node group " + pool.Name + ", and the autoscaler does that."}
		}
	}
	return []Change{{Code: "AddNode", Data: fact.Data{"like": like.Name}, Effects: effects, Summary: summary([]string{like.Name}), ForNodes: summary,
		Cost: CostCapacity, Manual: true, Adds: node.Name, Like: like.Name, Cluster: func(e *Draft) {
			e.Set(node)
			for _, slice := range cluster.SlicesFor(cluster.SlicesOn(t.View, like.Name), node.Name) {
				e.Engine.Set(slice) // in a simulation, its drivers see to that
			}
			for _, pod := range e.PodsOn(like.Name) {
				if kube.Daemon(pod) {
					daemon := *pod
					daemon.Name, daemon.Spec.NodeName = pod.Name+"-"+node.Name, node.Name
					e.Engine.Set(&daemon) // in a simulation, its DaemonSet sees to that
				}
			}
		}}}
}

func (t *trial) labelNewNode(key, value string) []Change {
	// A node of one pool cannot pass for another's.
	if pool := cluster.PoolOf(t.node); t.launched || pool.Managed && pool.Label == key {
		return nil
	}
	return []Change{{
		Code: "LabelNewNode", Subject: key, Data: fact.Data{"value": value},
		Summary: words.Label(key, value), Qualifies: true, Cost: costNewNodeLabel, Cluster: setLabel(t.node.Name, key, value),
	}}
}

func (t *trial) enlargeNewNode(o shortage) []Change {
	// No machine has more than about this.
	largest := map[corev1.ResourceName]int64{corev1.ResourceCPU: 448_000, corev1.ResourceMemory: 24 << 40}[o.Resource]
	size := o.Allocatable + o.Needed - o.Free
	if t.launched || largest > 0 && size > largest {
		return nil
	}
	if o.Resource == corev1.ResourceCPU && size > 2000 {
		size = (size + 999) / 1000 * 1000
	}
	return []Change{{
		Code: "SizeNewNode", Subject: string(o.Resource), Data: fact.Data{"allocatable": engine.InBaseUnits(o.Resource, size)},
		Summary: fmt.Sprintf("at least %s %s allocatable", o.amount(size), o.name()), Qualifies: true,
		Cost: costNewNodeSize, Cluster: editNode(t.node.Name, func(n *corev1.Node) { allot(n, o.Resource, size) }),
	}}
}

func allot(node *corev1.Node, name corev1.ResourceName, amount int64) {
	if node.Status.Allocatable == nil {
		node.Status.Allocatable = corev1.ResourceList{}
	}
	node.Status.Allocatable[name] = engine.Quantity(name, amount)
}
