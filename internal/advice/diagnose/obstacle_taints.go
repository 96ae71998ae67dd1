package diagnose

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/base/words"
	"github.com/berth/berth/internal/cluster/nearmiss"
	"github.com/berth/berth/internal/cluster/store"
	"github.com/berth/berth/internal/cluster/wellknown"
	"github.com/berth/berth/internal/engine"
)

type untolerated engine.Untolerated

func (o untolerated) key() obstacleKey {
	if wellknown.AboutTaint(o.Key).Transient() { // these come in two effects, or with a time for a value
		return obstacleKey{kind: "taint", subject: o.Key}
	}
	return obstacleKey{"taint", o.Key, o.Value, string(o.Effect)}
}

// nearMiss finds the toleration that was meant for this taint. One that matches another node's taint is no slip.
func (o untolerated) nearMiss(d *Diagnosis, pod *corev1.Pod) (nearmiss.Miss, bool) {
	miss, found := nearmiss.Toleration(pod.Spec.Tolerations, *o.Taint)
	if !found || miss.Toleration.Key == "" || wellknown.AboutTaint(o.Key).Transient() {
		return miss, false
	}
	key := obstacleKey{"toleration", miss.Toleration.Key, miss.Toleration.Value, string(miss.Toleration.Effect)}
	inUse := d.anyNode(key, func(node *corev1.Node) bool {
		return slices.ContainsFunc(node.Spec.Taints, func(taint corev1.Taint) bool {
			return engine.Tolerates([]corev1.Toleration{miss.Toleration}, taint)
		})
	})
	return miss, !inUse || !miss.Value && !miss.Key
}

func (o untolerated) distance(d *Diagnosis) float64 {
	about := aboutTaint(d, o.Taint)
	miss, near := o.nearMiss(d, d.Pod)
	switch {
	case near && (!miss.Value || nearmiss.Value(miss.Toleration.Value, o.Value)):
		return bySlip
	case about.Class == wellknown.Departing:
		return byDeparture
	case near || about.Transient():
		return forNow
	case about.Class == wellknown.Reserved:
		return byReserve
	}
	return byDesign
}

func (o untolerated) describe(d *Diagnosis, g *group, _ []obstacle) wording {
	has := g.verb("has", "have")
	f := wording{Blocker: worded(engine.Untolerated(o), "taint "+o.ToString())}
	about := aboutTaint(d, o.Taint)
	miss, near := o.nearMiss(d, d.Pod)
	switch {
	case d.Discreet:
		f.predicate = has + " a taint that it does not tolerate"
		return f
	case near:
		parts := miss.Parts()
		f.Hint = fmt.Sprintf("the pod tolerates %s: the %s %s",
			words.Toleration(miss.Toleration), words.And(parts), words.Agree(len(parts), "differs", "differ"))
		f.predicate = fmt.Sprintf("%s the taint %s (its toleration has %s)", has, o.ToString(), wrongParts(miss))
	case about.Transient():
		f.predicate = fmt.Sprintf("%s the taint %s, which %s", has, o.Key, gloss(about))
	default:
		f.predicate = fmt.Sprintf("%s the taint %s, which it does not tolerate", has, o.ToString())
	}
	if about.Transient() {
		f.notes = append(f.notes, fmt.Sprintf("%s means that %s.", o.Key, about.Explanation()))
		f.notes = append(f.notes, ConditionNotes(g.nodes[0].Node)...)
	} else if about.Means != "" && !near {
		f.Hint = about.Means
	}
	return f
}

// gloss follows a transient taint's name. What is remarkable about a start-up taint is that it is still there.
func gloss(about wellknown.Taint) string {
	if about.Class == wellknown.Starting {
		return about.Remover + " has not removed"
	}
	return "means that " + about.Means
}

func wrongParts(miss nearmiss.Miss) string {
	var parts []string
	if miss.Key {
		parts = append(parts, "the key "+miss.Toleration.Key)
	}
	if miss.Value {
		parts = append(parts, fmt.Sprintf("the value %q", miss.Toleration.Value))
	}
	if miss.Effect {
		parts = append(parts, "the effect "+string(miss.Toleration.Effect))
	}
	return words.And(parts)
}

func (o untolerated) remedies(t *trial) []Change {
	switch about := aboutTaint(t.Diagnosis, o.Taint); about.Class {
	case wellknown.Departing:
		return t.addNode()
	case wellknown.Sick:
		return append(t.addNode(), o.repair(t)...)
	case wellknown.Starting:
		remedies := o.await(t, about.Remover)
		for _, remove := range o.remove(t, CostRisky) {
			remove.Effects = []string{fmt.Sprintf("Only if %s is not meant to run here: pods will start on a node that it has not prepared.", about.Remover)}
			remedies = append(remedies, remove)
		}
		return remedies
	case wellknown.Reserved:
		tolerate := o.tolerate(t)
		tolerate.Cost = costTolerateReserved
		tolerate.Effects = append(tolerate.Effects, fmt.Sprintf("Warning: %s. Do this only for a pod that belongs there.", about.Means))
		if o.Key != wellknown.ControlPlane && o.Key != wellknown.Master || !t.everywhere(o) {
			return []Change{tolerate}
		}
		remedies := o.remove(t, CostTrespass)
		for i := range remedies {
			remedies[i].Effects = []string{fmt.Sprintf("That is usual for a cluster without workers. Warning: %s.", about.Means)}
		}
		return append(remedies, tolerate)
	}
	if toleratedOnPurpose(t.Diagnosis, *o.Taint) || DrawnTo(t.Diagnosis, t.pod, t.node) {
		return append([]Change{o.tolerate(t)}, o.remove(t, costUntaintInUse)...)
	}
	return append([]Change{o.tolerate(t)}, o.remove(t, CostUndo)...)
}

