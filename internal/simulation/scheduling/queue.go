package scheduling

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"

	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/base/ordered"
	"github.com/berth/berth/internal/base/undo"
	"github.com/berth/berth/internal/engine"
)

// Queue hands out pods in the scheduler's order. One that fits nowhere is parked until something happens that could help it.
type Queue struct {
	journal *undo.Journal
	parked  undo.Map[kube.Key, []engine.QueueingHint]
	byHint  map[engine.QueueingHint]undo.Map[kube.Key, struct{}]

	// These are empty whenever a simulation has settled, so the journal need not know them.
	active      *ordered.Queue[*activePod]
	activeByKey map[kube.Key]*activePod
	met         map[engine.QueueingHint]bool
}

type activePod struct {
	pod      *corev1.Pod
	priority int32
	since    time.Time
	late     bool
	turn     int
	position int
}

// NewQueue returns an empty queue, whose parked pods the journal can take back.
func NewQueue(journal *undo.Journal) *Queue {
	return &Queue{
		journal: journal, parked: undo.NewMap[kube.Key, []engine.QueueingHint](journal), byHint: map[engine.QueueingHint]undo.Map[kube.Key, struct{}]{},
		active:      ordered.NewQueue(byTurn, func(a *activePod, position int) { a.position = position }),
		activeByKey: map[kube.Key]*activePod{}, met: map[engine.QueueingHint]bool{},
	}
}

func byTurn(a, b *activePod) int {
	switch {
	case a.late && b.late:
		return cmp.Compare(a.turn, b.turn)
	case a.late:
		return 1
	case b.late:
		return -1
	}
	if order := cmp.Or(cmp.Compare(b.priority, a.priority), a.since.Compare(b.since)); order != 0 {
		return order
	}
	return engine.QueueOrder(a.pod, b.pod)
}

// Activate has a pod tried. Among pods of one priority, the one that has waited since the earliest time goes first.
func (q *Queue) Activate(pod *corev1.Pod, since time.Time) {
	q.add(activePod{pod: pod, priority: corev1helpers.PodPriority(pod), since: since})
}

// ActivateLate has a pod tried after all others. Several such go by their turns, whatever their priorities.
func (q *Queue) ActivateLate(pod *corev1.Pod, turn int) {
	q.add(activePod{pod: pod, late: true, turn: turn})
}

func (q *Queue) add(entry activePod) {
	if key := kube.KeyOf(entry.pod); q.activeByKey[key] == nil {
		q.activeByKey[key] = new(entry)
		q.active.Add(q.activeByKey[key])
	}
}

// Pop returns the next pod to try, if there is one.
func (q *Queue) Pop() (kube.Key, bool) {
	if q.active.Len() == 0 {
		return kube.Key{}, false
	}
	key := kube.KeyOf(q.active.Remove(0).pod)
	delete(q.activeByKey, key)
	return key, true
}

// Park notes what could help a pod, in place of what was noted before.
func (q *Queue) Park(key kube.Key, hints []engine.QueueingHint) {
	if slices.Equal(hints, q.parked.Get(key)) {
		return
	}
	q.Forget(key)
	q.parked.Set(key, hints)
	for _, hint := range hints {
		if _, known := q.byHint[hint]; !known {
			q.byHint[hint] = undo.NewMap[kube.Key, struct{}](q.journal)
		}
		q.byHint[hint].Set(key, struct{}{})
	}
}

// Forget takes a pod out, whether it is active or parked.
func (q *Queue) Forget(key kube.Key) {
	if active := q.activeByKey[key]; active != nil {
		q.active.Remove(active.position)
		delete(q.activeByKey, key)
	}
	for _, hint := range q.parked.Get(key) {
		if q.byHint[hint].Delete(key); q.byHint[hint].Len() == 0 && !q.journal.Recording() {
			delete(q.byHint, hint)
		}
	}
	q.parked.Delete(key)
}

// Observe hears of a change to an object, and reports whether [Queue.Wake] now has something to do.
func (q *Queue) Observe(before, after kube.Object) bool {
	if q.parked.Len() == 0 {
		return false
	}
	engine.HintsOf(before, after, func(hint engine.QueueingHint) {
		if q.byHint[hint].Len() > 0 {
			q.met[hint] = true
		}
	})
	return len(q.met) > 0
}

// Wake calls retry, perhaps more than once, for each parked pod that the changes since the last call could help.
func (q *Queue) Wake(retry func(kube.Key)) {
	for hint := range q.met {
		for key := range q.byHint[hint].All() {
			retry(key)
		}
	}
	clear(q.met)
}

// DropActive empties what the journal does not know, before that is rolled back.
func (q *Queue) DropActive() {
	q.active.Clear()
	clear(q.activeByKey)
	clear(q.met)
}
