package simulation

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/cluster/store"
	"github.com/berth/berth/internal/engine"
	"github.com/berth/berth/internal/simulation/controllers"
	"github.com/berth/berth/internal/simulation/scheduling"
)

const schedulerSource = corev1.DefaultSchedulerName

// scheduler drives the scheduling cycle. Unlike kube-scheduler it takes no time, and does not back off.
type scheduler struct {
	controllers.Env
	cluster *Cluster
	cycle   scheduling.Cycle
	queue   *scheduling.Queue
	arrival Arrival
}

func (c *Cluster) newScheduler(env controllers.Env) *scheduler {
	return &scheduler{env, c, scheduling.Cycle{View: c.View, WordRefusals: c.options.WordRefusals}, scheduling.NewQueue(env.Journal), 0}
}

// Arrival is an order in which the new pods of one instant may reach the scheduler. Kubernetes places each as its
// controller happens to make it, so a higher priority need not come first.
type Arrival int

// OtherArrivals are as they were made, and the reverse. The usual order, the zero value, is by priority and name.
var OtherArrivals = []Arrival{+1, -1}

// SetArrival has new pods tried in an order, until the function that it returns is called.
func (c *Cluster) SetArrival(order Arrival) (stop func()) {
	c.scheduler.arrival = order
	return func() { c.scheduler.arrival = 0 }
}

func (s *scheduler) wants(pod *corev1.Pod) bool {
	return kube.Unplaced(pod) && !kube.Gated(pod) &&
		(s.cluster.options.PlaceForOtherSchedulers && s.cluster.SawScheduler(pod.Spec.SchedulerName) || s.cluster.Engine().Serves(pod))
}

func (s *scheduler) admit(pod *corev1.Pod) {
	if s.wants(pod) {
		s.activate(kube.KeyOf(pod))
		s.Soon(controllers.Task{})
	}
}

func (s *scheduler) activate(key kube.Key) {
	pod := s.Get(key).(*corev1.Pod)
	s.queue.Activate(pod, pod.CreationTimestamp.Time)
}

func (s *scheduler) Observe(change store.Change) {
	if change.Key.Kind == kube.Pod {
		before, after := store.Versions[*corev1.Pod](change)
		if onlyConditionsDiffer(before, after) {
			return
		}
		switch {
		case !s.wants(after):
			s.queue.Forget(change.Key)
		case before == nil && s.arrival != 0:
			s.queue.ActivateLate(after, int(s.arrival)*int(s.cluster.Revision()))
			s.Soon(controllers.Task{})
		case !s.wants(before) || engine.AsksDifferently(before, after):
			s.admit(after)
		}
	}
	if s.queue.Observe(change.Old, change.New) {
		s.Soon(controllers.Task{})
	}
}

func (s *scheduler) Reconcile(controllers.Task) {
	for {
		s.queue.Wake(s.activate)
		key, more := s.queue.Pop()
		if !more {
			return
		}
		if preempted := s.schedule(s.Get(key).(*corev1.Pod)); preempted || s.Interrupted() {
			s.Soon(controllers.Task{}) // after the controllers, so that budgets count the victims
			return
		}
	}
}

func (s *scheduler) schedule(pod *corev1.Pod) (preempted bool) {
	if s.cluster.LeavesUntried(pod) {
		s.queue.Park(kube.KeyOf(pod), nil)
		return false
	}
	attempt := s.cycle.Attempt(pod)
	if attempt.Node != "" {
		if s.cluster.options.LastOfTies && pod.Status.NominatedNodeName == "" {
			attempt.Decision = s.lastOfTies(s.cluster.Judgeable(pod))
		}
		s.cluster.Bind(pod, attempt.Decision)
		return false
	}
	s.queue.Park(kube.KeyOf(pod), attempt.Hints)
	if attempt.Message != "" {
		pod = s.refuse(pod, attempt.Message, attempt.Reason())
	}
	if attempt.Deallocate != nil {
		s.Put(kube.Deallocated(attempt.Deallocate))
	}
	s.nominate(pod, attempt.Nominated)
	for _, victim := range attempt.Victims {
		s.preempt(s.Get(kube.KeyOf(victim)).(*corev1.Pod), pod, attempt.Nominated)
	}
	for _, other := range attempt.Outranked {
		s.nominate(s.Get(kube.KeyOf(other)).(*corev1.Pod), "")
		s.admit(other)
	}
	return len(attempt.Victims) > 0
}

