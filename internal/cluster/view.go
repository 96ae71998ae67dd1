// Package cluster is the one view of a cluster that every command works on: its objects, the engine and the admission
// that judge by them, and what was not seen.
//
// Objects are shared and never changed. A View belongs to one goroutine at a time; [View.Fork] gives another its own.
package cluster

import (
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/berth/berth/internal/base/fact"
	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/cluster/admission"
	"github.com/berth/berth/internal/cluster/autoscaling"
	"github.com/berth/berth/internal/cluster/inventory"
	"github.com/berth/berth/internal/cluster/store"
	"github.com/berth/berth/internal/engine"
)

// Settings are what a cluster's objects do not say. The zero value is Kubernetes' defaults.
type Settings struct {
	Release  kube.Release
	Profiles []engine.Profile
	// Admission is what new objects go through.
	Admission   *admission.Chain
	Autoscalers autoscaling.Settings
}

// View is a cluster as Berth knows it.
type View struct {
	*store.Store
	Settings
	Unseen inventory.Gaps
	// Caveats bear on every answer.
	Caveats []fact.Caveat
	// ReadAt is the present for a live cluster, and the newest timestamp for a dump.
	ReadAt time.Time
	// SnapshotVersion is 0 unless the objects come from a snapshot.
	SnapshotVersion int

	// listed says that the objects were listed from an API server, and not picked by hand.
	listed bool
	// unreadClaims are those that pods are known to have, but that were not read.
	unreadClaims map[kube.Key]bool
	// claimsUnread says that pods hold devices, though no ResourceClaim was read.
	claimsUnread bool
	// schedulersRead outlasts the pods that showed them, which a step may take away.
	schedulersRead sets.Set[string]
	// catalogue is learnt on first use, once for all forks.
	catalogue func() *autoscaling.Catalogue
	// engine is built on first use.
	engine   *engine.Engine
	inEngine time.Duration
	// remembered has what was worked out in an epoch of the store.
	remembered map[any]any
	epoch      int64
	// unlike is the last answer of PendingUnlike, for these pods.
	pending, unlike []*corev1.Pod
}

// New returns a view of the objects that were read. It leaves the inventory as it is.
func New(inv *inventory.Inventory, settings Settings) *View {
	var caveats []fact.Caveat
	settings.Release, caveats = ReleaseOf(inv, settings.Release)
	v := &View{Caveats: caveats, Store: store.New(inv.All()), Settings: settings, Unseen: inv.Unseen, ReadAt: inv.Now, SnapshotVersion: inv.SnapshotVersion,
		listed: inv.ServerVersion != "", unreadClaims: unreadClaims(inv)}
	v.claimsUnread = len(inv.ResourceClaims) == 0 && slices.ContainsFunc(inv.Pods, func(pod *corev1.Pod) bool { return kube.Placed(pod) && len(pod.Spec.ResourceClaims) > 0 })
	v.schedulersRead = schedulersOf(slices.Values(inv.Pods))
	nodes, others := inv.Nodes, inv.Others
	v.catalogue = sync.OnceValue(func() *autoscaling.Catalogue { return autoscaling.Learn(nodes, others, settings.Autoscalers) })
	if v.Admission == nil {
		v.Admission = admission.New(v.Store)
	}
	v.Admission.Release = v.Release
	return v
}

// HasAllPods reports whether a namespace is sure to have no pods but those that were read.
func (v *View) HasAllPods(namespace string) bool {
	_, missing := v.Unseen.In(kube.Pod, namespace)
	return v.listed && !missing
}

// Fork returns a view of the same objects that can be changed, or be used by another goroutine, without this one
// knowing. Several goroutines may fork a view at once, while none uses it otherwise.
func (v *View) Fork() *View {
	fork := &View{Caveats: v.Caveats, Store: v.Clone(), Settings: v.Settings, Unseen: v.Unseen, ReadAt: v.ReadAt, SnapshotVersion: v.SnapshotVersion,
		listed: v.listed, unreadClaims: v.unreadClaims}
	fork.claimsUnread = v.claimsUnread
	fork.Admission, fork.schedulersRead, fork.catalogue = v.Admission.Fork(fork.Store), v.schedulersRead, v.catalogue
	return fork
}

// Catalogue returns the machines that could be launched.
func (v *View) Catalogue() *autoscaling.Catalogue { return v.catalogue() }

// Engine returns the engine, which holds the view's objects. Whoever changes it directly must take that back.
func (v *View) Engine() *engine.Engine {
	if v.engine == nil {
		defer v.TimeEngine()()
		v.engine = engine.New(v.Release, v.Profiles...)
		v.engine.Grow(v.Count(kube.Node), v.Count(kube.Pod))
		for _, kind := range kube.Kinds {
			for obj := range v.All(kind) {
				v.engine.Set(obj)
			}
		}
	}
	return v.engine
}

// Put adds or replaces an object.
func (v *View) Put(obj kube.Object) store.Change {
	if v.engine != nil {
		stop := v.TimeEngine()
		v.engine.Set(obj)
		stop()
	}
	return v.Store.Put(obj)
}

// Remove takes away the object under a key, and reports whether there was one.
func (v *View) Remove(key kube.Key) (store.Change, bool) {
	change, existed := v.Store.Remove(key)
	if existed && v.engine != nil {
		defer v.TimeEngine()()
		v.engine.Remove(change.Old)
	}
	return change, existed
}

// TimeEngine adds the real time until stop is called to [View.TimeInEngine].
func (v *View) TimeEngine() (stop func()) {
	began := time.Now()
	return func() { v.inEngine += time.Since(began) }
}

// TimeInEngine is the real time spent so far on placing pods and on keeping the engine's indexes.
func (v *View) TimeInEngine() time.Duration { return v.inEngine }

// Remembered works something out once for as long as the view's objects stay the same. A key always goes with one type.
func Remembered[T any](v *View, key any, workOut func() T) T {
	if v.remembered == nil || v.epoch != v.Epoch() {
		v.remembered, v.epoch = map[any]any{}, v.Epoch()
	}
	if _, known := v.remembered[key]; !known {
		v.remembered[key] = workOut()
	}
	return v.remembered[key].(T)
}
