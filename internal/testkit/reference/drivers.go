//go:build reference

package reference

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	storagevolume "k8s.io/component-helpers/storage/volume"
	"k8s.io/utils/ptr"

	"github.com/berth/berth/internal/base/kube"
)

// provision makes a volume for each claim that waits for a driver with a CSIDriver object, once its pod has a node.
// A volume that only one node may write to is tied to that node's zone.
func (k *kubelets) provision(ctx context.Context) {
	claims, _ := k.cache.Core().V1().PersistentVolumeClaims().Lister().List(labels.Everything())
	for _, claim := range claims {
		driver, name := claim.Annotations[storagevolume.AnnStorageProvisioner], "pvc-"+string(claim.UID)
		_, notInstalled := k.cache.Storage().V1().CSIDrivers().Lister().Get(driver)
		_, notMade := k.cache.Core().V1().PersistentVolumes().Lister().Get(name)
		node, noNode := k.cache.Core().V1().Nodes().Lister().Get(claim.Annotations[storagevolume.AnnSelectedNode])
		if claim.Spec.VolumeName != "" || notInstalled != nil || notMade == nil || noNode != nil {
			continue
		}
		volume := &corev1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: corev1.PersistentVolumeSpec{
			Capacity: claim.Spec.Resources.Requests, AccessModes: claim.Spec.AccessModes, StorageClassName: *claim.Spec.StorageClassName,
			ClaimRef:               &corev1.ObjectReference{Kind: "PersistentVolumeClaim", Namespace: claim.Namespace, Name: claim.Name, UID: claim.UID},
			PersistentVolumeSource: corev1.PersistentVolumeSource{CSI: &corev1.CSIPersistentVolumeSource{Driver: driver, VolumeHandle: name}},
		}}
		if zone := node.Labels[corev1.LabelTopologyZone]; zone != "" && claim.Spec.AccessModes[0] != corev1.ReadWriteMany {
			inZone := []corev1.NodeSelectorRequirement{{Key: corev1.LabelTopologyZone, Operator: corev1.NodeSelectorOpIn, Values: []string{zone}}}
			volume.Spec.NodeAffinity = &corev1.VolumeNodeAffinity{Required: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchExpressions: inZone}}}}
		}
		_, _ = k.Client.CoreV1().PersistentVolumes().Create(ctx, volume, metav1.CreateOptions{})
	}
}

// attach does at once what the attach controller asks for. Which volume may go where is that controller's decision.
func (k *kubelets) attach(ctx context.Context) {
	attachments, _ := k.cache.Storage().V1().VolumeAttachments().Lister().List(labels.Everything())
	for _, attachment := range attachments {
		if !attachment.Status.Attached {
			attachment = attachment.DeepCopy()
			attachment.Status.Attached = true
			_, _ = k.Client.StorageV1().VolumeAttachments().UpdateStatus(ctx, attachment, metav1.UpdateOptions{})
		}
	}
}

// attachableVolumes names the volumes that a pod waits for, as a node's status does.
func (k *kubelets) attachableVolumes(pod *corev1.Pod, node *corev1.Node) (names []corev1.UniqueVolumeName) {
	if node.Annotations["volumes.kubernetes.io/controller-managed-attach-detach"] == "" {
		return nil
	}
	for i := range pod.Spec.Volumes {
		name, _ := kube.ClaimName(pod, &pod.Spec.Volumes[i])
		claim, err := k.cache.Core().V1().PersistentVolumeClaims().Lister().PersistentVolumeClaims(pod.Namespace).Get(name)
		if err != nil {
			continue
		}
		volume, err := k.cache.Core().V1().PersistentVolumes().Lister().Get(claim.Spec.VolumeName)
		if err != nil || volume.Spec.CSI == nil {
			continue
		}
		if driver, err := k.cache.Storage().V1().CSIDrivers().Lister().Get(volume.Spec.CSI.Driver); err != nil || ptr.Deref(driver.Spec.AttachRequired, true) {
			names = append(names, corev1.UniqueVolumeName("kubernetes.io/csi/"+volume.Spec.CSI.Driver+"^"+volume.Spec.CSI.VolumeHandle))
		}
	}
	return names
}
