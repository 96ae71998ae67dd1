// Package realtime runs a simulation on the wall clock, for many goroutines at once. It adds what only a cluster
// that people look at needs: stored events, watches, and a narration.
//
// Invariants:
//   - Between two calls the simulation is settled, unless it has more work than fits into a slice. That then goes on
//     between requests, and the clock slips.
//   - Nothing that holds the lock waits for a client.
package realtime

import (
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/internal/cluster/inventory"
	"github.com/berth/berth/internal/cluster/store"
	"github.com/berth/berth/internal/simulation"
	"github.com/berth/berth/internal/simulation/controllers"
)

const (
	podStartsIn = 200 * time.Millisecond
	jobsRunFor  = time.Second
	// history is how many changes back a watch can begin.
	history = 4096
	// The simulation keeps the lock for about one slice: in a request, and by itself.
	requestSlice, ownSlice = 250 * time.Millisecond, 50 * time.Millisecond
)

// Options are what the objects do not say.
type Options struct {
	cluster.Settings
	// Speed is how many seconds pass in the cluster in one of ours.
	Speed float64
	// Narrate is told what happens, a line at a time. It must not block, and may be nil.
	Narrate func(at time.Time, line string)
	// Warn is told each of admission's assumptions when it first matters. It must not block, and may be nil.
	Warn func(warning string)
}

// Cluster is a simulation that keeps time by itself.
type Cluster struct {
	// Release never changes.
	Release kube.Release

	clock  atomic.Pointer[clock]
	waking atomic.Bool
	warn   func(string)
	warned int

	mu     sync.Mutex
	sim    *simulation.Cluster
	alarm  *time.Timer
	closed bool
	// sliceEnds is the real time at which the simulation is to pause. behind says that it has had to.
	sliceEnds time.Time
	behind    bool
	// told is when the narration was last given out.
	told time.Time

	events    events
	keeper    housekeeper
	narrator  narrator
	followers map[kube.Kind]map[*Feed]struct{}
}

// Start returns a running cluster that owns the inventory's objects and some more. Its clock starts at the
// inventory's time, which must be a reading of [time.Now].
func Start(inv *inventory.Inventory, more []kube.Object, options Options) *Cluster {
	c := &Cluster{warn: options.Warn, followers: map[kube.Kind]map[*Feed]struct{}{}}
	c.clock.Store(&clock{inv.Now, inv.Now, options.Speed})
	view := cluster.New(inv, options.Settings)
	c.Release = view.Release
	for _, obj := range more {
		view.Put(obj)
	}
	c.sim = simulation.New(view, simulation.Options{
		WordRefusals: true, Finalizers: true, History: history,
		StartsIn: func(*corev1.Pod) time.Duration { return podStartsIn }, JobsRunFor: jobsRunFor,
	})
	c.events, c.keeper = newEvents(c.sim), newHousekeeper(c.sim)
	c.narrator = narrator{sim: c.sim, say: options.Narrate, speed: options.Speed, announced: map[kube.Key]time.Time{}}
	c.sim.Watch(observer{c})
	c.sim.InterruptWhen(c.outOfTime)
	c.alarm = time.AfterFunc(time.Hour, c.wake)
	_ = c.Write(func(sim *simulation.Cluster) error {
		for _, namespace := range inv.Namespaces {
			c.keeper.furnish(namespace)
		}
		for _, node := range inv.Nodes {
			c.keeper.furnish(node)
		}
		for _, set := range inv.DaemonSets {
			c.keeper.furnish(set)
		}
		for _, set := range inv.StatefulSets {
			c.keeper.furnish(set)
		}
		for _, pod := range inv.Pods {
			if condition := kube.Condition(pod, corev1.PodScheduled); condition != nil && condition.Reason == corev1.PodReasonUnschedulable || len(pod.Spec.ResourceClaims) > 0 {
				c.events.tried = append(c.events.tried, kube.KeyOf(pod))
			}
		}
		sim.TaintEviction.Resume()
		sim.DeviceTaintEviction.Resume()
		sim.Namespaces.Resume()
		sim.Karpenter.Resume()
		sim.NodeGroups.Resume()
		return nil
	})
	return c
}

