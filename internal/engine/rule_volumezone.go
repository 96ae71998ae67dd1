package engine

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	storagevolume "k8s.io/component-helpers/storage/volume"

	"github.com/berth/berth/internal/base/fact"
)

// WrongZone is a bound volume whose zone or region label leaves the node out.
type WrongZone struct {
	Claim  string
	Volume *corev1.PersistentVolume
	Key    string
	Values []string
}

func (WrongZone) Rule() string     { return VolumeZone }
func (WrongZone) Code() fact.Code  { return "VolumeZoneConflict" }
func (WrongZone) upstream() reason { return reason{text: "node(s) had no available volume zone"} }
func (b WrongZone) String() string {
	return fmt.Sprintf("claim %s is bound to volume %s, which is in %s=%s", b.Claim, b.Volume.Name, b.Key, strings.Join(b.Values, " or "))
}

func (b WrongZone) Data() fact.Data {
	return fact.Data{"claim": b.Claim, "volume": b.Volume.Name, "key": b.Key, "values": b.Values}
}

// zoneKeys pairs each label that places a volume with the node label that stands in if the node lacks it.
var zoneKeys = [...]struct{ key, successor string }{
	{corev1.LabelFailureDomainBetaZone, corev1.LabelTopologyZone},
	{corev1.LabelFailureDomainBetaRegion, corev1.LabelTopologyRegion},
	{corev1.LabelTopologyZone, corev1.LabelTopologyZone},
	{corev1.LabelTopologyRegion, corev1.LabelTopologyRegion},
}

type zoneFilter struct {
	claimFaults
	zones []volumeZone
}

type volumeZone struct {
	WrongZone
	reach nodeSet
}

func filterVolumeZones(q *query) filter {
	var f zoneFilter
	for i := range q.pod.Spec.Volumes {
		source := q.pod.Spec.Volumes[i].PersistentVolumeClaim
		if source == nil {
			continue
		}
		name := source.ClaimName
		claim := q.storage.claims[nameIn(q.pod.Namespace, name)]
		if claim == nil {
			f.noteMissing(q, VolumeZone, name)
			continue
		}
		volume, class := q.storage.volumes.named(claim.Spec.VolumeName), storagevolume.GetPersistentVolumeClaimClass(claim)
		switch {
		case volume != nil:
			f.zones = append(f.zones, q.zonesOf(name, volume)...)
		case claim.Spec.VolumeName != "":
			f.note(q, VolumeZone, name, ClaimVolumeMissing, fmt.Sprintf("persistentvolume %q not found", claim.Spec.VolumeName))
		case class == "":
			f.note(q, VolumeZone, name, ClaimUnbound, "PersistentVolumeClaim had no pv name and storageClass name")
		case q.storage.classOf(claim) == nil:
			f.note(q, VolumeZone, name, ClaimUnbound, fmt.Sprintf("storageclass.storage.k8s.io %q not found", class))
		case !waitsForConsumer(q.storage.classOf(claim)):
			f.note(q, VolumeZone, name, ClaimUnbound, "PersistentVolume had no name")
		}
	}
	if len(f.claimFaults)+len(f.zones) == 0 {
		return nil
	}
	return &zoneFilter{f.claimFaults, f.zones}
}

func (q *query) zonesOf(claim string, volume *corev1.PersistentVolume) []volumeZone {
	var zones []volumeZone
	for _, label := range zoneKeys {
		values := strings.Split(volume.Labels[label.key], "__")
		if slices.Contains(values, "") {
			continue
		}
		reach := q.nodesLabelled(label.successor, values...)
		reach.subtract(q.nodes.column(label.key).labelled)
		reach.union(q.nodesLabelled(label.key, values...))
		// A node with none of the labels is taken for part of a cluster with a single zone.
		zoneless := q.allNodes()
		for _, other := range zoneKeys {
			zoneless.subtract(q.nodes.column(other.key).labelled)
		}
		reach.union(zoneless)
		zones = append(zones, volumeZone{WrongZone{claim, volume, label.key, values}, reach})
	}
	return zones
}

func (f *zoneFilter) narrow(nodes nodeSet) {
	if len(f.claimFaults) > 0 {
		clear(nodes)
	}
	for _, zone := range f.zones {
		nodes.intersect(zone.reach)
	}
}

func (f *zoneFilter) explain(s *site, found []Blocker) []Blocker {
	found = f.appendTo(found)
	for _, zone := range f.zones {
		if !zone.reach.has(s.slot) {
			found = append(found, zone.WrongZone)
		}
	}
	return found
}
