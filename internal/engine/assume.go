package engine

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	storagevolume "k8s.io/component-helpers/storage/volume"
)

// assumption remembers the storage objects that Assume replaced.
type assumption struct {
	volumes []replacement[corev1.PersistentVolume]
	claims  []replacement[corev1.PersistentVolumeClaim]
}

type replacement[T any] struct{ real, assumed *T }

// Assume treats the pod as bound, and its volumes as taken, as decided. Setting
// the bound pod later confirms this; [Engine.Forget] withdraws it.
func (e *Engine) Assume(pod *corev1.Pod, decision Decision) {
	e.Forget(pod)
	r := newResident(pod, decision.Node)
	r.assumed = &assumption{}
	for _, choice := range decision.Volumes {
		if choice.Volume == nil {
			claim := choice.Claim.DeepCopy()
			metav1.SetMetaDataAnnotation(&claim.ObjectMeta, storagevolume.AnnSelectedNode, decision.Node)
			r.assumed.claims = append(r.assumed.claims, replacement[corev1.PersistentVolumeClaim]{choice.Claim, claim})
			e.Set(claim)
		} else if volume, changed, err := storagevolume.GetBindVolumeToClaim(choice.Volume, choice.Claim); err == nil && changed {
			r.assumed.volumes = append(r.assumed.volumes, replacement[corev1.PersistentVolume]{choice.Volume, volume})
			e.Set(volume)
		}
	}
	change(e, e.swapPod, objectKey{pod.Namespace, pod.Name}, r)
}

// Forget withdraws an assumption that has not been confirmed. Assumptions can
// be forgotten in any order.
func (e *Engine) Forget(pod *corev1.Pod) {
	if r := e.pods[objectKey{pod.Namespace, pod.Name}]; r != nil && r.assumed != nil && r.UID == pod.UID {
		e.Remove(pod)
		if r.Spec.NodeName == "" {
			e.Set(r.Pod) // it may still be nominated
		}
	}
}

// releaseVolumes puts the real objects back, unless newer ones have been seen since.
func (e *Engine) releaseVolumes(a *assumption) {
	for _, volume := range a.volumes {
		if e.storage.volumes[keyOf(volume.real)] == volume.assumed {
			e.Set(volume.real)
		}
	}
	for _, claim := range a.claims {
		if e.storage.claims[keyOf(claim.real)] == claim.assumed {
			e.Set(claim.real)
		}
	}
}
