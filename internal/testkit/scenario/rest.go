//go:build reference

package scenario

import (
	"context"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"

	"github.com/berth/berth/internal/base/kube"
)

// progressDeadline is that of every Deployment.
const progressDeadline = 15 * time.Second

func (r *run) touch(step string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.lastChange, r.lastStep = time.Now(), step
}

// awaitRest waits until no pod or node has changed for longer than any timer that may be running.
func (r *run) awaitRest(ctx context.Context) {
	for time.Sleep(time.Second); ctx.Err() == nil && !r.atRest(); {
		time.Sleep(time.Second / 2)
	}
}

func (r *run) atRest() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	const slack = 3 * time.Second
	return time.Since(r.lastChange) > r.longestTimer()+slack
}

func (r *run) longestTimer() time.Duration {
	if r.lastStep == "" {
		return StartTime
	}
	longest := 7 * time.Second // a toleration, or kubectl's pause between evictions
	runs := func(timer time.Duration, may bool) {
		if may {
			longest = max(longest, timer)
		}
	}
	runs(progressDeadline+time.Second, strings.Contains(r.lastStep, "status") || len(r.files) > 0)
	runs(3*progressDeadline, strings.Contains(r.lastStep, "--timeout")) // a drain takes that long for each node
	runs(20*time.Second, len(objects[*corev1.ResourceQuota](r)) > 0)    // a refused pod is tried again ever more slowly
	for _, set := range objects[*appsv1.ReplicaSet](r) {
		for _, refused := range set.Status.Conditions { // each wait is as long as all before it
			runs(min(r.lastChange.Sub(refused.LastTransitionTime.Time), 2*time.Minute), true)
		}
	}
	for _, losses := range r.jobLosses {
		runs(10*time.Second<<min(losses-1, 3), true)
	}
	for _, node := range objects[*corev1.Node](r) {
		runs(NodeGrace+time.Second, r.Silent(node.Name) || !kube.NodeReady(node))
	}
	pods := objects[*corev1.Pod](r)
	for _, pod := range pods {
		runs(85*time.Second, pod.Spec.NodeName != "" && !r.liveNodes[pod.Spec.NodeName]) // the collector of orphaned pods
		runs(85*time.Second, pod.DeletionTimestamp != nil && r.Silent(pod.Spec.NodeName) && r.outOfService(pod.Spec.NodeName))
		runs(95*time.Second, pod.DeletionTimestamp != nil && strings.HasPrefix(r.lastStep, "replace"))    // its drain skips such a pod in the end
		runs(150*time.Second, pod.DeletionTimestamp != nil && len(objects[*corev1.ResourceQuota](r)) > 0) // it counts for two grace periods, in which others back off
	}
	for _, attachment := range objects[*storagev1.VolumeAttachment](r) {
		used := slices.ContainsFunc(pods, func(pod *corev1.Pod) bool {
			return pod.Spec.NodeName == attachment.Spec.NodeName && kube.MountsClaim(pod)
		})
		awaited := slices.ContainsFunc(pods, func(pod *corev1.Pod) bool {
			return kube.Placed(pod) && kube.MountsClaim(pod) && pod.Status.Phase == corev1.PodPending && r.alive(pod.Spec.NodeName)
		})
		runs(6*time.Minute+4*StartTime, !r.alive(attachment.Spec.NodeName) && !used && awaited) // a forced detach
	}
	return longest
}

func (r *run) outOfService(name string) bool {
	nodes, err := r.nodesNamed([]string{name}, "")
	return err == nil && slices.ContainsFunc(nodes[0].Spec.Taints, func(t corev1.Taint) bool { return t.Key == corev1.TaintNodeOutOfService })
}
