package cluster

import (
	"cmp"
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	storagevolume "k8s.io/component-helpers/storage/volume"

	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/cluster/store"
)

// VolumePatience is how long a provisioner or the volume controller may take over a claim before it is suspected.
const VolumePatience = 2 * time.Minute

// ProvisionerOf names what is to make a claim's volume.
func ProvisionerOf(r store.Reader, claim *corev1.PersistentVolumeClaim) string {
	class := cmp.Or(store.Get[*storagev1.StorageClass](r, "", storagevolume.GetPersistentVolumeClaimClass(claim)), &storagev1.StorageClass{})
	return cmp.Or(claim.Annotations[storagevolume.AnnStorageProvisioner], class.Provisioner)
}

// Unprovisioned reports whether the provisioner has failed to make the volume of a pod's claim, or is overdue, and since when the pod waits.
func (v *View) Unprovisioned(pod *corev1.Pod, claim *corev1.PersistentVolumeClaim) (since time.Time, is bool) {
	if claim.Spec.VolumeName != "" {
		return since, false
	}
	if since = claim.CreationTimestamp.Time; pod.CreationTimestamp.After(since) {
		since = pod.CreationTimestamp.Time
	}
	overdue := claim.Annotations[storagevolume.AnnSelectedNode] != "" && !since.IsZero() && v.ReadAt.Sub(since) >= VolumePatience
	return since, overdue || len(Events(v, kube.KeyOf(claim), claim.UID, IsWarning)) > 0
}
