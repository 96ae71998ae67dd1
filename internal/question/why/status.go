package why

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth/berth/internal/base/kube"
)

// clause makes another program's message fit into a sentence.
func clause(message string) string {
	return strings.TrimRight(strings.Join(strings.Fields(message), " "), ". ")
}

// disruption says who is removing the pod, if its status tells.
func disruption(pod *corev1.Pod) string {
	if c := kube.Condition(pod, corev1.DisruptionTarget); c != nil && c.Status == corev1.ConditionTrue {
		return clause(cmp.Or(c.Message, c.Reason))
	}
	return ""
}

// startTrouble says why a container is not running, if its status tells of more than the usual wait.
func startTrouble(pod *corev1.Pod) string {
	for i, status := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		name := "container " + status.Name
		if i < len(pod.Status.InitContainerStatuses) {
			name = "init " + name
		}
		switch waiting := status.State.Waiting; {
		case waiting == nil && status.State.Running != nil && i < len(pod.Status.InitContainerStatuses) && !status.Ready && pod.Status.Phase == corev1.PodPending:
			return name + " is still running"
		case waiting == nil || waiting.Reason == "ContainerCreating" || waiting.Reason == "PodInitializing":
		case strings.Contains(waiting.Reason, "Image"):
			return fmt.Sprintf("the image %s of %s cannot be pulled (%s)", status.Image, name, waiting.Reason)
		case waiting.Message == "":
			return fmt.Sprintf("%s is in %s", name, waiting.Reason)
		default:
			return fmt.Sprintf("%s is in %s (%s)", name, waiting.Reason, clause(waiting.Message))
		}
	}
	return ""
}

// recordedMessage is the scheduler's last refusal.
func recordedMessage(pod *corev1.Pod) string {
	if c := kube.Condition(pod, corev1.PodScheduled); c != nil && c.Status == corev1.ConditionFalse && c.Reason != corev1.PodReasonSchedulingGated {
		return c.Message
	}
	return ""
}

var namedTaint = regexp.MustCompile(`taint( \{[^}]*\}|\(s\))`)

// reasonsIn gives a scheduler's reasons, without their counts and the taints that older releases name.
func reasonsIn(message string) []string {
	_, reasons, _ := strings.Cut(message, "nodes are available: ")
	reasons = namedTaint.ReplaceAllString(reasons, "taint")
	reasons, _, _ = strings.Cut(reasons+" ", ". ")
	list := strings.Split(reasons, ", ")
	for i := range list {
		list[i] = strings.TrimLeft(list[i], "0123456789 ")
	}
	slices.Sort(list)
	return slices.Compact(list)
}

// compareWithScheduler shows the scheduler's last word where it is not Berth's.
func (d *diagnosis) compareWithScheduler(a *Answer) {
	recorded := recordedMessage(d.pod)
	if recorded == "" || slices.Equal(reasonsIn(recorded), reasonsIn(a.SchedulerMessage)) {
		return
	}
	a.RecordedMessage = recorded
	if a.Status == Schedulable {
		a.Notes = append(a.Notes, "The scheduler last refused it. Either the cluster has changed since, and it tries again within five minutes, "+
			"or it has rules that Berth was not given (see --scheduler-config), or the dump lacks some pods.")
	}
}

// conditionNotes relays what an unhealthy node says of itself.
func conditionNotes(node *corev1.Node) (notes []string) {
	for _, c := range node.Status.Conditions {
		healthy := (c.Type == corev1.NodeReady) == (c.Status == corev1.ConditionTrue)
		if said := strings.Trim(c.Reason+": "+c.Message, ": ."); !healthy && said != "" && (c.Type == corev1.NodeReady || c.Status == corev1.ConditionTrue) {
			notes = append(notes, fmt.Sprintf("%s reports %s=%s (%s).", node.Name, c.Type, c.Status, said))
		}
	}
	return notes
}
