package engine

import (
	"cmp"
	"math"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// lineup is a node's pods as preemption sees them. It is kept until they or their budgets change.
type lineup struct {
	current bool
	epoch   int
	// cheapest has the loss of each pod, the least first. floor repeats that one, where it is quick to reach.
	floor    loss
	cheapest []loss
	// largest is the most that any one of them requests.
	largest amounts
	// reserved is what the nominated pods request, and reservedFrom the lowest priority among them.
	reserved     amounts
	reservedFrom int32
	// pods has the most important first.
	pods []budgetedPod
}

type budgetedPod struct {
	*podInfo
	budgets []*budget
}

// lineups is indexed by slot.
type lineups []lineup

func (l lineups) outdate(slot int32) {
	if int(slot) < len(l) {
		l[slot] = lineup{}
	}
}

func (e *Engine) lineup(slot int32) *lineup {
	if int(slot) >= len(e.lineups) {
		e.lineups = grown(e.lineups, len(e.nodes.bySlot))
	}
	l := &e.lineups[slot]
	if !l.current || l.epoch != e.budgets.epoch {
		*l = e.newLineup(e.nodes.bySlot[slot])
	}
	return l
}

func (e *Engine) newLineup(h *nodeInfo) lineup {
	pods := h.pods
	l := lineup{current: true, epoch: e.budgets.epoch, cheapest: make([]loss, len(pods)), pods: make([]budgetedPod, len(pods))}
	for i, pod := range pods {
		l.pods[i] = budgetedPod{pod, e.budgets.covering(pod)}
		l.cheapest[i] = lossOf(pod, slices.ContainsFunc(l.pods[i].budgets, func(b *budget) bool { return b.Status.DisruptionsAllowed < 1 }))
		l.largest.raiseTo(pod.requests)
	}
	l.reservedFrom = math.MaxInt32
	for _, pod := range h.nominated {
		l.reserved.add(pod.requests)
		l.reservedFrom = min(l.reservedFrom, pod.priority)
	}
	slices.SortFunc(l.pods, func(a, b budgetedPod) int { return byImportance(a.podInfo, b.podInfo) })
	slices.SortFunc(l.cheapest, func(a, b loss) int { return a.compare(&b) })
	if len(pods) > 0 {
		l.floor = l.cheapest[0]
	}
	return l
}

// below returns the pods of less than a priority.
func (l *lineup) below(priority int32) []budgetedPod {
	if at := slices.IndexFunc(l.pods, func(pod budgetedPod) bool { return pod.priority < priority }); at >= 0 {
		return l.pods[at:]
	}
	return nil
}

// loss is what kube-scheduler weighs about the victims on one node.
type loss struct {
	overBudget, victims int32
	// priority and started are those of the most important victim.
	priority int32
	started  time.Duration
	// prioritySum shifts priorities above zero, so that one more victim never lowers it.
	prioritySum int64
}

func lossOf(pod *podInfo, overBudget bool) loss {
	l := loss{victims: 1, priority: pod.priority, started: math.MaxInt64, prioritySum: int64(pod.priority) - math.MinInt32}
	if overBudget {
		l.overBudget = 1
	}
	if start := pod.Status.StartTime; start != nil {
		l.started = start.Sub(time.Unix(0, 0))
	}
	return l
}

func (l *loss) add(more *loss) {
	if l.victims == 0 || more.priority > l.priority || more.priority == l.priority && more.started < l.started {
		l.priority, l.started = more.priority, more.started
	}
	l.overBudget, l.victims, l.prioritySum = l.overBudget+more.overBudget, l.victims+more.victims, l.prioritySum+more.prioritySum
}

// compare puts the lesser loss first.
func (l *loss) compare(other *loss) int {
	switch {
	case l.overBudget != other.overBudget:
		return cmp.Compare(l.overBudget, other.overBudget)
	case l.priority != other.priority:
		return cmp.Compare(l.priority, other.priority)
	case l.prioritySum != other.prioritySum:
		return cmp.Compare(l.prioritySum, other.prioritySum)
	case l.victims != other.victims:
		return cmp.Compare(l.victims, other.victims)
	}
	return cmp.Compare(other.started, l.started)
}

// promises returns a loss that no preemption on a node can beat, if that is less than a bar: as few victims as could free
// the resources, and those the cheapest.
func (q *query) promises(slot int32, bar *prospect) (least prospect, better bool) {
	l, victims := q.lineup(slot), int64(1)
	if floor := (prospect{l.floor, q.nodes.ranks[slot]}); !floor.beats(bar) {
		return least, false
	}
	for i := range q.needs {
		n := &q.needs[i]
		_, free := n.column.at(slot)
		if l.reservedFrom >= q.priority && (q.itself() == nil || q.itself().nodeInfo.slot != slot) {
			free -= l.reserved.get(n.name)
		}
		if short := n.value - free; short > 0 && !n.excuses(slot) {
			if each := max(l.largest.takes(n.name), 1); short > each {
				victims = max(victims, (short-1)/each+1)
			}
		}
	}
	for i := range l.cheapest {
		if pod := &l.cheapest[i]; pod.priority < q.priority {
			if least.add(pod); int64(least.victims) == victims {
				least.rank = q.nodes.ranks[slot]
				return least, least.beats(bar)
			}
		}
	}
	return least, false
}

// takes is what a pod with these requests takes of a node's resource.
func (a *amounts) takes(name corev1.ResourceName) int64 {
	if name == corev1.ResourcePods {
		return 1
	}
	return a.get(name)
}
