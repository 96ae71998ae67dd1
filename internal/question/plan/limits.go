package plan

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth/berth/internal/advice/harm"
	"github.com/berth/berth/internal/base/fact"
	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/base/words"
	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/internal/cluster/store"
	"github.com/berth/berth/internal/engine"
)

func assumptions(assumed harm.Assumed, o Options) []string {
	assumptions := []string{}
	add := func(matters bool, format string, args ...any) {
		if matters {
			assumptions = append(assumptions, fmt.Sprintf(format, args...))
		}
	}
	add(assumed.Start, "A pod is Ready %s after it is placed, or after its probes' initial delay if that is longer (--ready-after).", words.Span(o.ReadyAfter.Seconds()))
	if o.StopAfter == nil {
		add(assumed.Stop, "A pod that is told to stop takes its whole grace period (--stop-after).")
	} else {
		add(assumed.Stop, "A pod that is told to stop exits within %s (--stop-after).", words.Span(o.StopAfter.Seconds()))
	}
	add(assumed.Silence, "A silent node's pods are down at once, and Kubernetes notices after %s (--node-monitor-grace-period).", words.Span(o.NodeGracePeriod.Seconds()))
	add(assumed.Disk, "A disk moves as soon as its last pod on the old node is gone. A cloud takes longer.")
	add(assumed.Fault, "A template whose pods crash or cannot be pulled now goes on doing so. One with another image works.")
	add(assumed.Job && o.JobDuration == 0, "A Job's pods run for longer than this plan (--job-duration).")
	return assumptions
}

// noteLimits says what is not modelled or not known, where it bears on this plan.
func noteLimits(view *cluster.View, o *harm.Outcome) {
	var unseen, unknown []string
	for _, d := range o.Disrupted {
		switch kind := d.StandIn.Kind; {
		case kind.Typed():
			unseen = append(unseen, d.Workload.Path())
		case kind != "" && !kind.Custom(): // the judge has told of operators
			unknown = append(unknown, d.Workload.Path())
		}
	}
	o.Notes.Several(fact.OwnerUnseen, unseen, "The owners of some pods are not in the dump (%s): each such pod is assumed to be replaced by a copy of itself.")
	o.Notes.Several(fact.OwnerUnknown, unknown, "The owners of some pods are of kinds that Berth does not know (%s): each such pod is assumed to be replaced at once by a copy of itself.")
	if len(o.Disrupted) > 0 && !view.Unseen.Saw(kube.PodDisruptionBudget) {
		o.Notes.Caveat(fact.BudgetsUnseen, "", "No PodDisruptionBudgets were seen. If the cluster has any, they are not taken into account.")
	}
	if slices.ContainsFunc(o.Pending, func(w harm.Pending) bool { return !w.Anyway && !kube.Gated(w.Pod) }) {
		o.Notes.Caveat(fact.Autoscaler, "", "Autoscalers are not modelled: one might add nodes for the pods that are left Pending.")
	}
}

// warnOfRunningClocks is for a plan that only places, and so starts no taint's clock.
func warnOfRunningClocks(view *cluster.View, notes *fact.Notes) {
	doomed := 0
	for pod := range store.Each[*corev1.Pod](view) {
		if node := store.Get[*corev1.Node](view, "", pod.Spec.NodeName); node != nil && kube.Active(pod) && !kube.Static(pod) {
			if _, evicts := engine.Eviction(pod.Spec.Tolerations, node.Spec.Taints); evicts {
				doomed++
			}
		}
	}
	if doomed > 0 {
		notes.Warnings.Add("%s taints are due to evict %s, which this plan leaves in place; `berth plan wait` plays that.", corev1.TaintEffectNoExecute, words.Count(doomed, "pod"))
	}
}
