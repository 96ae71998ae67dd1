package scheduler

import (
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/engine/schedconfig"
)

func queuedPodFor(name string, priority int32, created int64) *queuedPod {
	return &queuedPod{pod: &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: name, CreationTimestamp: metav1.Unix(created, 0)}, Spec: corev1.PodSpec{Priority: &priority},
	}}
}

func TestQueueGoesByPriorityThenByWait(t *testing.T) {
	q := newQueue(newMetrics().pending)
	retried := queuedPodFor("retried", 0, 1)
	retried.attempts, retried.tried = 1, time.Unix(50, 0)
	for _, w := range []*queuedPod{retried, queuedPodFor("new", 0, 20), queuedPodFor("urgent", 9, 90), queuedPodFor("old", 0, 10)} {
		q.move(w, active)
	}
	var order []string
	for key, more := q.Pop(); more; key, more = q.Pop() {
		order = append(order, key.Name)
	}
	if want := []string{"urgent", "old", "new", "retried"}; !slices.Equal(order, want) {
		t.Errorf("got %v, want %v", order, want)
	}
}

func TestBackOffDoublesUpToItsLimit(t *testing.T) {
	session := &leaderSession{Replica: &Replica{Options: Options{Config: schedconfig.Default(kube.BerthScheduler)}, metrics: newMetrics()}}
	for attempts, seconds := range map[int]time.Duration{1: 1, 2: 2, 4: 8, 5: 10, 1000: 10} {
		w, before := queuedPodFor("pod", 0, 0), time.Now()
		w.attempts = attempts
		if session.backOff(w, unschedulable); w.notBefore.Before(before.Add(seconds*time.Second)) || time.Until(w.notBefore) > seconds*time.Second {
			t.Errorf("after %d attempts it waits %v", attempts, time.Until(w.notBefore))
		}
	}
}
