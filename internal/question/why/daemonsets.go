package why

import (
	"context"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/berth/berth/internal/advice/diagnose"
	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/base/words"
	"github.com/berth/berth/internal/cluster/workload"
)

// coverage says which nodes get no pod of a DaemonSet, and why.
func (q *question) coverage(ctx context.Context, d *diagnose.Diagnosis, a *WorkloadAnswer) {
	covered, total := len(d.Feasible), len(d.Verdict.Nodes)
	a.Wanted, a.Verdict = covered, fmt.Sprintf("is meant for %d of %s", covered, words.Count(total, "node"))
	if covered == total {
		a.Verdict = "is meant for every node"
		return
	}
	groups, notes := diagnose.Evidence(d)
	a.Groups, a.Notes = groups, append(a.Notes, notes...)
	cause := diagnose.NearestMiss(d)
	if covered == 0 {
		cause, a.stalled = diagnose.NodesCause(d), true
		a.Fixes, _ = q.advisor.For(ctx, d)
	} else if changes := diagnose.ToleratePools(d); len(changes) > 0 {
		runs := sets.New[*corev1.Node]()
		for _, n := range d.Feasible {
			runs.Insert(n.Node)
		}
		d.Only = func(node *corev1.Node) bool { return !runs.Has(node) }
		a.Fixes = q.advisor.Widen(ctx, d, changes)
	}
	a.Code, a.Cause = cause.Code, cause.Clause
}

// addIdleDaemonSet answers for a DaemonSet without pods only if a slip keeps it off the nodes. Many are meant for nodes that
// a cluster does not have.
func (q *question) addIdleDaemonSet(ctx context.Context, set *appsv1.DaemonSet) {
	w := examine(q.view, kube.KeyOf(set))
	read, _ := workload.Of(set)
	if len(w.pods) > 0 || len(q.view.Engine().Nodes()) == 0 {
		return
	}
	d := diagnose.Coverage(q.view, set, diagnose.OwnerFor(read))
	if len(d.Feasible) > 0 || !diagnose.BySlip(d) {
		return
	}
	a := &WorkloadAnswer{Namespace: set.Namespace, Workload: w.TypeAndName()}
	q.coverage(ctx, d, a)
	q.result.Workloads = append(q.result.Workloads, a)
	q.note(w, finding{Cause: diagnose.NodesCause(d)}, 1, a.Fixes)
}
