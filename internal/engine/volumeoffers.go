package engine

import (
	"cmp"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	storagevolume "k8s.io/component-helpers/storage/volume"
)

// waitingClaim is a claim that is bound or provisioned once its pod has a node.
type waitingClaim struct {
	*corev1.PersistentVolumeClaim
	request resource.Quantity
	// offers has the existing volumes that would do if they are large enough. It is nil once a node has been selected.
	offers *stock[*corev1.PersistentVolume]
	// served is where the class can provision, and roomy where it also has the capacity.
	served, roomy nodeSet
	unserved      string
	selectedNode  string
}

func (f *bindingFilter) waitingClaim(claim *corev1.PersistentVolumeClaim) waitingClaim {
	w := waitingClaim{PersistentVolumeClaim: claim, request: requestOf(claim), selectedNode: claim.Annotations[storagevolume.AnnSelectedNode]}
	if w.selectedNode == "" {
		w.offers = f.volumesFor(claim)
	}
	class := f.storage.classOf(claim)
	w.served = f.noNodes()
	switch {
	case !provisions(class):
		w.unserved = "no free one matches, and storage class " + class.Name + " does not provision"
	case len(class.AllowedTopologies) == 0:
		w.served = f.allNodes()
	default:
		allowed := allowedTerms(class)
		w.served = f.nodesMatching(allowed)
		w.unserved = "storage class " + class.Name + " provisions only for " + formatTopology(allowed)
	}
	w.roomy = f.withCapacity(claim)
	w.roomy.intersect(w.served)
	return w
}

func provisions(class *storagev1.StorageClass) bool {
	return class.Provisioner != "" && class.Provisioner != storagevolume.NotSupportedProvisioner
}

// allowedTerms returns where a class provisions. With none, that is anywhere.
func allowedTerms(class *storagev1.StorageClass) (terms []corev1.NodeSelectorTerm) {
	for _, topology := range class.AllowedTopologies {
		var term corev1.NodeSelectorTerm
		for _, r := range topology.MatchLabelExpressions {
			term.MatchExpressions = append(term.MatchExpressions, corev1.NodeSelectorRequirement{Key: r.Key, Operator: corev1.NodeSelectorOpIn, Values: r.Values})
		}
		terms = append(terms, term)
	}
	return terms
}

func requestOf(claim *corev1.PersistentVolumeClaim) resource.Quantity {
	return claim.Spec.Resources.Requests[corev1.ResourceStorage]
}

// suits reports whether a volume would do for a claim, on some node.
func suits(volume *corev1.PersistentVolume, claim *corev1.PersistentVolumeClaim) bool {
	const delayBinding, attributeClasses = false, true
	match, _ := storagevolume.FindMatchingVolume(claim, []*corev1.PersistentVolume{volume}, nil, nil, delayBinding, attributeClasses)
	return match != nil && (volume.Spec.ClaimRef != nil || storagevolume.CheckAccessModes(claim, volume))
}

// volumeStock has the free volumes that suit a claim which asks for no size, and so serves all that differ only in that.
type volumeStock struct {
	*stock[*corev1.PersistentVolume]
	claim *corev1.PersistentVolumeClaim
}

// maxVolumeStocks bounds what claims with a selector of their own can cost.
const maxVolumeStocks = 16

