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
	"github.com/berth/berth/internal/simulation/controllers"
)

func removing(pods []*corev1.Pod) (names []string, remove func(*Draft)) {
	for _, pod := range pods {
		names = append(names, kube.KeyOf(pod).String())
	}
	return names, func(e *Draft) {
		for _, pod := range pods {
			e.Stop(pod)
		}
	}
}

// movable reports whether a pod is replaced at once when it is deleted, and is not missed meanwhile.
func movable(d *Diagnosis, pod *corev1.Pod) bool {
	owner, _ := kube.ControllerOf(pod)
	if owner.Kind != kube.ReplicaSet && owner.Kind != kube.ReplicationController || !kube.Active(pod) {
		return false
	}
	if len(pod.Finalizers) > 0 { // the delete might hang, with the node cordoned
		return false
	}
	_, refusal := controllers.CheckEviction(d.View, pod)
	return refusal == nil
}

// moveOff makes room on the trial's node by moving the fewest pods that something would replace, and that fit elsewhere.
func (t *trial) moveOff(o obstacle) []Change {
	if t.fresh || t.unwanted {
		return nil
	}
	candidates := t.engine.PodsOn(t.node.Name)
	switch short := o.(type) {
	case shortage:
		slices.SortStableFunc(candidates, func(a, b *corev1.Pod) int {
			return cmp.Compare(engine.Requested(b, short.Resource), engine.Requested(a, short.Resource))
		})
	case deviceShortage:
		candidates = short.holders(t.Diagnosis)
	default:
		candidates = slices.DeleteFunc(candidates, func(pod *corev1.Pod) bool { return !kube.NamesClaim(&pod.Spec) })
	}
	defer t.engine.Rollback(t.engine.Checkpoint())
	closed := t.node.DeepCopy()
	closed.Spec.Unschedulable = true
	t.engine.Set(closed)
	var moved []*corev1.Pod
	for _, pod := range candidates {
		if len(moved) == words.Sample || !movable(t.Diagnosis, pod) {
			continue
		}
		replacement, mark := cluster.AsIfNew(pod), t.engine.Checkpoint()
		t.engine.Vacate(pod)
		decision := t.engine.Place(replacement)
		if decision.Node == "" || decision.Node == t.node.Name {
			t.engine.Rollback(mark)
			continue
		}
		t.engine.Assume(replacement, decision)
		moved = append(moved, pod)
		if slices.ContainsFunc(t.obstaclesOn(t.pod, t.node), func(left obstacle) bool { return left.key() == o.key() }) {
			continue
		}
		return []Change{t.move(moved, o)}
	}
	return nil
}

func (t *trial) move(pods []*corev1.Pod, o obstacle) Change {
	names, remove := removing(pods)
	var commands []kube.Command
	for _, pod := range pods {
		commands = append(commands, kube.Kubectl(pod.Namespace, "delete", "pod", pod.Name))
	}
	if !t.node.Spec.Unschedulable { // or the replacements may come straight back
		commands = slices.Concat([]kube.Command{{"cordon", t.node.Name}}, commands, []kube.Command{{"uncordon", t.node.Name}})
	}
	c := t.onNode(Change{Code: "MovePods", Subject: o.key().subject, Data: fact.Data{"pods": names}, Cost: costMovePods, Cluster: remove, Commands: commands}, "move other pods off ", "")
	c.Summary = fmt.Sprintf("move %s off %s", words.And(names), t.node.Name)
	return c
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
		Summary: "give it the PriorityClass " + class + ", so that it preempts", Cost: costPreempt, Cluster: remove, admit: raise,
		Template: func(p *corev1.PodTemplateSpec) { p.Spec.PriorityClassName = class },
		Effects:  []string{"It then preempts other pods on every node that is full, now and later. Do this only for an agent that every node needs."},
	}}
}
