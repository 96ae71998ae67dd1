package engine

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth/berth/internal/base/fact"
)

// ClaimInUse is a ReadWriteOncePod claim that another pod has.
type ClaimInUse struct {
	Name   string
	Holder *corev1.Pod
}

func (ClaimInUse) Rule() string    { return VolumeRestrictions }
func (ClaimInUse) Code() fact.Code { return "ClaimInUse" }
func (b ClaimInUse) Data() fact.Data {
	return fact.Data{"claim": b.Name, "pod": nameOf(b.Holder).String()}
}
func (b ClaimInUse) String() string {
	return fmt.Sprintf("claim %s is ReadWriteOncePod and in use by %s", b.Name, nameOf(b.Holder))
}

func (ClaimInUse) upstream() reason {
	return reason{"node(s) unavailable due to PersistentVolumeClaim with ReadWriteOncePod access mode already in-use by another pod", true}
}

// DiskInUse is an inline disk that another pod on the node has mounted.
type DiskInUse struct {
	Volume string
	Holder *corev1.Pod
}

func (DiskInUse) Rule() string    { return VolumeRestrictions }
func (DiskInUse) Code() fact.Code { return "DiskInUse" }
func (b DiskInUse) Data() fact.Data {
	return fact.Data{"volume": b.Volume, "pod": nameOf(b.Holder).String()}
}
func (DiskInUse) upstream() reason { return reason{"node(s) had no available disk", true} }
func (b DiskInUse) String() string {
	return fmt.Sprintf("the disk of volume %s is in use by %s", b.Volume, nameOf(b.Holder))
}

// sharingFilter refuses volumes that cannot be shared with the pods that have them.
type sharingFilter struct {
	*query
	claimFaults
	disks     []*corev1.Volume
	exclusive []string // the ReadWriteOncePod claims
	taken     []ClaimInUse
}

func filterVolumeSharing(q *query) filter {
	if attachableVolumes(q.pod) == 0 {
		return nil
	}
	f := &sharingFilter{query: q}
	for i := range q.pod.Spec.Volumes {
		v := &q.pod.Spec.Volumes[i]
		if v.AWSElasticBlockStore != nil || v.GCEPersistentDisk != nil || v.ISCSI != nil || v.RBD != nil {
			f.disks = append(f.disks, v)
		}
		if v.PersistentVolumeClaim == nil {
			continue
		}
		key := nameIn(q.pod.Namespace, v.PersistentVolumeClaim.ClaimName)
		if claim := q.storage.claims[key]; claim == nil {
			f.noteMissing(q, VolumeRestrictions, key.Name)
		} else if slices.Contains(claim.Spec.AccessModes, corev1.ReadWriteOncePod) && !slices.Contains(f.exclusive, key.Name) {
			f.exclusive = append(f.exclusive, key.Name)
			if users := q.storage.users[key]; len(users) > 0 {
				f.taken = append(f.taken, ClaimInUse{key.Name, sortedPods(users)[0]})
			}
		}
	}
	if len(f.claimFaults)+len(f.disks)+len(f.taken) == 0 {
		return nil
	}
	return f
}

func (f *sharingFilter) narrow(nodes nodeSet) {
	if len(f.claimFaults)+len(f.taken) > 0 {
		clear(nodes)
		return
	}
	f.narrowByExplaining(f, nodes, func(h *nodeInfo) bool { return h.volumes > 0 })
}

func (f *sharingFilter) explain(s *site, found []Blocker) []Blocker {
	found = f.appendTo(found)
	for _, disk := range f.disks {
		for _, pod := range sortedPods(s.podInfos()) {
			if slices.ContainsFunc(pod.Spec.Volumes, func(other corev1.Volume) bool { return disksClash(disk, &other) }) {
				found = append(found, DiskInUse{disk.Name, pod})
				break
			}
		}
	}
	// kube-scheduler keeps one count for all the claims, and adjusts it by claim name alone.
	uses := func(pod *podInfo) (n int64) {
		for i := range pod.Spec.Volumes {
			if source := pod.Spec.Volumes[i].PersistentVolumeClaim; source != nil && slices.Contains(f.exclusive, source.ClaimName) {
				n++
			}
		}
		return n
	}
	if int64(len(f.taken))+s.shift(uses) <= 0 {
		return found
	}
	for _, claim := range f.taken {
		found = append(found, claim)
	}
	if len(f.taken) == 0 {
		holder := s.come[slices.IndexFunc(s.come, func(pod *podInfo) bool { return uses(pod) > 0 })]
		found = append(found, ClaimInUse{f.exclusive[0], holder.Pod})
	}
	return found
}

// disksClash reports whether two inline volumes are one disk that they may not both mount.
func disksClash(a, b *corev1.Volume) bool {
	switch {
	case a.AWSElasticBlockStore != nil && b.AWSElasticBlockStore != nil:
		return a.AWSElasticBlockStore.VolumeID == b.AWSElasticBlockStore.VolumeID
	case a.GCEPersistentDisk != nil && b.GCEPersistentDisk != nil:
		x, y := a.GCEPersistentDisk, b.GCEPersistentDisk
		return x.PDName == y.PDName && (!x.ReadOnly || !y.ReadOnly)
	case a.ISCSI != nil && b.ISCSI != nil:
		return a.ISCSI.IQN == b.ISCSI.IQN && (!a.ISCSI.ReadOnly || !b.ISCSI.ReadOnly)
	case a.RBD != nil && b.RBD != nil:
		x, y := a.RBD, b.RBD
		return x.RBDPool == y.RBDPool && x.RBDImage == y.RBDImage && (!x.ReadOnly || !y.ReadOnly) &&
			slices.ContainsFunc(x.CephMonitors, func(monitor string) bool { return slices.Contains(y.CephMonitors, monitor) })
	}
	return false
}
