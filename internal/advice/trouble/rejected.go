package trouble

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth/berth/internal/advice/diagnose"
	"github.com/berth/berth/internal/base/fact"
	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/base/words"
	"github.com/berth/berth/internal/cluster/wellknown"
	"github.com/berth/berth/internal/cluster/workload"
	"github.com/berth/berth/internal/engine"
)

// lately is how long a pod that has failed still says something of its workload.
const lately = time.Hour

// Rejected is for a workload that lacks pods because kubelets refuse or evict them.
func Rejected(e Evidence, owner *diagnose.Owner, standing diagnose.Standing) *Trouble {
	failed := slices.DeleteFunc(workload.Pods(e, owner.Workload), func(pod *corev1.Pod) bool {
		return pod.Status.Phase != corev1.PodFailed || !byKubelet(pod.Status.Reason) || e.ReadAt.Sub(failedAt(pod)) > lately
	})
	// With a pod on its way, one failure is no pattern yet.
	if len(failed) == 0 || standing.Missing == 0 && (len(failed) < 2 || standing.Unready == 0) {
		return nil
	}
	slices.SortStableFunc(failed, func(a, b *corev1.Pod) int { return failedAt(a).Compare(failedAt(b)) })
	last := failed[len(failed)-1]
	node, reason := last.Spec.NodeName, last.Status.Reason
	t := &Trouble{Since: failedAt(failed[0]), Inspect: kube.Kubectl("", "describe", "node", node)}
	t.Code, t.Data = KubeletRejects, fact.Data{"node": node, "reason": reason, "pods": len(failed)}
	t.Clause = fmt.Sprintf("the kubelet on %s rejects its pods (%s)", node, reason)
	t.Notes = []string{fmt.Sprintf("%s failed like that.", words.Count(len(failed), "pod")+words.Agree(len(failed), " has", " have"))}
	if reason == "Evicted" && !strings.HasPrefix(last.Status.Message, "Pod was rejected") {
		t.Code, t.Clause = KubeletEvicts, "the kubelet on "+node+" evicts its pods"
	}
	if last.Status.Message != "" {
		t.Notes = append(t.Notes, "The kubelet said: "+words.Clause(last.Status.Message)+".")
	}
	if pinned := owner.Template.Spec.NodeName; pinned != "" && owner.Kind != kube.Pod && owner.Object != nil {
		t.Clause += ". Its template sets nodeName, so no scheduler checks that they fit"
		t.offer(dropNodeName(pinned, "use a nodeSelector and make room there"))
	} else if reason == "Evicted" && t.Code == KubeletRejects && owner.Kind != kube.DaemonSet {
		t.Notes = append(t.Notes, "It tolerates the node's pressure taint, so the scheduler sends it there again and again.")
		t.offer(stopTolerating(e.Engine().Node(node))...)
	} else if t.Code == KubeletRejects && !kube.Daemon(last) && owner.Kind != kube.Pod && kube.NodeReady(cmp.Or(e.Engine().Node(node), &corev1.Node{})) {
		t.Notes = append(t.Notes, "The scheduler sees room there that the kubelet does not have.")
	}
	if n := e.Engine().Node(node); n != nil {
		t.Notes = append(t.Notes, diagnose.ConditionNotes(n)...)
	}
	t.blame(diagnose.LastChangeOf(e.View, owner, last))
	return t
}

// pinnedToNoNode is for a pod that no kubelet will ever start. It is collected within a minute or two, and made again.
func pinnedToNoNode(e Evidence, pod *corev1.Pod, owner *diagnose.Owner) *Trouble {
	t, node := &Trouble{}, pod.Spec.NodeName
	t.Code, t.Data, t.Clause = NodeMissing, fact.Data{"node": node}, "it has the nodeName "+node+", and there is no such node"
	t.offer(dropNodeName(node, "bring that node back"))
	t.blame(diagnose.LastChangeOf(e.View, owner, pod))
	return t
}

func dropNodeName(pinned, otherwise string) diagnose.Change {
	return diagnose.Change{
		Code: "DropNodeName", Subject: pinned, Summary: "remove nodeName from its template", Cost: diagnose.CostSlip,
		Template: func(p *corev1.PodTemplateSpec) { p.Spec.NodeName = "" },
		Effects:  []string{"Its pods may then land on any node. If they need " + pinned + ", as for a hostPath, " + otherwise + "."},
	}
}

// byKubelet is false for the reasons that a deadline or a node's shutdown gives.
func byKubelet(reason string) bool {
	return !slices.Contains([]string{"", "DeadlineExceeded", "Terminated", "Shutdown", "NodeShutdown", "NodeLost"}, reason)
}

func failedAt(pod *corev1.Pod) time.Time {
	at := pod.CreationTimestamp.Time
	for _, c := range pod.Status.Conditions {
		if c.LastTransitionTime.After(at) {
			at = c.LastTransitionTime.Time
		}
	}
	return at
}

// stopTolerating takes out the tolerations that let a pod onto a node under pressure.
func stopTolerating(node *corev1.Node) []diagnose.Change {
	if node == nil {
		return nil
	}
	letsIn := func(toleration corev1.Toleration) bool {
		return slices.ContainsFunc(node.Spec.Taints, func(taint corev1.Taint) bool {
			return wellknown.AboutTaint(taint.Key).Class == wellknown.Sick && engine.Tolerates([]corev1.Toleration{toleration}, taint)
		})
	}
	return []diagnose.Change{{
		Code: "DropToleration", Summary: "remove the toleration that lets it onto sick nodes", Cost: diagnose.CostPlain,
		Template: func(p *corev1.PodTemplateSpec) { p.Spec.Tolerations = slices.DeleteFunc(p.Spec.Tolerations, letsIn) },
		Effects:  []string{"If it has to run on nodes with other taints, tolerate those by their keys."},
	}}
}
