package cluster

import (
	"slices"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	storagevolume "k8s.io/component-helpers/storage/volume"

	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/cluster/inventory"
	"github.com/berth/berth/internal/cluster/workload"
	"github.com/berth/berth/internal/engine"
)

// maxWaiting bounds the replicas that are made past the first that does not fit.
const maxWaiting = 1000

// Apply gives the engine all of some admitted manifests but their pods. Only [engine.Engine.Rollback] takes that back.
func (v *View) Apply(manifests *inventory.Inventory) {
	for obj := range manifests.All() {
		v.Foresee(obj)
	}
}

// Foresee is [View.Apply] for one object.
func (v *View) Foresee(obj kube.Object) {
	switch o := obj.(type) {
	case *corev1.Pod:
	case *resourcev1.ResourceClaim:
		if v.Get(kube.KeyOf(o)) == nil { // its spec never changes, and it may hold devices
			v.Engine().Set(o)
		}
	case *corev1.PersistentVolumeClaim:
		addClaim(v.Engine(), o)
	default:
		v.Engine().Set(obj)
	}
}

// Room is how the replicas of a pod or a workload fare.
type Room struct {
	// Wanted counts the replicas, or a DaemonSet's nodes. Nodes has the node of each that fits.
	Wanted int
	Nodes  []string
	// Victims are the pods that they preempt for those nodes.
	Victims []string
	// Waiting has the first that does not fit, and those after it.
	Waiting []*corev1.Pod
	// Refusal is set if the API server would not take them.
	Refusal error
	// OverQuota is set if a ResourceQuota has no room for all of a workload's replicas.
	OverQuota error
}

// TryReplicas places the replicas of an admitted pod or workload one after another, instead of its present pods, and
// calls look while they stand in the engine. notable, which may be nil, sees the first one that gets a node, and the
// first that preempts for it, before they do. It leaves the cluster as it was.
func (v *View) TryReplicas(obj kube.Object, notable func(*corev1.Pod), look func(Room)) {
	e := v.Engine()
	defer e.Rollback(e.Checkpoint())
	var present []kube.Object
	for _, pod := range workload.Pods(v, kube.KeyOf(obj)) {
		if e.Vacate(pod); !kube.Finished(pod) {
			present = append(present, pod)
		}
	}
	_, isDaemonSet := obj.(*appsv1.DaemonSet)
	wanted, replica := v.replicasOf(obj)
	room := Room{Wanted: wanted}
	for i := 0; (i < wanted || i == 0 && !isDaemonSet) && len(room.Waiting) < maxWaiting; i++ {
		pod, err := replica(i)
		if err != nil {
			room.Refusal = err
			break
		}
		for _, claim := range workload.EphemeralClaims(pod) {
			_ = v.Admission.Admit(claim) // a refused claim is then found unbound
			addClaim(e, claim)
		}
		if i == 0 && wanted > 0 && kube.KindOf(obj) != kube.Pod {
			room.OverQuota = v.Admission.CheckQuotaOfCopies(pod, wanted, present...)
		}
		decision, behind := placeOrAdmit(e, pod), len(room.Waiting) > 0 && !isDaemonSet
		var preemption *engine.Preemption
		if decision.Node == "" && !behind && pod.Spec.NodeName == "" {
			preemption = e.Preempt(pod)
		}
		if notable != nil && (i == 0 && decision.Node != "" || preemption != nil && len(room.Victims) == 0) {
			notable(pod)
		}
		if preemption != nil {
			for _, victim := range preemption.Victims {
				e.Vacate(victim)
				room.Victims = append(room.Victims, kube.KeyOf(victim).String())
			}
			decision = e.Place(pod)
		}
		if decision.Node == "" || behind {
			room.Waiting = append(room.Waiting, pod)
		} else if i < wanted {
			e.Assume(pod, decision)
			room.Nodes = append(room.Nodes, decision.Node)
		}
	}
	look(room)
}

// replicasOf returns how many pods an object wants, and what makes the i-th, admitted, and gives the engine its claims.
func (v *View) replicasOf(obj kube.Object) (wanted int, replica func(i int) (*corev1.Pod, error)) {
	e := v.Engine()
	w, _ := workload.Of(obj)
	switch o := obj.(type) {
	case *corev1.Pod:
		e.Remove(o)
		if stored, exists := v.Get(kube.KeyOf(o)).(*corev1.Pod); exists {
			e.FreeDevices(stored)
		}
		named := *o
		named.Name = kube.KeyOf(o).Name
		return 1, func(int) (*corev1.Pod, error) { return &named, nil }
	case *appsv1.DaemonSet:
		spec := &workload.DaemonPod(o, "", "").Spec
		nodes := slices.DeleteFunc(e.Nodes(), func(node *corev1.Node) bool { return len(engine.DaemonBlockers(spec, node)) > 0 })
		return len(nodes), func(i int) (*corev1.Pod, error) {
			pod := workload.DaemonPod(o, w.Name+"-on-"+nodes[i].Name, nodes[i].Name)
			return pod, v.Admission.Admit(pod)
		}
	case *appsv1.StatefulSet:
		return int(w.Replicas), func(i int) (*corev1.Pod, error) {
			pod, claims := workload.StatefulPod(o, workload.FirstOrdinal(o)+i)
			for _, claim := range claims {
				if err := v.Admission.Admit(claim); err != nil {
					return nil, err
				}
				addClaim(e, claim)
			}
			return pod, v.Admission.Admit(pod)
		}
	}
	sample, made := w.Sample()
	for _, obj := range made {
		e.Set(obj)
	}
	refusal := v.Admission.Admit(sample)
	return int(w.Replicas), func(i int) (*corev1.Pod, error) {
		pod := *sample
		pod.Name = strings.TrimSuffix(w.Name, "-") + "-" + strconv.Itoa(i+1)
		return &pod, refusal
	}
}

// placeOrAdmit is the scheduler's decision or, for a pod that names its node, the kubelet's.
func placeOrAdmit(e *engine.Engine, pod *corev1.Pod) engine.Decision {
	if node := pod.Spec.NodeName; node != "" && e.Node(node) != nil && !slices.ContainsFunc(e.Blockers(pod, node), engine.HeededByKubelets) {
		return engine.Decision{Node: node}
	}
	return e.Place(pod)
}

// addClaim adds a claim that does not exist yet. It gets its volume at once, unless its class waits for the pod.
func addClaim(e *engine.Engine, claim *corev1.PersistentVolumeClaim) {
	if e.Claim(claim.Namespace, claim.Name) != nil {
		return
	}
	e.Set(claim)
	if volume := e.VolumeAtOnce(claim); volume != nil {
		BindClaim(e, claim, volume)
	}
}

// BindClaim has an engine take a claim and a volume as bound to each other.
func BindClaim(e interface{ Set(runtime.Object) }, claim *corev1.PersistentVolumeClaim, volume *corev1.PersistentVolume) {
	claim, volume = claim.DeepCopy(), volume.DeepCopy()
	claim.Spec.VolumeName, volume.Spec.ClaimRef = volume.Name, &corev1.ObjectReference{Namespace: claim.Namespace, Name: claim.Name}
	metav1.SetMetaDataAnnotation(&claim.ObjectMeta, storagevolume.AnnBindCompleted, "yes")
	e.Set(volume)
	e.Set(claim)
}
