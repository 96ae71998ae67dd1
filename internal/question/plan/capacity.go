package plan

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/berth/berth/internal/advice/diagnose"
	"github.com/berth/berth/internal/advice/harm"
	"github.com/berth/berth/internal/base/fact"
	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/base/progress"
	"github.com/berth/berth/internal/base/words"
	"github.com/berth/berth/internal/cluster/workload"
	"github.com/berth/berth/internal/engine"
	"github.com/berth/berth/internal/simulation"
	"github.com/berth/berth/internal/simulation/controllers"
	"github.com/berth/berth/internal/simulation/fleet"
	"github.com/berth/berth/internal/simulation/steps"
)

// Capacity is how many more replicas of a workload fit, without preempting anything.
type Capacity struct {
	Workload string `json:"workload"`
	More     int    `json:"more"`
	// Limits has what runs out, that which stops most nodes first. It is empty if the count was stopped at its own limit.
	Limits []Limit `json:"limits"`
	// Reason is why the next pod is not placed.
	Reason  string `json:"reason"`
	Summary string `json:"summary"`

	key     kube.Key
	verdict harm.Verdict
	// autoscaled says that a node would come for the next replica, and preempts that it could take others' room.
	autoscaled, preempts bool
}

// Limit is something that runs out, and on how many of the nodes that are open to the pod.
type Limit struct {
	What  string `json:"what"`
	Nodes int    `json:"nodes"`
}

func capacityOf(ctx context.Context, sim *simulation.Cluster, key kube.Key, notes *fact.Notes) (*Capacity, error) {
	obj, err := steps.LookUp(sim, key)
	if err != nil {
		return nil, err
	}
	next, err := podMaker(sim, obj)
	if err != nil {
		return nil, err
	}
	c := &Capacity{Workload: kube.KeyOf(obj).Path(), Limits: []Limit{}, key: key}
	sim.Try(func() { c.fill(ctx, sim, next, notes) })
	more := fmt.Sprintf("%d more %s of %s %s", c.More, words.Agree(c.More, "replica", "replicas"), c.Workload, words.Agree(c.More, "fits", "fit"))
	if c.More == 0 {
		more = "No more replicas of " + c.Workload + " fit"
	}
	switch {
	case c.More == workload.MaxReplicas:
		c.Summary = "At least " + more + ", as many pods as Kubernetes supports in a cluster."
	case len(c.Limits) == 0:
		c.Summary = more + "."
	default:
		c.Summary = more + ". What runs out first: " + c.Limits[0].What + "."
	}
	if c.autoscaled {
		c.Summary += " That is on the nodes that are there: an autoscaler would add more, as a step that scales it shows."
	}
	if c.preempts {
		c.Summary += " More would run by preempting others."
	}
	return c, nil
}

// podMaker returns what makes a workload's further pods, admitted, with the claims that they need.
func podMaker(sim *simulation.Cluster, obj kube.Object) (func(n int) (*corev1.Pod, error), error) {
	w, isWorkload := workload.OfAny(obj)
	var model *corev1.Pod
	switch o := obj.(type) {
	case *corev1.Pod:
		model = o
	case *appsv1.DaemonSet:
		return nil, fmt.Errorf("%s has one pod on each node, not replicas", w.TypeAndName())
	case *appsv1.StatefulSet:
		return func(n int) (*corev1.Pod, error) { return nextMember(sim, o, n) }, nil
	default:
		if !isWorkload {
			return nil, fmt.Errorf("--capacity takes a workload or a pod, not %s", kube.KeyOf(obj).TypeAndName())
		}
		model, _ = w.Sample()
		// Rules about a pod's own revision must count the replicas that are there.
		for _, set := range controllers.Controlled[*appsv1.ReplicaSet](sim, obj) {
			if deployment, is := obj.(*appsv1.Deployment); is && controllers.SameTemplate(deployment, set) {
				owner, _ := workload.Of(set)
				model, _ = owner.Sample()
			}
		}
		if err := sim.Admit(model); err != nil {
			return nil, err
		}
	}
	return func(n int) (*corev1.Pod, error) {
		pod := workload.Replacement(model)
		pod.Name = pod.GenerateName + "more-" + strconv.Itoa(n)
		return pod, nil
	}, nil
}

func nextMember(sim *simulation.Cluster, set *appsv1.StatefulSet, n int) (*corev1.Pod, error) {
	pod, claims := workload.StatefulPod(set, workload.FirstOrdinal(set)+int(workload.Replicas(set))+n)
	for _, claim := range claims {
		if sim.Get(kube.KeyOf(claim)) == nil {
			if err := sim.Create(claim); err != nil {
				return nil, err
			}
		}
	}
	return pod, sim.Admit(pod)
}

