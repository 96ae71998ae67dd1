package plan

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth/berth/internal/controllers"
	"github.com/berth/berth/internal/kube"
	"github.com/berth/berth/internal/store"
	"github.com/berth/berth/internal/words"
)

// outcome is how a run ends.
type outcome struct {
	workloads []Workload
	findings  []Finding
	pending   []waiting
	// events is only kept for the run without steps.
	events []Event
}

// waiting is a pod that is left Pending.
type waiting struct {
	pod      *corev1.Pod
	workload store.Key
	anyway   bool
}

// end is when the last thing happened.
func (r *run) end() float64 {
	if len(r.events) == 0 {
		return 0
	}
	return r.events[len(r.events)-1].AtSeconds
}

func (r *run) sortedTracks() []*track {
	return slices.SortedFunc(maps.Values(r.tracks), func(a, b *track) int { return strings.Compare(a.name, b.name) })
}

// outcome judges a run that has come to rest. What the control, a run without the steps, has too is no bad news.
func (r *run) outcome(control *outcome) *outcome {
	o := &outcome{pending: r.leftPending(control)}
	o.workloads = r.workloads(control)
	r.findTrouble(o.pending)
	r.findPlacementTrouble(o.pending)
	o.findings = r.sortedFindings(control)
	return o
}

func (r *run) workloads(control *outcome) []Workload {
	without := map[string]*Workload{}
	if control != nil {
		for i := range control.workloads {
			without[control.workloads[i].Workload] = &control.workloads[i]
		}
	}
	rows := []Workload{}
	for _, t := range r.sortedTracks() {
		merelyPlaced := r.withoutSteps && t.key.Kind == store.Pod && t.before.ready == 0
		row := r.row(t)
		if !merelyPlaced && (len(t.series) > 1 || row.Wanted != t.before.wanted) {
			row.judge(t, without[t.name])
			rows = append(rows, row)
		}
	}
	slices.SortStableFunc(rows, func(a, b Workload) int {
		return cmp.Or(cmp.Compare(b.gravity(), a.gravity()), cmp.Compare(b.DownSeconds, a.DownSeconds), cmp.Compare(b.missing(), a.missing()))
	})
	return rows
}

func (r *run) wanted(t *track) int {
	wanted, known := r.asksFor(t.key)
	switch {
	case known:
		return wanted
	case t.gone || r.removedNamespaces[t.key.Namespace]:
		return 0
	case t.key.Kind == store.Pod:
		pod, _ := r.Get(t.key).(*corev1.Pod)
		if kube.Active(pod) || t.disrupted > 0 || t.struck || len(t.vacancies) > 0 {
			return 1
		}
		return 0
	case t.key.Kind == store.DaemonSet: // stood in for, so it is not known where it belongs
		return t.ready + len(slices.DeleteFunc(store.Only[*corev1.Pod](store.Dependents(r, t.key)), func(pod *corev1.Pod) bool { return !kube.Unplaced(pod) }))
	case t.key.Kind == store.Job && r.options.JobDuration > 0:
		return t.ready
	}
	return t.before.wanted
}

func (r *run) row(t *track) Workload {
	w := Workload{
		Workload: t.name, ReadyBefore: t.before.ready, ReadyAtWorst: t.worst, ReadyAfter: t.ready, Wanted: r.wanted(t), Ready: t.series,
	}
	usual := float64(min(w.ReadyBefore, w.Wanted))
	for i, point := range t.series {
		until := r.end()
		if i+1 < len(t.series) {
			until = t.series[i+1][0]
		}
		if point[1] < usual {
			w.DegradedSeconds += until - point[0]
		}
		if point[1] == 0 && usual > 0 {
			w.DownSeconds += until - point[0]
		}
	}
	w.StaysDown = usual > 0 && w.ReadyAfter == 0
	return w
}

func (w *Workload) missing() int { return max(0, w.Wanted-w.ReadyAfter) }

func (w *Workload) goesDown() bool { return w.ReadyAtWorst == 0 && min(w.ReadyBefore, w.Wanted) > 0 }

