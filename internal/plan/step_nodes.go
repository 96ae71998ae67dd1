package plan

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/pflag"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/berth/berth/internal/controllers"
	"github.com/berth/berth/internal/simulation"
	"github.com/berth/berth/internal/store"
	"github.com/berth/berth/internal/wellknown"
	"github.com/berth/berth/internal/workload"
)

// mostNewNodes is twice what Kubernetes supports in a cluster.
const mostNewNodes = 10_000

type fail struct {
	selection
	failure simulation.Failure
}

func defineFail(flags *pflag.FlagSet) builder {
	f := &fail{}
	f.addFlags(flags, true)
	condition := flags.String("condition", string(simulation.Silent), fmt.Sprintf("how they fail: one of %v", simulation.Failures))
	each := flags.String("each", "", "try each `node`, zone or value of a label in turn, and rank the harm")
	return func(args []string, _ Scope) (action, error) {
		// "NotReady" and "MemoryPressure", as kubectl shows them, will do too.
		at := slices.IndexFunc(simulation.Failures, func(failure simulation.Failure) bool {
			return strings.EqualFold(strings.ReplaceAll(string(failure), "-", ""), strings.ReplaceAll(*condition, "-", ""))
		})
		if at < 0 {
			return nil, fmt.Errorf("unknown --condition %q: it is one of %v", *condition, simulation.Failures)
		}
		f.failure = simulation.Failures[at]
		if *each == "" {
			return f, f.parseNodes(args)
		}
		f.all = f.all || f.selector == "" && len(args) == 1 && !strings.Contains(args[0], "/")
		return &sweep{f, *each}, f.parseNodes(args)
	}
}

func (f *fail) play(r *run) error {
	nodes, err := f.nodes(r)
	r.fail(nodes, f.failure)
	return err
}

func (r *run) fail(nodes []*corev1.Node, failure simulation.Failure) {
	for _, node := range nodes {
		r.Fail(node, failure)
	}
	r.noteFailure(failure)
}

func (r *run) noteFailure(failure simulation.Failure) {
	switch failure {
	case simulation.Silent:
		r.assumed.silence = true
	case simulation.NotReady, simulation.NetworkUnavailable:
		r.warn("Pods on a node that reports %s are counted as ready for as long as Kubernetes does, though they may not be serving.", failure)
	default:
		r.warn("A kubelet under pressure also evicts pods itself, by what they really use. That is not modelled.")
	}
}

type recovery struct{ selection }

func defineRecover(flags *pflag.FlagSet) builder {
	rec := &recovery{}
	rec.addFlags(flags, true)
	return func(args []string, _ Scope) (action, error) { return rec, rec.parseNodes(args) }
}

func (rec *recovery) play(r *run) error {
	nodes, err := rec.nodes(r)
	for _, node := range nodes {
		r.Recover(node)
	}
	return err
}

type addition struct {
	like   string
	count  int
	zone   string
	taints taint
	labels labelChanges
}

func defineAdd(flags *pflag.FlagSet) builder {
	a := &addition{}
	flags.StringVar(&a.like, "like", "", "the `node` to copy")
	flags.IntVar(&a.count, "count", 1, "how many")
	flags.StringVar(&a.zone, "zone", "", "their `zone`, if not that node's")
	taints := flags.StringSlice("taint", nil, "a `taint` to add or, ending in -, to leave out (repeatable)")
	labelSpecs := flags.StringSlice("label", nil, "a `label` to set or, ending in -, to leave out (repeatable)")
	return func(args []string, _ Scope) (_ action, err error) {
		if len(args) != 1 || !slices.Contains([]string{"node", "nodes", "no"}, args[0]) || a.like == "" {
			return nil, errors.New("write: add nodes --like NODE [--count N]")
		}
		if a.count < 1 || a.count > mostNewNodes {
			return nil, fmt.Errorf("--count must be from 1 to %d", mostNewNodes)
		}
		specs := *labelSpecs
		if a.zone != "" {
			specs = append(slices.Clip(specs), corev1.LabelTopologyZone+"="+a.zone)
		}
		a.like, a.taints.overwrite = strings.TrimPrefix(a.like, "node/"), true
		a.labels, err = parseLabels(specs)
		return a, cmp.Or(err, a.taints.parseChanges(*taints))
	}
}

