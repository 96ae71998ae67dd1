package cluster

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/utils/ptr"

	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/cluster/store"
)

// OneNodeAtATime reports whether access modes let a volume be attached to only one node.
func OneNodeAtATime(modes []corev1.PersistentVolumeAccessMode) bool {
	return len(modes) > 0 && !slices.Contains(modes, corev1.ReadWriteMany) && !slices.Contains(modes, corev1.ReadOnlyMany)
}

// Exclusive reports whether a volume is a disk that must leave one node before it can be attached to another. A network
// share is not, whatever its access modes say. sure is false if that hangs on a driver that was not seen.
func (v *View) Exclusive(volume *corev1.PersistentVolume) (exclusive, sure bool) {
	switch s := &volume.Spec; {
	case !OneNodeAtATime(s.AccessModes):
		return false, true
	case s.CSI != nil:
		return v.Attaches(s.CSI.Driver)
	default:
		return s.AWSElasticBlockStore != nil || s.GCEPersistentDisk != nil || s.AzureDisk != nil || s.Cinder != nil || s.VsphereVolume != nil ||
			s.ISCSI != nil || s.FC != nil || s.RBD != nil, true
	}
}

// Attaches reports whether the volumes of a CSI driver or a provisioner are attached to nodes.
func (v *View) Attaches(driver string) (attaches, sure bool) {
	if known := store.Get[*storagev1.CSIDriver](v, "", driver); known != nil {
		return ptr.Deref(known.Spec.AttachRequired, true), true
	}
	if strings.Contains(driver, "/") { // no CSI driver has such a name
		return strings.HasPrefix(driver, "kubernetes.io/") && driver != "kubernetes.io/no-provisioner" && driver != "kubernetes.io/azure-file", true
	}
	// Without a CSIDriver, Kubernetes attaches.
	return true, v.Unseen.Saw(kube.CSIDriver) ||
		store.Any(v, func(a *storagev1.VolumeAttachment) bool { return a.Spec.Attacher == driver }) ||
		store.Any(v, func(node *corev1.Node) bool {
			return slices.ContainsFunc(node.Status.VolumesAttached, func(a corev1.AttachedVolume) bool {
				return strings.HasPrefix(string(a.Name), "kubernetes.io/csi/"+driver+"^")
			})
		})
}
