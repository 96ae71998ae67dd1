package why

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/cluster/inventory"
	"github.com/berth/berth/internal/cluster/workload"
)

// gap returns what is missing of a kind, as far as one namespace is concerned.
func (x *Explainer) gap(kind, namespace string) (inventory.Gap, bool) {
	for _, gap := range x.cluster.Unseen {
		if gap.Kind == kind && (namespace == "" || gap.Except != namespace) {
			return gap, true
		}
	}
	return inventory.Gap{}, false
}

// withoutNodes relays what the pod itself tells, when there are no nodes to judge it by.
func (x *Explainer) withoutNodes(pod *corev1.Pod, a *Answer) *Answer {
	a.Status, a.Verdict, a.Cause = Unknown, "cannot be judged", "no node was read"
	if gap, _ := x.gap("Node", ""); gap.Forbidden {
		a.Cause = "that takes the right to list nodes"
	}
	a.NotJudged = append(a.NotJudged, "every node")
	a.RecordedMessage = recordedMessage(pod)
	a.stalled = a.RecordedMessage != ""
	a.Notes = x.relay(workload.RefOf(pod), pod.UID, func(e *corev1.Event) bool { return clause(e.Message) != clause(a.RecordedMessage) })
	if kube.Gated(pod) {
		a.Status, a.Verdict, a.Cause = Gated, "is not in the scheduler's queue", gateCause(pod)
	}
	return a
}

// setAsideUnseen takes from the subject the volumes that cannot be judged, and names all that was not seen. It reports
// whether a pod that fits what was seen may still not fit.
func (x *Explainer) setAsideUnseen(s *subject, a *Answer) (unsure bool) {
	if gap, missing := x.gap("Pod", ""); missing {
		a.NotJudged = append(a.NotJudged, "the pods that were not read: the room and the ports that they take, and their affinities")
		unsure = gap.Forbidden
	}
	pod := *s.pod
	pod.Spec.Volumes = slices.DeleteFunc(slices.Clone(pod.Spec.Volumes), func(v corev1.Volume) bool {
		name, isClaim := kube.ClaimName(&pod, &v)
		if !isClaim {
			return false
		}
		unseen, surely := x.unseenBehind(&pod, name)
		if unseen != "" {
			a.NotJudged = append(a.NotJudged, fmt.Sprintf("claim %s: no %s was read", name, unseen))
		}
		return surely
	})
	if len(pod.Spec.Volumes) < len(s.pod.Spec.Volumes) {
		s.pod, s.replicas, unsure = &pod, slices.Clone(s.replicas), true
		for i, replica := range s.replicas {
			copied := *replica
			copied.Spec.Volumes = pod.Spec.Volumes
			s.replicas[i] = &copied
		}
	}
	return unsure
}

// unseenBehind names the kind that a claim's verdict depends on and that was not read. A dump with none of a kind may
// also come from a cluster with none, so surely is set only on further evidence.
func (x *Explainer) unseenBehind(pod *corev1.Pod, name string) (kind string, surely bool) {
	claim := x.engine.Claim(pod.Namespace, name)
	switch {
	case claim == nil:
		gap, missing := x.gap("PersistentVolumeClaim", pod.Namespace)
		if !missing {
			return "", false
		}
		return "PersistentVolumeClaim", gap.Forbidden || x.claimsExist(pod)
	case claim.Spec.VolumeName != "":
		if _, missing := x.gap("PersistentVolume", ""); missing && claim.Status.Phase != corev1.ClaimLost {
			return "PersistentVolume", true
		}
	case claim.Spec.StorageClassName != nil && *claim.Spec.StorageClassName != "":
		if _, missing := x.gap("StorageClass", ""); missing {
			return "StorageClass", true
		}
	}
	return "", false
}

// claimsExist reports whether the cluster must have claims: a placed pod mounts one, or the scheduler got past this pod's.
func (x *Explainer) claimsExist(pod *corev1.Pod) bool {
	if recorded := recordedMessage(pod); recorded != "" {
		return !strings.Contains(recorded, "persistentvolumeclaim")
	}
	return slices.ContainsFunc(x.cluster.Pods, func(other *corev1.Pod) bool {
		return other.Spec.NodeName != "" && kube.NamesClaim(&other.Spec)
	})
}