// volumesFor returns the existing volumes that would do for the claim if they are large enough.
func (q *query) volumesFor(claim *corev1.PersistentVolumeClaim) *stock[*corev1.PersistentVolume] {
	x, class := &q.storage, storagevolume.GetPersistentVolumeClaimClass(claim)
	stockOf := func(offer offerKey, claim *corev1.PersistentVolumeClaim) *stock[*corev1.PersistentVolume] {
		s := newStock(volumeWare, (*query).reachOf)
		for _, volume := range x.onOffer[offer] {
			if suits(volume, claim) {
				s.add(volume)
			}
		}
		return s
	}
	// A volume that is reserved for the claim rules out all others.
	if offer := (offerKey{class, nameOf(claim)}); len(x.onOffer[offer]) > 0 {
		if reserved := stockOf(offer, claim); len(reserved.shelfOf) > 0 {
			return reserved.upToDate(q)
		}
	}
	anySize := &corev1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{Name: "no volume is reserved for this"}, Spec: corev1.PersistentVolumeClaimSpec{
		StorageClassName: &class, AccessModes: claim.Spec.AccessModes, Selector: claim.Spec.Selector,
		VolumeMode: claim.Spec.VolumeMode, VolumeAttributesClassName: claim.Spec.VolumeAttributesClassName,
	}}
	key := encoded(&anySize.Spec)
	if x.volumeStocks[key] == nil {
		if len(x.volumeStocks) == maxVolumeStocks {
			clear(x.volumeStocks)
		}
		x.volumeStocks[key] = &volumeStock{stockOf(offerKey{class: class}, anySize), anySize}
	}
	return x.volumeStocks[key].upToDate(q)
}

func volumeWare(volume *corev1.PersistentVolume) (size resource.Quantity, topology string) {
	return volume.Spec.Capacity[corev1.ResourceStorage], encoded(cmp.Or(volume.Spec.NodeAffinity, &corev1.VolumeNodeAffinity{}))
}

// encoded is equal for equal parts of API objects.
func encoded(part interface{ Marshal() ([]byte, error) }) string {
	content, _ := part.Marshal() // API types always encode
	return string(content)
}

// withCapacity returns the nodes where the claim's driver has room, or all if it does not publish its capacity.
func (f *bindingFilter) withCapacity(claim *corev1.PersistentVolumeClaim) nodeSet {
	if !f.storage.publishesCapacity(claim) {
		return f.allNodes()
	}
	return f.capacitiesFor(claim).holding(f.query, requestOf(claim))
}

func (x *storageIndex) publishesCapacity(claim *corev1.PersistentVolumeClaim) bool {
	driver := x.drivers.named(x.classOf(claim).Provisioner)
	_, sized := claim.Spec.Resources.Requests[corev1.ResourceStorage]
	return sized && driver != nil && driver.Spec.StorageCapacity != nil && *driver.Spec.StorageCapacity
}

func (q *query) capacitiesFor(claim *corev1.PersistentVolumeClaim) *stock[*storagev1.CSIStorageCapacity] {
	x, class := &q.storage, q.storage.classOf(claim).Name
	if x.capacityStocks[class] == nil {
		x.capacityStocks[class] = newStock(capacityWare, (*query).reachOfCapacity)
		for _, capacity := range x.capacities {
			if offersRoom(capacity, class) {
				x.capacityStocks[class].add(capacity)
			}
		}
	}
	return x.capacityStocks[class].upToDate(q)
}

func offersRoom(capacity *storagev1.CSIStorageCapacity, class string) bool {
	return capacity.StorageClassName == class && cmp.Or(capacity.MaximumVolumeSize, capacity.Capacity) != nil && capacity.NodeTopology != nil
}

func capacityWare(capacity *storagev1.CSIStorageCapacity) (size resource.Quantity, topology string) {
	return *cmp.Or(capacity.MaximumVolumeSize, capacity.Capacity), encoded(capacity.NodeTopology)
}

func (q *query) reachOfCapacity(capacity *storagev1.CSIStorageCapacity) nodeSet {
	reach := q.allNodes()
	for key, value := range capacity.NodeTopology.MatchLabels {
		reach.intersect(q.nodesLabelled(key, value))
	}
	if len(capacity.NodeTopology.MatchExpressions) > 0 {
		selector := parseSelector(capacity.NodeTopology)
		for slot := range reach.slots() {
			if !selector.Matches(labels.Set(q.nodes.bySlot[slot].node.Labels)) {
				reach.remove(slot)
			}
		}
	}
	return reach
}
