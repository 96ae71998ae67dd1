package steps

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/spf13/pflag"
	corev1 "k8s.io/api/core/v1"

	"github.com/berth/berth/internal/base/fact"
	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/base/progress"
	"github.com/berth/berth/internal/base/words"
	"github.com/berth/berth/internal/cluster/store"
	"github.com/berth/berth/internal/cluster/wellknown"
	"github.com/berth/berth/internal/engine"
	"github.com/berth/berth/internal/simulation"
	"github.com/berth/berth/internal/simulation/fleet"
)

// shrinkage drains and removes one node after another, the emptiest first, wherever that does no harm.
type shrinkage struct {
	Selection
	survive string
}

func defineShrink(flags *pflag.FlagSet) builder {
	s := &shrinkage{}
	s.addFlags(flags, false)
	flags.StringVar(&s.survive, "survive", "", "keep the room to lose any `node`, zone or value of a label, as well as now")
	return func(args []string, _ Scope) (Action, error) { return s, s.parseAnyNodes(args, "shrink") }
}

func (s *shrinkage) play(p *Player) error {
	nodes, err := s.Nodes(p)
	if err != nil {
		return err
	}
	// The question is what the nodes that stay can do by themselves.
	p.size()
	p.Hold(fleet.ScaleUp)
	defer p.Unhold(fleet.ScaleUp)
	p.waitFor(func() bool { return false }, forever)
	losses := &losses{each: s.survive, endured: map[kube.Key][]int{}}
	if err := losses.learn(p); err != nil {
		return err
	}
	nodes = slices.DeleteFunc(nodes, func(node *corev1.Node) bool { return !machine(node) })
	used := map[*corev1.Node]float64{}
	for _, node := range nodes {
		for _, pod := range p.Engine().PodsOn(node.Name) {
			used[node] += fleet.Share(engine.Requests(pod), node)
		}
	}
	slices.SortStableFunc(nodes, func(a, b *corev1.Node) int { return cmp.Compare(used[a], used[b]) })
	for i, node := range nodes {
		if err := progress.Report(p.ctx, "nodes tried", i, len(nodes)); err != nil || p.CutShort {
			return err
		}
		if p.Get(kube.KeyOf(node)) == nil {
			continue
		}
		remove := func(p *Player) error { return removeNode(p, store.Get[*corev1.Node](p, "", node.Name)) }
		why := pinned(p, node)
		if why == "" {
			err = p.trials()(Trial{NextDeploy: true}, remove, func(t Trial) {
				if why = t.Harm; why == "" {
					why = losses.worsened(p)
				}
			})
		}
		if why != "" {
			p.listener.Kept(node.Name, why)
		} else if err = cmp.Or(err, remove(p)); err != nil {
			return err
		}
		p.waitFor(func() bool { return false }, forever)
	}
	return err
}

// pinned says how the users have asked for a node to stay, if they have.
func pinned(p *Player, node *corev1.Node) string {
	for _, annotation := range [...]string{wellknown.DoNotDisrupt, wellknown.ScaleDownDisabled} {
		if node.Annotations[annotation] == "true" {
			return "It has the annotation " + annotation + "."
		}
	}
	for _, pod := range p.Engine().PodsOn(node.Name) {
		if protected, _ := fleet.Protected(pod, p.Now()); protected {
			return fmt.Sprintf("Its pod %s has the annotation %s.", kube.KeyOf(pod), wellknown.DoNotDisrupt)
		} else if pod.Annotations[wellknown.SafeToEvict] == "false" && !kube.Daemon(pod) {
			return fmt.Sprintf("Its pod %s has the annotation %s=false.", kube.KeyOf(pod), wellknown.SafeToEvict)
		}
	}
	if least, group := p.NodeGroups.AtMinimum(node); group != "" {
		return fmt.Sprintf("Its node group %s is at its minimum of %s.", group, words.Count(least, "node"))
	}
	return ""
}

// losses tries the failures that a cluster is to survive.
type losses struct {
	each string
	// endured has what each does to a workload before the cluster shrinks, the mildest first. Pods move, so which does what is not kept.
	endured map[kube.Key][]int
	// suspect is the part whose loss last showed that a node is needed.
	suspect string
}

// try fails one part after another, for as long as look says.
func (l *losses) try(p *Player, look func(Part, Trial) bool) error {
	if l.each == "" {
		return nil
	}
	sweep := &Sweep{fail: &fail{Selection: Selection{Keys: []kube.Key{{Kind: kube.Node}}, all: true}, failure: simulation.Silent}, Each: l.each}
	parts, err := sweep.Parts(p, &fact.Warnings{})
	if at := slices.IndexFunc(parts, func(part Part) bool { return part.Name == l.suspect }); at > 0 {
		parts[0], parts[at] = parts[at], parts[0]
	}
	try, more := p.trials(), true
	for _, part := range parts {
		if err == nil && more {
			err = try(Trial{}, part.Step.Action.play, func(t Trial) { more = look(part, t) })
		}
	}
	return err
}

func (l *losses) learn(p *Player) error {
	var harmful []string
	err := l.try(p, func(part Part, t Trial) bool {
		for key, severity := range t.Severity {
			l.endured[key] = slices.Sorted(slices.Values(append(l.endured[key], severity)))
		}
		if len(t.Severity) > 0 {
			harmful = append(harmful, part.Name)
		}
		return true
	})
	if len(harmful) > 0 {
		p.Notes.Warnings.Add("Even before it shrinks, the cluster is harmed by the loss of %s: `berth plan fail nodes --each %s` shows how. No workload is left to fare worse than it may now.",
			words.Some(harmful, words.Sample), l.each)
	}
	if err != nil {
		return fmt.Errorf("--survive: %w", err)
	}
	return nil
}

// worsened says which loss a workload would take badly, beyond those that it did before, if there is one.
func (l *losses) worsened(p *Player) (why string) {
	unmatched := maps.Clone(l.endured)
	err := l.try(p, func(part Part, t Trial) bool {
		for _, key := range slices.SortedFunc(maps.Keys(t.Severity), kube.Key.Compare) {
			at, _ := slices.BinarySearch(unmatched[key], t.Severity[key])
			if at == len(unmatched[key]) {
				l.suspect, why = part.Name, fmt.Sprintf("Without it, %s would not survive the loss of %s.", key, part.Name)
				return false
			}
			unmatched[key] = slices.Delete(slices.Clone(unmatched[key]), at, at+1)
		}
		return true
	})
	if err != nil {
		return "It is the last node of its kind."
	}
	return why
}
