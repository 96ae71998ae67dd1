package why

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/berth/berth/internal/base/words"
	"github.com/berth/berth/internal/cluster/inventory"
	"github.com/berth/berth/internal/cluster/workload"
	"github.com/berth/berth/internal/engine"
)

// maxWaiting bounds the replicas, past the first that does not fit, that a fix is tried on.
const maxWaiting = 1000

// Manifests judges each admitted pod and workload alone, as if the other objects among them had been applied. One that
// exists is judged as its update: its present pods are no rivals.
func (x *Explainer) Manifests(manifests *inventory.Inventory) (*Result, error) {
	defer x.engine.Rollback(x.engine.Checkpoint())
	x.Apply(manifests)
	result := &Result{Pods: []*Answer{}}
	for obj := range manifests.All() {
		x.tryManifest(obj, manifests.Origin(obj).String(), result, nil)
	}
	if len(result.Pods)+len(result.Workloads) == 0 {
		return nil, errors.New("the manifests hold no pod and no workload")
	}
	return result, nil
}

// Apply gives the engine all of the admitted manifests but their pods. Unlike a question, it is not taken back.
func (x *Explainer) Apply(manifests *inventory.Inventory) {
	for obj := range manifests.All() {
		switch o := obj.(type) {
		case *corev1.Pod:
		case *corev1.PersistentVolumeClaim:
			x.addClaim(o)
		default:
			x.engine.Set(obj)
		}
	}
}

// Room is how a manifest's replicas fare.
type Room struct {
	Wanted, Placed int
	// Stuck is the first pod that does not fit, if any, and Why its answer.
	Stuck *corev1.Pod
	Why   *Answer
}

// TryRoom is [Explainer.Manifests] for one object, with nothing spent on what fits. It calls look while the replicas
// that fit stand in the engine.
func (x *Explainer) TryRoom(obj inventory.Object, look func(Room)) {
	x.tryManifest(obj, "manifest", &Result{}, look)
}

func (x *Explainer) tryManifest(obj inventory.Object, source string, result *Result, look func(Room)) {
	defer x.engine.Rollback(x.engine.Checkpoint())
	if w, isWorkload := workload.Of(obj); isWorkload {
		for _, pod := range x.owners().Pods(w.Ref) {
			x.engine.Remove(pod)
		}
		o, a := x.ownerFor(w), &WorkloadAnswer{Namespace: w.Namespace, Workload: w.String(), Source: source}
		o.source, result.Workloads = source, append(result.Workloads, a)
		x.tryReplicas(w, o, a, result, look)
	}
	pod, isPod := obj.(*corev1.Pod)
	if !isPod {
		return
	}
	named := *pod
	named.Name = workload.RefOf(pod).Name
	x.engine.Remove(pod)
	x.addEphemeralClaims(&named)
	if look != nil && x.place(&named).Node != "" {
		look(Room{Wanted: 1, Placed: 1})
		return
	}
	template := &corev1.PodTemplateSpec{ObjectMeta: pod.ObjectMeta, Spec: pod.Spec}
	a := x.unapplied([]*corev1.Pod{&named}, &owner{Ref: workload.RefOf(pod), object: pod, template: template, source: source})
	if result.Pods = append(result.Pods, a); look != nil {
		look(Room{Wanted: 1, Stuck: &named, Why: a})
	}
}

// place is the engine's decision or, for a pod that names its node, the kubelet's.
func (x *Explainer) place(pod *corev1.Pod) engine.Decision {
	if node := pod.Spec.NodeName; node != "" && x.engine.Node(node) != nil && !slices.ContainsFunc(x.engine.Blockers(pod, node), engine.HeededByKubelets) {
		return engine.Decision{Node: node}
	}
	return x.engine.Place(pod)
}

// addClaim adds a claim that does not exist yet. It gets its volume at once, unless its class waits for the pod.
func (x *Explainer) addClaim(claim *corev1.PersistentVolumeClaim) {
	if x.engine.Claim(claim.Namespace, claim.Name) != nil {
		return
	}
	x.engine.Set(claim)
	if volume := x.engine.VolumeAtOnce(claim); volume != nil {
		bind(x.engine, claim, volume)
	}
}

// addEphemeralClaims makes the claims that a controller would make for a new pod.
func (x *Explainer) addEphemeralClaims(pod *corev1.Pod) {
	for _, claim := range workload.EphemeralClaims(pod) {
		_ = x.admit(claim) // a refused claim is then found unbound
		x.addClaim(claim)
	}
}

