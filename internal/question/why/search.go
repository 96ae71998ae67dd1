package why

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/berth/berth/internal/cluster/admission"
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
	changes []change
	node    string
	cost    float64
	// unwanted is set if the pod's own wishes rule the node out.
	unwanted bool
}

func (a attempt) with(c change) attempt {
	return attempt{append(slices.Clip(a.changes), c), cmp.Or(c.adds, a.node), a.cost + c.cost, a.unwanted}
}

// search finds the cheapest sets of changes that let the pod in. It starts from one node of each near group, and
// extends the cheapest attempt by each remedy for the first thing still in its way. Given changes are part of every set.
func (d *diagnosis) search(given ...change) (found [][]change) {
	var open []attempt
	for i, g := range d.groups[:min(len(d.groups), maxTargets)] {
		open = append(open, attempt{given, roomiest(g, len(d.replicas)).Name, float64(i) / 100, g.ruledOut && i > 0})
	}
	for _, n := range d.feasible[:min(len(d.feasible), 1)] {
		open = append(open, attempt{changes: given, node: n.Node.Name})
	}
	for _, pool := range d.pools() {
		open = append(open, attempt{changes: given}.with(pool.launch))
	}
	for trials := 0; len(open) > 0 && trials < maxTrials && len(found) < maxFixes; trials++ {
		slices.SortStableFunc(open, func(a, b attempt) int { return cmp.Compare(a.cost, b.cost) })
		next := open[0]
		if open = open[1:]; len(found) > 0 && next.cost > costOf(found[0])+maxDetour {
			break
		}
		if slices.ContainsFunc(found, func(earlier []change) bool { return repeats(next.changes, earlier) }) {
			continue
		}
		remedies, opened := d.remediesFor(next)
		for _, c := range remedies {
			open = append(open, next.with(c))
		}
		if !opened || !d.holds(next.changes) {
			continue
		}
		changes := d.minimal(next.changes, len(given))
		if len(changes) > 0 && d.admissible(changes) && !slices.ContainsFunc(found, func(earlier []change) bool { return repeats(changes, earlier) }) {
			found = append(found, changes)
		}
	}
	slices.SortStableFunc(found, func(a, b []change) int { return cmp.Compare(costOf(a), costOf(b)) })
	return found
}

func costOf(changes []change) (cost float64) {
	for _, c := range changes {
		cost += c.cost
	}
	return cost
}

// repeats reports whether the changes hold all the advice of an earlier fix.
func repeats(changes, earlier []change) bool {
	return !slices.ContainsFunc(earlier, func(old change) bool {
		return !old.qualifies && !slices.ContainsFunc(changes, func(c change) bool { return c.kind == old.kind })
	})
}

// roomiest picks the node of a group that is least short of room. For several replicas it picks one that leaves a
// node at least as roomy for each, unless that costs much.
func roomiest(g *group, replicas int) *corev1.Node {
	shares := make([]float64, len(g.nodes))
	for j := range g.nodes {
		shares[j] = 1
		for _, all := range g.obstacles {
			if o, short := all[j].(shortage); short {
				shares[j] = min(shares[j], float64(o.Free)/float64(o.Needed))
			}
		}
	}
	sorted := slices.Sorted(slices.Values(shares))
	share := sorted[len(sorted)-1]
	if enough := sorted[max(len(sorted)-max(2*replicas-1, 1), 0)]; enough >= 0.75*share { // the spare nodes allow for spread rules
		share = enough
	}
	return g.nodes[slices.Index(shares, share)].Node
}

// remediesFor returns the ways to go on from an attempt, or that it has opened its node.
func (d *diagnosis) remediesFor(a attempt) (remedies []change, opened bool) {
	d.try(a.changes, 0, func(pod *corev1.Pod) {
		t := &trial{diagnosis: d, changes: a.changes, pod: pod, node: d.engine.Node(a.node), unwanted: a.unwanted}
		for _, c := range a.changes {
			t.fresh, t.launched = t.fresh || c.adds != "", t.launched || c.launched
		}
		obstacles := d.appendObstacles(nil, d.heeded(d.engine.Blockers(pod, a.node)))
		if opened = len(obstacles) == 0; !opened && len(a.changes) < maxParts {
			// Labels go first: whether the pod is meant for the node decides what the rest costs.
			first := max(slices.IndexFunc(obstacles, func(o obstacle) bool { _, isDemand := o.(*demand); return isDemand }), 0)
			remedies = slices.DeleteFunc(obstacles[first].remedies(t), func(c change) bool { return !t.advances(c) })
		}
	})
	return remedies, opened
}

// advances reports whether a change is new to the trial, and can be made in the owner. What admission or a webhook
// has added to the pod is not in its template, and would come back.
func (t *trial) advances(c change) bool {
	if slices.ContainsFunc(t.changes, func(made change) bool { return made.kind == c.kind }) {
		return false
	}
	if c.template == nil {
		return true
	}
	before := changedTemplate(t.owner.template.DeepCopy(), t.changes)
	return !equality.Semantic.DeepEqual(before, changedTemplate(before.DeepCopy(), []change{c}))
}

// minimal drops each change that the fix can do without, apart from the first few.
func (d *diagnosis) minimal(changes []change, keep int) []change {
	for i := keep; i < len(changes); i++ {
		if fewer := slices.Delete(slices.Clone(changes), i, i+1); d.holds(fewer) {
			changes, i = fewer, keep-1
		}
	}
	return changes
}

// admissible is false if the API server would refuse the changed pod: for a LimitRange, say, or a toleration that
// the namespace does not allow.
func (d *diagnosis) admissible(changes []change) bool {
	if !editsTemplate(changes) {
		return true
	}
	// Full admission announces what it assumes, which is noise unless the namespace sets limits.
	check := admission.Validate
	if slices.ContainsFunc(d.cluster.LimitRanges, func(limits *corev1.LimitRange) bool { return limits.Namespace == d.pod.Namespace }) ||
		slices.ContainsFunc(d.cluster.Namespaces, func(n *corev1.Namespace) bool {
			return n.Name == d.pod.Namespace && n.Annotations[admission.AllowedTolerationsAnnotation] != ""
		}) {
		check = d.admit
	}
	accepts := func(pod *corev1.Pod) bool {
		pod = pod.DeepCopy()
		unmergeLabelKeys(&pod.Spec)
		return check(pod) == nil
	}
	return accepts(changedPod(d.pod, changes)) || !accepts(d.pod)
}
