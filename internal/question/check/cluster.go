package check

import (
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/base/words"
	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/internal/cluster/wellknown"
	"github.com/berth/berth/internal/engine"
)

func checkCluster(c *checker) {
	tolerations := tolerationsByKey(c)
	for _, taint := range c.fleet.taints {
		if cluster.SetsAside(taint) {
			checkTaint(c, taint, tolerations[taint.Key])
		}
	}
	// With one node or zone there is no other to spread to.
	survivable := slices.DeleteFunc(slices.Clone(losses), func(l loss) bool { return c.fleet.domains(l, nil).Len() < 2 })
	seen := map[kube.Key]bool{}
	for _, s := range c.subjects {
		if !seen[s.workload] {
			seen[s.workload] = true
			checkTogether(c, s, survivable)
		}
	}
	checkPoolTaints(c)
	checkGPUNodes(c)
	tabulateReach(c)
}

func nodesWhere(c *checker, test func(*corev1.Node) bool) (nodes []*corev1.Node, named string) {
	for _, class := range c.fleet.each.all {
		if test(class.Node) {
			nodes = append(nodes, class.Node)
		}
	}
	return nodes, words.Some(nodeNames(nodes), 2)
}

func nodeNames(nodes []*corev1.Node) (names []string) {
	for _, node := range nodes {
		names = append(names, node.Name)
	}
	return names
}

// tolerationsByKey has those of all but the agents, by their value. One that admits several values stands under none.
func tolerationsByKey(c *checker) map[string]map[string][]corev1.Toleration {
	byKey := map[string]map[string][]corev1.Toleration{}
	for _, s := range c.subjects {
		spec := s.spec
		if s.pod != nil {
			spec = &s.pod.Spec
		}
		for _, t := range spec.Tolerations {
			value := t.Value
			if kube.Compares(t) {
				value = ""
			}
			if byKey[t.Key] == nil {
				byKey[t.Key] = map[string][]corev1.Toleration{}
			}
			if !s.agent {
				byKey[t.Key][value] = append(byKey[t.Key][value], t)
			}
		}
	}
	return byKey
}

func checkTaint(c *checker, taint corev1.Taint, byValue map[string][]corev1.Toleration) {
	meant := slices.DeleteFunc(slices.Concat(byValue[taint.Value], byValue[""]), func(t corev1.Toleration) bool { return !engine.Tolerates([]corev1.Toleration{t}, taint) })
	if c.nearlyTolerated[taint.ToString()] {
		meant = slices.Concat(slices.Collect(maps.Values(byValue))...)
	}
	wanted, timed := len(meant) > 0, slices.ContainsFunc(meant, func(t corev1.Toleration) bool { return t.TolerationSeconds != nil })
	nodes := c.fleet.tainted[taint.ToString()]
	named := words.Some(nodeNames(nodes), 2)
	if wanted && !timed && taint.Effect == corev1.TaintEffectNoExecute {
		c.report(needlessNoExecute, nodes[0], "spec.taints", fmt.Sprintf("The taint %s on %s would evict at once, past any budget, a pod whose toleration stops matching.", taint.ToString(), named),
			"Use NoSchedule, and tolerate that first.")
	}
	if wanted || !c.Cluster.Saw(kube.Pod) {
		return
	}
	var cpu, memory resource.Quantity
	for _, node := range nodes {
		cpu.Add(*node.Status.Allocatable.Cpu())
		memory.Add(*node.Status.Allocatable.Memory())
		for _, pod := range c.engine.PodsOn(node.Name) {
			requests := engine.Requests(pod)
			cpu.Sub(*requests.Cpu())
			memory.Sub(*requests.Memory())
		}
	}
	severity := Warning
	if wellknown.AboutTaint(taint.Key).Class == wellknown.Dedicated {
		severity = Note
	}
	c.reportAs(severity, forgottenTaint, nodes[0], "spec.taints",
		fmt.Sprintf("No workload tolerates the taint %s, which idles %s cpu and %s of memory on %s.", taint.ToString(),
			engine.FormatAmount(corev1.ResourceCPU, max(cpu.MilliValue(), 0)), engine.FormatAmount(corev1.ResourceMemory, max(memory.Value(), 0)), named),
		"Remove the taint if it has served its purpose, or else the nodes.")
}

