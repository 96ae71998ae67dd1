// Package simulation is a cluster in memory: a view, the controllers, a
// scheduler, and stand-ins for the kubelets and the storage drivers.
//
// It reads no clock. Its time moves when the caller says so, in leaps for a
// plan or with the wall clock for a sandbox, and the same calls always give the
// same cluster. A Cluster belongs to one goroutine at a time.
package simulation

import (
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/base/undo"
	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/internal/cluster/store"
	"github.com/berth/berth/internal/simulation/controllers"
)

// Options are what a simulation cannot read from the objects.
type Options struct {
	// StartsIn is how long a pod takes from being bound to being Ready. Nil means no time.
	StartsIn func(*corev1.Pod) time.Duration
	// StopsWithin is how long a deleted pod takes to exit, unless its grace period ends sooner.
	StopsWithin time.Duration
	// JobsRunFor is how long a Job's pod runs before it succeeds. Zero means for ever.
	JobsRunFor time.Duration
	// NodeGracePeriod is how long a node may be silent. Zero means Kubernetes' default.
	NodeGracePeriod time.Duration

	// PlaceForOtherSchedulers places the pods of the other schedulers that were seen at work, which otherwise stay Pending.
	PlaceForOtherSchedulers bool
	// LastOfTies places a pod on the last of equally good nodes by name, and not on the first. That takes a look at every node.
	LastOfTies bool
	// WordRefusals gives a pod that fits nowhere kube-scheduler's condition and event, which takes a look at every node.
	WordRefusals bool
	// Finalizers keeps a deleted object, marked, for as long as it has any. Nothing here takes one off.
	// Without it, only what they held from the start is kept.
	Finalizers bool
	// Bounded ends a run that takes far more work than the cluster's size explains: see [Cluster.Exhausted].
	Bounded bool
	// NeedsControlPlane has nothing happen while the control plane's own nodes are down: see [Cluster.Outage].
	NeedsControlPlane bool
	// History is how many changes [store.Store.Since] must be able to return.
	History int
}

// Cluster is a simulated cluster. Its writes queue work, which [Cluster.Settle] and [Cluster.AdvanceTo] carry out.
// Write only through its own methods: those of the view would pass by the controllers. The view's engine is up to date
// but for the conditions of running pods.
type Cluster struct {
	*cluster.View
	controllers.Set
	Scalers
	// Origin is the view that it began as a fork of.
	Origin *cluster.View
	// StuckFinalizers are those of the pods that should have been gone long before the start, and that no dead node keeps.
	StuckFinalizers     func() sets.Set[string]
	stalledProvisioners func() map[string]kube.Key
	options             Options
	now                 time.Time
	manager             *controllers.Manager
	// issued counts the names that were generated for each owner's pods.
	issued       undo.Map[kube.Key, int]
	scheduler    *scheduler
	attacher     *attacher
	controlPlane controlPlane
	work         work
	observers    []Observer
}

// Observer hears of all that happens, as it happens. It may read the cluster, and must not write to it.
type Observer interface {
	Changed(change store.Change)
	Recorded(event controllers.Event)
}

// New returns a cluster that begins as a fork of the view, at the time when that was read. It is at rest, except that
// the pending pods are in the scheduler's queue, the young ones will start, and the terminating ones will go.
func New(view *cluster.View, options Options) *Cluster {
	c := &Cluster{View: view.Fork(), Origin: view, options: options, now: justAfter(view.ReadAt)}
	c.StuckFinalizers = sync.OnceValue(func() sets.Set[string] { return stuckFinalizers(view) })
	c.stalledProvisioners = sync.OnceValue(func() map[string]kube.Key { return stalledProvisioners(view) })
	c.History, c.issued = options.History, undo.NewMap[kube.Key, int](c.Journal)
	for _, set := range controllers.ImpliedReplicaSets(c) {
		c.View.Put(c.stamped(set))
	}
	for _, revision := range controllers.ImpliedRevisions(c) {
		c.View.Put(c.stamped(revision))
	}
	c.Engine() // it must hear of every write from here on

	c.manager = controllers.NewManager(c, c.Journal)
	kubelets := controllers.Add(c.manager, c.newKubelets)
	c.attacher = controllers.Add(c.manager, kubelets.newAttacher)
	c.Set = controllers.Start(c.manager, controllers.Settings{
		Release: c.Release, Engine: c.Engine(), Remove: c.Remove, HasAllPods: c.HasAllPods,
		NodeGracePeriod: options.NodeGracePeriod, JobDeadlines: options.JobsRunFor > 0,
	})
	c.StandIns.Adopt()
	controllers.Add(c.manager, c.newProvisioner)
	c.scheduler = controllers.Add(c.manager, c.newScheduler)
	for pod := range store.Each[*corev1.Pod](c) {
		c.scheduler.admit(pod)
		kubelets.resume(pod)
	}
	c.controlPlane = newControlPlane(c)
	c.startAutoscalers()
	return c
}

