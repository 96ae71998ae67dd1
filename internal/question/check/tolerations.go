package check

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/base/words"
	"github.com/berth/berth/internal/cluster/wellknown"
	"github.com/berth/berth/internal/engine"
)

func checkTolerations(c *checker, s *subject) {
	for i, t := range s.spec.Tolerations {
		field := s.at(indexed("tolerations", i))
		checkBlanket(c, s, t, field)
		checkShadowed(c, s, t, s.spec.Tolerations[:i], field)
		checkLoop(c, s, t, field)
		if t.Key == wellknown.Master && !tolerates(s.spec, wellknown.ControlPlane, corev1.TaintEffectNoSchedule) && meetsRenamedTaint(c, s) {
			c.report(retiredMaster, s.Object, field, "It tolerates only the control plane's old taint, so since Kubernetes 1.25 it is kept off those nodes.",
				"Also tolerate "+wellknown.ControlPlane+":NoSchedule.")
		}
	}
	checkDrawn(c, s)
}

// meetsRenamedTaint reports whether the control plane's new taint stands in the subject's way, in place of the old one.
// Where no node is known, it is taken to.
func meetsRenamedTaint(c *checker, s *subject) bool {
	if c.fleet == nil {
		return true
	}
	renamed := func(taint corev1.Taint) bool { return taint.Key == wellknown.ControlPlane && engine.Repels(taint) }
	return !c.fleet.hasTaintKey(wellknown.Master) && slices.ContainsFunc(c.fleet.classesFor(s).selectedBy(s.spec), func(class *nodeClass) bool {
		return slices.ContainsFunc(class.Spec.Taints, renamed)
	})
}

// tolerates reports whether a taint is tolerated with some value or other.
func tolerates(spec *corev1.PodSpec, key string, effect corev1.TaintEffect) bool {
	return slices.ContainsFunc(spec.Tolerations, func(t corev1.Toleration) bool {
		return engine.Tolerates([]corev1.Toleration{t}, corev1.Taint{Key: key, Value: t.Value, Effect: effect})
	})
}

func isBlanket(t corev1.Toleration) bool {
	return t.Key == "" && t.Operator == corev1.TolerationOpExists
}

func checkBlanket(c *checker, s *subject, t corev1.Toleration, field string) {
	// What sets up the network must run before any node is ready.
	bootstraps := s.spec.HostNetwork && strings.HasPrefix(s.spec.PriorityClassName, "system-")
	if !isBlanket(t) || s.agent || bootstraps || t.TolerationSeconds != nil || t.Effect == corev1.TaintEffectPreferNoSchedule {
		return
	}
	harm := "it can land on any pool, on the control plane and on a cordoned node, even the one that is being drained"
	switch t.Effect {
	case corev1.TaintEffectNoExecute:
		harm = "it is never evicted from a dead node"
	case "":
		harm += ", and it is never evicted from a dead node"
	}
	c.report(blanketToleration, s.Object, field, "Operator Exists with no key tolerates every taint: "+harm+".", "Tolerate only the taints that it needs, by key.")
}

func checkShadowed(c *checker, s *subject, t corev1.Toleration, earlier []corev1.Toleration, field string) {
	if t.Effect != corev1.TaintEffectNoExecute && t.Effect != "" {
		return
	}
	// The stand-in matches only a toleration that covers all that this one does.
	standIn := corev1.Taint{Key: t.Key, Value: t.Value, Effect: corev1.TaintEffectNoExecute}
	if t.Operator == corev1.TolerationOpExists {
		standIn.Value = "\x00"
	}
	first := engine.Toleration(earlier, standIn)
	if first == nil || limitOf(*first) == limitOf(t) || t.TolerationSeconds == nil && (t.Effect == "" || s.agent) {
		return
	}
	c.report(shadowedSeconds, s.Object, field,
		fmt.Sprintf("The toleration %s comes first and matches the same taints, so the pod stays %s, not %s.", words.Toleration(*first), limitOf(*first), limitOf(t)),
		"Put this one first, or remove one of the two.")
}

func limitOf(t corev1.Toleration) string {
	if t.TolerationSeconds == nil {
		return "for good"
	}
	return "for " + words.Count(int(*t.TolerationSeconds), "second")
}

func checkLoop(c *checker, s *subject, t corev1.Toleration, field string) {
	if t.TolerationSeconds == nil || t.Effect != corev1.TaintEffectNoExecute {
		return
	}
	var looping []string
	tainted := false
	for _, class := range c.fleet.classesFor(s).all {
		if deadline, evicts := engine.Eviction(s.spec.Tolerations, class.Spec.Taints); evicts && engine.Tolerates([]corev1.Toleration{t}, deadline.Taint) {
			if tainted = true; engine.Selects(s.spec, class.Node) && engine.Passes(s.spec.Tolerations, class.Node) {
				looping = append(looping, class.names...)
			}
		}
	}
	twinTolerated := t.Key != "" && slices.ContainsFunc(s.spec.Tolerations, func(other corev1.Toleration) bool {
		return other.Key == t.Key && other.Effect != corev1.TaintEffectNoExecute && other.Effect != corev1.TaintEffectPreferNoSchedule
	})
	fix := "Give such nodes the same taint as NoSchedule too, and do not tolerate that one."
	switch where := "a node with the taint " + t.Key; {
	case len(looping) > 0:
		where = words.Some(looping, 2) + " by the taint " + cmp.Or(t.Key, "there")
		fallthrough
	case !tainted && t.Key != "" && (twinTolerated || !wellknown.AboutTaint(t.Key).Transient()):
		if twinTolerated {
			fix = "Do not tolerate " + t.Key + " as NoSchedule, and give such nodes both effects."
		}
		c.report(evictionLoop, s.Object, field,
			fmt.Sprintf("It is evicted from %s after %s, and the scheduler, which ignores that limit, can place it or its replacement there again.",
				where, words.Count(int(*t.TolerationSeconds), "second")), fix)
	}
}

// checkDrawn finds a toleration for a pool that the pod does not select, prefer or need a device of.
func checkDrawn(c *checker, s *subject) {
	if s.agent || s.partial || s.spec.NodeName != "" && c.Manifests != nil || len(s.devices())+len(s.spec.ResourceClaims) > 0 || s.spec.RuntimeClassName != nil {
		return
	}
	draws := func(key string) bool {
		return key != corev1.LabelOSStable && key != corev1.LabelArchStable && !strings.HasPrefix(key, "beta.")
	}
	drawn := false
	forEachDemand(s, func(d demand) {
		drawn = drawn || draws(d.Key) && !kube.Excludes(d.NodeSelectorRequirement)
	})
	at := slices.IndexFunc(s.spec.Tolerations, func(t corev1.Toleration) bool {
		return t.Key != "" && wellknown.AboutTaint(t.Key).Class <= wellknown.Dedicated && draws(t.Key) && !wellknown.NamesSpot(t.Key+t.Value) &&
			t.TolerationSeconds == nil && t.Effect != corev1.TaintEffectPreferNoSchedule && (c.fleet == nil || c.fleet.matches(t) && c.fleet.hasOpenNode(s, t))
	})
	if at >= 0 && !drawn {
		c.report(undrawnToleration, s.Object, s.at(indexed("tolerations", at)),
			fmt.Sprintf("It tolerates %s, but nothing draws it to those nodes, so it may as well land on any other.", words.Toleration(s.spec.Tolerations[at])),
			"Add a nodeSelector or a node affinity for that pool's label.")
	}
}
