package harm

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/base/words"
	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/internal/engine"
	"github.com/berth/berth/internal/simulation/controllers"
)

// NodeHistory is one node over the time of a plan.
type NodeHistory struct {
	Name string `json:"name"`
	Zone string `json:"zone"`
	Pool string `json:"pool"`
	// States each hold from their time on. The one from before the first step is at -1.
	States []NodeState `json:"states"`
}

// NodeState is a node at one time.
type NodeState struct {
	AtSeconds float64 `json:"atSeconds"`
	// Status is empty for a healthy node, or "cordoned", "silent", "not ready" or "gone".
	Status string   `json:"status,omitempty"`
	Taints []string `json:"taints,omitempty"`
	Pods   int      `json:"pods"`
	// CPU and Memory are the percentages that pods request.
	CPU    int `json:"cpu"`
	Memory int `json:"memory"`
}

// nodeLog keeps the nodes' histories. A nil one keeps nothing.
type nodeLog struct {
	histories map[string]*NodeHistory
	changed   map[string]bool
}

func newNodeLog(r *recorder) *nodeLog {
	l := &nodeLog{histories: map[string]*NodeHistory{}, changed: map[string]bool{}}
	for _, node := range r.Engine().Nodes() {
		l.add(r, node.Name, -1)
	}
	return l
}

func (l *nodeLog) touch(node string) {
	if l != nil && node != "" {
		l.changed[node] = true
	}
}

func (l *nodeLog) flush(r *recorder) {
	if l != nil {
		for name := range l.changed {
			l.add(r, name, r.Elapsed())
		}
		clear(l.changed)
	}
}

func (l *nodeLog) add(r *recorder, name string, at float64) {
	node, history := r.Engine().Node(name), l.histories[name]
	if history == nil && node == nil {
		return
	}
	if history == nil {
		history = &NodeHistory{Name: name, Zone: node.Labels[corev1.LabelTopologyZone], Pool: cluster.PoolOf(node).Name}
		l.histories[name] = history
	}
	state := stateOf(r.Engine(), node)
	state.AtSeconds = at
	if n := len(history.States); n > 0 {
		last := history.States[n-1]
		if last.AtSeconds == at {
			history.States = history.States[:n-1]
		} else if last.Status == state.Status && last.Pods == state.Pods && last.CPU == state.CPU && last.Memory == state.Memory && slices.Equal(last.Taints, state.Taints) {
			return
		}
	}
	history.States = append(history.States, state)
}

func stateOf(e *engine.Engine, node *corev1.Node) (state NodeState) {
	switch {
	case node == nil:
		return NodeState{Status: "gone"}
	case controllers.Silent(node):
		state.Status = "silent"
	case !kube.NodeReady(node):
		state.Status = "not ready"
	case node.Spec.Unschedulable:
		state.Status = "cordoned"
	}
	state.Taints = words.Taints(taintsBeyond(node, &corev1.Node{}))
	var cpu, memory float64
	for _, pod := range e.PodsOn(node.Name) {
		requests := engine.Requests(pod)
		state.Pods++
		cpu += requests.Cpu().AsApproximateFloat64()
		memory += requests.Memory().AsApproximateFloat64()
	}
	percent := func(used, all float64) int {
		if all == 0 {
			return 0
		}
		return int(100*used/all + 0.5)
	}
	state.CPU = percent(cpu, node.Status.Allocatable.Cpu().AsApproximateFloat64())
	state.Memory = percent(memory, node.Status.Allocatable.Memory().AsApproximateFloat64())
	return state
}

func (l *nodeLog) all() (histories []NodeHistory) {
	if l != nil {
		for _, name := range slices.Sorted(maps.Keys(l.histories)) {
			histories = append(histories, *l.histories[name])
		}
	}
	return histories
}
