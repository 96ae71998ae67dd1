package check

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth/berth/internal/advice/diagnose"
	"github.com/berth/berth/internal/advice/fix"
	"github.com/berth/berth/internal/advice/harm"
	"github.com/berth/berth/internal/base/fact"
	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/base/words"
	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/internal/cluster/admission"
	"github.com/berth/berth/internal/cluster/wellknown"
	"github.com/berth/berth/internal/cluster/workload"
	"github.com/berth/berth/internal/engine"
)

// checkFit places a manifest's replicas, or looks at the pods that a cluster's workload has.
func checkFit(c *checker, s *subject) {
	if s.refused {
		return
	}
	var pods []*corev1.Pod
	if c.Manifests == nil {
		pods = slices.DeleteFunc(workload.Pods(c.view, s.key), func(pod *corev1.Pod) bool { return !kube.Active(pod) })
	}
	// A new pod's claims do not exist yet, so it is only known when it is placed whether they were seen.
	c.notes.NotJudged(s.workload, c.engine.NotJudged(s.pod))
	switch {
	case !c.engine.Serves(s.pod):
	case len(pods) > 0:
		checkPods(c, s, pods)
	case s.replicas == 0 && !s.agent || s.pod == s.Object || s.key.Kind == kube.Job && c.Manifests == nil || hasNodesToSpare(c, s):
	default:
		obj := s.Object
		if _, isPod := obj.(*corev1.Pod); isPod {
			obj = s.pod
		}
		c.view.TryReplicas(obj, nil, func(room cluster.Room) {
			if room.OverQuota != nil {
				data := c.report(tooFewPlaces, s.Object, "spec.replicas", fmt.Sprintf("The API server would not take all of its %s: %s.",
					words.Count(room.Wanted, "pod"), words.Clause(admission.CauseOf(room.OverQuota).Error())), "Raise the ResourceQuota, or ask for less.")
				data["workload"], data["cause"], data["wanted"] = s.workload.Path(), harm.PodsRefused, room.Wanted
			}
			if len(room.Waiting) > 0 {
				reportStuck(c, s, diagnose.Subject{Pod: room.Waiting[0], Replicas: room.Waiting, Owner: diagnose.OwnerIn(c.view, obj, "manifest")}, len(room.Nodes), room.Wanted)
			} else if room.Refusal == nil {
				checkRollout(c, s)
			}
		})
	}
}

// hasNodesToSpare is a shortcut. If one replica can take only its own node from the others, and more nodes are open than
// there are replicas, then all fit, and so does one more for a rollout.
func hasNodesToSpare(c *checker, s *subject) bool {
	reachesOtherNodes := s.isStateful() || s.agent || len(side{c, s}.beside(kube.ResourceQuota)) > 0 ||
		kube.HasEphemeralClaim(s.spec) || len(s.spec.ResourceClaims) > 0 ||
		slices.ContainsFunc(s.spec.TopologySpreadConstraints, func(c corev1.TopologySpreadConstraint) bool { return c.WhenUnsatisfiable == corev1.DoNotSchedule }) ||
		slices.ContainsFunc(podTermsOf(s), func(term podTerm) bool {
			return term.required && (!term.anti || term.TopologyKey != corev1.LabelHostname || c.fleet.sharesHostNames)
		})
	return !reachesOtherNodes && len(c.Settings.Profiles) == 0 && c.engine.CountFitting(s.pod) > s.replicas
}

func checkPods(c *checker, s *subject, pods []*corev1.Pod) {
	var stuck *corev1.Pod
	placed := 0
	for _, pod := range pods {
		if pod.Spec.NodeName != "" {
			placed++
			continue
		}
		c.notes.NotJudged(s.workload, c.view.NotJudged(pod))
		// A fix is for the present template, so a pod of that comes before one of an earlier.
		if (stuck == nil || diagnose.Outdated(c.view, stuck, diagnose.OwnerOf(c.view, stuck))) && !kube.Gated(pod) && c.engine.Place(c.view.Judgeable(pod)).Node == "" {
			stuck = pod
		}
	}
	switch {
	case stuck == nil:
		if !checkStranded(c, s, pods) && placed >= s.replicas {
			checkRollout(c, s)
		}
	case placed < s.replicas || !checkRollout(c, s):
		reportStuck(c, s, diagnose.Subject{Pod: stuck}, placed, diagnose.StandingOf(c.view, s.key).Wanted)
	}
}

