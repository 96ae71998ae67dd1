package fix

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth/berth/internal/advice/diagnose"
	"github.com/berth/berth/internal/cluster/admission"
	"github.com/berth/berth/internal/cluster/store"
)

// The bounds of the search for fixes.
const (
	maxFixes   = 3
	maxParts   = 6
	maxTargets = 8
	maxTrials  = 250
	// maxDetour is how much more than the best fix another may cost, and still be worth a reader's time.
	maxDetour = 6.5
)

// attempt is some changes that aim to open one node.
type attempt struct {
	diagnose.Target
	changes []diagnose.Change
	cost    float64
}

func (a attempt) with(c diagnose.Change) attempt {
	a.Node, a.changes, a.cost = cmp.Or(c.Adds, a.Node), append(slices.Clip(a.changes), c), a.cost+c.Cost
	return a
}

// search finds the cheapest sets of changes that let the pod in. It starts from one node of each near group, and
// extends the cheapest attempt by each remedy for the first thing still in its way. Given changes are part of every set.
func search(d *diagnose.Diagnosis, given ...diagnose.Change) (found [][]diagnose.Change) {
	var open []attempt
	for i, target := range diagnose.Targets(d, maxTargets) {
		open = append(open, attempt{target, given, float64(i) / 100})
	}
	for _, n := range d.Feasible[:min(len(d.Feasible), 1)] {
		open = append(open, attempt{Target: diagnose.Target{Node: n.Node.Name}, changes: given})
	}
	for _, launch := range diagnose.Launches(d) {
		open = append(open, attempt{changes: given}.with(launch))
	}
	for trials := 0; len(open) > 0 && trials < maxTrials && len(found) < maxFixes; trials++ {
		slices.SortStableFunc(open, func(a, b attempt) int { return cmp.Compare(a.cost, b.cost) })
		next := open[0]
		if open = open[1:]; len(found) > 0 && next.cost > costOf(found[0])+maxDetour {
			break
		}
		if slices.ContainsFunc(found, func(earlier []diagnose.Change) bool { return repeats(next.changes, earlier) }) {
			continue
		}
		remedies, opened := diagnose.Remedies(d, next.Target, next.changes)
		for _, c := range remedies {
			if len(next.changes) < maxParts {
				open = append(open, next.with(c))
			}
		}
		if !opened || !diagnose.Holds(d, next.changes) {
			continue
		}
		changes := minimal(d, next.changes, len(given))
		if slices.ContainsFunc(changes, takesDoing) && admissible(d, changes) && !slices.ContainsFunc(found, func(earlier []diagnose.Change) bool { return repeats(changes, earlier) }) {
			found = append(found, changes)
		}
	}
	slices.SortStableFunc(found, func(a, b []diagnose.Change) int { return cmp.Compare(costOf(a), costOf(b)) })
	return found
}

// takesDoing is false for a node that an autoscaler launches by itself, which only comes of the other changes.
func takesDoing(c diagnose.Change) bool { return !c.Launched || c.Manual }

func costOf(changes []diagnose.Change) (cost float64) {
	for _, c := range changes {
		cost += c.Cost
	}
	return cost
}

// repeats reports whether the changes hold all the advice of an earlier fix.
func repeats(changes, earlier []diagnose.Change) bool {
	return !slices.ContainsFunc(earlier, func(old diagnose.Change) bool {
		return !old.Qualifies && !slices.ContainsFunc(changes, old.SameAdvice)
	})
}

// minimal drops each change that the fix can do without, apart from the first few.
func minimal(d *diagnose.Diagnosis, changes []diagnose.Change, keep int) []diagnose.Change {
	for i := keep; i < len(changes); i++ {
		if fewer := slices.Delete(slices.Clone(changes), i, i+1); diagnose.Holds(d, fewer) {
			changes, i = fewer, keep-1
		}
	}
	return changes
}

// admissible is false if the API server would refuse the changed pod: for a LimitRange, say, or a toleration that
// the namespace does not allow.
func admissible(d *diagnose.Diagnosis, changes []diagnose.Change) bool {
	if !diagnose.EditsTemplate(changes) {
		return true
	}
	// Full admission announces what it assumes, which is noise unless the namespace sets limits.
	check := d.View.Admission.Validate
	if namespace := store.Get[*corev1.Namespace](d.View, "", d.Pod.Namespace); len(store.List[*corev1.LimitRange](d.View, d.Pod.Namespace)) > 0 ||
		namespace != nil && namespace.Annotations[admission.AllowedTolerationsAnnotation] != "" {
		check = d.View.Admission.Admit
	}
	accepts := func(pod *corev1.Pod) bool {
		pod = pod.DeepCopy()
		unmergeLabelKeys(&pod.Spec)
		return check(pod) == nil
	}
	return accepts(diagnose.ChangedPod(d.Pod, changes)) || !accepts(d.Pod)
}
