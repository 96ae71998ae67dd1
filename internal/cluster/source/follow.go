package source

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/base/progress"
	"github.com/berth/berth/internal/cluster/autoscaling"
	"github.com/berth/berth/internal/cluster/inventory"
	"github.com/berth/berth/internal/cluster/workload"
)

const (
	// readAgainEvery catches what no watch shows: a new kind, a right that was granted, the cluster autoscaler's status.
	readAgainEvery = 10 * time.Minute
	// pollEvery is for a user who may list something, but not watch it.
	pollEvery         = 30 * time.Second
	retryAfter        = time.Second
	refusalsToBelieve = 3
)

// Follower is a cluster that watches keep current. It makes GET requests only. Any goroutine may use it.
type Follower struct {
	config    *rest.Config
	namespace string
	// watcher has no limit on the time that a reply takes.
	watcher *rest.RESTClient
	dynamic dynamic.Interface

	mu sync.Mutex
	// read is the last whole reading, without its objects.
	read    *inventory.Inventory
	objects map[kube.Key]kube.Object
	status  Status
	changed chan struct{}
}

// Status is how current a follower is.
type Status struct {
	// Version grows with each change to the objects.
	Version int64
	// Lost is why the objects have not been current since a time, if they are not.
	Lost  error
	Since time.Time
	// Polled says that some kind may not be watched.
	Polled bool
}

// listed is one list that succeeded, from which a watch can go on.
type listed struct {
	kind                         schema.GroupVersionKind
	resource, namespace, version string
}

// Follow reads a cluster as [Live] does, and keeps that current until ctx ends. Only the first reading can fail.
func Follow(ctx context.Context, config *rest.Config, namespace string) (f *Follower, err error) {
	f = &Follower{config: config, namespace: namespace, changed: make(chan struct{})}
	patient := rest.CopyConfig(config)
	patient.Timeout, patient.QPS = 0, -1
	if f.watcher, err = newRESTClient(patient); err != nil {
		return nil, err
	}
	if f.dynamic, err = dynamic.NewForConfig(patient); err != nil {
		return nil, err
	}
	lists, err := f.readAll(ctx, nil)
	if err != nil {
		return nil, err
	}
	go f.follow(progress.Quiet(ctx), lists)
	return f, nil
}

// Status returns the present one, and a channel that is closed when that changes.
func (f *Follower) Status() (Status, <-chan struct{}) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.status, f.changed
}

// Inventory returns the objects as of one moment, and their version.
func (f *Follower) Inventory() (*inventory.Inventory, int64) {
	f.mu.Lock()
	inv, objects, status := f.read.Without(func(kube.Object) bool { return true }), maps.Clone(f.objects), f.status
	f.mu.Unlock()
	if inv.Now = time.Now().UTC().Truncate(time.Second); status.Lost != nil {
		inv.Now = status.Since
	}
	for _, key := range slices.SortedFunc(maps.Keys(objects), kube.Key.Compare) {
		inv.Add(objects[key], inventory.Origin{})
	}
	return inv, status.Version
}

func (f *Follower) update(change func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	change()
	close(f.changed)
	f.changed = make(chan struct{})
}

var errSeesLess = errors.New("the API server refuses what it allowed before")

// readAll fails if one of the expected lists is not to be had.
func (f *Follower) readAll(ctx context.Context, expected []listed) ([]listed, error) {
	inv, lists, err := readLive(ctx, f.config, f.namespace)
	if err != nil {
		return nil, err
	}
	for _, want := range expected {
		if !slices.ContainsFunc(lists, func(l listed) bool { return l.kind == want.kind && l.namespace == want.namespace }) {
			return nil, errSeesLess
		}
	}
	objects := map[kube.Key]kube.Object{}
	for obj := range inv.All() {
		objects[kube.KeyOf(obj)] = obj
	}
	f.update(func() {
		f.read, f.objects = inv.Without(func(kube.Object) bool { return true }), objects
		f.status = Status{Version: f.status.Version + 1, Polled: f.status.Polled}
	})
	return lists, nil
}

