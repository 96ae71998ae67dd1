package check

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth/berth/internal/engine"
	"github.com/berth/berth/internal/question/why"
)

// checkStranded places a workload's running pods again, each without itself. The first stands for those whose
// nodes are still open to them, unless each has volumes of its own.
func (c *checker) checkStranded(s *subject, pods []*corev1.Pod) bool {
	if s.agent || s.top.Kind == "Job" || s.top.Kind == "CronJob" || s.top.Kind != "Pod" && s.spec.NodeName != "" && s.pod != s.Object {
		return false
	}
	for i, pod := range pods {
		node := c.engine.Node(pod.Spec.NodeName)
		if node == nil || i > 0 && s.top.Kind != "StatefulSet" && engine.Passes(pod.Spec.Tolerations, node) && engine.Selects(&pod.Spec, node) {
			continue
		}
		if answer := c.replacementOf(pod); answer != nil && answer.Status == why.Unschedulable && answer.Preemption == nil {
			c.report(stranded, s.Object, s.path, fmt.Sprintf("%s runs on %s, but could not be placed again: %s.", pod.Name, node.Name, answer.Cause), firstFix(answer))
			return true
		}
	}
	return false
}

// replacementOf explains why a pod's replacement would not fit, or returns nil if it would.
func (c *checker) replacementOf(pod *corev1.Pod) *why.Answer {
	defer c.engine.Rollback(c.engine.Checkpoint())
	c.engine.Remove(pod)
	replacement := *pod
	replacement.Spec.NodeName, replacement.Status = "", corev1.PodStatus{}
	if c.engine.Place(&replacement).Node != "" {
		return nil
	}
	return c.explainer.Pod(&replacement)
}
