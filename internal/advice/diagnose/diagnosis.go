// Package diagnose says what is wrong with a pod that has no node, and proposes the changes that may lift each obstacle.
// Package fix combines those into fixes. Each obstacle has one file, with its wording and its remedies.
//
// Everything here leaves the cluster as it found it.
package diagnose

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/berth/berth/internal/base/fact"
	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/internal/cluster/wellknown"
	"github.com/berth/berth/internal/engine"
	"github.com/berth/berth/internal/simulation/fleet"
)

// Subject is a pod that has no node, with what a fix needs to know about it.
type Subject struct {
	Pod *corev1.Pod
	// Replicas are the pending pods that are just like it, itself among them. Owner is looked up if it is nil.
	Replicas []*corev1.Pod
	Owner    *Owner
	// Node limits the question to one node, and Only to some.
	Node string
	Only func(*corev1.Node) bool
	// Discreet keeps taints and other namespaces' pods out of the cause.
	Discreet bool

	// Brief leaves out why other nodes refuse a pod that fits some.
	Brief bool
	// Memo, if it is set, saves work among pods of different workloads.
	Memo *Memo
	// byDaemonSet asks where a DaemonSet's controller makes pods, not where a scheduler puts them.
	byDaemonSet bool
}

// Diagnosis is the engine's verdict on a subject, with the nodes that refuse it sorted into groups.
type Diagnosis struct {
	// Subject's pods lack the volumes that cannot be judged.
	Subject
	View    *cluster.View
	Verdict *engine.Verdict
	// Feasible has the best node first.
	Feasible  []*engine.NodeVerdict
	NotJudged []fact.Unjudged

	engine *engine.Engine
	// groups has the nearest miss first.
	groups []*group
	// spread counts the nodes on which each obstacle stands.
	spread map[obstacleKey]int
	met    map[obstacleKey]bool

	// Twins counts the earlier diagnoses that the memo has shared with this one.
	Twins int

	// These are worked out on first use.
	folded    []*group
	outlooks  map[kube.Key][]fleet.Outlook
	outlook   *Outlook
	refusal   *Cause
	platforms map[string]sets.Set[string]
}

// Pod diagnoses a pod against the cluster as it stands. One that names its node is judged as its kubelet would.
func Pod(view *cluster.View, s Subject) *Diagnosis {
	d := &Diagnosis{Subject: s, View: view, NotJudged: view.NotJudged(s.Pod), engine: view.Engine(), spread: map[obstacleKey]int{}, met: map[obstacleKey]bool{}}
	if s.Owner == nil {
		d.Owner = OwnerOf(view, s.Pod)
	}
	if s.Node != "" {
		d.Only = func(node *corev1.Node) bool { return node.Name == s.Node }
	}
	d.Pod, d.Replicas = view.Judgeable(s.Pod), nil
	for _, replica := range s.Replicas {
		d.Replicas = append(d.Replicas, view.Judgeable(replica))
	}
	if len(d.Replicas) == 0 {
		d.Replicas = []*corev1.Pod{d.Pod}
	}
	s.Memo.share(d, func() {
		if d.Brief && d.Only == nil && d.byScheduler() {
			d.Verdict = d.engine.ExplainBriefly(d.Pod)
		} else {
			d.Verdict = d.engine.Explain(d.Pod)
		}
		d.sortNodes()
	})
	d.rankGroups()
	return d
}

func (d *Diagnosis) sortNodes() {
	var sorter groupSorter
	var obstacles []obstacle
	for i := range d.Verdict.Nodes {
		n := &d.Verdict.Nodes[i]
		if d.Only != nil && !d.Only(n.Node) {
			continue
		}
		if !d.byScheduler() {
			n.Blockers = d.blockers(d.Pod, n.Node)
		}
		if n.Feasible() {
			d.Feasible = append(d.Feasible, n)
			continue
		}
		if obstacles = appendObstacles(d, obstacles[:0], n.Node, n.Blockers); len(obstacles) > 0 {
			sorter.add(n, obstacles)
		}
	}
	slices.SortFunc(d.Feasible, func(a, b *engine.NodeVerdict) int {
		if a.Total != b.Total {
			return cmp.Compare(b.Total, a.Total)
		}
		return strings.Compare(a.Node.Name, b.Node.Name)
	})
	d.groups = sorter.groups
}

