package simulation

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/utils/ptr"

	"github.com/berth/berth/internal/base/fact"
	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/base/undo"
	"github.com/berth/berth/internal/cluster/store"
	"github.com/berth/berth/internal/simulation/controllers"
)

// forcedDetachAfter is how long Kubernetes waits for a dead node to unmount a volume that none of its pods has any more.
const forcedDetachAfter = 6 * time.Minute

// FailedAttachVolume is the reason of the event about a pod that waits for a disk.
const FailedAttachVolume = "FailedAttachVolume"

// attacher stands in for the attach and detach controller: it keeps a disk on one node at a time. Moving one takes no time.
type attacher struct {
	controllers.Env
	kubelets *kubelets
	// attachments go by the volume's name.
	attachments undo.Map[string, attachment]
	// abandoned has, for each dead node, the volumes that it holds for no pod.
	abandoned undo.Map[string, []string]
}

type attachment struct {
	node string
	// unusedSince is set once the last of the node's pods that used it is gone.
	unusedSince time.Time
	// waiting has the pods on other nodes that want it.
	waiting []kube.Key
}

func volumeTask(name string) controllers.Task {
	return controllers.Task{Key: kube.Key{Kind: kube.PersistentVolume, Name: name}}
}

func (k *kubelets) newAttacher(env controllers.Env) *attacher {
	a := &attacher{env, k, undo.NewMap[string, attachment](env.Journal), undo.NewMap[string, []string](env.Journal)}
	if env.Count(kube.PersistentVolume) == 0 {
		return a
	}
	for pod := range store.Each[*corev1.Pod](env) {
		if pod.Spec.NodeName != "" && !kube.Finished(pod) {
			for _, volume := range a.volumesOf(pod) {
				if _, held := a.attachments.Lookup(volume); !held || pod.Status.Phase != corev1.PodPending {
					a.attachments.Set(volume, attachment{node: pod.Spec.NodeName})
				}
			}
		}
	}
	for _, seen := range store.List[*storagev1.VolumeAttachment](env, "") {
		if volume := ptr.Deref(seen.Spec.Source.PersistentVolumeName, ""); seen.Status.Attached && a.attachments.Get(volume).node != seen.Spec.NodeName {
			if user := a.userOn(a.attachments.Get(volume).node, volume); user == nil || user.Status.Phase == corev1.PodPending {
				a.attachments.Set(volume, attachment{node: seen.Spec.NodeName})
			}
		}
	}
	return a
}

func (a *attacher) volumesOf(pod *corev1.Pod) (names []string) {
	for _, claim := range claimsOf(a, pod) {
		if claim.Spec.VolumeName != "" {
			names = append(names, claim.Spec.VolumeName)
		}
	}
	return names
}

func (a *attacher) userOn(node, volume string) *corev1.Pod {
	for _, pod := range store.PodsOn(a, node) {
		if !kube.Finished(pod) && slices.Contains(a.volumesOf(pod), volume) {
			return pod
		}
	}
	return nil
}

// DiskWait is why a pod does not start: its claim's volume is attached to another node.
type DiskWait struct {
	Claim, Volume, Node string
	// User is the pod that has it there, if any still does.
	User *corev1.Pod
}

// WaitsForDisk returns the disk that keeps a pod from starting, or nil.
func (c *Cluster) WaitsForDisk(pod *corev1.Pod) *DiskWait {
	if !kube.Placed(pod) || pod.Status.Phase != corev1.PodPending {
		return nil
	}
	for _, claim := range claimsOf(c, pod) {
		volume, node := store.Get[*corev1.PersistentVolume](c, "", claim.Spec.VolumeName), c.attacher.attachments.Get(claim.Spec.VolumeName).node
		if volume == nil || node == "" || node == pod.Spec.NodeName {
			continue
		}
		if exclusive, _ := c.Exclusive(volume); exclusive {
			return &DiskWait{claim.Name, volume.Name, node, c.attacher.userOn(node, volume.Name)}
		}
	}
	return nil
}

// attach gives a pod's node all its volumes, or else has the pod wait, and reports which.
func (a *attacher) attach(pod *corev1.Pod) bool {
	c := a.kubelets.cluster
	wait := c.WaitsForDisk(pod)
	if wait == nil {
		for _, volume := range a.volumesOf(pod) {
			if held := a.attachments.Get(volume); held.node == "" || held.node == pod.Spec.NodeName {
				a.attachments.Set(volume, attachment{node: pod.Spec.NodeName, waiting: held.waiting})
			}
		}
		return true
	}
	held := a.attachments.Get(wait.Volume)
	if slices.Contains(held.waiting, kube.KeyOf(pod)) {
		return false
	}
	held.waiting = append(slices.Clip(held.waiting), kube.KeyOf(pod))
	a.attachments.Set(wait.Volume, held)
	a.Soon(volumeTask(wait.Volume))
	a.Record(controllers.Event{
		Object: pod, Warning: true, Source: "attachdetach-controller", Reason: FailedAttachVolume,
		Message: fmt.Sprintf("Multi-Attach error for volume %q: it is attached to %s", wait.Volume, wait.Node),
	})
	volume := store.Get[*corev1.PersistentVolume](a, "", wait.Volume)
	if _, sure := c.Exclusive(volume); !sure {
		a.Record(controllers.Event{Object: pod, Doubt: &fact.Doubt{
			Code: fact.DriverUnseen, Better: true, Hinge: "whether " + volume.Spec.CSI.Driver + " attaches its volumes",
			Message: "No CSIDriver was read, so the volumes of " + volume.Spec.CSI.Driver + " are taken for disks that are on one node at a time.",
		}})
	}
	return false
}

func (a *attacher) Observe(change store.Change) {
	switch change.Key.Kind {
	case kube.Pod:
		if before, after := store.Versions[*corev1.Pod](change); before != nil && before.Spec.NodeName != "" && (after == nil || kube.Finished(after)) {
			for _, volume := range a.volumesOf(before) {
				a.Soon(volumeTask(volume))
			}
		}
	case kube.Node:
		for _, volume := range a.abandoned.Get(change.Key.Name) {
			a.Soon(volumeTask(volume))
		}
	}
}

// Reconcile detaches a volume that no pod on its node uses. A dead node cannot say that it has let go.
func (a *attacher) Reconcile(task controllers.Task) {
	held := a.attachments.Get(task.Name)
	if held.node == "" || a.userOn(held.node, task.Name) != nil {
		return
	}
	if node := store.Get[*corev1.Node](a, "", held.node); !responsive(node) && (node == nil || !controllers.OutOfService(node)) {
		if held.unusedSince.IsZero() {
			held.unusedSince = a.Now()
			a.attachments.Set(task.Name, held)
			a.abandoned.Set(held.node, append(slices.Clip(a.abandoned.Get(held.node)), task.Name))
		}
		if len(held.waiting) == 0 || !a.Reached(task, held.unusedSince.Add(forcedDetachAfter)) {
			return
		}
	}
	a.attachments.Delete(task.Name)
	for _, seen := range slices.Collect(a.Find(attachmentsByVolume, store.Term{task.Name, held.node})) {
		a.Delete(kube.KeyOf(seen), nil)
	}
	for _, pod := range held.waiting {
		a.kubelets.Soon(controllers.Task{Key: pod})
	}
}

var attachmentsByVolume = &store.Index{Kind: kube.VolumeAttachment, Terms: func(obj kube.Object, terms []store.Term) []store.Term {
	spec := obj.(*storagev1.VolumeAttachment).Spec
	return append(terms, store.Term{ptr.Deref(spec.Source.PersistentVolumeName, ""), spec.NodeName})
}}
