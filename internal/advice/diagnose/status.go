package diagnose

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/base/words"
	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/internal/cluster/store"
)

// StartTrouble says why a container is not running, if its status tells of more than the usual wait.
func StartTrouble(pod *corev1.Pod) string {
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
			return fmt.Sprintf("%s is in %s (%s)", name, waiting.Reason, words.Clause(waiting.Message))
		}
	}
	return ""
}

// ConditionNotes relays what an unhealthy node says of itself.
func ConditionNotes(node *corev1.Node) (notes []string) {
	for _, c := range node.Status.Conditions {
		healthy := (c.Type == corev1.NodeReady) == (c.Status == corev1.ConditionTrue)
		if said := strings.Trim(c.Reason+": "+c.Message, ": ."); !healthy && said != "" && (c.Type == corev1.NodeReady || c.Status == corev1.ConditionTrue) {
			notes = append(notes, fmt.Sprintf("%s reports %s=%s (%s).", node.Name, c.Type, c.Status, said))
		}
	}
	return notes
}

// Relay quotes the newest few of an object's events that pass a test.
func Relay(r store.Reader, key kube.Key, uid types.UID, test func(*corev1.Event) bool) (notes []string) {
	events := cluster.Events(r, key, uid, test)
	for _, e := range events[:min(len(events), words.Sample)] {
		notes = append(notes, fmt.Sprintf("Event %s: %s.", e.Reason, words.Clause(e.Message)))
	}
	return notes
}
