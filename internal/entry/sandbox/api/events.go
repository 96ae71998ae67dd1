package api

import (
	"strings"

	corev1 "k8s.io/api/core/v1"
	eventsv1 "k8s.io/api/events/v1"

	"github.com/berth/berth/internal/base/kube"
)

// newerEventKind is another view of the same events, which tools such as k9s read.
const newerEventKind kube.Kind = "Event.events.k8s.io"

var (
	readVerbs        = []string{"get", "list", "watch"}
	olderEventFields = strings.NewReplacer("regarding.", "involvedObject.", "reportingController", "reportingComponent")
)

func (r *resource) mirrorsEvents() bool { return r.Group == eventsv1.GroupName }

func newerEvent(e *corev1.Event) *eventsv1.Event {
	event := &eventsv1.Event{
		ObjectMeta: e.ObjectMeta, EventTime: e.EventTime, ReportingController: e.ReportingController, ReportingInstance: e.ReportingInstance,
		Action: e.Action, Reason: e.Reason, Regarding: e.InvolvedObject, Related: e.Related, Note: e.Message, Type: e.Type,
		DeprecatedSource: e.Source, DeprecatedFirstTimestamp: e.FirstTimestamp, DeprecatedLastTimestamp: e.LastTimestamp, DeprecatedCount: e.Count,
	}
	if e.Series != nil {
		event.Series = &eventsv1.EventSeries{Count: e.Series.Count, LastObservedTime: e.Series.LastObservedTime}
	}
	return event
}
