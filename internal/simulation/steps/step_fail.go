package steps

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/pflag"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/berth/berth/internal/base/fact"
	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/base/words"
	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/internal/cluster/autoscaling"
	"github.com/berth/berth/internal/cluster/store"
	"github.com/berth/berth/internal/cluster/wellknown"
	"github.com/berth/berth/internal/simulation"
)

// spotInterruption is no state of a node, but its end: see [simulation.Cluster.Interrupt].
const spotInterruption simulation.Failure = "spot-interruption"

var conditions = append(slices.Clip(simulation.Failures), spotInterruption)

type fail struct {
	Selection
	failure simulation.Failure
	// zone says that the nodes are chosen by their zone alone, so that it is the zone that fails.
	zone bool
}

func defineFail(flags *pflag.FlagSet) builder {
	f := &fail{}
	f.addFlags(flags, true)
	condition := flags.String("condition", string(simulation.Silent), "how they fail: "+words.Or(conditions))
	each := flags.String("each", "", "try each `node`, zone or value of a label in turn, and rank the harm")
	return func(args []string, _ Scope) (Action, error) {
		// "NotReady" and "MemoryPressure", as kubectl shows them, will do too.
		at := slices.IndexFunc(conditions, func(failure simulation.Failure) bool {
			return strings.EqualFold(strings.ReplaceAll(string(failure), "-", ""), strings.ReplaceAll(*condition, "-", ""))
		})
		if at < 0 {
			return nil, fmt.Errorf("unknown --condition %q: choose %s", *condition, words.Or(conditions))
		}
		f.failure = conditions[at]
		if *each == "" {
			selector, _ := labels.ParseToRequirements(f.Selector) // parseNodes says what is wrong with it
			f.zone = len(selector) == 1 && autoscaling.OfZone(autoscaling.Canonical(selector[0].Key()))
			return f, f.parseNodes(args)
		}
		f.all = f.all || f.Selector == "" && len(args) == 1 && !strings.Contains(args[0], "/")
		return &Sweep{fail: f, Each: *each}, f.parseNodes(args)
	}
}

func (f *fail) play(p *Player) error {
	nodes, err := f.Nodes(p)
	for _, node := range nodes {
		switch {
		case f.failure == spotInterruption:
			p.Interrupt(node)
		case f.failure == simulation.Silent && f.zone:
			p.FailWithZone(node)
		default:
			p.Fail(node, f.failure)
		}
	}
	switch f.failure {
	case simulation.Silent:
		p.Silenced = true
	case spotInterruption:
		if at := slices.IndexFunc(nodes, func(node *corev1.Node) bool { return !wellknown.IsSpot(node) }); at >= 0 {
			p.Notes.Warnings.Add("%s has no label of a spot machine, and is interrupted all the same.", nodes[at].Name)
		}
	case simulation.NotReady, simulation.NetworkUnavailable:
		p.Notes.Caveat(fact.NodeUnwell, "", "Pods on a node that reports %s are counted as ready for as long as Kubernetes does, though they may not be serving.", f.failure)
	default:
		p.Notes.Caveat(fact.KubeletEviction, "", "A kubelet under pressure also evicts pods itself, by what they really use. That is not modelled.")
	}
	return err
}

// Sweep is "fail nodes --each": a failure that is tried on one part of the cluster after another.
type Sweep struct {
	*fail
	// Each is "node", "zone" or a label's key. Where no node has that label, "pool" stands for the cluster's pools.
	Each   string
	byPool bool
}

func (*Sweep) play(*Player) error { return errors.New("fail nodes --each must be the last step") }

// LossLabel returns the label that "node" or "zone" stands for. Anything else is a label already.
func LossLabel(loss string) string {
	return cmp.Or(map[string]string{"node": corev1.LabelHostname, "zone": corev1.LabelTopologyZone}[loss], loss)
}

// Label is the one by which nodes fail together.
func (s *Sweep) Label() string { return LossLabel(s.Each) }

// PartOf names the part that a node belongs to, once [Sweep.Parts] has made them.
func (s *Sweep) PartOf(node *corev1.Node) (string, bool) {
	if s.Each == "node" {
		return node.Name, true
	} else if s.byPool {
		return cluster.PoolOf(node).Name, true
	}
	value, has := node.Labels[s.Label()]
	return value, has
}

// Part is some nodes that a sweep fails together, and the step that does it.
type Part struct {
	Name  string
	Nodes []kube.Key
	Step  Step
}

// Parts splits the selected nodes, and warns of those that belong to no part.
func (s *Sweep) Parts(r store.Reader, warnings *fact.Warnings) ([]Part, error) {
	nodes, err := s.Nodes(r)
	if err != nil {
		return nil, err
	}
	label, members, unlabelled := s.Label(), map[string][]kube.Key{}, 0
	s.byPool = s.Each == "pool" && !store.Any(r, func(node *corev1.Node) bool { return metav1.HasLabel(node.ObjectMeta, label) })
	for _, node := range nodes {
		if value, has := s.PartOf(node); has {
			members[value] = append(members[value], kube.KeyOf(node))
		} else {
			unlabelled++
		}
	}
	if len(members) == 0 {
		return nil, fmt.Errorf("--each %s: no node has the label %s", s.Each, label)
	}
	if unlabelled > 0 {
		warnings.Add("%s no label %s, and never failed.", words.Count(unlabelled, "node")+words.Agree(unlabelled, " has", " have"), label)
	}
	var parts []Part
	for _, name := range slices.Sorted(maps.Keys(members)) {
		parts = append(parts, Part{name, members[name], Step{Args: s.argsFor(r, name, members[name]), Action: &fail{Selection{Keys: members[name]}, s.failure, s.all && autoscaling.OfZone(autoscaling.Canonical(label))}}})
	}
	return parts, nil
}

// argsFor spells the failure of one part as a step of its own.
func (s *Sweep) argsFor(r store.Reader, part string, nodes []kube.Key) kube.Command {
	label := s.Label()
	if s.byPool {
		label = cluster.PoolOf(r.Get(nodes[0]).(*corev1.Node)).Label
	}
	args := kube.Command{"fail", "nodes", "-l", words.Joined(",", s.Selector, label+"="+part)}
	if s.Each == "node" || label == "" || !s.all && s.Selector == "" {
		args = args[:2]
		for _, node := range nodes {
			args = append(args, node.Name)
		}
	}
	if s.failure != simulation.Silent {
		args = append(args, "--condition="+string(s.failure))
	}
	return args
}

type recovery struct{ Selection }

func defineRecover(flags *pflag.FlagSet) builder {
	rec := &recovery{}
	rec.addFlags(flags, true)
	return func(args []string, _ Scope) (Action, error) { return rec, rec.parseNodes(args) }
}

func (rec *recovery) play(p *Player) error {
	nodes, err := rec.Nodes(p)
	for _, node := range nodes {
		p.Recover(node)
	}
	return err
}
