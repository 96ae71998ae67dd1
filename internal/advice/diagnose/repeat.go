package diagnose

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth/berth/internal/base/kube"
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
	var nodes []string
	for _, c := range r.model {
		if c.Like != "" {
			nodes = append(nodes, c.Like)
		}
	}
	for _, g := range d.groups {
		for _, n := range d.withoutStrangers(g).nodes {
			if g.remoteness() == d.groups[0].remoteness() && first.View.Get(kube.KeyOf(n.Node)) != nil && len(nodes) < maxRepeatTrials {
				nodes = append(nodes, n.Node.Name)
			}
		}
	}
	for _, node := range nodes {
		if more := r.open(d, node); more != nil {
			return more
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
		remedies, opened := Remedies(d, Target{Node: node}, slices.Concat(toPod, more))
		at := slices.IndexFunc(remedies, func(c Change) bool {
			return (c.ForNodes != nil || c.Qualifies) && slices.ContainsFunc(r.model, c.SameAdvice)
		})
		if opened {
			return more
		} else if at < 0 {
			r.trials++
			return nil
		}
		node, more = cmp.Or(remedies[at].Adds, node), append(more, remedies[at])
	}
	return nil
}
