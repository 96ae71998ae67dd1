package realtime

import (
	"cmp"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/cluster/inventory"
	"github.com/berth/berth/internal/cluster/store"
	"github.com/berth/berth/internal/question/why"
	"github.com/berth/berth/internal/simulation"
	"github.com/berth/berth/internal/simulation/controllers"
)

const (
	eventKind store.Kind = "Event"
	// maxEvents is how many events are kept. The oldest go first.
	maxEvents = 10_000

	diagnosisSource = "berth"
)

// events stores what the simulation records as Event objects, and adds a diagnosis to each refusal of the scheduler.
type events struct {
	sim *simulation.Cluster
	// recorded and refused wait for flush, as an observer may not write.
	recorded []timedEvent
	refused  []store.Key

	oldestFirst []store.Key
	bySubject   map[subject]store.Key
	// serial ends the names of events, so that those of one object are listed in order.
	serial int64
}

type timedEvent struct {
	controllers.Event
	at time.Time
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
	return events{sim: sim, bySubject: map[subject]store.Key{}}
}

func (e *events) record(event controllers.Event) {
	e.recorded = append(e.recorded, timedEvent{event, e.sim.Now()})
	if event.Reason == kube.FailedScheduling {
		e.refused = append(e.refused, store.KeyOf(event.Object))
	}
}

func (e *events) changed(change store.Change) {
	if change.Key.Kind != eventKind {
		return
	}
	before, after := controllers.Versions[*corev1.Event](change)
	if before == nil {
		e.oldestFirst = append(e.oldestFirst, change.Key)
	} else {
		delete(e.bySubject, subjectOf(before))
	}
	if after != nil {
		e.bySubject[subjectOf(after)] = change.Key
	}
}

func (e *events) flush(diagnosed func(pod *corev1.Pod, cause string)) {
	e.diagnose(diagnosed)
	recorded := e.recorded
	e.recorded = nil
	for _, event := range recorded[max(0, len(recorded)-maxEvents):] {
		e.store(event)
	}
	for ; len(e.oldestFirst) > maxEvents; e.oldestFirst = e.oldestFirst[1:] {
		e.sim.Remove(e.oldestFirst[0])
	}
}

func (e *events) diagnose(diagnosed func(pod *corev1.Pod, cause string)) {
	if len(e.refused) == 0 {
		return
	}
	explainer := why.New(e.sim.Engine(), &inventory.Inventory{Now: e.sim.Now()}, why.Options{})
	done := map[store.Key]bool{}
	for _, key := range e.refused {
		pod, _ := e.sim.Get(key).(*corev1.Pod)
		if done[key] || !kube.Unplaced(pod) {
			continue
		}
		done[key] = true
		if cause := explainer.Cause(pod); cause != "" {
			diagnosed(pod, cause)
			e.record(controllers.Event{
				Object: pod, Warning: true, Source: diagnosisSource, Reason: kube.Diagnosis,
				Message: kube.DiagnosisMessage(pod, cause),
			})
		}
	}
	e.refused = nil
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
	if recorded.Warning {
		event.Type = corev1.EventTypeWarning
	}
	if recorded.Related != nil {
		event.Related = new(referenceTo(recorded.Related))
	}
	e.serial = max(e.serial+1, recorded.at.UnixNano())
	event.Namespace = cmp.Or(recorded.Object.GetNamespace(), metav1.NamespaceDefault)
	event.Name = fmt.Sprintf("%.236s.%x", recorded.Object.GetName(), e.serial)
	if e.sim.Get(store.Key{Kind: store.Namespace, Name: event.Namespace}) != nil {
		_ = e.sim.Add(event) // its name is new, and no quota counts it
	}
}

func referenceTo(obj store.Object) corev1.ObjectReference {
	gvk := obj.GetObjectKind().GroupVersionKind()
	if kind := inventory.KindOf(obj); kind != nil {
		gvk = kind.GroupVersionKind
	}
	return corev1.ObjectReference{
		APIVersion: gvk.GroupVersion().String(), Kind: gvk.Kind, Namespace: obj.GetNamespace(), Name: obj.GetName(), UID: obj.GetUID(),
	}
}
