package plan

import (
	"cmp"
	"strings"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"

	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/base/words"
	"github.com/berth/berth/internal/cluster/store"
	"github.com/berth/berth/internal/simulation/controllers"
)

// record is what a run notes for its verdict, beside the events and the tracks.
type record struct {
	placed int
	// unplaced has the pods that were created in this instant.
	unplaced []store.Key
	// preemptor is the pod for which others are being preempted.
	preemptor string
	// changedNodes has each node that changed as it was at first, or for a new one the node that it is like.
	changedNodes                    map[string]*corev1.Node
	removedNodes, removedNamespaces map[string]bool
	// dips has each budget at its lowest, if that was below what it asks for.
	dips map[store.Key]*policyv1.PodDisruptionBudget
	// assumed says which assumptions have come to matter.
	assumed struct{ start, stop, silence, job bool }
}

func newRecord() record {
	return record{
		changedNodes: map[string]*corev1.Node{}, removedNodes: map[string]bool{}, removedNamespaces: map[string]bool{},
		dips: map[store.Key]*policyv1.PodDisruptionBudget{},
	}
}

// Changed implements [simulation.Observer].
func (r *run) Changed(change store.Change) {
	switch change.Key.Kind {
	case store.Pod:
		r.podChanged(controllers.Versions[*corev1.Pod](change))
	case store.Node:
		r.nodeChanged(controllers.Versions[*corev1.Node](change))
	case store.Namespace:
		r.removedNamespaces[change.Key.Name] = change.New == nil
	case store.Budget:
		before, after := controllers.Versions[*policyv1.PodDisruptionBudget](change)
		if before == nil || after == nil {
			return
		}
		healthy, lowest := after.Status.CurrentHealthy, r.dips[change.Key]
		if healthy < before.Status.CurrentHealthy && healthy < after.Status.DesiredHealthy && (lowest == nil || healthy < lowest.Status.CurrentHealthy) {
			r.dips[change.Key] = after
		}
	case store.Deployment, store.StatefulSet, store.DaemonSet, store.Job, store.ReplicaSet, store.ReplicationController:
		obj := cmp.Or(change.New, change.Old)
		if _, owned := controllers.ControllerOf(obj); owned && change.Key.Kind == store.ReplicaSet {
			return
		}
		if change.Old == nil || change.New == nil || change.Old.GetGeneration() != change.New.GetGeneration() {
			t := r.track(change.Key)
			t.gone, t.rolled = change.New == nil, t.rolled || change.Old != nil && change.New != nil && controllers.TemplateChanged(change)
		}
	}
}

// Recorded implements [simulation.Observer].
func (r *run) Recorded(event controllers.Event) {
	switch {
	case event.Reason == kube.Preempted:
		r.preemptor = store.KeyOf(event.Related).String()
	case event.Reason == controllers.TaintEvictionReason && strings.HasPrefix(event.Message, "Cancelling"):
		pod := event.Object.(*corev1.Pod)
		r.note(Event{Type: EvictionCancelled, Pod: store.KeyOf(pod).String(), Node: pod.Spec.NodeName, Workload: r.trackOf(pod).name})
	case event.Reason == controllers.FailedCreate:
		key := store.KeyOf(event.Object)
		if pod, is := event.Related.(*corev1.Pod); is {
			key = controllers.WorkloadOf(r, pod)
		}
		t := r.track(key)
		// Each try is for a pod of another name.
		_, refusal, _ := strings.Cut(event.Message, " is forbidden: ")
		if refusal = cmp.Or(refusal, strings.TrimPrefix(event.Message, "Error creating: ")); t.refusal == "" {
			r.note(Event{Type: NotCreated, Reason: refusal, Workload: t.name})
		}
		t.refusal = refusal
	case event.Reason == controllers.EvictionHeldBack:
		zone := store.Key{Kind: "zone", Name: cmp.Or(event.Object.GetLabels()[corev1.LabelTopologyZone], "(none)")}
		r.find(EvictionHeldBack, zone, false, "%s. Pods that stay on a dead node are not replaced.", words.Capital(event.Message))
	}
}

// endInstant notes what only shows once all that is due has been done.
func (r *run) endInstant() {
	for _, key := range r.unplaced {
		if pod, _ := r.Get(key).(*corev1.Pod); kube.Unplaced(pod) {
			event := Event{Type: Unschedulable, Pod: key.String(), Workload: r.trackOf(pod).name}
			if kube.Gated(pod) {
				event.Reason = "scheduling gates"
			} else if pod.Status.NominatedNodeName != "" {
				event.Reason = "until its victims have left " + pod.Status.NominatedNodeName
			}
			r.note(event)
		}
	}
	r.unplaced = r.unplaced[:0]
	r.nodes.flush(r)
}
