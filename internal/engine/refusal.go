package engine

import corev1 "k8s.io/api/core/v1"

// Refusal is all that a scheduler needs to act on a pod that fits nowhere.
type Refusal struct {
	// Message and Preemption are those of [Engine.Message] and [Engine.Preempt].
	Message    string
	Preemption *Preemption
	// AwaitsVictims says that pods are still leaving the pod's nominated node for it, so the nomination stands.
	AwaitsVictims bool
}

// Refusal is for a pod that [Engine.Place] has just turned down.
func (e *Engine) Refusal(pod *corev1.Pod) Refusal {
	q := e.newQuery(pod)
	var r Refusal
	r.Message, r.Preemption = q.failure()
	r.AwaitsVictims = r.Preemption == nil && pod.Status.NominatedNodeName != "" && q.awaitsVictims(q.firstReasons(nil))
	return r
}

// NominatedFor returns the pods that have been promised room on a node, by namespace and name.
func (e *Engine) NominatedFor(node string) []*corev1.Pod {
	if h := e.nodes.byName[node]; h != nil {
		return sortedPods(h.nominated)
	}
	return nil
}
