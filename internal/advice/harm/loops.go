package harm

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth/berth/internal/base/fact"
	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/base/words"
	"github.com/berth/berth/internal/engine"
)

// loopAfter is how many replacements in a row must be thrown out again for that to be called a loop.
const loopAfter = 3

// succession follows a workload's replacements. A pod's generation is the number of pods in a row that were thrown out
// of the place that it fills.
type succession struct {
	// vacancies has the generations of the lost pods that have no replacement yet, the oldest first.
	vacancies   []int
	generations map[string]int
	// preemptions has the moments at which each pod of higher priority has taken a place.
	preemptions map[kube.Key][]float64
	// loop is set once it is seen what keeps throwing the pods out.
	loop *Finding
}

func born(r *recorder, t *track, pod *corev1.Pod) {
	r.created = append(r.created, kube.KeyOf(pod))
	t.refusal = ""
	if webhook := r.WebhookDownIn(pod.Namespace); webhook != "" {
		r.doubt(t.key, fact.Doubt{
			Code: fact.WebhookDown, Worse: true, Hinge: "the webhook " + webhook + ", which does not answer",
			Message: "The webhook " + webhook + " does not answer. While that lasts, the API server may refuse every new pod in " + pod.Namespace + ".",
		})
	}
	delete(t.generations, pod.Name)
	if len(t.vacancies) > 0 {
		if t.generations == nil {
			t.generations = map[string]int{}
		}
		t.generations[pod.Name], t.vacancies = t.vacancies[0]+1, t.vacancies[1:]
	}
}

// lost notes a pod that its node would not keep. If its replacements never
// last long enough to be Ready, their owner is kept from making more.
func lost(r *recorder, t *track, pod *corev1.Pod, why string) {
	generation := t.generations[pod.Name]
	t.vacancies = append(t.vacancies, generation)
	owner, owned := kube.ControllerOf(pod)
	if t.jobLoses(owner, 0); owned && generation > loopAfter {
		t.loop = &Finding{
			Type: EvictionLoop, Key: t.key, BadNews: true, Data: fact.Data{"node": pod.Spec.NodeName},
			Message: "Each replacement lands on " + pod.Spec.NodeName + " and is thrown out before it is Ready: " + why + ".",
		}
		hold(r, owner)
		hold(r, kube.KeyOf(pod)) // for an owner that is stood in for
	}
}

// preempted notes a victim. Its replacement may take the place again before the preemptor does, as the scheduler skips
// anti-affinity for a pod that no running pod repels.
func preempted(r *recorder, t *track, pod *corev1.Pod) {
	if t.preemptions == nil {
		t.preemptions = map[kube.Key][]float64{}
	}
	moments := slices.Compact(append(t.preemptions[r.preemptor], r.Elapsed()))
	if t.preemptions[r.preemptor] = moments; len(moments) <= 2*loopAfter {
		return
	}
	t.loop = &Finding{
		Type: EvictionLoop, Key: t.key, BadNews: true, Data: fact.Data{"node": pod.Spec.NodeName, "preemptor": r.preemptor.String()},
		Message: fmt.Sprintf("%s preempts its pod on %s, the replacement takes the place first, and so on without end.", r.preemptor, pod.Spec.NodeName),
	}
	owner, _ := kube.ControllerOf(pod)
	hold(r, owner)
	hold(r, kube.KeyOf(pod))
}

// stillIfLooping keeps a pod where it is if it is the latest of a line of replacements that were all evicted, and will be too.
func stillIfLooping(r *recorder, t *track, pod *corev1.Pod) {
	if t.generations[pod.Name] <= loopAfter {
		return
	}
	if deadline, evicts := engine.Eviction(pod.Spec.Tolerations, r.Engine().Node(pod.Spec.NodeName).Spec.Taints); evicts {
		taint, after := deadline.Taint.ToString(), deadline.After.Seconds()
		t.loop = &Finding{
			Type: EvictionLoop, Key: t.key, BadNews: true, Data: fact.Data{"node": pod.Spec.NodeName, "taint": taint, "afterSeconds": after},
			Message: fmt.Sprintf("It tolerates %s for %s, so its replacements may land on %s again, and are evicted again %[2]s later, without end.",
				taint, words.Span(after), pod.Spec.NodeName),
		}
		hold(r, kube.KeyOf(pod))
	}
}

func hold(r *recorder, key kube.Key) {
	r.Hold(key)
	r.held = append(r.held, key)
}

// releaseLoops lets loops go on, since the next step may end them.
func releaseLoops(r *recorder) {
	if len(r.held) == 0 {
		return
	}
	for _, key := range r.held {
		r.Unhold(key)
	}
	r.held = nil
	for _, t := range r.tracks {
		t.loop = nil
	}
}
