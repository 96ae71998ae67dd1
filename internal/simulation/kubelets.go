package simulation

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/base/undo"
	"github.com/berth/berth/internal/cluster/store"
	"github.com/berth/berth/internal/engine"
	"github.com/berth/berth/internal/simulation/controllers"
)

// kubelets stands in for the kubelet of every node: it starts pods, ends Jobs' pods, and removes deleted ones.
type kubelets struct {
	controllers.Env
	cluster *Cluster
	// starting has the pods that are to become Ready, and when. That is zero until their volumes are attached.
	starting undo.Map[kube.Key, time.Time]
	// unadmitted has the pods that were created on their node, which the scheduler has thus not seen.
	unadmitted undo.Map[kube.Key, bool]
	// faults has, by workload, the pods of the dump that do not become Ready. It never changes.
	faults map[kube.Key][]startFault
	// untried remembers, by workload, the containers whose image none of its pods in the dump has.
	untried map[kube.Key][]corev1.Container
}

func (c *Cluster) newKubelets(env controllers.Env) *kubelets {
	return &kubelets{
		env, c, undo.NewMap[kube.Key, time.Time](env.Journal), undo.NewMap[kube.Key, bool](env.Journal),
		map[kube.Key][]startFault{}, map[kube.Key][]corev1.Container{},
	}
}

// resume lets a pod that was Terminating from the start go in its time.
func (k *kubelets) resume(pod *corev1.Pod) {
	if pod.DeletionTimestamp != nil && !Overdue(pod, k.Now()) {
		k.Soon(controllers.Task{Key: kube.KeyOf(pod)})
	} else if kube.Placed(pod) && !kube.Ready(pod) {
		k.resumeStart(pod)
	}
}

func (k *kubelets) Observe(change store.Change) {
	switch change.Key.Kind {
	case kube.Pod:
		k.observePod(change)
	case kube.Node:
		k.observeNode(change)
	}
}

func (k *kubelets) observePod(change store.Change) {
	task := controllers.Task{Key: change.Key}
	switch before, after := store.Versions[*corev1.Pod](change); {
	case after == nil:
		k.starting.Delete(change.Key)
		k.unadmitted.Delete(change.Key)
		k.Cancel(task)
	case after.Spec.NodeName == "":
	case before == nil:
		k.unadmitted.Set(change.Key, true)
		k.start(after)
		k.Soon(task)
	case before.Spec.NodeName == "":
		k.start(after)
	case after.DeletionTimestamp != before.DeletionTimestamp:
		k.Soon(task)
	}
}

func (k *kubelets) start(pod *corev1.Pod) {
	key, ready := kube.KeyOf(pod), time.Time{}
	if !kube.MountsClaim(pod) {
		ready = k.Now().Add(k.startsIn(pod))
	}
	k.starting.Set(key, ready)
	k.At(controllers.Task{Key: key}, ready)
}

func (k *kubelets) startsIn(pod *corev1.Pod) time.Duration {
	if startsIn := k.cluster.options.StartsIn; startsIn != nil {
		return startsIn(pod)
	}
	return 0
}

// run starts a pod's containers.
func (k *kubelets) run(task controllers.Task, pod *corev1.Pod) {
	k.starting.Delete(task.Key)
	fault, doubt := k.faultAhead(pod)
	if fault != nil {
		k.Put(failingLike(pod, fault.pod, k.Now()))
		k.Record(controllers.Event{Object: pod, Related: fault.pod, Warning: true, Source: "kubelet", Reason: FailsToStart, Message: cmp.Or(fault.reason, "not Ready")})
		return
	}
	if doubt != nil {
		k.Record(controllers.Event{Object: pod, Doubt: doubt})
	}
	k.Put(withContainers(pod, k.Now(), corev1.PodRunning))
	if runsFor := k.cluster.options.JobsRunFor; runsFor > 0 && endsByItself(pod) {
		k.After(task, runsFor)
	}
}

// FailsToStart is the reason of the event about a pod that fails as another of its template has.
const FailsToStart = "BackOff"

func (k *kubelets) observeNode(change store.Change) {
	before, after := store.Versions[*corev1.Node](change)
	if after == nil {
		return
	}
	if before == nil || failureOf(before) != failureOf(after) {
		k.Soon(controllers.Task{Key: change.Key})
	}
	if responsive(after) && !responsive(before) || runsPods(after) && !runsPods(before) {
		for _, pod := range store.PodsOn(k, after.Name) {
			if _, starting := k.starting.Lookup(kube.KeyOf(pod)); starting {
				k.start(pod)
			}
			k.Soon(controllers.Task{Key: kube.KeyOf(pod)})
		}
	}
}

