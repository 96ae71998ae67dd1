package why

import (
	"fmt"
	"slices"
	"strings"

	"github.com/berth/berth/internal/base/words"
)

// cause names, in a clause, why the pod fits nowhere: what holds for all nodes, or else for the nearest.
func (d *diagnosis) cause() string {
	groups := d.shown()
	if len(groups) == 0 {
		return "the cluster has no nodes"
	}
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
	cause := d.subjectOf(nearest, "") + " " + predicate
	// The control plane's refusal is no news.
	if len(candidates) > 1 && candidates[1].distance < byReserve {
		if f := d.wordingsOf(candidates[1])[0]; !slices.Contains(predicates, f.predicate) {
			cause += "; " + d.subjectOf(candidates[1], "") + " " + f.predicate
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
func (d *diagnosis) subjectOf(g *group, except string) string {
	nodes := g.members()
	if len(nodes) <= 2 {
		return words.And(namesOf(nodes))
	}
	subject := words.Count(len(nodes), "node")
	if shared := d.shared(nodes, except); shared != "" {
		subject += " (" + shared + ")"
	}
	return subject
}

// maxGroups bounds the groups in an answer; the last one then stands for all the rest.
const maxGroups = 50

// evidence returns the groups for an answer, and the notes of those that come nearest.
func (d *diagnosis) evidence() (groups []Group, notes []string) {
	groups = []Group{}
	for i, g := range d.shown() {
		if i == maxGroups {
			return append(groups, Group{Count: countNodes(d.shown()[i:]), Nodes: "others", Blockers: []Blocker{}, More: true}), notes
		}
		folded := Group{Count: len(g.nodes), Nodes: d.nameNodes(g.members()), More: g.more}
		if g.ruledOut && i > 0 && i == len(d.shown())-1 && len(folded.Nodes) > roomForNames*2/3 && len(g.nodes) > 1 {
			folded.Nodes = "the others"
		}
		for _, f := range d.wordingsOf(g) {
			if f.Detail == "" {
				continue
			}
			if i > 0 && (g.ruledOut || g.distance >= byReserve) {
				f.Hint = "" // these nodes are not where to look
			}
			if folded.Blockers = append(folded.Blockers, f.Blocker); i == 0 || i < sampleSize && !g.ruledOut {
				notes = appendNew(notes, f.notes...)
			}
		}
		groups = append(groups, folded)
	}
	return groups, notes
}

func appendNew(list []string, items ...string) []string {
	for _, item := range items {
		if !slices.Contains(list, item) {
			list = append(list, item)
		}
	}
	return list
}