// tolerationFor tolerates one taint and no more.
func tolerationFor(taint corev1.Taint) corev1.Toleration {
	if taint.Value == "" {
		return corev1.Toleration{Key: taint.Key, Operator: corev1.TolerationOpExists, Effect: taint.Effect}
	}
	return corev1.Toleration{Key: taint.Key, Operator: corev1.TolerationOpEqual, Value: taint.Value, Effect: taint.Effect}
}

func (o untolerated) tolerate(t *trial) Change {
	c := Change{Code: "Tolerate", Subject: o.ToString(), Summary: "tolerate " + o.ToString(), Cost: CostPlain, Template: func(p *corev1.PodTemplateSpec) {
		if !engine.Tolerates(p.Spec.Tolerations, *o.Taint) {
			p.Spec.Tolerations = append(p.Spec.Tolerations, tolerationFor(*o.Taint))
		}
	}}
	miss, near := o.nearMiss(t.Diagnosis, t.pod)
	switch {
	case near && miss.Effect:
		c.Cost = CostSlip // the old one may serve elsewhere, so it stays
	case near && !t.Owner.isLivePod():
		corrected := miss.Toleration
		if corrected.Key = o.Key; miss.Value {
			corrected.Value = o.Value
		}
		c.Code, c.variantOf = "CorrectToleration", c.Code
		c.Cost, c.Summary = CostSlip, fmt.Sprintf("correct the toleration's %s to match %s", words.And(miss.Parts()), o.ToString())
		c.Template = func(p *corev1.PodTemplateSpec) {
			if i := slices.IndexFunc(p.Spec.Tolerations, func(t corev1.Toleration) bool { return t.MatchToleration(&miss.Toleration) }); i >= 0 {
				p.Spec.Tolerations[i] = corrected
			}
		}
	case near:
		c.Cost = CostSlip
	case !DrawnTo(t.Diagnosis, t.pod, t.node) && !kube.Daemon(t.Pod) && !t.everywhere(o):
		c.Cost = costForeign
		c.Effects = []string{"The taint keeps those nodes for other work, which then has less room. Ask whoever owns them."}
	}
	if selects := len(t.pod.Spec.NodeSelector) > 0 || t.pod.Spec.Affinity != nil; wellknown.IsSpot(t.node) && (!selects || !DrawnTo(t.Diagnosis, t.pod, t.node)) {
		c.Effects = append(c.Effects, "Those are spot machines, which the cloud may take back at short notice.")
	}
	return c
}

// DrawnTo reports whether the pod asks for this node over others, by a label or by a device.
func DrawnTo(d *Diagnosis, pod *corev1.Pod, node *corev1.Node) bool {
	for name := range engine.Requests(pod) {
		if _, has := node.Status.Allocatable[name]; has && kube.Device(name) {
			return true
		}
	}
	return engine.Selects(&pod.Spec, node) && slices.ContainsFunc(d.Verdict.Nodes, func(other engine.NodeVerdict) bool { return !engine.Selects(&pod.Spec, other.Node) })
}

// toleratedOnPurpose reports whether any pod names the taint in a toleration. If none does, the taint is likely forgotten.
func toleratedOnPurpose(d *Diagnosis, taint corev1.Taint) bool {
	key := obstacleKey{kind: "named", subject: taint.Key}
	if _, known := d.met[key]; !known {
		d.met[key] = store.Any(d.View, func(pod *corev1.Pod) bool {
			return slices.ContainsFunc(pod.Spec.Tolerations, func(t corev1.Toleration) bool { return t.Key == taint.Key })
		})
	}
	return d.met[key]
}

func (o untolerated) is(taint corev1.Taint) bool { return untolerated{&taint}.key() == o.key() }

func (o untolerated) lifted(node string) func(*Draft) {
	return editNode(node, func(n *corev1.Node) { n.Spec.Taints = slices.DeleteFunc(n.Spec.Taints, o.is) })
}

func (o untolerated) remove(t *trial, cost float64) []Change {
	if t.fresh {
		return nil
	}
	removal := o.Key + ":" + string(o.Effect) + "-"
	if wellknown.AboutTaint(o.Key).Transient() {
		removal = o.Key + "-"
	}
	c := t.onNode(Change{
		Code: "RemoveTaint", Subject: o.Key, Cost: cost, Effects: []string{"Any pod may then land there."},
		Cluster: o.lifted(t.node.Name), Retunes: true, Commands: []kube.Command{kube.Kubectl("", "taint", "nodes", t.node.Name, removal)},
	}, "remove the taint "+o.ToString()+" from ", "")
	if !toleratedOnPurpose(t.Diagnosis, *o.Taint) {
		c.Effects = []string{"No pod names this taint in a toleration, so it may have been forgotten. Any pod may then land there."}
	}
	if others := t.spread[o.key()] - 1; others > 0 {
		c.Effects = append(c.Effects, fmt.Sprintf("In all, %d nodes have it.", others+1))
	}
	return []Change{c}
}
