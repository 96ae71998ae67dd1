// Package workload gives one view of the kinds that make pods: their templates, the pods they would make, and the
// pods they own.
package workload

import (
	"iter"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/cluster/store"
)

// Workload is a view of a Deployment, ReplicaSet, StatefulSet, DaemonSet, Job, CronJob or ReplicationController.
// Its fields point into Object.
type Workload struct {
	kube.Key
	Object   kube.Object
	Template *corev1.PodTemplateSpec
	// TemplatePath leads from the object to its template: spec, template.
	TemplatePath []string
	// Selector is nil for a CronJob.
	Selector *metav1.LabelSelector
	// Replicas is how many pods it wants at one time. For a DaemonSet that is what its status says.
	Replicas int32
}

// Of returns the view of obj, if it is a workload.
func Of(obj kube.Object) (Workload, bool) {
	w := Workload{Object: obj, TemplatePath: []string{"spec", "template"}}
	switch o := obj.(type) {
	case *appsv1.Deployment:
		w.Template, w.Selector, w.Replicas = &o.Spec.Template, o.Spec.Selector, ptr.Deref(o.Spec.Replicas, 1)
	case *appsv1.ReplicaSet:
		w.Template, w.Selector, w.Replicas = &o.Spec.Template, o.Spec.Selector, ptr.Deref(o.Spec.Replicas, 1)
	case *appsv1.StatefulSet:
		w.Template, w.Selector, w.Replicas = &o.Spec.Template, o.Spec.Selector, ptr.Deref(o.Spec.Replicas, 1)
	case *appsv1.DaemonSet:
		w.Template, w.Selector, w.Replicas = &o.Spec.Template, o.Spec.Selector, o.Status.DesiredNumberScheduled
	case *batchv1.Job:
		w.Template, w.Selector, w.Replicas = &o.Spec.Template, o.Spec.Selector, parallelPods(&o.Spec)
	case *batchv1.CronJob:
		job := &o.Spec.JobTemplate.Spec
		w.Template, w.Replicas = &job.Template, parallelPods(job)
		w.TemplatePath = []string{"spec", "jobTemplate", "spec", "template"}
	case *corev1.ReplicationController:
		w.Template, w.Replicas = o.Spec.Template, ptr.Deref(o.Spec.Replicas, 1)
		w.Selector = &metav1.LabelSelector{MatchLabels: o.Spec.Selector}
		if w.Template == nil {
			w.Template = &corev1.PodTemplateSpec{}
		}
	default:
		return Workload{}, false
	}
	w.Key = kube.KeyOf(obj)
	return w, true
}

func parallelPods(job *batchv1.JobSpec) int32 {
	parallelism := ptr.Deref(job.Parallelism, 1)
	return min(parallelism, ptr.Deref(job.Completions, parallelism))
}

// Kinds lists the kinds of workloads.
var Kinds = []kube.Kind{kube.Deployment, kube.ReplicaSet, kube.StatefulSet, kube.DaemonSet, kube.CronJob, kube.Job, kube.ReplicationController}

// All yields the workloads of a store, including those that others own.
func All(r store.Reader) iter.Seq[Workload] {
	return func(yield func(Workload) bool) {
		for _, kind := range Kinds {
			for obj := range r.All(kind) {
				if w, _ := Of(obj); !yield(w) {
					return
				}
			}
		}
	}
}

// JobEnd returns the condition with which a Job has completed or failed, or nil.
func JobEnd(job *batchv1.Job) *batchv1.JobCondition {
	for i, c := range job.Status.Conditions {
		if (c.Type == batchv1.JobComplete || c.Type == batchv1.JobFailed) && c.Status == corev1.ConditionTrue {
			return &job.Status.Conditions[i]
		}
	}
	return nil
}
