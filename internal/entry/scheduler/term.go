package scheduler

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/berth/berth/internal/cluster/store"
	"github.com/berth/berth/internal/engine"
)

// shutdownGrace is how long the writes under way may take once the replica is told to stop.
const shutdownGrace = 10 * time.Second

var errWritesInDoubt = errors.New("some bindings are still unanswered")

// term is one spell of leading. But for inbox and ready, its fields belong to the goroutine of [term.loop].
type term struct {
	*Replica
	ctx     context.Context
	fail    context.CancelCauseFunc
	api     *api
	events  *recorder
	inbox   chan func()
	ready   atomic.Bool
	workers sync.WaitGroup

	engine *engine.Engine
	// objects is the cluster as last seen, but for the nominations of our own pods, which are as decided.
	objects  map[store.Kind]map[name]store.Object
	unsynced int
	// relisting is set while changes come from a list, and so in no order.
	relisting bool
	stopping  bool

	queue    *queue
	waiters  map[name]*waiter
	bindings lane
	statuses lane
	// chores are the writes for preemption, eviction and volumes.
	chores lane
	// throttled is set while the last binding waits for its turn under the client's rate limit.
	throttled bool
	// provisioning holds the assumed pods that wait for their volumes.
	provisioning map[*waiter]struct{}
	diagnoses    diagnoses
	evictor      *evictor
}

// serve runs one term. It winds down when stop ends, and breaks off when tenure does.
func (r *Replica) serve(stop, tenure context.Context, mayWrite func() bool) error {
	ctx, fail := context.WithCancelCause(tenure)
	defer fail(nil)
	api, err := newAPI(r, mayWrite)
	if err != nil {
		return err
	}
	t := &term{
		Replica: r, ctx: ctx, fail: fail, api: api, inbox: make(chan func(), 1024),
		engine: engine.New(r.Config.Profiles...), objects: map[store.Kind]map[name]store.Object{},
		queue: newQueue(r.metrics.pending), waiters: map[name]*waiter{}, provisioning: map[*waiter]struct{}{},
		bindings: lane{limit: 64}, statuses: lane{limit: 8}, chores: lane{limit: 16},
		diagnoses: diagnoses{inLine: map[name]bool{}},
	}
	t.events = t.startRecorder()
	if r.TaintEviction {
		t.evictor = newEvictor(t)
	}
	if err = t.startWatches(); err == nil {
		r.term.Store(t)
		err = t.loop(stop)
	}
	r.term.Store(nil)
	fail(nil)
	t.workers.Wait()
	if t.evictor != nil {
		t.evictor.timer.Stop()
	}
	for _, w := range t.waiters {
		t.drop(w)
	}
	r.metrics.cached.Reset()
	if tenure.Err() != nil {
		return nil
	}
	return err
}

func (t *term) loop(stop context.Context) error {
	for t.ctx.Err() == nil {
		// News goes before decisions, but only as much as is there now, so that neither starves the other.
		for range len(t.inbox) {
			(<-t.inbox)()
		}
		if stop.Err() != nil {
			return t.windDown()
		}
		if t.unsynced == 0 && (t.scheduleNext() || t.diagnoseNext()) {
			continue
		}
		select {
		case task := <-t.inbox:
			task()
		case <-stop.Done():
		case <-t.ctx.Done():
		}
	}
	return context.Cause(t.ctx)
}

func (t *term) windDown() error {
	t.stopping = true
	t.ready.Store(false)
	t.Log.Info("Stopping")
	grace, cancel := context.WithTimeout(t.ctx, shutdownGrace)
	defer cancel()
	for t.bindings.busy+t.statuses.busy+t.chores.busy+t.queue.sent > 0 && grace.Err() == nil {
		select {
		case task := <-t.inbox:
			task()
		case <-grace.Done():
		}
	}
	t.events.flush(grace)
	if t.queue.sent > 0 && t.Config.Election.Enabled {
		return errWritesInDoubt
	}
	return nil
}

// post hands a task to the loop, from any other goroutine.
func (t *term) post(task func()) {
	select {
	case t.inbox <- task:
	case <-t.ctx.Done():
	}
}

func (t *term) after(delay time.Duration, task func()) *time.Timer {
	return time.AfterFunc(delay, func() { t.post(task) })
}
