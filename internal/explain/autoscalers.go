package explain

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth/berth/internal/wellknown"
	"github.com/berth/berth/internal/words"
	"github.com/berth/berth/internal/workload"
)

// autoscalerOf names the autoscaler that wrote an event, if one did.
func autoscalerOf(e *corev1.Event) string {
	switch reporter := e.Source.Component + e.ReportingController; {
	case strings.Contains(reporter, "karpenter"):
		return "Karpenter"
	case strings.Contains(reporter, "cluster-autoscaler") || strings.Contains(e.Reason, "ScaleUp"):
		return "The cluster autoscaler"
	}
	return ""
}

// autoscales reports whether anything suggests that the cluster adds nodes by itself.
func (d *diagnosis) autoscales() bool {
	return len(d.pools()) > 0 || slices.ContainsFunc(d.cluster.Events, func(e *corev1.Event) bool { return autoscalerOf(e) != "" }) ||
		d.anyNode(obstacleKey{kind: "managed"}, func(node *corev1.Node) bool {
			_, _, managed := wellknown.Pool(node)
			return managed
		})
}

// autoscalerNotes says what the autoscalers are doing about the pod. If a node is on its way, served says so.
func (d *diagnosis) autoscalerNotes() (notes []string, served string) {
	events := d.events(workload.RefOf(d.pod), d.pod.UID, func(e *corev1.Event) bool { return autoscalerOf(e) != "" })
	refused := false
	if len(events) > 0 {
		e := events[0]
		who, said := autoscalerOf(e), clause(e.Message)
		switch lower := strings.ToLower(said); {
		case e.Reason == "TriggeredScaleUp" || e.Reason == "Nominated":
			return []string{fmt.Sprintf("%s says: %s.", who, said)}, "a node is coming"
		case strings.Contains(lower, "max node group size") || strings.Contains(lower, "limit") || strings.Contains(lower, "quota"):
			notes = append(notes, fmt.Sprintf("%s adds no node, as a limit is reached: %s.", who, said))
		default:
			notes = append(notes, fmt.Sprintf("%s adds no node: %s.", who, said))
		}
		refused = true
	}
	pools := d.pools()
	for _, pool := range pools[:min(len(pools), 2)] {
		switch name := "Karpenter's NodePool " + pool.name; {
		case len(pool.obstacles) == 0 && pool.limit == "" && refused:
			return append(notes, name+" matches its labels and tolerations, so the trouble is likely in the instance types, which Berth cannot see."), ""
		case len(pool.obstacles) == 0 && pool.limit == "":
			return append(notes, "That holds if one of the pool's instance types is large enough, which Berth cannot see."), name + " can launch one"
		case len(pool.obstacles) == 0:
			return append(notes, fmt.Sprintf("%s could serve it, but has reached its limit of %s.", name, pool.limit)), ""
		default:
			notes = append(notes, fmt.Sprintf("%s could serve it but for %s.", name, words.Some(pool.obstacles, sampleSize)))
		}
	}
	if len(notes) == 0 && d.autoscales() {
		notes = append(notes, "No autoscaler has reported on this pod, so Berth cannot tell whether a node is coming, or whether a pool that is empty now would suit it.")
	}
	return notes, ""
}
