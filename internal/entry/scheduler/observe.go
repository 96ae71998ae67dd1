package scheduler

import (
	"log/slog"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth/berth/internal/cluster/store"
)

type name struct{ namespace, name string }

func nameOf(obj store.Object) name { return name{obj.GetNamespace(), obj.GetName()} }

func (n name) String() string { return n.namespace + "/" + n.name }

// LogValue keeps a name readable in JSON.
func (n name) LogValue() slog.Value { return slog.StringValue(n.String()) }

// observe takes in an object's next version, or nil if it is gone.
func (t *term) observe(kind store.Kind, n name, next store.Object) {
	previous := t.objects[kind][n]
	if previous != nil && next != nil {
		if previous.GetUID() != next.GetUID() {
			t.observe(kind, n, nil)
		} else if previous.GetResourceVersion() == next.GetResourceVersion() {
			return
		}
	}
	if kind == store.Pod {
		pod, _ := next.(*corev1.Pod)
		t.observePod(n, pod)
	} else {
		t.show(kind, n, next)
	}
	if t.evictor != nil && (kind == store.Pod || kind == store.Node) {
		t.evictor.observe(store.Key{Kind: kind, Namespace: n.namespace, Name: n.name}, next)
	}
	if kind == store.Claim || kind == store.Volume || kind == store.Node && next == nil {
		for w := range t.provisioning {
			t.checkVolumes(w)
		}
	}
}

// show makes an object, or its absence, known to the engine and to the pods that it could help.
func (t *term) show(kind store.Kind, n name, next store.Object) {
	previous := t.objects[kind][n]
	if next != nil {
		t.objects[kind][n] = next
		t.engine.Set(next)
	} else if previous != nil {
		delete(t.objects[kind], n)
		t.engine.Remove(previous)
	}
	if kind == store.Node {
		t.metrics.cached.WithLabelValues("nodes").Set(float64(len(t.objects[kind])))
	}
	t.queue.notice(kind, previous, next)
}
