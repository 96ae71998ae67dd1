package scheduler

import (
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/cluster/store"
	"github.com/berth/berth/internal/engine"
	"github.com/berth/berth/internal/engine/schedconfig"
	"github.com/berth/berth/internal/simulation/hope"
)

func waiterFor(name string, priority int32, created int64) *waiter {
	return &waiter{pod: &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: name, CreationTimestamp: metav1.Unix(created, 0)}, Spec: corev1.PodSpec{Priority: &priority},
	}}
}

func TestQueueGoesByPriorityThenByWait(t *testing.T) {
	q := newQueue(newMetrics().pending)
	retried := waiterFor("retried", 0, 1)
	retried.attempts, retried.tried = 1, time.Unix(50, 0)
	for _, w := range []*waiter{retried, waiterFor("new", 0, 20), waiterFor("urgent", 9, 90), waiterFor("old", 0, 10)} {
		q.move(w, active)
	}
	var order []string
	for q.active.Len() > 0 {
		order = append(order, q.active.First().pod.Name)
		q.move(q.active.First(), nowhere)
	}
	if want := []string{"urgent", "old", "new", "retried"}; !slices.Equal(order, want) {
		t.Errorf("got %v, want %v", order, want)
	}
}

func TestParkedPodWakesOnlyForWhatCouldHelp(t *testing.T) {
	q := newQueue(newMetrics().pending)
	cramped, repelled := waiterFor("cramped", 0, 0), waiterFor("repelled", 0, 0)
	q.move(cramped, parked, hope.Of(cramped.pod, []string{engine.NodeResourcesFit})...)
	q.move(repelled, parked, hope.Of(repelled.pod, []string{engine.TaintToleration})...)
	running, tainted := &corev1.Pod{Spec: corev1.PodSpec{NodeName: "n"}}, &corev1.Node{Spec: corev1.NodeSpec{Taints: []corev1.Taint{{Key: "k"}}}}
	for i, step := range []struct {
		kind           store.Kind
		previous, next store.Object
		active         int
	}{
		{store.Pod, nil, running, 0}, {store.Node, tainted, tainted, 0}, {store.Pod, running, nil, 1}, {store.Node, tainted, &corev1.Node{}, 2},
	} {
		q.notice(step.kind, step.previous, step.next)
		if q.wake(func(w *waiter) { q.move(w, active) }); q.active.Len() != step.active {
			t.Errorf("after step %d, %d pods are active", i, q.active.Len())
		}
	}
	if len(q.byHope) > 0 {
		t.Errorf("hopes are left over: %v", q.byHope)
	}
}

func TestBackOffDoublesUpToItsLimit(t *testing.T) {
	term := &term{Replica: &Replica{Options: Options{Config: schedconfig.Default(kube.BerthScheduler)}, metrics: newMetrics()}}
	for attempts, seconds := range map[int]time.Duration{1: 1, 2: 2, 4: 8, 5: 10, 1000: 10} {
		w, before := waiterFor("pod", 0, 0), time.Now()
		w.attempts = attempts
		if term.backOff(w, unschedulable); w.notBefore.Before(before.Add(seconds*time.Second)) || time.Until(w.notBefore) > seconds*time.Second {
			t.Errorf("after %d attempts it waits %v", attempts, time.Until(w.notBefore))
		}
	}
}
