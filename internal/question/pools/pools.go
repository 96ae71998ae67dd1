// Package pools answers "what does this cluster look like?": its pools, how full they are, who may run in each, and
// whether each can lose a node or a zone.
package pools

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth/berth/internal/advice/resilience"
	"github.com/berth/berth/internal/base/fact"
	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/base/words"
	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/internal/cluster/autoscaling"
	"github.com/berth/berth/internal/cluster/wellknown"
)

// Options say what is asked. The zero value asks for all about every pool.
type Options struct {
	// Name narrows the answer to one pool, and adds its nodes.
	Name string
	// SkipFailures does not play the loss of each node and zone, which is most of the work.
	SkipFailures bool
}

// Result is the pools by name. Its JSON form is the one that scripts rely on.
type Result struct {
	Pools    []*Pool       `json:"pools"`
	Warnings []string      `json:"warnings"`
	Caveats  []fact.Caveat `json:"caveats"`
}

// Pool is nodes that are there for the same purpose.
type Pool struct {
	Name string `json:"name"`
	// Label is the one that has the name as its value. It is empty for a pool that is told by its taints or its role.
	Label string `json:"label,omitempty"`
	Nodes int    `json:"nodes"`
	// Closed counts the nodes that take no ordinary pod for now, such as those that are cordoned or not Ready.
	Closed int `json:"closed"`
	// Zones and InstanceTypes count nodes. One without the label counts under "".
	Zones         map[string]int `json:"zones"`
	InstanceTypes map[string]int `json:"instanceTypes"`
	// Taints are those that all its nodes have, and OtherTaints counts the nodes of the rest.
	Taints      []string       `json:"taints"`
	OtherTaints map[string]int `json:"otherTaints"`
	Autoscaler  *Autoscaler    `json:"autoscaler,omitempty"`

	Allocatable Amounts `json:"allocatable"`
	Requested   Amounts `json:"requested"`
	// Free leaves out the nodes that are closed.
	Free Amounts `json:"free"`
	// LargestPod has the most CPU that a pod could get, and LargestPodByMemory the most memory. They are left out if none fits.
	LargestPod         *Size     `json:"largestPod,omitempty"`
	LargestPodByMemory *Size     `json:"largestPodByMemory,omitempty"`
	Stranded           *Stranded `json:"stranded,omitempty"`

	NodeLoss *Loss `json:"nodeLoss,omitempty"`
	ZoneLoss *Loss `json:"zoneLoss,omitempty"`

	// Workloads may run there by their selectors and tolerations, or do. Daemons are left out. Those with most pods there go first.
	Workloads []Tenant `json:"workloads"`
	// KeptOff has the workloads with a Pending pod that only the pool's taints keep off one of its nodes.
	KeptOff []string `json:"keptOff"`
	// Members are given only for a pool that is asked for by name.
	Members []Member `json:"members,omitempty"`

	nodes  []*corev1.Node
	lossOf map[string]*resilience.Failure
}

// Survey describes the pools. It leaves the cluster as it found it.
func Survey(ctx context.Context, view *cluster.View, options Options) (*Result, error) {
	if !view.Unseen.Saw(kube.Node) {
		return nil, errors.New("no nodes were seen: add them to the dump, or ask for the right to list them")
	}
	result, notes := &Result{Pools: gather(view)}, &fact.Notes{}
	if options.Name != "" {
		at := slices.IndexFunc(result.Pools, func(p *Pool) bool { return p.Name == options.Name || strings.HasSuffix(options.Name, "="+p.Name) }) // why prints nodegroup=general
		if at < 0 {
			return nil, fmt.Errorf("there is no pool %q: the cluster has %s", options.Name, words.Some(namesOf(result.Pools), 10))
		}
		result.Pools = result.Pools[at : at+1]
		result.Pools[0].Members = membersOf(view, result.Pools[0])
	}
	if _, missing := view.Unseen.In(kube.Pod, ""); missing {
		notes.Caveat(fact.PodsUnseen, "", "Not all pods were read, so the pools may be fuller than they seem.")
	}
	addTenants(view, result.Pools)
	for _, p := range result.Pools {
		p.Stranded = strandedIn(view, p)
	}
	if !options.SkipFailures {
		if err := addLosses(ctx, view, result.Pools, notes); err != nil {
			return nil, err
		}
	}
	result.Warnings, result.Caveats = append([]string{}, notes.Warnings...), append(notes.Caveats(), view.Caveats...)
	return result, ctx.Err()
}

// gather returns the pools with all that their nodes alone say.
func gather(view *cluster.View) []*Pool {
	byName := map[string]*Pool{}
	poolOf := func(named cluster.Pool) *Pool {
		if byName[named.Name] == nil {
			byName[named.Name] = &Pool{
				Name: named.Name, Label: named.Label, Zones: map[string]int{}, InstanceTypes: map[string]int{},
				Taints: []string{}, OtherTaints: map[string]int{}, Workloads: []Tenant{}, KeptOff: []string{},
			}
		}
		return byName[named.Name]
	}
	for _, node := range view.Engine().Nodes() {
		p := poolOf(cluster.PoolOf(node))
		p.nodes, p.Nodes = append(p.nodes, node), p.Nodes+1
		p.Zones[node.Labels[corev1.LabelTopologyZone]]++
		p.InstanceTypes[autoscaling.TypeOf(node)]++
		for _, taint := range words.Taints(node.Spec.Taints) {
			p.OtherTaints[taint]++
		}
	}
	for obj := range view.List(kube.NodePool, "") {
		if p := poolOf(cluster.Pool{Name: obj.GetName(), Label: wellknown.KarpenterPool}); p.Nodes == 0 {
			p.Taints = append(p.Taints, words.Taints(autoscaling.ReadNodePool(obj).Spec.Template.Spec.Taints)...)
		}
	}
	pools, groups := []*Pool{}, autoscaling.FindClusterAutoscaler(view)
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		p := byName[name]
		for _, taint := range slices.Sorted(maps.Keys(p.OtherTaints)) {
			if p.OtherTaints[taint] >= p.Nodes {
				p.Taints = append(p.Taints, taint)
				delete(p.OtherTaints, taint)
			}
		}
		p.addRoom(view.Engine())
		p.Autoscaler, pools = autoscalerOf(view, groups, p), append(pools, p)
	}
	return pools
}

func namesOf(pools []*Pool) (names []string) {
	for _, p := range pools {
		names = append(names, p.Name)
	}
	return names
}

func byNode(pools []*Pool) map[string]*Pool {
	found := map[string]*Pool{}
	for _, p := range pools {
		for _, node := range p.nodes {
			found[node.Name] = p
		}
	}
	return found
}