func checkPoolTaints(c *checker) {
	pools := map[string][]*nodeClass{}
	for _, class := range c.fleet.classes.all {
		if pool := cluster.PoolOf(class.Node); pool.Label != "" {
			pools[pool.Name] = append(pools[pool.Name], class)
		}
	}
	for _, pool := range slices.Sorted(maps.Keys(pools)) {
		for _, taint := range taintsOf(pools[pool]) {
			lacking := slices.DeleteFunc(slices.Clone(pools[pool]), func(class *nodeClass) bool { return kube.HasTaint(class.Node, taint) })
			names, all := namesIn(lacking), len(namesIn(pools[pool]))
			// Of two halves, the tainted one is right only if the taint is named for the pool.
			isThePools := 2*len(names) < all || len(names) < all && taint.Value == pool
			if cluster.SetsAside(taint) && len(names) > 0 && isThePools {
				c.report(missingPoolTaint, c.engine.Node(names[0]), "spec.taints",
					fmt.Sprintf("%s %s the taint %s, which the other %s of the pool %s %s, so any pod may land there.", words.Some(names, 3),
						words.Agree(len(names), "lacks", "lack"), taint.ToString(), words.Count(all-len(names), "node"), pool, words.Agree(all-len(names), "has", "have")),
					"Add the taint, and put it into the pool's own settings so that new nodes get it.")
			}
		}
	}
}

// taintsOf returns each different taint of some classes.
func taintsOf(classes []*nodeClass) (taints []corev1.Taint) {
	seen := map[string]bool{}
	for _, class := range classes {
		for _, taint := range class.Spec.Taints {
			if !seen[taint.ToString()] {
				seen[taint.ToString()], taints = true, append(taints, taint)
			}
		}
	}
	return taints
}

func hasGPU(list corev1.ResourceList) bool {
	for name, quantity := range list {
		if isGPU(name) && !quantity.IsZero() {
			return true
		}
	}
	return false
}

func checkGPUNodes(c *checker) {
	nodes, named := nodesWhere(c, func(node *corev1.Node) bool {
		return hasGPU(node.Status.Allocatable) && !slices.ContainsFunc(node.Spec.Taints, func(taint corev1.Taint) bool {
			return engine.Repels(taint) && !wellknown.AboutTaint(taint.Key).Transient()
		})
	})
	// With no other nodes, the ordinary pods have nowhere else to go.
	if others, _ := nodesWhere(c, func(node *corev1.Node) bool {
		return !hasGPU(node.Status.Allocatable) && !wellknown.IsControlPlane(node)
	}); len(nodes) == 0 || len(others) == 0 {
		return
	}
	var squatters []string
	for _, node := range nodes {
		for _, pod := range c.engine.PodsOn(node.Name) {
			if !kube.Static(pod) && !hasGPU(engine.Requests(pod)) && len(pod.Spec.ResourceClaims) == 0 && !kube.Daemon(pod) {
				squatters = append(squatters, pod.Namespace+"/"+pod.Name)
			}
		}
	}
	message := fmt.Sprintf("%s %s GPUs and no taint, so ordinary pods can take the room that GPU pods need.", named, words.Agree(len(nodes), "has", "have"))
	if len(squatters) > 0 {
		message += fmt.Sprintf(" %s %s: %s.", words.Count(len(squatters), "pod"), words.Agree(len(squatters), "does", "do"), words.Some(squatters, 3))
	}
	c.report(openGPUNode, nodes[0], "spec.taints", message, "Taint the GPU nodes with NoSchedule, once the pods that belong there tolerate it.")
}
