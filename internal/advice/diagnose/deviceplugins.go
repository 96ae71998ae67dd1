package diagnose

import (
	"fmt"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/berth/berth/internal/base/fact"
	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/base/words"
	"github.com/berth/berth/internal/cluster/store"
	"github.com/berth/berth/internal/cluster/wellknown"
	"github.com/berth/berth/internal/cluster/workload"
	"github.com/berth/berth/internal/engine"
)

// providerOf guesses, by its name and images, the DaemonSet that runs the device plugin for a resource.
func providerOf(r store.Reader, name corev1.ResourceName) *appsv1.DaemonSet {
	domain, device, _ := strings.Cut(strings.ToLower(string(name)), "/")
	labels := strings.Split(domain, ".")
	vendor := labels[max(len(labels)-2, 0)]
	for _, clue := range [...]string{vendor, device} {
		for _, set := range store.List[*appsv1.DaemonSet](r, "") {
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

// providerNote says why a node that the pod could use does not advertise a device.
func providerNote(d *Diagnosis, name corev1.ResourceName, node *corev1.Node) string {
	set := providerOf(d.View, name)
	if set == nil {
		return fmt.Sprintf("A node advertises %s only while a device plugin runs on it, and no DaemonSet that was read looks like one.", name)
	}
	about := fmt.Sprintf("The DaemonSet %s/%s should provide %s", set.Namespace, set.Name, name)
	var reasons []string
	for _, b := range keptFrom(set, node) {
		reasons = append(reasons, b.String())
	}
	if len(reasons) > 0 {
		return fmt.Sprintf("%s, but cannot run on %s: %s.", about, node.Name, words.And(reasons))
	}
	for _, pod := range workload.Pods(d.View, kube.KeyOf(set)) {
		if trouble := StartTrouble(pod); pod.Spec.NodeName == node.Name && trouble != "" {
			return fmt.Sprintf("%s, but its pod %s on %s is not working: %s.", about, pod.Name, node.Name, trouble)
		}
	}
	return fmt.Sprintf("%s and may run on %s, so either that node has no such device, or the plugin's log says what is wrong.", about, node.Name)
}

// runProvider lets the device plugin onto the trial's node, if only taints keep it off.
func (t *trial) runProvider(o shortage) []Change {
	set := providerOf(t.View, o.Resource)
	if set == nil || !kube.Device(o.Resource) {
		return nil
	}
	var tolerations []corev1.Toleration
	var names []string
	for _, b := range keptFrom(set, t.node) {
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
	patched := w.Template.DeepCopy()
	patched.Spec.Tolerations = append(patched.Spec.Tolerations, tolerations...)
	return []Change{{
		Code: "RunDevicePlugin", Data: fact.Data{"daemonSet": w.String(), "resource": o.Resource},
		Summary: fmt.Sprintf("let the DaemonSet %s/%s tolerate %s", set.Namespace, set.Name, words.And(names)), Cost: CostPlain,
		Patch: &Patch{OwnerFor(w), patched}, Assumed: true,
		Effects: []string{fmt.Sprintf("This assumes that the plugin then finds %s %s on %s.", o.amount(o.Needed), o.Resource, t.node.Name)},
		Cluster: editNode(t.node.Name, func(n *corev1.Node) { allot(n, o.Resource, o.Needed) }),
	}}
}
