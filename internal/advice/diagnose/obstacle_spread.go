package diagnose

import (
	"fmt"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/berth/berth/internal/base/fact"
	"github.com/berth/berth/internal/base/words"
	"github.com/berth/berth/internal/cluster/nearmiss"
	"github.com/berth/berth/internal/engine"
)

// editConstraint changes the hard constraint with this key, of which a pod can have only one.
func editConstraint(key string, code fact.Code, summary string, cost float64, edit func(*corev1.TopologySpreadConstraint), effects ...string) Change {
	return Change{Code: code, Subject: key, Summary: summary, Cost: cost, Effects: effects, Template: func(p *corev1.PodTemplateSpec) {
		for i := range p.Spec.TopologySpreadConstraints {
			if c := &p.Spec.TopologySpreadConstraints[i]; c.TopologyKey == key && c.WhenUnsatisfiable == corev1.DoNotSchedule {
				edit(c)
			}
		}
	}}
}

func softenSpread(key string) Change {
	c := editConstraint(key, fact.Code("SoftenSpread"), "make the spread over "+key+" a preference, with ScheduleAnyway", costSoften,
		func(c *corev1.TopologySpreadConstraint) {
			c.WhenUnsatisfiable, c.MinDomains = corev1.ScheduleAnyway, nil
		},
		"Nothing then guarantees the spread.")
	soften := c.Template
	c.Template = func(p *corev1.PodTemplateSpec) {
		// A key can have only one preference.
		p.Spec.TopologySpreadConstraints = slices.DeleteFunc(p.Spec.TopologySpreadConstraints, func(c corev1.TopologySpreadConstraint) bool {
			return c.TopologyKey == key && c.WhenUnsatisfiable == corev1.ScheduleAnyway
		})
		soften(p)
	}
	return c
}

type noTopologyLabel engine.NoTopologyLabel

func (o noTopologyLabel) key() obstacleKey {
	return obstacleKey{kind: "topology label", subject: o.Constraint.TopologyKey}
}

func (noTopologyLabel) distance(*Diagnosis) float64 { return byDesign }

// meant returns the node's label that the constraint was likely meant to go by.
func (o noTopologyLabel) meant(node *corev1.Node) string {
	meant, _ := nearmiss.Label(node.Labels, o.Constraint.TopologyKey, nil)
	return meant
}

func (o noTopologyLabel) describe(d *Diagnosis, g *group, _ []obstacle) wording {
	key := o.Constraint.TopologyKey
	f := wording{
		Blocker:   worded(engine.NoTopologyLabel(o), "topology spread needs the node label "+key),
		predicate: fmt.Sprintf("%s the label %s, which its topology spread goes by", g.verb("lacks", "lack"), key),
	}
	if meant := o.meant(g.nodes[0].Node); meant != "" {
		f.Hint = g.verb("the node has ", "these nodes have ") + meant
	}
	if d.everywhere(o) {
		f.whole = fmt.Sprintf("its topology spread goes by the label %s, which no node has, and DoNotSchedule refuses a node without it", key)
	}
	return f
}

func (o noTopologyLabel) remedies(t *trial) []Change {
	key := o.Constraint.TopologyKey
	if meant := o.meant(t.node); meant != "" && t.everywhere(o) {
		return []Change{editConstraint(key, fact.Code("CorrectTopologyKey"), "spread over "+meant+" in place of "+key, CostSlip,
			func(c *corev1.TopologySpreadConstraint) { c.TopologyKey = meant })}
	}
	if t.fresh {
		return []Change{softenSpread(key)}
	}
	label := t.labelNode(key, "a")
	label.Cost = costForeign
	label.Effects = append(label.Effects, `"a" stands for the node's real domain. Label the other nodes too, or every replica lands on this one.`)
	return []Change{softenSpread(key), label}
}

type tooSkewed engine.TooSkewed

func (o tooSkewed) key() obstacleKey {
	return obstacleKey{kind: "skew", subject: o.Constraint.TopologyKey}
}

func (tooSkewed) distance(*Diagnosis) float64 { return bySkew }

