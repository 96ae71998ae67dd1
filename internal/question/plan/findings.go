package plan

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/utils/ptr"

	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/base/words"
	"github.com/berth/berth/internal/cluster/store"
	"github.com/berth/berth/internal/cluster/workload"
	"github.com/berth/berth/internal/simulation/controllers"
)

// findTrouble looks at what has happened to each workload and budget.
func (r *run) findTrouble(pending []waiting) {
	waits := map[store.Key]*corev1.Pod{}
	for _, w := range slices.Backward(pending) {
		waits[w.workload] = w.pod
	}
	for _, t := range r.sortedTracks() {
		obj := r.Get(t.key)
		switch {
		case t.loop != "":
			r.find(EvictionLoop, t.key, true, "%s", t.loop)
		case t.rolled && !controllers.RolledOut(obj):
			r.find(StuckRollout, t.key, true, "The rollout never ends: %s", r.whyStuck(t, waits[t.key]))
		case t.refusal != "" && t.ready < r.wanted(t):
			r.find(NotReplaced, t.key, true, "Its pods are not created: %s.", t.refusal)
		case t.key.Kind == store.StatefulSet && t.ready < r.wanted(t):
			if stuck := r.stuckOnDeadNode(t.key); stuck != "" {
				r.find(NotReplaced, t.key, true, "%s", stuck)
			}
		}
		if job, is := obj.(*batchv1.Job); is {
			r.judgeJob(t, job)
		}
		if pod, _ := obj.(*corev1.Pod); t.key.Kind == store.Pod && t.disrupted > 0 && !t.gone && !kube.Active(pod) {
			r.find(PodLost, t.key, true, "It has no controller, so nothing brings it back (%s).", t.lastCause)
		}
		if loss := t.emptyDirs; loss.pods > 0 {
			r.find(DataLost, t.key, loss.unasked, "%s what %s in the emptyDir volume %q.",
				words.Count(loss.pods, "pod")+words.Agree(loss.pods, " loses", " lose"), words.Agree(loss.pods, "it keeps", "they keep"), loss.volume)
		}
		if loss := t.hostPaths; loss.pods > 0 {
			r.find(DataLost, t.key, false, "What %s in the hostPath volume %q stays behind on the node.",
				words.Count(loss.pods, "pod")+words.Agree(loss.pods, " keeps", " keep"), loss.volume)
		}
	}
	r.findBrokenBudgets()
	r.findLostVolumes()
}

func (r *run) whyStuck(t *track, waits *corev1.Pod) string {
	switch {
	case waits != nil:
		return fmt.Sprintf("its pod %s is Pending. %s", waits.Name, r.reasonFor(waits))
	case t.refusal != "":
		return "its pods are not created: " + t.refusal + "."
	}
	if stuck := r.stuckOnDeadNode(t.key); stuck != "" {
		return stuck
	}
	return "it is paused, or waits for a pod that never becomes Ready or never goes."
}

func (r *run) stuckOnDeadNode(set store.Key) string {
	for _, pod := range store.Only[*corev1.Pod](store.Dependents(r, set)) {
		if pod.DeletionTimestamp != nil && !r.nodeAlive(pod.Spec.NodeName) {
			return fmt.Sprintf("%s stays Terminating on the dead node %s, and is not replaced until it is gone. "+
				"Once that node is surely off, taint it %s=nodeshutdown:NoExecute.", pod.Name, pod.Spec.NodeName, corev1.TaintNodeOutOfService)
		}
	}
	return ""
}

func (r *run) judgeJob(t *track, job *batchv1.Job) {
	if t.disrupted == 0 && len(t.vacancies) == 0 && len(t.generations) == 0 {
		return
	}
	limit := ptr.Deref(job.Spec.BackoffLimit, 6)
	if end := workload.JobEnd(job); end != nil && end.Type == batchv1.JobFailed {
		r.find(JobFailed, t.key, true, "The Job fails (%s): a pod that is taken from it counts as a failure, and it has had %d with a backoffLimit of %d.",
			end.Reason, job.Status.Failed, limit)
	} else {
		r.find(JobInterrupted, t.key, false, "%s over, and the Job has used %d of its backoffLimit of %d.",
			words.Count(t.disrupted, "pod")+words.Agree(t.disrupted, " starts", " start"), job.Status.Failed, limit)
	}
}

// findBrokenBudgets leaves out the dips of a rollout or a scaling, which budgets are not about.
func (r *run) findBrokenBudgets() {
	for _, key := range slices.SortedFunc(maps.Keys(r.dips), store.Key.Compare) {
		budget := r.dips[key]
		covered, why := controllers.SelectedPods(r, budget.Namespace, budget.Spec.Selector), ""
		for _, pod := range covered {
			if t := r.tracks[controllers.WorkloadOf(r, pod)]; t != nil && t.struck {
				why, t.overBudget = " (a node dies)", true
			} else if t != nil && t.disrupted > 0 {
				why, t.overBudget = " ("+t.lastCause+")", true
			}
		}
		if why == "" && (len(covered) > 0 || !r.anyPodLost(budget.Namespace)) {
			continue
		}
		r.find(BudgetBroken, key, true, "It needs %s and falls to %d%s. Only a drain's evictions are held to it.",
			words.Count(int(budget.Status.DesiredHealthy), "healthy pod"), budget.Status.CurrentHealthy, why)
	}
}

func (r *run) anyPodLost(namespace string) bool {
	for key, t := range r.tracks {
		if key.Namespace == namespace && t.disrupted > 0 && t.ready == 0 {
			return true
		}
	}
	return false
}

// findLostVolumes finds the volumes that could be used only on a node that was removed.
func (r *run) findLostVolumes() {
	var removed []*corev1.Node
	for name, gone := range r.removedNodes {
		if gone {
			removed = append(removed, r.changedNodes[name])
		}
	}
	if len(removed) == 0 {
		return
	}
	slices.SortFunc(removed, func(a, b *corev1.Node) int { return cmp.Compare(a.Name, b.Name) })
	for _, volume := range store.List[*corev1.PersistentVolume](r, "") {
		affinity, claim := volume.Spec.NodeAffinity, volume.Spec.ClaimRef
		if affinity == nil || affinity.Required == nil || claim == nil {
			continue
		}
		selector := nodeaffinity.NewLazyErrorNodeSelector(affinity.Required)
		reaches := func(node *corev1.Node) bool {
			matches, _ := selector.Match(node) // an invalid selector matches nothing
			return matches
		}
		if at := slices.IndexFunc(removed, reaches); at >= 0 && tiedToHost(affinity.Required, removed[at]) {
			r.find(DataLost, store.Key{Kind: store.Claim, Namespace: claim.Namespace, Name: claim.Name}, true,
				"Its volume %s is local to %s, which is removed.", volume.Name, removed[at].Name)
		}
	}
}

func tiedToHost(selector *corev1.NodeSelector, node *corev1.Node) bool {
	return !slices.ContainsFunc(selector.NodeSelectorTerms, func(term corev1.NodeSelectorTerm) bool {
		return !slices.ContainsFunc(slices.Concat(term.MatchExpressions, term.MatchFields), func(r corev1.NodeSelectorRequirement) bool {
			return len(r.Values) == 1 && (r.Values[0] == node.Name || r.Values[0] == node.Labels[corev1.LabelHostname])
		})
	})
}
