package simulation

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth/berth/internal/base/ordered"
	"github.com/berth/berth/internal/base/undo"
	"github.com/berth/berth/internal/cluster/store"
	"github.com/berth/berth/internal/engine"
	"github.com/berth/berth/internal/simulation/hope"
)

// schedulingQueue hands out pods in the scheduler's order. One that fits
// nowhere is parked until something happens that could help it.
type schedulingQueue struct {
	journal *undo.Journal
	parked  undo.Map[store.Key, []hope.Hope]
	byHope  map[hope.Hope]undo.Map[store.Key, struct{}]

	// These are empty whenever the cluster has settled, so the journal need not know them.
	active    *ordered.Queue[*corev1.Pod]
	isActive  map[store.Key]bool
	fulfilled map[hope.Hope]bool
}

func newSchedulingQueue(journal *undo.Journal) *schedulingQueue {
	return &schedulingQueue{
		journal: journal, parked: undo.NewMap[store.Key, []hope.Hope](journal), byHope: map[hope.Hope]undo.Map[store.Key, struct{}]{},
		active: ordered.NewQueue(engine.QueueOrder, nil), isActive: map[store.Key]bool{}, fulfilled: map[hope.Hope]bool{},
	}
}

func (q *schedulingQueue) activate(pod *corev1.Pod) {
	if key := store.KeyOf(pod); !q.isActive[key] {
		q.isActive[key] = true
		q.active.Add(pod)
	}
}

func (q *schedulingQueue) dropActive() {
	q.active.Clear()
	clear(q.isActive)
	clear(q.fulfilled)
}

// pop returns the next pod to try, if there is one.
func (q *schedulingQueue) pop(pods store.Reader) (store.Key, bool) {
	for h := range q.fulfilled {
		for key := range q.byHope[h].All() {
			q.activate(pods.Get(key).(*corev1.Pod))
		}
	}
	clear(q.fulfilled)
	if q.active.Len() == 0 {
		return store.Key{}, false
	}
	key := store.KeyOf(q.active.Remove(0))
	delete(q.isActive, key)
	return key, true
}

// park notes what could help a pod that these rules refused.
func (q *schedulingQueue) park(pod *corev1.Pod, refusedBy []string) {
	key, hopes := store.KeyOf(pod), hope.Of(pod, refusedBy)
	if slices.Equal(hopes, q.parked.Get(key)) {
		return
	}
	q.forget(key)
	q.parked.Set(key, hopes)
	for _, h := range hopes {
		if _, known := q.byHope[h]; !known {
			q.byHope[h] = undo.NewMap[store.Key, struct{}](q.journal)
		}
		q.byHope[h].Set(key, struct{}{})
	}
}

func (q *schedulingQueue) forget(key store.Key) {
	for _, h := range q.parked.Get(key) {
		if q.byHope[h].Delete(key); q.byHope[h].Len() == 0 && !q.journal.Recording() {
			delete(q.byHope, h)
		}
	}
	q.parked.Delete(key)
}

// notice reports whether a change gives any parked pod new hope.
func (q *schedulingQueue) notice(change store.Change) bool {
	if q.parked.Len() == 0 {
		return false
	}
	hope.Fulfilled(change, q.fulfil)
	return len(q.fulfilled) > 0
}

func (q *schedulingQueue) fulfil(h hope.Hope) {
	if q.byHope[h].Len() > 0 {
		q.fulfilled[h] = true
	}
}
