package why

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/berth/berth/internal/advice/diagnose"
	"github.com/berth/berth/internal/advice/fix"
	"github.com/berth/berth/internal/base/words"
)

// coverage says which nodes get no pod of a DaemonSet, and why.
func coverage(d *diagnose.Diagnosis, a *WorkloadAnswer, options Options) {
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
		cause, a.Fixes, a.stalled = diagnose.NodesCause(d), fix.Search(d, options.Options), true
	} else if changes := diagnose.ToleratePools(d); len(changes) > 0 {
		runs := sets.New[*corev1.Node]()
		for _, n := range d.Feasible {
			runs.Insert(n.Node)
		}
		d.Only = func(node *corev1.Node) bool { return !runs.Has(node) }
		a.Fixes = []fix.Fix{fix.Of(d, options.Options, changes...)}
	}
	a.Code, a.Cause = cause.Code, cause.Clause
}
