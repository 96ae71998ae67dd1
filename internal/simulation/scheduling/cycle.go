// Package scheduling is a scheduler's cycle and its queue. It only decides, and has two drivers: the
// simulation, which acts at once, and `berth run`, which acts through an API server and backs off.
package scheduling

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"

	"github.com/berth/berth/internal/base/fact"
	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/internal/engine"
)

// Cycle decides what becomes of one pod after another.
type Cycle struct {
	*cluster.View
	// WordRefusals asks for kube-scheduler's message, which takes a look at every node.
	WordRefusals bool
	// Cautious leaves a pod undecided if something that was not judged could overturn the verdict.
	Cautious bool
}

// Attempt is what a cycle has decided. If Node is set, the pod is to be bound there, and nothing else applies.
type Attempt struct {
	engine.Decision
	// Undecided says why a cautious cycle neither places nor refuses the pod.
	Undecided *fact.Unjudged
	// Message is empty for a pod that waits for its resource claims. Failed says that it tells of an error.
	Message string
	Failed  bool
	// Deallocate is a resource claim whose devices are to be given up, so that the pod may get others.
	Deallocate *resourcev1.ResourceClaim
	// Hints are what the pod is to be parked with.
	Hints []engine.QueueingHint

	// Nominated is the node that the pod is to be nominated for, if any, and Victims must leave that.
	Nominated string
	Victims   []*corev1.Pod
	// Outranked are to lose their nomination for that node, as the room may be gone, and to be tried again.
	Outranked []*corev1.Pod
}

// Reason is that of the condition which a refused pod gets.
func (a *Attempt) Reason() string {
	if a.Failed {
		return corev1.PodReasonSchedulerError
	}
	return corev1.PodReasonUnschedulable
}

// Attempt tries to place a pod, and else to make room for it. It changes nothing.
func (c Cycle) Attempt(pod *corev1.Pod) Attempt {
	e := c.Engine()
	defer c.TimeEngine()()
	judged := c.Judgeable(pod)
	a := Attempt{Decision: e.Place(judged)}
	if c.Cautious {
		for _, u := range c.NotJudged(pod) {
			// No pod is evicted for one that might be refused after all.
			if u.MayRefuse || u.Overturns(a.Node != "") {
				return Attempt{Undecided: &u, Hints: engine.Hints(pod, a.Refused)}
			}
		}
	}
	if a.Node != "" {
		return a
	}

	if e.AwaitsClaims(judged) {
		a.Refused = []string{engine.DynamicResources} // whatever else has refused it first
	}
	a.Hints = engine.Hints(pod, a.Refused)
	var refusal engine.Refusal
	if c.WordRefusals {
		refusal = e.Refusal(judged)
	} else {
		refusal.Preemption = e.Preempt(judged)
	}
	a.Message, a.Failed, a.Deallocate = refusal.Message, refusal.Failed, e.Stranding(judged)
	if preemption := refusal.Preemption; preemption != nil {
		a.Nominated, a.Victims = preemption.Node, preemption.Victims
		a.Outranked = slices.DeleteFunc(e.NominatedFor(a.Nominated), func(other *corev1.Pod) bool {
			return corev1helpers.PodPriority(other) >= corev1helpers.PodPriority(pod)
		})
	} else if e.AwaitsVictims(judged) {
		a.Nominated = pod.Status.NominatedNodeName
	}
	return a
}