func (c *Capacity) fill(ctx context.Context, sim *simulation.Cluster, next func(n int) (*corev1.Pod, error), notes *fact.Notes) {
	c.verdict = harm.Harmful
	for ; c.More < workload.MaxReplicas && progress.Report(ctx, "replicas placed", c.More, 0) == nil; c.More++ {
		pod, err := next(c.More)
		var policy *corev1.PreemptionPolicy
		if err == nil {
			policy = pod.Spec.PreemptionPolicy
			// Its owner would take it for one too many.
			pod.Spec.PreemptionPolicy, pod.Spec.SchedulingGates = new(corev1.PreemptNever), nil
			if owner, owned := kube.ControllerOf(pod); owned {
				sim.Hold(owner)
			}
			err = sim.Add(pod)
		}
		if err != nil {
			c.Reason, c.Limits = err.Error(), []Limit{{What: "the namespace's quota"}}
			return
		}
		sim.Settle()
		pod = sim.Get(kube.KeyOf(pod)).(*corev1.Pod)
		fits := pod.Spec.NodeName != ""
		if c.More == 0 || !fits {
			c.judge(sim.NotJudged(pod), fits, notes)
		}
		if !fits {
			c.Reason, c.Limits = (&harm.Reasons{View: sim.View}).For(pod).Message, limitsOf(sim.Engine().Explain(sim.Judgeable(pod)))
			own := *sim.Judgeable(pod)
			own.Spec.PreemptionPolicy = policy
			c.preempts = diagnose.Pod(sim.View, diagnose.Subject{Pod: &own}).Preempts()
			c.autoscaled = slices.ContainsFunc(simulation.Outlooks(sim.View, sim.Now(), pod)[kube.KeyOf(pod)], func(o fleet.Outlook) bool { return o.Coming != nil })
			return
		}
	}
}

// judge notes what was left out for a replica. The first one decides whether any more fit.
func (c *Capacity) judge(unjudged []fact.Unjudged, fits bool, notes *fact.Notes) {
	notes.NotJudged(c.key, unjudged)
	switch {
	case c.More > 0:
	case slices.ContainsFunc(unjudged, func(u fact.Unjudged) bool { return u.Overturns(fits) }):
		c.verdict = harm.Unknown
	case fits:
		c.verdict = harm.Harmless
	}
}

// limitsOf counts what stops the nodes that only their pods keep this one off.
func limitsOf(verdict *engine.Verdict) []Limit {
	nodes := map[string]int{}
	for _, node := range verdict.Nodes {
		var used []string
		for _, blocker := range node.Blockers {
			used = append(used, usedUp(blocker))
		}
		if slices.Sort(used); !slices.Contains(used, "") {
			for _, what := range slices.Compact(used) {
				nodes[what]++
			}
		}
	}
	limits := []Limit{}
	for _, what := range slices.Sorted(maps.Keys(nodes)) {
		limits = append(limits, Limit{what, nodes[what]})
	}
	slices.SortStableFunc(limits, func(a, b Limit) int {
		isDevice := func(l Limit) int { return map[bool]int{true: 1}[kube.Device(corev1.ResourceName(l.What))] } // the scarcer of two
		return cmp.Or(cmp.Compare(b.Nodes, a.Nodes), cmp.Compare(isDevice(b), isDevice(a)))
	})
	return limits
}

// usedUp names what a blocker says is used up, or is empty if the node never was open to the pod.
func usedUp(blocker engine.Blocker) string {
	switch b := blocker.(type) {
	case engine.Shortage:
		if b.Allocatable < b.Needed {
			return ""
		}
		if b.Resource == corev1.ResourcePods {
			return "the nodes' limit on pods"
		}
		return string(b.Resource)
	case engine.PortTaken:
		return "host port " + strconv.Itoa(int(b.Port))
	case engine.Repelled:
		return "places that pod anti-affinity allows (" + b.Term.TopologyKey + ")"
	case engine.TooSkewed:
		return "the skew that the spread over " + b.Constraint.TopologyKey + " allows"
	case engine.DeviceShortage:
		if b.Nearness() >= (engine.DeviceShortage{Fault: engine.DeviceInUse}).Nearness() {
			return words.Joined(" of class ", "devices", b.Class)
		}
	case engine.AttachLimit:
		return "volume attachments"
	case engine.NoVolume:
		return "volumes"
	case engine.ClaimInUse, engine.DiskInUse:
		return "a volume that only one pod can use"
	}
	return ""
}
