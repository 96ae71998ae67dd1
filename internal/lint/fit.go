package lint

import (
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth/berth/internal/engine"
	"github.com/berth/berth/internal/explain"
	"github.com/berth/berth/internal/kube"
	"github.com/berth/berth/internal/wellknown"
	"github.com/berth/berth/internal/words"
	"github.com/berth/berth/internal/workload"
)

// checkFit places a manifest's replicas, or looks at the pods that a cluster's workload has.
func (c *checker) checkFit(s *subject) {
	if s.refused || !c.engine.Serves(s.pod) {
		return
	}
	pods := slices.DeleteFunc(slices.Clone(c.owners.Pods(s.top)), func(pod *corev1.Pod) bool { return !kube.Active(pod) })
	if c.Manifests == nil && len(pods) > 0 {
		c.checkPods(s, pods)
		return
	}
	if s.replicas == 0 && !s.agent || s.pod == s.Object || s.top.Kind == "Job" && c.Manifests == nil {
		return
	}
	if c.hasNodesToSpare(s) {
		return
	}
	obj := s.Object
	if _, isPod := obj.(*corev1.Pod); isPod {
		obj = s.pod
	}
	c.explainer.TryRoom(obj, func(room explain.Room) {
		if room.Stuck != nil {
			c.reportStuck(s, room)
		} else {
			c.checkRollout(s)
		}
	})
}

// hasNodesToSpare is a shortcut. If one replica can take only its own node from the others, and more nodes are open than
// there are replicas, then all fit, and so does one more for a rollout.
func (c *checker) hasNodesToSpare(s *subject) bool {
	reachesOtherNodes := s.isStateful() || s.agent ||
		kube.HasEphemeralClaim(s.spec) ||
		slices.ContainsFunc(s.spec.TopologySpreadConstraints, func(c corev1.TopologySpreadConstraint) bool { return c.WhenUnsatisfiable == corev1.DoNotSchedule }) ||
		slices.ContainsFunc(podTermsOf(s), func(term podTerm) bool {
			return term.required && (!term.anti || term.TopologyKey != corev1.LabelHostname || c.fleet.sharesHostNames)
		})
	return !reachesOtherNodes && len(c.Profiles) == 0 && len(c.engine.Feasible(s.pod)) > s.replicas
}

func (c *checker) checkPods(s *subject, pods []*corev1.Pod) {
	room := explain.Room{Wanted: len(pods)}
	for _, pod := range pods {
		if pod.Spec.NodeName != "" {
			room.Placed++
		} else if room.Stuck == nil && !kube.Gated(pod) && c.engine.Place(pod).Node == "" {
			room.Stuck = pod
		}
	}
	if room.Stuck == nil {
		if !c.checkStranded(s, pods) && room.Placed >= s.replicas {
			c.checkRollout(s)
		}
		return
	}
	if room.Placed < s.replicas || !c.checkRollout(s) {
		room.Why = c.explainer.Pod(room.Stuck)
		c.reportStuck(s, room)
	}
}

func (c *checker) reportStuck(s *subject, room explain.Room) {
	why := room.Why
	if why.Status != explain.Unschedulable || why.Preemption != nil || c.awaitsOtherManifest(s, room.Stuck) {
		return
	}
	fix := firstFix(why)
	if room.Placed > 0 {
		c.report(tooFewPlaces, s.Object, "spec.replicas", fmt.Sprintf("Only %d of its %s %s, and the next stays Pending: %s.",
			room.Placed, words.Count(room.Wanted, "pod"), words.Agree(room.Placed, "fits", "fit"), why.Cause), fix)
		return
	}
	severity, message := Warning, "It fits no node: "+why.Cause+"."
	switch {
	case c.explainer.Autoscales():
		message += " An autoscaler may add one."
	case len(why.NotJudged) == 0 && !c.mayPass(room.Stuck) && !c.explainer.Runs(s.top):
		severity = Error
	}
	c.reportAs(severity, fitsNowhere, s.Object, s.path, message, fix)
}

// awaitsOtherManifest reports whether the pod's affinity is for another of the manifests, which are each judged alone.
func (c *checker) awaitsOtherManifest(s *subject, pod *corev1.Pod) bool {
	return c.Manifests != nil && slices.Contains(c.engine.Place(pod).Refused, engine.InterPodAffinity) &&
		slices.ContainsFunc(podTermsOf(s), func(term podTerm) bool {
			return term.required && !term.anti && slices.ContainsFunc(c.subjects, func(other *subject) bool {
				return other != s && other.spec.NodeName == "" && selectsLabels(term.LabelSelector, other.labels)
			})
		})
}

