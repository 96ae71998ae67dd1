package workload

import (
	"encoding/json"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// RevisionData is what a ControllerRevision keeps of a template: byte for byte the patch that kubectl compares it with.
func RevisionData(template *corev1.PodTemplateSpec) runtime.RawExtension {
	fields, _ := runtime.DefaultUnstructuredConverter.ToUnstructured(template) // API types always convert
	fields["$patch"] = "replace"
	patch, _ := json.Marshal(map[string]any{"spec": map[string]any{"template": fields}})
	return runtime.RawExtension{Raw: patch}
}

// RevisionTemplate returns the template that a ControllerRevision keeps, or nil if it keeps something else.
func RevisionTemplate(revision *appsv1.ControllerRevision) *corev1.PodTemplateSpec {
	var set appsv1.DaemonSet
	if revision == nil || json.Unmarshal(revision.Data.Raw, &set) != nil || len(set.Spec.Template.Spec.Containers) == 0 {
		return nil
	}
	return &set.Spec.Template
}
