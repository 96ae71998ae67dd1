package realtime

import (
	"errors"
	"slices"

	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/cluster/store"
)

// maxBacklog is how many changes may wait for a reader before it is given up on.
const maxBacklog = 30_000

// mostTaken keeps a slow reader from holding a second backlog of its own.
const mostTaken = 1000

// errTooOld says that changes are no longer known, so that the reader has to list again.
var errTooOld = errors.New("too old resource version")

// Feed is the changes to one kind, queued for one reader.
type Feed struct {
	cluster   *Cluster
	kind      kube.Kind
	namespace string
	ready     chan struct{}
	// backlog and overrun are under the cluster's lock.
	backlog []store.Change
	overrun bool
}

// FollowFromNow returns the objects of a kind in a namespace, or in all if that is empty, their revision, and a feed
// of what happens next.
func (c *Cluster) FollowFromNow(kind kube.Kind, namespace string) ([]kube.Object, int64, *Feed) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Collect(c.sim.List(kind, namespace)), c.sim.Revision(), c.follow(kind, namespace)
}

// FollowSince returns a feed of the changes after a revision.
func (c *Cluster) FollowSince(kind kube.Kind, namespace string, revision int64) *Feed {
	c.mu.Lock()
	defer c.mu.Unlock()
	feed := c.follow(kind, namespace)
	missed, known := c.sim.Since(revision)
	if !known || revision > c.sim.Revision() {
		feed.giveUp()
	}
	for _, change := range missed {
		if change.Key.Kind == kind {
			feed.offer(change)
		}
	}
	return feed
}

func (c *Cluster) follow(kind kube.Kind, namespace string) *Feed {
	feed := &Feed{cluster: c, kind: kind, namespace: namespace, ready: make(chan struct{}, 1)}
	if c.followers[kind] == nil {
		c.followers[kind] = map[*Feed]struct{}{}
	}
	c.followers[kind][feed] = struct{}{}
	return feed
}

func (f *Feed) offer(change store.Change) {
	switch {
	case f.overrun || f.namespace != "" && f.namespace != change.Key.Namespace:
	case len(f.backlog) == maxBacklog:
		f.giveUp()
	default:
		f.backlog = append(f.backlog, change)
		f.signal()
	}
}

func (f *Feed) giveUp() {
	f.backlog, f.overrun = nil, true
	f.signal()
}

func (f *Feed) signal() {
	select {
	case f.ready <- struct{}{}:
	default:
	}
}

// Ready receives when there may be something to take.
func (f *Feed) Ready() <-chan struct{} { return f.ready }

// Take returns waiting changes and the revision that they bring the reader to, or [errTooOld].
func (f *Feed) Take() ([]store.Change, int64, error) {
	f.cluster.mu.Lock()
	defer f.cluster.mu.Unlock()
	if f.overrun {
		return nil, 0, errTooOld
	}
	changes := f.backlog
	if len(changes) <= mostTaken {
		f.backlog = nil
		return changes, f.cluster.sim.Revision(), nil
	}
	changes, f.backlog = slices.Clone(changes[:mostTaken]), changes[mostTaken:]
	f.signal()
	return changes, changes[mostTaken-1].Revision, nil
}

// Close ends the feed.
func (f *Feed) Close() {
	f.cluster.mu.Lock()
	defer f.cluster.mu.Unlock()
	delete(f.cluster.followers[f.kind], f)
}
