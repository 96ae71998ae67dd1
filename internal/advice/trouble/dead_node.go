package trouble

import (
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth/berth/internal/advice/diagnose"
	"github.com/berth/berth/internal/base/fact"
	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/base/words"
	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/internal/cluster/store"
	"github.com/berth/berth/internal/cluster/workload"
	"github.com/berth/berth/internal/engine"
	"github.com/berth/berth/internal/simulation"
)

func onDeadNode(e Evidence, pod *corev1.Pod, owner *diagnose.Owner, node *corev1.Node) *Trouble {
	t := &Trouble{MayPass: true, Notes: diagnose.ConditionNotes(node)}
	t.Code, t.Data, t.Root = NodeDown, fact.Data{"node": node.Name}, kube.KeyOf(node)
	if ready := kube.NodeCondition(node, corev1.NodeReady); ready != nil {
		t.Since = ready.LastTransitionTime.Time
	}
	for _, taint := range node.Spec.Taints {
		if taint.Key == corev1.TaintNodeUnreachable && taint.TimeAdded != nil {
			t.Since = taint.TimeAdded.Time
		}
	}
	t.Clause = "its node " + node.Name + " does not answer"
	if zone, nodes := diagnose.DownZone(e.View, node); zone != "" {
		t.Clause, t.Root = t.Clause+", nor does any other of the "+strconv.Itoa(len(nodes))+" in "+zone, kube.Key{Kind: diagnose.Zone, Name: zone}
	}
	_, evicted := engine.Eviction(pod.Spec.Tolerations, []corev1.Taint{{Key: corev1.TaintNodeUnreachable, Effect: corev1.TaintEffectNoExecute}})
	switch {
	case pod.DeletionTimestamp != nil:
		t.Code, t.Clause = StuckTerminating, t.Clause+", so the pod stays Terminating"
		t.Notes = append(t.Notes, "Only the node's kubelet can confirm that the pod has stopped.")
		if owner.Workload.Kind == kube.StatefulSet {
			t.Notes = append(t.Notes, "A StatefulSet makes no second pod of the same name until then.")
		}
	case !evicted:
		t.Clause += ", and the pod tolerates that for ever"
	}

	var dead []*corev1.Node
	for _, sibling := range workload.Pods(e, owner.Workload) {
		if other := store.Get[*corev1.Node](e, "", sibling.Spec.NodeName); !kube.Finished(sibling) && !simulation.Alive(other) && !slices.Contains(dead, other) {
			dead = append(dead, other)
		}
	}
	t.freeFrom(e, pod, dead...)
	return t
}

// freeFrom offers to give up some dead nodes, with new ones in their place if need be, or to bring them back.
func (t *Trouble) freeFrom(e Evidence, pod *corev1.Pod, dead ...*corev1.Node) {
	var names []string
	var repairs, additions []diagnose.Change
	for _, node := range dead {
		repair, add := diagnose.ForSickNode(e.View, pod, node)
		names, additions = append(names, node.Name), append(additions, add...)
		if len(repair) > 0 && (repair[0].ForNodes != nil || !slices.ContainsFunc(repairs, repair[0].SameAdvice)) {
			repairs = append(repairs, repair...)
		}
	}
	if len(names) == 0 {
		return
	}
	t.offer(diagnose.OutOfService(names))
	if len(additions) > 0 {
		additions[0].Cost += diagnose.CostPlain // beyond a detour, if the taint is enough
		t.offer(append(additions, diagnose.OutOfService(names))...)
	}
	t.offer(repairs...)
}

func stuckTerminating(e Evidence, pod *corev1.Pod, owner *diagnose.Owner) *Trouble {
	if !simulation.Overdue(pod, e.ReadAt) {
		return nil
	}
	t := &Trouble{Since: pod.DeletionTimestamp.Time, Inspect: kube.Kubectl(pod.Namespace, "describe", "pod", pod.Name)}
	t.Code, t.Data = StuckTerminating, fact.Data{"node": pod.Spec.NodeName}
	t.Clause = "the kubelet on " + pod.Spec.NodeName + " has not confirmed that the pod has stopped"
	t.Notes = diagnose.Relay(e, kube.KeyOf(pod), pod.UID, cluster.IsWarning)
	if len(pod.Finalizers) > 0 {
		t.Clause, t.Data["finalizers"] = pod.Name+" stays Terminating for its finalizer "+words.And(pod.Finalizers), pod.Finalizers
		t.Notes = append(t.Notes, "A finalizer is removed by the controller that added it. See whether that one runs.")
		held := slices.DeleteFunc(workload.Pods(e, owner.Workload), func(other *corev1.Pod) bool {
			return other.Name == pod.Name || other.DeletionTimestamp == nil || !slices.Equal(other.Finalizers, pod.Finalizers)
		})
		t.offer(removeFinalizers(append([]*corev1.Pod{pod}, held...)))
	}
	return t
}

func removeFinalizers(pods []*corev1.Pod) diagnose.Change {
	var names []string
	for _, pod := range pods {
		names = append(names, pod.Name)
	}
	slices.Sort(names)
	patch := slices.Concat([]string{"patch", "pod"}, names, []string{"--type=json", "-p", `[{"op":"remove","path":"/metadata/finalizers"}]`})
	return diagnose.Change{
		Code: "RemoveFinalizers", Summary: "if that controller is gone for good, remove the finalizer by hand", Cost: diagnose.CostRisky, Assumed: true,
		Commands: []kube.Command{kube.Kubectl(pods[0].Namespace, patch...)},
		Effects:  []string{"Whatever that controller was to clean up or to save is then left undone."},
		Cluster: func(e *diagnose.Draft) {
			for _, pod := range pods {
				released := new(*pod)
				released.Finalizers = nil
				e.Set(released)
				e.Stop(released)
			}
		},
	}
}
