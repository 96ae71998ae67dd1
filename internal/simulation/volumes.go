package simulation

import (
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	storagevolume "k8s.io/component-helpers/storage/volume"
	"k8s.io/utils/ptr"

	"github.com/berth/berth/internal/base/fact"
	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/internal/cluster/store"
	"github.com/berth/berth/internal/cluster/workload"
	"github.com/berth/berth/internal/simulation/controllers"
)

// provisioner stands in for the volume controller and the storage drivers. A
// volume that it makes can be used in one zone, as a cloud's disk can.
type provisioner struct {
	controllers.Env
	cluster *Cluster
}

func (c *Cluster) newProvisioner(env controllers.Env) *provisioner { return &provisioner{env, c} }

// Resume goes on with the claims whose volume already names them, for which only the controller's next round is missing.
func (p *provisioner) Resume() {
	for claim := range store.Each[*corev1.PersistentVolumeClaim](p) {
		if claim.Status.Phase == corev1.ClaimPending && p.Now().Sub(claim.CreationTimestamp.Time) < cluster.VolumePatience {
			if volume := store.Get[*corev1.PersistentVolume](p, "", claim.Spec.VolumeName); volume != nil && storagevolume.IsVolumeBoundToClaim(volume, claim) {
				p.Soon(controllers.Task{Key: kube.KeyOf(claim)})
			}
		}
	}
}

func (p *provisioner) Observe(change store.Change) {
	switch kind := change.Key.Kind; {
	case kind == kube.PersistentVolumeClaim && change.Old == nil:
		p.Soon(controllers.Task{Key: change.Key})
	case kind == kube.PersistentVolumeClaim && change.New == nil:
		if name := change.Old.(*corev1.PersistentVolumeClaim).Spec.VolumeName; name != "" {
			p.Soon(controllers.Task{Key: kube.Key{Kind: kube.PersistentVolume, Name: name}})
		}
	case (kind == kube.StorageClass || kind == kube.PersistentVolume) && change.Old == nil:
		if volume, is := change.New.(*corev1.PersistentVolume); is && volume.Status.Phase == corev1.VolumeBound {
			return
		}
		p.Soon(controllers.Task{Key: change.Key})
		for claim := range p.List(kube.PersistentVolumeClaim, "") {
			p.Soon(controllers.Task{Key: kube.KeyOf(claim)})
		}
	case kind == kube.Pod && change.Old == nil:
		if kube.HasEphemeralClaim(&change.New.(*corev1.Pod).Spec) {
			p.Soon(controllers.Task{Key: change.Key})
		}
	case kind == kube.Pod && change.New == nil:
		for _, claim := range claimsOf(p, change.Old.(*corev1.Pod)) {
			if claim.DeletionTimestamp != nil {
				p.Soon(controllers.Task{Key: kube.KeyOf(claim)})
			}
		}
	}
}

// claimsOf returns the claims that a pod mounts, as far as they exist.
func claimsOf(r store.Reader, pod *corev1.Pod) (claims []*corev1.PersistentVolumeClaim) {
	for i := range pod.Spec.Volumes {
		if name, isClaim := kube.ClaimName(pod, &pod.Spec.Volumes[i]); isClaim {
			if claim := store.Get[*corev1.PersistentVolumeClaim](r, pod.Namespace, name); claim != nil {
				claims = append(claims, claim)
			}
		}
	}
	return claims
}

// stalledProvisioners finds those that a pod waits for in vain, each with one such claim.
func stalledProvisioners(view *cluster.View) map[string]kube.Key {
	stalled := map[string]kube.Key{}
	for _, pod := range slices.Backward(cluster.Pending(view)) {
		for _, claim := range claimsOf(view, pod) {
			if _, is := view.Unprovisioned(pod, claim); is {
				stalled[cluster.ProvisionerOf(view, claim)] = kube.KeyOf(claim)
			}
		}
	}
	return stalled
}

// doubtProvisioner is for a pod whose claim is about to be given a new volume.
func (c *Cluster) doubtProvisioner(pod *corev1.Pod, claim *corev1.PersistentVolumeClaim) {
	name := cluster.ProvisionerOf(c, claim)
	if waiting, stalls := c.stalledProvisioners()[name]; stalls {
		c.Record(controllers.Event{Object: pod, Doubt: &fact.Doubt{
			Code: fact.ProvisionerStalled, Worse: true, Hinge: "whether the provisioner " + name + " works",
			Message: "The provisioner " + name + " has made no volume for the claim " + waiting.String() + ". It is played as if it worked.",
		}})
	}
}