// Stop halts the clock.
func (c *Cluster) Stop() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.closed = true
	c.alarm.Stop()
}

// clock showed a time when ours showed another, and has run at a speed since.
type clock struct {
	showed, when time.Time
	speed        float64
}

// Now is the cluster's time.
func (c *Cluster) Now() time.Time {
	clock := c.clock.Load()
	// Whole seconds are added apart, as a Duration overflows within weeks at the highest speed.
	seconds := time.Since(clock.when).Seconds() * clock.speed
	whole := int64(seconds)
	return time.Unix(clock.showed.Unix()+whole, int64(clock.showed.Nanosecond())+int64((seconds-float64(whole))*1e9))
}

// Read lends out the simulation, which look must not change. Objects may be kept, as none is ever changed.
func (c *Cluster) Read(look func(sim *simulation.Cluster)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	look(c.sim)
}

// Get returns the object under a key, or nil.
func (c *Cluster) Get(key kube.Key) kube.Object {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.sim.Get(key)
}

// Write lends out the simulation at the present time, and lets the cluster react before it returns. While the cluster
// is behind with its work, that reaction waits its turn.
func (c *Cluster) Write(change func(sim *simulation.Cluster) error) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.behind {
		return change(c.sim)
	}
	return c.work(requestSlice, change)
}

func (c *Cluster) wake() {
	if c.waking.Swap(true) { // or ever more of these would stand in line before each request
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.waking.Store(false)
	_ = c.work(ownSlice, func(*simulation.Cluster) error { return nil })
}

func (c *Cluster) outOfTime() bool { return time.Now().After(c.sliceEnds) }

func (c *Cluster) work(slice time.Duration, change func(sim *simulation.Cluster) error) error {
	c.sliceEnds = time.Now().Add(slice)
	c.sim.AdvanceTo(c.Now())
	err := change(c.sim)
	c.sim.Settle()
	c.keeper.work()
	interrupted := c.outOfTime()
	c.events.flush(slice/2, c.narrator.refused)
	c.sim.Settle()
	if c.behind = c.outOfTime() || c.events.pending(); !c.behind || time.Since(c.told) > time.Second { // nobody could read more
		c.narrator.flush()
		c.told = time.Now()
	}
	for warnings := c.sim.Admission.Warnings(); c.warn != nil && c.warned < len(warnings); c.warned++ {
		c.warn(warnings[c.warned])
	}
	if interrupted {
		c.slip()
	}
	c.setAlarm()
	return err
}

// slip sets the clock back to where the simulation has come.
func (c *Cluster) slip() {
	c.narrator.slipped(c.Now().Sub(c.sim.Now()))
	c.clock.Store(&clock{c.sim.Now(), time.Now(), c.clock.Load().speed})
}

func (c *Cluster) setAlarm() {
	next, due := c.sim.Due()
	if chore, waits := c.keeper.next(); waits && (!due || chore.Before(next)) {
		next, due = chore, true
	}
	const latest = 24 * time.Hour
	switch {
	case c.closed:
	case c.behind:
		c.alarm.Reset(time.Millisecond) // for the requests that wait
	case due:
		c.alarm.Reset(time.Duration(min(float64(next.Sub(c.Now()))/c.clock.Load().speed, float64(latest))))
	}
}

type observer struct{ *Cluster }

func (o observer) Changed(change store.Change) {
	for feed := range o.followers[change.Key.Kind] {
		feed.offer(change)
	}
	o.events.changed(change)
	o.keeper.changed(change)
	o.narrator.changed(change)
}

func (o observer) Recorded(event controllers.Event) {
	o.events.record(event)
	o.narrator.recorded(event)
}
