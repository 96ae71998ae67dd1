package scheduler

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"

	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/simulation/controllers"
)

// budgetLag is far longer than a budget takes to count a pod that is deleted.
const budgetLag = 10 * time.Second

// drawOnBudgets counts a victim against its budgets at once. In a storm, hundreds of further victims are chosen
// before their controller has, and they would all seem to be the first.
func (t *leaderSession) drawOnBudgets(victim *corev1.Pod) {
	if !kube.Ready(victim) {
		return
	}
	for _, budget := range controllers.BudgetsOf(t.view, victim) {
		key := kube.KeyOf(budget)
		if slices.Contains(t.uncounted[key], victim) {
			continue
		}
		t.uncounted[key] = append(t.uncounted[key], victim)
		t.showBudget(key, func(*corev1.Pod) bool { return false })
		t.after(budgetLag, func() { t.showBudget(key, func(pod *corev1.Pod) bool { return pod == victim }) })
	}
}

// showBudget gives the engine a budget as it was last seen, less the victims that it has yet to count.
func (t *leaderSession) showBudget(key kube.Key, counted func(*corev1.Pod) bool) {
	victims := slices.DeleteFunc(t.uncounted[key], counted)
	if t.uncounted[key] = victims; len(victims) == 0 {
		delete(t.uncounted, key)
	}
	if budget, exists := t.view.Get(key).(*policyv1.PodDisruptionBudget); exists {
		budget = new(*budget)
		budget.Status.DisruptionsAllowed = max(budget.Status.DisruptionsAllowed-int32(len(victims)), 0)
		t.engine.Set(budget)
	}
}