// UserOf returns a pod that has a node and mounts a claim, or nil.
func UserOf(r store.Reader, claim *corev1.PersistentVolumeClaim) *corev1.Pod {
	var first *corev1.Pod
	for obj := range r.Find(byMountedClaim, store.Term{claim.Namespace, claim.Name}) {
		if first == nil || obj.GetName() < first.Name {
			first = obj.(*corev1.Pod)
		}
	}
	return first
}

var byMountedClaim = &store.Index{Kind: kube.Pod, Terms: func(obj kube.Object, terms []store.Term) []store.Term {
	pod := obj.(*corev1.Pod)
	for i := range pod.Spec.Volumes {
		if name, isClaim := kube.ClaimName(pod, &pod.Spec.Volumes[i]); isClaim && pod.Spec.NodeName != "" {
			terms = append(terms, store.Term{pod.Namespace, name})
		}
	}
	return terms
}}

// inUse reports whether Kubernetes protects a claim or a volume from being deleted.
func (c *Cluster) inUse(obj kube.Object) bool {
	switch o := obj.(type) {
	case *corev1.PersistentVolumeClaim:
		return UserOf(c, o) != nil
	case *resourcev1.ResourceClaim:
		return o.Status.Allocation != nil
	case *corev1.PersistentVolume:
		if ref := o.Spec.ClaimRef; ref != nil {
			claim := store.Get[*corev1.PersistentVolumeClaim](c, ref.Namespace, ref.Name)
			return claim != nil && claim.Spec.VolumeName == o.Name
		}
	}
	return false
}

func (p *provisioner) Reconcile(task controllers.Task) {
	if obj := p.Get(task.Key); obj != nil && task.Kind != kube.Pod && obj.GetDeletionTimestamp() != nil {
		p.Delete(task.Key, nil)
		return
	}
	switch obj := p.Get(task.Key).(type) {
	case *corev1.PersistentVolumeClaim:
		p.serve(obj)
	case *corev1.PersistentVolume:
		p.reclaim(obj)
	case *corev1.Pod:
		p.createEphemeralClaims(obj)
	}
}

// serve binds a claim that does not wait for a pod.
func (p *provisioner) serve(claim *corev1.PersistentVolumeClaim) {
	if claim.Status.Phase == corev1.ClaimBound {
		return
	}
	if claim.Spec.VolumeName != "" {
		if volume := store.Get[*corev1.PersistentVolume](p, "", claim.Spec.VolumeName); volume != nil &&
			(volume.Spec.ClaimRef == nil || storagevolume.IsVolumeBoundToClaim(volume, claim)) {
			p.cluster.bindClaim(claim, volume, nil)
		}
		return
	}
	class := store.Get[*storagev1.StorageClass](p, "", storagevolume.GetPersistentVolumeClaimClass(claim))
	waits := class != nil && ptr.Deref(class.VolumeBindingMode, "") == storagev1.VolumeBindingWaitForFirstConsumer
	if waits {
		return
	}
	volume, _ := storagevolume.FindMatchingVolume(claim, store.List[*corev1.PersistentVolume](p, ""), nil, nil, false, true)
	if volume != nil {
		p.cluster.bindClaim(claim, volume, nil)
	} else if class != nil && class.Provisioner != storagevolume.NotSupportedProvisioner {
		p.cluster.bindClaim(claim, nil, p.nodeInNextZone(class))
	}
}

// nodeInNextZone takes the class's zones in turn, as a driver does that has no pod to go by.
func (p *provisioner) nodeInNextZone(class *storagev1.StorageClass) *corev1.Node {
	zones := map[string]*corev1.Node{}
	for _, node := range store.List[*corev1.Node](p, "") {
		if zone := node.Labels[corev1.LabelTopologyZone]; zone != "" && allows(class, node) {
			zones[zone] = node
		}
	}
	if len(zones) == 0 {
		return nil
	}
	return zones[slices.Sorted(maps.Keys(zones))[p.cluster.Count(kube.PersistentVolume)%len(zones)]]
}

