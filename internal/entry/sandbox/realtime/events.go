package realtime

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/berth/berth/internal/advice/diagnose"
	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/internal/cluster/store"
	"github.com/berth/berth/internal/simulation"
	"github.com/berth/berth/internal/simulation/controllers"
)

const (
	// maxEvents is how many events are kept. The oldest go first.
	maxEvents = 10_000

	diagnosisSource = "berth"
)

// events stores what the simulation records as Event objects, and adds a diagnosis to each refusal of the scheduler.
type events struct {
	sim *simulation.Cluster
	// recorded, and the pods that the scheduler has tried, wait for flush, as an observer may not write.
	recorded []timedEvent
	tried    []kube.Key

	oldestFirst []kube.Key
	bySubject   map[subject]kube.Key
	// serial ends the names of events, so that those of one object are listed in order.
	serial int64
}

type timedEvent struct {
	controllers.Event
	at          time.Time
	annotations map[string]string
}

// subject is what the repetitions of an event share.
type subject struct {
	object          corev1.ObjectReference
	reason, message string
}

func subjectOf(event *corev1.Event) subject {
	return subject{event.InvolvedObject, event.Reason, event.Message}
}

func newEvents(sim *simulation.Cluster) events {
	return events{sim: sim, bySubject: map[subject]kube.Key{}}
}

func (e *events) record(event controllers.Event) {
	if event.Doubt != nil {
		return
	}
	e.recorded = append(e.recorded, timedEvent{Event: event, at: e.sim.Now()})
	if event.Reason == kube.FailedScheduling || event.Reason == kube.Scheduled {
		e.tried = append(e.tried, kube.KeyOf(event.Object))
	}
}

func (e *events) changed(change store.Change) {
	// The scheduler says nothing of a pod that waits for a claim.
	if pod, is := change.New.(*corev1.Pod); is && change.Old == nil && len(pod.Spec.ResourceClaims) > 0 {
		e.tried = append(e.tried, change.Key)
	}
	if change.Key.Kind != kube.Event {
		return
	}
	before, after := store.Versions[*corev1.Event](change)
	if before == nil {
		e.oldestFirst = append(e.oldestFirst, change.Key)
	} else {
		delete(e.bySubject, subjectOf(before))
	}
	if after != nil {
		e.bySubject[subjectOf(after)] = change.Key
	}
}

// pending reports whether a flush has run out of time.
func (e *events) pending() bool { return len(e.recorded)+len(e.tried) > 0 }

// flush takes about one slice of time for diagnoses and one for storing, and leaves the rest for the next call.
func (e *events) flush(slice time.Duration, diagnosed func(*corev1.Pod, diagnose.Cause)) {
	e.diagnose(time.Now().Add(slice), diagnosed)
	recorded := e.recorded[max(0, len(e.recorded)-maxEvents):]
	for until := time.Now().Add(slice); len(recorded) > 0 && time.Now().Before(until); recorded = recorded[1:] {
		e.store(recorded[0])
	}
	e.recorded = slices.Concat(recorded) // lets go of those that are done with
	for ; len(e.oldestFirst) > maxEvents; e.oldestFirst = e.oldestFirst[1:] {
		e.sim.Remove(e.oldestFirst[0])
	}
}

func (e *events) diagnose(until time.Time, diagnosed func(*corev1.Pod, diagnose.Cause)) {
	var pods []*corev1.Pod
	done := sets.New[kube.Key]()
	for _, key := range e.tried[max(0, len(e.tried)-maxEvents):] {
		if pod, _ := e.sim.Get(key).(*corev1.Pod); kube.Active(pod) && e.sim.Engine().Serves(pod) && !done.Has(key) {
			done.Insert(key)
			pods = append(pods, pod)
		}
	}
	e.tried = nil
	for n, alike := range cluster.Alike(pods) {
		if n > 0 && time.Now().After(until) {
			for _, pod := range alike {
				e.tried = append(e.tried, kube.KeyOf(pod))
			}
			continue
		}
		diagnosis := diagnose.EventFor(e.sim.View, alike[0], false)
		for i := 0; diagnosis != nil && i < len(alike); i++ {
			diagnosed(alike[i], diagnosis.Cause)
			event := controllers.Event{Object: alike[i], Warning: true, Source: diagnosisSource, Reason: kube.Diagnosis, Message: diagnosis.Message(alike[i])}
			e.recorded = append(e.recorded, timedEvent{event, e.sim.Now(), diagnosis.Annotations})
		}
	}
}

func (e *events) store(recorded timedEvent) {
	at := metav1.NewTime(recorded.at)
	event := &corev1.Event{
		InvolvedObject: referenceTo(recorded.Object), Type: corev1.EventTypeNormal, Reason: recorded.Reason, Message: recorded.Message,
		Source: corev1.EventSource{Component: recorded.Source}, ReportingController: recorded.Source,
		FirstTimestamp: at, LastTimestamp: at, Count: 1,
	}
	if earlier, repeats := e.sim.Get(e.bySubject[subjectOf(event)]).(*corev1.Event); repeats {
		event = new(*earlier)
		event.Count++
		event.LastTimestamp = at
		e.sim.Put(event)
		return
	}
	event.Annotations = recorded.annotations
	if recorded.Warning {
		event.Type = corev1.EventTypeWarning
	}
	if recorded.Related != nil {
		event.Related = new(referenceTo(recorded.Related))
	}
	e.serial = max(e.serial+1, recorded.at.UnixNano())
	event.Namespace = cmp.Or(recorded.Object.GetNamespace(), metav1.NamespaceDefault)
	event.Name = fmt.Sprintf("%.236s.%x", recorded.Object.GetName(), e.serial)
	if e.sim.Get(kube.Key{Kind: kube.Namespace, Name: event.Namespace}) != nil {
		_ = e.sim.Add(event) // its name is new, and no quota counts it
	}
}

func referenceTo(obj kube.Object) corev1.ObjectReference {
	gvk := obj.GetObjectKind().GroupVersionKind()
	if kind := kube.KindOf(obj); kind.Typed() {
		gvk = kind.GroupVersionKind()
	}
	return corev1.ObjectReference{
		APIVersion: gvk.GroupVersion().String(), Kind: gvk.Kind, Namespace: obj.GetNamespace(), Name: obj.GetName(), UID: obj.GetUID(),
	}
}
