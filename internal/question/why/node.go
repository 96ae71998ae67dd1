package why

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth/berth/internal/advice/diagnose"
	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/base/words"
	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/internal/cluster/wellknown"
	"github.com/berth/berth/internal/cluster/workload"
	"github.com/berth/berth/internal/engine"
	"github.com/berth/berth/internal/simulation"
	"github.com/berth/berth/internal/simulation/fleet"
)

var effects = map[corev1.TaintEffect]string{
	corev1.TaintEffectNoSchedule:       "keeps off new pods that do not tolerate it, and evicts none",
	corev1.TaintEffectPreferNoSchedule: "sends pods that do not tolerate it elsewhere, if they fit elsewhere",
	corev1.TaintEffectNoExecute:        "keeps off and evicts pods that do not tolerate it",
}

// ExplainNode says whom a node lets in, keeps off and will evict.
func ExplainNode(view *cluster.View, node *corev1.Node) *NodeAnswer {
	pods := view.Engine().PodsOn(node.Name)
	a := &NodeAnswer{Name: node.Name, Taints: []NodeTaint{}, Room: roomOn(view.Engine(), node), Notes: append(diagnose.ConditionNotes(node), deviceNotes(view.Engine(), node)...)}
	for _, taint := range node.Spec.Taints {
		a.Taints = append(a.Taints, explainTaint(taint))
	}
	a.Here = tenants(view, pods, func(pod *corev1.Pod) (string, bool) { return passage(pod, node), true })
	a.OnClock = tenants(view, pods, func(pod *corev1.Pod) (string, bool) {
		if e := evictionOf(view, pod, node); e != nil {
			return words.Joined(" on its device ", e.Taint, e.Device) + " evicts it " + e.when(), true
		}
		return "", false
	})
	a.KeptOff = tenants(view, cluster.Pending(view), func(pod *corev1.Pod) (string, bool) {
		if !engine.Selects(&pod.Spec, node) {
			return "", false
		}
		var reasons []string
		for _, b := range view.Engine().Blockers(pod, node.Name) {
			if taint, isTaint := b.(engine.Untolerated); !isTaint || taint.Key != corev1.TaintNodeUnschedulable {
				reasons = append(reasons, b.String())
			}
		}
		return words.Some(words.Unique(reasons), 2), len(reasons) > 0
	})

	a.Verdict = "runs " + words.Count(len(pods), "pod")
	switch repels := slices.ContainsFunc(node.Spec.Taints, engine.Repels); {
	case node.Spec.Unschedulable:
		a.Verdict += ", and is cordoned"
	case !kube.NodeReady(node):
		a.Verdict += ", and is not Ready"
	case repels:
		a.Verdict += ", and takes only those that tolerate its taints"
	default:
		a.Verdict += ", and has no taint that keeps any off"
	}
	if open, all := workloadsTolerating(view, node); open < all {
		a.Notes = append(a.Notes, fmt.Sprintf("Of the cluster's %s, its taints let in %d.", words.Count(all, "workload"), open))
	}
	if fate, owned := simulation.FateOf(view, node); owned {
		a.Removal = removalOf(fate)
	}
	return a
}

func explainTaint(taint corev1.Taint) NodeTaint {
	meaning := effects[taint.Effect]
	if known := wellknown.AboutTaint(taint.Key).Explanation(); known != "" {
		meaning += ". It means that " + known
	}
	return NodeTaint{taint.ToString(), meaning}
}

func removalOf(fate fleet.Fate) *Removal {
	switch by := wellknown.WithinSentence(fate.By); {
	case fate.Keep == nil:
		return &Removal{By: fate.By, Message: fate.By + " " + fate.Goes + "."}
	case fate.Keep.Unknown():
		return &Removal{fate.By, fate.Keep.Code, "Whether " + by + " would remove it is not known: " + fate.Keep.Clause + "."}
	}
	return &Removal{fate.By, fate.Keep.Code, fate.By + " keeps it, because " + fate.Keep.Clause + "."}
}

func roomOn(e *engine.Engine, node *corev1.Node) []NodeRoom {
	room := []NodeRoom{}
	for _, name := range slices.Sorted(maps.Keys(node.Status.Allocatable)) {
		if allocatable, free := e.Room(node.Name, name); allocatable > 0 {
			room = append(room, NodeRoom{string(name), engine.FormatAmount(name, max(free, 0)), engine.FormatAmount(name, allocatable)})
		}
	}
	return room
}

// passage says by which tolerations a pod is on a node.
func passage(pod *corev1.Pod, node *corev1.Node) string {
	var by, despite []string
	for _, taint := range node.Spec.Taints {
		if t := engine.Toleration(pod.Spec.Tolerations, taint); t != nil {
			by = words.Unique(append(by, words.Toleration(*t)))
		} else if engine.Repels(taint) {
			despite = append(despite, taint.ToString())
		}
	}
	switch {
	case len(despite) > 0:
		return "was there before, or named the node: it does not tolerate " + words.And(despite)
	case len(by) > 0:
		return "tolerates " + words.And(by)
	}
	return ""
}

// tenants folds pods by workload and by what is said of them.
func tenants(view *cluster.View, pods []*corev1.Pod, describe func(*corev1.Pod) (detail string, listed bool)) []NodeTenant {
	counts := map[NodeTenant]int{}
	for _, pod := range pods {
		if detail, listed := describe(pod); listed {
			counts[NodeTenant{Namespace: pod.Namespace, Workload: workload.OwnerOf(view, pod).TypeAndName(), Detail: detail}]++
		}
	}
	list := []NodeTenant{}
	for tenant, count := range counts {
		tenant.Pods = count
		list = append(list, tenant)
	}
	slices.SortFunc(list, func(a, b NodeTenant) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Workload, b.Workload), cmp.Compare(a.Detail, b.Detail))
	})
	return list
}

func workloadsTolerating(view *cluster.View, node *corev1.Node) (open, all int) {
	seen := map[kube.Key]bool{}
	for _, w := range view.Census() {
		if top := workload.Outermost(view, w.Key); !seen[top] && len(w.Pods) > 0 {
			if seen[top] = true; engine.Passes(w.Specimen.Spec.Tolerations, node) {
				open++
			}
		}
	}
	return open, len(seen)
}

// deviceNotes has a sentence for each driver whose devices the node can use.
func deviceNotes(e *engine.Engine, node *corev1.Node) (notes []string) {
	byDriver := map[string][]engine.Device{}
	for _, device := range e.DevicesOn(node) {
		byDriver[device.ID.Driver] = append(byDriver[device.ID.Driver], device)
	}
	for _, driver := range slices.Sorted(maps.Keys(byDriver)) {
		held, tainted := 0, []string{}
		for _, device := range byDriver[driver] {
			if device.Held {
				held++
			}
			if taint, is := e.UntoleratedDeviceTaint(device, nil); is {
				tainted = append(tainted, device.ID.Device+" has the taint "+taint.ToString())
			}
		}
		note := fmt.Sprintf("Claims hold %d of its %s of %s", held, words.Count(len(byDriver[driver]), "device"), driver)
		notes = append(notes, words.Joined("; ", note, words.Some(tainted, words.Sample))+".")
	}
	return notes
}
