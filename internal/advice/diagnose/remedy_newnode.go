package diagnose

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth/berth/internal/base/fact"
	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/base/words"
	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/internal/cluster/wellknown"
	"github.com/berth/berth/internal/engine"
)

// newNodePrefix starts the name of a node that a fix adds.
const newNodePrefix = "new-node-"

// addNode offers a healthy, empty node like the trial's, with the same DaemonSets on it.
func (t *trial) addNode() []Change {
	if t.fresh || t.unwanted || t.Only != nil || kube.Daemon(t.Pod) || wellknown.IsControlPlane(t.node) {
		return nil
	}
	like := t.node
	if like.Labels[wellknown.KarpenterPool] != "" && len(nodePools(t.Diagnosis)) > 0 {
		return nil // the NodePool is tried in its own right
	}
	node := like.DeepCopy()
	node.Name, node.Spec.Unschedulable = newNodePrefix+"like-"+like.Name, false
	if _, labelled := node.Labels[corev1.LabelHostname]; labelled {
		node.Labels[corev1.LabelHostname] = node.Name
	}
	// A taint that has stuck to every node would stick to the next one too.
	node.Spec.Taints = slices.DeleteFunc(node.Spec.Taints, func(taint corev1.Taint) bool {
		about := wellknown.AboutTaint(taint.Key)
		return about.Transient() && (about.Class != wellknown.Starting || !t.everywhere(untolerated{&taint}))
	})
	summary := "add a node like " + like.Name
	if pool := cluster.PoolOf(like); pool.Label != "" {
		summary += " (" + shortLabel(pool.Label, pool.Name) + ")"
	}
	return []Change{{Code: "AddNode", Data: fact.Data{"like": like.Name},
		Summary: summary, Cost: costForeign, Manual: true, Adds: node.Name, Cluster: func(e *engine.Engine) {
			e.Set(node)
			for _, pod := range e.PodsOn(like.Name) {
				if kube.Daemon(pod) {
					daemon := *pod
					daemon.Name, daemon.Spec.NodeName = pod.Name+"-"+node.Name, node.Name
					e.Set(&daemon)
				}
			}
		}}}
}

func (t *trial) labelNewNode(key, value string) []Change {
	if t.launched {
		return nil
	}
	return []Change{{
		Code: "LabelNewNode", Subject: key, Data: fact.Data{"value": value},
		Summary: words.Label(key, value), Qualifies: true, Cost: costNewNodeLabel, Cluster: setLabel(t.node.Name, key, value),
	}}
}

func (t *trial) enlargeNewNode(o shortage) []Change {
	if t.launched {
		return nil
	}
	size := o.Allocatable + o.Needed - o.Free
	if o.Resource == corev1.ResourceCPU && size > 2000 {
		size = (size + 999) / 1000 * 1000
	}
	return []Change{{
		Code: "SizeNewNode", Subject: string(o.Resource), Data: fact.Data{"allocatable": engine.InBaseUnits(o.Resource, size)},
		Summary: fmt.Sprintf("at least %s %s allocatable", o.amount(size), o.Resource), Qualifies: true,
		Cost: costNewNodeSize, Cluster: editNode(t.node.Name, func(n *corev1.Node) { allot(n, o.Resource, size) }),
	}}
}

func allot(node *corev1.Node, name corev1.ResourceName, amount int64) {
	if node.Status.Allocatable == nil {
		node.Status.Allocatable = corev1.ResourceList{}
	}
	node.Status.Allocatable[name] = engine.Quantity(name, amount)
}