// tryReplicas places a workload's replicas one after another. It answers for the first, and for the first that does not fit.
func (x *Explainer) tryReplicas(w workload.Workload, o *owner, a *WorkloadAnswer, result *Result, look func(Room)) {
	defer x.engine.Rollback(x.engine.Checkpoint())
	a.Wanted = int(w.Replicas)
	next := x.replicaMaker(w)
	set, isDaemonSet := w.Object.(*appsv1.DaemonSet)
	if isDaemonSet {
		covered := x.coverage(set, o, a)
		next = func(i int) (*corev1.Pod, error) {
			pod := workload.DaemonPod(set, w.Name+"-on-"+covered[i].Name, covered[i].Name)
			return pod, x.admit(pod)
		}
		if len(covered) == 0 {
			return
		}
	}
	var waiting []*corev1.Pod
	var nodes []string
	for i := 0; i < max(a.Wanted, 1) && len(waiting) < maxWaiting; i++ {
		pod, err := next(i)
		if err != nil {
			a.Verdict, a.Cause, a.stalled = "would get no pod", "the API server would refuse it: "+clause(err.Error()), true
			return
		}
		x.addEphemeralClaims(pod)
		decision := x.place(pod)
		if i == 0 && decision.Node != "" && look == nil {
			result.Pods = append(result.Pods, x.unapplied([]*corev1.Pod{pod}, o))
		}
		if decision.Node == "" || len(waiting) > 0 && !isDaemonSet {
			waiting = append(waiting, pod)
		} else if i < a.Wanted {
			x.engine.Assume(pod, decision)
			a.Placed, nodes = a.Placed+1, append(nodes, decision.Node)
		}
	}
	room := Room{Wanted: a.Wanted, Placed: a.Placed}
	if len(waiting) > 0 {
		room.Stuck, room.Why = waiting[0], x.unapplied(waiting, o)
		result.Pods = append(result.Pods, room.Why)
	}
	if look != nil {
		look(room)
	}
	slices.Sort(nodes)
	switch {
	case isDaemonSet && a.Placed < a.Wanted:
		a.Verdict += fmt.Sprintf(", and has room on %d of them", a.Placed)
	case !isDaemonSet:
		a.Verdict = fmt.Sprintf("has room for %d of its %s", a.Placed, words.Count(a.Wanted, "replica"))
		if a.Placed == a.Wanted {
			a.Verdict = "has room for its " + words.Count(a.Wanted, "replica")
		}
		if len(nodes) > 0 {
			a.Verdict += ", on " + words.Some(slices.Compact(nodes), sampleSize+1)
		}
	}
}

// replicaMaker returns a function that makes and admits a workload's i-th pod, and gives the engine its claims.
func (x *Explainer) replicaMaker(w workload.Workload) func(i int) (*corev1.Pod, error) {
	sample, made := w.Sample()
	for _, obj := range made {
		if _, isClaim := obj.(*corev1.PersistentVolumeClaim); !isClaim {
			x.engine.Set(obj)
		}
	}
	refusal := x.admit(sample)
	return func(i int) (*corev1.Pod, error) {
		set, isStateful := w.Object.(*appsv1.StatefulSet)
		if !isStateful {
			pod := *sample
			pod.Name = strings.TrimSuffix(w.Name, "-") + "-" + strconv.Itoa(i+1)
			return &pod, refusal
		}
		pod, claims := workload.StatefulPod(set, workload.FirstOrdinal(set)+i)
		for _, claim := range claims {
			if err := x.admit(claim); err != nil {
				return nil, err
			}
			x.addClaim(claim)
		}
		return pod, x.admit(pod)
	}
}

// unapplied answers for the first of some pods that do not exist yet.
func (x *Explainer) unapplied(pods []*corev1.Pod, o *owner) *Answer {
	pod := pods[0]
	s := &subject{pod: pod, replicas: pods, owner: o}
	if pod.Spec.NodeName != "" {
		s.heeds = engine.HeededByKubelets
	}
	a := x.pending(s)
	if a.Source = o.source; o.Kind != "Pod" {
		a.Owner = o.String()
	}
	if pod.Spec.NodeName != "" {
		a.SchedulerMessage = ""
		a.Notes = append(a.Notes, "It names its node, so no scheduler sees it and NoSchedule taints do not count. If it does not fit, the kubelet fails it.")
	}
	return a
}
