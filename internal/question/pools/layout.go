package pools

import (
	"github.com/berth/berth/internal/advice/harm"
	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/internal/cluster/workload"
)

// Layout is where everything is, for the map. It takes no judging, and so is quick.
type Layout struct {
	// Pools have only what their nodes say.
	Pools     []*Pool            `json:"-"`
	Nodes     []harm.NodeHistory `json:"nodes"`
	Workloads []Placed           `json:"workloads"`
}

// Placed is a workload with its pods that have not ended.
type Placed struct {
	Workload string `json:"workload"`
	Daemon   bool   `json:"daemon,omitempty"`
	Ready    int    `json:"ready"`
	// Pods has their names, and On each one's place among the layout's nodes: -1 if it is Pending, and -2 if its node was not seen.
	Pods []string `json:"pods"`
	On   []int    `json:"on"`
}

// LayoutOf returns the cluster as it stands.
func LayoutOf(view *cluster.View) Layout {
	l, index := Layout{Pools: gather(view), Nodes: []harm.NodeHistory{}, Workloads: []Placed{}}, map[string]int{"": 1}
	for i, node := range view.Engine().Nodes() {
		history := harm.HistoryOf(node)
		history.States = []harm.NodeState{harm.StateOf(view.Engine(), node)}
		l.Nodes, index[node.Name] = append(l.Nodes, history), i+2
	}
	for _, w := range view.Census() {
		placed := Placed{Workload: w.Path(), Daemon: w.Specimen != nil && workload.ServesItsNode(view, w.Specimen), Pods: []string{}, On: []int{}}
		for _, pod := range w.Pods {
			if placed.Pods, placed.On = append(placed.Pods, pod.Name), append(placed.On, index[pod.Spec.NodeName]-2); kube.Ready(pod) {
				placed.Ready++
			}
		}
		l.Workloads = append(l.Workloads, placed)
	}
	return l
}
