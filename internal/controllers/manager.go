package controllers

import (
	"container/heap"
	"time"

	"github.com/berth/berth/internal/store"
)

// Manager holds the controllers and their agenda: what each has to look at, and when.
type Manager struct {
	api         API
	journal     *store.Journal
	controllers []Controller
	began       time.Time

	agenda agenda
	// sequence keeps tasks that are due together in the order in which they came.
	sequence int64
	// held has, for each object on hold, the tasks that came due meanwhile.
	held store.Map[store.Key, []job]
}

// NewManager returns a manager with no controllers.
func NewManager(api API, journal *store.Journal) *Manager {
	return &Manager{
		api: api, journal: journal, began: api.Now(),
		agenda: agenda{byJob: map[job]*appointment{}},
		held:   store.NewMap[store.Key, []job](journal),
	}
}

// Add starts a controller. Of tasks that are due together, those of an earlier controller go first.
func Add[C Controller](m *Manager, start func(Env) C) C {
	controller := start(Env{m.api, Queue{m, len(m.controllers)}, m.journal})
	m.controllers = append(m.controllers, controller)
	return controller
}

// Observe tells every controller of a change.
func (m *Manager) Observe(change store.Change) {
	for _, controller := range m.controllers {
		controller.Observe(change)
	}
}

// Next returns when the next task is due, if there is one.
func (m *Manager) Next() (time.Time, bool) {
	if len(m.agenda.heap) == 0 {
		return time.Time{}, false
	}
	return m.agenda.heap[0].due, true
}

// RunDue runs tasks until none is due.
func (m *Manager) RunDue() {
	for len(m.agenda.heap) > 0 && !m.agenda.heap[0].due.After(m.api.Now()) {
		next := m.agenda.heap[0].job
		m.book(next, nil)
		if waiting, held := m.held.Lookup(next.Key); held {
			m.held.Set(next.Key, append(waiting[:len(waiting):len(waiting)], next))
		} else {
			m.controllers[next.controller].Reconcile(next.Task)
		}
	}
}

// Hold keeps all controllers from acting on an object until [Manager.Release].
// It is how a loop that has been recognised is kept from running for ever.
func (m *Manager) Hold(key store.Key) {
	if _, held := m.held.Lookup(key); !held {
		m.held.Set(key, nil)
	}
}

// Release ends a hold.
func (m *Manager) Release(key store.Key) {
	for _, j := range m.held.Get(key) {
		Queue{m, j.controller}.Soon(j.Task)
	}
	m.held.Delete(key)
}

func (m *Manager) book(j job, next *appointment) {
	previous := m.agenda.swap(j, next)
	if m.journal.Recording() && previous != next {
		m.journal.OnRollback(func() { m.agenda.swap(j, previous) })
	}
}

// Queue is one controller's part of the agenda. A task stands in it once, at the earliest time asked for.
type Queue struct {
	manager    *Manager
	controller int
}

// Soon queues a task for this instant.
func (q Queue) Soon(task Task) { q.At(task, q.manager.api.Now()) }

// After queues a task for later.
func (q Queue) After(task Task, delay time.Duration) { q.At(task, q.manager.api.Now().Add(delay)) }

// At queues a task for a time.
func (q Queue) At(task Task, due time.Time) {
	m, j := q.manager, job{q.controller, task}
	if now := m.api.Now(); due.Before(now) {
		due = now
	}
	if booked := m.agenda.byJob[j]; booked == nil || due.Before(booked.due) {
		m.sequence++
		m.book(j, &appointment{job: j, due: due, sequence: m.sequence})
	}
}

// Reached reports whether a time has come, and otherwise queues the task for it.
func (q Queue) Reached(task Task, t time.Time) bool {
	if t.After(q.manager.api.Now()) {
		q.At(task, t)
		return false
	}
	return true
}

// Cancel takes a task off the agenda.
func (q Queue) Cancel(task Task) { q.manager.book(job{q.controller, task}, nil) }

type job struct {
	controller int
	Task
}

type appointment struct {
	job
	due      time.Time
	sequence int64
	position int
}

type agenda struct {
	heap  appointments
	byJob map[job]*appointment
}

// swap books next, or nothing, in place of what was booked for the job.
func (a *agenda) swap(j job, next *appointment) (previous *appointment) {
	if previous = a.byJob[j]; previous != nil {
		heap.Remove(&a.heap, previous.position)
		delete(a.byJob, j)
	}
	if next != nil {
		heap.Push(&a.heap, next)
		a.byJob[j] = next
	}
	return previous
}

type appointments []*appointment

func (h appointments) Len() int { return len(h) }

func (h appointments) Less(i, j int) bool {
	a, b := h[i], h[j]
	if order := a.due.Compare(b.due); order != 0 {
		return order < 0
	}
	if a.controller != b.controller {
		return a.controller < b.controller
	}
	return a.sequence < b.sequence
}

func (h appointments) Swap(i, j int) {
	h[i], h[j] = h[j], h[i]
	h[i].position, h[j].position = i, j
}

func (h *appointments) Push(item any) {
	a := item.(*appointment)
	a.position = len(*h)
	*h = append(*h, a)
}

func (h *appointments) Pop() any {
	last := len(*h) - 1
	a := (*h)[last]
	(*h)[last], *h = nil, (*h)[:last]
	return a
}
