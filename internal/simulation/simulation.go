// Package simulation is a cluster in memory: a store, the controllers, the
// placement engine, and stand-ins for the kubelets and the storage drivers.
//
// It reads no clock. Its time moves when the caller says so, in leaps for a
// plan or with the wall clock for a sandbox, and the same calls always give the
// same cluster. A Cluster belongs to one goroutine at a time.
package simulation

import (
	"cmp"
	"iter"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth/berth/internal/base/undo"
	"github.com/berth/berth/internal/cluster/admission"
	"github.com/berth/berth/internal/cluster/inventory"
	"github.com/berth/berth/internal/cluster/store"
	"github.com/berth/berth/internal/engine"
	"github.com/berth/berth/internal/simulation/controllers"
)

// Options are what a simulation cannot read from the objects.
type Options struct {
	// Admission is what new objects go through. Nil means the API server's default plugins.
	Admission *admission.Chain
	// Profiles configure the scheduler. None means kube-scheduler's defaults.
	Profiles []engine.Profile

	// StartsIn is how long a pod takes from being bound to being Ready. Nil means no time.
	StartsIn func(*corev1.Pod) time.Duration
	// StopsWithin is how long a deleted pod takes to exit, unless its grace period ends sooner.
	StopsWithin time.Duration
	// JobsRunFor is how long a Job's pod runs before it succeeds. Zero means for ever.
	JobsRunFor time.Duration
	// NodeGracePeriod is how long a node may be silent. Zero means Kubernetes' default.
	NodeGracePeriod time.Duration

	// PlaceForOtherSchedulers places pods that name another scheduler, which otherwise stay Pending.
	PlaceForOtherSchedulers bool
	// WordRefusals gives a pod that fits nowhere kube-scheduler's condition and event, which takes a look at every node.
	WordRefusals bool
	// Finalizers keeps a deleted object, marked, for as long as it has any. Nothing here takes one off.
	Finalizers bool
	// History is how many changes [Cluster.Since] must be able to return.
	History int
}

// Cluster is a simulated cluster. Its writes queue work, which [Cluster.Settle] and [Cluster.AdvanceTo] carry out.
type Cluster struct {
	store.Reader
	controllers.Set
	options Options
	now     time.Time
	journal *undo.Journal
	store   *store.Store
	manager *controllers.Manager

	admission *admission.Chain
	// issued counts the names that were generated for each owner's pods.
	issued undo.Map[store.Key, int]

	engine    *engine.Engine
	inEngine  time.Duration
	scheduler *scheduler
	observers []Observer
}

// Observer hears of all that happens, as it happens. It may read the cluster, and must not write to it.
type Observer interface {
	Changed(change store.Change)
	Recorded(event controllers.Event)
}

// New returns a cluster that holds the inventory's objects at the inventory's time. It is at rest, except that
// the pending pods are in the scheduler's queue and the terminating ones will go.
// The objects are shared, and never changed.
func New(inv *inventory.Inventory, options Options) *Cluster {
	c := &Cluster{options: options, now: justAfter(inv.Now), journal: &undo.Journal{}, engine: engine.New(options.Profiles...)}
	var objects []store.Object
	for obj := range inv.All() {
		objects = append(objects, obj)
	}
	c.store = store.New(c.journal, objects...)
	for _, set := range controllers.ImpliedReplicaSets(c.store, inv.Pods) {
		c.store.Put(set)
		objects = append(objects, set)
	}
	c.Reader = c.store
	c.admission = cmp.Or(options.Admission, admission.New(nil)).On(admissionView{c})
	c.issued = undo.NewMap[store.Key, int](c.journal)

	stop := c.timeEngine()
	c.engine.Reserve(len(inv.Nodes), len(inv.Pods))
	for _, obj := range objects {
		c.engine.Set(obj)
	}
	stop()

	c.manager = controllers.NewManager(c, c.journal)
	kubelets := controllers.Add(c.manager, c.newKubelets)
	c.Set = controllers.Start(c.manager, controllers.Settings{
		NodeGracePeriod: cmp.Or(options.NodeGracePeriod, controllers.DefaultNodeGracePeriod), JobDeadlines: options.JobsRunFor > 0,
	})
	c.StandIns.Adopt(inv.Pods)
	controllers.Add(c.manager, c.newProvisioner)
	c.scheduler = controllers.Add(c.manager, c.newScheduler)
	for _, pod := range inv.Pods {
		c.scheduler.admit(pod)
		kubelets.resume(pod)
	}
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

// Engine returns the engine, which is up to date but for the conditions of running pods. Whoever changes it must take the change back.
func (c *Cluster) Engine() *engine.Engine { return c.engine }

// TimeInEngine is the real time spent so far on placing pods and on keeping the engine's indexes.
func (c *Cluster) TimeInEngine() time.Duration { return c.inEngine }

func (c *Cluster) timeEngine() (stop func()) {
	began := time.Now()
	return func() { c.inEngine += time.Since(began) }
}

// Count returns how many objects of a kind there are.
func (c *Cluster) Count(kind store.Kind) int { return c.store.Count(kind) }

// All returns the objects of a kind in no particular order.
func (c *Cluster) All(kind store.Kind) iter.Seq[store.Object] { return c.store.All(kind) }

// Revision is the resourceVersion of the latest write.
func (c *Cluster) Revision() int64 { return c.store.Revision() }

// Since returns the changes after a revision, or false if that is further back than [Options.History].
func (c *Cluster) Since(revision int64) ([]store.Change, bool) { return c.store.Since(revision) }

// Now returns the cluster's time.
func (c *Cluster) Now() time.Time { return c.now }

// Next returns when something will next happen by itself, if anything will.
func (c *Cluster) Next() (time.Time, bool) { return c.manager.Next() }

// Settle does all that is due now.
func (c *Cluster) Settle() { c.manager.RunDue() }

// AdvanceTo moves the clock forward, and does all that comes due on the way at its own time.
func (c *Cluster) AdvanceTo(t time.Time) {
	for next, more := c.Next(); more && !next.After(t); next, more = c.Next() {
		c.now = next
		c.Settle()
	}
	if t.After(c.now) {
		c.now = t
	}
}

// Hold keeps everything from acting on an object until [Cluster.Release].
func (c *Cluster) Hold(key store.Key) { c.manager.Hold(key) }

// Release ends a hold.
func (c *Cluster) Release(key store.Key) { c.manager.Release(key) }

// Try runs a what-if and takes it back: objects, timers, the clock and all that the controllers remember.
// It settles the cluster first. What-ifs nest. Observers do not hear of the way back.
func (c *Cluster) Try(whatIf func()) {
	c.Settle()
	now, mark, engineMark := c.now, c.journal.Checkpoint(), c.engine.Checkpoint()
	whatIf()
	c.scheduler.dropActive()
	c.journal.Rollback(mark)
	c.engine.Rollback(engineMark)
	c.now = now
}
