package why

import (
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/base/words"
	"github.com/berth/berth/internal/cluster/wellknown"
	"github.com/berth/berth/internal/cluster/workload"
	"github.com/berth/berth/internal/engine"
)

// providerOf guesses, by its name and images, the DaemonSet that runs the device plugin for a resource.
func (x *Explainer) providerOf(name corev1.ResourceName) *appsv1.DaemonSet {
	domain, device, _ := strings.Cut(strings.ToLower(string(name)), "/")
	labels := strings.Split(domain, ".")
	vendor := labels[max(len(labels)-2, 0)]
	for _, clue := range [...]string{vendor, device} {
		for _, set := range x.cluster.DaemonSets {
			text := set.Name
			for _, c := range set.Spec.Template.Spec.Containers {
				text += " " + c.Image
			}
			if strings.Contains(text, "plugin") && strings.Contains(text, clue) {
				return set
			}
		}
	}
	return nil
}

// keptFrom lists what keeps a DaemonSet's controller from making a pod for a node.
func (x *Explainer) keptFrom(set *appsv1.DaemonSet, node string) []engine.Blocker {
	return slices.DeleteFunc(x.engine.Blockers(x.daemonPod(set), node), func(b engine.Blocker) bool { return !heededByDaemonSets(b) })
}

// providerNote says why a node that the pod could use does not advertise a device.
func (d *diagnosis) providerNote(name corev1.ResourceName, node *corev1.Node) string {
	set := d.providerOf(name)
	if set == nil {
		return fmt.Sprintf("A node advertises %s only while a device plugin runs on it, and no DaemonSet that was read looks like one.", name)
	}
	about := fmt.Sprintf("The DaemonSet %s/%s should provide %s", set.Namespace, set.Name, name)
	var reasons []string
	for _, b := range d.keptFrom(set, node.Name) {
		reasons = append(reasons, b.String())
	}
	if len(reasons) > 0 {
		return fmt.Sprintf("%s, but cannot run on %s: %s.", about, node.Name, words.And(reasons))
	}
	for _, pod := range d.owners().Pods(workload.RefOf(set)) {
		if trouble := startTrouble(pod); pod.Spec.NodeName == node.Name && trouble != "" {
			return fmt.Sprintf("%s, but its pod %s on %s is not working: %s.", about, pod.Name, node.Name, trouble)
		}
	}
	return fmt.Sprintf("%s and may run on %s, so either that node has no such device, or the plugin's log says what is wrong.", about, node.Name)
}

// runProvider lets the device plugin onto the trial's node, if only taints keep it off.
func (t *trial) runProvider(o shortage) []change {
	set := t.providerOf(o.Resource)
	if set == nil || !kube.Device(o.Resource) {
		return nil
	}
	var tolerations []corev1.Toleration
	var names []string
	for _, b := range t.keptFrom(set, t.node.Name) {
		taint, isTaint := b.(engine.Untolerated)
		if !isTaint || wellknown.AboutTaint(taint.Key).Class >= wellknown.Reserved {
			return nil
		}
		tolerations, names = append(tolerations, tolerationFor(*taint.Taint)), append(names, taint.ToString())
	}
	if len(names) == 0 {
		return nil
	}
	w, _ := workload.Of(set)
	plugin := t.ownerFor(w)
	patched := plugin.template.DeepCopy()
	patched.Spec.Tolerations = append(patched.Spec.Tolerations, tolerations...)
	commands, _ := t.patchCommands(plugin, patched, nil)
	return []change{{
		kind: "provider", summary: fmt.Sprintf("let the DaemonSet %s/%s tolerate %s", set.Namespace, set.Name, words.And(names)), cost: costPlain,
		commands: commands, edits: plugin.editsFor(patched),
		effects: []string{fmt.Sprintf("This assumes that the plugin then finds %s %s on %s.", o.amount(o.Needed), o.Resource, t.node.Name)},
		cluster: editNode(t.node.Name, func(n *corev1.Node) { allot(n, o.Resource, o.Needed) }),
	}}
}