func (o tooSkewed) describe(d *Diagnosis, g *group, all []obstacle) wording {
	c := o.Constraint
	for _, other := range all {
		if other := other.(tooSkewed); other.Count < o.Count {
			o = other
		}
	}
	f := wording{
		Blocker: worded(engine.TooSkewed(o), fmt.Sprintf(
			"spread over %s: would be %d against %d, over maxSkew %d", c.TopologyKey, o.Count, o.Fewest, c.MaxSkew)),
		predicate: fmt.Sprintf("would exceed maxSkew %d of its spread over %s", c.MaxSkew, c.TopologyKey),
	}
	domains := d.engine.SpreadDomains(d.Pod, c)
	slices.SortStableFunc(domains, func(a, b engine.SpreadDomain) int { return int(a.Pods - b.Pods) })
	var counts []string
	for _, domain := range domains {
		counts = append(counts, strconv.Itoa(int(domain.Pods))+" in "+domain.Value)
	}
	f.Hint = "pods with " + engine.FormatSelector(c.LabelSelector) + ": " + words.Some(counts, words.Sample+1)
	switch {
	case len(d.Feasible) > 0 || len(domains) == 0:
	case len(domains) < int(ptr.Deref(c.MinDomains, 1)):
		f.whole = fmt.Sprintf("its spread over %s has minDomains %d but finds %d, so each may hold no more than maxSkew, which is %d",
			c.TopologyKey, *c.MinDomains, len(domains), c.MaxSkew)
	default:
		o.blameEmptiest(d, domains[0], &f)
	}
	return f
}

// blameEmptiest tells why the pod cannot go to the domain that holds the others back.
func (o tooSkewed) blameEmptiest(d *Diagnosis, emptiest engine.SpreadDomain, f *wording) {
	for _, g := range d.groups {
		at := slices.IndexFunc(g.nodes, func(n *engine.NodeVerdict) bool { return slices.Contains(emptiest.Nodes, n.Node.Name) })
		if at < 0 {
			continue
		}
		// One node speaks for the domain.
		one := &group{nodes: g.nodes[at : at+1]}
		first := slices.IndexFunc(g.obstacles, func(all []obstacle) bool { return !is[tooSkewed](all[0]) })
		if first < 0 {
			return
		}
		in := g.obstacles[first][at]
		node := subjectOf(d, one, "")
		if one.nodes[0].Node.Name == emptiest.Value {
			node = "that node"
		}
		f.whole = fmt.Sprintf("its spread over %s (maxSkew %d) lets it go only to %s, but %s %s",
			o.Constraint.TopologyKey, o.Constraint.MaxSkew, emptiest.Value, node, predicateOf([]wording{in.describe(d, one, []obstacle{in})}))
		if len(emptiest.Nodes) > 1 {
			f.whole += ", and no other node there takes it either"
		}
		if (is[untolerated](in) || is[cordon](in)) && ptr.Deref(o.Constraint.NodeTaintsPolicy, "") != corev1.NodeInclusionPolicyHonor {
			f.notes = append(f.notes, "Tainted and cordoned nodes count as domains of a spread unless its nodeTaintsPolicy is Honor.")
		}
		return
	}
}

func (o tooSkewed) remedies(t *trial) []Change {
	c, honor := o.Constraint, ptr.To(corev1.NodeInclusionPolicyHonor)
	key := c.TopologyKey
	remedies := []Change{
		softenSpread(key),
		editConstraint(key, fact.Code("HonorNodeTaints"), "set nodeTaintsPolicy: Honor, so that the spread leaves out nodes that the pod cannot use", costHonorTaints,
			func(c *corev1.TopologySpreadConstraint) { c.NodeTaintsPolicy = honor }),
	}
	if ptr.Deref(c.NodeAffinityPolicy, "") == corev1.NodeInclusionPolicyIgnore {
		remedies = append(remedies, editConstraint(key, fact.Code("HonorNodeAffinity"), "set nodeAffinityPolicy: Honor, so that the spread leaves out nodes that the pod does not select", CostPlain,
			func(c *corev1.TopologySpreadConstraint) { c.NodeAffinityPolicy = honor }))
	}
	if c.MinDomains != nil {
		remedies = append(remedies, editConstraint(key, fact.Code("DropMinDomains"), "remove minDomains from the spread", CostLoosen,
			func(c *corev1.TopologySpreadConstraint) { c.MinDomains = nil }, "An autoscaler then no longer adds nodes for the missing domains."))
	}
	if key == corev1.LabelHostname && c.MinDomains != nil {
		remedies = append(remedies, t.addNode()...)
	}
	skew := o.Count - o.Fewest
	raise := editConstraint(key, fact.Code("RaiseMaxSkew"), fmt.Sprintf("raise maxSkew from %d to %d", c.MaxSkew, skew), costRaiseMaxSkew,
		func(c *corev1.TopologySpreadConstraint) { c.MaxSkew = skew }, "More replicas will meet the new limit in turn.")
	raise.Data, raise.variantOf = fact.Data{"from": c.MaxSkew, "to": skew}, remedies[0].Code
	return slices.Concat(remedies, t.makeRoom(t.engine.PodsOn(t.node.Name)...), []Change{raise})
}
