package diagnose

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/cluster/nearmiss"
	"github.com/berth/berth/internal/engine"
	"github.com/berth/berth/internal/simulation/karpenter"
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

func (o shortage) distance(*Diagnosis) float64 {
	switch o.way() {
	case lacking:
		return byChoice
	case tooSmall:
		return bySize
	}
	return byFullness
}

// weight is higher for what is harder to come by.
func (o shortage) weight() int {
	switch {
	case kube.Device(o.Resource):
		return 2
	case o.way() != full:
		return 1
	}
	return 0
}

// name is the resource as a sentence has it.
func (o shortage) name() string {
	if o.Resource == corev1.ResourceCPU {
		return "CPU"
	}
	return string(o.Resource)
}

func (o shortage) amount(value int64) string { return engine.FormatAmount(o.Resource, max(value, 0)) }

func (o shortage) describe(d *Diagnosis, g *group, all []obstacle) wording {
	roomiest, largest := o, o.Allocatable
	for _, other := range all {
		other := other.(shortage)
		if largest = max(largest, other.Allocatable); other.Free > roomiest.Free {
			roomiest = other
		}
	}
	f := wording{Blocker: BlockerOf(engine.Shortage(roomiest))}
	has, atMost, needed := g.verb("has", "have"), g.verb("", "at most "), o.amount(o.Needed)
	f.need, f.origin = needed+" "+o.name(), requestOrigin(d, o.Resource)
	if container, note := countingContainer(d.Pod, o.Resource); note != "" {
		f.notes = append(f.notes, note)
		if container != "" {
			f.need += " for " + container
		}
	}
	switch {
	case o.Resource == corev1.ResourcePods:
		if !slices.ContainsFunc(all, func(other obstacle) bool { return other.(shortage).Allocatable != largest }) {
			atMost = ""
		}
		f.Detail = fmt.Sprintf("pods: no room for another, the limit is %s%d", atMost, largest)
		f.predicate = fmt.Sprintf("%s reached the limit of %s%d pods", has, atMost, largest)
		f.need, f.notes = "", nil
	case o.way() == full:
		f.Detail = fmt.Sprintf("%s: needs %s, %s%s free of %s", o.Resource, needed, atMost, o.amount(roomiest.Free), o.amount(roomiest.Allocatable))
		f.predicate = fmt.Sprintf("%s %s%s %s free", has, atMost, o.amount(roomiest.Free), o.name())
		if roomiest.Free <= 0 {
			f.Detail = fmt.Sprintf("%s: needs %s, none free of %s", o.Resource, needed, o.amount(roomiest.Allocatable))
			f.predicate = fmt.Sprintf("%s no %s free", has, o.name())
		}
		f.Hint, f.origin = largestHolder(d, g, o.Resource), cmp.Or(resizeOrigin(d, g, o), f.origin)
	case o.way() == tooSmall:
		f.Detail = fmt.Sprintf("%s: needs %s, %s %s in all", o.Resource, needed, g.verb("the node has", "the largest has"), o.amount(largest))
		f.predicate = fmt.Sprintf("%s %s%s %s even when empty", has, cmp.Or(atMost, "only "), o.amount(largest), o.name())
	default:
		f.Detail = fmt.Sprintf("%s: needs %s, %s none", o.Resource, needed, g.verb("the node has", "these nodes have"))
		f.predicate, f.need, f.choice = fmt.Sprintf("%s no %s", has, o.Resource), "", "its request for "+string(o.Resource)
		if !g.ruledOut && strings.HasPrefix(string(o.Resource), corev1.ResourceHugePagesPrefix) {
			f.notes = append(f.notes, "A kubelet reports only the huge pages that were reserved before it started. If they are reserved now, restart the kubelet.")
		}
		if d.everywhere(o) {
			f.whole = fmt.Sprintf("it requests %s, which no node advertises", o.Resource)
			if name := o.misspelt(d); name != "" {
				f.whole += fmt.Sprintf(" (some have %s)", name)
				return f
			}
		}
		if !g.ruledOut && kube.Device(o.Resource) && (!karpenter.Present(d.View) || DrawnTo(d, d.Pod, g.nodes[0].Node)) {
			f.notes = append(f.notes, providerNote(d, o.Resource, g.nodes[0].Node))
			if set := providerOf(d.View, o.Resource); set != nil {
				f.root = kube.KeyOf(set)
			}
		}
	}
	return f
}

// largestHolder names the pod that takes most of a resource, when there is just one node to look at.
func largestHolder(d *Diagnosis, g *group, name corev1.ResourceName) string {
	pods := d.engine.PodsOn(g.nodes[0].Node.Name)
	if len(g.nodes) > 1 || len(pods) == 0 {
		return ""
	}
	holder := slices.MaxFunc(pods, func(a, b *corev1.Pod) int { return cmp.Compare(engine.Requested(a, name), engine.Requested(b, name)) })
	return fmt.Sprintf("the largest request there is %s, by %s", engine.FormatAmount(name, engine.Requested(holder, name)), podName(d, holder))
}

// misspelt returns the advertised resource that the request was likely meant for.
func (o shortage) misspelt(d *Diagnosis) (meant corev1.ResourceName) {
	for _, n := range d.Verdict.Nodes {
		for name := range n.Node.Status.Allocatable {
			if kube.Device(name) && (meant == "" || name < meant) && nearmiss.Key(string(name), string(o.Resource)) {
				meant = name
			}
		}
	}
	return meant
}

func (o shortage) remedies(t *trial) []Change {
	switch {
	case t.fresh && o.way() != full:
		return t.enlargeNewNode(o)
	case t.fresh:
		return append(o.lower(t), t.enlargeNewNode(o)...)
	case o.way() == full:
		return slices.Concat(t.makeRoom(t.engine.PodsOn(t.node.Name)...), t.undoResize(o), o.lower(t), t.addNode(), t.preemptAsDaemon(), t.moveOff(o))
	case o.way() == tooSmall:
		return slices.Concat(o.correctUnit(t), o.lower(t), t.addNode())
	case t.everywhere(o) && o.misspelt(t.Diagnosis) != "":
		return []Change{renameRequest(o.Resource, o.misspelt(t.Diagnosis))}
	case t.rulesOut(o) && !DrawnTo(t.Diagnosis, t.pod, t.node):
		return nil
	}
	return append(t.runProvider(o), t.addNode()...)
}
