package controllers

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/cluster/store"
)

// namespaceLingers is the least time for which a deleted namespace is Terminating.
const namespaceLingers = 5 * time.Second

// Namespaces empties a namespace that is being deleted, and then removes it.
type Namespaces struct {
	Env
	remove    func(kube.Key)
	podsFirst bool
}

var byNamespace = &store.Index{
	Same: func(_, _ kube.Object) bool { return true },
	Terms: func(obj kube.Object, terms []store.Term) []store.Term {
		return append(terms, store.Term{obj.GetNamespace()})
	},
}

// Contents returns what a namespace waits for before it goes. No kubelet stops a static pod for that.
func Contents(r store.Reader, namespace string) []kube.Object {
	return slices.DeleteFunc(slices.Collect(r.Find(byNamespace, store.Term{namespace})), func(obj kube.Object) bool {
		pod, isPod := obj.(*corev1.Pod)
		return isPod && kube.Static(pod)
	})
}

// Observe implements [Controller].
func (n *Namespaces) Observe(change store.Change) {
	name := change.Key.Namespace
	if change.Key.Kind == kube.Namespace {
		name = change.Key.Name
	} else if change.New != nil {
		return
	}
	if store.TerminatingNamespace(n, name) != nil {
		n.Soon(Task{Key: kube.Key{Kind: kube.Namespace, Name: name}})
	}
}

// Resume goes on with the namespaces that are Terminating already.
func (n *Namespaces) Resume() {
	for _, namespace := range store.Where(n, func(namespace *corev1.Namespace) bool { return namespace.DeletionTimestamp != nil }) {
		n.Soon(Task{Key: kube.KeyOf(namespace)})
	}
}

// Reconcile implements [Controller].
func (n *Namespaces) Reconcile(task Task) {
	namespace := store.TerminatingNamespace(n, task.Name)
	if namespace == nil {
		return
	}
	contents := Contents(n, task.Name)
	// One that a dump shows is still there for the first steps.
	since := slices.MaxFunc([]time.Time{namespace.DeletionTimestamp.Time, n.manager.began}, time.Time.Compare)
	if len(contents) == 0 && n.Reached(task, since.Add(namespaceLingers)) {
		n.remove(task.Key)
	}
	isPod := func(obj kube.Object) bool { return kube.KindOf(obj) == kube.Pod }
	othersWait := n.podsFirst && slices.ContainsFunc(contents, isPod)
	for _, obj := range contents {
		if obj.GetDeletionTimestamp() != nil || othersWait && !isPod(obj) {
			continue
		}
		if n.Delete(kube.KeyOf(obj), nil); n.Interrupted() {
			n.Soon(task)
			return
		}
	}
}
