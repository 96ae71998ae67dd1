package why

import (
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/berth/berth/internal/base/words"
	"github.com/berth/berth/internal/cluster/wellknown"
	"github.com/berth/berth/internal/cluster/workload"
	"github.com/berth/berth/internal/engine"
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
	if w.Cause = d.subjectOf(nearest, "") + " " + d.wordingsOf(nearest)[0].predicate; len(covered) == 0 {
		w.Cause, w.stalled = d.cause(), true
	}
	w.Notes = append(w.Notes, notes...)
	if len(covered) == 0 {
		w.Fixes = d.fixes()
	} else if changes := d.toleratePools(); len(changes) > 0 {
		d.only = func(node *corev1.Node) bool { return !slices.Contains(covered, node) }
		w.Fixes = []Fix{d.fixOf(changes)}
	}
	return covered
}

// toleratePools lets a DaemonSet onto the nodes that only a pool's taints keep it from. Nodes that its selector leaves
// out, the control plane and nodes in trouble are missed on purpose.
func (d *diagnosis) toleratePools() (changes []change) {
	for _, g := range d.groups {
		if slices.ContainsFunc(g.obstacles, func(all []obstacle) bool {
			taint, isTaint := all[0].(untolerated)
			return !isTaint || wellknown.AboutTaint(taint.Key).Class >= wellknown.Reserved
		}) {
			continue
		}
		for _, all := range g.obstacles {
			c := all[0].(untolerated).tolerate(&trial{diagnosis: d, pod: d.pod, node: g.nodes[0].Node})
			if c.effects = nil; !slices.ContainsFunc(changes, func(made change) bool { return made.kind == c.kind }) {
				changes = append(changes, c)
			}
		}
	}
	if len(changes) > 0 {
		changes[0].effects = []string{"Leave out any pool that it is not meant for."}
	}
	return changes
}
