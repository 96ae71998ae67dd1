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
	"github.com/berth/berth/internal/cluster/store"
	"github.com/berth/berth/internal/cluster/wellknown"
	"github.com/berth/berth/internal/engine"
)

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
		if o.setAside {
			label = o.labelTainted(t, value)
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

// labelTainted labels all nodes that are set aside like the trial's, since the label is meant to go with the taint.
func (o *demand) labelTainted(t *trial, value string) Change {
	var names []string
	for _, node := range store.List[*corev1.Node](t.View, "") {
		if o.onlyTainted(node) {
			names = append(names, node.Name)
		}
	}
	c := t.labelNode(o.Key, value)
	c.Summary, c.ForNodes = "label "+words.Some(names, words.Sample)+" with "+words.Label(o.Key, value), nil
	c.Commands = []kube.Command{kube.Kubectl("", slices.Concat([]string{"label", "nodes"}, names, []string{o.Key + "=" + value})...)}
	c.Cluster = func(e *Draft) {
		for _, name := range names {
			setLabel(name, o.Key, value)(e)
		}
	}
	return c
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
