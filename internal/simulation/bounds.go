package simulation

import (
	batchv1 "k8s.io/api/batch/v1"
	"k8s.io/utils/ptr"

	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/cluster/workload"
)

// A run may take baseTasks, and tasksPerPod more for each node and each pod that is wanted, up to mostTasks. Replacing a
// pod takes some twenty.
const (
	baseTasks   = 100_000
	tasksPerPod = 500
	mostTasks   = 30_000_000
	// sparePods is how many pods there may be beyond three times those that are wanted.
	sparePods = 10_000
)

// work is the account of a bounded run.
type work struct {
	done, allowed  int
	pods, mostPods int
	exhausted      bool
}

// Exhausted reports whether the run has met its bound. Nothing happens in the cluster from then on.
func (c *Cluster) Exhausted() bool { return c.work.exhausted }

func (c *Cluster) mayWork() bool {
	w := &c.work
	if w.done++; c.options.Bounded && (w.done > w.allowed || w.done%1024 == 0 && c.Count(kube.Pod) > w.mostPods) && !w.exhausted {
		size := 0
		if w.done > 1 { // most runs end long before it is worth asking
			size = c.size()
		} else {
			w.pods = c.Count(kube.Pod)
		}
		w.allowed, w.mostPods = min(baseTasks+tasksPerPod*size, mostTasks), w.pods+3*size+sparePods
		w.exhausted = w.done > w.allowed || c.Count(kube.Pod) > w.mostPods
	}
	return !c.halted()
}

// size adds up the nodes, the pods of the start, and those that workloads want now.
func (c *Cluster) size() int {
	size := c.work.pods + c.Count(kube.Node)*(1+c.Count(kube.DaemonSet))
	for w := range workload.All(c) {
		if job, is := w.Object.(*batchv1.Job); is {
			size += int(ptr.Deref(job.Spec.Completions, 0))
		}
		size += int(w.Replicas)
	}
	return size
}