func (w *Workload) judge(t *track, without *Workload) {
	missingAnyway, downAnyway := max(0, t.before.wanted-t.before.ready), false
	if without != nil {
		missingAnyway = without.missing()
		downAnyway = without.goesDown() && (without.StaysDown || !w.StaysDown && w.DownSeconds <= without.DownSeconds)
		w.Anyway = without.Wanted == w.Wanted && slices.Equal(without.Ready, w.Ready)
	}
	// Nobody waits on a Job's pod as on a server's, and a daemon serves only its own node.
	isService := t.key.Kind != store.Job && t.key.Kind != store.DaemonSet
	w.BadNews = !w.Anyway && (w.missing() > missingAnyway || isService && w.goesDown() && !downAnyway)

	var parts []string
	switch {
	case w.StaysDown:
		parts = append(parts, "stays down")
	case w.goesDown():
		parts = append(parts, "down for "+Span(w.DownSeconds))
	case w.DegradedSeconds > 0 && w.ReadyAfter >= min(w.ReadyBefore, w.Wanted):
		parts = append(parts, "below strength for "+Span(w.DegradedSeconds))
	}
	switch {
	case t.loop != "":
		parts = append(parts, "again and again")
	case w.StaysDown:
	case w.missing() > 0 && w.missing() == missingAnyway:
		parts = append(parts, fmt.Sprintf("%d short of %d, as before", w.missing(), w.Wanted))
	case w.missing() > 0:
		parts = append(parts, fmt.Sprintf("stays %d short of %d", w.missing(), w.Wanted))
	case t.gone:
		parts = append(parts, "deleted")
	case t.rolled && len(parts) == 0:
		parts = append(parts, "never below strength")
	case len(parts) == 0 && w.ReadyAfter > w.ReadyBefore:
		parts = append(parts, fmt.Sprintf("%d more ready after %s", w.ReadyAfter-w.ReadyBefore, Span(w.Ready[len(w.Ready)-1][0])))
	case len(parts) == 0 && w.ReadyAfter < w.ReadyBefore && t.key.Kind == store.DaemonSet:
		parts = append(parts, "on "+words.Count(w.ReadyBefore-w.ReadyAfter, "node")+" fewer")
	case len(parts) == 0 && w.ReadyAfter < w.ReadyBefore:
		parts = append(parts, fmt.Sprintf("%d fewer wanted", w.ReadyBefore-w.ReadyAfter))
	}
	w.Outcome = cmp.Or(strings.Join(parts, ", "), "never below strength")
}

// gravity ranks a workload's fate.
func (w *Workload) gravity() int {
	switch {
	case w.Anyway:
		return 0
	case !w.BadNews && w.ReadyAtWorst >= w.ReadyBefore:
		return 1
	case !w.BadNews:
		return 2
	case w.StaysDown:
		return 5
	case w.goesDown():
		return 4
	}
	return 3
}

func (r *run) leftPending(control *outcome) (pending []waiting) {
	spare, same := map[store.Key]int{}, map[store.Key]bool{}
	if control != nil {
		for _, w := range control.pending {
			spare[w.workload]++
			same[store.KeyOf(w.pod)] = true
		}
	}
	for obj := range r.Find(pendingPods, store.Term{}) {
		pod := obj.(*corev1.Pod)
		w := waiting{pod, controllers.WorkloadOf(r, pod), same[store.KeyOf(pod)]}
		if w.anyway {
			spare[w.workload]--
		}
		pending = append(pending, w)
	}
	for i := range pending {
		if w := &pending[i]; !w.anyway && spare[w.workload] > 0 {
			w.anyway = true
			spare[w.workload]--
		}
	}
	return pending
}

var pendingPods = &store.Index{Kind: store.Pod, Terms: func(obj store.Object, terms []store.Term) []store.Term {
	if kube.Unplaced(obj.(*corev1.Pod)) {
		terms = append(terms, store.Term{})
	}
	return terms
}}

func (r *run) sortedFindings(control *outcome) []Finding {
	type topic struct {
		kind    FindingType
		subject string
	}
	anyway := map[topic]string{}
	if control != nil {
		for _, f := range control.findings {
			anyway[topic{f.Type, f.Subject}] = f.Message
		}
	}
	findings := append([]Finding{}, r.findings...)
	for i := range findings {
		if f := &findings[i]; anyway[topic{f.Type, f.Subject}] == f.Message {
			f.Anyway, f.BadNews = true, false
		}
	}
	slices.SortStableFunc(findings, func(a, b Finding) int {
		return cmp.Or(cmp.Compare(slices.Index(findingOrder, a.Type), slices.Index(findingOrder, b.Type)), strings.Compare(a.Subject, b.Subject))
	})
	return slices.Compact(findings)
}

