package scheduler

import (
	"context"
	"fmt"
	"math"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"

	"github.com/berth/berth/internal/cluster/inventory"
	"github.com/berth/berth/internal/cluster/store"
)

// watched is what the engine reads.
var watched = []string{
	"nodes", "pods", "namespaces", "services", "replicationcontrollers", "replicasets", "statefulsets", "poddisruptionbudgets",
	"persistentvolumes", "persistentvolumeclaims", "storageclasses", "csinodes", "csidrivers", "csistoragecapacities", "volumeattachments",
}

func (t *term) startWatches() error {
	logger := klog.FromContext(t.ctx)
	for _, resource := range watched {
		kind := inventory.KindNamed(resource)
		client, err := restClient(t.API, t.http, kind.GroupVersion())
		if err != nil {
			return err
		}
		f := &feed{term: t, kind: store.KindFor(kind)}
		t.objects[f.kind] = map[name]store.Object{}
		t.unsynced++
		reflector := cache.NewReflectorWithOptions(f.source(client, resource), kind.New(), f, cache.ReflectorOptions{
			Name: resource, Logger: &logger,
			// The default reaches a minute, for which nothing would be scheduled after an outage.
			Backoff: &wait.Backoff{Duration: 250 * time.Millisecond, Factor: 2, Jitter: 1, Cap: 4 * time.Second, Steps: math.MaxInt32},
		})
		t.workers.Go(func() { reflector.RunWithContext(t.ctx) })
	}
	return nil
}

// feed takes the place of an informer's cache: it passes one kind on to the loop, which holds the only copy.
type feed struct {
	term    *term
	kind    store.Kind
	slimmer slimmer
	synced  bool
}

func (f *feed) source(client rest.Interface, resource string) *cache.ListWatch {
	source := cache.NewFilteredListWatchFromClient(client, resource, metav1.NamespaceAll, func(options *metav1.ListOptions) {
		if f.kind == store.Pod {
			options.FieldSelector = "status.phase!=Succeeded,status.phase!=Failed"
		}
	})
	list := source.ListWithContextFunc
	source.ListWithContextFunc = func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		options.ResourceVersion = "" // a cached list could lack the last leader's bindings
		page, err := list(ctx, options)
		if denied(err) && !f.term.established.Load() {
			f.term.fail(fmt.Errorf("cannot list %s: %w", resource, err))
		}
		if err != nil {
			return nil, err
		}
		return page, meta.EachListItem(page, func(obj runtime.Object) error {
			f.slimmer.slim(obj.(store.Object))
			return nil
		})
	}
	return source
}

// Transformer slims a streamed list as it arrives.
func (f *feed) Transformer() cache.TransformFunc {
	return func(obj any) (any, error) {
		f.slimmer.slim(obj.(store.Object))
		return obj, nil
	}
}

func (f *feed) Add(obj any) error { return f.Update(obj) }

func (f *feed) Update(obj any) error {
	next := obj.(store.Object)
	f.slimmer.slim(next)
	f.term.post(func() { f.term.observe(f.kind, nameOf(next), next) })
	return nil
}

func (f *feed) Delete(obj any) error {
	n := nameOf(obj.(store.Object))
	f.term.post(func() { f.term.observe(f.kind, n, nil) })
	return nil
}

func (f *feed) Resync() error { return nil }

func (f *feed) Replace(list []any, _ string) error {
	present := make(map[name]store.Object, len(list))
	for _, obj := range list {
		present[nameOf(obj.(store.Object))] = obj.(store.Object)
	}
	first, t := !f.synced, f.term
	f.synced = true
	t.post(func() {
		t.relisting = true
		for n := range t.objects[f.kind] {
			if present[n] == nil {
				t.observe(f.kind, n, nil)
			}
		}
		for n, obj := range present {
			t.observe(f.kind, n, obj)
		}
		t.relisting = false
		if first {
			t.synced()
		}
	})
	return nil
}

func (t *term) synced() {
	if t.unsynced--; t.unsynced > 0 {
		return
	}
	t.established.Store(true)
	t.ready.Store(!t.stopping)
	names := make([]string, len(t.Config.Profiles))
	for i, profile := range t.Config.Profiles {
		names[i] = profile.SchedulerName
	}
	t.Log.Info("Read the cluster", "nodes", len(t.objects[store.Node]), "pods", len(t.objects[store.Pod]),
		"waiting", len(t.waiters), "profiles", names, "shadow", t.Shadow)
	if t.evictor != nil {
		t.evictor.run()
	}
}
