package diagnose

import (
	"fmt"
	"slices"
	"strings"

	"github.com/berth/berth/internal/base/words"
	"github.com/berth/berth/internal/engine"
)

// NodesCause says why the nodes refuse the pod: by what holds for all of them, or else by what decides on the nearest.
func NodesCause(d *Diagnosis) Cause {
	if len(d.groups) == 0 {
		return Cause{Code: NoNodes, Clause: "the cluster has no nodes"}
	}
	var wholes []wording
	for _, f := range d.wordingsOf(d.groups[0]) {
		if f.whole != "" && !slices.ContainsFunc(wholes, func(told wording) bool { return told.whole == f.whole }) {
			wholes = append(wholes, f)
		}
	}
	if len(wholes) > 0 {
		cause := Cause{Code: wholes[0].Code, Data: wholes[0].Data, Root: wholes[0].root, Clause: sentences(wholes[0].whole, wholes[0].origin)}
		if len(wholes) > 1 {
			cause.Clause = sentences(cause.Clause, "also, "+wholes[1].whole)
		}
		if cause.Code == (engine.TooSkewed{}).Code() { // dead nodes still count as domains
			cause.Clause = sentences(cause.Clause, downZoneClause(d, d.groups))
		}
		return cause
	}

	far := slices.IndexFunc(d.groups, func(g *group) bool { return g.remoteness() > d.groups[0].remoteness() })
	if far < 0 {
		far = len(d.groups)
	}
	told, rest := mostAlike(d, d.groups[:far])
	deciding := decidingWordings(d, told)
	cause := Cause{Code: deciding[0].Code, Data: deciding[0].Data, Root: deciding[0].root, Others: othersClause(d)}
	subject := subjectOf(d, told, "")
	switch n := len(told.nodes); {
	case len(rest) > 0 || d.Node != "" || n == 1 && far == len(d.groups):
	case far == len(d.groups):
		subject = allOf(n)
	case n == 1:
		subject = "it must run on " + subject + ", which"
	case told.setAside || d.groups[far].ruledOut && is[untolerated](told.obstacles[0][0]):
		subject = fmt.Sprintf("the %d nodes that it selects", n)
	default:
		subject = fmt.Sprintf("the %d nodes that it may use", n)
	}
	cause.Clause = sentences(subject+" "+predicateOf(deciding), deciding[0].origin)
	if len(rest) > 0 {
		next, _ := mostAlike(d, rest)
		cause.Clause += ". " + subjectOf(d, next, "") + " " + predicateOf(decidingWordings(d, next))
	}
	cause.Clause = sentences(cause.Clause, downZoneClause(d, d.groups[:far]))
	return cause
}

// downZoneClause is for a pod that has lost, with their whole zone, some nodes that are large enough for it.
func downZoneClause(d *Diagnosis, usable []*group) string {
	for _, g := range usable {
		tooSmall := slices.ContainsFunc(g.obstacles, func(all []obstacle) bool {
			short, is := all[0].(shortage)
			return is && short.way() != full
		})
		for _, n := range g.nodes {
			if zone, _ := DownZone(d.View, n.Node); zone != "" && !tooSmall {
				return "all of " + zone + " is down"
			}
		}
	}
	return ""
}

// mostAlike joins the nearest group with all that share its most widespread obstacle.
func mostAlike(d *Diagnosis, groups []*group) (joined *group, rest []*group) {
	var widest []*group
	for i, f := range d.wordingsOf(groups[0]) {
		key := groups[0].obstacles[i][0].key()
		alike := slices.DeleteFunc(slices.Clone(groups), func(g *group) bool { return g.index(key) < 0 })
		if f.predicate != "" && countNodes(alike) > countNodes(widest) {
			widest = alike
		}
	}
	return merged(widest), slices.DeleteFunc(slices.Clone(groups), func(g *group) bool { return slices.Contains(widest, g) })
}

// decidingWordings has at most two, and no shortage beside a weightier one.
func decidingWordings(d *Diagnosis, g *group) (deciding []wording) {
	weight := 0
	for i, f := range d.wordingsOf(g) {
		if short, isShortage := g.obstacles[i][0].(shortage); isShortage {
			if short.weight() < weight {
				continue
			}
			weight = short.weight()
		}
		if f.predicate != "" && len(deciding) < 2 {
			deciding = append(deciding, f)
		}
	}
	return deciding
}

// predicateOf follows some nodes in a sentence, and may go on with what the pod needs.
func predicateOf(wordings []wording) string {
	var predicates, needs []string
	for _, f := range wordings {
		if f.predicate != "" {
			predicates = append(predicates, f.predicate)
		}
		if f.need != "" {
			needs = append(needs, f.need)
		}
	}
	if len(needs) == 0 {
		return strings.Join(predicates, ", and ")
	}
	return strings.Join(predicates, ", and ") + ". It needs " + words.And(needs)
}

// othersClause says what rules out the nodes that are not the nearest.
func othersClause(d *Diagnosis) string {
	var choices []string
	for _, g := range d.shown() {
		switch {
		case g.remoteness() == d.groups[0].remoteness():
		case g.ruledOut:
			choices = append(choices, d.wordingsOf(g)[0].choice)
		default:
			choices = append(choices, "taints that it does not tolerate")
		}
	}
	if choices = words.Unique(slices.DeleteFunc(choices, func(choice string) bool { return choice == "" })); len(choices) == 0 {
		return ""
	}
	return "the other nodes are ruled out by " + words.Some(choices, 2)
}

// NearestMiss says what first keeps the pod off the nearest nodes that refuse it, of which there must be some.
func NearestMiss(d *Diagnosis) Cause {
	nearest := d.shown()[0]
	first := d.wordingsOf(nearest)[0]
	return Cause{Code: first.Code, Data: first.Data, Clause: subjectOf(d, nearest, "") + " " + first.predicate}
}

func allOf(n int) string {
	if n == 2 {
		return "both nodes"
	}
	return fmt.Sprintf("all %d nodes", n)
}

// subjectOf names a group's nodes at the start of a clause, by anything but one label.
func subjectOf(d *Diagnosis, g *group, except string) string {
	if d.Node != "" {
		return "the node"
	}
	if len(g.nodes) <= 2 {
		return words.And(namesOf(g.members()))
	}
	subject := words.Count(len(g.nodes), "node")
	if shared := g.trait(except); shared != "" {
		subject += " (" + shared + ")"
	}
	return subject
}
