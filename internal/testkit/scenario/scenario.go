// Package scenario generates small clusters and runbooks, and records what real Kubernetes makes of them, for plans to
// be held against.
//
// Each scenario has a namespace, nodes and zones of its own, so many share one control plane. Its workloads have the
// [Names], with which the names of all their objects begin.
package scenario

import (
	"compress/gzip"
	"encoding/json"
	"errors"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth/berth/internal/base/kube"
)

// The timers of a recording. They are short, yet far enough from each other, and from kubectl's 5s between evictions, that
// round trips seldom change what comes first.
const (
	StartTime = 4 * time.Second
	StopTime  = 1600 * time.Millisecond
	NodeGrace = 10 * time.Second
)

// Names are those that workloads may have. They occur in no other word.
var Names = []string{"alder", "birch", "cedar", "hazel", "maple"}

// WorkloadOf returns the name of the workload that an object belongs to, by its name, which may be a path.
func WorkloadOf(name string) string {
	workload, _, _ := strings.Cut(name[strings.LastIndex(name, "/")+1:], "-")
	return workload
}

// Recording is a cluster, a runbook, and what came of it.
type Recording struct {
	Seed      uint64
	Namespace string
	// Cluster is a List of all objects at the time Now, just before the first step.
	Cluster json.RawMessage
	Now     time.Time
	Steps   []string
	// Files has the manifests that the steps name.
	Files map[string]string

	// Endings has how each step ended, up to the first that did not return.
	Endings   []Ending
	Workloads map[string]*Fate
}

// Ending is how a step ended.
type Ending string

// The endings. A step is blocked if kubectl still waits when nothing else happens any more.
const (
	Returned Ending = "returned"
	Failed   Ending = "failed"
	Blocked  Ending = "blocked"
)

// Fate is what became of a workload.
type Fate struct {
	Kind          string
	Before, After State
	LowestReady   int
	// Left has, in order of the alphabet, a [Departure] for each pod of the start that was told to stop.
	Left []string
	// Loops says that its pods were thrown out without end.
	Loops bool
}

// State is a workload at one moment. A pod is ready while it is Ready, not told to stop, and on a node that is alive.
type State struct {
	Wanted, Ready, Pending int
	// Rolling says that a rollout is under way, and Failed that a Job has failed or is sure to.
	Rolling, Failed bool
}

// How a pod may leave.
const (
	ByTaint      = "taint"
	ByEviction   = "eviction"
	ByPreemption = "preemption"
	ByNodeLoss   = "node-loss"
	ByDeletion   = "deletion"
)

// Departure says which pod leaves, and how. Only a StatefulSet's pods differ in more than their random names. A daemon's
// own controller races with the others to delete it.
func Departure(kind, pod, how string) string {
	switch {
	case kind == "StatefulSet":
		return pod + " by " + how
	case kind == "DaemonSet" && (how == ByTaint || how == ByNodeLoss):
		return ByDeletion
	}
	return how
}

// Harmful reports whether an operator would have been paged, going only by what was seen on the real cluster.
func (r *Recording) Harmful() bool {
	returning, preempted := r.leavingAtFirst()
	for name, f := range r.Workloads {
		before, after := f.Before, f.After
		serves := f.Kind != "Job" && f.Kind != "CronJob" && f.Kind != "DaemonSet"
		lostForGood := f.Kind == "Pod" && slices.ContainsFunc(f.Left, func(how string) bool { return how != ByDeletion })
		if lostForGood || serves && f.LowestReady == 0 && min(before.Ready, after.Wanted) > 0 || after.Wanted-after.Ready > max(0, before.Wanted-before.Ready) ||
			after.Pending > before.Pending+returning[name] && !before.Rolling || after.Rolling && !before.Rolling || after.Failed && !before.Failed || f.Loops && !preempted[name] {
			return true
		}
	}
	return r.Endings[len(r.Endings)-1] != Returned
}

// leavingAtFirst tells what was under way whatever the steps are: the StatefulSets' pods that were stopping, and so come back,
// Pending or not; and the workloads that were losing a pod to preemption before it had started, as in a loop.
func (r *Recording) leavingAtFirst() (returning map[string]int, preempted map[string]bool) {
	var list struct{ Items []json.RawMessage }
	_ = json.Unmarshal(r.Cluster, &list) // the recorder wrote it
	returning, preempted = map[string]int{}, map[string]bool{}
	for _, item := range list.Items {
		var pod corev1.Pod
		if json.Unmarshal(item, &pod) != nil || pod.Kind != "Pod" || pod.DeletionTimestamp == nil {
			continue
		}
		owner, _ := kube.ControllerOf(&pod)
		if ready := kube.Condition(&pod, corev1.PodReady); owner.Kind == kube.StatefulSet && ready != nil && ready.Status == corev1.ConditionTrue {
			returning[WorkloadOf(pod.Name)]++
		}
		if c := kube.Condition(&pod, corev1.DisruptionTarget); c != nil && c.Reason == corev1.PodReasonPreemptionByScheduler && pod.Status.Phase == corev1.PodPending {
			preempted[WorkloadOf(pod.Name)] = true
		}
	}
	return returning, preempted
}

// Read returns the recordings of a file that [Write] wrote.
func Read(path string) (recordings []*Recording, err error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	text, err := gzip.NewReader(file)
	if err != nil {
		return nil, err
	}
	err = json.NewDecoder(text).Decode(&recordings)
	return recordings, err
}

// Write saves recordings as compressed JSON.
func Write(w io.Writer, recordings []*Recording) error {
	text, _ := gzip.NewWriterLevel(w, gzip.BestCompression) // that level exists
	return errors.Join(json.NewEncoder(text).Encode(recordings), text.Close())
}
