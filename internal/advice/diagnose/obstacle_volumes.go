package diagnose

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	storagevolume "k8s.io/component-helpers/storage/volume"
	"k8s.io/utils/ptr"

	"github.com/berth/berth/internal/base/fact"
	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/base/words"
	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/internal/cluster/admission"
	"github.com/berth/berth/internal/cluster/nearmiss"
	"github.com/berth/berth/internal/cluster/store"
	"github.com/berth/berth/internal/cluster/workload"
	"github.com/berth/berth/internal/engine"
)

// provide is a change after which the claim is bound to a volume that every node can use.
func (t *trial) provide(name, summary string, cost float64) Change {
	pod := t.pod
	return Change{Code: "ProvideVolume", Subject: name, Summary: summary, Cost: cost, Manual: true, Cluster: func(e *Draft) {
		cluster.BindClaim(e, workload.ClaimOwnedBy(pod, name), &corev1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: "new-" + name}})
	}}
}

type unusableClaim engine.UnusableClaim

func (o unusableClaim) key() obstacleKey          { return obstacleKey{kind: "claim", subject: o.Name} }
func (unusableClaim) distance(*Diagnosis) float64 { return forNow }

func (o unusableClaim) describe(d *Diagnosis, _ *group, _ []obstacle) wording {
	b := engine.UnusableClaim(o)
	f := wording{Blocker: BlockerOf(b), whole: "its " + b.String()}
	f.predicate = "cannot help, as " + f.whole
	if meant := o.meant(d); meant != "" {
		f.Hint = "there is a claim " + meant
	}
	if o.Claim != nil {
		f.notes = Relay(d.View, kube.KeyOf(o.Claim), o.Claim.UID, cluster.IsWarning)
	}
	if o.Fault == engine.ClaimUnbound && !o.ClassExists && o.Claim.Spec.VolumeName == "" {
		var classes []string
		for _, class := range store.List[*storagev1.StorageClass](d.View, "") {
			classes = append(classes, class.Name)
		}
		missing := storagevolume.GetPersistentVolumeClaimClass(o.Claim)
		if at := slices.IndexFunc(classes, func(name string) bool { return nearmiss.Word(name, missing) }); at >= 0 {
			f.whole += ", but " + classes[at] + " does"
		} else if len(classes) > 0 {
			f.notes = append(f.notes, fmt.Sprintf("The cluster has the %s %s.", words.Agree(len(classes), "StorageClass", "StorageClasses"), words.Some(classes, 2*words.Sample)))
		} else if d.View.Unseen.Saw(kube.StorageClass) {
			f.notes = append(f.notes, "The cluster has no storage class at all, so only a volume that is made by hand can bind it.")
		}
	}
	return f
}

// meant returns the claim that a missing one was likely meant to be.
func (o unusableClaim) meant(d *Diagnosis) string {
	for _, claim := range store.List[*corev1.PersistentVolumeClaim](d.View, d.Pod.Namespace) {
		if o.Fault == engine.ClaimMissing && nearmiss.Word(claim.Name, o.Name) {
			return claim.Name
		}
	}
	return ""
}

