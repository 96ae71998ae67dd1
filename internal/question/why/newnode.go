package why

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth/berth/internal/base/words"
	"github.com/berth/berth/internal/cluster/wellknown"
	"github.com/berth/berth/internal/engine"
)

// NewNodePrefix starts the name of a node that a fix adds.
const NewNodePrefix = "new-node-"

// addNode offers a healthy, empty node like the trial's, with the same DaemonSets on it.
func (t *trial) addNode() []change {
	if t.fresh || t.unwanted || t.only != nil || t.owner.Kind == "DaemonSet" || wellknown.IsControlPlane(t.node) {
		return nil
	}
	like := t.node
	if like.Labels[wellknown.KarpenterPool] != "" && len(t.pools()) > 0 {
		return nil // the NodePool is tried in its own right
	}
	node := like.DeepCopy()
	node.Name, node.Spec.Unschedulable = NewNodePrefix+"like-"+like.Name, false
	if _, labelled := node.Labels[corev1.LabelHostname]; labelled {
		node.Labels[corev1.LabelHostname] = node.Name
	}
	// A taint that has stuck to every node would stick to the next one too.
	node.Spec.Taints = slices.DeleteFunc(node.Spec.Taints, func(taint corev1.Taint) bool {
		about := wellknown.AboutTaint(taint.Key)
		return about.Transient() && (about.Class != wellknown.Starting || !t.everywhere(untolerated{&taint}))
	})
	summary := "add a node like " + like.Name
	if key, value, _ := wellknown.Pool(like); key != "" {
		summary += " (" + shortLabel(key, value) + ")"
	}
	return []change{{kind: "add node", summary: summary, cost: costForeign, manual: true, adds: node.Name, cluster: func(e *engine.Engine) {
		e.Set(node)
		for _, pod := range e.PodsOn(like.Name) {
			if owner := metav1.GetControllerOfNoCopy(pod); owner != nil && owner.Kind == "DaemonSet" {
				daemon := *pod
				daemon.Name, daemon.Spec.NodeName = pod.Name+"-"+node.Name, node.Name
				e.Set(&daemon)
			}
		}
	}}}
}

func (t *trial) labelNewNode(key, value string) []change {
	if t.launched {
		return nil
	}
	return []change{{
		kind: "new label " + key, summary: words.Label(key, value), qualifies: true, cost: 0.1, cluster: setLabel(t.node.Name, key, value),
	}}
}

func (t *trial) enlargeNewNode(o shortage) []change {
	if t.launched {
		return nil
	}
	size := o.Allocatable + o.Needed - o.Free
	if o.Resource == corev1.ResourceCPU && size > 2000 {
		size = (size + 999) / 1000 * 1000
	}
	return []change{{
		kind: "new size " + string(o.Resource), summary: fmt.Sprintf("at least %s %s allocatable", o.amount(size), o.Resource), qualifies: true,
		cost: 0.5, cluster: editNode(t.node.Name, func(n *corev1.Node) { allot(n, o.Resource, size) }),
	}}
}

func allot(node *corev1.Node, name corev1.ResourceName, amount int64) {
	if node.Status.Allocatable == nil {
		node.Status.Allocatable = corev1.ResourceList{}
	}
	node.Status.Allocatable[name] = engine.Quantity(name, amount)
}
