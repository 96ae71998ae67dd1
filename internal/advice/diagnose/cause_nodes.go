package diagnose

import (
	"fmt"
	"slices"
	"strings"

	"github.com/berth/berth/internal/base/words"
)

// NodesCause says why the nodes refuse the pod: what holds for all of them, or else for the nearest.
func NodesCause(d *Diagnosis) Cause {
	if len(d.shown()) == 0 {
		return Cause{Code: NoNodes, Clause: "the cluster has no nodes"}
	}
	told := slices.DeleteFunc(slices.Clone(d.wordingsOf(d.shown()[0])), func(f wording) bool { return f.predicate == "" })
	first := told[max(slices.IndexFunc(told, func(f wording) bool { return f.whole != "" }), 0)]
	return Cause{first.Code, first.Data, nodesClause(d)}
}

// NearestMiss says what first keeps the pod off the nearest nodes that refuse it, of which there must be some.
func NearestMiss(d *Diagnosis) Cause {
	nearest := d.shown()[0]
	first := d.wordingsOf(nearest)[0]
	return Cause{first.Code, first.Data, subjectOf(d, nearest, "") + " " + first.predicate}
}

func nodesClause(d *Diagnosis) string {
	groups := d.shown()
	nearest := groups[0]
	var wholes, predicates []string
	for _, f := range d.wordingsOf(nearest) {
		if f.whole != "" {
			wholes = append(wholes, f.whole)
		} else if f.predicate != "" {
			predicates = append(predicates, f.predicate)
		}
	}
	if len(wholes) > 0 {
		return strings.Join(slices.Compact(wholes[:min(len(wholes), 2)]), "; and ")
	}
	if len(predicates) > 2 {
		predicates = append(predicates[:2], nearest.verb("has", "have")+" "+words.Count(len(predicates)-2, "more obstacle"))
	}
	predicate := strings.Join(predicates, ", and ")

	var choices []string
	candidates := slices.Clone(groups)
	if !nearest.ruledOut {
		candidates = slices.DeleteFunc(candidates, func(g *group) bool { return g.ruledOut })
		for _, g := range groups[len(candidates):] {
			if choice := d.wordingsOf(g)[0].choice; choice != "" && !slices.Contains(choices, choice) {
				choices = append(choices, choice)
			}
		}
	}
	left := countNodes(candidates)
	leaves := words.Some(choices, 2) + words.Agree(len(choices), " leaves ", " leave ")
	switch {
	case len(groups) == 1 && left > 1:
		return fmt.Sprintf("%s %s", allOf(left), predicate)
	case len(choices) > 0 && left == 1:
		return fmt.Sprintf("%sonly %s, which %s", leaves, nearest.nodes[0].Node.Name, predicate)
	case len(choices) > 0 && len(candidates) == 1:
		return fmt.Sprintf("%s%d nodes, which %s", leaves, left, predicate)
	}
	cause := subjectOf(d, nearest, "") + " " + predicate
	// The control plane's refusal is no news.
	if len(candidates) > 1 && candidates[1].distance < byReserve {
		next := candidates[1]
		if f := d.wordingsOf(next)[0]; !slices.Contains(predicates, f.predicate) { // the same words are said once
			cause += "; " + subjectOf(d, next, "") + " " + f.predicate
		}
	}
	if len(choices) > 0 {
		return fmt.Sprintf("%s%d nodes, of which %s", leaves, left, cause)
	}
	return cause
}

func allOf(n int) string {
	if n == 2 {
		return "both nodes"
	}
	return fmt.Sprintf("all %d nodes", n)
}

// subjectOf names a group's nodes at the start of a clause, by anything but one label.
func subjectOf(d *Diagnosis, g *group, except string) string {
	nodes := g.members()
	if d.Node != "" {
		return "the node"
	}
	if len(nodes) <= 2 {
		return words.And(namesOf(nodes))
	}
	subject := words.Count(len(nodes), "node")
	if shared := shared(nodes, except); shared != "" {
		subject += " (" + shared + ")"
	}
	return subject
}
