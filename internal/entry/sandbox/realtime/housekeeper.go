package realtime

import (
	"maps"
	"slices"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/cluster/autoscaling"
	"github.com/berth/berth/internal/cluster/store"
	"github.com/berth/berth/internal/cluster/workload"
	"github.com/berth/berth/internal/simulation"
)

const (
	// A controller whose pods are lost in the instant of their making would go round for ever with no time passing.
	// After futilePods of them, it rests.
	futilePods, futileRest = 5, 10 * time.Second
	nodeLeaseSeconds       = 40
)

// housekeeper does the chores that placement does not depend on, and that a simulation therefore leaves out.
type housekeeper struct {
	sim *simulation.Cluster
	// arrived has the objects that others come with.
	arrived []kube.Object
	// departed has the nodes whose leases are left.
	departed []string
	// poolsChanged says that the status of some NodePool may be out of date.
	poolsChanged bool
	// rescaled has the HorizontalPodAutoscalers, and the workloads, whose count of replicas may have changed.
	rescaled []kube.Key
	// due has the controllers that are to be woken.
	due    map[kube.Key]time.Time
	futile map[kube.Key]int
}

func newHousekeeper(sim *simulation.Cluster) housekeeper {
	return housekeeper{sim: sim, due: map[kube.Key]time.Time{}, futile: map[kube.Key]int{}}
}

func (h *housekeeper) changed(change store.Change) {
	switch change.Key.Kind {
	case kube.HorizontalPodAutoscaler, kube.Deployment, kube.StatefulSet:
		if h.sim.Count(kube.HorizontalPodAutoscaler) > 0 {
			h.rescaled = append(h.rescaled, change.Key)
		}
	case kube.NodePool, kube.NodeClaim:
		h.poolsChanged = true
	case kube.Node:
		h.poolsChanged = h.poolsChanged || change.Old == nil || change.New == nil
		if change.Old == nil {
			h.arrived = append(h.arrived, change.New)
		} else if change.New == nil {
			h.departed = append(h.departed, change.Key.Name)
		}
	case kube.Namespace:
		if change.Old == nil {
			h.arrived = append(h.arrived, change.New)
		}
	case kube.Pod:
		before, after := store.Versions[*corev1.Pod](change)
		if kube.Active(before) && !kube.Active(after) && before.CreationTimestamp.Time.Equal(h.sim.Now()) {
			h.lostAtBirth(before)
		}
	}
}

func (h *housekeeper) lostAtBirth(pod *corev1.Pod) {
	owner, owned := kube.ControllerOf(pod)
	if !owned {
		return
	}
	if h.futile[owner]++; h.futile[owner]%futilePods == 0 {
		h.sim.Hold(owner)
		h.due[owner] = h.sim.Now().Add(futileRest)
	}
}

func (h *housekeeper) next() (time.Time, bool) {
	if len(h.due) == 0 {
		return time.Time{}, false
	}
	return slices.MinFunc(slices.Collect(maps.Values(h.due)), time.Time.Compare), true
}

func (h *housekeeper) work() {
	clear(h.futile)
	for _, obj := range h.arrived {
		h.furnish(obj)
	}
	for _, node := range h.departed {
		h.sim.Remove(kube.Key{Kind: "Lease.coordination.k8s.io", Namespace: corev1.NamespaceNodeLease, Name: node})
	}
	if h.poolsChanged {
		h.sim.Karpenter.ReportUsage()
	}
	for _, key := range h.rescaled {
		h.countReplicas(key)
	}
	h.arrived, h.departed, h.rescaled, h.poolsChanged = nil, nil, nil, false
	for key, due := range h.due {
		if !due.After(h.sim.Now()) {
			delete(h.due, key)
			h.sim.Unhold(key)
		}
	}
	h.sim.Settle()
}

// countReplicas keeps the status of the HorizontalPodAutoscaler that a key is, or is the target of.
func (h *housekeeper) countReplicas(key kube.Key) {
	if hpa, scaled := autoscaling.HPAOf(h.sim, key); scaled {
		key = hpa.Key
	}
	if obj, is := h.sim.Get(key).(*autoscalingv2.HorizontalPodAutoscaler); is {
		hpa, _ := autoscaling.ReadHPA(obj)
		if w, exists := workload.OfAny(h.sim.Get(hpa.Target)); exists && obj.Status.CurrentReplicas != w.Replicas {
			obj = new(*obj)
			obj.Status.CurrentReplicas, obj.Status.DesiredReplicas = w.Replicas, hpa.Bound(w.Replicas)
			h.sim.Put(obj)
		}
	}
}

// furnish adds what an object comes with, unless that is there already.
func (h *housekeeper) furnish(obj kube.Object) {
	switch obj := obj.(type) {
	case *corev1.Namespace:
		_ = h.sim.Add(&corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: obj.Name, Name: "default"}})
	case *corev1.Node:
		_ = h.sim.Add(&coordinationv1.Lease{
			ObjectMeta: metav1.ObjectMeta{Namespace: corev1.NamespaceNodeLease, Name: obj.Name},
			Spec: coordinationv1.LeaseSpec{
				HolderIdentity: new(obj.Name), LeaseDurationSeconds: new(int32(nodeLeaseSeconds)), RenewTime: new(metav1.NewMicroTime(h.sim.Now())),
			},
		})
	}
}
