package controllers

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/cluster/store"
	"github.com/berth/berth/internal/cluster/workload"
)

// budgets keeps the status of PodDisruptionBudgets, which [Evict] and preemption go by.
type budgets struct {
	Env
	standIns *StandIns
}

func newBudgets(env Env, standIns *StandIns) *budgets {
	for _, budget := range store.List[*policyv1.PodDisruptionBudget](env, "") {
		if s := budget.Status; s.ObservedGeneration == 0 && s.ExpectedPods == 0 && s.CurrentHealthy == 0 && s.DesiredHealthy == 0 && s.DisruptionsAllowed == 0 {
			env.Soon(Task{Key: kube.KeyOf(budget)}) // no status was recorded
		}
	}
	return &budgets{env, standIns}
}

var budgetsByLabel = &store.Index{Kind: kube.PodDisruptionBudget, Same: sameSelector, Terms: func(obj kube.Object, terms []store.Term) []store.Term {
	return append(terms, selectorTerm(obj.GetNamespace(), obj.(*policyv1.PodDisruptionBudget).Spec.Selector))
}}

func sameSelector(a, b kube.Object) bool {
	return a.(*policyv1.PodDisruptionBudget).Spec.Selector == b.(*policyv1.PodDisruptionBudget).Spec.Selector
}

// BudgetsOf returns the budgets that cover a pod, by name.
func BudgetsOf(r store.Reader, pod *corev1.Pod) []*policyv1.PodDisruptionBudget {
	var found []*policyv1.PodDisruptionBudget
	var room [8]store.Term
	for _, term := range labelTerms(pod, room[:0]) {
		for obj := range r.Find(budgetsByLabel, term) {
			if budget := obj.(*policyv1.PodDisruptionBudget); kube.SelectsLabels(budget.Spec.Selector, pod.Labels) {
				found = append(found, budget)
			}
		}
	}
	slices.SortFunc(found, byName)
	return found
}

func (b *budgets) Observe(change store.Change) {
	switch change.Key.Kind {
	case kube.PodDisruptionBudget:
		if specChanged(change) {
			b.Soon(Task{Key: change.Key})
		}
	case kube.Pod:
		before, after := store.Versions[*corev1.Pod](change)
		relabelled := before != nil && after != nil && relabelled(before, after)
		// Like Kubernetes, it does not notice that a pod has been relabelled out of a budget, until something else changes.
		if after == nil {
			b.review(before)
		}
		if after != nil && (before == nil || relabelled || kube.Ready(before) != kube.Ready(after) || kube.Active(before) != kube.Active(after)) {
			b.review(after)
		}
	}
}

func (b *budgets) review(pod *corev1.Pod) {
	for _, budget := range BudgetsOf(b, pod) {
		b.Soon(Task{Key: kube.Key{Kind: kube.PodDisruptionBudget, Namespace: budget.Namespace, Name: budget.Name}})
	}
}

func (b *budgets) Reconcile(task Task) {
	budget, _ := b.Get(task.Key).(*policyv1.PodDisruptionBudget)
	if budget == nil {
		return
	}
	pods := SelectedPods(b, budget.Namespace, budget.Spec.Selector)
	status := policyv1.PodDisruptionBudgetStatus{ObservedGeneration: budget.Generation, CurrentHealthy: count(pods, kube.Ready)}
	condition := metav1.Condition{Type: policyv1.DisruptionAllowedCondition, Status: metav1.ConditionFalse, Reason: policyv1.InsufficientPodsReason}
	var err error
	if status.ExpectedPods, status.DesiredHealthy, err = b.expectation(budget, pods); err != nil {
		condition.Reason, condition.Message = policyv1.SyncFailedReason, err.Error()
	} else if status.ExpectedPods > 0 && status.CurrentHealthy > status.DesiredHealthy {
		status.DisruptionsAllowed = status.CurrentHealthy - status.DesiredHealthy
		condition.Status, condition.Reason = metav1.ConditionTrue, policyv1.SufficientPodsReason
	}
	if old := budget.Status; len(old.Conditions) > 0 && old.ObservedGeneration == status.ObservedGeneration && old.CurrentHealthy == status.CurrentHealthy &&
		old.ExpectedPods == status.ExpectedPods && old.DesiredHealthy == status.DesiredHealthy && old.DisruptionsAllowed == status.DisruptionsAllowed {
		return
	}
	condition.ObservedGeneration, condition.LastTransitionTime = budget.Generation, metav1.NewTime(b.Now())
	status.Conditions = slices.Clone(budget.Status.Conditions)
	meta.SetStatusCondition(&status.Conditions, condition)
	budget = new(*budget)
	budget.Status = status
	b.Put(budget)
}

func (b *budgets) expectation(budget *policyv1.PodDisruptionBudget, pods []*corev1.Pod) (expected, desired int32, err error) {
	least, most := budget.Spec.MinAvailable, budget.Spec.MaxUnavailable
	switch {
	case most != nil:
		expected, err = b.scaleOf(budget, pods)
		return expected, max(0, expected-workload.Scaled(most, expected, true)), err
	case least == nil:
		return 0, 0, nil
	case least.Type == intstr.Int:
		return int32(len(pods)), least.IntVal, nil
	}
	expected, err = b.scaleOf(budget, pods)
	return expected, workload.Scaled(least, expected, true), err
}

// scaleOf adds up the replicas that the pods' controllers want. Bare pods count for nothing.
func (b *budgets) scaleOf(budget *policyv1.PodDisruptionBudget, pods []*corev1.Pod) (total int32, err error) {
	var owners, counted []kube.Key
	for _, pod := range pods {
		key, owned := kube.ControllerOf(pod)
		if !owned || slices.Contains(owners, key) {
			continue
		}
		owners = append(owners, key)
		owner := b.Get(key)
		if key.Kind == kube.ReplicaSet && owner != nil {
			if above, _ := kube.ControllerOf(owner); above.Kind == kube.Deployment && b.Get(above) != nil {
				key, owner = above, b.Get(above)
			}
		}
		// Whether a custom kind can be scaled only shows in what the real controller has made of it.
		if key.Kind == kube.Job || key.Kind == kube.DaemonSet || key.Kind == kube.Node || !slices.Contains(workload.Kinds, key.Kind) && SyncFailed(budget) {
			return 0, fmt.Errorf("%s does not implement the scale subresource", key.Kind)
		}
		if slices.Contains(counted, key) {
			continue
		}
		counted = append(counted, key)
		w, known := workload.OfAny(owner)
		if !known {
			w.Replicas, _ = b.standIns.Replicas(key)
		}
		total += w.Replicas
	}
	return total, nil
}

// SyncFailed reports whether a budget's controller cannot tell how many pods there should be, and so allows no eviction.
func SyncFailed(budget *policyv1.PodDisruptionBudget) bool {
	c := meta.FindStatusCondition(budget.Status.Conditions, policyv1.DisruptionAllowedCondition)
	return c != nil && c.Reason == policyv1.SyncFailedReason
}
