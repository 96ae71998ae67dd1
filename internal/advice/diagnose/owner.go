package diagnose

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/cluster/store"
	"github.com/berth/berth/internal/cluster/wellknown"
	"github.com/berth/berth/internal/cluster/workload"
)

// Owner is the object in which a pod's spec is written: its outermost controller, or the pod itself.
type Owner struct {
	kube.Key
	// Workload is the owner itself, or what an operator has made of it.
	Workload kube.Key
	// Object is nil if it was not read, or is of a kind that Berth does not know. The template is then a guess from the pod.
	Object   kube.Object
	Template *corev1.PodTemplateSpec
	// Path leads to the template. It is empty for a pod, and for a kind that Berth does not know.
	Path      []string
	ManagedBy string
	// Source is the file and line of a manifest that is not applied yet.
	Source string
}

func (o *Owner) isLivePod() bool { return o.Kind == kube.Pod && o.Source == "" }

// OwnerOf finds the owner of one of a cluster's pods.
func OwnerOf(r store.Reader, pod *corev1.Pod) *Owner {
	key := workload.KeyOf(r, pod)
	top := workload.Outermost(r, key)
	if w, read := workload.Of(r.Get(top)); read {
		o := OwnerFor(w)
		o.Workload = key
		return o
	}
	o := &Owner{Key: top, Workload: key, Template: &corev1.PodTemplateSpec{ObjectMeta: pod.ObjectMeta, Spec: pod.Spec}, ManagedBy: wellknown.ManagerOf(pod)}
	switch top.Kind {
	case kube.Pod:
		o.Object = pod
		return o
	case kube.Deployment, kube.StatefulSet, kube.DaemonSet, kube.ReplicaSet, kube.ReplicationController:
		o.Path = []string{"spec", "template"}
	case kube.Job, kube.CronJob:
	default:
		o.ManagedBy = "its " + top.Kind.Name()
	}
	o.Template.Spec.Tolerations = Written(pod.Spec.Tolerations)
	return o
}

// OwnerFor takes a workload for the owner of its pods.
func OwnerFor(w workload.Workload) *Owner {
	return &Owner{Key: w.Key, Workload: w.Key, Object: w.Object, Template: w.Template, Path: w.TemplatePath, ManagedBy: wellknown.ManagerOf(w.Object)}
}

// OwnerIn is the owner of the pods of a manifest, which is a workload or a pod.
func OwnerIn(r store.Reader, manifest kube.Object, source string) *Owner {
	o := &Owner{Key: kube.KeyOf(manifest), Object: manifest}
	if w, isWorkload := workload.Of(manifest); isWorkload {
		o = OwnerFor(w)
	} else {
		pod := manifest.(*corev1.Pod)
		o.Workload, o.Template = workload.KeyOf(r, pod), &corev1.PodTemplateSpec{ObjectMeta: pod.ObjectMeta, Spec: pod.Spec}
	}
	o.Source = source
	return o
}

// Written leaves out the tolerations that admission and the DaemonSet controller append.
func Written(tolerations []corev1.Toleration) []corev1.Toleration {
	end := len(tolerations)
	for ; end > 0; end-- {
		t := tolerations[end-1]
		if !strings.HasPrefix(t.Key, "node.kubernetes.io/") || t.Operator != corev1.TolerationOpExists || t.TolerationSeconds != nil && *t.TolerationSeconds != 300 {
			break
		}
	}
	if end == 0 {
		return nil
	}
	return slices.Clip(tolerations[:end])
}
