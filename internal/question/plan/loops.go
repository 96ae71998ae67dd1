package plan

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/berth/berth/internal/cluster/store"
	"github.com/berth/berth/internal/engine"
	"github.com/berth/berth/internal/simulation/controllers"
)

// loopAfter is how many replacements in a row must be thrown out again for that to be called a loop.
const loopAfter = 3

// lineage tells how many pods before it each of a workload's new pods has lost its place.
type lineage struct {
	// vacancies has the generations of the lost pods that have no replacement yet, the oldest first.
	vacancies   []int
	generations map[string]int
	// loop says what keeps throwing the pods out, once that is seen.
	loop string
}

func (r *run) born(t *track, pod *corev1.Pod) {
	r.unplaced = append(r.unplaced, store.KeyOf(pod))
	t.refusal = ""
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
func (r *run) lost(t *track, pod *corev1.Pod, why string) {
	generation := t.generations[pod.Name]
	t.vacancies = append(t.vacancies, generation)
	if owner, owned := controllers.ControllerOf(pod); owned && generation > loopAfter {
		t.loop = "Each replacement lands on " + pod.Spec.NodeName + " and is thrown out before it is Ready: " + why + "."
		r.hold(owner)
		r.hold(store.KeyOf(pod)) // for an owner that is stood in for
	}
}

// stillIfLooping keeps a pod where it is if it is the latest of a line of replacements that were all evicted, and will be too.
func (r *run) stillIfLooping(t *track, pod *corev1.Pod) {
	if t.generations[pod.Name] <= loopAfter {
		return
	}
	if deadline, evicts := engine.Eviction(pod.Spec.Tolerations, r.Engine().Node(pod.Spec.NodeName).Spec.Taints); evicts {
		t.loop = "It tolerates " + deadline.Taint.ToString() + " for " + span(deadline.After) + ", so its replacements may land on " +
			pod.Spec.NodeName + " again, and are evicted again " + span(deadline.After) + " later, without end."
		r.hold(store.KeyOf(pod))
	}
}

func (r *run) hold(key store.Key) {
	r.Hold(key)
	r.held = append(r.held, key)
}

// releaseLoops lets loops go on, since the next step may end them.
func (r *run) releaseLoops() {
	if len(r.held) == 0 {
		return
	}
	for _, key := range r.held {
		r.Release(key)
	}
	r.held = nil
	for _, t := range r.tracks {
		t.loop = ""
	}
}
