package check

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth/berth/internal/advice/diagnose"
	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/engine"
)

// checkStranded places a workload's running pods again, each without itself. The first stands for those whose
// nodes are still open to them, unless each has volumes of its own.
func checkStranded(c *checker, s *subject, pods []*corev1.Pod) bool {
	if s.agent || s.key.Kind == kube.Job || s.key.Kind == kube.CronJob || s.key.Kind != kube.Pod && s.spec.NodeName != "" && s.pod != s.Object {
		return false
	}
	for i, pod := range pods {
		node := c.engine.Node(pod.Spec.NodeName)
		if node == nil || i > 0 && s.key.Kind != kube.StatefulSet && engine.Passes(pod.Spec.Tolerations, node) && engine.Selects(&pod.Spec, node) {
			continue
		}
		found := false
		c.view.PlaceAgain([]*corev1.Pod{pod}, func(again *corev1.Pod) {
			d := diagnose.Pod(c.view, diagnose.Subject{Pod: again, Owner: diagnose.OwnerOf(c.view, pod)})
			if found = staysPending(d); found {
				data := c.report(stranded, s.Object, s.path, fmt.Sprintf("%s runs on %s, but could not be placed again: %s.", pod.Name, node.Name, d.Cause().Whole()), firstFix(d, 1))
				data["workload"], data["cause"], data["pod"], data["node"] = s.workload.Path(), d.Cause().Code, pod.Name, node.Name
			}
		})
		if found {
			return true
		}
	}
	return false
}
