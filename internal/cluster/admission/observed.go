package admission

import (
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/cluster/inventory"
	"github.com/berth/berth/internal/cluster/store"
	"github.com/berth/berth/internal/cluster/workload"
)

// Infer returns the admission of a cluster that is seen from outside, as it will be once the manifests are applied.
// What cannot be seen is inferred from the cluster's pods: the optional plugins that chosen does not decide, classes
// that were not read, and what webhooks add.
func Infer(cluster, manifests *inventory.Inventory, chosen map[Plugin]bool) *Chain {
	// No manifest saves a namespace that is being deleted.
	terminating := slices.DeleteFunc(slices.Clone(cluster.Namespaces), func(namespace *corev1.Namespace) bool { return namespace.DeletionTimestamp == nil })
	c := &Chain{cluster: policiesOf(cluster, manifests, countedQuotas(cluster, manifests), &inventory.Inventory{Namespaces: terminating}), chosen: chosen}
	c.observed = observe(cluster, c.warnings.Add)
	return c
}

// countedQuotas has the manifests' quotas with what the cluster uses of them, as their controller would count it.
func countedQuotas(cluster, manifests *inventory.Inventory) *inventory.Inventory {
	counted := &inventory.Inventory{}
	for _, quota := range manifests.ResourceQuotas {
		if len(quota.Status.Used) == 0 {
			counted.ResourceQuotas = append(counted.ResourceQuotas, Recounted(quota, slices.Collect(cluster.All())))
		}
	}
	return counted
}

func observe(cluster *inventory.Inventory, assume func(format string, args ...any)) *observations {
	return &observations{
		cluster: cluster, asRead: &Chain{cluster: policiesOf(cluster)}, assume: assume,
		objects:   sync.OnceValue(func() *store.Store { return store.New(cluster.All()) }),
		witnesses: map[Plugin]witness{}, additions: map[kube.Key]additions{}, mended: map[string]bool{},
	}
}

// policiesOf holds what admission looks up. An object hides its namesakes in earlier layers.
func policiesOf(layers ...*inventory.Inventory) Cluster {
	var objects []kube.Object
	for _, layer := range layers {
		for _, kind := range policyKinds {
			objects = slices.AppendSeq(objects, layer.Of(kind))
		}
	}
	return store.New(slices.Values(objects))
}

// observations are what a cluster's pods show of its admission. The methods take a nil receiver to mean "nothing".
type observations struct {
	cluster *inventory.Inventory
	// asRead sees the cluster without the manifests, as it was when its pods were admitted.
	asRead    *Chain
	assume    func(format string, args ...any)
	objects   func() *store.Store
	witnesses map[Plugin]witness
	additions map[kube.Key]additions
	// mended says of a namespace whether something makes its pods meet its Pod Security level.
	mended map[string]bool
}

// witness is the newest pod that shows whether a plugin is on.
type witness struct {
	pod *corev1.Pod
	on  bool
}

func (o *observations) infer(c *Chain, plugin Plugin, pod *corev1.Pod) bool {
	if o == nil {
		return false
	}
	concerned := c.concerns(plugin, pod)
	if !concerned && plugin != PodTolerationRestriction { // that one also lets most pods tolerate memory pressure
		return false
	}
	if plugin == ExtendedResourceToleration {
		concerned = !coversAll(pod, resourceTolerations(pod))
	}
	switch w := o.witness(plugin); {
	case w.on && !concerned: // too little hangs on it to warn with every answer
		return true
	case w.on:
		o.assume("Assuming that the admission plugin %s is on, because pod %s/%s has what it adds; --disable-admission-plugins=%[1]s says otherwise.",
			plugin, w.pod.Namespace, w.pod.Name)
		return true
	case concerned && w.pod != nil:
		o.assume("Assuming that the admission plugin %s is off, because pod %s/%s lacks what it adds; --enable-admission-plugins=%[1]s says otherwise.",
			plugin, w.pod.Namespace, w.pod.Name)
	case concerned:
		o.assume("Assuming that the admission plugin %s is off, as it is by default: no pod shows either way; --enable-admission-plugins=%[1]s says otherwise.", plugin)
	}
	return false
}

func (o *observations) witness(plugin Plugin) witness {
	w, known := o.witnesses[plugin]
	if known {
		return w
	}
	for _, pod := range o.cluster.Pods {
		if kube.Static(pod) || w.pod != nil && !w.pod.CreationTimestamp.Before(&pod.CreationTimestamp) {
			continue
		}
		if on, shows := o.shows(plugin, pod); shows {
			w = witness{pod, on}
		}
	}
	o.witnesses[plugin] = w
	return w
}

