package harm

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/base/words"
	"github.com/berth/berth/internal/cluster/store"
	"github.com/berth/berth/internal/simulation"
)

// Workload is how a workload fares. A pod counts as ready while it is Ready, not told to stop, and on a node that is alive.
type Workload struct {
	// Workload is "namespace/kind/name".
	Workload     string   `json:"workload"`
	Key          kube.Key `json:"-"`
	ReadyBefore  int      `json:"readyBefore"`
	ReadyAtWorst int      `json:"readyAtWorst"`
	ReadyAfter   int      `json:"readyAfter"`
	// Wanted is how many replicas it should have in the end.
	Wanted int `json:"wanted"`
	// DownSeconds is the time with no pod ready, up to the end of the plan. StaysDown says that it goes on.
	DownSeconds float64 `json:"downSeconds"`
	StaysDown   bool    `json:"staysDown"`
	// DegradedSeconds is the time with fewer pods ready than both before and wanted.
	DegradedSeconds float64 `json:"degradedSeconds"`
	// Needs is set if it keeps some pods but falls below so many, its majority or its stated least, for BelowSeconds.
	Needs        int     `json:"needs,omitempty"`
	BelowSeconds float64 `json:"belowSeconds,omitempty"`
	Priority     int32   `json:"priority"`
	// Outcome is all that in a few words.
	Outcome string `json:"outcome"`
	BadNews bool   `json:"badNews"`
	// Anyway says that it fares the same without the steps.
	Anyway bool `json:"anyway,omitempty"`
	// Routine says that it is a daemon which only follows the nodes that come and go.
	Routine bool `json:"-"`
	// Ready has the number of ready pods from each time on, as [seconds, count].
	Ready [][2]float64 `json:"ready"`

	needs Needs
	// service is false for a Job, whose pods nobody waits on as on a server's, and for a daemon, which serves only its own node.
	service bool
}

// workloadsOf has a row for each workload that something happened to. Without any steps, a bare pod that is merely placed has none.
func workloadsOf(r *recorder, control []Workload, stepless bool) []Workload {
	without := map[kube.Key]*Workload{}
	for i := range control {
		without[control[i].Key] = &control[i]
	}
	rows := []Workload{}
	for _, t := range r.sortedTracks() {
		merelyPlaced := stepless && t.key.Kind == kube.Pod && t.before.Ready == 0
		row := rowOf(r, t)
		if !merelyPlaced && (len(t.series) > 1 || row.Wanted != t.before.Wanted) {
			row.judge(t, without[t.key])
			rows = append(rows, row)
		}
	}
	slices.SortStableFunc(rows, func(a, b Workload) int {
		if by := cmp.Compare(b.gravity(), a.gravity()); by != 0 {
			return by
		} else if by = b.Severity().Compare(a.Severity()); by != 0 && a.BadNews {
			return by
		}
		return cmp.Or(cmp.Compare(b.DownSeconds, a.DownSeconds), cmp.Compare(b.missing(), a.missing()))
	})
	return rows
}

// wanted is how many replicas a workload should have in the end.
func wanted(r *recorder, t *track) int {
	switch asked, known := simulation.Wanted(r.Cluster, t.key); {
	case r.namespaceGoes(t.key.Namespace):
		return r.Doomed[t.key]
	case known:
		return asked
	case t.gone:
		return t.orphans
	case t.servesItsNode: // its owner is not known, so neither is where it belongs
		return t.ready + len(slices.DeleteFunc(store.Only[*corev1.Pod](store.Dependents(r, t.key)), func(pod *corev1.Pod) bool {
			return !kube.Unplaced(pod) || t.key.Kind != kube.DaemonSet
		}))
	case t.key.Kind == kube.Pod:
		pod, _ := r.Get(t.key).(*corev1.Pod)
		if kube.Active(pod) || t.disrupted > 0 || t.struck || len(t.vacancies) > 0 {
			return 1
		}
		return 0
	case t.key.Kind == kube.Job && r.Options().JobsRunFor > 0:
		return t.ready
	}
	return t.before.Wanted
}

