package diagnose

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth/berth/internal/base/fact"
	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/base/words"
	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/internal/cluster/autoscaling"
	"github.com/berth/berth/internal/cluster/store"
	"github.com/berth/berth/internal/cluster/wellknown"
	"github.com/berth/berth/internal/engine"
	"github.com/berth/berth/internal/simulation"
	"github.com/berth/berth/internal/simulation/fleet"
	"github.com/berth/berth/internal/simulation/karpenter"
)

// patience is how long autoscalers wait for a node. An announcement that is older has come to nothing.
const patience = 15 * time.Minute

type outlooksOfPending struct{}

// modelled returns what the models say of the replica that fares worst, and how many get a node. The pending pods are
// decided on together, as they compete for limits and share nodes.
func modelled(d *Diagnosis) (worst []fleet.Outlook, served int) {
	if !fleet.MayTrigger(d.View, d.Pod) && !kube.Gated(d.Pod) {
		return nil, 0
	}
	switch stored, _ := d.View.Get(kube.KeyOf(d.Pod)).(*corev1.Pod); {
	case d.outlooks != nil:
	case kube.Unplaced(stored) && !kube.Gated(stored) && kube.EquivalenceKey(d.View.Judgeable(stored)) == kube.EquivalenceKey(d.Pod):
		d.outlooks = cluster.Remembered(d.View, outlooksOfPending{}, func() map[kube.Key][]fleet.Outlook {
			pods, _ := fleet.Waiting(d.View)
			return simulation.Outlooks(d.View, d.View.ReadAt, pods...)
		})
	default:
		d.outlooks = simulation.Outlooks(d.View, d.View.ReadAt, d.Replicas...)
	}
	worst = d.outlooks[kube.KeyOf(d.Pod)]
	for _, replica := range d.Replicas {
		if its := d.outlooks[kube.KeyOf(replica)]; slices.ContainsFunc(its, func(o fleet.Outlook) bool { return o.Coming != nil }) {
			served++
		} else if len(its) > 0 {
			worst = its
		}
	}
	return worst, served
}

// OutlookOf holds the models of the autoscalers against their events. Where they differ, a recent event is right.
func OutlookOf(d *Diagnosis) *Outlook {
	if d.outlook != nil {
		return d.outlook
	}
	if d.outlook = (&Outlook{}); d.Only != nil || kube.Daemon(d.Pod) || d.Pod.Spec.NodeName != "" {
		return d.outlook
	}
	models, served := modelled(d)
	r := &outlookReader{Diagnosis: d, Outlook: d.outlook, models: models}
	r.readEvents()
	r.noteUnreadablePools()
	at := slices.IndexFunc(r.models, func(o fleet.Outlook) bool { return o.Coming != nil })
	switch {
	case at >= 0 && (r.models[at].Coming.Asked || r.refusedBy != r.models[at].By):
		r.tellComing(r.models[at])
	case r.announced != "":
		r.Status, r.Outlook.Verdict = NodeComing, " yet, but a node is coming"
		r.note("%s", r.announced)
	case at >= 0:
		r.Status, r.Overdue = NodeNotComing, true
		r.note("By all that Berth can see, %s could launch one, so the trouble is likely at the cloud, or in an instance type that was not seen.", poolName(r.models[at].By, r.models[at].Coming.Pool, true))
	case len(r.models) > 0:
		if r.tellWhyNot(); served > 0 {
			r.note("New nodes come for %d of its %d pods that wait, and none for the rest.", served, len(d.Replicas))
		}
	case r.refusedBy != "":
		r.Status = NodeNotComing
	}
	r.noteUnseenAutoscaler()
	return d.outlook
}

type outlookReader struct {
	*Diagnosis
	*Outlook
	models []fleet.Outlook
	// announced is a sentence about a recent event that promises a node, and refusedBy the autoscaler that has turned the pod down.
	announced, refusedBy string
}

func (r *outlookReader) note(format string, args ...any) {
	r.Notes = append(r.Notes, fmt.Sprintf(format, args...))
}