// justAfter keeps all that the simulation makes younger than all that it was given.
func justAfter(t time.Time) time.Time {
	if t.IsZero() {
		t = time.Unix(0, 0).UTC()
	}
	return t.Add(time.Nanosecond)
}

// Watch adds an observer, until the function that it returns is called.
func (c *Cluster) Watch(observer Observer) (stop func()) {
	c.observers = append(c.observers, observer)
	return func() { c.observers = slices.DeleteFunc(c.observers, func(o Observer) bool { return o == observer }) }
}

// Options returns what the cluster was started with.
func (c *Cluster) Options() Options { return c.options }

// Now returns the cluster's time.
func (c *Cluster) Now() time.Time { return c.now }

// Resume has the controllers go on with what the objects show to be unfinished, such as a rollout or a taint's clock.
func (c *Cluster) Resume() { c.manager.Resume() }

// Next returns when something will next happen by itself, unless the cluster is at rest.
func (c *Cluster) Next() (time.Time, bool) {
	next, more := c.Due()
	return next, more && !c.manager.AtRest()
}

// Due is [Cluster.Next] with what nobody waits for, such as a node's expiry.
func (c *Cluster) Due() (time.Time, bool) {
	next, more := c.manager.Next()
	if next.Before(c.now) { // it came due while the control plane was down
		next = c.now
	}
	return next, more && !c.halted()
}

func (c *Cluster) halted() bool { return c.work.exhausted || c.controlPlane.outage != nil }

// Settle does all that is due now.
func (c *Cluster) Settle() { c.manager.RunDue(c.mayWork) }

// AdvanceTo moves the clock forward, and does all that comes due on the way at its own time.
func (c *Cluster) AdvanceTo(t time.Time) {
	for next, more := c.Due(); more && !next.After(t); next, more = c.Due() {
		c.now = next
		if c.Settle(); c.manager.Interrupt != nil && c.manager.Interrupt() {
			return
		}
	}
	if t.After(c.now) {
		c.now = t
	}
}

// InterruptWhen has [Cluster.Settle] and [Cluster.AdvanceTo] leave the rest of their work for the next call once stop says so.
func (c *Cluster) InterruptWhen(stop func() bool) { c.manager.Interrupt = stop }

// Hold keeps everything from acting on an object until [Cluster.Unhold].
func (c *Cluster) Hold(key kube.Key) { c.manager.Hold(key) }

// Unhold ends a hold.
func (c *Cluster) Unhold(key kube.Key) { c.manager.Release(key) }

// Try runs a what-if and takes it back: objects, timers, the clock and all that the controllers remember.
// It settles the cluster first. What-ifs nest. Observers do not hear of the way back.
func (c *Cluster) Try(whatIf func()) {
	c.Settle()
	now, work, mark, engineMark := c.now, c.work, c.Journal.Checkpoint(), c.Engine().Checkpoint()
	whatIf()
	c.scheduler.queue.DropActive()
	c.Journal.Rollback(mark)
	c.Engine().Rollback(engineMark)
	c.now, c.work = now, work
}

// Unobserved is [Cluster.Try] for a what-if that none of the present observers is to hear of.
func (c *Cluster) Unobserved(whatIf func()) {
	c.Settle()
	observers := c.observers
	c.observers = nil
	c.Try(whatIf)
	c.observers = observers
}
