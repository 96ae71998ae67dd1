package report

import (
	"cmp"
	"slices"
	"strings"

	"github.com/berth/berth/internal/advice/harm"
	"github.com/berth/berth/internal/base/words"
)

// journey is the life of one pod within a plan.
type journey struct {
	Workload string `json:"workload"`
	Pod      string `json:"pod"`
	// From is the node that it leaves, and To the one that it is placed on.
	From  string `json:"from,omitempty"`
	To    string `json:"to,omitempty"`
	Stops []stop `json:"stops"`
	// Next is the place of its replacement among the journeys, and Previous that of the pod which it replaces.
	Next     *int `json:"next,omitempty"`
	Previous *int `json:"previous,omitempty"`

	made, left bool
}

// stop is one event in words. Of a pod's, Move is "leaves" or "arrives" if it does.
type stop struct {
	At    float64 `json:"at"`
	Label string  `json:"label"`
	Text  string  `json:"text"`
	Move  string  `json:"move,omitempty"`
}

func departs(e harm.Event) bool {
	return e.Type == harm.Evicted || e.Type == harm.Preempted || e.Type == harm.Deleted || e.Type == harm.Rejected
}

// journeys sorts the events by pod, and those that are about no pod by node.
func journeys(events []harm.Event, prose func(string) string) (all []journey, byNode map[string][]stop) {
	all, byNode = []journey{}, map[string][]stop{}
	living := map[string]int{}
	for _, e := range events {
		if e.Pod == "" && e.Node == "" {
			continue
		}
		h := happening{Event: e}
		h.add(e)
		s := stop{At: e.AtSeconds, Label: words.Span(e.AtSeconds), Text: prose(h.told())}
		if e.Pod == "" {
			byNode[e.Node] = append(byNode[e.Node], s)
			continue
		}
		if rest, found := strings.CutPrefix(s.Text, prose(e.Pod)+" "); found {
			s.Text = "It " + rest
		}
		if _, known := living[e.Pod]; !known || e.Type == harm.Created {
			living[e.Pod], all = len(all), append(all, journey{Workload: e.Workload, Pod: e.Pod, made: e.Type == harm.Created})
		}
		switch j := &all[living[e.Pod]]; {
		case departs(e):
			j.From, j.left, s.Move = e.Node, true, "leaves"
		case e.Type == harm.Scheduled:
			j.To, s.Move = e.Node, "arrives"
		}
		all[living[e.Pod]].Stops = append(all[living[e.Pod]].Stops, s)
	}
	pairReplacements(all)
	return all, byNode
}

// pairReplacements goes by the name for a StatefulSet, by the node for a DaemonSet, and else by the order, as Kubernetes
// itself does not say which pod stands for which.
func pairReplacements(all []journey) {
	leaving := func(i int) float64 {
		return all[i].Stops[slices.IndexFunc(all[i].Stops, func(s stop) bool { return s.Move == "leaves" })].At
	}
	var left []int
	for i := range all {
		if all[i].left {
			left = append(left, i)
		}
	}
	slices.SortStableFunc(left, func(a, b int) int { return cmp.Compare(leaving(a), leaving(b)) })
	type place struct{ workload, within string }
	placeOf := func(j *journey, node string) place {
		switch kindIn(j.Workload) {
		case "statefulset":
			return place{j.Workload, j.Pod}
		case "daemonset":
			return place{j.Workload, node}
		}
		return place{workload: j.Workload}
	}
	made := map[place][]int{}
	for i := range all {
		if j := &all[i]; j.made {
			made[placeOf(j, j.To)] = append(made[placeOf(j, j.To)], i)
		}
	}
	for _, i := range left {
		at := placeOf(&all[i], all[i].From)
		// A pod that was made within the plan is replaced only by a later one.
		if n := slices.IndexFunc(made[at], func(next int) bool { return !all[i].made || next > i }); n >= 0 {
			next := made[at][n]
			all[i].Next, all[next].Previous, made[at] = &next, &i, slices.Delete(made[at], n, n+1)
		}
	}
}

// kindIn takes "namespace/kind/name".
func kindIn(workload string) string {
	_, rest, _ := strings.Cut(workload, "/")
	kind, _, _ := strings.Cut(rest, "/")
	return kind
}