func (r *outlookReader) readEvents() {
	events := cluster.Events(r.View, kube.KeyOf(r.Pod), r.Pod.UID, func(e *corev1.Event) bool {
		return wellknown.AutoscalerOf(e) != "" && (wellknown.AnnouncesNode(e) || e.Reason == kube.FailedScheduling || strings.Contains(e.Reason, "ScaleUp"))
	})
	if len(events) == 0 {
		return
	}
	who, said, age := wellknown.AutoscalerOf(events[0]), words.Clause(events[0].Message), r.View.ReadAt.Sub(kube.LastSeen(events[0]))
	switch lower := strings.ToLower(said); {
	case wellknown.AnnouncesNode(events[0]) && age < patience:
		r.announced = fmt.Sprintf("%s says: %s.", who, said)
	case wellknown.AnnouncesNode(events[0]):
		r.note("%s announced a node %s ago, which has not come: %s.", who, words.Age(age), said)
	case strings.Contains(lower, "max node group size") || strings.Contains(lower, "limit") || strings.Contains(lower, "quota"):
		r.refusedBy = who
		r.note("%s adds no node, as a limit is reached: %s.", who, said)
	default:
		r.refusedBy = who
		r.note("%s adds no node: %s.", who, said)
		if who == wellknown.ClusterAutoscaler && strings.Contains(lower, "affinity/selector") {
			r.noteEmptyGroup()
		}
	}
}

func (r *outlookReader) noteUnreadablePools() {
	for _, pool := range poolsOf(r.View) {
		if pool.Fault != nil {
			r.NotJudged = append(r.NotJudged, fact.Unjudged{Code: fact.NodePoolUnreadable, What: fmt.Sprintf("NodePool %s, which cannot be read: %v", pool.Name, pool.Fault)})
		}
	}
}

// noteEmptyGroup is for a pod that asks for a label which no node has.
func (r *outlookReader) noteEmptyGroup() {
	labels := maps.Collect(maps.All(r.Pod.Spec.NodeSelector))
	for _, term := range kube.RequiredNodeTerms(&r.Pod.Spec) {
		for _, e := range term.MatchExpressions {
			if e.Operator == corev1.NodeSelectorOpIn && len(e.Values) > 0 {
				labels[e.Key] = e.Values[0]
			}
		}
	}
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		if !store.Any(r.View, func(node *corev1.Node) bool { return node.Labels[key] == labels[key] }) {
			r.note("If a node group that has no nodes now is meant to give %s, the autoscaler cannot tell. On AWS, tag the group k8s.io/cluster-autoscaler/node-template/label/%[1]s, and likewise for each of its taints.", key+"="+labels[key])
			return
		}
	}
}

// poolName gives "Karpenter's NodePool spot" or "the node group general".
func poolName(by, pool string, midSentence bool) string {
	if by == wellknown.Karpenter {
		return "Karpenter's NodePool " + pool
	} else if midSentence {
		return "the node group " + pool
	}
	return "The node group " + pool
}

