package diagnose

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/base/words"
	"github.com/berth/berth/internal/cluster/nearmiss"
	"github.com/berth/berth/internal/engine"
)

// Where a demand on a node's labels is written.
const (
	inSelector = "nodeSelector"
	inAffinity = "node affinity"
	inProfile  = "scheduler profile's node affinity"
)

// demand is one requirement of the nodeSelector or the required node affinity that a node does not meet.
type demand struct {
	engine.Requirement
	blocker engine.Blocker
	source  string
	node    *corev1.Node
	// unmet is set if no node meets it. If it is also a slip, nearKey and nearValue are the label that this node has instead.
	unmet              bool
	nearKey, nearValue string
	// setAside says that the node lacks the label, and has a taint just like it.
	setAside bool
	// alternatives counts the other terms, which the node does not match either.
	alternatives int
}

func selectorDemand(d *Diagnosis, b engine.SelectorMismatch, blocker engine.Blocker) *demand {
	r := corev1.NodeSelectorRequirement{Key: b.Key, Operator: corev1.NodeSelectorOpIn, Values: []string{b.Value}}
	return newDemand(d, blocker, engine.Requirement{NodeSelectorRequirement: r}, inSelector, b.Node)
}

// affinityDemands returns what the node lacks for the term that it comes nearest to.
func affinityDemands(d *Diagnosis, b engine.AffinityMismatch, blocker engine.Blocker) []obstacle {
	var nearest []engine.Requirement
	for i := range b.Terms {
		if unmet, _ := engine.Unmet(&b.Terms[i], b.Node); len(unmet) > 0 && (nearest == nil || len(unmet) < len(nearest)) {
			nearest = unmet
		}
	}
	if nearest == nil {
		return []obstacle{emptyTerms{plain{b}, b.Enforced}}
	}
	source := inAffinity
	if b.Enforced {
		source = inProfile
	}
	demands := make([]obstacle, len(nearest))
	for i, r := range nearest {
		o := newDemand(d, blocker, r, source, b.Node)
		o.alternatives = len(b.Terms) - 1
		demands[i] = o
	}
	return demands
}

func newDemand(d *Diagnosis, blocker engine.Blocker, r engine.Requirement, source string, node *corev1.Node) *demand {
	o := &demand{Requirement: r, blocker: blocker, source: source, node: node}
	o.unmet = !d.anyNode(o.key(), func(other *corev1.Node) bool { return r.Admits(r.ValueOn(other)) })
	if o.unmet && !r.Field && (r.Operator == corev1.NodeSelectorOpIn || r.Operator == corev1.NodeSelectorOpExists) {
		o.nearKey, o.nearValue = nearmiss.Label(node.Labels, r.Key, r.Values)
		if misnamed(node, r.Key, r.Values) {
			o.nearKey, o.nearValue = r.Key, node.Labels[r.Key]
		}
	}
	o.setAside = o.nearKey == "" && !r.Field && o.onlyTainted(node)
	return o
}

// onlyTainted reports whether a node lacks the label, and has a taint that would do if it were one.
func (o *demand) onlyTainted(node *corev1.Node) bool {
	_, labelled := node.Labels[o.Key]
	return !labelled && slices.ContainsFunc(node.Spec.Taints, func(taint corev1.Taint) bool { return taint.Key == o.Key && o.Admits(taint.Value, true) })
}

// misnamed reports whether a host name that is asked for is this node's by all but its label: it is the node's name, or
// the label with or without its domain.
func misnamed(node *corev1.Node, key string, values []string) bool {
	label, labelled := node.Labels[key]
	return key == corev1.LabelHostname && labelled && !slices.Contains(values, label) && slices.ContainsFunc(values, func(value string) bool {
		return strings.EqualFold(value, node.Name) || strings.EqualFold(value, label) || strings.HasPrefix(label, value+".") || strings.HasPrefix(value, label+".")
	})
}

func (o *demand) key() obstacleKey {
	key := obstacleKey{kind: o.source, subject: o.Key, detail: string(o.Operator)}
	if o.Operator == corev1.NodeSelectorOpIn && len(o.Values) == 1 {
		key.detail = o.Values[0] // the common case, with nothing to allocate
	} else {
		key.detail += " " + strings.Join(o.Values, " ")
	}
	if o.nearKey != "" {
		key.variant = o.nearKey + "=" + o.nearValue
	} else if o.setAside {
		key.variant = "set aside"
	}
	return key
}