func rowOf(r *recorder, t *track) Workload {
	w := Workload{
		Workload: t.name, Key: t.key, ReadyBefore: t.before.Ready, ReadyAtWorst: t.worst, ReadyAfter: t.ready, Wanted: wanted(r, t), Ready: t.series,
	}
	w.Priority, w.service = t.priority, !t.isBatch() && !t.servesItsNode
	usual := float64(min(w.ReadyBefore, w.Wanted))
	w.DegradedSeconds, w.DownSeconds = w.secondsBelow(usual, r.end()), w.secondsBelow(min(usual, 1), r.end())
	w.StaysDown = usual > 0 && w.ReadyAfter == 0
	w.noteShortfall(r, t)
	return w
}

func (w *Workload) secondsBelow(count, end float64) (seconds float64) {
	for i, point := range w.Ready {
		until := end
		if i+1 < len(w.Ready) {
			until = w.Ready[i+1][0]
		}
		if point[1] < count {
			seconds += until - point[0]
		}
	}
	return seconds
}

func (w *Workload) missing() int { return max(0, w.Wanted-w.ReadyAfter) }

// GoesDown reports whether it has no ready pod at some moment.
func (w *Workload) GoesDown() bool { return w.ReadyAtWorst == 0 && min(w.ReadyBefore, w.Wanted) > 0 }

func (w *Workload) judge(t *track, without *Workload) {
	missingAnyway, downAnyway := max(0, t.before.Wanted-t.before.Ready), false
	if without != nil {
		missingAnyway = without.missing()
		downAnyway = without.GoesDown() && (without.StaysDown || !w.StaysDown && w.DownSeconds <= without.DownSeconds)
		if w.Needs > 0 && without.Needs > 0 {
			downAnyway = without.Lasts() || !w.Lasts() && w.BelowSeconds <= without.BelowSeconds
		}
		w.Anyway = without.Wanted == w.Wanted && slices.Equal(without.Ready, w.Ready)
	}
	w.BadNews = !w.Anyway && (w.missing() > missingAnyway || w.service && (w.GoesDown() || w.Needs > 0) && !downAnyway)

	var parts []string
	switch {
	case w.StaysDown:
		parts = append(parts, "stays down")
	case w.GoesDown():
		parts = append(parts, "down for "+words.Span(w.DownSeconds))
	case w.Needs > 0:
		parts = append(parts, w.shortfall())
	case w.DegradedSeconds > 0 && w.ReadyAfter >= min(w.ReadyBefore, w.Wanted):
		parts = append(parts, "degraded for "+words.Span(w.DegradedSeconds))
	}
	switch {
	case t.loop != nil:
		parts = append(parts, "again and again")
	case w.Lasts():
	case w.missing() > 0 && w.missing() == missingAnyway:
		parts = append(parts, fmt.Sprintf("%d of %d ready, as before", w.ReadyAfter, w.Wanted))
	case w.missing() > 0:
		parts = append(parts, fmt.Sprintf("stays at %d of %d", w.ReadyAfter, w.Wanted))
	case t.gone && w.ReadyAfter > 0:
		parts = append(parts, "deleted, but its pods run on")
	case t.gone:
		parts = append(parts, "deleted")
	case len(parts) == 0 && w.ReadyBefore+w.ReadyAfter == 0:
		parts = append(parts, "has no ready pod before or after")
	case t.rolled && len(parts) == 0 && (w.ReadyAfter == w.ReadyBefore || w.ReadyAfter < w.ReadyBefore && !t.servesItsNode):
		parts = append(parts, "stays available")
	case len(parts) == 0 && w.ReadyAfter > w.ReadyBefore:
		parts = append(parts, fmt.Sprintf("%d more ready after %s", w.ReadyAfter-w.ReadyBefore, words.Span(w.Ready[len(w.Ready)-1][0])))
	case len(parts) == 0 && w.ReadyAfter < w.ReadyBefore && t.servesItsNode:
		parts = append(parts, "on "+words.Count(w.ReadyBefore-w.ReadyAfter, "node")+" fewer")
	case len(parts) == 0 && w.ReadyAfter == 0 && w.Key.Kind == kube.Job:
		parts = append(parts, "has no pod left")
	case len(parts) == 0 && w.ReadyAfter < w.ReadyBefore:
		parts = append(parts, fmt.Sprintf("%d fewer wanted", w.ReadyBefore-w.ReadyAfter))
	}
	w.Outcome = cmp.Or(strings.Join(parts, ", "), "stays available")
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
	}
	return 3
}
