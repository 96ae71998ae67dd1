package plan

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/cluster/store"
	"github.com/berth/berth/internal/simulation/controllers"
)

func (r *run) nodeAlive(name string) bool {
	return !r.removedNodes[name] && alive(store.Get[*corev1.Node](r, "", name))
}

func (r *run) nodeChanged(before, after *corev1.Node) {
	name := cmp.Or(after, before).Name
	r.nodes.touch(name)
	note := func(kind EventType, reason string) { r.note(Event{Type: kind, Node: name, Reason: reason}) }
	wasAlive := !r.removedNodes[name] && alive(before)
	if r.removedNodes[name] = after == nil; wasAlive != r.nodeAlive(name) {
		r.powerChanged(name, !wasAlive)
	}
	if before == nil {
		note(NodeAdded, "")
		return
	}
	if r.changedNodes[name] == nil {
		r.changedNodes[name] = before
	}
	if after == nil {
		note(NodeRemoved, "")
		return
	}
	if failure := after.Annotations[controllers.FailureAnnotation]; failure != "" && failure != before.Annotations[controllers.FailureAnnotation] {
		note(NodeFailed, failure)
	} else if failure == "" && (before.Annotations[controllers.FailureAnnotation] != "" || !kube.NodeReady(before) && kube.NodeReady(after)) {
		note(NodeRecovered, "")
	}
	if kube.NodeReady(before) && !kube.NodeReady(after) {
		note(NodeNotReady, "")
	}
	if r.cause.text == joining {
		return
	}
	if !before.Spec.Unschedulable && after.Spec.Unschedulable {
		note(Cordoned, "")
	} else if before.Spec.Unschedulable && !after.Spec.Unschedulable {
		note(Uncordoned, "")
	}
	for _, taint := range taintsBeyond(before, after) {
		note(Untainted, taint.ToString())
	}
	for _, taint := range taintsBeyond(after, before) {
		note(Tainted, taint.ToString())
	}
}

// powerChanged counts a node's pods out when it dies, which is before Kubernetes notices, and in again when it is back.
func (r *run) powerChanged(node string, on bool) {
	for _, pod := range store.PodsOn(r, node) {
		if !kube.Ready(pod) {
			continue
		}
		if t := r.trackOf(pod); on {
			r.countReady(t, +1)
		} else {
			r.countReady(t, -1)
			t.struck = true
		}
	}
}

// taintsBeyond leaves out the taint that merely mirrors a cordon.
func taintsBeyond(node, other *corev1.Node) []corev1.Taint {
	return slices.DeleteFunc(kube.TaintsOnlyOn(node, other), func(taint corev1.Taint) bool { return taint.Key == corev1.TaintNodeUnschedulable })
}
