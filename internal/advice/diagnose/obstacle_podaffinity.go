package diagnose

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/berth/berth/internal/base/fact"
	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/base/words"
	"github.com/berth/berth/internal/cluster/store"
	"github.com/berth/berth/internal/cluster/workload"
	"github.com/berth/berth/internal/engine"
)

// termKey tells terms apart without formatting a selector for every node.
func termKey(kind string, term *corev1.PodAffinityTerm) obstacleKey {
	key := obstacleKey{kind: kind, subject: term.TopologyKey}
	if term.LabelSelector != nil {
		for label, value := range term.LabelSelector.MatchLabels {
			if label >= key.detail {
				key.detail, key.variant = label, value
			}
		}
		if expressions := term.LabelSelector.MatchExpressions; len(expressions) > 0 || len(term.LabelSelector.MatchLabels) > 1 {
			key.detail = engine.FormatSelector(term.LabelSelector)
		}
	}
	return key
}

// isSourceOf reports whether a template's term is the one that became a pod's, once its label keys were merged in.
func isSourceOf(source, term *corev1.PodAffinityTerm) bool {
	if source.LabelSelector == nil || term.LabelSelector == nil {
		return source.TopologyKey == term.TopologyKey && source.LabelSelector == term.LabelSelector
	}
	written, merged := source.LabelSelector.MatchExpressions, term.LabelSelector.MatchExpressions
	added := len(merged) - len(written)
	return source.TopologyKey == term.TopologyKey && labels.Equals(source.LabelSelector.MatchLabels, term.LabelSelector.MatchLabels) &&
		added >= 0 && added <= len(term.MatchLabelKeys)+len(term.MismatchLabelKeys) && equality.Semantic.DeepEqual(written, merged[:len(written)])
}

// soften turns a required term into the strongest preference.
func soften(term *corev1.PodAffinityTerm, required *[]corev1.PodAffinityTerm, preferred *[]corev1.WeightedPodAffinityTerm) {
	*required = slices.DeleteFunc(*required, func(source corev1.PodAffinityTerm) bool {
		if !isSourceOf(&source, term) {
			return false
		}
		*preferred = append(*preferred, corev1.WeightedPodAffinityTerm{Weight: 100, PodAffinityTerm: source})
		return true
	})
}

func sameDomain(key string) string {
	switch key {
	case corev1.LabelHostname:
		return "node"
	case corev1.LabelTopologyZone:
		return "zone"
	}
	return key
}

type noPartner engine.NoPartner

func (o noPartner) key() obstacleKey          { return termKey("affinity", o.Term) }
func (noPartner) distance(*Diagnosis) float64 { return byChoice }

// partners returns the placed pods of any namespace that have the labels which the term asks for.
func (o noPartner) partners(d *Diagnosis) []*corev1.Pod {
	selector, err := metav1.LabelSelectorAsSelector(o.Term.LabelSelector)
	return store.Where(d.View, func(pod *corev1.Pod) bool {
		return err == nil && !kube.Finished(pod) && selector.Matches(labels.Set(pod.Labels)) && kube.KeyOf(pod) != kube.KeyOf(d.Pod)
	})
}

// elsewhere returns the namespace of the partners, if they all run outside the one namespace that the term looks in.
func (o noPartner) elsewhere(d *Diagnosis) string {
	partners := o.partners(d)
	if len(partners) == 0 || len(o.Term.Namespaces) > 0 || o.Term.NamespaceSelector != nil ||
		slices.ContainsFunc(partners, func(pod *corev1.Pod) bool { return pod.Namespace == d.Pod.Namespace }) {
		return ""
	}
	return partners[0].Namespace
}

// maker returns another workload of the pod's namespace whose pods would be partners.
func (o noPartner) maker(d *Diagnosis) (key kube.Key) {
	selector, err := metav1.LabelSelectorAsSelector(o.Term.LabelSelector)
	if err != nil || len(o.Term.Namespaces) > 0 || o.Term.NamespaceSelector != nil {
		return key
	}
	for w := range workload.All(d.View) {
		if w.Namespace == d.Pod.Namespace && w.Replicas > 0 && selector.Matches(labels.Set(w.Template.Labels)) {
			if its := workload.KeyOf(d.View, w.Object); its != d.Owner.Workload && (key.Name == "" || its.Compare(key) < 0) {
				key = its
			}
		}
	}
	return key
}

