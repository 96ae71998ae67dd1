package workload

import (
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/cluster/store"
)

// AsDeployment returns a Deployment itself or, for a custom resource with replicas, a selector and a pod template, a
// Deployment like it, with the default strategy. For all else it is nil.
func AsDeployment(obj kube.Object) *appsv1.Deployment {
	custom, isCustom := obj.(*unstructured.Unstructured)
	if !isCustom {
		deployment, _ := obj.(*appsv1.Deployment)
		return deployment
	}
	spec, _ := custom.Object["spec"].(map[string]any)
	if spec["replicas"] == nil || spec["selector"] == nil || spec["template"] == nil {
		return nil
	}
	deployment, quarter := &appsv1.Deployment{}, intstr.FromString("25%")
	common := map[string]any{"replicas": spec["replicas"], "selector": spec["selector"], "template": spec["template"], "minReadySeconds": spec["minReadySeconds"]}
	err := runtime.DefaultUnstructuredConverter.FromUnstructured(map[string]any{"metadata": custom.Object["metadata"], "spec": common}, deployment)
	if err != nil || len(deployment.Spec.Template.Spec.Containers) == 0 {
		return nil
	}
	if status, has := custom.Object["status"].(map[string]any); has {
		_ = runtime.DefaultUnstructuredConverter.FromUnstructured(status, &deployment.Status) // one of another shape says nothing
	}
	deployment.Spec.Strategy = appsv1.DeploymentStrategy{
		Type: appsv1.RollingUpdateDeploymentStrategyType, RollingUpdate: &appsv1.RollingUpdateDeployment{MaxSurge: &quarter, MaxUnavailable: &quarter},
	}
	return deployment
}

// OfAny is [Of] that also takes a custom workload. Its template and selector are then copies.
func OfAny(obj kube.Object) (Workload, bool) {
	if _, isCustom := obj.(*unstructured.Unstructured); !isCustom {
		return Of(obj)
	}
	deployment := AsDeployment(obj)
	if deployment == nil {
		return Workload{}, false
	}
	w, _ := Of(deployment)
	w.Key, w.Object = kube.KeyOf(obj), obj
	return w, true
}

// OperatorOf returns the custom resource that directly owns an object, unless that is a mere workload. Its operator
// may do anything with the object.
func OperatorOf(r store.Reader, obj kube.Object) (kube.Key, bool) {
	for _, ref := range obj.GetOwnerReferences() {
		if key := kube.OwnerKey(obj.GetNamespace(), &ref); key.Kind.Custom() && AsDeployment(r.Get(key)) == nil {
			return key, true
		}
	}
	return kube.Key{}, false
}

// ServesItsNode reports whether a pod is of no use without the node that it is on: a static pod, a daemon of any kind, or
// one that an operator has made for that node and labelled with its name.
func ServesItsNode(r store.Reader, pod *corev1.Pod) bool {
	owner, _ := kube.ControllerOf(pod)
	if kube.Static(pod) || owner.Kind.Name() == kube.DaemonSet.Name() {
		return true
	}
	for _, value := range pod.Labels {
		if value == pod.Spec.NodeName && value != "" {
			return OwnerOf(r, pod).Kind.Custom()
		}
	}
	return false
}

// MakesPods reports whether a custom resource has containers somewhere in its spec, or refers to a workload that has.
func MakesPods(obj *unstructured.Unstructured) bool {
	var search func(value any) bool
	search = func(value any) bool {
		switch value := value.(type) {
		case []any:
			return slices.ContainsFunc(value, search)
		case map[string]any:
			_, hasContainers := value["containers"].([]any)
			return hasContainers || value["workloadRef"] != nil || slices.ContainsFunc(slices.Collect(maps.Values(value)), search)
		}
		return false
	}
	return obj.GetKind() != "CustomResourceDefinition" && search(obj.Object["spec"])
}