func (o unusableClaim) remedies(t *trial) []Change {
	manual := func(summary string) []Change { return []Change{t.provide(o.Name, summary, costProvide)} }
	switch o.Fault {
	case engine.ClaimMissing:
		remedies := manual("create the claim " + o.Name)
		if meant := o.meant(t.Diagnosis); meant != "" {
			remedies = append(remedies, Change{Code: "CorrectClaimName", Subject: o.Name, Data: fact.Data{"to": meant},
				Summary: "mount the claim " + meant + " in place of " + o.Name, Cost: CostSlip,
				Template: func(p *corev1.PodTemplateSpec) {
					for _, v := range p.Spec.Volumes {
						if v.PersistentVolumeClaim != nil && v.PersistentVolumeClaim.ClaimName == o.Name {
							v.PersistentVolumeClaim.ClaimName = meant
						}
					}
				}})
		}
		return remedies
	case engine.ClaimNotCreated:
		return manual("wait for the controller to create the claim " + o.Name + ", or lift the quota that stops it")
	case engine.ClaimForeign, engine.ClaimDeleted:
		return manual("create the claim " + o.Name + " anew once the old one is gone")
	case engine.ClaimLost, engine.ClaimVolumeMissing:
		return manual("restore the volume " + o.Claim.Spec.VolumeName + ", or replace the claim " + o.Name + " and its data")
	}
	switch class := storagevolume.GetPersistentVolumeClaimClass(o.Claim); {
	case o.Claim.Spec.VolumeName != "":
		return manual("make the volume " + o.Claim.Spec.VolumeName + " available to the claim " + o.Name)
	case o.ClassExists:
		return manual("get the provisioner of storage class " + class + " working")
	case class != "":
		return append(o.recreate(t, class), manual("create the StorageClass "+class)...)
	case o.Claim.Spec.StorageClassName != nil: // an empty name asks for no class, and cannot be changed
		return manual("create a PersistentVolume that matches the claim " + o.Name)
	case t.View.Count(kube.StorageClass) == 0:
		return manual("install a provisioner with a default storage class, or create a PersistentVolume that matches the claim " + o.Name)
	}
	class := cmp.Or(likelyClass(t.View, ""), store.List[*storagev1.StorageClass](t.View, "")[0])
	c := t.provide(o.Name, fmt.Sprintf("give the claim %s the StorageClass %s", o.Name, class.Name), CostPlain)
	c.Code, c.variantOf, c.Data = "SetStorageClass", c.Code, fact.Data{"storageClass": class.Name}
	c.Manual, c.Assumed, c.Effects = false, true, []string{"This assumes that its provisioner then makes a volume that the pod's node can reach."}
	c.Commands = []kube.Command{kube.Kubectl(t.pod.Namespace, "patch", "pvc", o.Name, "-p", kube.JSON(map[string]any{"spec": map[string]any{"storageClassName": class.Name}}))}
	return []Change{c}
}

// likelyClass returns the class that nearly has a name, or else the default or the only one.
func likelyClass(r store.Reader, name string) *storagev1.StorageClass {
	classes := store.List[*storagev1.StorageClass](r, "")
	for _, test := range [...]func(*storagev1.StorageClass) bool{
		func(class *storagev1.StorageClass) bool { return nearmiss.Word(class.Name, name) },
		func(class *storagev1.StorageClass) bool {
			return len(classes) == 1 || slices.ContainsFunc(admission.DefaultClassAnnotations, func(key string) bool { return class.Annotations[key] == "true" })
		},
	} {
		if at := slices.IndexFunc(classes, test); at >= 0 {
			return classes[at]
		}
	}
	return nil
}

// recreate gives a claim that was never bound a class that exists.
func (o unusableClaim) recreate(t *trial, missing string) []Change {
	class := likelyClass(t.View, missing)
	if class == nil || o.Claim.Spec.StorageClassName == nil || t.View.Get(kube.KeyOf(o.Claim)) == nil || len(o.Claim.OwnerReferences) > 0 {
		return nil
	}
	if set, is := t.Owner.Object.(*appsv1.StatefulSet); is && slices.ContainsFunc(set.Spec.VolumeClaimTemplates, func(template corev1.PersistentVolumeClaim) bool {
		return o.Name == template.Name+"-"+t.Pod.Name && ptr.Deref(template.Spec.StorageClassName, "") == missing
	}) { // its controller would make the claim again at once, as it was
		c := t.provide(o.Name, "correct the StorageClass in its volumeClaimTemplates to "+class.Name, CostPlain)
		c.Code, c.Data, c.Effects = "SetStorageClass", fact.Data{"storageClass": class.Name}, []string{
			"Those cannot be changed in place. Delete the StatefulSet with --cascade=orphan, which leaves its pods running, and apply the corrected manifest.",
			"Then delete the claim " + o.Name + " and the pod " + t.Pod.Name + ". The claim was never bound, so no data is lost.",
		}
		return []Change{c}
	}
	corrected := o.Claim.DeepCopy()
	corrected.Spec.StorageClassName = &class.Name
	c := t.provide(o.Name, fmt.Sprintf("create the claim %s again with the StorageClass %s", o.Name, class.Name), CostPlain)
	c.Code, c.Data, c.Manual, c.Recreate = "SetStorageClass", fact.Data{"storageClass": class.Name}, false, [2]kube.Object{o.Claim, corrected}
	c.Edits = []Edit{{kube.KeyOf(o.Claim), "spec", fact.Data{"storageClassName": class.Name}}}
	c.Effects = []string{"A claim's class cannot be changed. This one was never bound, so no data is lost.", "This assumes that the provisioner of " + class.Name + " works."}
	return []Change{c}
}

