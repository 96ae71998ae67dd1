package admission

import (
	"cmp"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/cluster/inventory"
	"github.com/berth/berth/internal/cluster/workload"
)

// AdmitAll admits manifests in place, as additions to cluster or updates of it. The error names every refusal, with
// its file and line. A missing namespace or an exhausted quota is only a warning: neither is a fault of the manifest.
func (c *Chain) AdmitAll(cluster, manifests *inventory.Inventory) error {
	var refusals []error
	for obj := range manifests.All() {
		err := c.Admit(obj)
		if old := namesake(cluster, obj); err == nil && old != nil {
			err = c.validateUpdate(old, obj)
		} else if _, isWorkload := workload.Of(obj); err == nil && isWorkload {
			err = c.CheckNamespace(obj)
		} else if pod, isPod := obj.(*corev1.Pod); err == nil && isPod {
			if refusal := cmp.Or(c.CheckNamespace(pod), c.CheckQuota(pod)); refusal != nil {
				c.warnings.Add("%s: the API server would refuse it now: %v", manifests.Origin(obj), refusal)
			}
		}
		if err != nil {
			refusals = append(refusals, fmt.Errorf("%s: %w", manifests.FieldOrigin(obj, firstField(err)), err))
		}
		if name := obj.GetNamespace(); name != "" && name != "default" && len(cluster.Namespaces) > 0 && cluster.Saw(kube.Namespace) &&
			named[*corev1.Namespace](c, name) == nil {
			c.warnings.Add("Namespace %s does not exist: assuming that it is created first.", name)
		}
	}
	return errors.Join(refusals...)
}

// firstField is the path of the first field that a refusal names, if any.
func firstField(err error) string {
	if invalid, is := errors.AsType[*Invalid](err); is {
		return invalid.Faults[0].Field
	}
	return ""
}

// namesake finds the existing workload that obj would update.
func namesake(cluster *inventory.Inventory, obj kube.Object) kube.Object {
	if w, ok := workload.Of(obj); ok {
		for existing := range cluster.Of(kube.KindOf(obj)) {
			if existing.GetName() == w.Name && existing.GetNamespace() == w.Namespace {
				return existing
			}
		}
	}
	return nil
}
