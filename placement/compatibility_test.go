package placement_test

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/berth/berth/placement"
)

// This is the API of commit 4418412, which must go on compiling.
var (
	_ func(...runtime.Object) *placement.Cluster                  = placement.NewCluster
	_ func(*corev1.Pod, *corev1.Node) (time.Duration, bool)       = placement.EvictedAfter
	_ func(*placement.Cluster, runtime.Object)                    = (*placement.Cluster).Set
	_ func(*placement.Cluster, runtime.Object)                    = (*placement.Cluster).Remove
	_ func(*placement.Cluster, func())                            = (*placement.Cluster).Try
	_ func(*placement.Cluster, *corev1.Pod) (string, bool)        = (*placement.Cluster).Fit
	_ func(*placement.Cluster, *corev1.Pod) (string, bool)        = (*placement.Cluster).Place
	_ func(*placement.Cluster, *corev1.Pod) placement.Explanation = (*placement.Cluster).Explain

	_ = placement.Blocker(struct{ Rule, Detail string }{})
	_ = placement.Preemption(struct {
		Node    string
		Victims []*corev1.Pod
	}{})
	_ = placement.NodeFit(struct {
		Name     string
		Blockers []placement.Blocker
		Score    int64
	}{})
	_ = placement.Explanation(struct {
		Node                    string
		Nodes                   []placement.NodeFit
		Cause, SchedulerMessage string
		Preemption              *placement.Preemption
		NotJudged               []string
	}{})
)
