package controllers

import (
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth/berth/internal/inventory"
	"github.com/berth/berth/internal/kube"
	"github.com/berth/berth/internal/store"
	"github.com/berth/berth/internal/undo"
	"github.com/berth/berth/internal/workload"
)

// FailedCreate is the reason of the event about a pod that admission refused.
const FailedCreate = "FailedCreate"

// podOwner is what the controllers that make pods have in common.
type podOwner struct {
	Env
	source string
	// refused has the tasks whose pods admission turned down, to be tried again when its inputs change.
	refused undo.Map[Task, bool]
	// stillborn has the owners that lost a pod in the instant in which they made it. They wait a
	// second, as a real controller's round trips would make them, or no time would ever pass.
	stillborn undo.Map[store.Key, time.Time]
}

func newPodOwner(env Env, source string) podOwner {
	return podOwner{env, source, undo.NewMap[Task, bool](env.Journal), undo.NewMap[store.Key, time.Time](env.Journal)}
}

// observe returns the controller of a pod, if the change is to a pod and is one that a controller cares about.
func (o *podOwner) observe(change store.Change, ours func(store.Key) bool) (owner store.Key, concerned bool) {
	if change.Key.Kind != store.Pod {
		o.retryRefused(change)
		if change.New == nil {
			o.stillborn.Delete(change.Key)
		}
		return store.Key{}, false
	}
	before, after := Versions[*corev1.Pod](change)
	for _, pod := range [...]*corev1.Pod{before, after} {
		if pod != nil && !concerned {
			owner, concerned = ControllerOf(pod)
		}
	}
	if !concerned || !ours(owner) {
		return store.Key{}, false
	}
	if kube.Active(before) && !kube.Active(after) && before.CreationTimestamp.Time.Equal(o.Now()) {
		o.stillborn.Set(owner, o.Now())
	}
	return owner, before == nil || after == nil || kube.Active(before) != kube.Active(after) || kube.Ready(before) != kube.Ready(after) ||
		kube.Finished(before) != kube.Finished(after) ||
		len(before.OwnerReferences) != len(after.OwnerReferences) || Relabelled(before, after)
}

// Relabelled reports whether two versions of an object differ in their labels.
func Relabelled(before, after store.Object) bool {
	return !store.SameMetadata(before, after) && !maps.Equal(before.GetLabels(), after.GetLabels())
}

func ofKind(kind store.Kind) func(store.Key) bool {
	return func(key store.Key) bool { return key.Kind == kind }
}

// shapesPods reports whether admission goes by objects of a kind when it fills in a pod.
func shapesPods(kind store.Kind) bool {
	return kind == store.Namespace || kind == "LimitRange" || kind == "PriorityClass.scheduling.k8s.io" || kind == "RuntimeClass.node.k8s.io"
}

func (o *podOwner) retryRefused(change store.Change) {
	if o.refused.Len() == 0 || change.Key.Kind != store.Quota && !shapesPods(change.Key.Kind) {
		return
	}
	var tasks []Task
	for task := range o.refused.All() {
		if change.Key.Namespace == "" || change.Key.Namespace == task.Namespace {
			tasks = append(tasks, task)
		}
	}
	slices.SortFunc(tasks, func(a, b Task) int {
		if a.Key != b.Key {
			return a.Compare(b.Key)
		}
		return strings.Compare(a.Node, b.Node)
	})
	for _, task := range tasks {
		o.refused.Delete(task)
		o.Soon(task)
	}
}

// mayCreate reports whether the owner may make pods now, and otherwise queues the task for when it may.
func (o *podOwner) mayCreate(task Task, owner store.Key) bool {
	lost, recently := o.stillborn.Lookup(owner)
	return !recently || o.Reached(task, lost.Add(time.Second))
}

// create makes a pod, and records that or why not.
func (o *podOwner) create(task Task, owner store.Object, pod *corev1.Pod) error {
	return o.created(task, owner, pod, o.Create(pod))
}

