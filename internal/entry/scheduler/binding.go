package scheduler

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/cluster/store"
	"github.com/berth/berth/internal/engine"
)

// watchLag is how long a watch is given to show why a write met a conflict.
const watchLag = time.Second

// assumption is a place that a pod holds in the engine but not yet in the cluster.
type assumption struct {
	engine.Decision
	// inDoubt is set once the binding has failed in a way that leaves open whether it landed, or still will.
	inDoubt bool
}

func (t *term) assume(w *waiter, decision engine.Decision) {
	t.engine.Assume(w.pod, decision)
	w.assumed, w.victims, w.status.condition = &assumption{Decision: decision}, nil, nil
	if len(decision.Volumes) > 0 {
		t.provision(w)
	} else {
		t.bind(w)
	}
}

// bind sends the binding. Only the watch confirms it, by showing the pod on its node.
func (t *term) bind(w *waiter) {
	t.queue.move(w, sent)
	pod, assumed, turn := w.pod, w.assumed, t.api.limiter.Reserve().Delay()
	if turn > 0 && !t.throttled {
		t.throttled = true
		t.after(turn, func() { t.throttled = false })
	}
	t.write(&t.bindings, func(ctx context.Context) error {
		sleep(ctx, turn)
		return t.api.bind(ctx, pod, assumed.Node)
	}, func(err error) {
		if err != nil && w.assumed == assumed {
			t.bindingFailed(w, fmt.Errorf("binding to node %s: %w", assumed.Node, err))
		}
	})
}

func (t *term) bindingFailed(w *waiter, err error) {
	switch {
	case outdated(err):
		t.endStageAfter(w, watchLag, func(w *waiter) { t.doubt(w, err) })
	case refused(err):
		t.giveUp(w, err)
	default:
		t.doubt(w, err)
	}
}

// doubt settles a binding by writing the error to the pod's status. Either the binding or that write makes
// the pod's next version, and shuts the other out; the watch tells which. Until then the pod keeps its place.
func (t *term) doubt(w *waiter, err error) {
	w.assumed.inDoubt = true
	t.attemptFailed(w, err)
}

// giveUp ends an attempt whose binding has not landed and cannot.
func (t *term) giveUp(w *waiter, err error) {
	t.withdraw(w)
	t.attemptFailed(w, err)
	t.retry(w)
}

func (t *term) attemptFailed(w *waiter, err error) {
	t.Log.Warn("Will try the pod again", "pod", nameOf(w.pod), "error", err)
	t.backOff(w, failed)
	if !apierrors.IsTooManyRequests(err) { // more writes are the last thing that it needs
		t.report(w, corev1.PodReasonSchedulerError, err.Error())
	}
}

// withdraw frees an assumed place, and tells the pods that could use it.
func (t *term) withdraw(w *waiter) {
	t.engine.Forget(w.pod)
	placed := new(*w.pod)
	placed.Spec.NodeName = w.assumed.Node
	t.queue.move(w, nowhere)
	t.queue.notice(store.Pod, placed, nil)
	for _, choice := range w.assumed.Volumes {
		t.queue.notice(store.Claim, choice.Claim, choice.Claim)
	}
	w.assumed = nil
	delete(t.provisioning, w)
}

func (t *term) confirm(w *waiter) {
	node := w.assumed.Node
	w.assumed = nil
	t.metrics.bound(w)
	t.Log.Debug("Bound", "pod", nameOf(w.pod), "node", node)
	t.events.record(event{
		pod: w.pod, kind: corev1.EventTypeNormal, reason: kube.Scheduled, action: "Binding",
		message: kube.ScheduledMessage(w.pod, node),
	})
}