// distantVolume is a bound volume that the node cannot reach, by its node affinity or by its zone label.
type distantVolume struct {
	blocker engine.Blocker
	claim   string
	volume  *corev1.PersistentVolume
	// needs is the first way in which a node can reach it.
	needs []corev1.NodeSelectorRequirement
	// misnamed is the node's hostname label, if only that hides that a local volume is on it.
	misnamed string
}

func distantVolumeOf(b engine.VolumeOutOfReach, node *corev1.Node) distantVolume {
	o := distantVolume{blocker: b, claim: b.Claim, volume: b.Volume}
	if a := b.Volume.Spec.NodeAffinity; a != nil && a.Required != nil && len(a.Required.NodeSelectorTerms) > 0 {
		o.needs = a.Required.NodeSelectorTerms[0].MatchExpressions
	}
	if slices.ContainsFunc(o.needs, func(r corev1.NodeSelectorRequirement) bool { return misnamed(node, r.Key, r.Values) }) {
		o.misnamed = node.Labels[corev1.LabelHostname]
	}
	return o
}

func distantZoneOf(b engine.WrongZone) distantVolume {
	return distantVolume{b, b.Claim, b.Volume, []corev1.NodeSelectorRequirement{{Key: b.Key, Operator: corev1.NodeSelectorOpIn, Values: b.Values}}, ""}
}

func (o distantVolume) key() obstacleKey {
	return obstacleKey{kind: "volume", subject: o.claim, variant: o.misnamed}
}

func (o distantVolume) distance(*Diagnosis) float64 {
	if o.misnamed != "" {
		return bySlip
	}
	return byChoice
}

func (o distantVolume) describe(d *Diagnosis, g *group, _ []obstacle) wording {
	var needs []string
	for _, r := range o.needs {
		needs = append(needs, engine.Requirement{NodeSelectorRequirement: r}.String())
	}
	place := strings.Join(needs, ", ")
	f := wording{
		Blocker:   worded(o.blocker, fmt.Sprintf("claim %s has its volume in %s", o.claim, place)),
		predicate: fmt.Sprintf("cannot reach the volume of claim %s, which is in %s", o.claim, place),
		choice:    fmt.Sprintf("the volume of claim %s (%s)", o.claim, place),
	}
	if d.everywhere(o) {
		f.whole = fmt.Sprintf("its claim %s is bound to the volume %s in %s, and no node is there", o.claim, o.volume.Name, place)
		f.notes = []string{"A volume cannot move: only a node in its place, or a new volume restored from a backup, can serve the pod."}
	}
	if o.misnamed != "" {
		f.Hint = "the node's label is " + words.Label(corev1.LabelHostname, o.misnamed)
		f.whole = fmt.Sprintf("its volume %s needs %s. The node %s is there, but its label differs: it is %s", o.volume.Name, place, g.nodes[0].Node.Name, o.misnamed)
	}
	return f
}

