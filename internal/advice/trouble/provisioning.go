package trouble

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"

	"github.com/berth/berth/internal/advice/diagnose"
	"github.com/berth/berth/internal/base/fact"
	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/internal/cluster/store"
)

// Unprovisioned is for a pod that fits, and that the scheduler does not bind because its volume is never made.
func Unprovisioned(e Evidence, pod *corev1.Pod) *Trouble {
	for i := range pod.Spec.Volumes {
		name, _ := kube.ClaimName(pod, &pod.Spec.Volumes[i])
		claim := store.Get[*corev1.PersistentVolumeClaim](e, pod.Namespace, name)
		if claim == nil {
			continue
		}
		since, stalls := e.Unprovisioned(pod, claim)
		if !stalls {
			continue
		}
		provisioner, failures := cluster.ProvisionerOf(e, claim), diagnose.Relay(e, kube.KeyOf(claim), claim.UID, cluster.IsWarning)
		t := &Trouble{Since: since, Notes: failures, Inspect: kube.Kubectl(claim.Namespace, "describe", "pvc", name)}
		t.Code, t.Data = VolumeNotProvisioned, fact.Data{"provisioner": provisioner}
		t.Clause = "the provisioner " + provisioner + " has made no volume for its claim " + name
		if driverIsAbsent(e, provisioner) {
			t.Clause += ". No node has that driver, so it is likely not installed"
		}
		return t
	}
	return nil
}

// driverIsAbsent is false for a provisioner whose name is not that of a CSI driver.
func driverIsAbsent(r store.Reader, name string) bool {
	nodes := store.List[*storagev1.CSINode](r, "")
	return len(nodes) > 0 && !strings.Contains(name, "/") && !slices.ContainsFunc(nodes, func(node *storagev1.CSINode) bool {
		return slices.ContainsFunc(node.Spec.Drivers, func(driver storagev1.CSINodeDriver) bool { return driver.Name == name })
	})
}
