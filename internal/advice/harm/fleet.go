package harm

import (
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth/berth/internal/base/fact"
	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/base/words"
	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/internal/cluster/autoscaling"
	"github.com/berth/berth/internal/cluster/store"
	"github.com/berth/berth/internal/cluster/wellknown"
	"github.com/berth/berth/internal/cluster/workload"
	"github.com/berth/berth/internal/simulation"
	"github.com/berth/berth/internal/simulation/fleet"
	"github.com/berth/berth/internal/simulation/karpenter"
)

// NodeChange is a node that comes or goes, or both.
type NodeChange struct {
	Name         string `json:"name"`
	Pool         string `json:"pool"`
	InstanceType string `json:"instanceType"`
	CapacityType string `json:"capacityType"`
	Zone         string `json:"zone"`
	// Price is for an hour, if it is known.
	Price            *float64 `json:"price,omitempty"`
	AddedAtSeconds   *float64 `json:"addedAtSeconds,omitempty"`
	RemovedAtSeconds *float64 `json:"removedAtSeconds,omitempty"`
	// AddedBy and RemovedBy name an autoscaler or the cloud, unless a step does it. Reason is why that removes it.
	AddedBy   string `json:"addedBy,omitempty"`
	RemovedBy string `json:"removedBy,omitempty"`
	Reason    string `json:"reason,omitempty"`
	// Anyway says that it, or another of its pool in its place, comes or goes without the steps, too.
	Anyway bool `json:"anyway,omitempty"`

	// voluntary says that an autoscaler has chosen to remove it, and aftermath that it was launched after such a choice.
	voluntary, aftermath bool
}

func (r *recorder) changeOf(node *corev1.Node) *NodeChange {
	c := r.changes[node.Name]
	if c == nil {
		c = &NodeChange{
			Name: node.Name, Pool: cluster.PoolOf(node).Name, InstanceType: autoscaling.TypeOf(node),
			CapacityType: autoscaling.CapacityTypeOf(node), Zone: node.Labels[corev1.LabelTopologyZone],
		}
		if price, known := r.Catalogue().Price(node); known {
			c.Price = &price
		}
		r.changes[node.Name] = c
	}
	return c
}

func nodeLaunched(r *recorder, node *corev1.Node, launch fleet.Launch) {
	r.changeOf(node).aftermath = r.consolidated || launch.Replaces
	r.note(Event{Type: NodeLaunched, Node: node.Name, Reason: "by " + wellknown.WithinSentence(launch.By)})
}

func nodeRetires(r *recorder, node *corev1.Node) {
	retirement, _ := r.Fleet.RetirementOf(node.Name)
	c := r.changeOf(node)
	c.RemovedBy, c.Reason, c.voluntary = retirement.By, retirement.Reason, retirement.Voluntary()
	r.consolidated = r.consolidated || c.voluntary
	r.assumed.Notice = r.assumed.Notice || retirement.Reason == fleet.Interrupted
	r.note(Event{Type: NodeRetiring, Node: node.Name, Reason: "by " + wellknown.WithinSentence(retirement.By) + " " + fleet.RetiredFor(retirement.Reason)})
}

