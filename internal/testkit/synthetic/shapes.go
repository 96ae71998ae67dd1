package synthetic

import (
	"fmt"
	"math/rand/v2"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Shape is a kind of load on the scheduler.
type Shape string

// The shapes of the placement benchmark.
const (
	// Pools has many apps that tolerate and select node pools.
	Pools Shape = "pools"
	// Spread also spreads each app over zones (hard) and hosts (soft).
	Spread Shape = "spread"
	// Affinity also keeps each app to one replica a host (hard), near a partner app (soft).
	Affinity Shape = "affinity"
	// Distinct mixes the three, and no two pending pods ask for the same.
	Distinct Shape = "distinct"
)

// Shapes lists them all.
var Shapes = []Shape{Pools, Spread, Affinity, Distinct}

const shapePoolLabel, shapeDiskLabel = "example.com/pool", "example.com/disk"

var shapePools = slices.Concat(
	slices.Repeat([]string{"general"}, 10), slices.Repeat([]string{"spot"}, 4),
	[]string{"gpu", "gpu", "team-0", "team-1", "team-2", "team-3"})

// Cluster returns nodes in tainted pools, two running pods for each, and one pending pod for each.
func (s Shape) Cluster(size int) (nodes []*corev1.Node, running, pending []*corev1.Pod) {
	rng := rand.New(rand.NewPCG(1, 0))
	var general []string
	for i := range size {
		node := poolNode(i, rng)
		if nodes = append(nodes, node); node.Labels[shapePoolLabel] == "general" {
			general = append(general, node.Name)
		}
	}
	apps := make([]*corev1.Pod, max(3*size/25, 1))
	for i := range apps {
		shape := s
		if s == Distinct {
			shape = oneOf(rng, Pools, Spread, Affinity)
		}
		apps[i] = shape.app(fmt.Sprintf("app-%d", i), fmt.Sprintf("app-%d", rng.IntN(len(apps))), rng)
	}
	for i := range 2 * size {
		pod := apps[i*len(apps)/(2*size)].DeepCopy()
		pod.Name, pod.Spec.NodeName = fmt.Sprintf("running-%d", i), general[i%len(general)]
		running = append(running, pod)
	}
	for i := range size {
		pod := oneOf(rng, apps...).DeepCopy()
		pod.Name = fmt.Sprintf("pending-%06d", i)
		if s == Distinct {
			pod.Spec.Containers[0].Resources.Requests = cpuAndMemory(50+rng.Int64N(1951), 128<<20+int64(i)<<16)
		}
		pending = append(pending, pod)
	}
	return nodes, running, pending
}

func oneOf[T any](rng *rand.Rand, choices ...T) T { return choices[rng.IntN(len(choices))] }

func cpuAndMemory(milliCPU, bytes int64) corev1.ResourceList {
	return corev1.ResourceList{
		corev1.ResourceCPU:    *resource.NewMilliQuantity(milliCPU, resource.DecimalSI),
		corev1.ResourceMemory: *resource.NewQuantity(bytes, resource.BinarySI),
	}
}

func poolNode(i int, rng *rand.Rand) *corev1.Node {
	name, pool, cores := fmt.Sprintf("node-%05d", i), shapePools[i%len(shapePools)], oneOf[int64](rng, 16, 32, 64)
	size := cpuAndMemory(cores*1000, cores<<32)
	size[corev1.ResourcePods] = resource.MustParse("110")
	node := &corev1.Node{
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Node"},
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{
			corev1.LabelHostname: name, corev1.LabelTopologyZone: fmt.Sprintf("zone-%d", i%3),
			shapePoolLabel: pool, shapeDiskLabel: oneOf(rng, "ssd", "hdd"),
		}},
		Status: corev1.NodeStatus{
			Capacity: size, Allocatable: size,
			Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}},
		},
	}
	if pool != "general" {
		node.Spec.Taints = []corev1.Taint{{Key: shapePoolLabel, Value: pool, Effect: corev1.TaintEffectNoSchedule}}
	}
	if rng.IntN(20) == 0 {
		node.Spec.Taints = append(node.Spec.Taints, corev1.Taint{Key: "example.com/ageing", Effect: corev1.TaintEffectPreferNoSchedule})
	}
	return node
}

func (s Shape) app(name, partner string, rng *rand.Rand) *corev1.Pod {
	labelled := func(key string, values ...string) corev1.NodeSelectorTerm {
		return corev1.NodeSelectorTerm{MatchExpressions: []corev1.NodeSelectorRequirement{
			{Key: key, Operator: corev1.NodeSelectorOpIn, Values: slices.Compact(values)},
		}}
	}
	podsOf := func(app string) *metav1.LabelSelector {
		return &metav1.LabelSelector{MatchLabels: map[string]string{"app": app}}
	}
	pool := oneOf(rng, shapePools...)
	requests := cpuAndMemory(oneOf[int64](rng, 100, 250, 500, 1000, 2000), oneOf[int64](rng, 128, 512, 2048, 4096)<<20)
	spec := corev1.PodSpec{
		Containers: []corev1.Container{{Name: "main", Image: "example.com/" + name + ":1", Resources: corev1.ResourceRequirements{Requests: requests}}},
		Tolerations: []corev1.Toleration{
			{Key: shapePoolLabel, Operator: corev1.TolerationOpEqual, Value: pool, Effect: corev1.TaintEffectNoSchedule},
		},
		Affinity: &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{
			RequiredDuringSchedulingIgnoredDuringExecution: &corev1.NodeSelector{
				NodeSelectorTerms: []corev1.NodeSelectorTerm{labelled(shapePoolLabel, "general", pool)},
			},
			PreferredDuringSchedulingIgnoredDuringExecution: []corev1.PreferredSchedulingTerm{
				{Weight: 1 + rng.Int32N(100), Preference: labelled(shapeDiskLabel, "ssd")},
			},
		}},
	}
	switch s {
	case Spread:
		spec.TopologySpreadConstraints = []corev1.TopologySpreadConstraint{
			{MaxSkew: 1, TopologyKey: corev1.LabelTopologyZone, WhenUnsatisfiable: corev1.DoNotSchedule, LabelSelector: podsOf(name)},
			{MaxSkew: 1, TopologyKey: corev1.LabelHostname, WhenUnsatisfiable: corev1.ScheduleAnyway, LabelSelector: podsOf(name)},
		}
	case Affinity:
		spec.Affinity.PodAntiAffinity = &corev1.PodAntiAffinity{RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{
			{TopologyKey: corev1.LabelHostname, LabelSelector: podsOf(name)},
		}}
		spec.Affinity.PodAffinity = &corev1.PodAffinity{PreferredDuringSchedulingIgnoredDuringExecution: []corev1.WeightedPodAffinityTerm{
			{Weight: 50, PodAffinityTerm: corev1.PodAffinityTerm{TopologyKey: corev1.LabelTopologyZone, LabelSelector: podsOf(partner)}},
		}}
	}
	return &corev1.Pod{
		TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "Pod"},
		ObjectMeta: metav1.ObjectMeta{Namespace: "default", Labels: map[string]string{"app": name}},
		Spec:       spec,
	}
}
