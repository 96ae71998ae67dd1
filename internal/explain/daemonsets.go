package explain

import (
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/berth/berth/internal/engine"
	"github.com/berth/berth/internal/words"
	"github.com/berth/berth/internal/workload"
)

// daemonPod is the pod by which a DaemonSet's controller chooses nodes. It looks before admission does.
func (x *Explainer) daemonPod(set *appsv1.DaemonSet) *corev1.Pod {
	return workload.DaemonPod(set, set.Name, "")
}

// heededByDaemonSets reports whether a blocker stops the controller from making a pod. Any other leaves one Pending.
func heededByDaemonSets(b engine.Blocker) bool {
	return slices.Contains([]string{engine.TaintToleration, engine.NodeAffinity, engine.NodeName}, b.Rule())
}

// coverage says which nodes get no pod of a DaemonSet, and why. It returns those that do.
func (x *Explainer) coverage(set *appsv1.DaemonSet, o *owner, w *WorkloadAnswer) (covered []*corev1.Node) {
	d := x.diagnose(&subject{pod: x.daemonPod(set), owner: o, heeds: heededByDaemonSets})
	for _, n := range d.feasible {
		covered = append(covered, n.Node)
	}
	total := len(d.verdict.Nodes)
	w.Wanted, w.Verdict = len(covered), fmt.Sprintf("is meant for %d of %s", len(covered), words.Count(total, "node"))
	if len(d.groups) == 0 {
		w.Verdict = "is meant for every node"
		return covered
	}
	var notes []string
	w.Groups, notes = d.evidence()
	nearest := d.shown()[0]
	if w.Cause = d.subjectOf(nearest, "") + " " + d.findingsOf(nearest)[0].predicate; len(covered) == 0 {
		w.Cause, w.stalled = d.cause(), true
	}
	w.Notes = append(w.Notes, notes...)
	// Nodes that its selector leaves out, and the control plane, are missed on purpose.
	if nearest.distance < byReserve || len(covered) == 0 {
		missed := map[string]bool{}
		for _, n := range nearest.nodes {
			missed[n.Node.Name] = true
		}
		d.only = func(node *corev1.Node) bool { return missed[node.Name] }
		d.groups, d.feasible = []*group{nearest}, nil
		w.Fixes = slices.DeleteFunc(d.fixes(), func(fix Fix) bool { return len(covered) > 0 && len(fix.Edits) == 0 })
	}
	return covered
}
