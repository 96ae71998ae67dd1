package report

import (
	"slices"
	"strings"

	"github.com/berth/berth/internal/base/words"
	"github.com/berth/berth/internal/question/plan"
)

// happening is events of one kind that are told in one line.
type happening struct {
	plan.Event
	until                  float64
	count                  int
	pods, nodes, workloads names
}

// names is a list without repeats.
type names struct {
	list []string
	seen map[string]bool
}

func (n *names) add(name string) {
	if name != "" && !n.seen[name] {
		if n.seen == nil {
			n.seen = map[string]bool{}
		}
		n.seen[name], n.list = true, append(n.list, name)
	}
}

// likenesses say which events share a line, from the finest folding to the coarsest. Events never fold across a step.
var likenesses = []func(e plan.Event) plan.Event{
	func(e plan.Event) plan.Event { return e },
	func(e plan.Event) plan.Event { e.Pod, e.Node = "", ""; return e },
	func(e plan.Event) plan.Event { e.Pod, e.Node, e.Workload = "", "", ""; return e },
	func(e plan.Event) plan.Event { e.Pod, e.Node, e.AtSeconds = "", "", 0; return e },
	func(e plan.Event) plan.Event { return plan.Event{Type: e.Type, Reason: e.Reason, Anyway: e.Anyway} },
	func(e plan.Event) plan.Event { return plan.Event{Type: e.Type, Anyway: e.Anyway} },
}

// timeline folds the events no further than it must to fit.
func (f folding) timeline(result *plan.Result) section {
	events, levels := result.Events, likenesses
	if f != unfolded {
		events = slices.DeleteFunc(slices.Clone(events), func(e plan.Event) bool { return e.Type == plan.Created || e.Type == plan.Gone })
		if len(result.Steps) > 0 {
			levels = levels[1:]
		} else { // only where the pods go is of interest
			events = slices.DeleteFunc(events, func(e plan.Event) bool { return e.Type == plan.Ready })
		}
	}
	s := section{Title: "Timeline", Head: []string{"At", "What happens"}, Aside: true}
	var happenings []*happening
	for i, alike := range levels {
		most := f.lines
		if i == len(levels)-1 {
			most = len(events)
		}
		if happenings = gather(events, alike, most); happenings != nil {
			break
		}
	}
	for _, h := range happenings {
		at := plan.Span(h.AtSeconds)
		if h.until > h.AtSeconds {
			at += " to " + plan.Span(h.until)
		}
		text := h.words()
		if h.Anyway {
			text += " (with or without this change)"
		}
		s.Rows = append(s.Rows, []string{at, text})
	}
	return s
}

// gather returns nil if there would be more than so many happenings.
func gather(events []plan.Event, alike func(plan.Event) plan.Event, most int) (happenings []*happening) {
	open := map[plan.Event]*happening{}
	for _, e := range events {
		if e.Type == plan.StepBegun {
			clear(open)
		}
		h := open[alike(e)]
		if h == nil {
			if len(happenings) == most {
				return nil
			}
			h = &happening{Event: e}
			open[alike(e)], happenings = h, append(happenings, h)
		}
		if h.Reason != e.Reason {
			h.Reason = "various"
		}
		h.count++
		h.until = e.AtSeconds
		h.pods.add(e.Pod)
		h.nodes.add(e.Node)
		h.workloads.add(e.Workload)
	}
	return happenings
}

// phrases complete a subject. NODES stands for the nodes, and the forms of "to be" and "s" for agreement are in braces.
var phrases = map[plan.EventType]string{
	plan.Created:           "{is|are} created",
	plan.NotCreated:        "cannot create pods",
	plan.Scheduled:         "{is|are} placed on NODES",
	plan.Unschedulable:     "{is|are} Pending",
	plan.Rejected:          "{is|are} rejected by NODES",
	plan.Ready:             "{is|are} Ready",
	plan.Completed:         "{completes|complete}",
	plan.Evicted:           "{is|are} evicted from NODES",
	plan.EvictionCancelled: "{is|are} no longer due to be evicted from NODES",
	plan.EvictionRefused:   "cannot be evicted yet",
	plan.Preempted:         "{is|are} preempted on NODES",
	plan.Deleted:           "{is|are} deleted",
	plan.Gone:              "{is|are} gone",
	plan.NodeAdded:         "{joins|join}",
	plan.NodeRemoved:       "{is|are} removed",
	plan.NodeFailed:        "{fails|fail}",
	plan.NodeNotReady:      "{is|are} marked not Ready",
	plan.NodeRecovered:     "{recovers|recover}",
	plan.Cordoned:          "{is|are} cordoned",
	plan.Uncordoned:        "{is|are} uncordoned",
	plan.Tainted:           "{is|are} tainted",
	plan.Untainted:         "{loses|lose} a taint",
}

func (h *happening) words() string {
	if h.Type == plan.StepBegun {
		return "$ " + h.Reason
	}
	nodes := words.And(h.nodes.list)
	if len(h.nodes.list) > 3 {
		nodes = words.Count(len(h.nodes.list), "node")
	}
	subject, count := nodes, len(h.nodes.list)
	workloads := words.And(h.workloads.list)
	if len(h.workloads.list) > 2 {
		workloads = words.Count(len(h.workloads.list), "workload")
	}
	switch pods := len(h.pods.list); {
	case pods == 0 && workloads != "":
		subject = workloads
	case pods == 1:
		subject, count = h.pods.list[0], 1
	case pods > 1 && !slices.ContainsFunc(h.workloads.list, func(name string) bool { return !strings.Contains(name, "/pod/") }):
		subject, count = words.Some(h.pods.list, 2), pods
	case pods > 1:
		subject, count = words.Count(pods, "pod")+" of "+workloads, pods
	}
	phrase := phrases[h.Type]
	if forms, rest, agrees := strings.Cut(strings.TrimPrefix(phrase, "{"), "}"); agrees {
		one, many, _ := strings.Cut(forms, "|")
		phrase = words.Agree(count, one, many) + rest
	}
	text := subject + " " + strings.Replace(phrase, "NODES", nodes, 1)
	if h.Reason != "" && h.Reason != "various" {
		text += ": " + h.Reason
	}
	return text
}
