package why

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth/berth/internal/base/words"
	"github.com/berth/berth/internal/engine"
)

// What a change costs: how far it strays from what the author meant. The cheapest fix comes first.
const (
	costSlip    = 1
	costPlain   = 2
	costLoosen  = 3
	costForeign = 5 // it takes what may be another's, or costs money
	costRisky   = 8
	// costLastResort exceeds any few other changes together.
	costLastResort = 40
)

// change is one part of a fix.
type change struct {
	// kind is equal for changes that are the same advice, though about another node or amount.
	kind    string
	summary string
	// qualifies is set if the summary goes on from that of the change which adds the node.
	qualifies bool
	cost      float64
	effects   []string

	// template changes the pod and its owner's template alike. The commands for it are worked out from the difference.
	template func(*corev1.PodTemplateSpec)
	// respawn changes the pod alone, as its replacement would differ from it.
	respawn func(*corev1.Pod)
	cluster func(*engine.Engine)
	// leavers are pods of which one, it is not known which, goes. With inRollout, that takes a change to the template.
	leavers   []*corev1.Pod
	inRollout bool
	// adds names the node that cluster adds, and touches the existing one that it changes.
	adds, touches string
	// launched is set if an autoscaler makes that node, so that its size and labels are not ours to choose.
	launched bool

	commands []string
	edits    []Edit
	manual   bool
}

// trial is the pod and one node as they are after some changes.
type trial struct {
	*diagnosis
	changes []change
	pod     *corev1.Pod
	node    *corev1.Node
	// fresh is set if one of the changes adds the node.
	fresh, launched bool
	unwanted        bool
}

func editsTemplate(changes []change) bool {
	return slices.ContainsFunc(changes, func(c change) bool { return c.template != nil })
}

// changedPod returns the pod that would stand in this one's place.
func changedPod(pod *corev1.Pod, changes []change) *corev1.Pod {
	if !slices.ContainsFunc(changes, func(c change) bool { return c.template != nil || c.respawn != nil }) {
		return pod
	}
	pod = pod.DeepCopy()
	pod.Status.NominatedNodeName = ""
	for _, c := range changes {
		if c.respawn != nil {
			c.respawn(pod)
		}
	}
	template := changedTemplate(&corev1.PodTemplateSpec{ObjectMeta: pod.ObjectMeta, Spec: pod.Spec}, changes)
	pod.ObjectMeta, pod.Spec = template.ObjectMeta, template.Spec
	return pod
}

// changedTemplate applies the changes in place.
func changedTemplate(template *corev1.PodTemplateSpec, changes []change) *corev1.PodTemplateSpec {
	for _, c := range changes {
		if c.template != nil {
			c.template(template)
		}
	}
	return template
}

// try makes the changes, lets look see the result, and takes them back. Where one of several pods goes, turn picks it.
func (d *diagnosis) try(changes []change, turn int, look func(pod *corev1.Pod)) {
	defer d.engine.Rollback(d.engine.Checkpoint())
	for _, c := range changes {
		if c.cluster != nil {
			c.cluster(d.engine)
		}
		if len(c.leavers) > 0 && (!c.inRollout || editsTemplate(changes)) {
			d.engine.Remove(c.leavers[turn%len(c.leavers)])
		}
	}
	look(changedPod(d.pod, changes))
}

// openNodes returns the nodes that take the pod now, of those that the question is about.
func (d *diagnosis) openNodes(pod *corev1.Pod) []string {
	var open []string
	if d.heeds == nil {
		open = d.engine.Feasible(pod)
	} else {
		for _, node := range d.engine.Nodes() {
			if (d.only == nil || d.only(node)) && len(d.heeded(d.engine.Blockers(pod, node.Name))) == 0 {
				open = append(open, node.Name)
			}
		}
	}
	return slices.DeleteFunc(open, func(name string) bool { return d.only != nil && !d.only(d.engine.Node(name)) })
}

// holds reports whether the changes let the pod in, whichever pod a rollout takes away.
func (d *diagnosis) holds(changes []change) bool {
	fits := true
	for turn, turns := 0, 1; turn < turns && fits; turn++ {
		for _, c := range changes {
			turns = max(turns, len(c.leavers))
		}
		d.try(changes, turn, func(pod *corev1.Pod) { fits = len(d.openNodes(pod)) > 0 })
	}
	return fits
}

func editNode(name string, edit func(*corev1.Node)) func(*engine.Engine) {
	return func(e *engine.Engine) {
		if node := e.Node(name); node != nil {
			node = node.DeepCopy()
			edit(node)
			e.Set(node)
		}
	}
}

func setLabel(node, key, value string) func(*engine.Engine) {
	return editNode(node, func(n *corev1.Node) {
		if n.Labels == nil {
			n.Labels = map[string]string{}
		}
		n.Labels[key] = value
	})
}

func (t *trial) labelNode(key, value string) change {
	return change{
		kind: "label " + key, summary: "label " + t.node.Name + " with " + words.Label(key, value), cost: costLoosen + 1,
		cluster: setLabel(t.node.Name, key, value), touches: t.node.Name,
		commands: []string{t.kubectl("", "label", "nodes", t.node.Name, key+"="+value)},
	}
}