// nodeChanges returns them in the order of time, and marks those that the control has too.
func nodeChanges(r *recorder, control []NodeChange) []NodeChange {
	changes := []NodeChange{}
	for _, name := range slices.Sorted(maps.Keys(r.changes)) {
		if c := r.changes[name]; c.AddedAtSeconds != nil || c.RemovedAtSeconds != nil {
			changes = append(changes, *c)
		}
	}
	slices.SortStableFunc(changes, func(a, b NodeChange) int {
		return cmp.Or(cmp.Compare(*cmp.Or(a.AddedAtSeconds, a.RemovedAtSeconds), *cmp.Or(b.AddedAtSeconds, b.RemovedAtSeconds)), len(a.Name)-len(b.Name))
	})
	// The least change has an autoscaler choose other nodes, so any of the same pool stands for one of the control's.
	byItself := func(c NodeChange) bool { return c.AddedBy != "" || c.AddedAtSeconds == nil && c.RemovedBy != "" }
	spare := slices.DeleteFunc(slices.Clone(control), func(c NodeChange) bool { return !byItself(c) })
	for _, alike := range []func(a, b NodeChange) bool{
		func(a, b NodeChange) bool {
			return a.Name == b.Name && a.InstanceType == b.InstanceType && (a.Reason == b.Reason || a.voluntary)
		},
		func(a, b NodeChange) bool { return a.AddedBy != "" && a.InstanceType == b.InstanceType },
		func(a, b NodeChange) bool {
			return a.AddedBy == "" && a.voluntary && (a.Reason == autoscaling.Drifted) == (b.Reason == autoscaling.Drifted)
		},
	} {
		for i := range changes {
			c := &changes[i]
			if at := slices.IndexFunc(spare, func(other NodeChange) bool {
				return !c.Anyway && byItself(*c) && c.Pool == other.Pool && c.AddedBy == other.AddedBy && c.aftermath == other.aftermath && alike(*c, other)
			}); at >= 0 {
				c.Anyway, spare = true, slices.Delete(spare, at, at+1)
			}
		}
	}
	return changes
}

// excuse marks what follows only from nodes that come and go without the steps too, and what daemons do on any such node.
func excuse(r *recorder, o *Outcome) {
	anyway, byItself := map[string]bool{}, map[string]bool{}
	for _, c := range o.NodeChanges {
		anyway[c.Name], byItself[c.Name] = c.Anyway, r.Sized || c.AddedBy != "" || c.RemovedBy != ""
	}
	excused, routine := map[string]bool{}, map[string]bool{}
	scaledDown := map[string]bool{}
	for _, e := range o.Events {
		scaledDown[e.Workload] = scaledDown[e.Workload] || e.Type == Deleted && e.Code == ByOwner && !e.Anyway
	}
	for key, t := range r.tracks {
		blamed := slices.DeleteFunc(slices.Clone(t.drainedFrom), func(node string) bool { return anyway[node] })
		asBefore := !t.struck && !scaledDown[t.name] && !t.rolled && !t.gone && wanted(r, t) == t.before.Wanted && (t.ready == t.before.Ready || key.Kind == kube.Pod)
		if excused[t.name] = t.disrupted > 0 && t.disrupted == len(t.drainedFrom) && len(blamed) == 0 && asBefore; excused[t.name] {
			delete(o.doubts, key)
		}
		routine[t.name] = t.servesItsNode && !t.rolled && !t.gone && len(byItself) > 0
	}
	for i := range o.Events {
		e := &o.Events[i]
		ofNode := slices.Contains([]EventType{NodeLaunched, NodeAdded, NodeRetiring, NodeRemoved}, e.Type)
		e.Routine = routine[e.Workload] && byItself[e.Node]
		if e.Anyway = e.Anyway || excused[e.Workload] || e.Code == ByAutoscaler && anyway[e.Node]; ofNode || e.Routine {
			e.Anyway = anyway[e.Node]
		}
	}
	allByThemselves := !slices.ContainsFunc(o.NodeChanges, func(c NodeChange) bool { return !byItself[c.Name] })
	for i := range o.Workloads {
		w := &o.Workloads[i]
		if w.Routine = routine[w.Workload] && !w.BadNews && allByThemselves; excused[w.Workload] {
			w.Anyway, w.BadNews = true, false
		}
	}
	for i := range o.Findings {
		if f := &o.Findings[i]; excused[workloadPath(r, f.Key)] {
			f.Anyway, f.BadNews = true, false
		}
	}
}

