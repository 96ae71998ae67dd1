package check

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/base/words"
	"github.com/berth/berth/internal/cluster/wellknown"
	"github.com/berth/berth/internal/engine"
	"github.com/berth/berth/internal/question/why"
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
	c.explainer.TryRoom(obj, func(room why.Room) {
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
	room := why.Room{Wanted: len(pods)}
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

func (c *checker) reportStuck(s *subject, room why.Room) {
	answer := room.Why
	if answer.Status != why.Unschedulable || answer.Preemption != nil || c.awaitsOtherManifest(s, room.Stuck) {
		return
	}
	fix := firstFix(answer)
	if room.Placed > 0 {
		c.report(tooFewPlaces, s.Object, "spec.replicas", fmt.Sprintf("Only %d of its %s %s, and the next stays Pending: %s.",
			room.Placed, words.Count(room.Wanted, "pod"), words.Agree(room.Placed, "fits", "fit"), answer.Cause), fix)
		return
	}
	severity, message := Warning, "It fits no node: "+answer.Cause+"."
	switch {
	case c.explainer.Autoscales():
		message += " An autoscaler may add one."
	case len(answer.NotJudged) == 0 && !c.mayPass(room.Stuck) && !c.explainer.Runs(s.top):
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

func firstFix(answer *why.Answer) string {
	if len(answer.Fixes) == 0 {
		return "See berth why."
	}
	return words.Capital(answer.Fixes[0].Summary) + "."
}
