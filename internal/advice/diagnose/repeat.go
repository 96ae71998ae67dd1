package diagnose

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/internal/cluster/workload"
)

// The bounds of [Repeat].
const (
	maxRepeatTrials    = 400
	maxRepeatDiagnoses = 20
)

// Repeat makes a fix's changes to nodes again on further nodes, until the pods that wait all have a place or it no longer helps.
func Repeat(d *Diagnosis, changes []Change, waiting []*corev1.Pod) []Change {
	if len(waiting) < 2 || d.Only != nil || !slices.ContainsFunc(changes, func(c Change) bool { return c.ForNodes != nil }) {
		return changes
	}
	r := repeater{model: changes, diagnoses: map[string]*Diagnosis{kube.EquivalenceKey(d.Pod): d}}
	all := slices.Clone(changes)
	Try(d, changes, 0, func(*corev1.Pod) {
		for _, pod := range waiting {
			changed := ChangedPod(d.View.Judgeable(pod), changes)
			decision := d.engine.Place(changed)
			if decision.Node == "" {
				more := r.further(d, pod)
				for _, c := range more {
					c.Cluster(&Draft{Engine: d.engine})
				}
				all, decision = append(all, more...), d.engine.Place(changed)
			}
			if decision.Node != "" {
				d.engine.Assume(changed, decision)
			}
		}
	})
	return all
}

type repeater struct {
	model []Change
	// diagnoses go by equivalence key. They only say which nodes to try.
	diagnoses map[string]*Diagnosis
	trials    int
}

// further finds a node that the model's kinds of changes open to one more pod.
func (r *repeater) further(first *Diagnosis, pod *corev1.Pod) []Change {
	pod = first.View.Judgeable(pod)
	key := kube.EquivalenceKey(pod)
	if r.diagnoses[key] == nil && len(r.diagnoses) < maxRepeatDiagnoses {
		r.diagnoses[key] = Pod(first.View, Subject{Pod: pod, Owner: first.Owner})
	}
	if r.diagnoses[key] == nil {
		return nil
	}
	d := new(*r.diagnoses[key])
	d.Pod = pod
	// The node that the fix has copied is the first to copy again.
	for _, c := range r.model {
		if c.Like == "" {
			continue
		}
		if more := r.open(d, c.Like); more != nil {
			return more
		}
	}
	for _, g := range d.groups {
		for _, n := range g.nodes {
			if g.remoteness() != d.groups[0].remoteness() || r.trials >= maxRepeatTrials {
				break
			}
			if d.View.Get(kube.KeyOf(n.Node)) == nil || stranger(d, n.Node) != "" {
				continue
			}
			if more := r.open(d, n.Node.Name); more != nil {
				return more
			}
		}
	}
	return nil
}

func (r *repeater) open(d *Diagnosis, node string) (more []Change) {
	var toPod []Change
	for _, c := range r.model {
		toPod = append(toPod, Change{Template: c.Template, admit: c.admit})
	}
	for ; r.trials < maxRepeatTrials; r.trials++ {
		remedies, opened := remediesAmong(d, Target{Node: node}, slices.Concat(toPod, more), func(c Change) bool {
			return (c.ForNodes != nil || c.Qualifies) && slices.ContainsFunc(r.model, c.SameAdvice)
		})
		if opened {
			return more
		} else if len(remedies) == 0 {
			r.trials++
			return nil
		}
		node, more = cmp.Or(remedies[0].Adds, node), append(more, remedies[0])
	}
	return nil
}

// Rivals counts those of some Pending pods that are other workloads', and would fit the nodes which some changes add.
func Rivals(d *Diagnosis, changes []Change, pending []*corev1.Pod) (count int) {
	Try(d, changes, 0, func(*corev1.Pod) {
		for _, alike := range cluster.Alike(pending) {
			if workload.KeyOf(d.View, alike[0]) != d.Owner.Workload && slices.ContainsFunc(changes, func(c Change) bool {
				return c.Adds != "" && len(d.engine.Blockers(d.View.Judgeable(alike[0]), c.Adds)) == 0
			}) {
				count += len(alike)
			}
		}
	})
	return count
}
