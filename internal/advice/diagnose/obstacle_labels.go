package diagnose

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/berth/berth/internal/base/fact"
	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/base/words"
	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/internal/cluster/nearmiss"
	"github.com/berth/berth/internal/cluster/wellknown"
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
	return o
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
	}
	return key
}

func (o *demand) distance(*Diagnosis) float64 {
	switch {
	case o.Field:
		return byPinning
	case o.nearKey != "":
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
	case o.unmet && o.alternatives > 0:
		f.whole = fmt.Sprintf("no node matches any of the %d terms of its %s; the nearest asks for %s", o.alternatives+1, o.source, o.String())
	case o.unmet:
		f.whole = fmt.Sprintf("no node matches its %s %s", o.source, o.String())
	}
	return f
}

// satisfier returns a value of the label that meets the requirement, if giving a node the label can do that.
func (o *demand) satisfier() (value string, exists bool) {
	switch bound, _ := strconv.ParseInt(strings.Join(o.Values, ""), 10, 32); {
	case o.Field || o.Key == corev1.LabelHostname:
	case o.Operator == corev1.NodeSelectorOpExists:
		return "true", true
	case o.Operator == corev1.NodeSelectorOpIn && len(o.Values) > 0:
		return o.Values[0], true
	case o.Operator == corev1.NodeSelectorOpGt:
		return strconv.FormatInt(bound+1, 10), true
	case o.Operator == corev1.NodeSelectorOpLt && bound > 0:
		return strconv.FormatInt(bound-1, 10), true
	}
	return "", false
}

func (o *demand) remedies(t *trial) []Change {
	if o.Field && (!o.unmet || kube.Daemon(t.Pod)) {
		return nil
	}
	value, canLabel := o.satisfier()
	if t.fresh {
		if !canLabel || o.nearKey != "" || !o.unmet && wellknown.IsPoolLabel(o.Key) { // a node of that pool is the one to copy
			return nil
		}
		return t.labelNewNode(o.Key, value)
	}
	// Each of its requirements may be met somewhere, and yet no node meet them all.
	selectsNone := !t.anyNode(obstacleKey{kind: "selected"}, func(node *corev1.Node) bool { return engine.Selects(&t.Pod.Spec, node) })
	var remedies []Change
	_, labelled := t.node.Labels[o.Key]
	if canLabel && !labelled && !wellknown.StatesAFact(o.Key) && o.nearKey == "" && (!o.unmet || !t.unwanted) {
		label := t.labelNode(o.Key, value)
		if !o.unmet || cluster.Autoscales(t.View) {
			label.Cost = costTakeNode // other nodes have the label for a reason, or a pool that is empty now may
			label.Effects = []string{"That takes a node from other work, and draws every pod with this selector to it. The node may lack what the label stands for."}
		}
		remedies = append(remedies, label)
	}
	if canLabel && selectsNone && o.nearKey == "" {
		remedies = append(remedies, t.addNode()...)
	}
	if o.source == inProfile || poolCouldMatch(t.Diagnosis, o.Requirement) {
		return remedies
	}
	if annotation := selectingAnnotation(t.Diagnosis, o.Key); annotation != "" && o.source == inSelector && selectorOrigin(t.Diagnosis, o.Key) != "" {
		return append(remedies, o.clearAnnotation(t, annotation))
	}
	if o.nearKey != "" {
		return append(remedies, o.correct())
	}
	// A pool that has been scaled to nothing shows no node, yet it is what the author meant.
	mayBeEmptyPool := canLabel && (wellknown.IsPoolLabel(o.Key) || cluster.Autoscales(t.View) || wellknown.StatesAFact(o.Key))
	if !mayBeEmptyPool && (!o.unmet || !t.unwanted) && selectsNone {
		remedies = append(remedies, o.drop())
	}
	return remedies
}

// edit visits the demand's requirement wherever it stands in the required terms, and drops it if the visit says so.
func (o *demand) edit(spec *corev1.PodSpec, visit func(*corev1.NodeSelectorRequirement) (keep bool)) {
	required := kube.RequiredNodeAffinity(spec)
	if required == nil {
		return
	}
	for i := range required.NodeSelectorTerms {
		term := &required.NodeSelectorTerms[i]
		list := &term.MatchExpressions
		if o.Field {
			list = &term.MatchFields
		}
		var kept []corev1.NodeSelectorRequirement
		for _, r := range *list {
			if r.Key != o.Key || r.Operator != o.Operator || !slices.Equal(r.Values, o.Values) || visit(&r) {
				kept = append(kept, r)
			}
		}
		// A term with nothing left would match no node, where it should now match all.
		had := len(*list)
		if *list = kept; had > 0 && len(term.MatchExpressions)+len(term.MatchFields) == 0 {
			spec.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution = nil
		}
	}
}

func (o *demand) correct() Change {
	return Change{
		Code: "CorrectNodeSelector", Subject: o.Key, Data: fact.Data{"key": o.nearKey, "value": o.nearValue},
		Summary: fmt.Sprintf("correct the %s to %s", o.source, words.Label(o.nearKey, o.nearValue)), Cost: CostSlip,
		Template: func(p *corev1.PodTemplateSpec) {
			if _, selected := p.Spec.NodeSelector[o.Key]; selected && o.source == inSelector {
				delete(p.Spec.NodeSelector, o.Key)
				p.Spec.NodeSelector[o.nearKey] = o.nearValue
			}
			o.edit(&p.Spec, func(r *corev1.NodeSelectorRequirement) bool {
				if i := slices.IndexFunc(r.Values, func(wanted string) bool {
					return nearmiss.Value(wanted, o.nearValue) || misnamed(o.node, o.Key, []string{wanted})
				}); i >= 0 && r.Key == o.nearKey {
					r.Values[i] = o.nearValue
				}
				r.Key = o.nearKey
				return true
			})
		},
	}
}

func (o *demand) drop() Change {
	return Change{
		Code: "DropNodeSelector", Subject: o.Key, Summary: fmt.Sprintf("drop %s from the %s", o.String(), o.source), Cost: CostRisky,
		Effects: []string{"It may then land on any kind of node, in any pool that has no taint. Do this only if it does not need such a node."},
		Template: func(p *corev1.PodTemplateSpec) {
			if o.source == inSelector {
				maps.DeleteFunc(p.Spec.NodeSelector, func(key, _ string) bool { return key == o.Key })
			} else {
				o.edit(&p.Spec, func(*corev1.NodeSelectorRequirement) bool { return false })
			}
		},
	}
}

func (o *demand) clearAnnotation(t *trial, annotation string) Change {
	namespace := t.Pod.Namespace
	return Change{
		Code: "ClearNamespaceSelector", Subject: annotation, Summary: "empty the annotation " + annotation + " of the namespace " + namespace, Cost: CostLoosen,
		Commands: []kube.Command{kube.Kubectl("", "annotate", "namespace", namespace, annotation+"=", "--overwrite")},
		Renews:   true, admit: func(pod *corev1.Pod) { delete(pod.Spec.NodeSelector, o.Key) },
		Effects: []string{"Every new pod of the namespace may then land on any node."},
	}
}

// SelectNodes adds to the nodeSelector.
func SelectNodes(key, value string, effects ...string) Change {
	return Change{
		Code: "AddNodeSelector", Subject: key, Data: fact.Data{"value": value}, Summary: "give it the nodeSelector " + words.Label(key, value), Cost: CostSlip, Effects: effects,
		Template: func(p *corev1.PodTemplateSpec) {
			p.Spec.NodeSelector = labels.Merge(p.Spec.NodeSelector, labels.Set{key: value})
		},
	}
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
