package engine

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/base/undo"
)

// history changes an engine at random, and keeps beside it the plain set of objects that it should then hold.
type history struct {
	*rand.Rand
	engine  *Engine
	present map[string]runtime.Object
	open    []savepoint

	stock   []runtime.Object
	nodes   []*corev1.Node
	probes  []*corev1.Pod
	assumed []*corev1.Pod
	made    int
}

type savepoint struct {
	mark    undo.Mark
	present map[string]runtime.Object
}

func identity(obj runtime.Object) string {
	return fmt.Sprintf("%T %s", obj, nameOf(obj.(metav1.Object)))
}

func pick[T any](h *history, list []T) T { return list[h.IntN(len(list))] }

func newHistory(r recording, seed uint64, profile Profile) *history {
	h := &history{
		Rand: rand.New(rand.NewPCG(seed, 0)), engine: New(kube.Release{}, profile), present: map[string]runtime.Object{},
		stock: slices.Clone(r.objects), probes: r.probes,
	}
	for _, obj := range r.objects {
		if node, ok := obj.(*corev1.Node); ok {
			h.nodes = append(h.nodes, node)
		}
	}
	// Enough copies to fill several words of a nodeSet.
	for i := range h.IntN(3) * 70 {
		node := pick(h, h.nodes).DeepCopy()
		node.Name = fmt.Sprintf("copy-%d", i)
		node.Labels[corev1.LabelHostname] = node.Name
		h.nodes, h.stock = append(h.nodes, node), append(h.stock, node)
	}
	for _, i := range h.Perm(len(h.stock)) {
		h.set(h.stock[i])
	}
	return h
}

func (h *history) set(obj runtime.Object) {
	h.engine.Set(obj)
	h.present[identity(obj)] = obj
}

func (h *history) newPod() *corev1.Pod {
	pod := pick(h, h.probes).DeepCopy()
	h.made++
	pod.Name, pod.Spec.SchedulingGates = fmt.Sprintf("made-%d", h.made), nil
	return pod
}

func (h *history) step() {
	switch h.IntN(12) {
	case 0, 1:
		obj := pick(h, h.stock)
		h.engine.Remove(obj)
		delete(h.present, identity(obj))
	case 2:
		h.set(pick(h, h.stock))
	case 3, 4:
		h.set(h.changed(pick(h, h.stock)))
	case 5:
		pod := h.newPod()
		if h.IntN(3) == 0 {
			pod.Status.NominatedNodeName = pick(h, h.nodes).Name
		} else {
			pod.Spec.NodeName = pick(h, h.nodes).Name
		}
		h.stock = append(h.stock, pod)
		h.set(pod)
	case 6, 7:
		pod := h.newPod()
		if decision := h.engine.Place(pod); decision.Node != "" && len(Reserved[VolumeChoice](decision)) == 0 {
			h.engine.Assume(pod, decision)
			bound := pod.DeepCopy()
			bound.Spec.NodeName = decision.Node
			h.present[identity(pod)], h.assumed = bound, append(h.assumed, pod)
		}
	case 8:
		if len(h.assumed) > 0 {
			pod := pick(h, h.assumed)
			h.engine.Forget(pod)
			delete(h.present, identity(pod))
		}
	case 9, 10:
		h.open = append(h.open, savepoint{h.engine.Checkpoint(), maps.Clone(h.present)})
	case 11:
		if len(h.open) == 0 {
			return
		}
		at := h.IntN(len(h.open))
		h.engine.Rollback(h.open[at].mark)
		h.present = h.open[at].present
		h.open = h.open[:at]
	}
}

func (h *history) changed(obj runtime.Object) runtime.Object {
	switch o := obj.DeepCopyObject().(type) {
	case *corev1.Node:
		other := pick(h, h.nodes)
		switch h.IntN(5) {
		case 0:
			o.Labels = other.Labels
		case 1:
			o.Spec.Taints = other.Spec.Taints
		case 2:
			o.Spec.Unschedulable = !o.Spec.Unschedulable
		case 3:
			o.Status = other.Status
		case 4:
			o.Status.Allocatable[corev1.ResourceCPU] = *resource.NewMilliQuantity(h.Int64N(9000), resource.DecimalSI)
		}
		return o
	case *corev1.Pod:
		switch h.IntN(4) {
		case 0:
			o.Labels = pick(h, h.probes).Labels
		case 1:
			o.DeletionTimestamp = &metav1.Time{}
		case 2:
			o.Status.Phase = corev1.PodSucceeded
		case 3:
			o.Spec.NodeName = pick(h, h.nodes).Name
		}
		return o
	case *corev1.Namespace:
		o.Labels = map[string]string{"env": pick(h, []string{"prod", "staging"}), "team": pick(h, []string{"retail", "data"})}
		return o
	}
	return obj
}

func blockersOf(v *Verdict) map[string][]string {
	blockers := map[string][]string{}
	for _, n := range v.Nodes {
		for _, b := range n.Blockers {
			blockers[n.Node.Name] = append(blockers[n.Node.Name], b.String())
		}
	}
	return blockers
}

func TestFastAnswerEqualsFullAnswerOfAFreshEngine(t *testing.T) {
	packing, shaped := DefaultProfile(), DefaultProfile()
	packing.Strategy, packing.Weights[NodeResourcesFit] = MostAllocated, 5
	shaped.Strategy, shaped.Shape = RequestedToCapacityRatio, []ShapePoint{{0, 2}, {60, 10}, {100, 0}}
	profiles := []Profile{DefaultProfile(), DefaultProfile(), packing, shaped}

	for seed, r := range readRecordings(t) {
		if testing.Short() && seed%7 != 0 {
			continue
		}
		t.Run(r.name, func(t *testing.T) {
			profile := profiles[seed%len(profiles)]
			h := newHistory(r, uint64(seed), profile)
			for step := range 120 {
				if h.step(); step%15 != 0 {
					continue
				}
				fresh := engineWith(slices.Collect(maps.Values(h.present)), profile)
				for range 3 {
					pod := pick(h, h.probes)
					want := fresh.Explain(pod)
					fast := outcomeOf(&Verdict{Message: h.engine.Message(pod), Preemption: h.engine.Preempt(pod)})
					fast.Feasible = h.engine.Feasible(pod)
					full := h.engine.Explain(pod)
					if diff := cmp.Diff(want.Decision, h.engine.Place(pod)) +
						cmp.Diff(outcomeOf(want), fast, cmpopts.EquateEmpty(), cmpopts.IgnoreFields(outcome{}, "Scores")); diff != "" {
						t.Fatalf("step %d, %s (-fresh +fast):\n%s", step, pod.Name, diff)
					}
					// Printing is far quicker than cmp on hundreds of nodes.
					if want, got := fmt.Sprint(outcomeOf(want).Scores, blockersOf(want)), fmt.Sprint(outcomeOf(full).Scores, blockersOf(full)); want != got {
						t.Fatalf("step %d, %s (-fresh +full):\n%s", step, pod.Name, cmp.Diff(want, got))
					}
				}
			}
		})
	}
}