func (r *outlookReader) tellComing(o fleet.Outlook) {
	c, by := o.Coming, wellknown.WithinSentence(o.By)
	node := &ComingNode{
		Pool: c.Pool, InstanceType: autoscaling.TypeOf(c.Node), CapacityType: autoscaling.CapacityTypeOf(c.Node),
		Zone: c.Node.Labels[corev1.LabelTopologyZone], InSeconds: max(c.In, 0).Round(time.Second).Seconds(),
	}
	what := words.Joined(", ", node.InstanceType, node.CapacityType, node.Zone)
	if c.Pods > 1 {
		what += ", for " + words.Count(c.Pods, "pod")
	}
	if r.Status, r.Node = NodeComing, node; c.Asked && o.By == wellknown.Karpenter {
		node.Name = c.Node.Name
	}
	waited := r.View.ReadAt.Sub(r.Pod.CreationTimestamp.Time)
	switch age := r.View.ReadAt.Sub(c.Node.CreationTimestamp.Time); {
	case c.Starting && age >= patience:
		r.Status = NodeNotComing
		r.note("Karpenter launches no node for it, as it counts on %s, which is still not initialized after %s.", c.Node.Name, words.Age(age))
	case c.Starting:
		r.Outlook.Verdict = " yet, but Karpenter expects it to run on " + c.Node.Name + " once that is initialized"
	case c.Asked && c.In <= 0:
		r.Outlook.Verdict = " yet, but a node is coming"
		r.note("%s has launched %s (%s), which is %s later than its others were.", poolName(o.By, c.Pool, false), c.Node.Name, what, words.Age(-c.In))
	case c.Asked:
		r.Outlook.Verdict = " yet, but a node is coming in about " + words.Span(node.InSeconds)
		r.note("%s has launched it (%s).", poolName(o.By, c.Pool, false), what)
	case r.announced != "":
		r.Outlook.Verdict = " yet, but a node is coming"
		r.note("%s", r.announced)
	case waited >= patience && !r.Pod.CreationTimestamp.IsZero() && r.View.Get(kube.KeyOf(r.Pod)) != nil && !kube.Gated(r.Pod):
		r.Status, r.Node, r.DependsOn, r.Overdue = NodeUnknown, nil, "why "+by+" has not acted: its log tells", true
		r.note("%s can launch a node for it (%s). As the pod is %s old and none has come, something that Berth cannot see is in the way: look at the log of %s.",
			poolName(o.By, c.Pool, false), what, words.Age(waited), by)
	case c.Unless != "":
		r.Status, r.DependsOn, r.promising = NodeUnknown, "whether "+c.Unless, true
		r.Outlook.Verdict = " yet, but " + poolName(o.By, c.Pool, true) + " may get one"
		r.note("%s adds a node (%s) in about %s, unless %s.", o.By, what, words.Span(node.InSeconds), c.Unless)
	default:
		r.Outlook.Verdict = " yet, but " + poolName(o.By, c.Pool, true) + " can launch one in about " + words.Span(node.InSeconds)
		if r.note("The new node: %s. That assumes that the cloud has the machine, and the account the quota.", what); o.By == wellknown.Karpenter && !r.View.Catalogue().Complete {
			r.Notes[len(r.Notes)-1] += " Karpenter may know a type that suits better (--instance-types)."
		}
	}
}

// noteUnseenAutoscaler is for nodes that a cloud manages, and that no model covers.
func (r *outlookReader) noteUnseenAutoscaler() {
	covered := func(by string) bool {
		return r.refusedBy == by || slices.ContainsFunc(r.models, func(o fleet.Outlook) bool { return o.By == by })
	}
	if r.Status != "" && r.Status != NodeNotComing || !cluster.Autoscales(r.View) {
		return
	}
	if code := r.Cause().Code; code == (engine.UnusableClaim{}).Code() || code == (engine.ResourceClaimUnusable{}).Code() {
		return // no node helps
	}
	// Only a pool whose nodes the pod could take matters.
	at := slices.IndexFunc(r.groups, func(g *group) bool {
		pool := cluster.PoolOf(g.nodes[0].Node)
		if pool.Label == wellknown.KarpenterPool {
			return !covered(wellknown.Karpenter)
		}
		return pool.Managed && !covered(wellknown.ClusterAutoscaler) && !g.ruledOut && !g.setAside
	})
	switch {
	case r.Status != "" && at < 0:
	case r.View.Autoscalers.Off:
		r.Status, r.DependsOn = NodeUnknown, "the autoscalers, which are left out"
	case at >= 0 && cluster.PoolOf(r.groups[at].nodes[0].Node).Label == wellknown.KarpenterPool && !karpenter.Present(r.View):
		r.Status, r.DependsOn = NodeUnknown, "Karpenter's NodePools, which were not read"
		r.note("Berth cannot tell whether Karpenter will add a node: that takes kubectl get nodepools,nodeclaims -o yaml in the dump.")
	default:
		r.Status, r.DependsOn = NodeUnknown, "whether the managed pools have an autoscaler"
		if len(r.models) == 0 {
			r.note("No autoscaler has reported on this pod. Berth cannot tell whether one will add a node.")
		}
	}
}
