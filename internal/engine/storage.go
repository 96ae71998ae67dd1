package engine

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	storagevolume "k8s.io/component-helpers/storage/volume"
	csitranslation "k8s.io/csi-translation-lib"
	"k8s.io/klog/v2"
)

// storageIndex holds what the four volume rules read.
type storageIndex struct {
	volumes     table[corev1.PersistentVolume]
	claims      table[corev1.PersistentVolumeClaim]
	classes     table[storagev1.StorageClass]
	drivers     table[storagev1.CSIDriver]
	capacities  table[storagev1.CSIStorageCapacity]
	attachments table[storagev1.VolumeAttachment]
	// onOffer files each volume under its class and the claim that it is reserved for, if any.
	onOffer map[offerKey]table[corev1.PersistentVolume]
	// volumeStocks has the free volumes by what claims ask of them, and capacityStocks the capacities by class.
	volumeStocks   map[string]*volumeStock
	capacityStocks map[string]*stock[*storagev1.CSIStorageCapacity]
	// users has the placed pods that mount each claim.
	users map[types.NamespacedName][]*podInfo
}

type offerKey struct {
	class string
	claim types.NamespacedName
}

func newStorageIndex() storageIndex {
	return storageIndex{
		volumes:        table[corev1.PersistentVolume]{},
		claims:         table[corev1.PersistentVolumeClaim]{},
		classes:        table[storagev1.StorageClass]{},
		drivers:        table[storagev1.CSIDriver]{},
		capacities:     table[storagev1.CSIStorageCapacity]{},
		attachments:    table[storagev1.VolumeAttachment]{},
		onOffer:        map[offerKey]table[corev1.PersistentVolume]{},
		volumeStocks:   map[string]*volumeStock{},
		capacityStocks: map[string]*stock[*storagev1.CSIStorageCapacity]{},
		users:          map[types.NamespacedName][]*podInfo{},
	}
}

func offerOf(volume *corev1.PersistentVolume) offerKey {
	offer := offerKey{class: storagevolume.GetPersistentVolumeClass(volume)}
	if ref := volume.Spec.ClaimRef; ref != nil {
		offer.claim = nameIn(ref.Namespace, ref.Name)
	}
	return offer
}

func (e *Engine) swapVolume(key types.NamespacedName, next *corev1.PersistentVolume) *corev1.PersistentVolume {
	x := &e.storage
	previous := x.volumes.swap(key, next)
	if previous != nil {
		offer := offerOf(previous)
		if delete(x.onOffer[offer], key); len(x.onOffer[offer]) == 0 {
			delete(x.onOffer, offer)
		}
	}
	if next != nil {
		offer := offerOf(next)
		if x.onOffer[offer] == nil {
			x.onOffer[offer] = table[corev1.PersistentVolume]{}
		}
		x.onOffer[offer][key] = next
	}
	for _, s := range x.volumeStocks {
		if previous != nil {
			s.remove(previous)
		}
		if next != nil && next.Spec.ClaimRef == nil && suits(next, s.claim) {
			s.add(next)
		}
	}
	return previous
}

func (e *Engine) swapCapacity(key types.NamespacedName, next *storagev1.CSIStorageCapacity) *storagev1.CSIStorageCapacity {
	previous := e.storage.capacities.swap(key, next)
	for class, s := range e.storage.capacityStocks {
		if previous != nil {
			s.remove(previous)
		}
		if next != nil && offersRoom(next, class) {
			s.add(next)
		}
	}
	return previous
}

// forgetStocks is for a change to which nodes have which labels.
func (x *storageIndex) forgetStocks() {
	clear(x.volumeStocks)
	clear(x.capacityStocks)
}

func (e *Engine) swapCSINode(key types.NamespacedName, next *storagev1.CSINode) *storagev1.CSINode {
	h := e.nodes.entry(key.Name)
	previous := h.csiNode
	h.csiNode = next
	e.nodes.dropIfUnused(h)
	return previous
}

func (e *Engine) swapAttachment(key types.NamespacedName, next *storagev1.VolumeAttachment) *storagev1.VolumeAttachment {
	previous := e.storage.attachments.swap(key, next)
	if previous != nil {
		h := e.nodes.entry(previous.Spec.NodeName)
		h.attachments = without(h.attachments, previous)
		e.nodes.dropIfUnused(h)
	}
	if next != nil {
		h := e.nodes.entry(next.Spec.NodeName)
		h.attachments = append(h.attachments, next)
	}
	return previous
}

