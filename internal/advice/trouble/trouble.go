// Package trouble says why a workload lacks pods where the scheduler is not what holds them up: they are not made, do not
// start, or do not go. Each kind of trouble has one file, with its evidence, its wording and its remedies.
package trouble

import (
	"cmp"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth/berth/internal/advice/diagnose"
	"github.com/berth/berth/internal/advice/harm"
	"github.com/berth/berth/internal/base/fact"
	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/internal/cluster/store"
	"github.com/berth/berth/internal/simulation"
)

// The codes of troubles. Those of a pod without a node are in package diagnose.
const (
	NodeDown             fact.Code = "NodeDown"
	NodeMissing          fact.Code = "NodeMissing"
	StuckTerminating     fact.Code = "StuckTerminating"
	WrongPlatform        fact.Code = "WrongPlatform"
	ImagePullFails       fact.Code = "ImagePullFails"
	ContainerFails       fact.Code = "ContainerFails"
	NotStarted           fact.Code = "NotStarted"
	NotReady             fact.Code = "NotReady"
	KubeletRejects       fact.Code = "KubeletRejects"
	KubeletEvicts        fact.Code = "KubeletEvicts"
	QuotaExceeded        fact.Code = "QuotaExceeded"
	NamespaceTerminating fact.Code = "NamespaceTerminating"
	PodsMissing          fact.Code = "PodsMissing"
	WebhookDown                    = fact.WebhookDown
	VolumeNotProvisioned fact.Code = "VolumeNotProvisioned"
	DrainBlocked         fact.Code = "DrainBlocked"
)

// Trouble is a cause with what goes with it.
type Trouble struct {
	diagnose.Cause
	// Since is zero if it is not known.
	Since time.Time
	Notes []string
	// Remedies have yet to be played.
	Remedies [][]diagnose.Change
	// Inspect shows what Berth cannot see, such as a log.
	Inspect kube.Command
	// MayPass says that all that could end it by itself is simulated.
	MayPass bool
	// Waits says that nothing is wrong yet.
	Waits bool
}

// Evidence is where troubles are looked for.
type Evidence struct {
	*cluster.View
	// Judge is asked for only when the objects alone do not tell.
	Judge func() *harm.Judge
}

// OfPod returns what keeps a pod that has a node from being Ready or from going. It is nil for one that is only on its way.
func OfPod(e Evidence, pod *corev1.Pod, owner *diagnose.Owner) *Trouble {
	node := store.Get[*corev1.Node](e, "", pod.Spec.NodeName)
	switch {
	case kube.Finished(pod):
		return nil
	case !simulation.Alive(node) && !simulation.HeldByFinalizers(pod, e.ReadAt):
		return onDeadNode(e, pod, owner, node)
	case pod.DeletionTimestamp != nil:
		return stuckTerminating(e, pod, owner)
	case kube.Ready(pod):
		return nil
	case node == nil && pod.Status.Phase == corev1.PodPending && e.Unseen.Saw(kube.Node) && owner.Template.Spec.NodeName != "":
		return pinnedToNoNode(e, pod, owner)
	}
	t := cmp.Or(failing(e, pod, owner), heldDisk(e, pod, owner), notStarted(e, pod, node))
	if t != nil {
		t.Since = notReadySince(pod)
		t.Notes = append(t.Notes, diagnose.Relay(e, kube.KeyOf(pod), pod.UID, func(event *corev1.Event) bool {
			return cluster.IsWarning(event) && event.Reason != kube.FailedScheduling
		})...)
	}
	return t
}

// notReadySince is when a pod was last Ready, or else when it was made.
func notReadySince(pod *corev1.Pod) time.Time {
	if c := kube.Condition(pod, corev1.PodReady); c != nil && c.LastTransitionTime.After(pod.CreationTimestamp.Time) {
		return c.LastTransitionTime.Time
	}
	return pod.CreationTimestamp.Time
}

func (t *Trouble) offer(changes ...diagnose.Change) {
	if len(changes) > 0 {
		t.Remedies = append(t.Remedies, changes)
	}
}

// blame adds the last rollout as evidence, and undoing it as a remedy.
func (t *Trouble) blame(last *diagnose.LastChange) {
	if last != nil {
		t.Notes = append(t.Notes, last.Note)
		t.offer(last.Undo)
	}
}
