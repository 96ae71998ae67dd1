package plan

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/base/words"
	"github.com/berth/berth/internal/cluster/store"
	"github.com/berth/berth/internal/engine"
)

// result gives the whole answer for a run that has come to rest.
func (r *run) result(control *outcome) (*Result, error) {
	o := r.outcome(control)
	if control != nil {
		markAnyway(r.events, control.events)
	}
	harm := o.harm()
	r.judged = o
	result := &Result{
		Summary: r.summary(o, harm), BadNews: !harm.none(), Steps: append([]StepResult{}, r.steps...), Seconds: r.end(),
		Workloads: o.workloads, Findings: o.findings, Pending: r.diagnose(o.pending),
		Events: r.events, Nodes: r.nodes.all(),
		Stats: Stats{Placed: r.placed, PlaceSeconds: r.TimeInEngine().Seconds()},
	}
	var err error
	if r.sweep != nil {
		if result.Failures, err = r.sweep.run(r); err != nil {
			return nil, err
		}
		result.Summary, result.BadNews = result.Failures.summary(), result.BadNews || result.Failures.Harmful > 0
		if len(r.steps) > 1 {
			result.Summary = r.summary(o, harm) + " After that, " + words.Uncapital(result.Summary)
		}
	}
	if r.options.Capacity != nil {
		if result.Capacity, err = r.capacity(*r.options.Capacity); err != nil {
			return nil, err
		}
		if len(r.steps) == 0 {
			result.Summary, result.BadNews = result.Capacity.Summary, result.Capacity.More == 0
		}
	}
	r.warnOfLimits(o)
	result.Assumptions, result.Warnings = r.assumptions(), append([]string{}, r.warnings...)
	return result, nil
}

func markAnyway(events, without []Event) {
	happens := make(map[Event]bool, len(without))
	for _, event := range without {
		happens[event] = true
	}
	for i := range events {
		events[i].Anyway = events[i].Anyway || happens[events[i]]
	}
}

func (r *run) summary(o *outcome, harm Harm) string {
	counts, motion := map[EventType]int{}, "No pod moves."
	for _, event := range r.events {
		if !event.Anyway {
			counts[event.Type]++
		} else if event.Pod != "" {
			motion = "No pod moves that would not have anyway."
		}
	}
	if r.withoutSteps {
		return placementSummary(counts, len(o.pending))
	}
	var moves []string
	for _, kind := range [...]EventType{Evicted, Preempted, Deleted, Scheduled} {
		verb := strings.ToLower(string(kind))
		if kind == Scheduled {
			verb = "placed"
		}
		if n := counts[kind]; n > 0 && len(moves) == 0 {
			moves = append(moves, words.Count(n, "pod")+words.Agree(n, " is ", " are ")+verb)
		} else if n > 0 {
			moves = append(moves, fmt.Sprintf("%d %s", n, verb))
		}
	}
	if len(moves) > 0 {
		motion = words.And(moves) + "; all is at rest after " + Span(r.end()) + "."
		if harm.Findings[EvictionLoop] > 0 {
			motion = words.And(moves) + " in the first " + Span(r.end()) + "."
		}
	}
	if harm.none() {
		return "No bad news. " + motion
	}
	return "Bad news: " + harm.String() + ". " + motion
}

func placementSummary(counts map[EventType]int, left int) string {
	placed, preempted := counts[Scheduled], counts[Preempted]
	if placed+left == 0 {
		return "No pod is Pending."
	}
	summary := words.Count(placed, "pod") + words.Agree(placed, " is", " are") + " placed"
	if placed == 0 {
		summary = "No pod can be placed"
	}
	if preempted > 0 {
		summary += fmt.Sprintf(", for which %d %s preempted", preempted, words.Agree(preempted, "is", "are"))
	}
	if left == 0 {
		return summary + "; none stays Pending."
	}
	return fmt.Sprintf("%s; %d %s Pending.", summary, left, words.Agree(left, "stays", "stay"))
}

func (r *run) assumptions() []string {
	assumptions := []string{}
	add := func(matters bool, format string, args ...any) {
		if matters {
			assumptions = append(assumptions, fmt.Sprintf(format, args...))
		}
	}
	o := &r.options
	add(r.assumed.start, "A pod is Ready %s after it is placed, or after its probes' initial delay if that is longer (--ready-after).", span(o.ReadyAfter))
	if o.StopAfter == nil {
		add(r.assumed.stop, "A pod that is told to stop takes its whole grace period (--stop-after).")
	} else {
		add(r.assumed.stop, "A pod that is told to stop exits within %s (--stop-after).", span(*o.StopAfter))
	}
	add(r.assumed.silence, "A silent node's pods are down at once, and Kubernetes notices after %s (--node-monitor-grace-period).", span(o.NodeGracePeriod))
	add(r.assumed.job && o.JobDuration == 0, "A Job's pods run for longer than this plan (--job-duration).")
	return assumptions
}

// warnOfLimits says what is not modelled or not known, where it bears on this plan.
func (r *run) warnOfLimits(o *outcome) {
	var unseen, unknown []string
	disrupted := false
	for _, t := range r.sortedTracks() {
		disrupted = disrupted || t.disrupted > 0
		switch t.standIn.Kind {
		case "":
		case store.ReplicaSet, store.StatefulSet, store.DaemonSet, store.Job, store.ReplicationController:
			unseen = append(unseen, t.name)
		default:
			unknown = append(unknown, t.name)
		}
	}
	if len(unseen) > 0 {
		r.warn("The owners of some pods are not in the dump (%s): each such pod is assumed to be replaced by a copy of itself.", words.Some(unseen, 3))
	}
	if len(unknown) > 0 {
		r.warn("The owners of some pods are of kinds that Berth does not know (%s): each such pod is assumed to be replaced at once by a copy of itself.", words.Some(unknown, 3))
	}
	if disrupted && !r.inventory.Saw("PodDisruptionBudget") {
		r.warn("No PodDisruptionBudgets were seen. If the cluster has any, they are not taken into account.")
	}
	if slices.ContainsFunc(o.pending, func(w waiting) bool { return !w.anyway && !kube.Gated(w.pod) }) {
		r.warn("Autoscalers are not modelled: one might add nodes for the pods that are left Pending.")
	}
	if r.withoutSteps {
		r.warnOfRunningClocks()
	}
}

func (r *run) warnOfRunningClocks() {
	doomed := 0
	for _, pod := range r.inventory.Pods {
		if node := r.Engine().Node(pod.Spec.NodeName); node != nil && kube.Active(pod) && !kube.Static(pod) {
			if _, evicts := engine.Eviction(pod.Spec.Tolerations, node.Spec.Taints); evicts {
				doomed++
			}
		}
	}
	if doomed > 0 {
		r.warn("%s taints are due to evict %s, which this plan leaves in place; `berth plan wait` plays that.", corev1.TaintEffectNoExecute, words.Count(doomed, "pod"))
	}
}
