package why

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth/berth/internal/cluster/inventory"
	"github.com/berth/berth/internal/cluster/workload"
	"github.com/berth/berth/internal/engine"
)

// owner is the object in which a pod's spec is written: its outermost controller, or the pod itself.
type owner struct {
	workload.Ref
	// object is nil if it was not read. The template is then a guess from the pod.
	object   inventory.Object
	template *corev1.PodTemplateSpec
	// path leads to the template. It is empty for a pod, and for a kind that Berth does not know.
	path      []string
	managedBy string
	// source is the file and line of a manifest that is not applied yet.
	source string
}

func (o *owner) isLivePod() bool { return o.Kind == "Pod" && o.source == "" }

func (x *Explainer) ownerOf(pod *corev1.Pod) *owner {
	top := x.owners().Top(pod)
	if w, seen := x.owners().Find(top); seen {
		return x.ownerFor(w)
	}
	o := &owner{Ref: top, template: &corev1.PodTemplateSpec{ObjectMeta: pod.ObjectMeta, Spec: pod.Spec}, managedBy: managerOf(pod)}
	switch top.Kind {
	case "Pod":
		o.object = pod
		return o
	case "Deployment", "StatefulSet", "DaemonSet", "ReplicaSet", "ReplicationController":
		o.path = []string{"spec", "template"}
	case "Job", "CronJob":
	default:
		o.managedBy = "its " + top.Kind
	}
	o.template.Spec.Tolerations = written(pod.Spec.Tolerations)
	return o
}

func (x *Explainer) ownerFor(w workload.Workload) *owner {
	return &owner{Ref: w.Ref, object: w.Object, template: w.Template, path: w.TemplatePath, managedBy: managerOf(w.Object)}
}

// written leaves out the tolerations that admission and the DaemonSet controller append.
func written(tolerations []corev1.Toleration) []corev1.Toleration {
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

// unmergeLabelKeys takes out what the API server has merged into a pod's selectors, and would refuse in a new pod.
func unmergeLabelKeys(spec *corev1.PodSpec) {
	unmerge := func(selector *metav1.LabelSelector, keys ...[]string) {
		if selector == nil {
			return
		}
		for _, key := range slices.Backward(slices.Concat(keys...)) {
			if last := len(selector.MatchExpressions) - 1; last >= 0 && selector.MatchExpressions[last].Key == key {
				selector.MatchExpressions = selector.MatchExpressions[:last]
			}
		}
	}
	for _, c := range spec.TopologySpreadConstraints {
		unmerge(c.LabelSelector, c.MatchLabelKeys)
	}
	engine.ForEachAffinityTerm(spec, func(term *corev1.PodAffinityTerm) {
		unmerge(term.LabelSelector, term.MatchLabelKeys, term.MismatchLabelKeys)
	})
}

// managerOf names the tool that applies an object again and again, and so undoes a patch.
func managerOf(obj metav1.Object) string {
	labels, annotations := obj.GetLabels(), obj.GetAnnotations()
	switch {
	case labels["kustomize.toolkit.fluxcd.io/name"] != "" || labels["helm.toolkit.fluxcd.io/name"] != "":
		return "Flux"
	case annotations["argocd.argoproj.io/tracking-id"] != "" || labels["argocd.argoproj.io/instance"] != "":
		return "Argo CD"
	case annotations["meta.helm.sh/release-name"] != "" || labels["app.kubernetes.io/managed-by"] == "Helm":
		return "Helm"
	}
	return ""
}
