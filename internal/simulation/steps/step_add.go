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
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/cluster/store"
	"github.com/berth/berth/internal/cluster/wellknown"
	"github.com/berth/berth/internal/simulation/controllers"
)

// maxNewNodes is twice what Kubernetes supports in a cluster.
const maxNewNodes = 10_000

type addition struct {
	like   string
	count  int
	zone   string
	taints Taint
	labels labelChanges
}

func defineAdd(flags *pflag.FlagSet) builder {
	a := &addition{}
	flags.StringVar(&a.like, "like", "", "the `node` to copy")
	flags.IntVar(&a.count, "count", 1, "how many")
	flags.StringVar(&a.zone, "zone", "", "their `zone`, if not that node's")
	taints := flags.StringSlice("taint", nil, "a `taint` to add or, ending in -, to leave out (repeatable)")
	labelSpecs := flags.StringSlice("label", nil, "a `label` to set or, ending in -, to leave out (repeatable)")
	return func(args []string, _ Scope) (_ Action, err error) {
		if len(args) != 1 || !slices.Contains([]string{"node", "nodes", "no"}, args[0]) || a.like == "" {
			return nil, errors.New("write: add nodes --like NODE [--count N]")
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
	obj, err := LookUp(p, kube.NodeKey(a.like))
	if err != nil {
		return err
	}
	like := obj.(*corev1.Node)
	model := freshCopy(like)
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

// freshCopy returns what a new machine like this node would register: healthy, uncordoned, and with no images.
func freshCopy(node *corev1.Node) *corev1.Node {
	return &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: node.Name, Labels: maps.Clone(node.Labels)},
		Spec: corev1.NodeSpec{Taints: slices.DeleteFunc(slices.Clone(node.Spec.Taints), func(t corev1.Taint) bool {
			return wellknown.AboutTaint(t.Key).Transient() || controllers.ConditionTaint(t)
		})},
		Status: corev1.NodeStatus{Capacity: node.Status.Capacity, Allocatable: node.Status.Allocatable, NodeInfo: node.Status.NodeInfo},
	}
}

// addNodes adds a node for each model, which bears the name of the node that it is like.
func addNodes(p *Player, models []*corev1.Node) error {
	var added []*corev1.Node
	serial := map[string]int{}
	p.Doing = Joining
	for _, model := range models {
		node := model.DeepCopy()
		for node.Name == model.Name || p.Get(kube.KeyOf(node)) != nil || p.RemovedNodes[node.Name] {
			serial[model.Name]++
			node.Name = model.Name + "-new-" + strconv.Itoa(serial[model.Name])
		}
		// Labels that tie volumes to a machine have its name as their value.
		for key, value := range node.Labels {
			if key == corev1.LabelHostname || value == model.Name && strings.Contains(key, "/") {
				node.Labels[key] = node.Name[max(0, len(node.Name)-63):]
			}
		}
		node.Spec.Unschedulable = true // which daemons tolerate
		if err := p.Add(node); err != nil {
			return err
		}
		if drivers := store.Get[*storagev1.CSINode](p, "", model.Name); drivers != nil {
			p.Put(&storagev1.CSINode{ObjectMeta: metav1.ObjectMeta{Name: node.Name}, Spec: drivers.Spec})
		}
		p.StandIns.CopyDaemons(model.Name, node.Name)
		p.NodesBefore[node.Name] = cmp.Or(p.NodesBefore[model.Name], p.Engine().Node(model.Name))
		added = append(added, node)
	}
	p.settle()
	setUnschedulable(p, added, false)
	p.Doing = Nothing
	return nil
}
