// Package admission does to an object what an API server does on the way in: defaults, the admission plugins that
// bear on placement, and validation. Refusals are API errors, in the API server's words.
//
// Validation covers names, labels, workloads' selectors and the fields that bear on placement. An API server may
// refuse for other reasons too.
package admission

import (
	"cmp"
	"slices"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/berth/berth/internal/cluster/inventory"
)

// Cluster is where admission looks up Namespaces, PriorityClasses, RuntimeClasses, StorageClasses, LimitRanges and
// ResourceQuotas.
type Cluster interface {
	// List returns the objects of a kind, such as "LimitRange", in a fixed order. The namespace of cluster-wide
	// kinds is "".
	List(kind, namespace string) []inventory.Object
}

// Chain is the admission of one cluster. It belongs to one goroutine.
type Chain struct {
	cluster Cluster
	chosen  map[Plugin]bool
	// observed is nil for a cluster of which all is known.
	observed *observations
}

// New returns the admission of a cluster of which all is known, with the optional plugins that are named.
func New(cluster Cluster, enabled ...Plugin) *Chain {
	c := &Chain{cluster: cluster, chosen: map[Plugin]bool{}}
	for _, plugin := range enabled {
		c.chosen[plugin] = true
	}
	return c
}

// On returns the same admission, with all that it inferred, over other objects: a simulation's, for instance.
func (c *Chain) On(cluster Cluster) *Chain {
	return &Chain{cluster: cluster, chosen: c.chosen, observed: c.observed}
}

// Admit changes a new object in place as an API server would, or returns its refusal. It leaves the name, UID and
// creation time to the caller, and quotas to [Chain.CheckQuota].
func (c *Chain) Admit(obj inventory.Object) error {
	Default(obj)
	switch o := obj.(type) {
	case *corev1.Pod:
		c.observed.carryOver(c, o)
		return c.admitPod(o)
	case *corev1.PersistentVolumeClaim:
		c.setDefaultStorageClass(o)
	case *batchv1.Job:
		generateJobSelector(o)
	}
	return Validate(obj)
}

func (c *Chain) admitPod(pod *corev1.Pod) error {
	if err := c.mutatePod(pod); err != nil {
		return forbidden(pod, err)
	}
	preparePod(pod)
	if err := Validate(pod); err != nil {
		return err
	}
	return forbidden(pod, cmp.Or(c.checkLimits(pod), c.checkOverhead(pod)))
}

// mutatePod runs the plugins in the API server's order.
func (c *Chain) mutatePod(pod *corev1.Pod) error {
	c.setDefaultLimits(pod)
	if err := cmp.Or(c.runOptional(PodNodeSelector, pod), c.setPriority(pod)); err != nil {
		return err
	}
	addDefaultTolerations(&pod.Spec)
	return cmp.Or(c.runOptional(PodTolerationRestriction, pod), c.runOptional(ExtendedResourceToleration, pod), c.applyRuntimeClass(pod))
}

func forbidden(pod *corev1.Pod, cause error) error {
	if cause == nil {
		return nil
	}
	return apierrors.NewForbidden(corev1.Resource("pods"), cmp.Or(pod.Name, pod.GenerateName), cause)
}

func list[T inventory.Object](c *Chain, kind, namespace string) []T {
	var objects []T
	for _, obj := range c.cluster.List(kind, namespace) {
		objects = append(objects, obj.(T))
	}
	return objects
}

// named returns a cluster-wide object, or nil.
func named[T inventory.Object](c *Chain, kind, name string) (found T) {
	objects := c.cluster.List(kind, "")
	if i := slices.IndexFunc(objects, func(obj inventory.Object) bool { return obj.GetName() == name }); i >= 0 {
		found = objects[i].(T)
	}
	return found
}
