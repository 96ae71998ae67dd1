package check

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/base/words"
	"github.com/berth/berth/internal/cluster/nearmiss"
)

func checkLabels(c *checker, s *subject) {
	classes := c.fleet.classesFor(s)
	forEachDemand(s, func(d demand) {
		if kube.Excludes(d.NodeSelectorRequirement) || classes.meets(d.Requirement) {
			return
		}
		severity, outcome := Warning, "so it stays Pending until one does"
		switch {
		case d.term == preferred:
			severity, outcome = Note, "so the preference does nothing"
		case d.term != inSelector && len(kube.RequiredNodeTerms(s.spec)) > 1:
			severity, outcome = Note, "so that term opens nothing"
		case s.agent:
			severity, outcome = Note, "so it runs nowhere"
		}
		fix := "Label the nodes that are meant, or add such nodes."
		if near := c.fleet.nearLabel(d.Key, d.Values); near != "" {
			severity, fix = Warning, "Did you mean "+near+"?"
		}
		c.reportAs(severity, unknownLabel, s.Object, d.field, fmt.Sprintf("No node has %s, %s.", d, outcome), fix)
	})
	checkKey := func(key, field, outcome string) {
		if slices.ContainsFunc(classes.all, func(class *nodeClass) bool { _, labelled := class.Labels[key]; return labelled }) {
			return
		}
		fix := "Label the nodes, or go by a label that they have."
		if near := c.fleet.nearLabel(key, nil); near != "" {
			fix = "Did you mean " + near + "?"
		}
		c.report(unknownLabel, s.Object, field+".topologyKey", fmt.Sprintf("No node has the label %s, so %s.", key, outcome), fix)
	}
	for i, constraint := range s.spec.TopologySpreadConstraints {
		outcome := "none of its soft spread constraints has any effect"
		if constraint.WhenUnsatisfiable == corev1.DoNotSchedule {
			outcome = "the spread refuses them all"
		}
		checkKey(constraint.TopologyKey, s.at(indexed("topologySpreadConstraints", i)), outcome)
	}
	for _, term := range podTermsOf(s) {
		outcome := "the term has no effect"
		if term.required && !term.anti {
			outcome = "the pod affinity refuses them all"
		}
		checkKey(term.TopologyKey, term.field, outcome)
	}
}

// nearLabel returns the label, or with no values the key, that some node has and that was likely meant.
func (f *fleet) nearLabel(key string, values []string) (nearest string) {
	for _, class := range f.classes.all {
		near, value := nearmiss.Label(class.Labels, key, values)
		if near != "" && len(values) > 0 {
			near = words.Label(near, value)
		}
		if near != "" && (nearest == "" || near < nearest) {
			nearest = near
		}
	}
	return nearest
}
