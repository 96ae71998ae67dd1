package kube

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// LastSeen is when an event last happened, whichever of the two event APIs wrote it.
func LastSeen(e *corev1.Event) time.Time {
	times := []time.Time{e.CreationTimestamp.Time, e.LastTimestamp.Time, e.EventTime.Time}
	if e.Series != nil {
		times = append(times, e.Series.LastObservedTime.Time)
	}
	return slices.MaxFunc(times, time.Time.Compare)
}
