package workload

import (
	"cmp"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/cluster/store"
)

// KeyOf returns the workload of a pod or of a pod's controller: what counts its replicas, and goes down when they do.
// That is the owner of a ReplicaSet, the CronJob of a Job, any other controller, or else the object itself. It need not
// have been read.
func KeyOf(r store.Reader, obj kube.Object) kube.Key {
	key := kube.KeyOf(obj)
	for depth := 0; obj != nil && depth < maxDepth; depth++ {
		above, owner, owned := stepUp(r, obj)
		if !owned || key.Kind != kube.Pod && key.Kind != kube.ReplicaSet && above.Kind != kube.CronJob {
			break
		}
		if pod, isPod := obj.(*corev1.Pod); isPod && owner == nil {
			above = cmp.Or(deploymentBehind(pod), above)
		}
		key, obj = above, owner
		if key.Kind != kube.ReplicaSet && key.Kind != kube.Job {
			break
		}
	}
	return key
}

// Keys is [KeyOf] for many pods, while no owner changes. It is quick for replicas that come one after another.
type Keys struct {
	store.Reader
	last *corev1.Pod
	key  kube.Key
}

// Of returns a pod's workload.
func (k *Keys) Of(pod *corev1.Pod) kube.Key {
	if k.last == nil || k.key.Kind == kube.Pod || !sameOwners(k.last, pod) {
		k.key = KeyOf(k.Reader, pod)
	}
	k.last = pod
	return k.key
}

func sameOwners(a, b *corev1.Pod) bool {
	const hash = appsv1.DefaultDeploymentUniqueLabelKey
	ours, theirs := metav1.GetControllerOfNoCopy(a), metav1.GetControllerOfNoCopy(b)
	return ours != nil && theirs != nil && a.Namespace == b.Namespace && (a.DeletionTimestamp == nil) == (b.DeletionTimestamp == nil) &&
		ours.Name == theirs.Name && ours.UID == theirs.UID && ours.Kind == theirs.Kind && ours.APIVersion == theirs.APIVersion && a.Labels[hash] == b.Labels[hash]
}

// Outermost goes on from a workload to what owns that in the end, such as an operator's object. That is where a person
// writes the pod's spec.
func Outermost(r store.Reader, key kube.Key) kube.Key {
	for obj, depth := r.Get(key), 0; obj != nil && depth < maxDepth; depth++ {
		above, owner, owned := stepUp(r, obj)
		if !owned {
			break
		}
		key, obj = above, owner
	}
	return key
}

// OwnerOf is [Outermost] for a pod's workload.
func OwnerOf(r store.Reader, pod *corev1.Pod) kube.Key { return Outermost(r, KeyOf(r, pod)) }

// maxDepth ends the walk where owners form a ring.
const maxDepth = 8

// stepUp returns an object's controller, which is nil if it was not read. A static pod has none, and neither has an
// object that stays on while a namesake has taken its owner's place.
func stepUp(r store.Reader, obj kube.Object) (key kube.Key, owner kube.Object, owned bool) {
	ref := metav1.GetControllerOfNoCopy(obj)
	if ref == nil {
		return kube.Key{}, nil, false
	}
	key = kube.OwnerKey(obj.GetNamespace(), ref)
	owner = r.Get(key)
	orphaned := owner != nil && !kube.RefersTo(ref, owner) && obj.GetDeletionTimestamp() == nil
	return key, owner, key.Kind != kube.Node && !orphaned
}

// deploymentBehind tells a pod's Deployment from the name of its ReplicaSet, which is the Deployment's and the pod's
// hash. It is zero for any other pod.
func deploymentBehind(pod *corev1.Pod) kube.Key {
	set, _ := kube.ControllerOf(pod)
	if name, hashed := strings.CutSuffix(set.Name, "-"+pod.Labels[appsv1.DefaultDeploymentUniqueLabelKey]); hashed && set.Kind == kube.ReplicaSet {
		return kube.Key{Kind: kube.Deployment, Namespace: pod.Namespace, Name: name}
	}
	return kube.Key{}
}

// Controller returns the workload that directly controls an object, if that was read.
func Controller(r store.Reader, obj kube.Object) (Workload, bool) {
	if _, owner, owned := stepUp(r, obj); owned {
		return Of(owner)
	}
	return Workload{}, false
}

// Pods returns the replicas of a workload, a ReplicaSet or a Job, whether or not that was read. A pod's key gives that pod.
// The pods of an operator's Deployment are that Deployment's, and not the operator's object's.
func Pods(r store.Reader, key kube.Key) []*corev1.Pod {
	if pod, isPod := r.Get(key).(*corev1.Pod); isPod {
		return []*corev1.Pod{pod}
	}
	pods := podsBelow(r, key, 0, func(dependent kube.Kind) bool { return dependent == kube.ReplicaSet || key.Kind == kube.CronJob })
	if key.Kind == kube.Deployment && len(pods) == 0 { // its ReplicaSets may not have been read
		pods = store.Only[*corev1.Pod](r.Find(podsByDeploymentName, store.Term{key.Namespace, key.Name}))
		pods = slices.DeleteFunc(pods, func(pod *corev1.Pod) bool { return KeyOf(r, pod) != key })
	}
	return pods
}

// PodsBelow is [Pods] with those of all the workloads that the object owns.
func PodsBelow(r store.Reader, key kube.Key) []*corev1.Pod {
	if pods := podsBelow(r, key, 0, func(kube.Kind) bool { return true }); len(pods) > 0 {
		return pods
	}
	return Pods(r, key)
}

func podsBelow(r store.Reader, key kube.Key, depth int, through func(kube.Kind) bool) (pods []*corev1.Pod) {
	for obj := range store.Dependents(r, key) {
		if above, _, owned := stepUp(r, obj); !owned || above != key {
			continue
		}
		if pod, isPod := obj.(*corev1.Pod); isPod {
			pods = append(pods, pod)
		} else if dependent := kube.KeyOf(obj); depth < maxDepth && dependent != key && through(dependent.Kind) {
			pods = append(pods, podsBelow(r, dependent, depth+1, through)...)
		}
	}
	return pods
}

var podsByDeploymentName = &store.Index{Kind: kube.Pod, Same: store.SameMetadata, Terms: func(obj kube.Object, terms []store.Term) []store.Term {
	if key := deploymentBehind(obj.(*corev1.Pod)); key.Name != "" {
		terms = append(terms, store.Term{key.Namespace, key.Name})
	}
	return terms
}}

// CountPlaced counts an object's pods that have a node and have not ended.
func CountPlaced(r store.Reader, key kube.Key) int {
	return len(slices.DeleteFunc(Pods(r, key), func(pod *corev1.Pod) bool { return pod.Spec.NodeName == "" || kube.Finished(pod) }))
}