func (o noPartner) describe(d *Diagnosis, g *group, _ []obstacle) wording {
	selector, key := engine.FormatSelector(o.Term.LabelSelector), o.Term.TopologyKey
	f := wording{
		Blocker:   worded(engine.NoPartner(o), fmt.Sprintf("pod affinity: no pod with %s shares the %s", selector, sameDomain(key))),
		predicate: fmt.Sprintf("%s no pod with %s in the same %s, as its pod affinity demands", g.verb("has", "have"), selector, sameDomain(key)),
		choice:    "its pod affinity to " + selector,
	}
	if !d.everywhere(o) {
		return f
	}
	partners := o.partners(d)
	unplaced := !slices.ContainsFunc(partners, func(pod *corev1.Pod) bool { return pod.Spec.NodeName != "" })
	switch namespace, maker := o.elsewhere(d), o.maker(d); {
	case !d.someNodeHas(key):
		f.whole = fmt.Sprintf("its pod affinity goes by the label %s, which no node has", key)
	case namespace != "" && !d.Discreet:
		f.whole = fmt.Sprintf("its pod affinity looks for %s in its own namespace only, and those pods are in %s", selector, namespace)
	case len(partners) > 0 && unplaced:
		f.whole = fmt.Sprintf("its pod affinity needs a pod with %s, and %s has no node yet either", selector, podName(d, partners[0]))
		f.root = workload.KeyOf(d.View, partners[0])
	case len(partners) == 0 && maker.Name != "":
		f.whole = fmt.Sprintf("its pod affinity needs a pod with %s, and %s has made none", selector, maker.TypeAndName())
		f.root, f.notes = maker, []string{"See to that first: the affinity is likely meant."}
	default:
		f.whole = fmt.Sprintf("its pod affinity needs a pod with %s, and none that qualifies is running", selector)
		if a := d.Pod.Spec.Affinity.PodAffinity; len(a.RequiredDuringSchedulingIgnoredDuringExecution) > 1 {
			f.notes = []string{"With several required pod affinity terms, one and the same pod must match them all."}
		}
	}
	return f
}

func (o noPartner) remedies(t *trial) []Change {
	selector := engine.FormatSelector(o.Term.LabelSelector)
	remedies := []Change{{
		Code: "SoftenPodAffinity", Subject: selector, Summary: "make the pod affinity to " + selector + " a preference", Cost: costSoftenAffinity,
		Effects: []string{"Only if it can work apart from those pods: not if they share a ReadWriteOnce volume or a host path."},
		Template: func(p *corev1.PodTemplateSpec) {
			if p.Spec.Affinity != nil && p.Spec.Affinity.PodAffinity != nil {
				a := p.Spec.Affinity.PodAffinity
				soften(o.Term, &a.RequiredDuringSchedulingIgnoredDuringExecution, &a.PreferredDuringSchedulingIgnoredDuringExecution)
			}
		},
	}}
	if namespace := o.elsewhere(t.Diagnosis); namespace != "" {
		remedies = append(remedies, Change{
			Code: "SetAffinityNamespace", Subject: selector, Data: fact.Data{"namespace": namespace},
			Summary: "let the pod affinity look in the namespace " + namespace, Cost: CostSlip,
			Template: func(p *corev1.PodTemplateSpec) {
				if p.Spec.Affinity == nil || p.Spec.Affinity.PodAffinity == nil {
					return
				}
				for i, terms := 0, p.Spec.Affinity.PodAffinity.RequiredDuringSchedulingIgnoredDuringExecution; i < len(terms); i++ {
					if isSourceOf(&terms[i], o.Term) {
						terms[i].Namespaces = []string{namespace}
					}
				}
			},
		})
	}
	return remedies
}

type repelled engine.Repelled

