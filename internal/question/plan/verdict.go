package plan

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/cluster/store"
	"github.com/berth/berth/internal/simulation/controllers"
)

// outcome is how a run ends.
type outcome struct {
	workloads []Workload
	findings  []Finding
	pending   []waiting
	// events is only kept for the run without steps.
	events []Event
}

// waiting is a pod that is left Pending.
type waiting struct {
	pod      *corev1.Pod
	workload store.Key
	anyway   bool
}

// end is when the last thing happened.
func (r *run) end() float64 {
	if len(r.events) == 0 {
		return 0
	}
	return r.events[len(r.events)-1].AtSeconds
}

// outcome judges a run that has come to rest. What the control, a run without the steps, has too is no bad news.
func (r *run) outcome(control *outcome) *outcome {
	o := &outcome{pending: r.leftPending(control)}
	o.workloads = r.workloads(control)
	r.findTrouble(o.pending)
	r.findPlacementTrouble(o.pending)
	o.findings = r.sortedFindings(control)
	return o
}

func (r *run) leftPending(control *outcome) (pending []waiting) {
	spare, same := map[store.Key]int{}, map[store.Key]bool{}
	if control != nil {
		for _, w := range control.pending {
			spare[w.workload]++
			same[store.KeyOf(w.pod)] = true
		}
	}
	for obj := range r.Find(pendingPods, store.Term{}) {
		pod := obj.(*corev1.Pod)
		w := waiting{pod, controllers.WorkloadOf(r, pod), same[store.KeyOf(pod)]}
		if w.anyway {
			spare[w.workload]--
		}
		pending = append(pending, w)
	}
	for i := range pending {
		if w := &pending[i]; !w.anyway && spare[w.workload] > 0 {
			w.anyway = true
			spare[w.workload]--
		}
	}
	return pending
}

var pendingPods = &store.Index{Kind: store.Pod, Terms: func(obj store.Object, terms []store.Term) []store.Term {
	if kube.Unplaced(obj.(*corev1.Pod)) {
		terms = append(terms, store.Term{})
	}
	return terms
}}

func (r *run) sortedFindings(control *outcome) []Finding {
	type topic struct {
		kind    FindingType
		subject string
	}
	anyway := map[topic]string{}
	if control != nil {
		for _, f := range control.findings {
			anyway[topic{f.Type, f.Subject}] = f.Message
		}
	}
	findings := append([]Finding{}, r.findings...)
	for i := range findings {
		if f := &findings[i]; anyway[topic{f.Type, f.Subject}] == f.Message {
			f.Anyway, f.BadNews = true, false
		}
	}
	slices.SortStableFunc(findings, func(a, b Finding) int {
		return cmp.Or(cmp.Compare(slices.Index(findingOrder, a.Type), slices.Index(findingOrder, b.Type)), strings.Compare(a.Subject, b.Subject))
	})
	return slices.Compact(findings)
}
