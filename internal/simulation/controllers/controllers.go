// Package controllers makes a cluster react as Kubernetes' own controllers do:
// workloads, node health, taint eviction, disruption budgets, quota, namespaces and
// garbage collection, one file each.
//
// A controller hears of every change, notes what needs a look, and later acts
// on the state as it then is. None polls, and none knows which clock it runs on.
//
// Invariants:
//   - The same changes at the same times give the same writes in the same order.
//   - All that a controller remembers is in the journal, so a what-if can be taken back.
//   - What was there at the start is at rest: nothing acts on it until something touches it, or [Manager.Resume] is called.
package controllers

import (
	"cmp"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth/berth/internal/base/fact"
	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/base/undo"
	"github.com/berth/berth/internal/cluster/store"
	"github.com/berth/berth/internal/engine"
)

// API is all that controllers ask of a cluster. Reads see every earlier write.
type API interface {
	store.Reader
	Now() time.Time
	// Create admits and stores a new object, which it may change and then owns.
	Create(obj kube.Object) error
	// Recreate is Create for a copy of a pod that was admitted before.
	Recreate(pod *corev1.Pod) error
	// Put stores a changed copy of an object as it is.
	Put(obj kube.Object)
	// Delete removes an object. A running pod first gets its grace period, or the one given.
	Delete(key kube.Key, graceSeconds *int64)
	Record(event Event)
}

// Event is what Kubernetes would record about an object.
type Event struct {
	Object kube.Object
	// Related is the other party, such as the pod that preempts.
	Related                 kube.Object
	Warning                 bool
	Source, Reason, Message string
	// Refusal is why a pod was not created, and Cancelled says that an eviction is off.
	Refusal   error
	Cancelled bool
	// Doubt is set instead of a reason where Berth has had to guess. Kubernetes has no such event.
	Doubt *fact.Doubt
}

// Task is something for a controller to look at: an object, or its part on one node.
type Task struct {
	kube.Key
	Node string
}

// Controller keeps one aspect of a cluster as it should be.
type Controller interface {
	// Observe hears of each change as it is made. It may queue tasks, and must not write.
	Observe(change store.Change)
	// Reconcile acts on the present state. To be called again later, it queues the task again.
	Reconcile(task Task)
}

// resumer is a controller that can tell from a dump what it was in the midst of.
type resumer interface{ Resume() }

// Env is what a controller works with.
type Env struct {
	API
	Queue
	Journal *undo.Journal
}

// Settings are the choices that the objects do not make.
type Settings struct {
	Release kube.Release
	// Engine is asked for devices' taints.
	Engine *engine.Engine
	// Remove takes an object away at once, unless a finalizer keeps it.
	Remove func(kube.Key)
	// HasAllPods says whether a namespace's pods were all read.
	HasAllPods func(namespace string) bool
	// NodeGracePeriod is how long a node may be silent. Zero means the release's default.
	NodeGracePeriod time.Duration
	// JobDeadlines makes a Job's activeDeadlineSeconds count.
	JobDeadlines bool
}

// Set has the controllers that can be asked something.
type Set struct {
	TaintEviction       *TaintEviction
	DeviceTaintEviction *DeviceTaintEviction
	DaemonSets          *DaemonSets
	StandIns            *StandIns
	Namespaces          *Namespaces
	// HeldUntil is when the controller of a pod that has stopped lets it go.
	HeldUntil func(*corev1.Pod) time.Time
}

// Start adds all controllers to a manager. Those that take pods away go before those that make up for it.
func Start(m *Manager, settings Settings) (set Set) {
	set.TaintEviction = Add(m, func(env Env) *TaintEviction { return NewTaintEviction(env, settings.Release) })
	set.DeviceTaintEviction = Add(m, func(env Env) *DeviceTaintEviction {
		return &DeviceTaintEviction{env, settings.Engine, env.Now(), undo.NewMap[kube.Key, DeviceEviction](env.Journal)}
	})
	Add(m, func(env Env) Controller {
		return newNodeHealth(env, cmp.Or(settings.NodeGracePeriod, settings.Release.NodeGracePeriod()))
	})
	set.Namespaces = Add(m, func(env Env) *Namespaces {
		return &Namespaces{env, settings.Remove, settings.Release.Has(kube.PodsLeaveNamespacesFirst)}
	})
	Add(m, newGarbageCollector)
	Add(m, func(env Env) Controller { return newQuotas(env, settings.HasAllPods) })
	Add(m, newRevisions)
	set.DaemonSets = Add(m, newDaemonSets)
	Add(m, newReplicaSets)
	Add(m, newDeployments)
	Add(m, func(env Env) Controller { return newStatefulSets(env, settings.Release) })
	set.HeldUntil = Add(m, func(env Env) *jobs { return newJobs(env, settings) }).holdsUntil
	set.StandIns = Add(m, newStandIns)
	Add(m, func(env Env) Controller { return newBudgets(env, set.StandIns) })
	if settings.Release.Has(kube.DynamicResourceAllocation) {
		Add(m, newResourceClaims)
	}
	return set
}