// mayPass reports whether some node refuses the pod only for what can change without anyone touching its manifest or the pools.
func (c *checker) mayPass(pod *corev1.Pod) bool {
	lasting := func(blocker engine.Blocker) bool {
		switch b := blocker.(type) {
		case engine.Untolerated:
			return !wellknown.AboutTaint(b.Key).Transient()
		case engine.Shortage:
			return b.Needed > b.Allocatable
		case engine.NoTopologyLabel, engine.VolumeOutOfReach, engine.WrongZone:
			return true
		}
		return blocker.Rule() == engine.NodeAffinity || blocker.Rule() == engine.NodeName
	}
	return slices.ContainsFunc(c.engine.Explain(pod).Nodes, func(n engine.NodeVerdict) bool { return !slices.ContainsFunc(n.Blockers, lasting) })
}

// checkRollout asks for one pod of the next revision while all the replicas stand in the engine.
func (c *checker) checkRollout(s *subject) (deadlocks bool) {
	deployment, _ := s.Object.(*appsv1.Deployment)
	if deployment == nil || deployment.Spec.Strategy.RollingUpdate == nil {
		return false
	}
	if surge, unavailable := workload.RollingLimits(deployment); unavailable > 0 || surge == 0 {
		return false
	}
	next := deployment.DeepCopy()
	metav1.SetMetaDataAnnotation(&next.Spec.Template.ObjectMeta, "revision", "next")
	w, _ := workload.Of(next)
	pod, _ := w.Sample()
	if c.admission.Admit(pod) != nil || c.engine.Place(pod).Node != "" {
		return false
	}
	own := func(other *corev1.Pod) bool {
		return other.Namespace == pod.Namespace && selectsLabels(w.Selector, other.Labels)
	}
	for _, n := range c.engine.Explain(pod).Nodes {
		held := ""
		for _, blocker := range n.Blockers {
			switch b := blocker.(type) {
			case engine.Repelled:
				held = pick(own(b.Other), "its anti-affinity by "+b.Term.TopologyKey+" leaves the new pod no place beside the old ones")
			case engine.PortTaken:
				held = pick(own(b.Holder), fmt.Sprintf("the old pods hold host port %d on every node that the new one could use", b.Port))
			case engine.ClaimInUse:
				held = pick(own(b.Holder), "the old pod holds the ReadWriteOncePod claim "+b.Name)
			default:
				held = ""
			}
			if held == "" {
				break
			}
		}
		if held != "" {
			c.report(rolloutDeadlock, s.Object, "spec.strategy",
				fmt.Sprintf("A rollout waits for ever: %s, and with maxUnavailable %s of %s none may go first.", held,
					deployment.Spec.Strategy.RollingUpdate.MaxUnavailable, words.Count(s.replicas, "replica")),
				"Set spec.strategy.rollingUpdate.maxUnavailable: 1.")
			return true
		}
	}
	return false
}

func pick(wanted bool, text string) string {
	if wanted {
		return text
	}
	return ""
}

// checkStranded places a workload's running pods again, each without itself. The first stands for those whose
// nodes are still open to them, unless each has volumes of its own.
func (c *checker) checkStranded(s *subject, pods []*corev1.Pod) bool {
	if s.agent || s.top.Kind == "Job" || s.top.Kind == "CronJob" || s.top.Kind != "Pod" && s.spec.NodeName != "" && s.pod != s.Object {
		return false
	}
	for i, pod := range pods {
		node := c.engine.Node(pod.Spec.NodeName)
		if node == nil || i > 0 && s.top.Kind != "StatefulSet" && engine.Passes(pod.Spec.Tolerations, node) && engine.Selects(&pod.Spec, node) {
			continue
		}
		if why := c.replacementOf(pod); why != nil && why.Status == explain.Unschedulable && why.Preemption == nil {
			c.report(stranded, s.Object, s.path, fmt.Sprintf("%s runs on %s, but could not be placed again: %s.", pod.Name, node.Name, why.Cause), firstFix(why))
			return true
		}
	}
	return false
}

// replacementOf explains why a pod's replacement would not fit, or returns nil if it would.
func (c *checker) replacementOf(pod *corev1.Pod) *explain.Answer {
	defer c.engine.Rollback(c.engine.Checkpoint())
	c.engine.Remove(pod)
	replacement := *pod
	replacement.Spec.NodeName, replacement.Status = "", corev1.PodStatus{}
	if c.engine.Place(&replacement).Node != "" {
		return nil
	}
	return c.explainer.Pod(&replacement)
}

func firstFix(why *explain.Answer) string {
	if len(why.Fixes) == 0 {
		return "See berth why."
	}
	return words.Capital(why.Fixes[0].Summary) + "."
}
