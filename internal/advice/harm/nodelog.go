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
		history = new(HistoryOf(node))
		l.histories[name] = history
	}
	state := StateOf(r.Engine(), node)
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

// HistoryOf returns a node's history with no states yet.
func HistoryOf(node *corev1.Node) NodeHistory {
	return NodeHistory{Name: node.Name, Zone: node.Labels[corev1.LabelTopologyZone], Pool: cluster.PoolOf(node).Name}
}

// StateOf returns the present state of a node, which is nil if it is gone.
func StateOf(e *engine.Engine, node *corev1.Node) (state NodeState) {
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
	state.Taints = words.Taints(node.Spec.Taints)
	percent := func(name corev1.ResourceName) int {
		allocatable, free := e.Room(node.Name, name)
		return int(100*float64(allocatable-free)/float64(max(allocatable, 1))+0.5) * int(min(allocatable, 1))
	}
	slots, freeSlots := e.Room(node.Name, corev1.ResourcePods)
	state.Pods, state.CPU, state.Memory = int(slots-freeSlots), percent(corev1.ResourceCPU), percent(corev1.ResourceMemory)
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