func (d *Diagnosis) rankGroups() {
	for _, g := range d.groups {
		for _, o := range g.obstacles {
			d.spread[o[0].key()] += len(g.nodes)
		}
	}
	for _, g := range d.groups {
		for _, o := range g.obstacles {
			g.distance += o[0].distance(d)
			g.ruledOut, g.setAside = g.ruledOut || d.rulesOut(o[0]), g.setAside || d.setsAside(o[0])
		}
	}
	slices.SortStableFunc(d.groups, nearestFirst)
}

func (d *Diagnosis) byScheduler() bool { return !d.byDaemonSet && d.Pod.Spec.NodeName == "" }

// blockers returns what keeps a pod off a node, in the eyes of whatever puts it there.
func (d *Diagnosis) blockers(pod *corev1.Pod, node *corev1.Node) []engine.Blocker {
	if d.byDaemonSet {
		return engine.DaemonBlockers(&pod.Spec, node)
	}
	return slices.DeleteFunc(d.engine.Blockers(pod, node.Name), func(b engine.Blocker) bool { return !d.byScheduler() && !engine.HeededByKubelets(b) })
}

func (d *Diagnosis) everywhere(o obstacle) bool { return d.spread[o.key()] == len(d.Verdict.Nodes) }

// rulesOut reports whether the obstacle is the pod choosing other nodes over these.
func (d *Diagnosis) rulesOut(o obstacle) bool { return o.distance(d) >= byChoice && !d.everywhere(o) }

// setsAside reports whether the obstacle is a taint that keeps these nodes for other pods.
func (d *Diagnosis) setsAside(o obstacle) bool {
	taint, isTaint := o.(untolerated)
	return isTaint && o.distance(d) >= byDesign && !wellknown.AboutTaint(taint.Key).Transient() && !d.everywhere(o)
}

// shown returns the groups as a reader should see them. While any node is open to the pod, it does not matter what else
// is wrong with those that are not, so they are folded by what closes them.
func (d *Diagnosis) shown() []*group {
	if d.folded != nil || len(d.groups) == 0 {
		return d.folded
	}
	closes := func(g *group, o obstacle) bool {
		switch nearest := d.groups[0]; {
		case g.ruledOut:
			return (!nearest.ruledOut || len(d.Feasible) > 0) && d.rulesOut(o)
		case g.setAside:
			return (!nearest.setAside || len(d.Feasible) > 0) && d.setsAside(o)
		}
		return false
	}
	var sorter groupSorter
	for _, g := range d.groups {
		at := slices.IndexFunc(g.obstacles, func(all []obstacle) bool { return closes(g, all[0]) })
		if at < 0 {
			d.folded = append(d.folded, g)
			continue
		}
		for j, n := range g.nodes {
			folded := sorter.add(n, g.obstacles[at][j:j+1])
			folded.ruledOut, folded.setAside, folded.more = g.ruledOut, g.setAside, folded.more || len(g.obstacles) > 1
		}
	}
	d.folded = append(d.folded, sorter.groups...)
	return d.folded
}

// wordingsOf words a group's obstacles.
func (d *Diagnosis) wordingsOf(g *group) []wording {
	if g.wordings == nil {
		for _, all := range g.obstacles {
			g.wordings = append(g.wordings, all[0].describe(d, g, all))
		}
	}
	return g.wordings
}

// anyNode reports whether some node passes a test, whose result is remembered under key.
func (d *Diagnosis) anyNode(key obstacleKey, test func(*corev1.Node) bool) bool {
	found, known := d.met[key]
	if !known {
		found = slices.ContainsFunc(d.Verdict.Nodes, func(n engine.NodeVerdict) bool { return test(n.Node) })
		d.met[key] = found
	}
	return found
}

func (d *Diagnosis) someNodeHas(label string) bool {
	return d.anyNode(obstacleKey{kind: "label", subject: label}, func(node *corev1.Node) bool {
		_, labelled := node.Labels[label]
		return labelled
	})
}
