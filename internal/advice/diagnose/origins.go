package diagnose

import (
	"fmt"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	"k8s.io/apimachinery/pkg/labels"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/utils/ptr"

	"github.com/berth/berth/internal/base/fact"
	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/cluster/admission"
	"github.com/berth/berth/internal/cluster/store"
	"github.com/berth/berth/internal/cluster/wellknown"
	"github.com/berth/berth/internal/cluster/workload"
	"github.com/berth/berth/internal/engine"
)

// These say where a constraint comes from that is in no manifest.

// madeFrom returns the template that the pod was made from, if that is known.
func madeFrom(d *Diagnosis) *corev1.PodTemplateSpec {
	if d.Owner.Source != "" && d.Owner.Kind != kube.Pod {
		return d.Owner.Template
	}
	if w, read := workload.Controller(d.View, d.Pod); read && admission.MadeFromPresentTemplate(d.Pod, w) {
		return w.Template
	}
	return nil
}

// selectingAnnotation returns the annotation of the pod's namespace that gives it a key of its nodeSelector.
func selectingAnnotation(d *Diagnosis, key string) string {
	if namespace := store.Get[*corev1.Namespace](d.View, "", d.Pod.Namespace); namespace != nil {
		for _, annotation := range [...]string{wellknown.ProjectSelector, admission.NodeSelectorAnnotation} {
			if selector, _ := labels.ConvertSelectorToLabelsMap(namespace.Annotations[annotation]); selector.Has(key) && selector[key] == d.Pod.Spec.NodeSelector[key] {
				return annotation
			}
		}
	}
	return ""
}

func selectorOrigin(d *Diagnosis, key string) string {
	template := madeFrom(d)
	if template != nil && labels.Set(template.Spec.NodeSelector).Has(key) {
		return ""
	}
	if annotation := selectingAnnotation(d, key); annotation != "" {
		return "that selector comes from the annotation " + annotation + " of its namespace"
	}
	class := store.Get[*nodev1.RuntimeClass](d.View, "", ptr.Deref(d.Pod.Spec.RuntimeClassName, ""))
	if class != nil && class.Scheduling != nil && labels.Set(class.Scheduling.NodeSelector).Has(key) {
		return "that selector comes from its RuntimeClass " + class.Name
	}
	if template != nil {
		return "that selector is not in its template, so admission or a webhook has added it"
	}
	return ""
}

func requestOrigin(d *Diagnosis, name corev1.ResourceName) string {
	template := madeFrom(d)
	if template == nil {
		return ""
	}
	_, written := requirementsOf(&template.Spec)
	for _, c := range slices.Concat(d.Pod.Spec.Containers, d.Pod.Spec.InitContainers) {
		asks, own := engine.Amount(c.Resources.Requests, name), written[c.Name]
		amount := engine.FormatAmount(name, asks)
		switch {
		case asks == 0 || own != nil && (engine.Amount(own.Requests, name) == asks || kube.Device(name)):
		case own == nil:
			return fmt.Sprintf("a webhook has added the container %s, which takes %s of that", c.Name, amount)
		case engine.Amount(own.Requests, name) > 0:
			return fmt.Sprintf("its template asks for %s for %s: a webhook, such as a VerticalPodAutoscaler's, has changed that", engine.FormatAmount(name, engine.Amount(own.Requests, name)), c.Name)
		case engine.Amount(own.Limits, name) == asks:
			return fmt.Sprintf("its container %s has no request, so its limit of %s counts as one", c.Name, amount)
		default:
			for _, limits := range store.List[*corev1.LimitRange](d.View, d.Pod.Namespace) {
				if slices.ContainsFunc(limits.Spec.Limits, func(item corev1.LimitRangeItem) bool { return engine.Amount(item.DefaultRequest, name) == asks }) {
					return fmt.Sprintf("its container %s has no request, so it gets %s from the LimitRange %s", c.Name, amount, limits.Name)
				}
			}
		}
	}
	return ""
}

// PriorityOf words a pod's priority with the class that it comes from.
func PriorityOf(r store.Reader, pod *corev1.Pod) string {
	text, name := strconv.Itoa(int(corev1helpers.PodPriority(pod))), pod.Spec.PriorityClassName
	switch class := store.Get[*schedulingv1.PriorityClass](r, "", name); {
	case class != nil && class.GlobalDefault:
		return text + " (from the cluster's default PriorityClass " + name + ")"
	case name != "":
		return text + " (PriorityClass " + name + ")"
	}
	return text
}

// deferredResize finds a pod that asks for more of a resource than it has been given, and the container that does.
func deferredResize(pods []*corev1.Pod, name corev1.ResourceName) (pod *corev1.Pod, container *corev1.Container, has corev1.ResourceRequirements) {
	for _, pod := range pods {
		if c := kube.Condition(pod, corev1.PodResizePending); c == nil || c.Reason != corev1.PodReasonDeferred {
			continue
		}
		for _, status := range pod.Status.ContainerStatuses {
			at := slices.IndexFunc(pod.Spec.Containers, func(c corev1.Container) bool { return c.Name == status.Name })
			if at >= 0 && status.Resources != nil && engine.Amount(pod.Spec.Containers[at].Resources.Requests, name) > engine.Amount(status.Resources.Requests, name) {
				return pod, &pod.Spec.Containers[at], *status.Resources
			}
		}
	}
	return nil, nil, has
}

// resizesSought bounds the nodes on which a resize is looked for.
const resizesSought = 50

func resizeOrigin(d *Diagnosis, g *group, o shortage) string {
	for _, n := range g.nodes[:min(len(g.nodes), resizesSought)] {
		if pod, container, has := deferredResize(d.engine.PodsOn(n.Node.Name), o.Resource); pod != nil {
			return fmt.Sprintf("a Deferred resize of %s from %s to %s %s already takes room", podName(d, pod),
				o.amount(engine.Amount(has.Requests, o.Resource)), o.amount(engine.Amount(container.Resources.Requests, o.Resource)), o.name())
		}
	}
	return ""
}

func (t *trial) undoResize(o shortage) []Change {
	pod, container, has := deferredResize(t.engine.PodsOn(t.node.Name), o.Resource)
	if pod == nil {
		return nil
	}
	undone := pod.DeepCopy()
	_, all := requirementsOf(&undone.Spec)
	*all[container.Name] = has
	patch := map[string]any{"spec": map[string]any{"containers": []any{map[string]any{"name": container.Name, "resources": has}}}}
	return []Change{{
		Code: "UndoResize", Subject: string(o.Resource), Data: fact.Data{"pod": kube.KeyOf(pod).String()}, Cost: CostUndo,
		Summary: "take back the resize of " + kube.KeyOf(pod).String(), Assumed: true, Cluster: func(e *Draft) { e.Set(undone) },
		Commands: []kube.Command{kube.Kubectl(pod.Namespace, "patch", "pod", pod.Name, "--subresource=resize", "-p", kube.JSON(patch))},
		Effects:  []string{"That pod keeps what it has now. If a VerticalPodAutoscaler asked for the resize, it will ask again."},
	}}
}
