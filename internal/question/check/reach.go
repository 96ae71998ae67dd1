package check

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/base/words"
	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/internal/cluster/autoscaling"
	"github.com/berth/berth/internal/cluster/wellknown"
	"github.com/berth/berth/internal/engine"
)

// Reach is the workloads whose selectors and tolerations let them onto the same pools.
type Reach struct {
	Pools     []string `json:"pools"`
	Workloads []string `json:"workloads"`
}

func tabulateReach(c *checker) {
	for _, class := range c.fleet.classes.all {
		c.result.Pools = append(c.result.Pools, class.pool)
	}
	slices.Sort(c.result.Pools)
	c.result.Pools = slices.Compact(c.result.Pools)

	rows := map[string]int{}
	for _, s := range c.subjects {
		if s.pod == nil || s.agent && s.key.Kind == kube.Pod {
			continue
		}
		pools := poolsOf(c, s)
		key := strings.Join(pools, "\x00")
		if _, known := rows[key]; !known {
			rows[key], c.result.Reach = len(rows), append(c.result.Reach, Reach{Pools: pools})
		}
		row := &c.result.Reach[rows[key]]
		row.Workloads = append(row.Workloads, s.workload.Path())
	}
	for i, row := range c.result.Reach {
		slices.Sort(row.Workloads)
		c.result.Reach[i].Workloads = slices.Compact(row.Workloads)
	}
	slices.SortFunc(c.result.Reach, func(a, b Reach) int {
		return cmp.Or(cmp.Compare(len(b.Pools), len(a.Pools)), slices.Compare(a.Pools, b.Pools))
	})
}

func poolsOf(c *checker, s *subject) []string {
	pools, spec := []string{}, s.pod.Spec
	if s.agent && s.pod == s.Object {
		spec.Affinity = nil // it ties this one pod of the DaemonSet to its node
	}
	for _, class := range c.fleet.classesFor(s).selectedBy(&spec) {
		if reachable(&spec, class) {
			pools = append(pools, class.pool)
		}
	}
	slices.Sort(pools)
	return slices.Compact(pools)
}

func checkNewReach(r *revision) {
	severity, field, message := Warning, r.is.path, ""
	if r.is.agent {
		severity = Note
	}
	var opened []string
	if r.is.pod != nil && r.was.pod != nil {
		// Both are held against the same nodes: to add a pool changes no workload.
		before := poolsOf(r.is.c, r.was.subject)
		opened = slices.DeleteFunc(poolsOf(r.is.c, r.is.subject), func(pool string) bool { return slices.Contains(before, pool) })
		if len(before) == 0 && len(opened) > 0 { // it could run nowhere
			return
		}
	}
	label, _ := wellknown.PoolLabel(r.was.spec.NodeSelector)
	switch taints := r.newlyTolerated(); {
	case len(opened) > 0:
		message = fmt.Sprintf("It can now run in the %s %s, which it could not reach before.", words.Agree(len(opened), "pool", "pools"), words.And(opened))
	case len(taints) > 0:
		field, message = r.is.at("tolerations"), fmt.Sprintf("It now tolerates %s, so it can run in a pool that is set aside for others.", words.And(taints))
	case r.is.c.fleet == nil && label != "" && r.is.spec.NodeSelector[label] != "" && r.is.spec.NodeSelector[label] != r.was.spec.NodeSelector[label]:
		field, message = r.is.at("nodeSelector"), fmt.Sprintf("It moves from the pool %s to %s.", r.was.spec.NodeSelector[label], r.is.spec.NodeSelector[label])
	default:
		return
	}
	fix := "Take that back, unless the pool's owners agree: then annotate it with " + IgnoreAnnotation + ": " + reachesNewPool.Name + "."
	r.reportAs(severity, reachesNewPool, field, message, fix)["pools"] = append([]string{}, opened...)
}

// newlyTolerated words the taints that no node shows: any if there are no nodes, and else those of NodePools that have none.
func (r *revision) newlyTolerated() (taints []string) {
	var ofEmptyPools []corev1.Taint
	if view := r.is.c.view; view != nil {
		for obj := range view.List(kube.NodePool, "") {
			if !slices.ContainsFunc(r.is.c.fleet.classes.all, func(class *nodeClass) bool { return class.pool == obj.GetName() }) {
				ofEmptyPools = append(ofEmptyPools, autoscaling.ReadNodePool(obj).Spec.Template.Spec.Taints...)
			}
		}
	} else {
		for _, t := range r.is.spec.Tolerations {
			ofEmptyPools = append(ofEmptyPools, corev1.Taint{Key: t.Key, Value: t.Value, Effect: cmp.Or(t.Effect, corev1.TaintEffectNoSchedule)})
		}
	}
	for _, taint := range ofEmptyPools {
		if taint.Key != "" && cluster.SetsAside(taint) && engine.Tolerates(r.is.spec.Tolerations, taint) && !engine.Tolerates(r.was.spec.Tolerations, taint) {
			taints = append(taints, taint.ToString())
		}
	}
	return words.Unique(taints)
}