// Harm counts the bad news of a run.
type Harm struct {
	// StayDown, GoDown and StayShort count workloads, each under the first that applies.
	StayDown  int `json:"stayDown"`
	GoDown    int `json:"goDown"`
	StayShort int `json:"stayShort"`
	// DownSeconds is the longest that a workload is down which comes back.
	DownSeconds float64             `json:"downSeconds"`
	Pending     int                 `json:"pending"`
	Findings    map[FindingType]int `json:"findings,omitempty"`
}

func harmOf(workloads []Workload, findings []Finding, pending []waiting) (h Harm) {
	for _, w := range workloads {
		switch {
		case !w.BadNews:
		case w.StaysDown:
			h.StayDown++
		case w.goesDown():
			h.GoDown++
			h.DownSeconds = max(h.DownSeconds, w.DownSeconds)
		default:
			h.StayShort++
		}
	}
	for _, f := range findings {
		if f.BadNews {
			if h.Findings == nil {
				h.Findings = map[FindingType]int{}
			}
			h.Findings[f.Type]++
		}
	}
	for _, w := range pending {
		if !w.anyway {
			h.Pending++
		}
	}
	return h
}

func (o *outcome) harm() Harm { return harmOf(o.workloads, o.findings, o.pending) }

func (h Harm) none() bool { return h.StayDown+h.GoDown+h.StayShort+h.Pending+len(h.Findings) == 0 }

// compare puts the lesser harm first. What lasts counts for more than what passes.
func (h Harm) compare(other Harm) int {
	ranks := func(h Harm) []int {
		lasting := h.Findings[EvictionLoop] + h.Findings[StuckRollout] + h.Findings[JobFailed] + h.Findings[PodLost]
		return []int{
			h.StayDown, lasting, h.GoDown, h.StayShort, h.Findings[BlockedDrain] + h.Findings[BlockedStep], h.Pending,
			h.Findings[BudgetBroken], int(h.DownSeconds), h.Findings[NotPlaceable] + h.Findings[DaemonSetMisses],
		}
	}
	return slices.Compare(ranks(h), ranks(other))
}

// NoHarm is what [Harm.String] says of none.
const NoHarm = "no harm"

// String lists the harm in words, or says that there is none.
func (h Harm) String() string {
	var parts []string
	add := func(n int, noun, one, many string) {
		if n > 0 {
			parts = append(parts, words.Count(n, noun)+" "+words.Agree(n, one, many))
		}
	}
	if h.Findings[BlockedDrain] > 0 {
		parts = append(parts, "the drain is blocked")
	} else if h.Findings[BlockedStep] > 0 {
		parts = append(parts, "a step is blocked")
	}
	add(h.StayDown, "workload", "stays down", "stay down")
	add(h.GoDown, "workload", "is down for "+Span(h.DownSeconds), "are down for up to "+Span(h.DownSeconds))
	add(h.StayShort, "workload", "stays short of replicas", "stay short of replicas")
	add(h.Findings[EvictionLoop], "workload", "is in an eviction loop", "are in eviction loops")
	add(h.Findings[StuckRollout], "rollout", "is stuck", "are stuck")
	add(h.Findings[JobFailed], "Job", "fails", "fail")
	add(h.Findings[PodLost], "pod", "is lost for good", "are lost for good")
	add(h.Pending, "pod", "is left Pending", "are left Pending")
	add(h.Findings[BudgetBroken], "budget", "is broken", "are broken")
	if h.Findings[DataLost] > 0 {
		parts = append(parts, "local data is lost")
	}
	add(h.Findings[NotPlaceable], "workload", "could not be placed again", "could not be placed again")
	add(h.Findings[DaemonSetMisses], "DaemonSet", "misses nodes", "miss nodes")
	if len(parts) == 0 && !h.none() {
		parts = append(parts, "pods are not replaced")
	}
	return cmp.Or(words.And(parts), NoHarm)
}
