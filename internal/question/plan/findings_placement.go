package plan

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/base/words"
	"github.com/berth/berth/internal/cluster/store"
	"github.com/berth/berth/internal/cluster/workload"
	"github.com/berth/berth/internal/engine"
	"github.com/berth/berth/internal/simulation/controllers"
)

// findPlacementTrouble finds what a change to nodes does not break today, but will at the next deploy.
func (r *run) findPlacementTrouble(pending []waiting) {
	changed := map[string]*corev1.Node{}
	for name, before := range r.changedNodes {
		if now := r.Engine().Node(name); now == nil || !placesAlike(before, now) {
			changed[name] = before
		}
	}
	if len(changed) > 0 {
		r.findUnplaceable(changed, pending)
		r.findMissedNodes(changed)
	}
}

func placesAlike(a, b *corev1.Node) bool {
	return a.Spec.Unschedulable == b.Spec.Unschedulable && maps.Equal(a.Labels, b.Labels) && len(taintsBeyond(a, b))+len(taintsBeyond(b, a)) == 0
}

// retrial is some of a workload's pods, to be taken off their nodes and placed again.
type retrial struct {
	workload store.Key
	pods     []*corev1.Pod
	// onChangedNodes is false if pods is one pod from elsewhere, or one that is yet to be made.
	onChangedNodes bool
	failures       int
	reason         string
}

func (r *run) findUnplaceable(changed map[string]*corev1.Node, pending []waiting) {
	var failing []*retrial
	for _, t := range r.retrials(changed, pending) {
		if t.failures = r.retry(t, nil); t.failures > 0 {
			failing = append(failing, t)
		}
	}
	if len(failing) == 0 {
		return
	}
	// Only what could be placed on the nodes as they were is the steps' doing.
	e := r.Engine()
	mark := e.Checkpoint()
	for name, before := range changed {
		if before.Name == name {
			e.Set(before)
		}
	}
	failing = slices.DeleteFunc(failing, func(t *retrial) bool { return r.retry(t, nil) >= t.failures })
	e.Rollback(mark)

	for _, t := range failing {
		r.retry(t, func(pod *corev1.Pod) { t.reason = r.reasonFor(pod) })
		what := "Its next pod would stay Pending."
		if t.onChangedNodes {
			what = "It runs on, but if its pods were replaced, as by a deploy, " + strconv.Itoa(t.failures) + " would stay Pending."
		}
		r.find(NotPlaceable, t.workload, true, "%s %s", what, t.reason)
	}
}

func (r *run) retrials(changed map[string]*corev1.Node, pending []waiting) []*retrial {
	byWorkload, reported := map[store.Key]*retrial{}, map[store.Key]bool{}
	for _, w := range pending {
		reported[w.workload] = reported[w.workload] || !w.anyway
	}
	for obj := range r.All(store.Pod) {
		pod := obj.(*corev1.Pod)
		if !kube.Placed(pod) {
			continue
		}
		key := controllers.WorkloadOf(r, pod)
		if key.Kind == store.Pod || key.Kind == store.DaemonSet || reported[key] || !r.nodeAlive(pod.Spec.NodeName) {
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
	for _, kind := range [...]store.Kind{store.CronJob, store.Deployment} {
		for _, obj := range slices.Collect(r.List(kind, "")) {
			if w, _ := workload.Of(obj); kind == store.CronJob || w.Replicas == 0 {
				if pod, _ := w.Sample(); r.Admit(pod) == nil {
					byWorkload[store.KeyOf(obj)] = &retrial{workload: store.KeyOf(obj), pods: []*corev1.Pod{pod}}
				}
			}
		}
	}
	return slices.SortedFunc(maps.Values(byWorkload), func(a, b *retrial) int { return a.workload.Compare(b.workload) })
}

// retry counts the pods that find no place again, not even by preemption. It shows the first of them to the caller.
func (r *run) retry(t *retrial, refused func(*corev1.Pod)) (failures int) {
	e := r.Engine()
	defer e.Rollback(e.Checkpoint())
	for _, pod := range t.pods {
		e.Remove(pod)
	}
	for _, pod := range t.pods {
		next := controllers.Successor(pod)
		next.Name = pod.Name
		if decision := e.Place(next); decision.Node != "" {
			e.Assume(next, decision)
		} else if e.Preempt(next) == nil {
			if failures++; failures == 1 && refused != nil {
				refused(next)
			}
		}
	}
	return failures
}

// findMissedNodes finds the DaemonSets that would not start on a node that they did, or on a new node like one that they do.
func (r *run) findMissedNodes(changed map[string]*corev1.Node) {
	names := slices.Sorted(maps.Keys(changed))
	for set := range r.List(store.DaemonSet, "") {
		key := store.KeyOf(set)
		var missed []string
		var taints []string
		for _, name := range names {
			now := r.Engine().Node(name)
			if now == nil || !r.DaemonSets.Belongs(key, whenHealthy(changed[name])) || r.DaemonSets.Belongs(key, whenHealthy(now)) {
				continue
			}
			missed = append(missed, name)
			for _, taint := range taintsBeyond(whenHealthy(now), changed[name]) {
				if !slices.Contains(taints, taint.ToString()) {
					taints = append(taints, taint.ToString())
				}
			}
		}
		if len(missed) > 0 {
			why := "its node selector no longer matches"
			if len(taints) > 0 {
				why = "it does not tolerate " + strings.Join(taints, ", ")
			}
			r.find(DaemonSetMisses, key, true, "It would not start on %s, nor on a new node like %s: %s.",
				words.Some(missed, 3), words.Agree(len(missed), "it", "them"), why)
		}
	}
}

func whenHealthy(node *corev1.Node) *corev1.Node {
	if slices.ContainsFunc(node.Spec.Taints, controllers.ConditionTaint) {
		node = new(*node)
		node.Spec.Taints = slices.DeleteFunc(slices.Clone(node.Spec.Taints), controllers.ConditionTaint)
	}
	return node
}
