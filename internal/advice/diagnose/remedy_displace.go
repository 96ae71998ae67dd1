package diagnose

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth/berth/internal/base/fact"
	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/base/words"
	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/internal/cluster/admission"
	"github.com/berth/berth/internal/engine"
)

func removing(pods []*corev1.Pod) (names []string, remove func(*engine.Engine)) {
	for _, pod := range pods {
		names = append(names, kube.KeyOf(pod).String())
	}
	return names, func(e *engine.Engine) {
		for _, pod := range pods {
			e.Remove(pod)
		}
	}
}

// moveOff makes room on the trial's node by moving the fewest pods that something would replace, and that fit elsewhere.
func (t *trial) moveOff(o obstacle) []Change {
	if t.fresh || t.unwanted {
		return nil
	}
	candidates := t.engine.PodsOn(t.node.Name)
	if short, isShortage := o.(shortage); isShortage {
		slices.SortStableFunc(candidates, func(a, b *corev1.Pod) int {
			return cmp.Compare(engine.Requested(b, short.Resource), engine.Requested(a, short.Resource))
		})
	} else {
		candidates = slices.DeleteFunc(candidates, func(pod *corev1.Pod) bool {
			return !kube.NamesClaim(&pod.Spec)
		})
	}
	defer t.engine.Rollback(t.engine.Checkpoint())
	closed := t.node.DeepCopy()
	closed.Spec.Unschedulable = true
	t.engine.Set(closed)
	var moved []*corev1.Pod
	for _, pod := range candidates {
		if _, owned := kube.ControllerOf(pod); !owned || kube.Daemon(pod) || kube.Static(pod) || len(moved) == words.Sample {
			continue
		}
		replacement := cluster.AsIfNew(pod)
		t.engine.Remove(pod)
		decision := t.engine.Place(replacement)
		if decision.Node == "" || decision.Node == t.node.Name {
			t.engine.Set(pod)
			continue
		}
		t.engine.Assume(replacement, decision)
		moved = append(moved, pod)
		if slices.ContainsFunc(appendObstacles(t.Diagnosis, nil, t.engine.Blockers(t.pod, t.node.Name)), func(left obstacle) bool { return left.key() == o.key() }) {
			continue
		}
		names, remove := removing(moved)
		return []Change{{
			Code: "MovePods", Subject: o.key().subject, Data: fact.Data{"pods": names},
			Summary: fmt.Sprintf("move %s off %s", words.And(names), t.node.Name), Cost: costMovePods, Node: t.node.Name,
			Manual: true, Cluster: remove,
			Effects: []string{fmt.Sprintf("%s elsewhere. Keep the node cordoned until %s landed, or %s may come back first.",
				words.Agree(len(moved), "It fits", "They fit"), words.Agree(len(moved), "its replacement has", "their replacements have"), words.Agree(len(moved), "it", "they"))},
		}}
	}
	return nil
}

// preemptAsDaemon gives a node agent, which has no other node to go to, the priority to make room for itself.
func (t *trial) preemptAsDaemon() []Change {
	const class = admission.NodeCritical
	if !kube.Daemon(t.pod) || t.pod.Spec.PriorityClassName == class {
		return nil
	}
	raise := func(pod *corev1.Pod) {
		pod.Spec.Priority, pod.Spec.PreemptionPolicy = new(admission.SystemPriorities[class]), nil
	}
	raised := *t.pod
	raise(&raised)
	preemption := t.engine.Preempt(&raised)
	if preemption == nil {
		return nil
	}
	names, remove := removing(preemption.Victims)
	return []Change{{
		Code: "RaisePriority", Subject: class, Data: fact.Data{"victims": names},
		Summary: "give it the priority class " + class + ", so that it preempts", Cost: costPreempt, Cluster: remove, respawn: raise,
		Template: func(p *corev1.PodTemplateSpec) { p.Spec.PriorityClassName = class },
		Effects:  []string{fmt.Sprintf("That evicts %s from %s. Only for an agent that every node needs.", words.Some(names, words.Sample), preemption.Node)},
	}}
}
