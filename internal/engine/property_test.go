package engine

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	resourcev1 "k8s.io/api/resource/v1"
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
		Rand: rand.New(rand.NewPCG(seed, 0)), engine: New(r.release, profile), present: map[string]runtime.Object{},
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
	pod.Name, pod.Spec.SchedulingGates, pod.Status.ResourceClaimStatuses = fmt.Sprintf("made-%d", h.made), nil, nil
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
			h.present[identity(pod)] = bound
			choices := Reserved[DeviceChoice](decision)
			for _, choice := range choices {
				h.present[identity(choice.Claim)] = choice.Applied(choice.Claim)
			}
			if len(choices) == 0 {
				h.assumed = append(h.assumed, pod)
			}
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
	case *resourcev1.ResourceClaim:
		return kube.Deallocated(o)
	case *resourcev1.ResourceSlice:
		if o.Spec.Pool.Generation += h.Int64N(2); len(o.Spec.Devices) > 0 {
			o.Spec.Devices = o.Spec.Devices[h.IntN(len(o.Spec.Devices)):]
			o.Spec.Devices[0].Taints = []resourcev1.DeviceTaint{{Key: "worn", Effect: resourcev1.DeviceTaintEffectNoSchedule}}
		}
		return o
	case *policyv1.PodDisruptionBudget:
		if o.Status.DisruptionsAllowed = h.Int32N(3); h.IntN(3) == 0 {
			o.Spec.Selector = &metav1.LabelSelector{MatchLabels: pick(h, h.probes).Labels}
		}
		return o
	case *corev1.PersistentVolume:
		o.Spec.Capacity[corev1.ResourceStorage] = *resource.NewQuantity(h.Int64N(200)<<30, resource.BinarySI)
		if h.IntN(3) == 0 {
			o.Spec.ClaimRef, o.Status.Phase = nil, corev1.VolumeAvailable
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
			// Every release has its turn, with the devices that the cluster has.
			r.release = kube.Release{Minor: kube.OldestMinor + seed/4%(kube.NewestMinor-kube.OldestMinor+1), Gates: r.release.Gates}.With(kube.DynamicResourceAllocation).With(kube.PrioritizedList)
			h := newHistory(r, uint64(seed), profile)
			for step := range 120 {
				if h.step(); step%15 != 0 {
					continue
				}
				fresh := engineWith(r.release, slices.Collect(maps.Values(h.present)), profile)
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

func TestNoDeviceIsGivenTwiceOrAgainstItsTaints(t *testing.T) {
	given := 0
	for _, r := range readRecordings(t) {
		for minor := kube.NewestRecordedMinor; minor <= kube.NewestMinor && strings.HasPrefix(r.name, "device"); minor++ {
			e, holder := engineWith(kube.Release{Minor: minor, Gates: r.release.Gates}.With(kube.TolerationsAllocated), r.objects), map[DeviceID]string{}
			take := func(claim *resourcev1.ResourceClaim, allocation *resourcev1.AllocationResult, isNew bool) {
				for _, result := range allocation.Devices.Results {
					id := AllocatedDevice(&result)
					device := Device{ID: id, Device: &resourcev1.Device{Taints: make([]resourcev1.DeviceTaint, 1)}}
					if taint, kept := e.UntoleratedDeviceTaint(device, result.Tolerations); isNew && kept {
						t.Errorf("%s, 1.%d: %s gets %s in spite of %s", r.name, minor, claim.Name, id, taint.ToString())
					}
					if result.AdminAccess == nil || !*result.AdminAccess {
						if isNew && holder[id] != "" {
							t.Errorf("%s, 1.%d: %s gets %s, which %s has", r.name, minor, claim.Name, id, holder[id])
						}
						holder[id] = claim.Name
					}
				}
			}
			for _, obj := range r.objects {
				if claim, is := obj.(*resourcev1.ResourceClaim); is && claim.Status.Allocation != nil {
					take(claim, claim.Status.Allocation, false)
				}
			}
			for _, pod := range r.probes {
				if decision := e.Place(pod); decision.Node != "" {
					for _, choice := range Reserved[DeviceChoice](decision) {
						if choice.Allocation != nil {
							take(choice.Claim, choice.Allocation, true)
							given++
						}
					}
					e.Assume(pod, decision)
				}
			}
		}
	}
	if given < 100 {
		t.Errorf("only %d claims were allocated", given)
	}
}

// Preemption skips the nodes whose least loss cannot win, which is right only if no real loss is less.
func TestNoPreemptionBeatsItsBound(t *testing.T) {
	compared := 0
	for seed, r := range readRecordings(t) {
		if testing.Short() && seed%7 != 0 {
			continue
		}
		h := newHistory(r, uint64(seed), DefaultProfile())
		for range 60 {
			h.step()
			pod := h.newPod()
			pod.Spec.Priority = new(pick(h, []int32{1, 500, 5000, 1 << 30}))
			pod.Spec.Containers[0].Resources.Requests = corev1.ResourceList{corev1.ResourceCPU: *resource.NewMilliQuantity(h.Int64N(8000), resource.DecimalSI)}
			q := h.engine.newQuery(pod)
			for _, h := range q.nodes.inOrder() {
				if c := q.candidateOn(h, nil); c != nil {
					compared++
					if least, possible := q.promises(h.slot, &hopeless); !possible || c.beats(&least) {
						t.Fatalf("%s: on %s the loss is %+v, and its bound %+v", r.name, h.name, c.loss, least.loss)
					}
				}
			}
		}
	}
	if compared < 100 {
		t.Errorf("only %d preemptions were compared", compared)
	}
}