func (x *storageIndex) countPod(pod *podInfo, delta int32) {
	if pod.volumes == 0 {
		return
	}
	pod.nodeInfo.volumes += int(delta) * pod.volumes
	for i := range pod.Spec.Volumes {
		source := pod.Spec.Volumes[i].PersistentVolumeClaim
		if source == nil {
			continue
		}
		if key := (nameIn(pod.Namespace, source.ClaimName)); delta > 0 {
			x.users[key] = append(x.users[key], pod)
		} else {
			unlist(x.users, key, pod)
		}
	}
}

// attachableVolumes counts the pod's claims and inline disks.
func attachableVolumes(pod *corev1.Pod) int {
	n := 0
	for i := range pod.Spec.Volumes {
		if v := &pod.Spec.Volumes[i]; v.PersistentVolumeClaim != nil || v.Ephemeral != nil || isInlineDisk(v) {
			n++
		}
	}
	return n
}

func isInlineDisk(v *corev1.Volume) bool {
	return v.AWSElasticBlockStore != nil || v.GCEPersistentDisk != nil || v.AzureDisk != nil || v.Cinder != nil ||
		v.PortworxVolume != nil || v.ISCSI != nil || v.RBD != nil
}

func (x *storageIndex) classOf(claim *corev1.PersistentVolumeClaim) *storagev1.StorageClass {
	return x.classes.named(storagevolume.GetPersistentVolumeClaimClass(claim))
}

func waitsForConsumer(class *storagev1.StorageClass) bool {
	return class != nil && class.VolumeBindingMode != nil && *class.VolumeBindingMode == storagev1.VolumeBindingWaitForFirstConsumer
}

var translator = csitranslation.New()

// translates reports whether the scheduler knows an in-tree volume plugin by its CSI driver.
func translates(plugin string) bool {
	return translator.IsMigratableIntreePluginByName(plugin) && plugin != "kubernetes.io/azure-file" && plugin != "kubernetes.io/vsphere-volume"
}

// migrated reports whether the node says that it serves an in-tree plugin through its CSI driver. Volume binding asks
// that; attach limits take it for granted.
func migrated(csiNode *storagev1.CSINode, plugin string) bool {
	return csiNode != nil && translates(plugin) &&
		slices.Contains(strings.Split(csiNode.Annotations[corev1.MigratedPluginsAnnotationKey], ","), plugin)
}

// asCSI returns an in-tree volume in its CSI form, if its plugin passes a test, and any other volume as it is.
func asCSI(volume *corev1.PersistentVolume, test func(plugin string) bool) *corev1.PersistentVolume {
	if volume.Spec.CSI != nil {
		return volume
	}
	if plugin, err := translator.GetInTreePluginNameFromSpec(volume, nil); err == nil && test(plugin) {
		if translated, err := translator.TranslateInTreePVToCSI(klog.Logger{}, volume); err == nil {
			return translated
		}
	}
	return volume
}

func asSeenBy(csiNode *storagev1.CSINode, volume *corev1.PersistentVolume) *corev1.PersistentVolume {
	return asCSI(volume, func(plugin string) bool { return migrated(csiNode, plugin) })
}

// Claim returns the claim of that name, or nil.
func (e *Engine) Claim(namespace, name string) *corev1.PersistentVolumeClaim {
	return e.storage.claims[nameIn(namespace, name)]
}

// VolumeAtOnce returns the volume that a new claim gets without waiting for a pod: the smallest that matches, or else a
// stand-in, which any node can reach, for the one that its class provisions. It is nil if the claim waits, or gets none.
func (e *Engine) VolumeAtOnce(claim *corev1.PersistentVolumeClaim) *corev1.PersistentVolume {
	class := e.storage.classOf(claim)
	if claim.Spec.VolumeName != "" || waitsForConsumer(class) {
		return e.storage.volumes.named(claim.Spec.VolumeName)
	}
	if volume, found := e.newQuery(&corev1.Pod{}).volumesFor(claim).smallest(requestOf(claim)); found {
		return volume
	}
	if class == nil || class.Provisioner == storagevolume.NotSupportedProvisioner {
		return nil
	}
	return &corev1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: "new-" + claim.Namespace + "-" + claim.Name}}
}

// Volume returns the PersistentVolume of that name, or nil.
func (e *Engine) Volume(name string) *corev1.PersistentVolume { return e.storage.volumes.named(name) }
