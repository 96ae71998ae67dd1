package controllers

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/cluster/store"
)

// kube-controller-manager's defaults for how fast unhealthy nodes are emptied.
const (
	evictionInterval          = 10 * time.Second  // --node-eviction-rate
	secondaryEvictionInterval = 100 * time.Second // --secondary-node-eviction-rate
	unhealthyZonePercent      = 55                // --unhealthy-zone-threshold
	largeZone                 = 50                // --large-cluster-size-threshold
)

// EvictionHeldBack is the reason of the event that says why unhealthy nodes keep their pods for longer.
const EvictionHeldBack = "EvictionHeldBack"

// zone is the node health controller's account of one zone.
type zone struct {
	ready, notReady int
	// waiting has the nodes that are due a NoExecute taint, in order. It is only appended to and cut from the front.
	waiting   []string
	lastTaint time.Time
	// restraint says why the zone's nodes are tainted slowly or not at all, if they are.
	restraint string
}

func zoneOf(node *corev1.Node) string {
	label := func(beta, stable string) string { return cmp.Or(node.Labels[beta], node.Labels[stable]) }
	return label(corev1.LabelFailureDomainBetaRegion, corev1.LabelTopologyRegion) + "/" + label(corev1.LabelFailureDomainBetaZone, corev1.LabelTopologyZone)
}

func counted(node *corev1.Node) bool {
	_, excluded := node.Labels["node.kubernetes.io/exclude-disruption"]
	return !excluded
}

func zoneTask(name string) Task { return Task{Key: kube.Key{Kind: "zone", Name: name}} }

func (h *nodeHealth) count(node *corev1.Node, delta int) {
	if node == nil || !counted(node) {
		return
	}
	z := h.zones.Get(zoneOf(node))
	if kube.NodeReady(node) {
		z.ready += delta
	} else {
		z.notReady += delta
	}
	h.zones.Set(zoneOf(node), z)
}

// reviewZones has every troubled zone looked at, since the last Ready node anywhere bears on them all.
func (h *nodeHealth) reviewZones() {
	var names []string
	for name, z := range h.zones.All() {
		if z.notReady > 0 || z.restraint != "" {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	for _, name := range names {
		h.Soon(zoneTask(name))
	}
}

func (h *nodeHealth) enlist(node *corev1.Node) {
	name := zoneOf(node)
	if z := h.zones.Get(name); !slices.Contains(z.waiting, node.Name) {
		z.waiting = append(z.waiting, node.Name)
		h.zones.Set(name, z)
		h.Soon(zoneTask(name))
	}
}

func (h *nodeHealth) allDown() bool {
	for _, z := range h.zones.All() {
		if z.ready > 0 {
			return false
		}
	}
	return true
}

// pace returns the time between two NoExecute taints in a zone, or zero for never, and the reason if that is not the usual.
func (h *nodeHealth) pace(z zone) (interval time.Duration, restraint string) {
	size := z.ready + z.notReady
	mostly := fmt.Sprintf("at least %d%% of the zone's nodes are not Ready", unhealthyZonePercent)
	switch {
	case h.allDown():
		return 0, "no node at all is Ready, so Kubernetes suspects its own connection and evicts nothing"
	case z.ready == 0 || z.notReady <= 2 || z.notReady*100 < size*unhealthyZonePercent:
		return evictionInterval, ""
	case size > largeZone:
		return secondaryEvictionInterval, mostly + ", so Kubernetes evicts from one node every 100s instead of every 10s"
	}
	return 0, fmt.Sprintf("%s, so in a zone of up to %d nodes Kubernetes stops evicting", mostly, largeZone)
}

func (h *nodeHealth) reconcileZone(task Task) {
	z := h.zones.Get(task.Name)
	interval, restraint := h.pace(z)
	var next *corev1.Node
	for next == nil && len(z.waiting) > 0 {
		if next = store.Get[*corev1.Node](h, "", z.waiting[0]); !awaitsEviction(next) {
			next, z.waiting = nil, z.waiting[1:]
		}
	}
	if restraint != z.restraint && restraint != "" && next != nil {
		h.Record(Event{Object: next, Warning: true, Source: nodeSource, Reason: EvictionHeldBack, Message: restraint})
	}
	// In Kubernetes the brake comes on a moment after the nodes are queued, and the first of them slips through.
	slips := z.restraint == "" && !h.allDown() && !h.Now().Before(z.lastTaint.Add(evictionInterval))
	goes := next != nil && (slips || interval > 0 && h.Reached(task, z.lastTaint.Add(interval)))
	if goes {
		z.waiting, z.lastTaint = z.waiting[1:], h.Now()
		if len(z.waiting) > 0 && interval > 0 {
			h.After(task, interval)
		}
	}
	z.restraint = restraint
	h.zones.Set(task.Name, z)
	if goes {
		h.startEviction(next)
	} else if h.allDown() {
		h.stopEvictions()
	}
}

func (h *nodeHealth) startEviction(node *corev1.Node) {
	taint := corev1.Taint{Key: corev1.TaintNodeNotReady, Effect: corev1.TaintEffectNoExecute, TimeAdded: &metav1.Time{Time: h.Now()}}
	if kube.Readiness(node) == corev1.ConditionUnknown {
		taint.Key = corev1.TaintNodeUnreachable
	}
	node = new(*node)
	node.Spec.Taints = append(slices.Clip(node.Spec.Taints), taint)
	h.Put(node)
}

func (h *nodeHealth) stopEvictions() {
	for _, node := range store.List[*corev1.Node](h, "") {
		if slices.ContainsFunc(node.Spec.Taints, evictsForHealth) {
			node = new(*node)
			node.Spec.Taints = slices.DeleteFunc(slices.Clone(node.Spec.Taints), evictsForHealth)
			h.Put(node)
		}
	}
}
