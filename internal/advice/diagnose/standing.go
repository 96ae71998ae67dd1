package diagnose

import (
	"cmp"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/cluster/store"
	"github.com/berth/berth/internal/cluster/workload"
	"github.com/berth/berth/internal/simulation"
	"github.com/berth/berth/internal/simulation/controllers"
)

// Standing counts a workload's pods. Those on a dead node do not serve, and nobody misses a daemon there.
type Standing struct {
	Wanted, Ready int
	// Unplaced have no node, Unready have one, and Missing do not exist.
	Unplaced, Unready, Missing int
}

// Lack is 0 for a workload that has all its pods, and no others that hang.
func (s Standing) Lack() int { return s.Unplaced + s.Unready + s.Missing }

// StandingOf counts by the objects alone.
func StandingOf(r store.Reader, key kube.Key) (s Standing) {
	lost := 0
	for _, pod := range workload.Pods(r, key) {
		switch alive := simulation.Alive(store.Get[*corev1.Node](r, "", cmp.Or(pod.Spec.NodeName, DaemonNode(pod)))); {
		case !alive && !kube.Finished(pod) && workload.ServesItsNode(r, pod):
			lost++
		case kube.Unplaced(pod):
			s.Unplaced++
		case kube.Ready(pod) && alive:
			s.Ready++
		case kube.Active(pod):
			s.Unready++
		case !kube.Finished(pod) && r.Get(key) == nil && key.Kind == kube.StatefulSet: // its name is taken, so it is not replaced
			s.Missing++
		}
	}
	active := s.Ready + s.Unplaced + s.Unready
	wanted, known := wantedBy(r, key)
	// A DaemonSet's status may have left the dead nodes out already.
	if s.Wanted = max(wanted-lost, min(wanted, active)); !known || key.Kind == kube.DaemonSet && s.Wanted < s.Ready {
		s.Wanted = active + s.Missing
	}
	s.Missing = max(s.Wanted-active, 0)
	return s
}

// DaemonNode is the node that a DaemonSet has made a pod for. It is empty for any other pod.
func DaemonNode(pod *corev1.Pod) string {
	if kube.Daemon(pod) {
		return controllers.TargetNode(pod)
	}
	return ""
}

func wantedBy(r store.Reader, key kube.Key) (wanted int, known bool) {
	switch obj := r.Get(key).(type) {
	case *batchv1.CronJob, nil: // its Jobs or its ReplicaSets tell
		for below := range store.Dependents(r, key) {
			if kind := kube.KindOf(below); kind == kube.Job || kind == kube.ReplicaSet {
				pods, _ := wantedBy(r, kube.KeyOf(below))
				wanted, known = wanted+pods, true
			}
		}
		return wanted, known
	case *batchv1.Job:
		return int(controllers.WantedPods(obj, obj.Status.Active)), true
	case *appsv1.DaemonSet:
		return int(obj.Status.DesiredNumberScheduled), obj.Status.DesiredNumberScheduled > 0
	default:
		w, known := workload.OfAny(obj)
		return int(w.Replicas), known && obj.GetDeletionTimestamp() == nil
	}
}
