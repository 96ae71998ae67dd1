package simulation

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"

	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/cluster/store"
	"github.com/berth/berth/internal/engine"
	"github.com/berth/berth/internal/simulation/controllers"
	"github.com/berth/berth/internal/simulation/hope"
)

const schedulerSource = corev1.DefaultSchedulerName

// scheduler places pending pods one after another. Unlike kube-scheduler it takes no time, and does not back off.
type scheduler struct {
	controllers.Env
	cluster *Cluster
	queue   *schedulingQueue
}

func (c *Cluster) newScheduler(env controllers.Env) *scheduler {
	return &scheduler{env, c, newSchedulingQueue(env.Journal)}
}

func (s *scheduler) wants(pod *corev1.Pod) bool {
	return kube.Unplaced(pod) && !kube.Gated(pod) &&
		(s.cluster.options.PlaceForOtherSchedulers || s.cluster.engine.Serves(pod))
}

func (s *scheduler) admit(pod *corev1.Pod) {
	if s.wants(pod) {
		s.queue.activate(pod)
		s.Soon(controllers.Task{})
	}
}

func (s *scheduler) dropActive() { s.queue.dropActive() }

func (s *scheduler) Observe(change store.Change) {
	if change.Key.Kind == store.Pod {
		before, after := controllers.Versions[*corev1.Pod](change)
		if onlyConditionsDiffer(before, after) {
			return
		}
		if !s.wants(after) {
			s.queue.forget(change.Key)
		} else if !s.wants(before) || hope.AsksDifferently(before, after) {
			s.admit(after)
		}
	}
	if s.queue.notice(change) {
		s.Soon(controllers.Task{})
	}
}

func (s *scheduler) Reconcile(controllers.Task) {
	for key, more := s.queue.pop(s); more; key, more = s.queue.pop(s) {
		pod, _ := s.Get(key).(*corev1.Pod)
		if s.wants(pod) && s.schedule(pod) {
			s.Soon(controllers.Task{}) // after the controllers, so that budgets count the victims
			return
		}
	}
}

func (s *scheduler) schedule(pod *corev1.Pod) (preempted bool) {
	stop := s.cluster.timeEngine()
	decision := s.cluster.engine.Place(pod)
	var preemption *engine.Preemption
	if decision.Node == "" {
		preemption = s.cluster.engine.Preempt(pod)
	}
	stop()

	if decision.Node != "" {
		s.cluster.Bind(pod, decision)
		return false
	}
	s.queue.park(pod, decision.Refused)
	if s.cluster.options.WordRefusals {
		pod = s.refuse(pod)
	}
	if preemption != nil {
		s.preempt(pod, preemption)
		return true
	}
	if !s.cluster.engine.AwaitsVictims(pod) {
		s.nominate(pod, "")
	}
	return false
}

// Bind puts a pod on a node, and gives its claims the volumes that were decided on.
func (c *Cluster) Bind(pod *corev1.Pod, decision engine.Decision) {
	for _, choice := range decision.Volumes {
		c.bindClaim(choice.Claim, choice.Volume, c.engine.Node(decision.Node))
	}
	pod = kube.WithConditions(pod, c.now, corev1.PodCondition{Type: corev1.PodScheduled, Status: corev1.ConditionTrue})
	pod.Spec.NodeName, pod.Status.NominatedNodeName, pod.Status.Phase = decision.Node, "", corev1.PodPending
	pod.Status.StartTime = &metav1.Time{Time: c.now} // its kubelet takes it on at once
	c.Put(pod)
	c.Record(controllers.Event{
		Object: pod, Source: schedulerSource, Reason: kube.Scheduled,
		Message: kube.ScheduledMessage(pod, decision.Node),
	})
}

func (s *scheduler) refuse(pod *corev1.Pod) *corev1.Pod {
	message := s.cluster.engine.Message(pod)
	if c := kube.Condition(pod, corev1.PodScheduled); c != nil && c.Message == message {
		return pod
	}
	pod = kube.WithConditions(pod, s.Now(), corev1.PodCondition{
		Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Reason: corev1.PodReasonUnschedulable, Message: message,
	})
	s.Put(pod)
	s.Record(controllers.Event{Object: pod, Warning: true, Source: schedulerSource, Reason: kube.FailedScheduling, Message: message})
	return pod
}

func (s *scheduler) preempt(pod *corev1.Pod, preemption *engine.Preemption) {
	s.nominate(pod, preemption.Node)
	for _, victim := range preemption.Victims {
		if victim = s.Get(store.KeyOf(victim)).(*corev1.Pod); victim.DeletionTimestamp != nil || kube.Static(victim) {
			continue
		}
		s.Record(controllers.Event{
			Object: victim, Related: pod, Source: schedulerSource, Reason: kube.Preempted,
			Message: kube.PreemptedMessage(pod, preemption.Node),
		})
		controllers.Disrupt(s, victim, corev1.PodReasonPreemptionByScheduler, kube.VictimMessage(schedulerSource), nil)
	}
	// The room that lesser pods were promised there may be gone.
	for _, other := range store.Only[*corev1.Pod](s.Find(podsByNomination, store.Term{preemption.Node})) {
		if corev1helpers.PodPriority(other) < corev1helpers.PodPriority(pod) {
			s.nominate(other, "")
			s.admit(other)
		}
	}
}

func (s *scheduler) nominate(pod *corev1.Pod, node string) {
	if pod.Status.NominatedNodeName != node {
		pod = new(*pod)
		pod.Status.NominatedNodeName = node
		s.Put(pod)
	}
}

var podsByNomination = &store.Index{Kind: store.Pod, Terms: func(obj store.Object, terms []store.Term) []store.Term {
	if pod := obj.(*corev1.Pod); pod.Spec.NodeName == "" && pod.Status.NominatedNodeName != "" {
		terms = append(terms, store.Term{pod.Status.NominatedNodeName})
	}
	return terms
}}
