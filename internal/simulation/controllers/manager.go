package controllers

import (
	"cmp"
	"time"

	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/base/ordered"
	"github.com/berth/berth/internal/base/undo"
	"github.com/berth/berth/internal/cluster/store"
)

// Manager holds the controllers and their agenda: what each has to look at, and when.
type Manager struct {
	api         API
	journal     *undo.Journal
	controllers []Controller
	began       time.Time
	// Interrupt, while it is set, says when to leave the rest of the work for later.
	Interrupt func() bool

	agenda agenda
	// sequence keeps tasks that are due together in the order in which they came.
	sequence int64
	// held has, for each object on hold, the tasks that came due meanwhile.
	held undo.Map[kube.Key, []job]
}

// NewManager returns a manager with no controllers.
func NewManager(api API, journal *undo.Journal) *Manager {
	return &Manager{
		api: api, journal: journal, began: api.Now(),
		agenda: newAgenda(),
		held:   undo.NewMap[kube.Key, []job](journal),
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

// Resume has the controllers go on with what the objects show to be unfinished, such as a rollout or a taint's clock.
func (m *Manager) Resume() {
	for _, controller := range m.controllers {
		if r, resumes := controller.(resumer); resumes {
			r.Resume()
		}
	}
}

// Next returns when the next task is due, if there is one.
func (m *Manager) Next() (time.Time, bool) {
	if m.agenda.queue.Len() == 0 {
		return time.Time{}, false
	}
	return m.agenda.queue.First().due, true
}

// AtRest reports whether nothing is left but what [Queue.Someday] has queued.
func (m *Manager) AtRest() bool { return m.agenda.queue.Len() == m.agenda.distant }

// RunDue runs tasks until none is due, or mayRun, which is asked before each, says no.
func (m *Manager) RunDue(mayRun func() bool) {
	for m.agenda.queue.Len() > 0 && !m.agenda.queue.First().due.After(m.api.Now()) && !m.interrupted() && mayRun() {
		next := m.agenda.queue.First().job
		m.book(next, nil)
		if waiting, held := m.held.Lookup(next.Key); held {
			m.held.Set(next.Key, append(waiting[:len(waiting):len(waiting)], next))
		} else {
			m.controllers[next.controller].Reconcile(next.Task)
		}
	}
}

func (m *Manager) interrupted() bool { return m.Interrupt != nil && m.Interrupt() }

// Hold keeps all controllers from acting on an object until [Manager.Release].
// It is how a loop that has been recognised is kept from running for ever.
func (m *Manager) Hold(key kube.Key) {
	if _, held := m.held.Lookup(key); !held {
		m.held.Set(key, nil)
	}
}

// Release ends a hold.
func (m *Manager) Release(key kube.Key) {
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
func (q Queue) At(task Task, due time.Time) { q.at(task, due, false) }

// Someday queues a task that is done if its time is reached, but that nobody waits for. It must have a key of its own.
func (q Queue) Someday(task Task, due time.Time) { q.at(task, due, true) }

func (q Queue) at(task Task, due time.Time, distant bool) {
	m, j := q.manager, job{q.controller, task}
	if now := m.api.Now(); due.Before(now) {
		due = now
	}
	if booked := m.agenda.byJob[j]; booked == nil || due.Before(booked.due) {
		m.sequence++
		m.book(j, &appointment{job: j, due: due, sequence: m.sequence, distant: distant})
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

// Interrupted reports whether a long task should stop here, and queue itself again.
func (q Queue) Interrupted() bool { return q.manager.interrupted() }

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
	distant  bool
}

type agenda struct {
	queue *ordered.Queue[*appointment]
	byJob map[job]*appointment
	// distant counts the appointments that nobody waits for.
	distant int
}

func newAgenda() agenda {
	return agenda{queue: ordered.NewQueue(earlierFirst, func(a *appointment, position int) { a.position = position }), byJob: map[job]*appointment{}}
}

func earlierFirst(a, b *appointment) int {
	return cmp.Or(a.due.Compare(b.due), cmp.Compare(a.controller, b.controller), cmp.Compare(a.sequence, b.sequence))
}

// swap books next, or nothing, in place of what was booked for the job.
func (a *agenda) swap(j job, next *appointment) (previous *appointment) {
	if previous = a.byJob[j]; previous != nil {
		a.queue.Remove(previous.position)
		delete(a.byJob, j)
		a.distant -= int(oneIf(previous.distant))
	}
	if next != nil {
		a.queue.Add(next)
		a.byJob[j] = next
		a.distant += int(oneIf(next.distant))
	}
	return previous
}
