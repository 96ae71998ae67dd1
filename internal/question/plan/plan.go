// Package plan plays steps such as a taint, a drain or a failure on a private
// copy of a cluster, on a virtual clock, and judges what comes of them.
//
// Invariants:
//   - It always ends: what would go on for ever is recognised and reported.
//   - The same cluster and steps give the same result, but for the real time in its stats.
//   - What would happen without the steps, too, is marked, and is no bad news.
package plan

import (
	"cmp"
	"errors"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/cluster/admission"
	"github.com/berth/berth/internal/cluster/inventory"
	"github.com/berth/berth/internal/cluster/workload"
	"github.com/berth/berth/internal/engine"
	"github.com/berth/berth/internal/simulation"
	"github.com/berth/berth/internal/simulation/controllers"
)

// Options are a plan's assumptions, and what it is asked beyond its steps.
type Options struct {
	Admission *admission.Chain
	Profiles  []engine.Profile
	// KubectlFlags go into suggested commands, so that they reach the cluster that was read.
	KubectlFlags []string

	// ReadyAfter is how long a pod takes from being placed to being Ready, unless its probes wait longer.
	ReadyAfter time.Duration
	// StopAfter is how long a pod takes to exit. Nil means its whole grace period.
	StopAfter *time.Duration
	// JobDuration is how long a Job's pod runs. Zero means that it outlasts the plan.
	JobDuration time.Duration
	// NodeGracePeriod is how long a node may be silent. Zero means Kubernetes' default.
	NodeGracePeriod time.Duration

	// Capacity asks how many more replicas of a workload fit, once the steps are done.
	Capacity *workload.Ref
	// TrackNodes asks for each node's history.
	TrackNodes bool
}

// planner holds what all the runs of one plan share.
type planner struct {
	*simulation.Cluster
	inventory *inventory.Inventory
	options   Options
	// volumesUnseen says that the rules about volumes are off, since they would refuse every pod that has one.
	volumesUnseen bool
}

// Run plays the steps and all that follows from them. With none, it places the pending pods.
// The error is that of a step that kubectl or the API server would refuse.
func Run(inv *inventory.Inventory, steps []Step, options Options) (result *Result, err error) {
	if !inv.Saw("Node") {
		return nil, errors.New("no nodes were seen, and a plan needs them: add them to the dump, or ask for the right to list them")
	}
	for w := range workload.All(inv) {
		if err := checkSize(w.Object); err != nil {
			return nil, err
		}
	}
	p := newPlanner(inv, options)
	if len(steps) == 0 && options.Capacity == nil {
		r := p.newRun(p.census())
		r.withoutSteps = true
		r.finish()
		return r.result(nil)
	}

	if !slices.ContainsFunc(steps, changesSomething) {
		// The question is what happens by itself, so only the pods that are Pending now are old news.
		r := p.newRun(p.census())
		before := &outcome{pending: r.leftPending(nil)}
		p.TaintEviction.Resume()
		if err := r.play(steps); err != nil {
			return nil, err
		}
		return r.result(before)
	}

	// What is due already happens before the first step does.
	opening := p.newRun(census{})
	p.TaintEviction.Resume()
	opening.settle()
	opening.stop()

	start := p.census()
	var control *outcome
	p.Try(func() {
		r := p.newRun(start)
		r.nodes, r.terse = nil, true
		r.finish()
		control = r.outcome(nil)
		control.events = r.events
	})
	var ways []way
	var harm Harm
	play := func() {
		r := p.newRun(start)
		r.continueFrom(opening)
		if err = r.play(steps); err == nil {
			if result, err = r.result(control); err == nil && result.BadNews && r.sweep == nil {
				ways, harm = r.saferWays(steps), r.judged.harm()
			}
		}
	}
	// Only a safer way needs the way back, which takes time and memory.
	if slices.ContainsFunc(steps, hasOtherWays) {
		p.Try(play)
	} else {
		play()
	}
	if err != nil {
		return nil, err
	}
	result.Safer = p.try(ways, steps, start, control, harm)
	result.Stats.PlaceSeconds = p.TimeInEngine().Seconds()
	return result, nil
}

func newPlanner(inv *inventory.Inventory, options Options) *planner {
	options.NodeGracePeriod = cmp.Or(options.NodeGracePeriod, controllers.DefaultNodeGracePeriod)
	stopsWithin := time.Duration(1<<63 - 1)
	if options.StopAfter != nil {
		stopsWithin = *options.StopAfter
	}
	blind := volumesUnseen(inv)
	if blind {
		options.Profiles = withoutVolumeRules(options.Profiles)
	}
	return &planner{inventory: inv, options: options, volumesUnseen: blind, Cluster: simulation.New(inv, simulation.Options{
		Admission: options.Admission, Profiles: options.Profiles, PlaceForOtherSchedulers: true,
		StartsIn:    func(pod *corev1.Pod) time.Duration { return max(options.ReadyAfter, probeDelay(pod)) },
		StopsWithin: stopsWithin, JobsRunFor: options.JobDuration, NodeGracePeriod: options.NodeGracePeriod,
	})}
}

func volumesUnseen(inv *inventory.Inventory) bool {
	if inv.Saw("PersistentVolumeClaim") {
		return !inv.Saw("PersistentVolume") &&
			slices.ContainsFunc(inv.PersistentVolumeClaims, func(claim *corev1.PersistentVolumeClaim) bool { return claim.Spec.VolumeName != "" })
	}
	return !inv.Saw("StorageClass") && !inv.Saw("PersistentVolume") || slices.ContainsFunc(inv.Pods, kube.MountsClaim)
}

func withoutVolumeRules(profiles []engine.Profile) []engine.Profile {
	if profiles = slices.Clone(profiles); len(profiles) == 0 {
		profiles = append(profiles, engine.DefaultProfile())
	}
	for i := range profiles {
		profiles[i].Filters = slices.DeleteFunc(slices.Clone(profiles[i].Filters), func(rule string) bool {
			return slices.Contains([]string{engine.VolumeBinding, engine.VolumeZone, engine.VolumeRestrictions, engine.NodeVolumeLimits}, rule)
		})
	}
	return profiles
}

func probeDelay(pod *corev1.Pod) time.Duration {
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
