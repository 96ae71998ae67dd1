package scheduler

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/internal/cluster/inventory"
	"github.com/berth/berth/internal/engine"
)

// shutdownGrace is how long the writes under way may take once the replica is told to stop.
const shutdownGrace = 10 * time.Second

var errWritesInDoubt = errors.New("some bindings are still unanswered")

// leaderSession is one spell of leading. But for inbox and ready, its fields belong to the goroutine of [leaderSession.loop].
type leaderSession struct {
	*Replica
	ctx     context.Context
	fail    context.CancelCauseFunc
	api     *api
	events  *recorder
	inbox   chan func()
	ready   atomic.Bool
	workers sync.WaitGroup

	// view is the cluster as last seen, but for the nominations of our own pods, which are as decided. Its engine also
	// has the places that are assumed.
	view   *cluster.View
	engine *engine.Engine
	// unsynced counts the kinds that scheduling waits for, and unsyncedForDiagnoses those that only diagnoses do.
	unsynced, unsyncedForDiagnoses int
	// relisting is set while changes come from a list, and so in no order.
	relisting bool
	stopping  bool

	queue    *queue
	queued   map[kube.Key]*queuedPod
	bindings writePool
	statuses writePool
	// chores are the writes for preemption, eviction and volumes.
	chores      writePool
	allocations writePool
	// holds has, by resource claim, the devices that are taken though the watch has not shown that yet.
	holds     map[kube.Key][]*hold
	holdsMade int
	// uncounted has, by budget, the victims that its status does not show yet.
	uncounted map[kube.Key][]*corev1.Pod
	// throttled is set while the last binding waits for its turn under the client's rate limit.
	throttled bool
	// provisioning holds the assumed pods that wait for their volumes or devices.
	provisioning map[*queuedPod]struct{}
	diagnoses    diagnoses
	evictor      *evictor
}

// serve runs one session. It winds down when stop ends, and breaks off when tenure does.
func (r *Replica) serve(stop, tenure context.Context, mayWrite func() bool) error {
	ctx, fail := context.WithCancelCause(tenure)
	defer fail(nil)
	api, err := newAPI(r, mayWrite)
	if err != nil {
		return err
	}
	release, known := r.release(stop)
	if !known {
		return nil
	}
	view := cluster.New(&inventory.Inventory{}, cluster.Settings{Profiles: r.Config.Profiles, Release: release})
	t := &leaderSession{
		Replica: r, ctx: ctx, fail: fail, api: api, inbox: make(chan func(), 1024),
		view: view, engine: view.Engine(),
		queue: newQueue(r.metrics.pending), queued: map[kube.Key]*queuedPod{}, provisioning: map[*queuedPod]struct{}{},
		bindings: writePool{limit: 64}, statuses: writePool{limit: 8}, chores: writePool{limit: 16}, allocations: writePool{limit: 64},
		holds: map[kube.Key][]*hold{}, uncounted: map[kube.Key][]*corev1.Pod{},
		diagnoses: diagnoses{inLine: map[kube.Key]bool{}},
	}
	t.events = t.startRecorder()
	if r.TaintEviction {
		t.evictor = newEvictor(t)
	}
	t.startWatches()
	r.session.Store(t)
	err = t.loop(stop)
	r.session.Store(nil)
	fail(nil)
	t.workers.Wait()
	if t.evictor != nil {
		t.evictor.timer.Stop()
	}
	for _, w := range t.queued {
		t.drop(w)
	}
	r.metrics.cached.Reset()
	if tenure.Err() != nil {
		return nil
	}
	return err
}

func (t *leaderSession) loop(stop context.Context) error {
	for t.ctx.Err() == nil {
		// News goes before decisions, but only as much as is there now, so that neither starves the other.
		for range len(t.inbox) {
			(<-t.inbox)()
		}
		t.events.inBurst.Store(t.bindings.busy > 0)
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

func (t *leaderSession) windDown() error {
	t.stopping = true
	t.ready.Store(false)
	t.Log.Info("Stopping")
	grace, cancel := context.WithTimeout(t.ctx, shutdownGrace)
	defer cancel()
	for t.bindings.busy+t.statuses.busy+t.chores.busy+t.allocations.busy+t.queue.sent > 0 && grace.Err() == nil {
		select {
		case task := <-t.inbox:
			task()
		case <-grace.Done():
		}
	}
	t.events.flush(grace)
	if t.queue.sent+t.allocations.busy > 0 && t.Config.Election.Enabled {
		return errWritesInDoubt
	}
	return nil
}

// post hands a task to the loop, from any other goroutine.
func (t *leaderSession) post(task func()) {
	select {
	case t.inbox <- task:
	case <-t.ctx.Done():
	}
}

func (t *leaderSession) after(delay time.Duration, task func()) *time.Timer {
	return time.AfterFunc(delay, func() { t.post(task) })
}