// shows tells whether pod is evidence about the plugin: it is if it lacks what the plugin adds, or has that from
// admission and not from its author.
func (o *observations) shows(plugin Plugin, pod *corev1.Pod) (on, shows bool) {
	var adds []corev1.Toleration
	switch plugin {
	case PodNodeSelector:
		selector, _ := labels.ConvertSelectorToLabelsMap(o.asRead.namespaceAnnotation(pod, NodeSelectorAnnotation))
		if len(selector) == 0 {
			return false, false
		}
		matcher := labels.SelectorFromSet(selector)
		owner, owned := workload.Controller(o.objects(), pod)
		on = matcher.Matches(labels.Set(pod.Spec.NodeSelector))
		return on, !on || !owned || !matcher.Matches(labels.Set(owner.Template.Spec.NodeSelector))
	case PodTolerationRestriction:
		adds, _ = o.asRead.namespaceTolerations(pod, DefaultTolerationsAnnotation)
		if qosClass(&pod.Spec) != corev1.PodQOSBestEffort {
			adds = append(adds, memoryPressure)
		}
	case ExtendedResourceToleration:
		adds = resourceTolerations(pod)
	}
	if !coversAll(pod, adds) {
		return false, true
	}
	// The default tolerations are appended just before these plugins run, so all that follows them is admission's.
	last := slices.IndexFunc(pod.Spec.Tolerations, func(t corev1.Toleration) bool {
		return t.Key == corev1.TaintNodeUnreachable && t.TolerationSeconds != nil
	})
	if last < 0 {
		return false, false
	}
	added := slices.ContainsFunc(adds, func(t corev1.Toleration) bool {
		return hasToleration(pod.Spec.Tolerations[last+1:], t) && !o.authored(pod, t)
	})
	return added, added
}

func coversAll(pod *corev1.Pod, tolerations []corev1.Toleration) bool {
	return !slices.ContainsFunc(tolerations, func(t corev1.Toleration) bool { return !covered(pod.Spec.Tolerations, t) })
}

// authored reports whether the pod's template or its RuntimeClass accounts for a toleration.
func (o *observations) authored(pod *corev1.Pod, t corev1.Toleration) bool {
	if class := o.asRead.runtimeClass(pod); class != nil && class.Scheduling != nil && hasToleration(class.Scheduling.Tolerations, t) {
		return true
	}
	owner, owned := workload.Controller(o.objects(), pod)
	return owned && hasToleration(owner.Template.Spec.Tolerations, t)
}

// unseenPriorityClass stands in for the pod's class if PriorityClasses were not read.
func (o *observations) unseenPriorityClass(pod *corev1.Pod) *schedulingv1.PriorityClass {
	if o == nil || o.cluster.Saw(kube.PriorityClass) {
		return nil
	}
	name := pod.Spec.PriorityClassName
	for _, other := range o.cluster.Pods {
		if other.Spec.PriorityClassName == name && other.Spec.Priority != nil {
			return &schedulingv1.PriorityClass{Value: *other.Spec.Priority, PreemptionPolicy: other.Spec.PreemptionPolicy}
		}
	}
	value := ptr.Deref(pod.Spec.Priority, 0)
	o.assume("PriorityClass %s was not seen, and no pod uses it: assuming that it exists, with priority %d.", name, value)
	return &schedulingv1.PriorityClass{Value: value, PreemptionPolicy: pod.Spec.PreemptionPolicy}
}

// unseenRuntimeClass stands in for the pod's class if RuntimeClasses were not read.
func (o *observations) unseenRuntimeClass(pod *corev1.Pod) *nodev1.RuntimeClass {
	if o == nil || o.cluster.Saw(kube.RuntimeClass) {
		return nil
	}
	o.assume("RuntimeClass %s was not seen: assuming that it exists, with no nodeSelector or tolerations, and the overhead that its pods show.",
		*pod.Spec.RuntimeClassName)
	if i := slices.IndexFunc(o.cluster.Pods, func(other *corev1.Pod) bool {
		return ptr.Equal(other.Spec.RuntimeClassName, pod.Spec.RuntimeClassName)
	}); i >= 0 {
		pod = o.cluster.Pods[i]
	}
	if pod.Spec.Overhead == nil {
		return &nodev1.RuntimeClass{}
	}
	return &nodev1.RuntimeClass{Overhead: &nodev1.Overhead{PodFixed: pod.Spec.Overhead}}
}
