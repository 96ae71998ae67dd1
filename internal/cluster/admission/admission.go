// Package admission does to an object what an API server does on the way in: defaults, the admission plugins that
// bear on placement, and validation. Refusals are API errors, in the API server's words.
//
// Validation covers names, labels, workloads' selectors and the fields that bear on placement. An API server may
// refuse for other reasons too.
package admission

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"slices"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/berth/berth/internal/base/fact"
	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/cluster/store"
	"github.com/berth/berth/internal/cluster/wellknown"
)

// Cluster is where admission looks up the kinds of [policyKinds].
type Cluster interface {
	List(kind kube.Kind, namespace string) iter.Seq[kube.Object]
}

var policyKinds = []kube.Kind{kube.Namespace, kube.PriorityClass, kube.RuntimeClass, kube.StorageClass, kube.LimitRange, kube.ResourceQuota}

// Chain is the admission of one cluster. It belongs to one goroutine.
type Chain struct {
	Release kube.Release

	cluster Cluster
	chosen  map[Plugin]bool
	// observed is nil for a cluster of which all is known.
	observed *observations
	warnings fact.Warnings
}

// New returns the admission of a cluster of which all is known, with the optional plugins that are named.
func New(cluster Cluster, enabled ...Plugin) *Chain {
	c := &Chain{cluster: cluster, chosen: map[Plugin]bool{}}
	for _, plugin := range enabled {
		c.chosen[plugin] = true
	}
	return c
}

// Fork returns the same admission over other objects, such as a simulation's. The two share nothing that changes.
func (c *Chain) Fork(cluster Cluster) *Chain {
	fork := &Chain{Release: c.Release, cluster: cluster, chosen: c.chosen, warnings: slices.Clone(c.warnings)}
	if c.observed != nil {
		fork.observed = observe(c.observed.cluster, fork.warnings.Add)
	}
	return fork
}

// Warnings returns what has been assumed so far. Each assumption is added when it first matters.
func (c *Chain) Warnings() []string { return slices.Clip(c.warnings) }

// Assume adds what another chain has assumed.
func (c *Chain) Assume(warnings []string) {
	for _, warning := range warnings {
		c.warnings.Add("%s", warning)
	}
}

// Admit changes a new object in place as an API server would, or returns its refusal. It leaves the name, UID and
// creation time to the caller, and quotas to [Chain.CheckQuota].
func (c *Chain) Admit(obj kube.Object) error {
	Default(obj)
	c.dropDisabled(obj)
	switch o := obj.(type) {
	case *corev1.Pod:
		c.observed.carryOver(c, o)
		return c.admitPod(o)
	case *corev1.PersistentVolumeClaim:
		c.setDefaultStorageClass(o)
	case *batchv1.Job:
		generateJobSelector(o)
	}
	return c.Validate(obj)
}

// CheckNamespace returns the refusal that a new object gets in a namespace that is being deleted.
func (c *Chain) CheckNamespace(obj kube.Object) error {
	namespace := named[*corev1.Namespace](c, obj.GetNamespace())
	if namespace == nil || namespace.DeletionTimestamp == nil {
		return nil
	}
	refusal := newForbidden(obj, fmt.Errorf("unable to create new content in namespace %s because it is being terminated", namespace.Name))
	refusal.ErrStatus.Details.Causes = []metav1.StatusCause{{Type: corev1.NamespaceTerminatingCause, Field: "metadata.namespace"}}
	return refusal
}

func (c *Chain) admitPod(pod *corev1.Pod) error {
	if err := c.mutatePod(pod); err != nil {
		return forbidden(pod, err)
	}
	preparePod(pod, c.Release)
	if err := c.Validate(pod); err != nil {
		return err
	}
	return forbidden(pod, cmp.Or(c.checkLimits(pod), c.checkPodSecurity(pod), c.checkOverhead(pod)))
}

// mutatePod runs the plugins in the API server's order.
func (c *Chain) mutatePod(pod *corev1.Pod) error {
	c.setDefaultLimits(pod)
	if err := cmp.Or(c.runOptional(PodNodeSelector, pod), c.addNamespaceSelector(pod, wellknown.ProjectSelector), c.setPriority(pod)); err != nil {
		return err
	}
	addDefaultTolerations(&pod.Spec)
	return cmp.Or(c.runOptional(PodTolerationRestriction, pod), c.runOptional(ExtendedResourceToleration, pod), c.applyRuntimeClass(pod))
}

func forbidden(obj kube.Object, cause error) error {
	if cause == nil {
		return nil
	}
	return newForbidden(obj, cause)
}

func newForbidden(obj kube.Object, cause error) *Forbidden {
	return &Forbidden{apierrors.NewForbidden(groupResource(kube.KindOf(obj)), kube.KeyOf(obj).Name, cause), cause}
}

func groupResource(kind kube.Kind) schema.GroupResource {
	resource, _ := meta.UnsafeGuessKindToResource(kind.GroupKind().WithVersion(""))
	return resource.GroupResource()
}

// Forbidden is an admission plugin's refusal of an object. Unlike the whole, Cause does not name the object.
type Forbidden struct {
	*apierrors.StatusError
	Cause error
}

func (e *Forbidden) Unwrap() error { return e.StatusError }

// CauseOf returns a refusal without the name of the object, if it has that form.
func CauseOf(refusal error) error {
	if forbidden, is := errors.AsType[*Forbidden](refusal); is {
		return forbidden.Cause
	}
	return refusal
}

func list[T kube.Object](c *Chain, namespace string) []T {
	var none T
	return store.Only[T](c.cluster.List(kube.KindOf(none), namespace))
}

// named returns a cluster-wide object, or nil.
func named[T kube.Object](c *Chain, name string) (none T) {
	for obj := range c.cluster.List(kube.KindOf(none), "") {
		if obj.GetName() == name {
			return obj.(T)
		}
	}
	return none
}
