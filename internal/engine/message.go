package engine

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth/berth/internal/base/kube"
)

// Message returns what kube-scheduler would write in the PodScheduled condition
// of a pod that fits nowhere, and nothing for one that fits.
func (e *Engine) Message(pod *corev1.Pod) string {
	q := e.newQuery(pod)
	if feasible, _ := q.feasible(); !feasible.empty() {
		return ""
	}
	message, _ := q.failure()
	return message
}

// failure gives kube-scheduler's message for a pod that fits nowhere, and the preemption that it would then try.
func (q *query) failure() (string, *Preemption) {
	total := q.nodes.count()
	if q.claims.waits() {
		return "", nil
	}
	if total == 0 {
		return "no nodes available to schedule pods", nil
	}
	if text := q.wholeRefusal(); text != "" && q.ways.devices {
		// The stray last words are an error from a later plugin, and part of the real message.
		return fmt.Sprintf("0/%d nodes are available: %s. not found", total, text), nil
	}
	message, contested := "", q.noNodes()
	switch text := cmp.Or(q.wholeRefusal(), q.claims.lateRefusal()); {
	case text != "":
		message = fmt.Sprintf("0/%d nodes are available: %s.", total, text)
	case q.claims.endsAttempt():
		return q.claims.failure.upstream().text, nil
	default:
		reasons := reasonCounts{}
		contested = q.firstReasons(reasons)
		message = reasons.sentence(total)
	}
	deallocation := ""
	if q.ways.devices && !q.release.Has(kube.PreemptionTold) {
		deallocation = map[bool]string{true: " no new claims to deallocate", false: " still not schedulable"}[q.claims == nil || q.claims.lateRefusal() != ""]
	}
	if !q.profile.Preempt {
		return message + deallocation, nil
	}
	obstacles := reasonCounts{}
	preemption, ineligible := q.preempt(contested, obstacles)
	if preemption != nil && q.release.Has(kube.PreemptionTold) {
		message += fmt.Sprintf(" preemption: found a potential placement for pod on node %s, preempting %d victims", preemption.Node, len(preemption.Victims))
	}
	if preemption != nil {
		return message, preemption
	}
	if errors := q.claims.errorsWhilePreempting(); errors != "" {
		return message + " preemption: " + errors, nil
	}
	if deallocation != "" {
		message += deallocation + ","
	}
	message += " preemption: "
	if ineligible != "" {
		return message + ineligible, nil
	}
	obstacles.add("Preemption is not helpful for scheduling", total-contested.count())
	return message + obstacles.sentence(total), nil
}

func (q *query) wholeRefusal() string {
	for _, f := range q.filters {
		if r, ok := f.filter.(refuser); ok && r.refusal() != "" {
			return r.refusal()
		}
	}
	return ""
}

// firstReasons counts each node under the first rule that refuses it, as
// kube-scheduler does, and returns the nodes where it would try preemption.
// With nil reasons it only does the latter, and leaves it to contests to judge the nodes with nominated pods.
func (q *query) firstReasons(reasons reasonCounts) (contested nodeSet) {
	contested, left := q.noNodes(), q.allNodes()
	for _, f := range q.filters {
		if affinity, ok := f.filter.(*nodeAffinityFilter); ok {
			if named := affinity.namedNodes(); named != nil {
				left.intersect(named)
				if q.release.Has(kube.UnnamedNodesTallied) {
					reasons.add("node(s) didn't satisfy plugin(s) [NodeAffinity]", q.nodes.count()-left.count())
				}
			}
		}
	}
	contested.union(q.nodes.nominated)
	contested.intersect(left)
	left.subtract(contested)
	if reasons != nil {
		for slot := range contested.slots() {
			if !q.countCrowded(reasons, q.nodes.bySlot[slot]) {
				contested.remove(slot)
			}
		}
	}
	var s site
	for _, f := range q.filters {
		refused := q.copyOf(left)
		f.narrow(left)
		refused.subtract(left)
		if bulk, ok := f.filter.(reasonCounter); ok && bulk.countReasons(refused, reasons) {
			contested.union(refused)
			continue
		}
		if reasons == nil && !f.podsMatter {
			continue
		}
		for slot := range refused.slots() {
			s.nodeInfo = q.nodes.bySlot[slot]
			if q.scratch.blockers = f.explain(&s, q.scratch.blockers[:0]); q.countNode(reasons, f.rule, q.scratch.blockers) {
				contested.add(slot)
			}
		}
	}
	return contested
}

// countCrowded is countNode for a node that pods are nominated for, of which a filter's fast answer knows nothing.
func (q *query) countCrowded(reasons reasonCounts, h *nodeInfo) (preemptible bool) {
	f, blockers := q.firstObstacle(&site{nodeInfo: h}, nil)
	return f != nil && q.countNode(reasons, f.rule, blockers)
}

// reasonCounter is a filter that can tally its reasons without explaining each node.
type reasonCounter interface {
	// countReasons tallies nodes that the filter refuses, and keeps those of them where preemption would be tried.
	// It reports whether it could.
	countReasons(refused nodeSet, reasons reasonCounts) bool
}

// reasonCounts counts nodes by kube-scheduler's wording. A nil one counts nothing.
type reasonCounts map[string]int

func (c reasonCounts) add(text string, nodes int) {
	if c != nil && nodes > 0 {
		c[text] += nodes
	}
}

// addAll counts nodes that are all refused for one reason which preemption cannot lift.
func (c reasonCounts) addAll(b Blocker, refused nodeSet) bool {
	c.add(b.upstream().text, refused.count())
	clear(refused)
	return true
}

// countNode counts one node, and reports whether preemption would be tried there.
func (q *query) countNode(c reasonCounts, r *rule, blockers []Blocker) (preemptible bool) {
	if !r.allReasons {
		blockers = blockers[:1]
	}
	preemptible = true
	for i, b := range blockers {
		why := q.reasonFor(b)
		preemptible = preemptible && why.preemptible
		if !slices.ContainsFunc(blockers[:i], func(earlier Blocker) bool { return q.reasonFor(earlier).text == why.text }) {
			c.add(why.text, 1)
		}
	}
	return preemptible
}

func (c reasonCounts) sentence(total int) string {
	parts := make([]string, 0, len(c))
	for text, nodes := range c {
		parts = append(parts, strconv.Itoa(nodes)+" "+text)
	}
	slices.Sort(parts) // as text, so 10 comes before 2
	return fmt.Sprintf("0/%d nodes are available: %s.", total, strings.Join(parts, ", "))
}
