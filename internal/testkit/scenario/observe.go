//go:build reference

package scenario

import (
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/berth/berth/internal/base/kube"
)

// loopAfter is how many of a workload's new pods taints or preemption may throw out before that is called a loop.
const loopAfter = 7

// run is one scenario on the control plane. It sees every change to its pods, in order.
type run struct {
	*plane
	*generator

	mu         sync.Mutex
	lastChange time.Time
	lastStep   string
	pods       map[types.UID]*corev1.Pod
	liveNodes  map[string]bool
	unheard    map[string]bool
	// stalled says that a node missed its heartbeats without being told to, because this machine was too busy.
	stalled bool
	// original has the pods that were there when the counting began, and thrownOut counts the later ones that taints or preemption threw out.
	original  map[types.UID]bool
	thrownOut map[string]int
	// jobLosses counts the pods that each Job has lost, by which it backs off.
	jobLosses map[string]int
	fates     map[string]*Fate
}

func newRun(p *plane, g *generator) *run {
	return &run{
		plane: p, generator: g, pods: map[types.UID]*corev1.Pod{}, liveNodes: map[string]bool{}, unheard: map[string]bool{},
		thrownOut: map[string]int{}, jobLosses: map[string]int{}, fates: map[string]*Fate{},
	}
}

var ways = map[string]string{
	"DeletionByTaintManager": ByTaint, "EvictionByEvictionAPI": ByEviction, corev1.PodReasonPreemptionByScheduler: ByPreemption, "DeletionByPodGC": ByNodeLoss,
}

func (r *run) changed(obj kube.Object, gone bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch o := obj.(type) {
	case *corev1.Node:
		r.liveNodes[o.Name], r.lastChange = !gone, time.Now()
		unheard := slices.ContainsFunc(o.Status.Conditions, func(c corev1.NodeCondition) bool { return c.Status == corev1.ConditionUnknown })
		r.stalled = r.stalled || unheard && !r.unheard[o.Name] && !r.Silent(o.Name)
		r.unheard[o.Name] = unheard
	case *storagev1.VolumeAttachment:
		r.lastChange = time.Now()
	case *corev1.Pod:
		name := WorkloadOf(o.Name)
		// A Pending pod's message changes with the nodes of other scenarios.
		reworded := !gone && kube.Unplaced(r.pods[o.UID]) && kube.Unplaced(o) && r.pods[o.UID].Status.NominatedNodeName == o.Status.NominatedNodeName
		if r.thrownOut[name] < loopAfter && !reworded {
			r.lastChange = time.Now()
		}
		if kube.Active(r.pods[o.UID]) && (gone || !kube.Active(o)) {
			r.left(name, o)
		}
		if r.pods[o.UID] = o; gone {
			delete(r.pods, o.UID)
		}
	}
	r.lower()
}

func (r *run) left(name string, pod *corev1.Pod) {
	how := ByDeletion
	if c := kube.Condition(pod, corev1.DisruptionTarget); c != nil && c.Status == corev1.ConditionTrue {
		how = ways[c.Reason]
	}
	if owner, _ := kube.ControllerOf(pod); owner.Kind == kube.Job {
		r.jobLosses[name]++
	}
	if f := r.fates[name]; r.original[pod.UID] {
		f.Left = append(f.Left, Departure(f.Kind, pod.Name, how))
	} else if how == ByTaint || how == ByPreemption {
		r.thrownOut[name]++
	}
}

func (r *run) recount() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.lower()
}

func (r *run) lower() {
	for name, f := range r.fates {
		f.LowestReady = min(f.LowestReady, r.count(name, r.serves))
	}
}

func (r *run) alive(node string) bool { return r.liveNodes[node] && !r.Silent(node) }

func (r *run) serves(pod *corev1.Pod) bool {
	return kube.Ready(pod) && pod.Status.Phase == corev1.PodRunning && r.alive(pod.Spec.NodeName)
}