func allows(class *storagev1.StorageClass, node *corev1.Node) bool {
	return len(class.AllowedTopologies) == 0 || slices.ContainsFunc(class.AllowedTopologies, func(term corev1.TopologySelectorTerm) bool {
		return !slices.ContainsFunc(term.MatchLabelExpressions, func(r corev1.TopologySelectorLabelRequirement) bool {
			return !slices.Contains(r.Values, node.Labels[r.Key])
		})
	})
}

func (p *provisioner) reclaim(volume *corev1.PersistentVolume) {
	phase := corev1.VolumeAvailable
	if ref := volume.Spec.ClaimRef; ref != nil && volume.Status.Phase == corev1.VolumeBound {
		if p.cluster.inUse(volume) {
			return
		}
		if volume.Spec.PersistentVolumeReclaimPolicy == corev1.PersistentVolumeReclaimDelete {
			p.Delete(kube.KeyOf(volume), nil)
			return
		}
		phase = corev1.VolumeReleased
	}
	volume = new(*volume)
	volume.Status.Phase = phase
	p.Put(volume)
}

func (p *provisioner) createEphemeralClaims(pod *corev1.Pod) {
	for _, claim := range workload.EphemeralClaims(pod) {
		if err := p.Create(claim); err != nil {
			p.Record(controllers.Event{Object: pod, Warning: true, Source: "ephemeral_volume", Reason: "FailedBinding", Message: err.Error()})
		}
	}
}

// bindClaim ties a claim to a volume. With none, it makes one in the node's zone, or in none if node is nil.
func (c *Cluster) bindClaim(claim *corev1.PersistentVolumeClaim, volume *corev1.PersistentVolume, node *corev1.Node) {
	if volume == nil {
		volume = c.provision(claim, node)
	}
	volume, claim = new(*volume), new(*claim)
	volume.Spec.ClaimRef = &corev1.ObjectReference{
		APIVersion: "v1", Kind: string(kube.PersistentVolumeClaim), Namespace: claim.Namespace, Name: claim.Name, UID: claim.UID,
	}
	volume.Status.Phase = corev1.VolumeBound
	c.Put(volume)

	claim.Annotations = maps.Clone(claim.Annotations)
	metav1.SetMetaDataAnnotation(&claim.ObjectMeta, storagevolume.AnnBindCompleted, "yes")
	claim.Spec.VolumeName = volume.Name
	claim.Status = corev1.PersistentVolumeClaimStatus{Phase: corev1.ClaimBound, AccessModes: volume.Spec.AccessModes, Capacity: volume.Spec.Capacity}
	c.Put(claim)
}

func (c *Cluster) provision(claim *corev1.PersistentVolumeClaim, node *corev1.Node) *corev1.PersistentVolume {
	class := store.Get[*storagev1.StorageClass](c, "", storagevolume.GetPersistentVolumeClaimClass(claim))
	name := "pvc-" + cmp.Or(string(claim.UID), claim.Namespace+"-"+claim.Name)
	volume := &corev1.PersistentVolume{
		ObjectMeta: metav1.ObjectMeta{Name: name, Annotations: map[string]string{storagevolume.AnnDynamicallyProvisioned: class.Provisioner}},
		Spec: corev1.PersistentVolumeSpec{
			Capacity: claim.Spec.Resources.Requests, AccessModes: claim.Spec.AccessModes, VolumeMode: claim.Spec.VolumeMode,
			StorageClassName:              class.Name,
			PersistentVolumeReclaimPolicy: ptr.Deref(class.ReclaimPolicy, corev1.PersistentVolumeReclaimDelete),
			PersistentVolumeSource:        corev1.PersistentVolumeSource{CSI: &corev1.CSIPersistentVolumeSource{Driver: class.Provisioner, VolumeHandle: name}},
		},
	}
	c.identify(volume)
	// A volume that many nodes may write to is a network share.
	if node != nil && node.Labels[corev1.LabelTopologyZone] != "" && !slices.Contains(claim.Spec.AccessModes, corev1.ReadWriteMany) {
		volume.Spec.NodeAffinity = &corev1.VolumeNodeAffinity{Required: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{
			MatchExpressions: []corev1.NodeSelectorRequirement{{
				Key: corev1.LabelTopologyZone, Operator: corev1.NodeSelectorOpIn, Values: []string{node.Labels[corev1.LabelTopologyZone]},
			}},
		}}}}
	}
	return volume
}
