package scheduler

import (
	"cmp"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	corev1 "k8s.io/api/core/v1"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"

	"github.com/berth/berth/internal/base/ordered"
	"github.com/berth/berth/internal/cluster/store"
	"github.com/berth/berth/internal/engine"
	"github.com/berth/berth/internal/simulation/hope"
)

// stage is where a waiter stands. The values that kube-scheduler also has are its names for its queues.
type stage string

const (
	nowhere    stage = ""
	gated      stage = "gated"
	active     stage = "active"
	backingOff stage = "backoff"
	parked     stage = "unschedulable"
	// A pod that is provisioning or sent has an assumed place.
	provisioning stage = "provisioning"
	sent         stage = "sent"
)

// waiter is a pod of ours that is not bound yet.
type waiter struct {
	pod      *corev1.Pod
	stage    stage
	position int
	hopes    []hope.Hope
	// timer ends the present stage, and is stopped if something else does first.
	timer *time.Timer

	attempts int
	// queued is when the pod could first be tried, and tried when it last was.
	queued, tried time.Time
	notBefore     time.Time

	assumed *assumption
	victims []*corev1.Pod
	status  status
}

// queue hands out pods by priority. One that fits nowhere is parked until something happens that could help it.
type queue struct {
	active    *ordered.Queue[*waiter]
	byHope    map[hope.Hope]map[*waiter]struct{}
	fulfilled map[hope.Hope]struct{}
	sent      int
	gauges    map[stage]prometheus.Gauge
}

func newQueue(pending *prometheus.GaugeVec) *queue {
	q := &queue{
		active: ordered.NewQueue(byTurn, func(w *waiter, position int) { w.position = position }),
		byHope: map[hope.Hope]map[*waiter]struct{}{}, fulfilled: map[hope.Hope]struct{}{}, gauges: map[stage]prometheus.Gauge{},
	}
	for _, s := range []stage{gated, active, backingOff, parked} {
		q.gauges[s] = pending.WithLabelValues(string(s))
	}
	return q
}

// move is the one way in which a waiter changes its stage.
func (q *queue) move(w *waiter, to stage, hopes ...hope.Hope) {
	if w.timer != nil {
		w.timer.Stop()
		w.timer = nil
	}
	if w.stage == active {
		q.active.Remove(w.position)
	}
	for _, h := range w.hopes {
		if delete(q.byHope[h], w); len(q.byHope[h]) == 0 {
			delete(q.byHope, h)
		}
	}
	q.count(w.stage, -1)
	w.stage, w.hopes = to, hopes
	q.count(w.stage, +1)
	for _, h := range hopes {
		if q.byHope[h] == nil {
			q.byHope[h] = map[*waiter]struct{}{}
		}
		q.byHope[h][w] = struct{}{}
	}
	if to == active {
		q.active.Add(w)
	}
}

func (q *queue) count(s stage, delta int) {
	if gauge := q.gauges[s]; gauge != nil {
		gauge.Add(float64(delta))
	} else if s == sent {
		q.sent += delta
	}
}

func (q *queue) notice(kind store.Kind, previous, next store.Object) {
	if len(q.byHope) > 0 {
		hope.Fulfilled(store.Change{Key: store.Key{Kind: kind}, Old: previous, New: next}, func(h hope.Hope) {
			if q.byHope[h] != nil {
				q.fulfilled[h] = struct{}{}
			}
		})
	}
}

// wake calls retry, which must move the waiter, for each one whose hope has been fulfilled.
func (q *queue) wake(retry func(*waiter)) {
	for h := range q.fulfilled {
		for w := range q.byHope[h] {
			retry(w)
		}
	}
	clear(q.fulfilled)
}

// byTurn puts a pod that has been tried behind its equals that have waited longer, so that hopeless pods cannot starve new ones.
func byTurn(a, b *waiter) int {
	if order := cmp.Or(cmp.Compare(corev1helpers.PodPriority(b.pod), corev1helpers.PodPriority(a.pod)), a.since().Compare(b.since())); order != 0 {
		return order
	}
	return engine.QueueOrder(a.pod, b.pod)
}

func (w *waiter) since() time.Time {
	if w.attempts > 0 {
		return w.tried
	}
	return w.pod.CreationTimestamp.Time
}