// follow reads all again whenever a watch cannot go on, so that one way serves for every fault.
func (f *Follower) follow(ctx context.Context, lists []listed) {
	for ctx.Err() == nil {
		f.watchAll(ctx, lists)
		lists = f.readAgain(ctx, lists)
	}
}

// readAgain tries until it succeeds. A server that has just started refuses much until it has read its roles and
// definitions, so it takes several readings to believe that there is less to see.
func (f *Follower) readAgain(ctx context.Context, expected []listed) []listed {
	for refusals := 0; ctx.Err() == nil; {
		lists, err := f.readAll(ctx, expected)
		if err == nil {
			return lists
		}
		if errors.Is(err, errSeesLess) {
			if refusals++; refusals == refusalsToBelieve {
				expected = nil
			}
		}
		f.lose(err)
		pause(ctx, retryAfter<<refusals)
	}
	return nil
}

func (f *Follower) lose(err error) {
	f.update(func() {
		if f.status.Lost == nil {
			f.status.Since = time.Now().UTC().Truncate(time.Second)
		}
		f.status.Lost = err
	})
}

func pause(ctx context.Context, delay time.Duration) {
	select {
	case <-time.After(delay):
	case <-ctx.Done():
	}
}

// watchAll returns when it is time to read all again, and not at once, lest a failing watch flood the server with lists.
func (f *Follower) watchAll(ctx context.Context, lists []listed) {
	began := time.Now()
	limited, stop := context.WithTimeout(ctx, readAgainEvery)
	defer stop()
	watches, watching := errgroup.WithContext(limited)
	for _, l := range lists {
		watches.Go(func() error {
			err := f.watch(watching, l)
			if apierrors.IsForbidden(err) || apierrors.IsMethodNotSupported(err) {
				f.update(func() { f.status.Polled = true })
				pause(watching, pollEvery)
			}
			return err
		})
	}
	_ = watches.Wait() // the next reading says whether the cluster is lost
	pause(ctx, retryAfter-time.Since(began))
}

func (f *Follower) watch(ctx context.Context, l listed) error {
	kind := kube.Kind(l.kind.GroupKind().String())
	for ctx.Err() == nil {
		began := time.Now()
		stream, err := f.open(ctx, l, kind)
		if err != nil {
			return err
		}
		for event := range stream.ResultChan() {
			obj, isObject := event.Object.(kube.Object)
			if event.Type == watch.Error || !isObject {
				stream.Stop()
				return apierrors.FromObject(event.Object)
			}
			if l.version = obj.GetResourceVersion(); event.Type == watch.Bookmark {
				continue
			}
			prepare(obj, l.kind)
			wanted := kind.Typed() || slices.Contains(autoscaling.Kinds, kind) || workload.AsDeployment(obj) != nil
			f.update(func() {
				if f.status.Version++; event.Type == watch.Deleted || !wanted {
					delete(f.objects, kube.KeyOf(obj))
				} else {
					f.objects[kube.KeyOf(obj)] = obj
				}
			})
		}
		if time.Since(began) < retryAfter { // the client hides a refused connection behind a stream that ends at once
			return errors.New("the watch has ended")
		}
	}
	return ctx.Err()
}

func (f *Follower) open(ctx context.Context, l listed, kind kube.Kind) (watch.Interface, error) {
	if !kind.Typed() {
		return f.dynamic.Resource(l.kind.GroupVersion().WithResource(l.resource)).Namespace(l.namespace).
			Watch(ctx, metav1.ListOptions{ResourceVersion: l.version, AllowWatchBookmarks: true})
	}
	return f.watcher.Get().AbsPath(groupPath(l.kind.GroupVersion())).NamespaceIfScoped(l.namespace, l.namespace != "").Resource(l.resource).
		Param("watch", "true").Param("resourceVersion", l.version).Param("allowWatchBookmarks", "true").MaxRetries(0).Watch(ctx)
}
