package trouble

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth/berth/internal/advice/diagnose"
	"github.com/berth/berth/internal/advice/harm"
	"github.com/berth/berth/internal/base/fact"
	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/base/words"
	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/internal/simulation"
)

// failing is for a pod whose image cannot be pulled, or whose container does not keep running.
func failing(e Evidence, pod *corev1.Pod, owner *diagnose.Owner) *Trouble {
	container, reason := simulation.Fault(pod)
	if reason == "" {
		return nil
	}
	t := &Trouble{Inspect: kube.Kubectl(pod.Namespace, "describe", "pod", pod.Name)}
	t.Code, t.Data = ContainerFails, fact.Data{"container": container, "reason": reason}
	t.Clause = cmp.Or(diagnose.StartTrouble(pod), "container "+container+" keeps exiting")
	if strings.Contains(reason, "Image") {
		t.Code = ImagePullFails
	}
	ended := lastEnd(pod, container)
	if reason == "CrashLoopBackOff" {
		t.Clause, t.Inspect = "container "+container+" keeps crashing (CrashLoopBackOff)", kube.Kubectl(pod.Namespace, "logs", pod.Name, "-c", container, "--previous")
	}
	if ended != nil && ended.Reason == "OOMKilled" {
		t.Clause, t.Data["reason"] = "container "+container+" keeps running out of memory (OOMKilled)", ended.Reason
	} else if ended != nil {
		t.Notes = append(t.Notes, fmt.Sprintf("It last exited with code %d.", ended.ExitCode))
	}
	if t.Data["reason"] != "OOMKilled" && !strings.Contains(reason, "Config") {
		t.suspectPlatform(e, pod)
	}
	t.blame(diagnose.LastChangeOf(e.View, owner, pod))
	return t
}

func lastEnd(pod *corev1.Pod, container string) *corev1.ContainerStateTerminated {
	for _, status := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		if status.Name == container {
			return cmp.Or(status.State.Terminated, status.LastTerminationState.Terminated)
		}
	}
	return nil
}

func (t *Trouble) suspectPlatform(e Evidence, pod *corev1.Pod) {
	has, needs, sure := cluster.WrongPlatform(e, pod)
	if has.Label == "" {
		return
	}
	t.Notes = append(t.Notes, words.Capital(t.Clause)+".")
	t.Code, t.Data["label"], t.Data["value"], t.Data["sure"] = WrongPlatform, has.Label, has.Value, sure
	t.Data["node"] = pod.Spec.NodeName
	node := pod.Spec.NodeName + " (" + words.Label(has.Label, has.Value) + ")"
	if t.Clause = "its image is not built for " + node; !sure {
		t.Clause = "it fails on " + node + ", so its image is likely not built for " + has.Value
	}
	if needs != "" && !cluster.NamesLabel(&pod.Spec, has.Label) {
		t.Notes = append(t.Notes, "The scheduler does not look at images, and nothing in the pod keeps it off such nodes.")
		t.offer(diagnose.SelectNodes(has.Label, needs, "This assumes that the image is built for "+needs+"."))
	}
}

// notStarted is for a pod whose containers show no fault.
func notStarted(e Evidence, pod *corev1.Pod, node *corev1.Node) *Trouble {
	t := &Trouble{Inspect: kube.Kubectl(pod.Namespace, "describe", "pod", pod.Name)}
	if t.Code = NotStarted; pod.Status.Phase != corev1.PodPending {
		t.Code = NotReady
	}
	warns := func(reasons ...string) bool {
		return len(cluster.Events(e, kube.KeyOf(pod), pod.UID, func(event *corev1.Event) bool { return slices.Contains(reasons, event.Reason) })) > 0
	}
	since := notReadySince(pod)
	long := !since.IsZero() && e.ReadAt.Sub(since) > simulation.StartingFor+harm.ProbeDelay(pod)
	gate := slices.IndexFunc(pod.Spec.ReadinessGates, func(gate corev1.PodReadinessGate) bool {
		c := kube.Condition(pod, gate.ConditionType)
		return c == nil || c.Status != corev1.ConditionTrue
	})
	switch waits := diagnose.StartTrouble(pod); {
	case t.Code == NotStarted && warns("FailedMount", simulation.FailedAttachVolume):
		t.Clause = "a volume cannot be attached or mounted"
	case t.Code == NotStarted && warns("FailedCreatePodSandBox", "NetworkNotReady"):
		t.Clause = "its sandbox or its network cannot be set up"
	case node != nil && !kube.NodeReady(node):
		t.Clause, t.Notes, t.Root = "its node "+node.Name+" is not Ready", diagnose.ConditionNotes(node), kube.KeyOf(node)
		t.Inspect = kube.Kubectl("", "describe", "node", node.Name)
	case waits != "" && (long || since.IsZero()):
		t.Clause = waits
	case !long && !wasReady(pod):
		return nil
	case t.Code == NotStarted:
		t.Clause = "the kubelet has not started it, and reports no error"
	case gate >= 0 && !slices.ContainsFunc(pod.Status.ContainerStatuses, func(s corev1.ContainerStatus) bool { return !s.Ready }):
		t.Clause = "its readiness gate " + string(pod.Spec.ReadinessGates[gate].ConditionType) + " is not met"
	default:
		t.Clause = "it runs, but its probes do not pass"
	}
	return t
}

// wasReady reports whether a pod's readiness has changed since its containers began to run.
func wasReady(pod *corev1.Pod) bool {
	return len(pod.Status.ContainerStatuses) > 0 && !slices.ContainsFunc(pod.Status.ContainerStatuses, func(s corev1.ContainerStatus) bool {
		return s.State.Running == nil || !notReadySince(pod).After(s.State.Running.StartedAt.Add(time.Second))
	})
}