// responsive reports whether the node's kubelet is there to do anything.
func responsive(node *corev1.Node) bool { return node != nil && !controllers.Silent(node) }

func runsPods(node *corev1.Node) bool { return responsive(node) && kube.NodeReady(node) }

func (k *kubelets) Reconcile(task controllers.Task) {
	switch obj := k.Get(task.Key).(type) {
	case *corev1.Node:
		k.report(obj)
	case *corev1.Pod:
		if node := store.Get[*corev1.Node](k, "", obj.Spec.NodeName); responsive(node) || awaitsNoKubelet(obj) && len(obj.Finalizers) == 0 {
			k.tend(task, obj, node)
		}
	}
}

func (k *kubelets) tend(task controllers.Task, pod *corev1.Pod, node *corev1.Node) {
	options := &k.cluster.options
	ready, starting := k.starting.Lookup(task.Key)
	switch {
	case pod.DeletionTimestamp != nil:
		takes := min(options.StopsWithin, pod.DeletionTimestamp.Sub(kube.DeletedAt(pod)))
		if pod.Status.Phase == corev1.PodPending {
			takes = min(takes, time.Second) // it has no container to stop, but its replacement is placed before it is gone
		}
		if k.Reached(task, kube.DeletedAt(pod).Add(takes)) {
			k.stop(task, pod)
		}
	case kube.Finished(pod) || k.unadmitted.Get(task.Key) && k.rejects(pod) || !runsPods(node):
	case starting && ready.IsZero():
		if k.cluster.attacher.attach(pod) {
			k.starting.Set(task.Key, k.Now().Add(k.startsIn(pod)))
			k.After(task, k.startsIn(pod))
		}
	case starting:
		if k.Reached(task, ready) {
			k.run(task, pod)
		}
	case !kube.Ready(pod):
		// Only the control plane doubted it, while the node was silent.
		if containersReady(pod) {
			k.Put(kube.WithConditions(pod, k.Now(), corev1.PodCondition{Type: corev1.PodReady, Status: corev1.ConditionTrue}))
			k.Soon(task)
		}
	case options.JobsRunFor > 0 && endsByItself(pod):
		if pod.Status.StartTime == nil || k.Reached(task, pod.Status.StartTime.Add(options.JobsRunFor)) {
			k.Put(withContainers(pod, k.Now(), corev1.PodSucceeded))
		}
	}
}

func (k *kubelets) stop(task controllers.Task, pod *corev1.Pod) {
	if !ofJob(pod) || k.Reached(task, k.cluster.HeldUntil(pod)) {
		k.cluster.Remove(task.Key)
	} else if !kube.Finished(pod) {
		k.Put(kube.AsFailed(pod))
	}
}

// endsByItself is also true of Helm's hooks and tests, and of the pod of a kubectl run -i, whose makers wait for that.
func endsByItself(pod *corev1.Pod) bool {
	return ofJob(pod) || pod.Spec.RestartPolicy != corev1.RestartPolicyAlways &&
		(pod.Annotations["helm.sh/hook"] != "" || slices.ContainsFunc(pod.Spec.Containers, func(c corev1.Container) bool { return c.StdinOnce }))
}

func ofJob(pod *corev1.Pod) bool {
	owner, _ := kube.ControllerOf(pod)
	return owner.Kind == kube.Job
}

// rejects fails a pod that named a node on which it cannot run. A kubelet checks less than the scheduler does.
func (k *kubelets) rejects(pod *corev1.Pod) bool {
	k.unadmitted.Delete(kube.KeyOf(pod))
	e := k.cluster.Engine()
	e.Remove(pod)
	blockers := e.Blockers(pod, pod.Spec.NodeName)
	e.Set(pod)
	for _, blocker := range blockers {
		reason := blocker.Rule()
		if !engine.HeededByKubelets(blocker) || reason == engine.TaintToleration { // taint eviction sees to that
			continue
		}
		if shortage, is := blocker.(engine.Shortage); is {
			reason = "OutOf" + string(shortage.Resource)
		}
		pod = new(*pod)
		pod.Status.Phase, pod.Status.Reason, pod.Status.Message = corev1.PodFailed, reason, "Pod was rejected: "+blocker.String()
		k.Put(pod)
		k.Record(controllers.Event{Object: pod, Warning: true, Source: "kubelet", Reason: reason, Message: pod.Status.Message})
		return true
	}
	return false
}