func (o *podOwner) created(task Task, owner store.Object, pod *corev1.Pod, err error) error {
	if err != nil {
		o.refused.Set(task, true)
		o.Record(Event{Object: owner, Related: pod, Warning: true, Source: o.source, Reason: FailedCreate, Message: "Error creating: " + err.Error()})
	} else {
		o.Record(Event{Object: owner, Source: o.source, Reason: "SuccessfulCreate", Message: "Created pod: " + pod.Name})
	}
	return err
}

func (o *podOwner) remove(owner store.Object, pod *corev1.Pod) {
	o.Delete(store.KeyOf(pod), nil)
	o.Record(Event{Object: owner, Source: o.source, Reason: "SuccessfulDelete", Message: "Deleted pod: " + pod.Name})
}

var orphansByLabel = &store.Index{Same: store.SameMetadata, Terms: func(obj store.Object, terms []store.Term) []store.Term {
	if obj.GetNamespace() == "" || metav1.GetControllerOfNoCopy(obj) != nil {
		return terms
	}
	return labelTerms(obj, terms)
}}

// claim returns the objects that a workload controls, after it has adopted the
// orphans that its selector matches and let go of those that it no longer does.
func claim[T store.Object](api API, w workload.Workload) []T {
	if w.Selector == nil || len(w.Selector.MatchLabels)+len(w.Selector.MatchExpressions) == 0 {
		return Controlled[T](api, w.Object)
	}
	for _, orphan := range store.Only[T](api.Find(orphansByLabel, selectorTerm(w.Namespace, w.Selector))) {
		if orphan.GetDeletionTimestamp() == nil && kube.SelectsLabels(w.Selector, orphan.GetLabels()) {
			ref := metav1.NewControllerRef(w.Object, inventory.KindOf(w.Object).GroupVersionKind)
			api.Put(withOwners(orphan, append(slices.Clip(orphan.GetOwnerReferences()), *ref)))
		}
	}
	return slices.DeleteFunc(Controlled[T](api, w.Object), func(obj T) bool {
		if kube.SelectsLabels(w.Selector, obj.GetLabels()) {
			return false
		}
		api.Put(withOwners(obj, otherOwners(obj, w.Object)))
		return true
	})
}

// specChanged reports whether an object is new or has a new spec.
func specChanged(change store.Change) bool {
	return change.New != nil && (change.Old == nil || change.Old.GetGeneration() != change.New.GetGeneration())
}

// TemplateChanged reports whether a workload is new or has a new pod template, which starts a rollout.
func TemplateChanged(change store.Change) bool {
	if !specChanged(change) || change.Old == nil {
		return change.Old == nil
	}
	before, _ := workload.Of(change.Old)
	after, _ := workload.Of(change.New)
	return !equality.Semantic.DeepEqual(before.Template, after.Template)
}

// available reports whether a pod has been Ready for long enough. If it has yet to be, the task is queued for then.
func (q Queue) available(task Task, pod *corev1.Pod, minReadySeconds int32) bool {
	if !kube.Ready(pod) {
		return false
	}
	ready := kube.Condition(pod, corev1.PodReady)
	// A dump's newest timestamp is its present, so by its own times its newest pod would never be old enough.
	return minReadySeconds == 0 || ready == nil || ready.LastTransitionTime.Time.Before(q.manager.began) ||
		q.Reached(task, ready.LastTransitionTime.Add(Seconds(minReadySeconds)))
}

func count[T any](items []T, counts func(T) bool) (n int32) {
	for _, item := range items {
		if counts(item) {
			n++
		}
	}
	return n
}

func oneIf(condition bool) int32 {
	if condition {
		return 1
	}
	return 0
}

func byName[T store.Object](a, b T) int { return strings.Compare(a.GetName(), b.GetName()) }

func byAge[T store.Object](a, b T) int {
	if order := a.GetCreationTimestamp().Compare(b.GetCreationTimestamp().Time); order != 0 {
		return order
	}
	return byName(a, b)
}
