package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"al.essio.dev/pkg/shellescape"
	"github.com/mitchellh/go-wordwrap"
	corev1 "k8s.io/api/core/v1"

	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/base/words"
	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/internal/cluster/store"
	"github.com/berth/berth/internal/question/why"
)

// entry is what one has to see to at once: alike troubles, and those that follow from them.
type entry struct {
	alike, victims []*why.Trouble
	severity       why.Severity
}

// maxEntries keeps the list on one screen.
const maxEntries = 20

var severityTones = map[why.Severity]tone{why.Down: bad, why.Degraded: careful, why.Stuck: careful, why.Waiting: faint}

// triage folds troubles, which have the worst first and each victim after its cause.
func triage(troubles []*why.Trouble) (entries []*entry) {
	byLikeness, firstOfKind := map[why.Likeness]*entry{}, map[why.Likeness]*entry{}
	var last *entry
	for _, t := range troubles {
		if t.Cause != nil {
			last.victims = append(last.victims, t)
		} else {
			likeness := t.Likeness()
			if last = byLikeness[likeness]; t.Unsought {
				last = cmp.Or(firstOfKind[likeness.WhateverTheFix()], last)
			}
			if last == nil {
				last = &entry{severity: t.Severity}
				byLikeness[likeness], entries = last, append(entries, last)
			}
			if firstOfKind[likeness.WhateverTheFix()] == nil {
				firstOfKind[likeness.WhateverTheFix()] = last
			}
			last.alike = append(last.alike, t)
		}
		if t.Severity.Worse(last.severity) {
			last.severity = t.Severity
		}
	}
	return entries
}

func (p *whyPage) triage(entries []*entry, sourceFlags []string) {
	p.started = true
	p.headline(strong, triageHeadline(entries))
	shown, omitted := entries, ""
	if !p.Wide {
		shown, omitted = cut(entries, maxEntries, "trouble")
	}
	for _, e := range shown {
		p.blank()
		p.entry(e, strings.TrimSpace("See: "+e.alike[0].Command+" "+shellescape.QuoteCommand(sourceFlags)))
	}
	if omitted != "" {
		p.blank()
		p.paragraph("", omitted+". -o wide shows all.")
	}
}

func triageHeadline(entries []*entry) string {
	return words.Count(len(entries), "trouble") + words.Agree(len(entries), ".", ", the worst first.")
}

// sentences says what is wrong, and what to do.
func (e *entry) sentences() (text, next string) {
	switch t := e.alike[0]; {
	case t.Fix != "" && slices.ContainsFunc(e.alike, func(other *why.Trouble) bool { return other.Fix != t.Fix }):
		next = "Fix for " + t.Key.String() + ": " + t.Fix + "."
	case t.Fix != "":
		next = "Fix: " + t.Fix + "."
	case t.Severity != why.Waiting && !t.Unsought:
		next = "Berth has no safe fix."
	}
	return e.subject() + ": " + e.alike[0].Message + "." + e.consequences(), next
}

// entry takes two lines. Only a terminal wraps them, so that in a pipe grep finds a trouble whole.
func (p *whyPage) entry(e *entry, see string) {
	const indent = "          "
	text, next := e.sentences()
	p.in(severityTones[e.severity], func() { fmt.Fprintf(p, "%-*s", len(indent), strings.ToUpper(string(e.severity))) })
	if p.Columns == 0 {
		p.line("%s", p.prose(text))
		p.line("%s%s", indent, strings.TrimSpace(p.prose(next)+" "+see))
		return
	}
	wrap := func(text string) []string {
		return strings.Split(wordwrap.WrapString(p.prose(text), uint(max(p.Columns-len(indent), 30))), "\n")
	}
	lines := slices.Concat(wrap(text), wrap(next))
	if end := &lines[len(lines)-1]; len(indent)+len(*end)+len(see) < p.Columns {
		*end = strings.TrimSpace(*end + " " + see)
	} else {
		lines = append(lines, see)
	}
	p.line("%s", lines[0])
	for _, line := range lines[1:] {
		p.line("%s%s", indent, line)
	}
}

// subject names the workloads, and says how many pods and since when.
func (e *entry) subject() string {
	var names []string
	pods, since := 0, 0.0
	for _, t := range e.alike {
		names, pods, since = append(names, t.Key.String()), pods+t.Pods, max(since, t.SinceSeconds)
	}
	var facts []string
	switch t := e.alike[0]; {
	case t.Key.Kind == kube.Node:
		names[0] = "the drain of " + names[0]
	case len(e.alike) == 1 && t.Pods == t.Wanted-t.Ready:
		facts = append(facts, fmt.Sprintf("%d/%d ready", t.Ready, t.Wanted))
	case len(e.alike) == 1 && t.Severity != why.Waiting:
		facts = append(facts, fmt.Sprintf("%d/%d ready, %s stuck", t.Ready, t.Wanted, words.Count(pods, "pod")))
	default:
		facts = append(facts, words.Count(pods, "pod"))
	}
	if t := e.alike[0]; len(e.alike) == 1 && t.Ready > 0 && t.Ready < t.Needs {
		facts = append(facts, fmt.Sprint("needs ", t.Needs))
	}
	if since > 0 {
		facts = append(facts, "for "+words.Age(kube.Seconds(int64(since))))
	}
	if len(facts) == 0 {
		return words.Some(names, words.Sample)
	}
	return words.Some(names, words.Sample) + " (" + strings.Join(facts, ", ") + ")"
}

func (e *entry) consequences() (text string) {
	var down, hit, drains []string
	for _, victim := range e.victims {
		switch {
		case victim.Key.Kind == kube.Node:
			drains = append(drains, victim.Key.Name)
		case victim.Severity == why.Down:
			down = append(down, victim.Key.String())
		default:
			hit = append(hit, victim.Key.String())
		}
	}
	say := func(format string, names []string) {
		if len(names) > 0 {
			text += fmt.Sprintf(format, words.Some(words.Unique(names), 2))
		}
	}
	cause := map[bool]string{true: " The drain", false: " That"}[e.alike[0].Key.Kind == kube.Node]
	say(cause+" also takes down %s.", down)
	say(cause+" also leaves %s short of pods.", hit)
	say(" It holds up the drain of %s.", drains)
	return text
}

// NothingWrong is the answer for a namespace without troubles, or for the whole cluster if that is empty.
func NothingWrong(view *cluster.View, namespace string) string {
	if gap, _ := view.Unseen.In(kube.Pod, namespace); gap.Forbidden {
		return "No trouble was found, but not all pods could be listed, so some may be Pending."
	}
	if namespace == "" {
		return "No pod is Pending, and no workload lacks pods."
	}
	text := "No pod is Pending in namespace " + namespace + ", and no workload there lacks pods."
	if view.Unseen.Saw(kube.Namespace) && view.Get(kube.Key{Kind: kube.Namespace, Name: namespace}) == nil && len(store.List[*corev1.Pod](view, namespace)) == 0 {
		text = "There is no namespace " + namespace + "."
	}
	if lacking := why.CountLacking(view); lacking > 0 {
		text += fmt.Sprintf(" Elsewhere, %s %s pods: see berth why -A.", words.Count(lacking, "workload"), words.Agree(lacking, "lacks", "lack"))
	}
	return text
}
