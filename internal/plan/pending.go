package plan

import (
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/berth/berth/internal/controllers"
	"github.com/berth/berth/internal/engine"
	"github.com/berth/berth/internal/store"
)

// diagnose says why each pod is left Pending.
func (r *run) diagnose(left []waiting) []Pending {
	pending, reasons := make([]Pending, len(left)), map[string]string{}
	for i, w := range left {
		kind := likeness(w.pod)
		if reasons[kind] == "" {
			reasons[kind] = r.reasonFor(w.pod)
			r.checkJudged(w.pod)
		}
		pending[i] = Pending{Pod: store.KeyOf(w.pod).String(), Workload: nameOf(w.workload), Reason: reasons[kind], Anyway: w.anyway}
	}
	return pending
}

// likeness is the same for pods that are Pending for the same reason.
func likeness(pod *corev1.Pod) string {
	parts := []string{pod.Namespace, controllers.TargetNode(pod), pod.Status.NominatedNodeName}
	for i := range pod.Spec.Volumes {
		claim, _ := engine.ClaimName(pod, &pod.Spec.Volumes[i])
		parts = append(parts, claim)
	}
	if owner, _ := controllers.ControllerOf(pod); owner.Kind == store.ReplicaSet || owner.Kind == store.Job {
		parts = append(parts, string(owner.Kind), owner.Name, strconv.FormatBool(engine.Gated(pod)))
	} else {
		spec, _ := pod.Spec.Marshal() // API types always encode
		parts = append(parts, owner.Name, labels.Set(pod.Labels).String(), string(spec))
	}
	return strings.Join(parts, "\x00")
}

// reasonFor says in a sentence why a pod fits no node.
func (r *run) reasonFor(pod *corev1.Pod) string {
	if engine.Gated(pod) {
		var gates []string
		for _, gate := range pod.Spec.SchedulingGates {
			gates = append(gates, gate.Name)
		}
		return "It waits for its scheduling gates: " + strings.Join(gates, ", ") + "."
	}
	if r.terse {
		return ""
	}
	return r.Engine().Message(pod)
}
