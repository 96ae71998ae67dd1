package source

import (
	"time"

	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/cluster/inventory"
)

// newestTimestamp is the latest moment that the objects show to have passed, or the Unix epoch if they show none.
func newestTimestamp(inv *inventory.Inventory) time.Time {
	newest := time.Unix(0, 0)
	see := func(times ...time.Time) {
		for _, t := range times {
			if t.After(newest) {
				newest = t
			}
		}
	}
	for obj := range inv.All() {
		see(obj.GetCreationTimestamp().Time)
		// A deletionTimestamp is a deadline: the deletion was a grace period earlier.
		if deadline, grace := obj.GetDeletionTimestamp(), obj.GetDeletionGracePeriodSeconds(); deadline != nil && grace != nil {
			see(deadline.Add(-time.Duration(*grace) * time.Second))
		}
	}
	for _, node := range inv.Nodes {
		for _, condition := range node.Status.Conditions {
			see(condition.LastHeartbeatTime.Time, condition.LastTransitionTime.Time)
		}
		for _, taint := range node.Spec.Taints {
			if taint.TimeAdded != nil {
				see(taint.TimeAdded.Time)
			}
		}
	}
	for _, pod := range inv.Pods {
		for _, condition := range pod.Status.Conditions {
			see(condition.LastTransitionTime.Time)
		}
		if pod.Status.StartTime != nil {
			see(pod.Status.StartTime.Time)
		}
	}
	for _, event := range inv.Events {
		see(kube.LastSeen(event))
	}
	return newest.UTC()
}
