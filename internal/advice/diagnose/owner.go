package diagnose

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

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
	Path []string
	// Manager is the tool that applies it, if one does.
	Manager wellknown.Manager
	// Source is the file and line of a manifest that is not applied yet.
	Source string
}

func (o *Owner) isLivePod() bool { return o.Kind == kube.Pod && o.Source == "" }

// Indirect reports whether a change to the owner reaches the pods through something that a simulation does not have.
func (o *Owner) Indirect() bool { return o.Object == nil || o.Key != o.Workload && o.Source == "" }

// OwnerOf finds the owner of one of a cluster's pods.
func OwnerOf(r store.Reader, pod *corev1.Pod) *Owner {
	key := workload.KeyOf(r, pod)
	top := editedIn(r, workload.Outermost(r, key), pod)
	if w, read := workload.OfAny(r.Get(top)); read {
		o := OwnerFor(w)
		o.Workload = key
		return o
	}
	o := &Owner{Key: top, Workload: key, Template: &corev1.PodTemplateSpec{ObjectMeta: pod.ObjectMeta, Spec: pod.Spec}}
	if top.Kind == kube.Pod {
		o.Object, o.Manager = pod, wellknown.ManagerOf(pod)
		return o
	}
	o.Template.Spec.Tolerations = Written(pod.Spec.Tolerations)
	if maker, read := workload.Controller(r, pod); read {
		o.Template = maker.Template
	}
	if obj := r.Get(top); obj != nil {
		o.Manager = wellknown.ManagerOf(obj)
	} else if top.Kind.Typed() {
		o.Manager = wellknown.ManagerOf(pod)
	}
	if top.Kind.Typed() && top.Kind != kube.Job && top.Kind != kube.CronJob && slices.Contains(workload.Kinds, top.Kind) || wellknown.AboutOwner(top.Kind).HasTemplate {
		o.Path = []string{"spec", "template"}
	}
	return o
}

// OwnerOfWorkload is [OwnerOf] for a workload that has no pod.
func OwnerOfWorkload(r store.Reader, w workload.Workload) *Owner {
	return OwnerOf(r, w.NewPod(w.Name))
}

// editedIn goes on from an object that is generated, or that only refers to a template, to the one that a person edits.
func editedIn(r store.Reader, key kube.Key, pod *corev1.Pod) kube.Key {
	if !key.Kind.Custom() {
		return key
	}
	for _, origin := range wellknown.AboutOwner(key.Kind).MadeFrom {
		if name := pod.Labels[origin.Label]; name != "" {
			return kube.Key{Kind: origin.Kind, Namespace: key.Namespace, Name: name}
		}
	}
	if custom, read := r.Get(key).(*unstructured.Unstructured); read {
		if ref, _, _ := unstructured.NestedStringMap(custom.Object, "spec", "workloadRef"); ref["kind"] == kube.Deployment.Name() {
			return kube.Key{Kind: kube.Deployment, Namespace: key.Namespace, Name: ref["name"]}
		}
	}
	return key
}

// OwnerFor takes a workload for the owner of its pods.
func OwnerFor(w workload.Workload) *Owner {
	return &Owner{Key: w.Key, Workload: w.Key, Object: w.Object, Template: w.Template, Path: w.TemplatePath, Manager: wellknown.ManagerOf(w.Object)}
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
