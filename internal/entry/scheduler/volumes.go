package scheduler

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	storagevolume "k8s.io/component-helpers/storage/volume"

	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/engine"
)

// provision reserves volumes for the pod's claims, or names its node to their provisioner, and reserves its devices. The
// pod is bound once all is ready.
func (t *leaderSession) provision(w *queuedPod) {
	assumed := w.assumed
	t.queue.move(w, provisioning)
	t.provisioning[w] = struct{}{}
	t.endStageAfter(w, t.Config.VolumeTimeouts[w.pod.Spec.SchedulerName], func(w *queuedPod) {
		for _, choice := range assumed.Devices {
			defer t.deallocate(w.pod, choice.Claim)
		}
		t.reservationFailed(w, errors.New("the claims were not bound in time"))
	})
	t.reserveDevices(w)
	for _, choice := range assumed.Volumes {
		t.inTurn(&t.chores, func() {
			if w.assumed != assumed || t.asked(choice, assumed.Node) {
				return
			}
			t.write(&t.chores, func(ctx context.Context) error { return t.api.askForVolume(ctx, choice, assumed.Node) }, func(err error) {
				if err != nil && w.assumed == assumed && w.stage == provisioning && !t.asked(choice, assumed.Node) {
					t.reservationFailed(w, err)
				}
			})
		})
	}
	t.checkReservations(w)
}

// dependsOn is a quick test that spares most waiting pods a look at another's volume.
func (a *assumption) dependsOn(key kube.Key, next kube.Object) bool {
	claim := key.Name
	switch volume, _ := next.(*corev1.PersistentVolume); {
	case volume != nil && volume.Spec.ClaimRef != nil:
		claim = volume.Spec.ClaimRef.Name
	case key.Kind != kube.PersistentVolumeClaim:
		return true
	}
	return slices.ContainsFunc(a.Volumes, func(c engine.VolumeChoice) bool {
		return c.Claim.Name == claim || c.Volume != nil && c.Volume.Name == key.Name
	})
}

// askForVolume writes only to the version that was chosen, so that nobody else's reservation is overwritten.
func (a *api) askForVolume(ctx context.Context, choice engine.VolumeChoice, node string) error {
	if choice.Volume == nil {
		return a.patch(ctx, choice.Claim, "persistentvolumeclaims", fields{"metadata": fields{
			"resourceVersion": choice.Claim.ResourceVersion, "annotations": fields{storagevolume.AnnSelectedNode: node},
		}})
	}
	reserved, _, err := storagevolume.GetBindVolumeToClaim(choice.Volume, choice.Claim)
	if err != nil {
		return err
	}
	return a.patch(ctx, reserved, "persistentvolumes", fields{
		"metadata": fields{"resourceVersion": reserved.ResourceVersion, "annotations": reserved.Annotations},
		"spec":     fields{"claimRef": reserved.Spec.ClaimRef},
	})
}

// latest returns the choice with its objects as last seen. Either is nil if it is gone.
func (t *leaderSession) latest(choice engine.VolumeChoice) (now engine.VolumeChoice) {
	now.Claim, _ = t.view.Get(kube.KeyOf(choice.Claim)).(*corev1.PersistentVolumeClaim)
	if choice.Volume != nil {
		now.Volume, _ = t.view.Get(kube.KeyOf(choice.Volume)).(*corev1.PersistentVolume)
	}
	return now
}

// asked reports whether the cluster shows the request for this volume.
func (t *leaderSession) asked(choice engine.VolumeChoice, node string) bool {
	now := t.latest(choice)
	if choice.Volume == nil {
		return now.Claim != nil && now.Claim.Annotations[storagevolume.AnnSelectedNode] == node
	}
	return now.Volume != nil && storagevolume.IsVolumeBoundToClaim(now.Volume, choice.Claim) && now.Volume.Spec.ClaimRef.UID != ""
}

// volumeReady fails if the volume is not going to come.
func (t *leaderSession) volumeReady(choice engine.VolumeChoice, node string) (bool, error) {
	switch now := t.latest(choice); {
	case now.Claim == nil || now.Claim.UID != choice.Claim.UID:
		return false, fmt.Errorf("claim %s was deleted", choice.Claim.Name)
	case now.Claim.Spec.VolumeName != "" && metav1.HasAnnotation(now.Claim.ObjectMeta, storagevolume.AnnBindCompleted):
		return t.view.Get(kube.Key{Kind: kube.PersistentVolume, Name: now.Claim.Spec.VolumeName}) != nil, nil
	case t.asked(choice, node):
	case choice.Volume == nil && now.Claim.ResourceVersion != choice.Claim.ResourceVersion:
		return false, fmt.Errorf("claim %s is no longer to be provisioned there", choice.Claim.Name)
	case choice.Volume != nil && (now.Volume == nil || now.Volume.ResourceVersion != choice.Volume.ResourceVersion):
		return false, fmt.Errorf("volume %s is no longer reserved for claim %s", choice.Volume.Name, choice.Claim.Name)
	}
	return false, nil
}

func (t *leaderSession) checkReservations(w *queuedPod) {
	node := w.assumed.Node
	allReady, failed, err := t.devicesReady(w)
	if t.engine.Node(node) == nil {
		err = errors.New("the node was deleted")
	}
	if err != nil {
		if t.reservationFailed(w, err); failed != nil {
			t.deallocate(w.pod, failed)
		}
		return
	}
	for _, choice := range w.assumed.Volumes {
		ready, err := t.volumeReady(choice, node)
		if err != nil {
			t.reservationFailed(w, err)
			return
		}
		allReady = allReady && ready
	}
	if !allReady || t.stopping {
		return
	}
	// Minutes may have passed. The pod's room was held, but the node itself may have changed.
	for _, blocker := range t.engine.Blockers(w.pod, node) {
		switch rule := blocker.Rule(); rule {
		case engine.NodeUnschedulable, engine.TaintToleration, engine.NodeAffinity, engine.VolumeBinding, engine.VolumeZone:
			t.reservationFailed(w, fmt.Errorf("%s no longer allows the node", rule))
			return
		}
	}
	delete(t.provisioning, w)
	t.bind(w)
}

func (t *leaderSession) reservationFailed(w *queuedPod, err error) {
	what := map[bool]string{true: "binding volumes", false: "reserving devices"}[len(w.assumed.Volumes) > 0]
	if !slices.Contains(w.failedOn, w.assumed.Node) {
		w.failedOn = append(w.failedOn, w.assumed.Node)
	}
	t.giveUp(w, fmt.Errorf("%s for node %s: %w", what, w.assumed.Node, err))
	t.nominate(w, "")
}

// elsewhere takes any equally good node in place of one for which the pod's volumes or devices have not come. By chance, so does kube-scheduler.
func (t *leaderSession) elsewhere(w *queuedPod, decision engine.Decision) engine.Decision {
	if !slices.Contains(w.failedOn, decision.Node) {
		return decision
	}
	pod := t.view.Judgeable(w.pod)
	ties := t.engine.Best(pod)
	if untried := slices.DeleteFunc(slices.Clone(ties), func(node string) bool { return slices.Contains(w.failedOn, node) }); len(untried) > 0 {
		ties = untried
	}
	return t.engine.PlaceOn(pod, ties[rand.IntN(len(ties))]) // the next by name would likely be in the same zone
}
