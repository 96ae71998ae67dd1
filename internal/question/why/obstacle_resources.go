package why

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/base/nearmiss"
	"github.com/berth/berth/internal/engine"
)

type shortage engine.Shortage

// The ways to be short of a resource.
const (
	lacking  = "none"
	tooSmall = "small"
	full     = "full"
)

func (o shortage) way() string {
	switch {
	case o.Resource == corev1.ResourcePods || o.Needed <= o.Allocatable:
		return full
	case o.Allocatable == 0:
		return lacking
	}
	return tooSmall
}

func (o shortage) key() obstacleKey {
	return obstacleKey{kind: "shortage", subject: string(o.Resource), variant: o.way()}
}

func (o shortage) distance(*diagnosis) float64 {
	switch o.way() {
	case lacking:
		return byChoice
	case tooSmall:
		return byDesign - 0.5
	}
	return forNow + 0.1
}

func (o shortage) amount(value int64) string { return engine.FormatAmount(o.Resource, max(value, 0)) }

func (o shortage) describe(d *diagnosis, g *group, all []obstacle) wording {
	roomiest, largest := o, o.Allocatable
	for _, other := range all {
		other := other.(shortage)
		if largest = max(largest, other.Allocatable); other.Free > roomiest.Free {
			roomiest = other
		}
	}
	f := wording{Blocker: Blocker{Rule: engine.NodeResourcesFit}}
	has, atMost, needed := g.verb("has", "have"), g.verb("", "at most "), o.amount(o.Needed)
	asker := "it needs"
	if container, note := countingContainer(d.pod, o.Resource); note != "" {
		f.notes = append(f.notes, note)
		if container != "" {
			asker = container + " needs"
		}
	}
	switch {
	case o.Resource == corev1.ResourcePods:
		f.Detail = fmt.Sprintf("pods: no room for another, the limit is %s%d", atMost, largest)
		f.predicate = fmt.Sprintf("%s reached the limit of %s%d pods", has, atMost, largest)
		f.notes = nil
	case o.way() == full:
		f.Detail = fmt.Sprintf("%s: needs %s, %s%s free of %s", o.Resource, needed, atMost, o.amount(roomiest.Free), o.amount(roomiest.Allocatable))
		f.predicate = fmt.Sprintf("%s too little %s left (%s %s, %s%s is free)", has, o.Resource, asker, needed, atMost, o.amount(roomiest.Free))
		f.Hint = d.largestHolder(g, o.Resource)
	case o.way() == tooSmall:
		f.Detail = fmt.Sprintf("%s: needs %s, %s %s in all", o.Resource, needed, g.verb("the node has", "the largest has"), o.amount(largest))
		f.predicate = fmt.Sprintf("%s too little %s even when empty (%s %s, %s %s)", has, o.Resource, asker, needed, g.verb("the node has", "the largest has"), o.amount(largest))
	default:
		f.Detail = fmt.Sprintf("%s: needs %s, %s none", o.Resource, needed, g.verb("the node has", "these nodes have"))
		f.predicate, f.choice = fmt.Sprintf("%s no %s", has, o.Resource), "its request for "+string(o.Resource)
		if d.everywhere(o) {
			f.whole = fmt.Sprintf("it requests %s, which no node advertises", o.Resource)
			if name := o.misspelt(d); name != "" {
				f.whole += fmt.Sprintf(" (some have %s)", name)
				return f
			}
		}
		if !g.ruledOut && kube.Device(o.Resource) && (len(d.pools()) == 0 || d.drawnTo(d.pod, g.nodes[0].Node)) {
			f.notes = append(f.notes, d.providerNote(o.Resource, g.nodes[0].Node))
		}
	}
	return f
}

// largestHolder names the pod that takes most of a resource, when there is just one node to look at.
func (d *diagnosis) largestHolder(g *group, name corev1.ResourceName) string {
	pods := d.engine.PodsOn(g.nodes[0].Node.Name)
	if len(g.nodes) > 1 || len(pods) == 0 {
		return ""
	}
	holder := slices.MaxFunc(pods, func(a, b *corev1.Pod) int { return cmp.Compare(requested(a, name), requested(b, name)) })
	return fmt.Sprintf("the largest request there is %s, by %s", engine.FormatAmount(name, requested(holder, name)), d.podName(holder))
}

// misspelt returns the advertised resource that the request was likely meant for.
func (o shortage) misspelt(d *diagnosis) (meant corev1.ResourceName) {
	for _, n := range d.verdict.Nodes {
		for name := range n.Node.Status.Allocatable {
			if kube.Device(name) && (meant == "" || name < meant) && nearmiss.Key(string(name), string(o.Resource)) {
				meant = name
			}
		}
	}
	return meant
}

func (o shortage) remedies(t *trial) []change {
	switch {
	case t.fresh && o.way() != full:
		return t.enlargeNewNode(o)
	case t.fresh:
		return append(o.lower(t), t.enlargeNewNode(o)...)
	case o.way() == full:
		return slices.Concat(t.makeRoom(t.engine.PodsOn(t.node.Name)...), o.lower(t), t.addNode(), t.preemptAsDaemon(), t.moveOff(o))
	case o.way() == tooSmall:
		return append(o.lower(t), t.addNode()...)
	case t.everywhere(o) && o.misspelt(t.diagnosis) != "":
		return []change{renameRequest(o.Resource, o.misspelt(t.diagnosis))}
	case t.rulesOut(o) && !t.drawnTo(t.pod, t.node):
		return nil
	}
	return append(t.runProvider(o), t.addNode()...)
}

func (o shortage) lower(t *trial) []change {
	share := float64(o.Free) / float64(o.Needed)
	if o.Resource == corev1.ResourcePods || strings.HasPrefix(string(o.Resource), corev1.ResourceHugePagesPrefix) ||
		o.Free <= 0 || o.way() == full && share < 0.25 {
		return nil
	}
	edit, total := lowerRequests(t.pod, o.Resource, o.Free)
	if edit == nil {
		return nil
	}
	request := "its " + string(o.Resource) + " request"
	if container, _ := countingContainer(t.pod, o.Resource); container != "" {
		request = "the " + string(o.Resource) + " request of " + container
	}
	c := change{
		kind: "lower " + string(o.Resource), summary: fmt.Sprintf("lower %s from %s to %s", request, o.amount(o.Needed), o.amount(total)),
		cost: costPlain + 0.5 + (costForeign-1)*(1-share), template: edit,
		effects: []string{fmt.Sprintf("Only if it can do its work with that much %s.", o.Resource)},
	}
	if kube.Device(o.Resource) {
		c.cost += costSlip
	}
	return []change{c}
}
