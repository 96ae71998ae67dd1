package check

import (
	"cmp"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	storagevolume "k8s.io/component-helpers/storage/volume"

	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/base/words"
	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/internal/cluster/store"
	"github.com/berth/berth/internal/cluster/workload"
)

// checkRollingUpdate finds what goes wrong only while old and new pods run side by side.
func checkRollingUpdate(c *checker, s *subject) {
	deployment, _ := s.Object.(*appsv1.Deployment)
	if deployment == nil || s.refused || deployment.Spec.Strategy.Type == appsv1.RecreateDeploymentStrategyType || s.replicas == 0 {
		return
	}
	for i, spread := range s.spec.TopologySpreadConstraints {
		if spread.WhenUnsatisfiable == corev1.DoNotSchedule && s.replicas > int(spread.MaxSkew) && len(spread.MatchLabelKeys) == 0 && selectsLabels(spread.LabelSelector, s.labels) {
			c.report(spreadAcrossRevisions, deployment, indexed(s.at("topologySpreadConstraints"), i),
				fmt.Sprintf("The spread over %s counts old and new pods together, so a rollout may end with a skew above %d.", spread.TopologyKey, spread.MaxSkew),
				"Add matchLabelKeys: ["+appsv1.DefaultDeploymentUniqueLabelKey+"].")
		}
	}
	if _, unavailable := workload.RollingLimits(deployment); int(unavailable) >= s.replicas || s.spec.NodeName != "" || s.spec.NodeSelector[corev1.LabelHostname] != "" {
		return
	}
	for i, volume := range s.spec.Volumes {
		if source := volume.PersistentVolumeClaim; source != nil && isExclusiveDisk(c, deployment.Namespace, source.ClaimName) {
			data := c.report(ownDisk, deployment, indexed(s.at("volumes"), i),
				fmt.Sprintf("A rollout can wait for ever: the ReadWriteOnce claim %s is on one node at a time, and with %s an old pod keeps it until a new one is Ready.",
					source.ClaimName, words.Count(s.replicas, "replica")),
				"Set spec.strategy.type: Recreate.")
			data["workload"], data["claim"] = s.workload.Path(), source.ClaimName
			return
		}
	}
}

// isExclusiveDisk takes a ReadWriteOnce claim for a disk, unless its volume or its class shows otherwise.
func isExclusiveDisk(c *checker, namespace, name string) bool {
	claim := store.Get[*corev1.PersistentVolumeClaim](c.objects, namespace, name)
	if c.view != nil {
		claim = cmp.Or(store.Get[*corev1.PersistentVolumeClaim](c.view, namespace, name), claim)
	}
	if claim == nil || !cluster.OneNodeAtATime(claim.Spec.AccessModes) || !slices.Contains(claim.Spec.AccessModes, corev1.ReadWriteOnce) {
		return false
	}
	view := cmp.Or(c.view, &cluster.View{Store: c.objects})
	exclusive := true
	if volume := store.Get[*corev1.PersistentVolume](view, "", claim.Spec.VolumeName); volume != nil {
		exclusive, _ = view.Exclusive(volume)
		exclusive = exclusive && !kube.TiedToOneNode(volume)
	} else if class := store.Get[*storagev1.StorageClass](view, "", storagevolume.GetPersistentVolumeClaimClass(claim)); class != nil {
		exclusive, _ = view.Attaches(class.Provisioner)
	}
	return exclusive
}
