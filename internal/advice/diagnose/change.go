package diagnose

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth/berth/internal/base/fact"
	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/base/words"
	"github.com/berth/berth/internal/engine"
)

// Change is one part of a fix.
type Change struct {
	// Code and Subject are equal for changes that are the same advice, though about another node or amount. variantOf
	// is the code of advice that this one is only another form of.
	Code, variantOf fact.Code
	Subject         string
	Data            fact.Data
	Summary         string
	// Qualifies is set if the summary goes on from that of the change which adds the node.
	Qualifies bool
	Cost      float64
	Effects   []string

	// Template changes the pod and its owner's template alike. The commands for it are worked out from the difference.
	Template func(*corev1.PodTemplateSpec)
	// respawn changes the pod alone, as its replacement would differ from it.
	respawn func(*corev1.Pod)
	Cluster func(*engine.Engine)
	// Leavers are pods of which one, it is not known which, goes. With inRollout, that takes a change to the template.
	Leavers   []*corev1.Pod
	inRollout bool

	// Node is the existing node that the summary names, and Retunes says that its labels or taints change.
	Node    string
	Retunes bool
	// Adds names the node that Cluster adds. If an autoscaler makes that, it is Launched, and its size and labels are
	// not ours to choose.
	Adds     string
	Launched bool

	Commands []kube.Command
	Edits    []Edit
	Patch    *Patch
	// Manual is set if there is no command for it. Inspect, if any, shows where to start.
	Manual  bool
	Inspect kube.Command
}

// Edit sets the fields at a path in an object.
type Edit struct {
	Object kube.Key
	Path   string
	Fields map[string]any
}

// Patch is a new template for another workload than the pod's.
type Patch struct {
	Owner    *Owner
	Template *corev1.PodTemplateSpec
}

// SameAdvice reports whether a reader would take two changes for one.
func (c Change) SameAdvice(other Change) bool {
	return cmp.Or(c.variantOf, c.Code) == cmp.Or(other.variantOf, other.Code) && c.Subject == other.Subject
}

// EditsTemplate reports whether any of the changes is to the pod's template.
func EditsTemplate(changes []Change) bool {
	return slices.ContainsFunc(changes, func(c Change) bool { return c.Template != nil })
}

// ChangedPod returns the pod that would stand in this one's place.
func ChangedPod(pod *corev1.Pod, changes []Change) *corev1.Pod {
	if !slices.ContainsFunc(changes, func(c Change) bool { return c.Template != nil || c.respawn != nil }) {
		return pod
	}
	pod = pod.DeepCopy()
	pod.Status.NominatedNodeName = ""
	for _, c := range changes {
		if c.respawn != nil {
			c.respawn(pod)
		}
	}
	template := ChangedTemplate(&corev1.PodTemplateSpec{ObjectMeta: pod.ObjectMeta, Spec: pod.Spec}, changes)
	pod.ObjectMeta, pod.Spec = template.ObjectMeta, template.Spec
	return pod
}

// ChangedTemplate applies the changes in place.
func ChangedTemplate(template *corev1.PodTemplateSpec, changes []Change) *corev1.PodTemplateSpec {
	for _, c := range changes {
		if c.Template != nil {
			c.Template(template)
		}
	}
	return template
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

func (t *trial) labelNode(key, value string) Change {
	return Change{
		Code: "LabelNode", Subject: key, Data: fact.Data{"value": value},
		Summary: "label " + t.node.Name + " with " + words.Label(key, value), Cost: costLabelNode,
		Cluster: setLabel(t.node.Name, key, value), Node: t.node.Name, Retunes: true,
		Commands: []kube.Command{kube.Kubectl("", "label", "nodes", t.node.Name, key+"="+value)},
	}
}