func (o *demand) distance(*Diagnosis) float64 {
	switch {
	case o.Field:
		return byPinning
	case o.nearKey != "" || o.setAside:
		return bySlip
	}
	return byChoice
}

func (o *demand) describe(d *Diagnosis, g *group, all []obstacle) wording {
	f := wording{Blocker: worded(o.blocker, o.source+" "+o.String()), choice: "its " + o.source + " " + o.String()}
	if o.source != inSelector {
		f.Data["key"], f.Data["operator"], f.Data["values"] = o.Key, o.Operator, append([]string{}, o.Values...)
	}
	f.predicate = g.verb("does", "do") + " not match " + f.choice
	if o.source == inSelector {
		f.origin = selectorOrigin(d, o.Key)
	}
	if o.Field && o.Operator == corev1.NodeSelectorOpIn && len(o.Values) == 1 {
		f.Detail, f.choice = "the pod is tied to "+o.Values[0], "its node affinity"
		if kube.Daemon(d.Pod) {
			f.choice = "its DaemonSet"
		}
		if o.unmet {
			f.whole = "it is tied to the node " + o.Values[0] + ", which does not exist"
		}
		return f
	}
	const none = "no such label"
	values := distinct(all, func(o *demand) string {
		if value, labelled := o.ValueOn(o.node); labelled {
			return fmt.Sprintf("%q", value)
		}
		return none
	})
	if labelled := slices.DeleteFunc(slices.Clone(values), func(value string) bool { return value == none }); len(labelled) > 0 && len(labelled) < len(values) {
		f.Hint = "some have " + words.Some(labelled, words.Sample) + ", and the others " + none
	} else {
		f.Hint = g.verb("the node has ", "these nodes have ") + words.Some(values, words.Sample)
	}
	if o.alternatives > 0 {
		f.Detail += fmt.Sprintf(", the nearest of %d terms", o.alternatives+1)
	}
	switch {
	case o.nearKey != "":
		near := words.Label(o.nearKey, o.nearValue)
		part := "value"
		if o.nearKey != o.Key {
			part = "key"
		}
		f.Hint = fmt.Sprintf("%s %s: the %s differs", g.verb("the node has", "these nodes have"), near, part)
		f.whole = fmt.Sprintf("its %s asks for %s, which no node has. %s %s %s", o.source, o.String(), subjectOf(d, g, o.nearKey), g.verb("has", "have"), near)
	case o.setAside:
		f.Hint = g.verb("the node has", "these nodes have") + " such a taint, but not the label"
		if f.predicate = g.verb("has ", "have ") + o.String() + " only as a taint, where its " + o.source + " asks for the label"; o.unmet {
			f.whole = fmt.Sprintf("its %s asks for %s, which no node has. %s %s it only as a taint", o.source, o.String(), subjectOf(d, g, ""), g.verb("has", "have"))
		}
	case o.unmet && o.alternatives > 0:
		f.whole = fmt.Sprintf("no node matches any of the %d terms of its %s; the nearest asks for %s", o.alternatives+1, o.source, o.String())
	case o.unmet:
		f.whole = fmt.Sprintf("no node matches its %s %s", o.source, o.String())
	}
	return f
}

// emptyTerms is a required node affinity that asks for nothing, which no node matches.
type emptyTerms struct {
	plain
	inProfile bool
}

func (o emptyTerms) describe(d *Diagnosis, g *group, all []obstacle) wording {
	f := o.plain.describe(d, g, all)
	if !o.inProfile {
		f.whole = "its required node affinity has only empty terms, and an empty term matches no node"
	}
	return f
}

func (o emptyTerms) remedies(*trial) []Change {
	return []Change{{Code: "DropNodeSelector", Summary: "remove the empty node affinity", Cost: CostSlip, Template: func(p *corev1.PodTemplateSpec) {
		if kube.RequiredNodeAffinity(&p.Spec) != nil && !o.inProfile {
			p.Spec.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution = nil
		}
	}}}
}
