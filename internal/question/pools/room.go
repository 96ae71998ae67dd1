package pools

import (
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth/berth/internal/advice/harm"
	"github.com/berth/berth/internal/base/fact"
	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/base/words"
	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/internal/cluster/autoscaling"
	"github.com/berth/berth/internal/cluster/wellknown"
	"github.com/berth/berth/internal/cluster/workload"
	"github.com/berth/berth/internal/engine"
)

// Amounts are in cores, bytes or counts.
type Amounts map[corev1.ResourceName]float64

// amounts are in the engine's units, which add up exactly.
type amounts map[corev1.ResourceName]int64

func (a amounts) inBaseUnits() Amounts {
	converted := Amounts{}
	for name, value := range a {
		converted[name] = engine.InBaseUnits(name, value)
	}
	return converted
}

// Size is some CPU in cores and memory in bytes, and the node that has it, if it is on one.
type Size struct {
	CPU    float64 `json:"cpu"`
	Memory float64 `json:"memory"`
	Node   string  `json:"node,omitempty"`
}

func sizeOf(a amounts, node string) *Size {
	return &Size{engine.InBaseUnits(corev1.ResourceCPU, a[corev1.ResourceCPU]), float64(a[corev1.ResourceMemory]), node}
}

// closed reports whether a node takes no pod that merely tolerates its pool's taints.
func closed(node *corev1.Node) bool {
	return node.Spec.Unschedulable || !kube.NodeReady(node) ||
		slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool { return engine.Repels(t) && wellknown.AboutTaint(t.Key).Transient() })
}

// setsApart reports whether a node refuses pods by a taint that not all of its pool have.
func (p *Pool) setsApart(node *corev1.Node) bool {
	return slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool {
		return engine.Repels(t) && !slices.Contains(p.Taints, words.Taints([]corev1.Taint{t})[0])
	})
}

// freeOn leaves out what is kept for the pods that are nominated for the node.
func freeOn(e *engine.Engine, node *corev1.Node) amounts {
	free, nominated := amounts{}, e.NominatedFor(node.Name)
	for name := range node.Status.Allocatable {
		_, left := e.Room(node.Name, name)
		for _, pod := range nominated {
			if left -= engine.Requested(pod, name); name == corev1.ResourcePods {
				left--
			}
		}
		free[name] = max(left, 0)
	}
	return free
}

func (p *Pool) addRoom(e *engine.Engine) {
	allocatable, requested, free := amounts{}, amounts{}, amounts{}
	for _, node := range p.nodes {
		for name := range node.Status.Allocatable {
			if has, left := e.Room(node.Name, name); has > 0 {
				allocatable[name], requested[name] = allocatable[name]+has, requested[name]+has-left
			}
		}
		if closed(node) {
			p.Closed++
			continue
		}
		left := freeOn(e, node)
		for name := range left {
			free[name] += left[name]
		}
		if size := sizeOf(left, node.Name); left[corev1.ResourcePods] > 0 && !p.setsApart(node) && size.CPU > 0 && size.Memory > 0 {
			if most := p.LargestPod; most == nil || cmp.Or(cmp.Compare(size.CPU, most.CPU), cmp.Compare(size.Memory, most.Memory)) > 0 {
				p.LargestPod = size
			}
			if most := p.LargestPodByMemory; most == nil || cmp.Or(cmp.Compare(size.Memory, most.Memory), cmp.Compare(size.CPU, most.CPU)) > 0 {
				p.LargestPodByMemory = size
			}
		}
	}
	maps.DeleteFunc(free, func(name corev1.ResourceName, _ int64) bool { return allocatable[name] == 0 })
	p.Allocatable, p.Requested, p.Free = allocatable.inBaseUnits(), requested.inBaseUnits(), free.inBaseUnits()
}

// Stranded is free room that is of no use as things are.
type Stranded struct {
	Code fact.Code `json:"code"`
	Size
	Nodes int `json:"nodes"`
	// UsualPod is the median of the requests of the pool's pods, for which the fragments are too small.
	UsualPod Amounts `json:"usualPod,omitempty"`
}

// Why room is stranded.
const (
	// ByTaints is for a tainted pool in which no workload may run.
	ByTaints    fact.Code = "StrandedByTaints"
	InFragments fact.Code = "StrandedInFragments"
)

func strandedIn(view *cluster.View, p *Pool) *Stranded {
	s, usual, sum := &Stranded{Code: ByTaints}, amounts{}, amounts{}
	if len(p.Workloads) > 0 || len(p.Taints) == 0 {
		usual = usualPod(view, p)
		s.Code, s.UsualPod = InFragments, usual.inBaseUnits()
	}
	for _, node := range p.nodes {
		if closed(node) || wellknown.IsControlPlane(node) {
			continue
		}
		free := freeOn(view.Engine(), node)
		if s.Code == ByTaints || slices.ContainsFunc(slices.Collect(maps.Keys(usual)), func(name corev1.ResourceName) bool { return free[name] < usual[name] }) {
			s.Nodes++
			sum[corev1.ResourceCPU] += free[corev1.ResourceCPU]
			sum[corev1.ResourceMemory] += free[corev1.ResourceMemory]
		}
	}
	if s.Size = *sizeOf(sum, ""); s.CPU+s.Memory == 0 {
		return nil
	}
	return s
}

// usualPod has the median request of each resource among the pool's pods, without the daemons.
func usualPod(view *cluster.View, p *Pool) amounts {
	requests, pods := map[corev1.ResourceName][]int64{}, 0
	for _, node := range p.nodes {
		for _, pod := range view.Engine().PodsOn(node.Name) {
			if workload.ServesItsNode(view, pod) {
				continue
			}
			pods++
			list := engine.Requests(pod)
			for name := range list {
				requests[name] = append(requests[name], engine.Amount(list, name))
			}
		}
	}
	usual := amounts{corev1.ResourcePods: 1}
	for name, values := range requests {
		if median := len(values) - 1 - pods/2; median >= 0 { // those that request none count as the least
			slices.Sort(values)
			usual[name] = values[median]
		}
	}
	return usual
}

// Member is one node of a pool.
type Member struct {
	Name         string   `json:"name"`
	Zone         string   `json:"zone"`
	InstanceType string   `json:"instanceType"`
	Status       string   `json:"status,omitempty"`
	Taints       []string `json:"taints"`
	Pods         int      `json:"pods"`
	Free         Amounts  `json:"free"`
	// Loss is a sentence about what its loss does, unless that is harmless.
	Loss string `json:"loss,omitempty"`
}

func membersOf(view *cluster.View, p *Pool) (members []Member) {
	for _, node := range p.nodes {
		state := harm.StateOf(view.Engine(), node)
		members = append(members, Member{
			Name: node.Name, Zone: node.Labels[corev1.LabelTopologyZone], InstanceType: autoscaling.TypeOf(node), Status: state.Status,
			Taints: append([]string{}, words.Taints(node.Spec.Taints)...), Pods: state.Pods, Free: freeOn(view.Engine(), node).inBaseUnits(),
		})
	}
	return members
}