func (o repelled) key() obstacleKey {
	if o.Theirs {
		return termKey("their anti-affinity", o.Term)
	}
	return termKey("anti-affinity", o.Term)
}

func (o repelled) distance(*Diagnosis) float64 { return forNow }

// mirrored reports whether the group also has this term the other way round, as replicas of one workload do.
func (o repelled) mirrored(g *group) bool {
	o.Theirs = !o.Theirs
	return slices.ContainsFunc(g.obstacles, func(all []obstacle) bool { return all[0].key() == o.key() })
}

func (o repelled) describe(d *Diagnosis, g *group, all []obstacle) wording {
	others := distinct(all, func(o repelled) string { return podName(d, o.Other) })
	selector, key, named := engine.FormatSelector(o.Term.LabelSelector), o.Term.TopologyKey, words.Some(others, 2)
	f := wording{Blocker: BlockerOf(engine.Repelled(o))}
	where := g.verb("already runs", "already run")
	if key != corev1.LabelHostname {
		where = g.verb("is", "are") + " in the same " + sameDomain(key) + " as"
	}
	switch {
	case o.Theirs && o.mirrored(g):
		return wording{} // told once, as the pod's own
	case o.Theirs:
		f.Detail = fmt.Sprintf("%s %s anti-affinity against %s, by %s", named, words.Agree(len(others), "has", "have"), selector, key)
		f.predicate = fmt.Sprintf("%s a pod (%s) whose anti-affinity repels this one, for its label %s", where, named, selector)
		f.notes = []string{"Anti-affinity works in both directions: this rule is not the pod's own, so changing its affinity will not help."}
	default:
		f.Detail = fmt.Sprintf("anti-affinity against %s, by %s", selector, key)
		f.Hint = named + words.Agree(len(others), " is there", " are there")
		f.predicate = fmt.Sprintf("%s a pod with %s, which its anti-affinity forbids", where, selector)
	}
	return f
}

func (o repelled) remedies(t *trial) []Change {
	selector := engine.FormatSelector(o.Term.LabelSelector)
	remedies := t.makeRoom(o.Other)
	if o.Term.TopologyKey == corev1.LabelHostname || EditsTemplate(t.changes) {
		remedies = append(remedies, t.addNode()...)
	}
	if remedies = append(remedies, t.replaceSibling(o.Other)...); o.Theirs {
		return remedies
	}
	edit := func(apply func(*corev1.PodAntiAffinity)) func(*corev1.PodTemplateSpec) {
		return func(p *corev1.PodTemplateSpec) {
			if p.Spec.Affinity != nil && p.Spec.Affinity.PodAntiAffinity != nil {
				apply(p.Spec.Affinity.PodAntiAffinity)
			}
		}
	}
	if key := o.Term.TopologyKey; key != corev1.LabelHostname && t.someNodeHas(corev1.LabelHostname) {
		remedies = append(remedies, Change{
			Code: "NarrowPodAntiAffinity", variantOf: "SoftenPodAntiAffinity", Subject: selector, Cost: costNarrow,
			Summary: "keep its replicas apart by " + corev1.LabelHostname + " in place of " + key,
			Effects: []string{fmt.Sprintf("Two such pods may then share a %s, and fail together.", sameDomain(key))},
			Template: edit(func(a *corev1.PodAntiAffinity) {
				for i, terms := 0, a.RequiredDuringSchedulingIgnoredDuringExecution; i < len(terms); i++ {
					if isSourceOf(&terms[i], o.Term) {
						terms[i].TopologyKey = corev1.LabelHostname
					}
				}
			}),
		})
	}
	return append(remedies, Change{
		Code: "SoftenPodAntiAffinity", Subject: selector, Summary: "make the anti-affinity against " + selector + " a preference", Cost: costSoften,
		Effects: []string{fmt.Sprintf("Two such pods may then share a %s, and fail together.", sameDomain(o.Term.TopologyKey))},
		Template: edit(func(a *corev1.PodAntiAffinity) {
			soften(o.Term, &a.RequiredDuringSchedulingIgnoredDuringExecution, &a.PreferredDuringSchedulingIgnoredDuringExecution)
		}),
	})
}
