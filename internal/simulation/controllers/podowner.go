package controllers

import (
	"math"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/base/undo"
	"github.com/berth/berth/internal/cluster/store"
)

// FailedCreate is the reason of the event about a pod that admission refused.
const FailedCreate = "FailedCreate"

// podOwner is what the controllers that make pods have in common.
type podOwner struct {
	Env
	source string
	// refused has the tasks whose pods admission turned down, to be tried again when its inputs change.
	refused undo.Map[Task, bool]
	// diedAtOnce has the owners that lost a pod in the instant in which they made it. They wait a
	// second, as a real controller's round trips would make them, or no time would ever pass.
	diedAtOnce undo.Map[kube.Key, time.Time]
}

func newPodOwner(env Env, source string) podOwner {
	return podOwner{env, source, undo.NewMap[Task, bool](env.Journal), undo.NewMap[kube.Key, time.Time](env.Journal)}
}

// observe returns the controller of a pod, if the change is to a pod and is one that a controller cares about.
func (o *podOwner) observe(change store.Change, ours func(kube.Key) bool) (owner kube.Key, concerned bool) {
	if change.Key.Kind != kube.Pod {
		o.retryRefused(change)
		if change.New == nil {
			o.diedAtOnce.Delete(change.Key)
		}
		return kube.Key{}, false
	}
	before, after := store.Versions[*corev1.Pod](change)
	for _, pod := range [...]*corev1.Pod{before, after} {
		if pod != nil && !concerned {
			owner, concerned = kube.ControllerOf(pod)
		}
	}
	if !concerned || !ours(owner) {
		return kube.Key{}, false
	}
	if kube.Active(before) && !kube.Active(after) && before.CreationTimestamp.Time.Equal(o.Now()) {
		o.diedAtOnce.Set(owner, o.Now())
	}
	return owner, before == nil || after == nil || kube.Active(before) != kube.Active(after) || kube.Ready(before) != kube.Ready(after) ||
		kube.Finished(before) != kube.Finished(after) ||
		len(before.OwnerReferences) != len(after.OwnerReferences) || relabelled(before, after)
}

func ofKind(kind kube.Kind) func(kube.Key) bool {
	return func(key kube.Key) bool { return key.Kind == kind }
}

// shapesPods reports whether admission goes by objects of a kind when it fills in a pod.
func shapesPods(kind kube.Kind) bool {
	return kind == kube.Namespace || kind == kube.LimitRange || kind == kube.PriorityClass || kind == kube.RuntimeClass
}

func (o *podOwner) retryRefused(change store.Change) {
	if o.refused.Len() == 0 || change.Key.Kind != kube.ResourceQuota && !shapesPods(change.Key.Kind) {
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

// burst is how many pods one task may make or delete. Where work can be interrupted, no task may take long.
func (o *podOwner) burst() int {
	if o.manager.Interrupt != nil {
		return 2500
	}
	return math.MaxInt
}

// mayCreate reports whether the owner may make pods now, and otherwise queues the task for when it may.
func (o *podOwner) mayCreate(task Task, owner kube.Key) bool {
	lost, recently := o.diedAtOnce.Lookup(owner)
	return !recently || o.Reached(task, lost.Add(time.Second))
}

// create makes a pod, and records that or why not.
func (o *podOwner) create(task Task, owner kube.Object, pod *corev1.Pod) error {
	return o.created(task, owner, pod, o.Create(pod))
}

func (o *podOwner) created(task Task, owner kube.Object, pod *corev1.Pod, err error) error {
	if err != nil {
		o.refused.Set(task, true)
		o.Record(Event{Object: owner, Related: pod, Warning: true, Source: o.source, Reason: FailedCreate, Message: "Error creating: " + err.Error(), Refusal: err})
	} else {
		o.Record(Event{Object: owner, Source: o.source, Reason: "SuccessfulCreate", Message: "Created pod: " + pod.Name})
	}
	return err
}

func (o *podOwner) remove(owner kube.Object, pod *corev1.Pod) {
	o.Delete(kube.KeyOf(pod), nil)
	o.Record(Event{Object: owner, Source: o.source, Reason: "SuccessfulDelete", Message: "Deleted pod: " + pod.Name})
}

// available reports whether a pod has been Ready for long enough. If it has yet to be, the task is queued for then.
func (q Queue) available(task Task, pod *corev1.Pod, minReadySeconds int32) bool {
	if !kube.Ready(pod) {
		return false
	}
	ready := kube.Condition(pod, corev1.PodReady)
	// A dump's newest timestamp is its present, so by its own times its newest pod would never be old enough.
	return minReadySeconds == 0 || ready == nil || ready.LastTransitionTime.Time.Before(q.manager.began) ||
		q.Reached(task, ready.LastTransitionTime.Add(kube.Seconds(minReadySeconds)))
}
