package check

import (
	"fmt"
	"maps"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/base/words"
	"github.com/berth/berth/internal/cluster/wellknown"
	"github.com/berth/berth/internal/engine"
)

const requiredTerms = "affinity.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution.nodeSelectorTerms"

// demand is one thing that a pod asks of a node's labels or name, and where that is written.
type demand struct {
	engine.Requirement
	field string
	// term is the index of its required term, or one of the two values below.
	term int
}

const inSelector, preferred = -1, -2

func forEachDemand(s *subject, visit func(demand)) {
	for _, key := range slices.Sorted(maps.Keys(s.spec.NodeSelector)) {
		r := corev1.NodeSelectorRequirement{Key: key, Operator: corev1.NodeSelectorOpIn, Values: []string{s.spec.NodeSelector[key]}}
		visit(demand{engine.Requirement{NodeSelectorRequirement: r}, s.at("nodeSelector." + key), inSelector})
	}
	if s.spec.Affinity == nil || s.spec.Affinity.NodeAffinity == nil {
		return
	}
	each := func(term corev1.NodeSelectorTerm, field string, index int) {
		for i, r := range term.MatchExpressions {
			visit(demand{engine.Requirement{NodeSelectorRequirement: r}, indexed(field+".matchExpressions", i), index})
		}
		for i, r := range term.MatchFields {
			visit(demand{engine.Requirement{NodeSelectorRequirement: r, Field: true}, indexed(field+".matchFields", i), index})
		}
	}
	for i, term := range kube.RequiredNodeTerms(s.spec) {
		each(term, s.at(indexed(requiredTerms, i)), i)
	}
	for i, term := range s.spec.Affinity.NodeAffinity.PreferredDuringSchedulingIgnoredDuringExecution {
		each(term.Preference, s.at(indexed("affinity.nodeAffinity.preferredDuringSchedulingIgnoredDuringExecution", i)+".preference"), preferred)
	}
}

func checkAffinity(c *checker, s *subject) {
	checkPodSelectors(c, s)
	byTerm := map[int][]demand{}
	forEachDemand(s, func(d demand) { byTerm[d.term] = append(byTerm[d.term], d) })
	checkMasterLabel(c, s, byTerm)
	if s.refused && !s.partial {
		return
	}
	checkContradictions(c, s, byTerm)
	for i := range kube.RequiredNodeTerms(s.spec) {
		for j := range i {
			if meantTogether(byTerm[j], byTerm[i]) {
				c.report(termsAreORed, s.Object, s.at(indexed(requiredTerms, i)),
					fmt.Sprintf("The nodeSelectorTerms are alternatives: a node that has %s need not have %s, nor the other way round.", list(byTerm[j]), list(byTerm[i])),
					"Put the rules into one term's matchExpressions.")
				return
			}
		}
	}
}

func list(demands []demand) string {
	var texts []string
	for _, d := range demands {
		texts = append(texts, d.String())
	}
	return words.And(texts)
}

func checkMasterLabel(c *checker, s *subject, byTerm map[int][]demand) {
	var master *demand
	for term := inSelector; term < len(kube.RequiredNodeTerms(s.spec)); term++ {
		for _, d := range byTerm[term] {
			if d.Key == wellknown.ControlPlane {
				return
			}
			if d.Key == wellknown.Master && !kube.Excludes(d.NodeSelectorRequirement) {
				master = &d
			}
		}
	}
	if master != nil && c.fleet == nil {
		c.report(retiredMaster, s.Object, master.field, "It selects the control plane by its old label, which kubeadm has not set since Kubernetes 1.24.",
			"Select "+wellknown.ControlPlane+".")
	}
}

func checkContradictions(c *checker, s *subject, byTerm map[int][]demand) {
	var clashes [][]demand
	var fields []string
	for i := range kube.RequiredNodeTerms(s.spec) {
		if clash := clashIn(slices.Concat(byTerm[inSelector], byTerm[i])); clash != nil || len(byTerm[i]) == 0 {
			clashes, fields = append(clashes, clash), append(fields, s.at(indexed(requiredTerms, i)))
		}
	}
	severity, outcome := Warning, "so this term never counts"
	if len(clashes) == len(kube.RequiredNodeTerms(s.spec)) {
		severity, outcome, s.refused = Error, "so the pod stays Pending", s.refused || len(clashes) > 0
	}
	for i, clash := range clashes {
		if clash == nil {
			c.reportAs(severity, contradiction, s.Object, fields[i], "A term with no rules matches no node, "+outcome+".", "Remove the term.")
		} else {
			c.reportAs(severity, contradiction, s.Object, clash[len(clash)-1].field, fmt.Sprintf("No node can have %s, %s.", list(clash), outcome),
				"Remove one of them. For either of two values, list both under one In.")
		}
	}
}

// clashIn returns the demands on a label that no value, nor the lack of one, can meet together.
func clashIn(demands []demand) []demand {
	for _, first := range demands {
		same := slices.DeleteFunc(slices.Clone(demands), func(d demand) bool { return d.Key != first.Key || d.Field != first.Field })
		// If any value will do, so will one that is named, one next to a bound, or one that nobody names.
		candidates := []string{"\x00"}
		for _, d := range same {
			for _, value := range d.Values {
				if n, err := strconv.ParseInt(value, 10, 64); err == nil {
					candidates = append(candidates, strconv.FormatInt(n-1, 10), strconv.FormatInt(n+1, 10))
				}
				candidates = append(candidates, value)
			}
		}
		admitted := func(value string, present bool) bool {
			return !slices.ContainsFunc(same, func(d demand) bool { return !d.Admits(value, present) })
		}
		if !admitted("", false) && !slices.ContainsFunc(candidates, func(value string) bool { return admitted(value, true) }) {
			return same
		}
	}
	return nil
}

// dimensions are labels that every node has, each for another aspect, so that two of them are hardly alternatives.
var dimensions = []string{corev1.LabelOSStable, corev1.LabelArchStable, corev1.LabelTopologyZone, corev1.LabelTopologyRegion, corev1.LabelInstanceTypeStable}

// meantTogether reports whether two terms make sense only if both had to hold.
func meantTogether(a, b []demand) bool {
	if len(a) == 0 || len(b) == 0 {
		return false
	}
	onlyExcludes := func(term []demand) bool {
		return !slices.ContainsFunc(term, func(d demand) bool { return !kube.Excludes(d.NodeSelectorRequirement) })
	}
	related := slices.ContainsFunc(a, func(x demand) bool {
		return slices.ContainsFunc(b, func(y demand) bool { return x.Key == y.Key || wellknown.Renamed(x.Key, y.Key) })
	})
	switch {
	case related:
		return len(a)+len(b) == 2 && a[0].Operator == corev1.NodeSelectorOpNotIn && b[0].Operator == corev1.NodeSelectorOpNotIn && !slices.Equal(a[0].Values, b[0].Values)
	case onlyExcludes(a) || onlyExcludes(b):
		return true
	}
	return len(a)+len(b) == 2 && (slices.Contains(dimensions, a[0].Key) || slices.Contains(dimensions, b[0].Key)) && !slices.Equal(a[0].Values, b[0].Values)
}
