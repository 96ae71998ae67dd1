package simulation

import (
	"iter"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/cluster/store"
	"github.com/berth/berth/internal/cluster/workload"
	"github.com/berth/berth/internal/simulation/controllers"
)

// Alive reports whether a node's pods can serve. One that a dump has left out is taken to be.
func Alive(node *corev1.Node) bool { return node == nil || !controllers.Silent(node) }

var deadNodes = &store.Index{Kind: kube.Node, Terms: func(obj kube.Object, terms []store.Term) []store.Term {
	if !Alive(obj.(*corev1.Node)) {
		terms = append(terms, store.Term{})
	}
	return terms
}}

// DeadNodes yields the nodes that are not [Alive].
func DeadNodes(r store.Reader) iter.Seq[kube.Object] { return r.Find(deadNodes, store.Term{}) }

// Replicas is a workload's pods at one moment. A pod is ready while it is Ready, not told to stop, and on a node that is alive.
type Replicas struct{ Ready, Wanted int }

// CountReplicas counts the pods of every workload that has any, or whose status says that it lacks them all.
func CountReplicas(c *Cluster) map[kube.Key]Replicas {
	counts, dead := map[kube.Key]Replicas{}, map[string]bool{}
	for node := range DeadNodes(c) {
		dead[node.GetName()] = true
	}
	keys := workload.Keys{Reader: c}
	for pod := range store.Each[*corev1.Pod](c) {
		key := keys.Of(pod)
		count := counts[key]
		if kube.Ready(pod) && !dead[pod.Spec.NodeName] {
			count.Ready++
		}
		// Where no object says what is wanted, it is what is there.
		if kube.Active(pod) {
			count.Wanted++
		}
		counts[key] = count
	}
	for w := range workload.All(c) {
		if _, counted := counts[w.Key]; !counted && w.Replicas > 0 && len(w.Object.GetOwnerReferences()) == 0 && controllers.CountsNoPods(w.Object) {
			counts[w.Key] = Replicas{}
		}
	}
	for key, count := range counts {
		if wanted, known := Wanted(c, key); known {
			counts[key] = Replicas{count.Ready, wanted}
		}
	}
	return counts
}

// Wanted returns how many pods a workload wants now, if there is an object that says so.
func Wanted(c *Cluster, key kube.Key) (wanted int, known bool) {
	if key.Kind == kube.CronJob {
		for job := range store.Dependents(c, key) {
			pods, _ := Wanted(c, kube.KeyOf(job))
			wanted += pods
		}
		return wanted, true
	}
	switch obj := c.Get(key).(type) {
	case nil, *corev1.Pod:
		return 0, false
	case *batchv1.Job:
		return int(controllers.WantedPods(obj, obj.Status.Active)), true
	case *appsv1.DaemonSet:
		wanted = int(c.DaemonSets.Desired(key))
		// A daemon serves its own node, so nobody misses it on one that is dead.
		for node := range DeadNodes(c) {
			if c.DaemonSets.Belongs(key, node.(*corev1.Node)) {
				wanted--
			}
		}
		return wanted, true
	default:
		w, known := workload.OfAny(obj)
		return int(w.Replicas), known
	}
}
