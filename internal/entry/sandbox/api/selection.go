package api

import (
	"cmp"
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/internalversion"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"

	"github.com/berth/berth/internal/base/kube"
)

// selection returns the test for a request's label and field selectors. It is false of nil.
func (r *resource) selection(options *internalversion.ListOptions) func(kube.Object) bool {
	byLabel, byField := options.LabelSelector, fields.Requirements(nil)
	if options.FieldSelector != nil {
		byField = options.FieldSelector.Requirements()
	}
	readers := make([]func(kube.Object) string, len(byField))
	for i, term := range byField {
		readers[i] = fieldReader(r.GroupKind().String(), term.Field)
	}
	return func(obj kube.Object) bool {
		if obj == nil || byLabel != nil && !byLabel.Matches(labels.Set(obj.GetLabels())) {
			return false
		}
		for i, term := range byField {
			if (readers[i](obj) == term.Value) == (term.Operator == selection.NotEquals) {
				return false
			}
		}
		return true
	}
}

// fieldReader returns nil for a field that Kubernetes does not let one select by.
func fieldReader(kind, field string) func(kube.Object) string {
	if kind == string(newerEventKind) {
		kind, field = string(kube.Event), olderEventFields.Replace(field)
	}
	switch field {
	case "metadata.name":
		return kube.Object.GetName
	case "metadata.namespace":
		return kube.Object.GetNamespace
	}
	return selectable[kind+" "+field]
}

func of[T kube.Object](read func(T) string) func(kube.Object) string {
	return func(obj kube.Object) string { return read(obj.(T)) }
}

var selectable = map[string]func(kube.Object) string{
	"Pod spec.nodeName":                    of(func(p *corev1.Pod) string { return p.Spec.NodeName }),
	"Pod spec.restartPolicy":               of(func(p *corev1.Pod) string { return string(p.Spec.RestartPolicy) }),
	"Pod spec.schedulerName":               of(func(p *corev1.Pod) string { return p.Spec.SchedulerName }),
	"Pod spec.serviceAccountName":          of(func(p *corev1.Pod) string { return p.Spec.ServiceAccountName }),
	"Pod spec.hostNetwork":                 of(func(p *corev1.Pod) string { return strconv.FormatBool(p.Spec.HostNetwork) }),
	"Pod status.phase":                     of(func(p *corev1.Pod) string { return string(p.Status.Phase) }),
	"Pod status.podIP":                     of(func(p *corev1.Pod) string { return p.Status.PodIP }),
	"Pod status.nominatedNodeName":         of(func(p *corev1.Pod) string { return p.Status.NominatedNodeName }),
	"Node spec.unschedulable":              of(func(n *corev1.Node) string { return strconv.FormatBool(n.Spec.Unschedulable) }),
	"Namespace status.phase":               of(func(n *corev1.Namespace) string { return string(n.Status.Phase) }),
	"Secret type":                          of(func(s *corev1.Secret) string { return string(s.Type) }),
	"Service spec.clusterIP":               of(func(s *corev1.Service) string { return s.Spec.ClusterIP }),
	"Service spec.type":                    of(func(s *corev1.Service) string { return string(s.Spec.Type) }),
	"Job.batch status.successful":          of(func(j *batchv1.Job) string { return strconv.Itoa(int(j.Status.Succeeded)) }),
	"ReplicaSet.apps status.replicas":      of(func(s *appsv1.ReplicaSet) string { return strconv.Itoa(int(s.Status.Replicas)) }),
	"Event involvedObject.apiVersion":      of(func(e *corev1.Event) string { return e.InvolvedObject.APIVersion }),
	"Event involvedObject.kind":            of(func(e *corev1.Event) string { return e.InvolvedObject.Kind }),
	"Event involvedObject.namespace":       of(func(e *corev1.Event) string { return e.InvolvedObject.Namespace }),
	"Event involvedObject.name":            of(func(e *corev1.Event) string { return e.InvolvedObject.Name }),
	"Event involvedObject.uid":             of(func(e *corev1.Event) string { return string(e.InvolvedObject.UID) }),
	"Event involvedObject.resourceVersion": of(func(e *corev1.Event) string { return e.InvolvedObject.ResourceVersion }),
	"Event involvedObject.fieldPath":       of(func(e *corev1.Event) string { return e.InvolvedObject.FieldPath }),
	"Event reason":                         of(func(e *corev1.Event) string { return e.Reason }),
	"Event reportingComponent":             of(func(e *corev1.Event) string { return e.ReportingController }),
	"Event source":                         of(func(e *corev1.Event) string { return cmp.Or(e.Source.Component, e.ReportingController) }),
	"Event type":                           of(func(e *corev1.Event) string { return e.Type }),
}