func (a *addition) play(r *run) error {
	obj, err := r.lookUp(workload.Ref{Kind: string(store.Node), Name: a.like})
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
	return r.addNodes(slices.Repeat([]*corev1.Node{model}, a.count))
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

// joining is the cause of what is done to new nodes so that their daemons come first.
const joining = "joining"

// addNodes adds a node for each model, which bears the name of the node that it is like.
func (r *run) addNodes(models []*corev1.Node) error {
	var added []*corev1.Node
	serial := map[string]int{}
	r.cause.text = joining
	for _, model := range models {
		node := model.DeepCopy()
		for node.Name == model.Name || r.Get(store.KeyOf(node)) != nil || r.removedNodes[node.Name] {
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
		if err := r.Add(node); err != nil {
			return err
		}
		if drivers := store.Get[*storagev1.CSINode](r, "", model.Name); drivers != nil {
			r.Put(&storagev1.CSINode{ObjectMeta: metav1.ObjectMeta{Name: node.Name}, Spec: drivers.Spec})
		}
		r.StandIns.CopyDaemons(model.Name, node.Name)
		r.changedNodes[node.Name] = cmp.Or(r.changedNodes[model.Name], r.Engine().Node(model.Name))
		added = append(added, node)
	}
	r.settle()
	r.cordon(added, false)
	r.cause = cause{}
	return nil
}

type replacement struct {
	selection
	surge, unavailable int
	bootTime           time.Duration
}

func defineReplace(flags *pflag.FlagSet) builder {
	rep := &replacement{}
	rep.addFlags(flags, true)
	flags.IntVar(&rep.surge, "max-surge", 1, "how many new nodes may come before old ones go")
	flags.IntVar(&rep.unavailable, "max-unavailable", 0, "how many old nodes may go before new ones come")
	flags.DurationVar(&rep.bootTime, "boot-time", 2*time.Minute, "how long a new node takes to be Ready")
	return func(args []string, _ Scope) (action, error) {
		if rep.surge < 0 || rep.unavailable < 0 || rep.bootTime < 0 || rep.surge == 0 && rep.unavailable == 0 {
			return nil, errors.New("--max-surge, --max-unavailable and --boot-time cannot be negative, and one of the first two must be above 0")
		}
		return rep, rep.parseNodes(args)
	}
}

func (rep *replacement) play(r *run) error {
	nodes, err := rep.nodes(r)
	if err != nil {
		return err
	}
	d := &drain{force: true, ignoreDaemonSets: true, deleteEmptyDirData: true, gracePeriod: -1, skipWaitAfter: 60, podSelector: labels.Everything()}
	boot := func(old []*corev1.Node) error {
		if len(old) == 0 {
			return nil
		}
		r.advanceTo(r.Now().Add(rep.bootTime))
		var models []*corev1.Node
		for _, node := range old {
			// A managed pool makes its nodes as it always has.
			if _, _, managed := wellknown.Pool(node); managed {
				node = cmp.Or(r.changedNodes[node.Name], node)
			}
			models = append(models, freshCopy(node))
		}
		return r.addNodes(models)
	}
	for batch := range slices.Chunk(nodes, min(rep.surge, len(nodes))+min(rep.unavailable, len(nodes))) {
		surged := min(rep.surge, len(batch))
		if err := boot(batch[:surged]); err != nil {
			return err
		}
		r.cordon(batch, true)
		if err := d.empty(r, batch...); err != nil {
			return err
		}
		for _, node := range batch {
			r.Remove(store.KeyOf(node))
		}
		r.settle()
		if err := boot(batch[surged:]); err != nil {
			return err
		}
	}
	return nil
}

// wait is how long to let time pass, or untilRest.
type wait time.Duration

func defineWait(*pflag.FlagSet) builder {
	return func(args []string, _ Scope) (action, error) {
		if len(args) == 0 {
			return untilRest, nil
		}
		text := args[0]
		if _, err := strconv.ParseFloat(text, 64); err == nil {
			text += "s" // as for sleep
		}
		duration, err := time.ParseDuration(text)
		if err != nil || len(args) > 1 || duration < 0 || duration > 365*24*time.Hour {
			return nil, fmt.Errorf("wait takes one duration of up to a year, such as 90s or 5m, not %q", strings.Join(args, " "))
		}
		return wait(duration), nil
	}
}

const untilRest = wait(-1)

func (w wait) play(r *run) error {
	if w == untilRest {
		r.waitFor(func() bool { return false }, forever)
	} else {
		r.advanceTo(r.Now().Add(time.Duration(w)))
	}
	return nil
}
