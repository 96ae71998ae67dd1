package harm

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth/berth/internal/base/fact"
	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/base/words"
	"github.com/berth/berth/internal/cluster/store"
	"github.com/berth/berth/internal/cluster/wellknown"
	"github.com/berth/berth/internal/cluster/workload"
	"github.com/berth/berth/internal/engine"
	"github.com/berth/berth/internal/simulation/controllers"
)

// nextDeployFindings finds what a change to nodes does not break today, but will at the next deploy.
func nextDeployFindings(r *recorder, pending []Pending) []Finding {
	changed := map[string]*corev1.Node{}
	for name, before := range r.NodesBefore {
		if now := r.Engine().Node(name); now == nil || !placesAlike(before, now) {
			changed[name] = before
		}
	}
	if len(changed) == 0 {
		return nil
	}
	return append(unplaceable(r, changed, pending), missedNodes(r, changed)...)
}

func placesAlike(a, b *corev1.Node) bool {
	return a.Spec.Unschedulable == b.Spec.Unschedulable && maps.Equal(a.Labels, b.Labels) && len(taintsBeyond(a, b))+len(taintsBeyond(b, a)) == 0
}

// retrial is some of a workload's pods, to be taken off their nodes and placed again.
type retrial struct {
	workload kube.Key
	pods     []*corev1.Pod
	// onChangedNodes is false if pods is one pod from elsewhere, or one that is yet to be made.
	onChangedNodes bool
	failures       int
}

func unplaceable(r *recorder, changed map[string]*corev1.Node, pending []Pending) (found []Finding) {
	var failing []*retrial
	for _, t := range retrials(r, changed, pending) {
		if t.failures = r.PlaceAgain(t.pods, nil); t.failures > 0 {
			failing = append(failing, t)
		}
	}
	if len(failing) == 0 {
		return nil
	}
	// Only what could be placed on the nodes as they were is the steps' doing.
	e := r.Engine()
	mark := e.Checkpoint()
	for name, before := range changed {
		if before.Name == name {
			e.Set(before)
		}
	}
	failing = slices.DeleteFunc(failing, func(t *retrial) bool { return r.PlaceAgain(t.pods, nil) >= t.failures })
	e.Rollback(mark)

	for _, t := range failing {
		var reason Reason
		r.PlaceAgain(t.pods, func(pod *corev1.Pod) { reason = r.reasons.For(pod) })
		what := "Its next pod would stay Pending."
		if t.onChangedNodes {
			what = "It runs on, but if its pods were replaced, as by a deploy, " + strconv.Itoa(t.failures) + " would stay Pending."
		}
		found = append(found, Finding{
			Type: NotPlaceable, Key: t.workload, BadNews: true, Data: fact.Data{"pods": t.failures, "cause": reason.Code},
			Message: what + " " + reason.Message, extent: t.failures,
		})
	}
	return found
}

func retrials(r *recorder, changed map[string]*corev1.Node, pending []Pending) []*retrial {
	byWorkload, reported := map[kube.Key]*retrial{}, map[kube.Key]bool{}
	for _, w := range pending {
		reported[w.Workload] = reported[w.Workload] || !w.Anyway
	}
	for pod := range store.Each[*corev1.Pod](r) {
		if !kube.Placed(pod) {
			continue
		}
		key := r.workloadOf(pod)
		if key.Kind == kube.Pod || key.Kind == kube.DaemonSet || reported[key] || !r.NodeAlive(pod.Spec.NodeName) {
			continue
		}
		switch t, onChanged := byWorkload[key], changed[pod.Spec.NodeName] != nil; {
		case t == nil || onChanged && !t.onChangedNodes:
			byWorkload[key] = &retrial{workload: key, pods: []*corev1.Pod{pod}, onChangedNodes: onChanged}
		case onChanged:
			t.pods = append(t.pods, pod)
		case !t.onChangedNodes && pod.Name < t.pods[0].Name:
			t.pods[0] = pod
		}
	}
	for _, t := range byWorkload {
		slices.SortFunc(t.pods, engine.QueueOrder)
	}
	for _, kind := range [...]kube.Kind{kube.CronJob, kube.Deployment} {
		for _, obj := range slices.Collect(r.List(kind, "")) {
			if w, _ := workload.Of(obj); kind == kube.CronJob || w.Replicas == 0 {
				if pod, _ := w.Sample(); r.Admit(pod) == nil {
					byWorkload[kube.KeyOf(obj)] = &retrial{workload: kube.KeyOf(obj), pods: []*corev1.Pod{pod}}
				}
			}
		}
	}
	return slices.SortedFunc(maps.Values(byWorkload), func(a, b *retrial) int { return a.workload.Compare(b.workload) })
}

// missedNodes finds the DaemonSets that would not start on a node that they did, or on a new node like one that they do.
func missedNodes(r *recorder, changed map[string]*corev1.Node) (found []Finding) {
	names := slices.Sorted(maps.Keys(changed))
	for set := range r.List(kube.DaemonSet, "") {
		key := kube.KeyOf(set)
		var missed []string
		var taints []string
		for _, name := range names {
			now := r.Engine().Node(name)
			if now == nil || !r.DaemonSets.Belongs(key, whenHealthy(changed[name])) || r.DaemonSets.Belongs(key, whenHealthy(now)) {
				continue
			}
			missed = append(missed, name)
			taints = append(taints, words.Taints(taintsBeyond(whenHealthy(now), changed[name]))...)
		}
		if len(missed) > 0 {
			why := "its node selector no longer matches"
			if len(taints) > 0 {
				why = "it does not tolerate " + strings.Join(words.Unique(taints), ", ")
			}
			found = append(found, Finding{
				Type: DaemonSetMisses, Key: key, BadNews: true, Data: fact.Data{"nodes": len(missed)}, extent: len(missed),
				Message: fmt.Sprintf("It would not start on %s, nor on a new node like %s: %s.", words.Some(missed, 3), words.Agree(len(missed), "it", "them"), why),
			})
		}
	}
	return found
}

// whenHealthy takes off the taints of a sick or departing node, which a new one would not have.
func whenHealthy(node *corev1.Node) *corev1.Node {
	passes := func(taint corev1.Taint) bool {
		return controllers.ConditionTaint(taint) || taint.Key == corev1.TaintNodeOutOfService || wellknown.AboutTaint(taint.Key).Class == wellknown.Departing
	}
	if slices.ContainsFunc(node.Spec.Taints, passes) {
		node = new(*node)
		node.Spec.Taints = slices.DeleteFunc(slices.Clone(node.Spec.Taints), passes)
	}
	return node
}
