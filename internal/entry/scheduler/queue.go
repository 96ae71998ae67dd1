package scheduler

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"
	corev1 "k8s.io/api/core/v1"

	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/base/undo"
	"github.com/berth/berth/internal/engine"
	"github.com/berth/berth/internal/simulation/scheduling"
)

// stage is where a queuedPod stands. The values that kube-scheduler also has are its names for its queues.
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

// queuedPod is a pod of ours that is not bound yet.
type queuedPod struct {
	pod   *corev1.Pod
	stage stage
	// timer ends the present stage, and is stopped if something else does first.
	timer *time.Timer

	attempts int
	// firstQueued is when the pod could first be tried, and tried when it last was.
	firstQueued, tried time.Time
	notBefore          time.Time

	assumed *assumption
	// failedOn has the nodes for which its reservations have failed.
	failedOn []string
	victims  []*corev1.Pod
	status   status
}

// queue adds the stages of a real scheduler to the scheduling queue, and counts the pods in each.
type queue struct {
	*scheduling.Queue
	sent   int
	gauges map[stage]prometheus.Gauge
}

func newQueue(pending *prometheus.GaugeVec) *queue {
	q := &queue{Queue: scheduling.NewQueue(&undo.Journal{}), gauges: map[stage]prometheus.Gauge{}}
	for _, s := range []stage{gated, active, backingOff, parked} {
		q.gauges[s] = pending.WithLabelValues(string(s))
	}
	return q
}

// move is the one way in which a queuedPod changes its stage.
func (q *queue) move(w *queuedPod, to stage, hints ...engine.QueueingHint) {
	if w.timer != nil {
		w.timer.Stop()
		w.timer = nil
	}
	q.Forget(kube.KeyOf(w.pod))
	q.count(w.stage, -1)
	w.stage = to
	q.count(w.stage, +1)
	switch to {
	case active:
		q.Activate(w.pod, w.since())
	case parked:
		q.Park(kube.KeyOf(w.pod), hints)
	}
}

func (q *queue) count(s stage, delta int) {
	if gauge := q.gauges[s]; gauge != nil {
		gauge.Add(float64(delta))
	} else if s == sent {
		q.sent += delta
	}
}

// since puts a pod that has been tried behind its equals that have waited longer, so that hopeless pods cannot starve new ones.
func (w *queuedPod) since() time.Time {
	if w.attempts > 0 {
		return w.tried
	}
	return w.pod.CreationTimestamp.Time
}
