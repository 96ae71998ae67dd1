package workload

import (
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth/berth/internal/cluster/inventory"
)

// Index relates pods and their owners. An owner matches by kind and name, and by UID where both sides have one.
type Index struct {
	workloads map[Ref]Workload
	pods      map[Ref][]*corev1.Pod
}

// NewIndex indexes the workloads and pods of inv.
func NewIndex(inv *inventory.Inventory) *Index {
	x := &Index{workloads: map[Ref]Workload{}, pods: make(map[Ref][]*corev1.Pod, len(inv.Pods))}
	for w := range All(inv) {
		x.workloads[w.Ref] = w
	}
	for _, pod := range inv.Pods {
		for _, ref := range x.lineage(pod) {
			x.pods[ref] = append(x.pods[ref], pod)
		}
	}
	return x
}

// Find returns the workload of that name.
func (x *Index) Find(ref Ref) (Workload, bool) {
	w, found := x.workloads[ref]
	return w, found
}

// Pods returns the pods that ref owns, directly or not, whether or not the owner itself was seen. For a pod's Ref it
// returns that pod.
func (x *Index) Pods(ref Ref) []*corev1.Pod { return slices.Clip(x.pods[ref]) }

// Owner returns the workload that directly controls obj.
func (x *Index) Owner(obj metav1.Object) (Workload, bool) {
	owner := metav1.GetControllerOfNoCopy(obj)
	if owner == nil {
		return Workload{}, false
	}
	w, found := x.workloads[Ref{owner.Kind, obj.GetNamespace(), owner.Name}]
	if !found || owner.UID != "" && w.Object.GetUID() != "" && owner.UID != w.Object.GetUID() {
		return Workload{}, false
	}
	return w, true
}

// Top names the pod's outermost owner, which may be of any kind and need not have been seen, or else the pod itself.
func (x *Index) Top(pod *corev1.Pod) Ref {
	lineage := x.lineage(pod)
	return lineage[len(lineage)-1]
}

// lineage is the pod, its controller, that one's controller, and so on.
func (x *Index) lineage(pod *corev1.Pod) []Ref {
	lineage := append(make([]Ref, 0, 3), Ref{"Pod", pod.Namespace, pod.Name})
	for obj := metav1.Object(pod); ; {
		owner := metav1.GetControllerOfNoCopy(obj)
		if owner == nil || owner.Kind == "Node" { // a static pod stands alone
			return lineage
		}
		ref := Ref{owner.Kind, pod.Namespace, owner.Name}
		w, seen := x.Owner(obj)
		if _, namesake := x.workloads[ref]; namesake && !seen || slices.Contains(lineage, ref) {
			return lineage
		}
		lineage = append(lineage, ref)
		if !seen {
			if name, hashed := DeploymentBehind(ref.Name, pod); hashed && ref.Kind == "ReplicaSet" {
				lineage = append(lineage, Ref{"Deployment", pod.Namespace, name})
			}
			return lineage
		}
		obj = w.Object
	}
}

// DeploymentBehind tells from the name of a pod's ReplicaSet, which was not seen, the Deployment that made it: a set is
// named after that and the pods' hash.
func DeploymentBehind(replicaSet string, pod *corev1.Pod) (name string, found bool) {
	return strings.CutSuffix(replicaSet, "-"+pod.Labels[appsv1.DefaultDeploymentUniqueLabelKey])
}
