package steps

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/pflag"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/cluster/autoscaling"
	"github.com/berth/berth/internal/simulation/fleet"
)

// maxNewNodes is twice what Kubernetes supports in a cluster.
const maxNewNodes = 10_000

type addition struct {
	like string
	// instanceType replaces the size and the labels that follow from it.
	instanceType string
	count        int
	zone         string
	taints       Taint
	labels       labelChanges
}

func defineAdd(flags *pflag.FlagSet) builder {
	a := &addition{}
	flags.StringVar(&a.like, "like", "", "the `node` to copy")
	flags.StringVar(&a.instanceType, "instance-type", "", "their instance `type`: one that the cluster has, or of --instance-types")
	flags.IntVar(&a.count, "count", 1, "how many")
	flags.StringVar(&a.zone, "zone", "", "their `zone`, if not that node's")
	taints := flags.StringSlice("taint", nil, "a `taint` to add or, ending in -, to leave out (repeatable)")
	labelSpecs := flags.StringSlice("label", nil, "a `label` to set or, ending in -, to leave out (repeatable)")
	return func(args []string, _ Scope) (_ Action, err error) {
		if len(args) != 1 || !slices.Contains([]string{"node", "nodes", "no"}, args[0]) || a.like == "" && a.instanceType == "" {
			return nil, errors.New("write: add nodes --like NODE [--instance-type TYPE] [--count N]")
		}
		if a.count < 1 || a.count > maxNewNodes {
			return nil, fmt.Errorf("--count must be from 1 to %d", maxNewNodes)
		}
		specs := *labelSpecs
		if a.zone != "" {
			specs = append(slices.Clip(specs), corev1.LabelTopologyZone+"="+a.zone)
		}
		a.like, a.taints.overwrite = strings.TrimPrefix(a.like, "node/"), true
		a.labels, err = parsePairs(specs, "label")
		return a, cmp.Or(err, a.taints.parseChanges(*taints))
	}
}

func (a *addition) play(p *Player) error {
	like := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: strings.ToLower(strings.NewReplacer(".", "-", "_", "-").Replace(a.instanceType)), Labels: map[string]string{corev1.LabelHostname: ""}}}
	obj, err := LookUp(p, kube.NodeKey(a.like))
	if err == nil {
		like = obj.(*corev1.Node)
	} else if a.like != "" {
		return err
	}
	model := fleet.FreshCopy(like)
	if err := a.resize(p, model); err != nil {
		return err
	}
	if model.Spec.Taints, err = a.taints.applyTo(model); err != nil {
		return err
	}
	// Storage drivers and old clients have zone labels of their own.
	for key, value := range model.Labels {
		if a.zone != "" && value == like.Labels[corev1.LabelTopologyZone] && strings.HasSuffix(key, "/zone") {
			model.Labels[key] = a.zone
		}
	}
	model.Labels = a.labels.appliedTo(model.Labels)
	return addNodes(p, slices.Repeat([]*corev1.Node{model}, a.count))
}

// resize makes a node one of the instance type, if there is any.
func (a *addition) resize(p *Player, node *corev1.Node) error {
	machine := p.Catalogue().Machine(a.instanceType)
	if a.instanceType == "" {
		return nil
	} else if machine == nil {
		return fmt.Errorf("no node has the instance type %q, so its size is not known: give it in a file with --instance-types", a.instanceType)
	}
	node.Labels = labels.Merge(node.Labels, nil)
	maps.DeleteFunc(node.Labels, func(key, _ string) bool { return autoscaling.OfType(autoscaling.Canonical(key)) })
	p.Catalogue().Describe(node.Labels, machine, "", node.Labels["eks.amazonaws.com/compute-type"] == "auto")
	node.Status.Capacity, node.Status.Allocatable = machine.Capacity, machine.Allocatable
	return nil
}

// addNodes adds a node for each model, which bears the name of the node that it is like.
func addNodes(p *Player, models []*corev1.Node) error {
	var added []*corev1.Node
	serial := map[string]int{}
	p.Doing = Joining
	for _, model := range models {
		name := model.Name
		for name == model.Name || p.Get(kube.NodeKey(name)) != nil || p.RemovedNodes[name] || p.Fleet.Coming(name) {
			serial[model.Name]++
			name = model.Name + "-new-" + strconv.Itoa(serial[model.Name])
		}
		node := fleet.Renamed(model, name).DeepCopy()
		if err := p.Join(node, model.Name); err != nil {
			return err
		}
		p.NodesBefore[node.Name] = cmp.Or(p.NodesBefore[model.Name], p.Engine().Node(model.Name), model)
		added = append(added, node)
	}
	p.settle()
	setUnschedulable(p, added, false)
	p.Doing = Nothing
	return nil
}
