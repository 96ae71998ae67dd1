package why

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth/berth/internal/base/words"
	"github.com/berth/berth/internal/cluster/wellknown"
	"github.com/berth/berth/internal/cluster/workload"
)

// autoscalerOf names the autoscaler that wrote an event, if one did.
func autoscalerOf(e *corev1.Event) string {
	switch reporter := e.Source.Component + e.ReportingController; {
	case strings.Contains(reporter, "karpenter"):
		return "Karpenter"
	case strings.Contains(reporter, "cluster-autoscaler") || strings.Contains(e.Reason, "ScaleUp"):
		return "The cluster autoscaler"
	}
	return ""
}

// Autoscales reports whether anything suggests that the cluster adds nodes by itself.
func (x *Explainer) Autoscales() bool {
	if x.elastic == nil {
		x.elastic = new(slices.ContainsFunc(x.cluster.Others, isNodePool) ||
			slices.ContainsFunc(x.cluster.Events, func(e *corev1.Event) bool { return autoscalerOf(e) != "" }) ||
			slices.ContainsFunc(x.cluster.Nodes, func(node *corev1.Node) bool {
				_, _, managed := wellknown.Pool(node)
				return managed
			}))
	}
	return *x.elastic
}

// awaitsAutoscaler tells what the autoscalers are doing about the pod, and reports whether a node is on its way.
func (d *diagnosis) awaitsAutoscaler(a *Answer) bool {
	note := func(format string, args ...any) { a.Notes = append(a.Notes, fmt.Sprintf(format, args...)) }
	events := d.events(workload.RefOf(d.pod), d.pod.UID, func(e *corev1.Event) bool { return autoscalerOf(e) != "" })
	if len(events) > 0 {
		e := events[0]
		who, said := autoscalerOf(e), clause(e.Message)
		switch lower := strings.ToLower(said); {
		case e.Reason == "TriggeredScaleUp" || e.Reason == "Nominated":
			a.Verdict += " yet, but a node is coming"
			note("%s says: %s.", who, said)
			return true
		case strings.Contains(lower, "max node group size") || strings.Contains(lower, "limit") || strings.Contains(lower, "quota"):
			note("%s adds no node, as a limit is reached: %s.", who, said)
		default:
			note("%s adds no node: %s.", who, said)
		}
	}
	if len(d.pools()) == 0 {
		if len(events) == 0 && d.Autoscales() {
			note("No autoscaler has reported on this pod, so Berth cannot tell whether a node is coming, or whether a pool that is empty now would suit it.")
		}
		return false
	}

	pool := d.pools()[0]
	name, hindrance := "Karpenter's NodePool "+pool.name, ""
	switch {
	case len(pool.obstacles) > 0:
		hindrance = fmt.Sprintf("%s could serve it but for %s", name, words.Some(pool.obstacles, sampleSize))
	case pool.limit != "":
		hindrance = fmt.Sprintf("%s could serve it, but has reached its limit of %s", name, pool.limit)
	case len(events) > 0:
		note("%s matches its labels and tolerations, so the trouble is likely in the instance types, which Berth cannot see.", name)
		return false
	default:
		a.Verdict += " yet, but " + name + " can launch one"
		note("That takes an instance type that is large enough, which Berth cannot see.")
		return true
	}
	// The pool is the story if it comes nearer than any node that is there.
	if len(pool.obstacles) == 0 || len(pool.obstacles) == 1 && (len(d.groups) == 0 || d.groups[0].distance >= byChoice) {
		a.Cause = hindrance
	} else {
		note("%s.", hindrance)
	}
	return false
}
