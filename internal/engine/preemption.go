package engine

import (
	"cmp"
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"

	"github.com/berth/berth/internal/base/kube"
)

// Preemption is the pods that must leave a node to make room.
type Preemption struct {
	Node string
	// Victims has the most important first.
	Victims []*corev1.Pod
	// OverBudget counts the victims whose disruption budget does not allow it. Preemption goes ahead all the same.
	OverBudget int
}

// Preempt returns whom kube-scheduler would remove for a pod that fits nowhere,
// had it looked at every node; nil if that cannot help or is not allowed.
func (e *Engine) Preempt(pod *corev1.Pod) *Preemption {
	if !e.anyBelow(corev1helpers.PodPriority(pod)) {
		return nil
	}
	q := e.newQuery(pod)
	if feasible, _ := q.feasible(); !feasible.empty() || !q.profile.Preempt || q.wholeRefusal() != "" || q.claims.waits() || q.claims.lateRefusal() != "" || q.claims.endsAttempt() {
		return nil
	}
	preemption, _ := q.preempt(q.firstReasons(nil), nil)
	return preemption
}

func (e *Engine) anyBelow(priority int32) bool {
	for placed := range e.priorities {
		if placed < priority {
			return true
		}
	}
	return false
}

const noVictims = "No preemption victims found for incoming pod"

// preempt finds the best of the contested nodes, and counts in obstacles why
// the others will not do. If the pod may not preempt at all, it says why.
func (q *query) preempt(contested nodeSet, obstacles reasonCounts) (_ *Preemption, ineligible string) {
	if policy := q.pod.Spec.PreemptionPolicy; policy != nil && *policy == corev1.PreemptNever {
		return nil, "not eligible due to preemptionPolicy=Never."
	}
	if q.awaitsVictims(contested) {
		return nil, "not eligible due to a terminating pod on the nominated node."
	}
	if !q.anyBelow(q.priority) {
		obstacles.add(noVictims, contested.count())
		return nil, ""
	}
	best := q.bestCandidate(contested, obstacles)
	if best == nil {
		return nil, ""
	}
	preemption := &Preemption{Node: q.nodes.sorted[best.rank].name, OverBudget: int(best.overBudget)}
	for _, victim := range best.pods {
		preemption.Victims = append(preemption.Victims, victim.Pod)
	}
	return preemption, ""
}

// prospect is a loss on the node of that rank.
type prospect struct {
	loss
	rank int32
}

var hopeless = prospect{loss: loss{overBudget: math.MaxInt32}}

func (p *prospect) beats(other *prospect) bool {
	order := p.compare(&other.loss)
	return order < 0 || order == 0 && p.rank < other.rank
}

// bestCandidate looks first at the node that promises the least loss, and then only at those that promise less than it has found.
func (q *query) bestCandidate(contested nodeSet, obstacles reasonCounts) (best *candidate) {
	q.nodes.inOrder()
	consider := func(h *nodeInfo) {
		if q.contests(contested, h) {
			if c := q.candidateOn(h, obstacles); c != nil && (best == nil || c.beats(&best.prospect)) {
				best = c
			}
		}
	}
	left, hope := q.copyOf(contested), hopeless
	for slot := range left.slots() {
		if p, better := q.promises(slot, &hope); better {
			hope = p
		}
	}
	if hope != hopeless {
		h := q.nodes.sorted[hope.rank]
		if consider(h); best != nil && best.prospect == hope {
			return best
		}
		left.remove(h.slot)
	}
	for slot := range left.slots() {
		bar := &hopeless
		if best != nil {
			bar = &best.prospect
		}
		// If no node will do, the message tells why for each.
		if _, better := q.promises(slot, bar); better || best == nil && obstacles != nil {
			consider(q.nodes.bySlot[slot])
		}
	}
	return best
}

// contests reports whether kube-scheduler would try preemption on a node, given what firstReasons has returned.
func (q *query) contests(contested nodeSet, h *nodeInfo) bool {
	return contested.has(h.slot) && (len(h.nominated) == 0 || q.countCrowded(nil, h))
}

// awaitsVictims reports whether pods that were preempted are still leaving the pod's nominated node.
func (q *query) awaitsVictims(contested nodeSet) bool {
	h := q.nodes.live(q.pod.Status.NominatedNodeName)
	if h == nil || !q.contests(contested, h) {
		return false
	}
	return slices.ContainsFunc(h.pods, func(pod *podInfo) bool {
		c := kube.Condition(pod.Pod, corev1.DisruptionTarget)
		return pod.terminating && pod.priority < q.priority &&
			c != nil && c.Status == corev1.ConditionTrue && c.Reason == corev1.PodReasonPreemptionByScheduler
	})
}

type candidate struct {
	prospect
	pods []*podInfo // the most important first
}

// candidateOn removes every pod of lower priority, then lets as many back as
// still leave room: first those that a budget protects, the more important first.
func (q *query) candidateOn(h *nodeInfo, obstacles reasonCounts) *candidate {
	s, lower := &site{nodeInfo: h}, q.lineup(h.slot).below(q.priority)
	for _, pod := range lower {
		s.gone = append(s.gone, pod.podInfo)
	}
	if len(s.gone) == 0 {
		obstacles.add(noVictims, 1)
		return nil
	}
	if f, blockers := q.firstObstacle(s, nil); f != nil {
		q.countNode(obstacles, f.rule, blockers)
		q.claims.noteWhilePreempting(blockers[0])
		return nil
	}
	protected, unprotected := splitByBudget(lower)
	c := &candidate{prospect: prospect{rank: q.nodes.ranks[h.slot]}}
	s.come = make([]*podInfo, 0, len(s.gone))
	for i, pod := range append(protected, unprotected...) {
		s.come = append(s.come, pod)
		if f, _ := q.firstObstacle(s, func(r *rule) bool { return r.podsMatter }); f != nil {
			s.come = s.come[:len(s.come)-1]
			c.pods = append(c.pods, pod)
			c.add(new(lossOf(pod, i < len(protected))))
		}
	}
	if len(c.pods) == 0 {
		return nil
	}
	slices.SortFunc(c.pods, byImportance)
	return c
}

func byImportance(a, b *podInfo) int {
	if a.priority != b.priority {
		return cmp.Compare(b.priority, a.priority)
	}
	if order := byStart(a, b); order != 0 {
		return order
	}
	return byName(a.Pod, b.Pod)
}

// byStart puts a pod that has not started after all that have.
func byStart(a, b *podInfo) int {
	switch first, second := a.Status.StartTime, b.Status.StartTime; {
	case first == nil && second == nil:
		return 0
	case first == nil:
		return 1
	case second == nil:
		return -1
	default:
		return first.Compare(second.Time)
	}
}
