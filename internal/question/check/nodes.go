package check

import (
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/base/words"
	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/internal/cluster/nearmiss"
	"github.com/berth/berth/internal/cluster/wellknown"
	"github.com/berth/berth/internal/cluster/workload"
	"github.com/berth/berth/internal/engine"
)

// checkAgainstNodes holds a subject's tolerations and selectors against the taints and labels that there are.
func checkAgainstNodes(c *checker, s *subject) {
	if !admit(c, s) {
		return
	}
	selected := c.fleet.classesFor(s).selectedBy(&s.pod.Spec)
	for i, t := range s.spec.Tolerations {
		if field := s.at(indexed("tolerations", i)); t.Key != "" && !checkNearMiss(c, s, t, selected, field) {
			checkReach(c, s, t, selected, field)
		}
	}
	checkLabels(c, s)
	checkSpot(c, s, selected)
	if s.key.Kind == kube.DaemonSet && s.pod != s.Object {
		checkCoverage(c, s, selected)
	}
	for i := range s.spec.TopologySpreadConstraints {
		checkSpread(c, s, i)
	}
}

// admit gives the subject its pod, or reports the refusal.
func admit(c *checker, s *subject) bool {
	specPath := s.path
	if w, isWorkload := workload.Of(s.Object); isWorkload {
		s.pod, _ = w.Sample()
	} else if s.pod, specPath = s.Object.(*corev1.Pod), ""; c.Manifests == nil || s.pod.Status.Phase != "" && s.pod.Spec.NodeName != "" {
		return true // it has been admitted before
	} else {
		s.pod = s.pod.DeepCopy()
	}
	err := c.view.Admission.Admit(s.pod)
	if s.refused = err != nil; s.refused && (c.Manifests != nil || s.replicas > 0) {
		reportRefusal(c, s.Object, specPath, err)
	}
	return !s.refused
}

func checkNearMiss(c *checker, s *subject, t corev1.Toleration, selected []*nodeClass, field string) bool {
	matches, narrowed := c.fleet.matches(t), len(selected) < len(c.fleet.classesFor(s).all)
	for _, class := range selected {
		for _, taint := range class.Spec.Taints {
			if !engine.Repels(taint) || wellknown.AboutTaint(taint.Key).Transient() || engine.Tolerates(s.pod.Spec.Tolerations, taint) {
				continue
			}
			miss, near := nearmiss.Toleration([]corev1.Toleration{t}, taint)
			otherValues := slices.ContainsFunc(c.fleet.taintsByKey[taint.Key], func(other corev1.Taint) bool { return other.Value != taint.Value })
			// Another value of a key that several pools share may just be another pool.
			if !near || t.TolerationSeconds != nil || matches && (miss.Key || miss.Value) || miss.Value && otherValues && !narrowed && !nearmiss.Value(t.Value, taint.Value) {
				continue
			}
			parts := miss.Parts()
			c.nearlyTolerated[taint.ToString()] = true
			c.report(nearToleration, s.Object, field,
				fmt.Sprintf("It tolerates %s, but %s has the taint %s: the %s %s, so it is kept off.",
					words.Toleration(t), class.Name, taint.ToString(), words.And(parts), words.Agree(len(parts), "differs", "differ")),
				"Tolerate "+taint.ToString()+".")
			return true
		}
	}
	return false
}

// checkReach finds a toleration that opens no node, or more pools than one.
func checkReach(c *checker, s *subject, t corev1.Toleration, selected []*nodeClass, field string) {
	if s.agent || t.TolerationSeconds != nil || wellknown.AboutTaint(t.Key).Class > wellknown.Dedicated {
		return
	}
	if wellknown.AboutTaint(t.Key).Class == wellknown.Custom && !c.fleet.matches(t) {
		c.report(idleToleration, s.Object, field, fmt.Sprintf("No node has a taint that %s matches, so it does nothing now.", words.Toleration(t)),
			"Remove it, unless its pool is only empty for now.")
	}
	var values []string
	for _, class := range selected {
		for _, taint := range class.Spec.Taints {
			if engine.Repels(taint) && engine.Tolerates([]corev1.Toleration{t}, taint) && reachable(&s.pod.Spec, class) {
				values = append(values, taint.Value)
			}
		}
	}
	slices.Sort(values)
	if values = slices.Compact(values); len(values) > 1 && wellknown.AboutTaint(t.Key).Class == wellknown.Custom {
		c.report(existsOpensPools, s.Object, field, fmt.Sprintf("Operator Exists on %s lets it onto the nodes of %s alike.", t.Key, words.Some(values, 4)),
			"Use operator Equal with the one value that is meant, or select that pool.")
	}
}

func checkCoverage(c *checker, s *subject, selected []*nodeClass) {
	spec := &workload.DaemonPod(s.Object.(*appsv1.DaemonSet), "", "").Spec // its controller looks before admission does
	var missed []*nodeClass
	var taints []string
	for _, class := range selected {
		for _, blocker := range engine.DaemonBlockers(spec, class.Node) {
			if taint, is := blocker.(engine.Untolerated); is && cluster.SetsAside(*taint.Taint) && !wellknown.IsControlPlane(class.Node) {
				missed, taints = append(missed, class), append(taints, taint.ToString())
			}
		}
	}
	if slices.Sort(taints); len(missed) > 0 {
		names := slices.Compact(namesIn(missed))
		c.report(agentMissesPool, s.Object, s.at("tolerations"),
			fmt.Sprintf("It gets no pod on %s that it selects (%s).", words.Count(len(names), "tainted node"), words.Some(names, 2)),
			"Tolerate "+words.Some(slices.Compact(taints), 6)+", or leave those nodes out with a node affinity.")
	}
}

func checkSpread(c *checker, s *subject, i int) {
	constraint := &s.spec.TopologySpreadConstraints[i]
	if constraint.WhenUnsatisfiable != corev1.DoNotSchedule {
		return
	}
	barred := c.engine.BarredDomains(s.pod, constraint)
	if len(barred) == 0 {
		return
	}
	open := len(c.engine.SpreadDomains(s.pod, constraint)) - len(barred)
	severity, most := Warning, open*int(constraint.MaxSkew)
	if open == 0 {
		return // it fits nowhere, for another reason
	} else if s.key.Kind != kube.Pod && s.replicas < most {
		severity = Note
	}
	c.reportAs(severity, barredDomains, s.Object, s.at(indexed("topologySpreadConstraints", i)),
		fmt.Sprintf("The spread over %s counts %s, where taints keep it off, as empty. With maxSkew %d, no more than %s can be placed.",
			constraint.TopologyKey, words.Some(barred, 3), constraint.MaxSkew, words.Count(most, "replica")),
		"Set nodeTaintsPolicy: Honor.")
}
