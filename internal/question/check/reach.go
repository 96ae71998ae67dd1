package check

import (
	"cmp"
	"slices"
	"strings"

	"github.com/berth/berth/internal/base/kube"
)

// Reach is the workloads whose selectors and tolerations let them onto the same pools.
type Reach struct {
	Pools     []string `json:"pools"`
	Workloads []string `json:"workloads"`
}

func tabulateReach(c *checker) {
	for _, class := range c.fleet.classes {
		c.result.Pools = append(c.result.Pools, class.pool)
	}
	slices.Sort(c.result.Pools)
	c.result.Pools = slices.Compact(c.result.Pools)

	rows := map[string]int{}
	for _, s := range c.subjects {
		if s.pod == nil || s.agent && s.key.Kind == kube.Pod {
			continue
		}
		pools, spec := []string{}, s.pod.Spec
		if s.agent && s.pod == s.Object {
			spec.Affinity = nil // it ties this one pod of the DaemonSet to its node
		}
		for _, class := range c.fleet.classesFor(s) {
			if !slices.Contains(pools, class.pool) && reachable(&spec, class) {
				pools = append(pools, class.pool)
			}
		}
		slices.Sort(pools)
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
