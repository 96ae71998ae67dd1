package diagnose

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth/berth/internal/base/words"
	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/internal/cluster/wellknown"
)

func namesOf(nodes []*corev1.Node) []string {
	names := make([]string, len(nodes))
	for i, node := range nodes {
		names[i] = node.Name
	}
	return names
}

func shortLabel(key, value string) string {
	return key[strings.LastIndexByte(key, '/')+1:] + "=" + value
}

// roomForNames is the width up to which nodes are named one by one.
const roomForNames = 32

// name says in a few words which nodes these are.
func (g *group) name() string {
	names := namesOf(g.first(words.Sample + 1))
	if listed := strings.Join(names, ", "); len(names) == 1 || len(names) <= words.Sample && len(listed) <= roomForNames {
		return listed
	}
	return cmp.Or(g.trait(""), names[0]+", ...")
}

// shared gives the pools that the nodes are in, and their zone if it is one, leaving out one label.
func shared(nodes []*corev1.Node, except string) string {
	pools, zones := map[string]bool{}, map[string]bool{}
	poolKey, controlPlane, unpooled := "", false, false
	for _, node := range nodes {
		zones[node.Labels[corev1.LabelTopologyZone]] = true
		// Looking for the pool label is slow, and most nodes use the same one.
		value, pooled := node.Labels[poolKey]
		if !pooled {
			if pool := cluster.PoolOf(node); pool.Label != "" {
				poolKey, value, pooled = pool.Label, pool.Name, true
			}
		}
		switch {
		case pooled:
			pools[value] = true
		case wellknown.IsControlPlane(node):
			controlPlane = true
		default:
			unpooled = true
		}
	}
	var parts []string
	switch values := slices.Sorted(maps.Keys(pools)); {
	case unpooled || poolKey == except && len(values) > 0:
	case len(values) > words.Sample:
		parts = []string{words.Count(len(values), "pool")}
	case len(values) > 0:
		parts = []string{shortLabel(poolKey, strings.Join(values, ", "))}
	}
	if controlPlane && !unpooled {
		parts = append(parts, "control plane")
	}
	if len(zones) == 1 && !zones[""] && except != corev1.LabelTopologyZone {
		parts = append(parts, "in "+nodes[0].Labels[corev1.LabelTopologyZone])
	}
	return strings.Join(parts, ", ")
}
