package api

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/base/words"
)

type logLine struct {
	at   time.Time
	text string
}

// serveLog writes the simulated life of one of a pod's containers.
func (st *storage) serveLog(w http.ResponseWriter, req *http.Request, namespace, name string) error {
	pods, _, feed := st.cluster.FollowFromNow(kube.Pod, namespace)
	defer feed.Close()
	i := slices.IndexFunc(pods, func(pod kube.Object) bool { return pod.GetName() == name })
	if i < 0 {
		return st.notFound(name)
	}
	pod, query := pods[i].(*corev1.Pod), req.URL.Query()
	container, err := loggedContainer(pod, query)
	if err != nil || pod.Spec.NodeName == "" {
		return err
	}
	w.Header().Set("Content-Type", "text/plain")
	write := func(lines []logLine) {
		for _, line := range lines {
			if isSet(query, "timestamps") {
				fmt.Fprint(w, line.at.UTC().Format(time.RFC3339Nano), " ")
			}
			fmt.Fprintln(w, "[simulated]", line.text)
		}
		_ = http.NewResponseController(w).Flush()
	}
	lines, over := life(pod, container)
	write(wanted(lines, query, st.cluster.Now()))

	for isSet(query, "follow") && !over && waitFor(req.Context(), feed.Ready()) {
		changes, _, err := feed.Take()
		over = err != nil
		for _, change := range changes {
			if over || change.Key.Name != name {
				continue
			}
			if pod, exists := change.New.(*corev1.Pod); exists {
				told := len(lines)
				lines, over = life(pod, container)
				write(lines[min(told, len(lines)):])
			} else {
				write([]logLine{{st.cluster.Now(), "Stopped: the pod is gone."}})
				over = true
			}
		}
	}
	return nil
}

func waitFor(ctx context.Context, ready <-chan struct{}) bool {
	select {
	case <-ctx.Done():
		return false
	case <-ready:
		return true
	}
}

func isSet(query url.Values, option string) bool {
	set, _ := strconv.ParseBool(query.Get(option))
	return set
}

func loggedContainer(pod *corev1.Pod, query url.Values) (*corev1.Container, error) {
	name, containers := query.Get("container"), slices.Concat(pod.Spec.Containers, pod.Spec.InitContainers)
	var names []string
	for _, container := range containers {
		names = append(names, container.Name)
	}
	if len(pod.Spec.Containers) == 1 {
		name = cmp.Or(name, names[0])
	}
	var refusal string
	switch {
	case name == "":
		refusal = fmt.Sprintf("a container name must be specified for pod %s, choose one of: %s", pod.Name, words.Or(names))
	case !slices.Contains(names, name):
		refusal = fmt.Sprintf("container %s is not valid for pod %s", name, pod.Name)
	case isSet(query, "previous"):
		refusal = fmt.Sprintf("previous terminated container %q in pod %q not found", name, pod.Name)
	case pod.Spec.NodeName != "" && pod.Status.Phase == corev1.PodPending:
		refusal = fmt.Sprintf("container %q in pod %q is waiting to start: ContainerCreating", name, pod.Name)
	default:
		return &containers[slices.Index(names, name)], nil
	}
	return nil, apierrors.NewBadRequest(refusal)
}

// life tells what has happened to a container, and whether that is all. Later versions of a pod only add lines.
func life(pod *corev1.Pod, container *corev1.Container) (lines []logLine, over bool) {
	started := cmp.Or(pod.Status.StartTime, &pod.CreationTimestamp).Time
	lines = []logLine{{started, "No container runs in the sandbox. This is what would have happened to it."}}
	if pod.Status.Phase == corev1.PodFailed {
		return append(lines, logLine{started, "The pod failed. " + pod.Status.Message}), true
	}
	lines = append(lines, logLine{started, fmt.Sprintf("Container %s started from the image %s on %s.", container.Name, container.Image, pod.Spec.NodeName)})
	for _, status := range slices.Concat(pod.Status.ContainerStatuses, pod.Status.InitContainerStatuses) {
		if end := status.State.Terminated; status.Name == container.Name && end != nil {
			return append(lines, logLine{end.FinishedAt.Time, fmt.Sprintf("Exited with status %d.", end.ExitCode)}), true
		}
	}
	if container.StdinOnce { // kubectl follows the log in place of the terminal that it could not attach to
		return append(lines, logLine{started, "There is nothing to attach to, so its input has ended."}), true
	}
	if pod.DeletionTimestamp != nil {
		why := "the pod was deleted"
		if target := kube.Condition(pod, corev1.DisruptionTarget); target != nil {
			why = target.Message
		}
		lines = append(lines, logLine{kube.DeletedAt(pod), "Told to stop: " + why + "."})
	}
	return lines, false
}

// wanted applies kubectl's --since, --since-time and --tail.
func wanted(lines []logLine, query url.Values, now time.Time) []logLine {
	since, _ := time.Parse(time.RFC3339, query.Get("sinceTime"))
	if seconds, err := strconv.ParseInt(query.Get("sinceSeconds"), 10, 64); err == nil {
		since = now.Add(-kube.Seconds(seconds))
	}
	lines = slices.DeleteFunc(slices.Clone(lines), func(line logLine) bool { return line.at.Before(since) })
	if tail, err := strconv.Atoi(query.Get("tailLines")); err == nil && tail >= 0 {
		lines = lines[max(0, len(lines)-tail):]
	}
	return lines
}
