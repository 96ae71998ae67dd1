package diagnose

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth/berth/internal/base/fact"
	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/base/words"
	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/internal/cluster/store"
	"github.com/berth/berth/internal/simulation"
)

const doNotTolerate = "Do not tolerate the taint: the node is not fit for pods while it has it."

// await is the fix for a start-up taint, which only its owner should remove. That works on every node alike.
func (o untolerated) await(t *trial, remover string) []Change {
	if t.fresh {
		return nil
	}
	return []Change{{
		Code: "RepairNode", Subject: o.Key, Summary: fmt.Sprintf("get %s working, so that it removes the taint %s", remover, o.Key), Cost: CostPlain, Manual: true,
		Effects: []string{doNotTolerate}, Inspect: kube.Kubectl("", "describe", "node", t.node.Name),
		Cluster: func(e *Draft) {
			for _, node := range e.Nodes() {
				if slices.ContainsFunc(node.Spec.Taints, o.is) {
					o.lifted(node.Name)(e)
				}
			}
		},
	}}
}

// AwaitZone is the change that has a whole zone come back.
const AwaitZone fact.Code = "AwaitZone"

// repair makes a sick node well. Nobody repairs one node of a zone that is down.
func (o untolerated) repair(t *trial) []Change {
	if t.fresh {
		return nil
	}
	heal := func(nodes ...string) func(*Draft) {
		return func(e *Draft) {
			for _, name := range nodes {
				editNode(name, func(n *corev1.Node) {
					n.Status, n.Spec.Taints = simulation.Healthy(n, t.View.ReadAt).Status, slices.DeleteFunc(n.Spec.Taints, o.is)
				})(e)
			}
		}
	}
	if zone, nodes := DownZone(t.View, t.node); zone != "" {
		cost := costAwaitZone
		if StandingOf(t.View, t.Owner.Workload).Ready > 0 {
			cost = costSitOutZone
		}
		return []Change{{
			Code: AwaitZone, Subject: zone, Summary: "wait for " + zone + " to come back", Cost: cost, Manual: true, Cluster: heal(nodes...),
			Effects: []string{"All its nodes are down."},
		}}
	}
	return []Change{t.onNode(Change{
		Code: "RepairNode", Subject: o.Key, Cost: costRepairNode, Manual: true, Cluster: heal(t.node.Name),
		Effects: []string{doNotTolerate}, Inspect: kube.Kubectl("", "describe", "node", t.node.Name),
	}, "repair ", "")}
}

// DownZone returns a node's zone with all its nodes by name, if they are several and none of them answers.
func DownZone(view *cluster.View, node *corev1.Node) (zone string, nodes []string) {
	if zone = node.Labels[corev1.LabelTopologyZone]; zone == "" || simulation.Alive(node) {
		return "", nil
	}
	if nodes = cluster.Remembered(view, deadZone(zone), func() (nodes []string) {
		for other := range store.Each[*corev1.Node](view) {
			if other.Labels[corev1.LabelTopologyZone] == zone {
				if nodes = append(nodes, other.Name); simulation.Alive(other) {
					return nil
				}
			}
		}
		return slices.Sorted(slices.Values(nodes))
	}); len(nodes) < 2 {
		return "", nil
	}
	return zone, nodes
}

type deadZone string

// Zone is the kind of the [Cause.Root] of all that follows from the loss of a zone.
const Zone kube.Kind = "Zone"

// ForSickNode returns the change that makes a pod's node well, and the one that adds a node like it.
func ForSickNode(view *cluster.View, pod *corev1.Pod, node *corev1.Node) (repair, add []Change) {
	t := &trial{Diagnosis: Pod(view, Subject{Pod: cluster.AsIfNew(pod)}), pod: pod, node: node}
	return untolerated{&corev1.Taint{Key: corev1.TaintNodeUnreachable}}.repair(t), t.addNode()
}

// OutOfService frees the pods and the disks of dead nodes.
func OutOfService(nodes []string) Change {
	return Change{
		Code: "TaintOutOfService", Subject: corev1.TaintNodeOutOfService, Data: fact.Data{"nodes": nodes}, Cost: CostPlain,
		Summary:  "once " + words.Some(nodes, words.Sample) + words.Agree(len(nodes), " is surely off, take it", " are surely off, take them") + " out of service",
		Commands: []kube.Command{slices.Concat(kube.Command{"taint", "nodes"}, nodes, kube.Command{corev1.TaintNodeOutOfService + "=nodeshutdown:NoExecute"})},
		Effects:  []string{"On a node that still runs, that can corrupt a disk. Remove the taint if the node comes back."},
	}
}