func (r *run) count(name string, counts func(*corev1.Pod) bool) (n int) {
	for _, pod := range r.pods {
		// A Job selects by a label of its own, so it keeps a pod that is relabelled. A bare pod is its own workload.
		if owner, _ := kube.ControllerOf(pod); (pod.Labels["app"] == name || pod.Name == name || owner.Kind == kube.Job && WorkloadOf(pod.Name) == name) && counts(pod) {
			n++
		}
	}
	return n
}

func (r *run) beginCounting() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.original = map[types.UID]bool{}
	for uid := range r.pods {
		r.original[uid] = true
	}
	for _, w := range r.workloads {
		before := r.stateOf(w.name)
		r.fates[w.name] = &Fate{Kind: w.kind.Name(), Before: before, LowestReady: before.Ready}
	}
	r.fates[Names[len(Names)-1]] = &Fate{} // a step may add it
}

func (r *run) endCounting() (map[string]*Fate, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.stalled {
		return nil, errors.New("a healthy node missed its heartbeats: record it again on a quiet machine")
	}
	fates := maps.Clone(r.fates)
	clear(r.fates)
	clear(r.original)
	for name, f := range fates {
		f.After, f.Loops = r.stateOf(name), r.thrownOut[name] >= loopAfter
		slices.Sort(f.Left)
		if f.Kind == "Pod" && slices.ContainsFunc(f.Left, func(how string) bool { return how != ByDeletion }) {
			f.After.Wanted = 1
		}
	}
	return fates, nil
}

func named[T kube.Object](r *run, name string) (obj T, found bool) {
	all := objects[T](r)
	if at := slices.IndexFunc(all, func(obj T) bool { return WorkloadOf(obj.GetName()) == name }); at >= 0 {
		return all[at], true
	}
	return obj, false
}

func (r *run) stateOf(name string) State {
	s := State{Ready: r.count(name, r.serves), Pending: r.count(name, kube.Unplaced), Wanted: r.count(name, kube.Active)}
	if o, is := named[*appsv1.Deployment](r, name); is {
		s.Wanted, s.Rolling = int(*o.Spec.Replicas), !o.Spec.Paused && o.Status.UpdatedReplicas < o.Status.Replicas
	} else if o, is := named[*appsv1.StatefulSet](r, name); is {
		held := ptr.Deref(ptr.Deref(o.Spec.UpdateStrategy.RollingUpdate, appsv1.RollingUpdateStatefulSetStrategy{}).Partition, 0)
		s.Wanted = int(*o.Spec.Replicas)
		s.Rolling = o.Spec.UpdateStrategy.Type != "OnDelete" && o.Status.CurrentRevision != o.Status.UpdateRevision && o.Status.UpdatedReplicas < *o.Spec.Replicas-held
	} else if o, is := named[*appsv1.DaemonSet](r, name); is {
		s.Wanted = r.count(name, func(pod *corev1.Pod) bool {
			return kube.Active(pod) && (pod.Spec.NodeName == "" || r.alive(pod.Spec.NodeName))
		})
		s.Rolling = o.Spec.UpdateStrategy.Type != "OnDelete" && o.Generation > 1 && o.Status.UpdatedNumberScheduled < o.Status.DesiredNumberScheduled
	} else if o, is := named[*appsv1.ReplicaSet](r, name); is && o.Name == name {
		s.Wanted = int(*o.Spec.Replicas)
	} else if o, is := named[*corev1.ReplicationController](r, name); is {
		s.Wanted = int(*o.Spec.Replicas)
	} else if o, is := named[*batchv1.Job](r, name); is {
		s.Wanted = int(*o.Spec.Parallelism)
		s.Failed = ptr.Deref(o.Status.FailedIndexes, "") != "" ||
			slices.ContainsFunc(o.Status.Conditions, func(c batchv1.JobCondition) bool { return c.Type == batchv1.JobFailureTarget })
	}
	return s
}
