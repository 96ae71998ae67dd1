package engine

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth/berth/internal/base/fact"
)

// Shortage is a resource of which the node has too little left. Amounts are in
// thousandths for CPU, and whole units otherwise.
type Shortage struct {
	Resource                  corev1.ResourceName
	Needed, Free, Allocatable int64
}

func (Shortage) Rule() string    { return NodeResourcesFit }
func (Shortage) Code() fact.Code { return "InsufficientResource" }

func (b Shortage) Data() fact.Data {
	return fact.Data{
		"resource": b.Resource, "needed": InBaseUnits(b.Resource, b.Needed),
		"free": InBaseUnits(b.Resource, max(b.Free, 0)), "allocatable": InBaseUnits(b.Resource, b.Allocatable),
	}
}

func (b Shortage) String() string {
	amount := func(value int64) string { return FormatAmount(b.Resource, value) }
	switch {
	case b.Resource == corev1.ResourcePods:
		return fmt.Sprintf("no room for another pod: the node allows %d", b.Allocatable)
	case b.Allocatable == 0:
		return fmt.Sprintf("%s: needs %s, the node has none", b.Resource, amount(b.Needed))
	}
	return fmt.Sprintf("%s: needs %s, %s free of %s", b.Resource, amount(b.Needed), amount(max(b.Free, 0)), amount(b.Allocatable))
}

func (b Shortage) upstream() reason {
	if b.Resource == corev1.ResourcePods {
		return reason{"Too many pods", true}
	}
	return reason{"Insufficient " + string(b.Resource), b.Needed <= b.Allocatable}
}

type resourceFilter struct{ *query }

type need struct {
	scalar
	column *resourceColumn
	// byDevices has the nodes on which devices stand in for it, if any do.
	byDevices nodeSet
}

func (n *need) excuses(slot int32) bool { return n.byDevices != nil && n.byDevices.has(slot) }

func filterResources(q *query) filter {
	f := resourceFilter{q}
	f.needs = append(f.needs, need{scalar{corev1.ResourcePods, 1}, &q.resources.pods, nil})
	var room [4]scalar
	for _, s := range q.requests.nonZero(room[:0]) {
		if !q.profile.ignores(s.name) {
			f.needs = append(f.needs, need{s, q.resources.column(s.name), q.servedByDevices(s.name)})
		}
	}
	return f
}

func (p *profile) ignores(name corev1.ResourceName) bool {
	if len(p.IgnoredResources)+len(p.IgnoredResourceGroups) == 0 {
		return false
	}
	group, _, extended := strings.Cut(string(name), "/")
	return extended && !strings.Contains(string(name), corev1.ResourceDefaultNamespacePrefix) &&
		(slices.Contains(p.IgnoredResources, string(name)) || slices.Contains(p.IgnoredResourceGroups, group))
}

func (f resourceFilter) narrow(nodes nodeSet) {
	for _, n := range f.needs {
		if n.byDevices == nil {
			n.column.keepWithRoom(nodes, n.value)
			continue
		}
		excused := f.copyOf(nodes)
		excused.intersect(n.byDevices)
		n.column.keepWithRoom(nodes, n.value)
		nodes.union(excused)
	}
}

func (f resourceFilter) explain(s *site, found []Blocker) []Blocker {
	for _, n := range f.needs {
		allocatable, free := n.column.at(s.slot)
		free -= s.shift(func(pod *podInfo) int64 { return pod.requests.takes(n.name) })
		if n.value > free && !n.excuses(s.slot) {
			found = append(found, Shortage{n.name, n.value, free, allocatable})
		}
	}
	return found
}

func (f resourceFilter) countReasons(refused nodeSet, reasons reasonCounts) bool {
	all := f.copyOf(refused)
	for _, n := range f.needs {
		short, roomy := f.copyOf(all), f.copyOf(all)
		n.column.keepWithRoom(roomy, n.value)
		short.subtract(roomy)
		short.subtract(n.byDevices)
		if n.name != corev1.ResourcePods && f.ways.smallNodesHopeless {
			for slot := range short.slots() {
				if allocatable, _ := n.column.at(slot); n.value > allocatable {
					refused.remove(slot)
				}
			}
		}
		reasons.add(Shortage{Resource: n.name}.upstream().text, short.count())
	}
	return true
}
