package report

import (
	"slices"

	"github.com/berth/berth/internal/advice/harm"
	"github.com/berth/berth/internal/base/words"
	"github.com/berth/berth/internal/question/plan"
)

// happening is events of one kind that are told in one line.
type happening struct {
	harm.Event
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
	switch {
	case name == "" || n.seen[name] || len(n.list) > 0 && n.list[0] == name:
	case len(n.list) == 0: // most lists stay this short, and need no map
		n.list = []string{name}
	default:
		if n.seen == nil {
			n.seen = map[string]bool{}
		}
		n.seen[name], n.list = true, append(n.list, name)
	}
}

// likenesses say which events share a line, from the finest folding to the coarsest. Events never fold across a step.
var likenesses = []func(e harm.Event) harm.Event{
	func(e harm.Event) harm.Event { return e },
	func(e harm.Event) harm.Event { e.Pod, e.Node = "", ""; return e },
	func(e harm.Event) harm.Event { e.Pod, e.Node, e.Workload, e.Bare = "", "", "", false; return e },
	func(e harm.Event) harm.Event { e.Pod, e.Node, e.AtSeconds = "", "", 0; return e },
	func(e harm.Event) harm.Event { return harm.Event{Type: e.Type, Reason: e.Reason, Anyway: e.Anyway} },
	func(e harm.Event) harm.Event { return harm.Event{Type: e.Type, Anyway: e.Anyway} },
}

// timeline folds the events no further than it must to fit.
func (f folding) timeline(result *plan.Result) section {
	events, levels := result.Events, likenesses
	if f != unfolded {
		// All that autoscalers do by themselves would bury the rest.
		autoscaled := slices.ContainsFunc(result.NodeChanges, func(c harm.NodeChange) bool { return c.Anyway })
		harmed := map[string]bool{}
		for _, w := range result.Workloads {
			harmed[w.Workload] = w.BadNews
		}
		events = slices.DeleteFunc(slices.Clone(events), func(e harm.Event) bool {
			explainsHarm := e.Type == harm.Evicted && harmed[e.Workload]
			return e.Type == harm.Created || e.Type == harm.Gone || e.Routine || e.Anyway && autoscaled && !explainsHarm
		})
		if len(result.Steps) > 0 {
			levels = levels[1:]
		} else { // only where the pods go is of interest
			events = slices.DeleteFunc(events, func(e harm.Event) bool { return e.Type == harm.Ready })
		}
	}
	s := section{Title: "Timeline", Head: []string{"At", "What happens"}, Aside: true}
	for _, h := range fold(events, levels, f.lines) {
		at := words.Span(h.AtSeconds)
		if h.until > h.AtSeconds {
			at += " to " + words.Span(h.until)
		}
		s.Rows = append(s.Rows, []string{at, h.told()})
	}
	return s
}

// fold gathers events by the first of the likenesses that gives few enough lines, or else by the last.
func fold(events []harm.Event, levels []func(harm.Event) harm.Event, lines int) []*happening {
	for _, alike := range levels[:len(levels)-1] {
		if happenings := gather(events, alike, lines); happenings != nil {
			return happenings
		}
	}
	return gather(events, levels[len(levels)-1], len(events))
}

// gather returns nil if there would be more than so many happenings.
func gather(events []harm.Event, alike func(harm.Event) harm.Event, most int) (happenings []*happening) {
	open := map[harm.Event]*happening{}
	for _, e := range events {
		if e.Type == harm.StepBegun {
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
		h.add(e)
	}
	return happenings
}

func (h *happening) add(e harm.Event) {
	if h.Reason != e.Reason {
		h.Reason = "" // they have various
	}
	h.Bare = h.Bare && e.Bare
	h.count++
	h.until = e.AtSeconds
	h.pods.add(e.Pod)
	h.nodes.add(e.Node)
	h.workloads.add(e.Workload)
}

func (h *happening) told() string {
	if h.Anyway {
		return h.words() + " (with or without this change)"
	}
	return h.words()
}

// phrase completes a subject: a verb for one and for many, the rest, and whether the nodes follow.
type phrase struct {
	one, many, rest string
	nodes           bool
}

var phrases = map[harm.EventType]phrase{
	harm.Created:           {"is", "are", " created", false},
	harm.NotCreated:        {"cannot", "cannot", " create pods", false},
	harm.Scheduled:         {"is", "are", " placed on", true},
	harm.Unschedulable:     {"is", "are", " Pending", false},
	harm.Rejected:          {"is", "are", " rejected by", true},
	harm.WaitsForDisk:      {"waits", "wait", " for a disk", false},
	harm.FailsToStart:      {"does", "do", " not start", false},
	harm.Ready:             {"is", "are", " Ready", false},
	harm.Completed:         {"completes", "complete", "", false},
	harm.Evicted:           {"is", "are", " evicted from", true},
	harm.EvictionCancelled: {"is", "are", " no longer due to be evicted from", true},
	harm.EvictionRefused:   {"cannot", "cannot", " be evicted", false},
	harm.Preempted:         {"is", "are", " preempted on", true},
	harm.Deleted:           {"is", "are", " deleted", false},
	harm.Gone:              {"is", "are", " gone", false},
	harm.NodeLaunched:      {"is", "are", " launched", false},
	harm.NodeRetiring:      {"is", "are", " to be removed", false},
	harm.NodeAdded:         {"joins", "join", "", false},
	harm.NodeRemoved:       {"is", "are", " removed", false},
	harm.NodeFailed:        {"fails", "fail", "", false},
	harm.NodeNotReady:      {"is", "are", " marked not Ready", false},
	harm.NodeRecovered:     {"recovers", "recover", "", false},
	harm.Cordoned:          {"is", "are", " cordoned", false},
	harm.Uncordoned:        {"is", "are", " uncordoned", false},
	harm.Tainted:           {"is", "are", " tainted", false},
	harm.Untainted:         {"loses", "lose", " a taint", false},
}

func (h *happening) words() string {
	if h.Type == harm.StepBegun {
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
	case pods > 1 && h.Bare:
		subject, count = words.Some(h.pods.list, 2), pods
	case pods > 1:
		subject, count = words.Count(pods, "pod")+" of "+workloads, pods
	}
	p := phrases[h.Type]
	text := subject + " " + words.Agree(count, p.one, p.many) + p.rest
	if p.nodes {
		text += " " + nodes
	}
	if h.Reason != "" && (h.Type == harm.NodeLaunched || h.Type == harm.NodeRetiring) {
		text += " " + h.Reason
	} else if h.Reason != "" {
		text += ": " + h.Reason
	}
	return text
}
