package engine

import (
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth/berth/internal/base/kube"
)

// QueueingHint is a kind of change that a refused pod waits for, so that a queue tries it again only then.
// It may be too wide, and never too narrow.
type QueueingHint struct{ about, key, value string }

var (
	// clusterChanged is for changes to nodes and storage, which can help whatever refused the pod.
	clusterChanged = QueueingHint{about: "anything"}
	roomFreed      = QueueingHint{about: "room on a node"}
	anyPodMoved    = QueueingHint{about: "any pod comes or goes"}
	repellerGone   = QueueingHint{about: "a pod with anti-affinity goes"}
	devicesChanged = QueueingHint{about: "devices, or a claim on some"}
	nodeTainted    = QueueingHint{about: "a node is tainted"}
)

func labelledPodMoved(key, value string) QueueingHint {
	return QueueingHint{"such a pod comes or goes", key, value}
}

// Hints returns what could help a pod that these rules refused.
func Hints(pod *corev1.Pod, refusedBy []string) []QueueingHint {
	hints := []QueueingHint{clusterChanged}
	for i := range rules {
		if r := &rules[i]; r.hints != nil && slices.Contains(refusedBy, r.name) {
			hints = append(hints, r.hints(pod)...)
		}
	}
	return hints
}

func hintRoom(*corev1.Pod) []QueueingHint { return []QueueingHint{roomFreed} }

func hintDevices(*corev1.Pod) []QueueingHint { return []QueueingHint{devicesChanged} }

func hintForSelector(selector *metav1.LabelSelector) QueueingHint {
	if key, value, found := kube.TellingLabel(selector); found {
		return labelledPodMoved(key, value)
	}
	return anyPodMoved
}

// HintsOf yields, perhaps more than once, each hint that a change to an object meets. One of the versions may be nil.
func HintsOf(before, after kube.Object, yield func(QueueingHint)) {
	switch cmp.Or(after, before).(type) {
	case *corev1.Pod:
		was, _ := before.(*corev1.Pod)
		is, _ := after.(*corev1.Pod)
		hintsOfPod(was, is, yield)
	case *corev1.Node:
		was, _ := before.(*corev1.Node)
		is, _ := after.(*corev1.Node)
		hintsOfNode(was, is, yield)
	case *corev1.Namespace, *corev1.PersistentVolumeClaim, *corev1.PersistentVolume,
		*storagev1.StorageClass, *storagev1.CSINode, *storagev1.CSIDriver, *storagev1.CSIStorageCapacity, *storagev1.VolumeAttachment:
		yield(clusterChanged)
	case *resourcev1.DeviceClass: // which may stand in for an extended resource
		yield(clusterChanged)
	case *resourcev1.ResourceSlice, *resourcev1.DeviceTaintRule, *resourcev1.ResourceClaimTemplate:
		yield(devicesChanged)
	case *resourcev1.ResourceClaim:
		was, _ := before.(*resourcev1.ResourceClaim)
		if is, _ := after.(*resourcev1.ResourceClaim); !takesDevices(was, is) {
			yield(devicesChanged)
		}
	}
}

// takesDevices reports whether a pod's own claim is only being allocated, which helps no other pod.
func takesDevices(before, after *resourcev1.ResourceClaim) bool {
	return before != nil && after != nil && before.Status.Allocation == nil && after.Annotations[resourcev1.PodResourceClaimAnnotation] != ""
}

func hintsOfPod(before, after *corev1.Pod, yield func(QueueingHint)) {
	was, is := placeOf(before), placeOf(after)
	if was.node == "" && is.node == "" {
		return
	}
	changed := was == is && (AsksDifferently(before, after) || resized(before, after))
	if was == is && !changed {
		return
	}
	if was.node != "" && (was.node != is.node || changed) {
		yield(roomFreed)
		if len(requiredAntiAffinityTerms(before)) > 0 {
			yield(repellerGone)
		}
	}
	yield(anyPodMoved)
	for _, pod := range [...]*corev1.Pod{before, after} {
		if pod != nil {
			for key, value := range pod.Labels {
				yield(labelledPodMoved(key, value))
			}
		}
	}
}

// podPlace is how a pod counts for others.
type podPlace struct {
	node                   string
	nominated, terminating bool
}

func placeOf(pod *corev1.Pod) podPlace {
	switch {
	case pod == nil || kube.Finished(pod):
		return podPlace{}
	case pod.Spec.NodeName == "":
		return podPlace{node: pod.Status.NominatedNodeName, nominated: true}
	}
	return podPlace{node: pod.Spec.NodeName, terminating: pod.DeletionTimestamp != nil}
}

// AsksDifferently reports whether a user changed what bears on placement. Controllers do not move the generation.
func AsksDifferently(before, after *corev1.Pod) bool {
	return before.Generation != after.Generation || !maps.Equal(before.Labels, after.Labels)
}

// resized reports whether a kubelet has carried out a resize, which shows only in the status.
func resized(before, after *corev1.Pod) bool {
	return len(after.Status.ContainerStatuses) > 0 && !maps.EqualFunc(Requests(before), Requests(after), resource.Quantity.Equal)
}

func hintsOfNode(before, after *corev1.Node, yield func(QueueingHint)) {
	if before == nil || after == nil || before.Spec.Unschedulable && !after.Spec.Unschedulable ||
		!maps.Equal(before.Labels, after.Labels) || !slices.Equal(before.Status.DeclaredFeatures, after.Status.DeclaredFeatures) ||
		!maps.EqualFunc(before.Status.Allocatable, after.Status.Allocatable, resource.Quantity.Equal) ||
		len(kube.TaintsOnlyOn(before, after)) > 0 {
		yield(clusterChanged)
	} else if len(kube.TaintsOnlyOn(after, before)) > 0 {
		yield(nodeTainted)
	}
}