func (s *scheduler) lastOfTies(pod *corev1.Pod) engine.Decision {
	ties := s.cluster.Engine().Best(pod)
	return s.cluster.Engine().PlaceOn(pod, ties[len(ties)-1])
}

// Bind puts a pod on a node, and gives its claims the volumes and the devices that were decided on.
func (c *Cluster) Bind(pod *corev1.Pod, decision engine.Decision) {
	for _, choice := range engine.Reserved[engine.VolumeChoice](decision) {
		if choice.Volume == nil {
			c.doubtProvisioner(pod, choice.Claim)
		}
		c.bindClaim(choice.Claim, choice.Volume, c.Engine().Node(decision.Node))
	}
	pod = kube.WithConditions(pod, c.now, corev1.PodCondition{Type: corev1.PodScheduled, Status: corev1.ConditionTrue})
	for _, choice := range engine.Reserved[engine.DeviceChoice](decision) {
		claim := choice.Applied(choice.Claim)
		if choice.Unmade {
			c.identify(claim)
		}
		if c.Put(claim); choice.Mappings != nil {
			pod.Status.ExtendedResourceClaimStatus = &corev1.PodExtendedResourceClaimStatus{RequestMappings: choice.Mappings, ResourceClaimName: claim.Name}
		}
	}
	pod.Spec.NodeName, pod.Status.NominatedNodeName, pod.Status.Phase = decision.Node, "", corev1.PodPending
	pod.Status.StartTime = &metav1.Time{Time: c.now} // its kubelet takes it on at once
	c.Put(pod)
	c.Record(controllers.Event{
		Object: pod, Source: schedulerSource, Reason: kube.Scheduled,
		Message: kube.ScheduledMessage(pod, decision.Node),
	})
}

func (s *scheduler) refuse(pod *corev1.Pod, message, reason string) *corev1.Pod {
	if c := kube.Condition(pod, corev1.PodScheduled); c != nil && c.Message == message {
		return pod
	}
	pod = kube.WithConditions(pod, s.Now(), corev1.PodCondition{
		Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Reason: reason, Message: message,
	})
	s.Put(pod)
	s.Record(controllers.Event{Object: pod, Warning: true, Source: schedulerSource, Reason: kube.FailedScheduling, Message: message})
	return pod
}

func (s *scheduler) preempt(victim, pod *corev1.Pod, node string) {
	if victim.DeletionTimestamp == nil && !kube.Static(victim) {
		s.Record(controllers.Event{Object: victim, Related: pod, Source: schedulerSource, Reason: kube.Preempted, Message: kube.PreemptedMessage(pod, node)})
		controllers.Disrupt(s, victim, corev1.PodReasonPreemptionByScheduler, kube.VictimMessage(schedulerSource), nil)
	}
}

func (s *scheduler) nominate(pod *corev1.Pod, node string) {
	if pod.Status.NominatedNodeName != node {
		pod = new(*pod)
		pod.Status.NominatedNodeName = node
		s.Put(pod)
	}
}

// LeavesUntried is true of a pod that was Pending from the start, and whose claims were not seen: it may be so for them.
func (c *Cluster) LeavesUntried(pod *corev1.Pod) bool {
	claims := len(pod.Spec.ResourceClaims)
	return claims > 0 && len(c.Judgeable(pod).Spec.ResourceClaims) < claims && c.Origin.Get(kube.KeyOf(pod)) != nil
}
