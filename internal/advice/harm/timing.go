package harm

import (
	"math"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/simulation"
)

// Timing is what a judgement assumes of how long things take.
type Timing struct {
	// ReadyAfter is how long a pod takes from being placed to being Ready, unless its probes wait longer.
	ReadyAfter time.Duration
	// StopAfter is how long a pod takes to exit. Nil means its whole grace period.
	StopAfter *time.Duration
	// JobDuration is how long a Job's pod runs. Zero means that it outlasts the steps.
	JobDuration time.Duration
	// NodeGracePeriod is how long a node may be silent. Zero means Kubernetes' default.
	NodeGracePeriod time.Duration
}

// DefaultReadyAfter is for whoever is not told another.
const DefaultReadyAfter = 10 * time.Second

// Simulation returns the options of a copy of the cluster on which steps can be judged.
func (t Timing) Simulation() simulation.Options {
	return simulation.Options{
		StartsIn:    func(pod *corev1.Pod) time.Duration { return max(t.ReadyAfter, ProbeDelay(pod)) },
		StopsWithin: ptr.Deref(t.StopAfter, math.MaxInt64), JobsRunFor: t.JobDuration, NodeGracePeriod: t.NodeGracePeriod,
		PlaceForOtherSchedulers: true, Bounded: true, NeedsControlPlane: true,
	}
}

// ProbeDelay is the longest that a pod's probes wait before they first let it be Ready.
func ProbeDelay(pod *corev1.Pod) time.Duration {
	var longest int32
	for i := range pod.Spec.Containers {
		container := &pod.Spec.Containers[i]
		for _, probe := range [...]*corev1.Probe{container.StartupProbe, container.ReadinessProbe} {
			if probe != nil {
				longest = max(longest, probe.InitialDelaySeconds)
			}
		}
	}
	return kube.Seconds(longest)
}