func reportStuck(c *checker, s *subject, stuck diagnose.Subject, placed, wanted int) {
	d := diagnose.Pod(c.view, stuck)
	if c.notes.NotJudged(s.workload, d.NotJudged); !staysPending(d) || awaitsOtherManifest(c, s, stuck.Pod) {
		return
	}
	cause, suggestion := d.Cause(), firstFix(d, wanted-placed)
	var data fact.Data
	switch {
	case placed > 0 && placed >= wanted:
		data = c.report(tooFewPlaces, s.Object, "spec.replicas", "It has all its replicas, but a further pod stays Pending: "+cause.Whole()+".", suggestion)
	case placed > 0:
		data = c.report(tooFewPlaces, s.Object, "spec.replicas", fmt.Sprintf("Only %d of its %s %s, and the next stays Pending: %s.",
			placed, words.Count(wanted, "pod"), words.Agree(placed, "fits", "fit"), cause.Whole()), suggestion)
	default:
		severity, message := Warning, "It fits no node: "+cause.Whole()+"."
		switch {
		case diagnose.OutlookOf(d).Status == diagnose.NodeUnknown:
			message += " An autoscaler may add one."
		case len(d.NotJudged) == 0 && !mayPass(d.Verdict) && workload.CountPlaced(c.view, s.key) == 0:
			severity = Error
		}
		data = c.reportAs(severity, fitsNowhere, s.Object, s.path, message, suggestion)
	}
	data["workload"], data["cause"], data["placed"], data["wanted"] = s.workload.Path(), cause.Code, placed, wanted
}

// staysPending is false for a pod that fits, will preempt, is gated, gets a new node, or cannot be judged.
func staysPending(d *diagnose.Diagnosis) bool {
	return !d.Fits() && !d.Preempts() && !d.Undecided() && !kube.Gated(d.Pod) && diagnose.OutlookOf(d).Status != diagnose.NodeComing
}

// awaitsOtherManifest reports whether the pod's affinity is for another of the manifests, which are each judged alone.
func awaitsOtherManifest(c *checker, s *subject, pod *corev1.Pod) bool {
	return c.Manifests != nil && slices.Contains(c.engine.Place(pod).Refused, engine.InterPodAffinity) &&
		slices.ContainsFunc(podTermsOf(s), func(term podTerm) bool {
			return term.required && !term.anti && slices.ContainsFunc(c.subjects, func(other *subject) bool {
				return other != s && other.spec.NodeName == "" && selectsLabels(term.LabelSelector, other.labels)
			})
		})
}

// mayPass reports whether some node refuses the pod only for what can change without anyone touching its manifest or the pools.
func mayPass(verdict *engine.Verdict) bool {
	driversPublish := slices.ContainsFunc(verdict.Nodes, func(n engine.NodeVerdict) bool {
		return slices.ContainsFunc(n.Blockers, func(b engine.Blocker) bool {
			return b.Rule() == engine.DynamicResources && b.Code() != engine.NoDevices
		})
	})
	lasting := func(blocker engine.Blocker) bool {
		switch b := blocker.(type) {
		case engine.Untolerated:
			return !wellknown.AboutTaint(b.Key).Transient()
		case engine.Shortage:
			return b.Needed > b.Allocatable
		case engine.DeviceShortage:
			return b.Fault == engine.DeviceMismatch || b.Fault == engine.TooFewDevices || b.Fault == engine.NoDevices && driversPublish
		case engine.NoTopologyLabel, engine.VolumeOutOfReach, engine.WrongZone:
			return true
		}
		return blocker.Rule() == engine.NodeAffinity || blocker.Rule() == engine.NodeName
	}
	return slices.ContainsFunc(verdict.Nodes, func(n engine.NodeVerdict) bool { return !slices.ContainsFunc(n.Blockers, lasting) })
}

func firstFix(d *diagnose.Diagnosis, lacking int) string {
	switch suggestion := words.Capital(fix.Suggest(d)); {
	case suggestion == "":
		return "See berth why."
	case lacking > len(d.Replicas):
		return suggestion + ". That lets the next pod in; berth why says what the others need."
	default:
		return suggestion + "."
	}
}
