package diagnose

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth/berth/internal/base/fact"
	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/internal/cluster/workload"
)

// The annotations of a Diagnosis event, for programs.
const (
	CodeAnnotation      = "berth/code"
	WorkloadAnnotation  = "berth/workload"
	NotJudgedAnnotation = "berth/not-judged"
)

// Event is what a Diagnosis event says of a pod and of those like it.
type Event struct {
	Cause       Cause
	Annotations map[string]string
	lead        string
}

// EventFor diagnoses a pod that a scheduler has just tried. It is nil if the pod surely fits, or has a node that it surely fits.
func EventFor(view *cluster.View, pod *corev1.Pod, discreet bool) *Event {
	e, unjudged := &Event{Cause: Cause{Code: NotJudged}}, view.NotJudged(pod)
	if pod.Spec.NodeName == "" {
		d := Pod(view, Subject{Pod: pod, Discreet: discreet})
		e.Cause, unjudged = d.Cause(), d.NotJudged
	} else if !slices.ContainsFunc(unjudged, func(u fact.Unjudged) bool { return u.MayRefuse }) {
		return nil
	}
	switch e.Cause.Code {
	case Fits:
		return nil
	case NotJudged:
	default:
		e.lead = "No node fits: " + e.Cause.Whole() + ". "
	}
	var codes []string
	for _, u := range unjudged {
		e.lead, codes = e.lead+"Not judged: "+u.What+". ", append(codes, string(u.Code))
	}
	e.Annotations = map[string]string{CodeAnnotation: string(e.Cause.Code), WorkloadAnnotation: workload.KeyOf(view, pod).Path()}
	if len(codes) > 0 {
		e.Annotations[NotJudgedAnnotation] = strings.Join(slices.Compact(codes), ",")
	}
	return e
}

// Message is the event's text for one pod.
func (e *Event) Message(pod *corev1.Pod) string {
	return e.lead + "For fixes: berth why -n " + pod.Namespace + " pod/" + pod.Name
}