func (o distantVolume) remedies(t *trial) []Change {
	at := slices.IndexFunc(o.needs, func(r corev1.NodeSelectorRequirement) bool {
		requirement := engine.Requirement{NodeSelectorRequirement: r}
		return r.Operator == corev1.NodeSelectorOpIn && len(r.Values) > 0 && !requirement.Admits(requirement.ValueOn(t.node))
	})
	reached := func(node *corev1.Node) bool {
		requirement := engine.Requirement{NodeSelectorRequirement: o.needs[at]}
		return engine.Selects(&t.Pod.Spec, node) && requirement.Admits(requirement.ValueOn(node))
	}
	switch {
	case at < 0 || o.misnamed == "" && !t.everywhere(o) && (o.needs[at].Key == corev1.LabelHostname || t.anyNode(obstacleKey{kind: "selected and reached", subject: o.claim}, reached)):
		return nil
	case o.misnamed != "":
		c := t.labelNode(corev1.LabelHostname, o.needs[at].Values[0])
		c.Cost, c.ForNodes, c.Effects = CostPlain, nil, []string{
			"A kubelet sets this label again when it restarts. To make the change last, create the PersistentVolume anew with the label's present value.",
			"Pods and volumes that select the node by its present label no longer match it.",
		}
		return []Change{c}
	case o.needs[at].Key == corev1.LabelHostname:
		c := t.provide(o.claim, fmt.Sprintf("bring back the node %s, or replace the claim %s", o.needs[at].Values[0], o.claim), CostCapacity)
		c.Effects = []string{"The data is on that node's own disk: a new claim starts empty."}
		return []Change{c}
	case t.fresh:
		return t.labelNewNode(o.needs[at].Key, o.needs[at].Values[0])
	}
	return t.addNode()
}

type noVolume engine.NoVolume

func (o noVolume) key() obstacleKey {
	return obstacleKey{kind: "no volume", subject: o.Claim.Name, detail: string(o.Fault)}
}
func (noVolume) distance(*Diagnosis) float64 { return byDesign }

func (o noVolume) describe(d *Diagnosis, _ *group, _ []obstacle) wording {
	return wording{
		Blocker:   BlockerOf(engine.NoVolume(o)),
		predicate: fmt.Sprintf("can get no volume for claim %s (%s)", o.Claim.Name, o.Cause),
		notes:     Relay(d.View, kube.KeyOf(o.Claim), o.Claim.UID, cluster.IsWarning),
	}
}

func (o noVolume) remedies(t *trial) []Change {
	if t.fresh {
		return []Change{t.provide(o.Claim.Name, "provide a volume for the claim "+o.Claim.Name+" that the new node can reach", CostCapacity)}
	}
	c := t.provide(o.Claim.Name, fmt.Sprintf("provide a volume for the claim %s that %s can reach", o.Claim.Name, t.node.Name), CostCapacity)
	c.Node = t.node.Name
	return []Change{c}
}

// volumeInUse is a claim or a disk that only one pod can have.
type volumeInUse struct {
	engine.Blocker
	volume string
	holder *corev1.Pod
}

func (o volumeInUse) key() obstacleKey          { return obstacleKey{kind: "in use", subject: o.volume} }
func (volumeInUse) distance(*Diagnosis) float64 { return forNow }

func (o volumeInUse) describe(d *Diagnosis, _ *group, _ []obstacle) wording {
	f := wording{Blocker: BlockerOf(o.Blocker), predicate: fmt.Sprintf("cannot mount %s while %s has it", o.volume, podName(d, o.holder))}
	if d.everywhere(o) {
		f.whole = fmt.Sprintf("%s can be mounted by one pod only, and %s has it", o.volume, podName(d, o.holder))
	}
	return f
}

func (o volumeInUse) remedies(t *trial) []Change {
	return append(t.makeRoom(o.holder), Change{
		Code: "StopPod", Data: fact.Data{"pod": kube.KeyOf(o.holder).String()},
		Summary: "stop " + kube.KeyOf(o.holder).String() + ", or give this pod a volume of its own", Cost: CostRisky, Manual: true,
		Cluster: func(e *Draft) { e.Stop(o.holder) },
	})
}

type attachLimit engine.AttachLimit

func (o attachLimit) key() obstacleKey           { return obstacleKey{kind: "attach limit", subject: o.Driver} }
func (attachLimit) distance(*Diagnosis) float64  { return byHolder }
func (o attachLimit) remedies(t *trial) []Change { return append(t.addNode(), t.moveOff(o)...) }

func (o attachLimit) describe(_ *Diagnosis, g *group, _ []obstacle) wording {
	return wording{
		Blocker:   BlockerOf(engine.AttachLimit(o)),
		predicate: fmt.Sprintf("%s reached the limit of %d attached volumes of %s", g.verb("has", "have"), o.Limit, o.Driver),
	}
}