// fleetFindings tells of the drains that autoscalers never finish, and of the drifted nodes that they never replace.
func fleetFindings(r *recorder) (found []Finding) {
	for _, stall := range r.Fleet.Stalls() {
		key := kube.NodeKey(stall.Node)
		if retirement, _ := r.Fleet.RetirementOf(stall.Node); !slices.ContainsFunc(r.findings, func(f Finding) bool { return f.Key == key }) {
			merelySaves := retirement.Reason == autoscaling.Underutilized || retirement.Reason == fleet.Unneeded
			found = append(found, Finding{
				Type: BlockedDrain, Key: key, BadNews: !merelySaves, Data: fact.Data{"pod": kube.KeyOf(stall.Pod).String()}, hangsOn: []kube.Key{r.workloadOf(stall.Pod)},
				Message: retirement.By + " never finishes draining it. " + kube.KeyOf(stall.Pod).String() + " cannot be evicted: " + stall.Cause + ".",
			})
		}
	}
	for _, stuck := range r.Karpenter.StillDrifted() {
		found = append(found, Finding{
			Type: DriftHeldBack, Key: kube.NodeKey(stuck.Node), Data: fact.Data{"keptBy": stuck.Keep.Code},
			Message: words.Capital(stuck.Drift) + ", but Karpenter does not replace it, because " + stuck.Keep.Clause + ".",
		})
	}
	return found
}

// nextNodeFindings finds the workloads that depend on nodes which a changed NodePool would no longer replace.
func nextNodeFindings(r *recorder, told []Finding) (found []Finding) {
	if len(r.suspects.nodePools) == 0 || !karpenter.Present(r.View) {
		return nil
	}
	ofChanged := func(name string) bool {
		node := r.Engine().Node(name)
		return node != nil && slices.Contains(r.suspects.nodePools, node.Labels[wellknown.KarpenterPool])
	}
	asked := map[kube.Key]bool{}
	for _, f := range told {
		asked[f.Key] = asked[f.Key] || f.BadNews
	}
	now, before := karpenter.Read(r.View, r.Now()), karpenter.Read(r.Origin, r.Now())
	for _, pod := range store.List[*corev1.Pod](r, "") {
		key := r.workloadOf(pod)
		if asked[key] || !kube.Placed(pod) || key.Kind == kube.Pod || key.Kind == kube.DaemonSet || !ofChanged(pod.Spec.NodeName) {
			continue
		}
		next := workload.Replacement(pod)
		next.Name, asked[key] = pod.Name+"-next", true
		why := now.Unlaunchable(next)
		if why != "" && before.Unlaunchable(next) == "" && !slices.ContainsFunc(r.Engine().Feasible(r.Judgeable(next)), func(name string) bool { return !ofChanged(name) }) {
			found = append(found, Finding{
				Type: NotPlaceable, Key: key, BadNews: true, Data: fact.Data{"pods": 1, "cause": "NodePoolMismatch"}, extent: 1,
				Message: "It runs on, but Karpenter could launch no further node for it, nor replace one that is lost: " + why + ".",
			})
		}
	}
	return found
}

// doubtPending is for the pods that a node might come for, of a kind that was not seen.
func doubtPending(r *recorder, pending []Pending) {
	if !r.Autoscaled() {
		return
	}
	var pods []*corev1.Pod
	for _, w := range pending {
		if !w.Anyway && fleet.MayTrigger(r.View, w.Pod) {
			pods = append(pods, w.Pod)
		}
	}
	outlooks := simulation.Outlooks(r.View, r.Now(), pods...)
	for _, pod := range pods {
		for _, outlook := range outlooks[kube.KeyOf(pod)] {
			if unseen := outlook.Unseen(); unseen != "" {
				r.doubt(r.workloadOf(pod), fact.Doubt{
					Code: fact.Autoscaler, Better: true, Hinge: unseen, Message: "Whether " + wellknown.WithinSentence(outlook.By) + " adds a node for the pods that are left Pending depends on " + unseen + ".",
				})
			}
		}
	}
}

// workloadPath names the workload that a finding's subject is, or belongs to.
func workloadPath(r *recorder, subject kube.Key) string {
	if obj := r.Get(subject); obj != nil {
		return workload.KeyOf(r, obj).Path()
	}
	return subject.Path()
}
