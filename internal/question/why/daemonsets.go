package why

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/berth/berth/internal/advice/diagnose"
	"github.com/berth/berth/internal/base/words"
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
