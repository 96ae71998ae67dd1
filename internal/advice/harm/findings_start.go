package harm

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth/berth/internal/base/fact"
	"github.com/berth/berth/internal/base/kube"
)

// heldPod finds a pod of a workload that has a node, and that a disk or its own template keeps from becoming Ready.
func heldPod(r *recorder, t *track) *Finding {
	for _, key := range t.waitedForDisk {
		pod := podNamed(r, key)
		wait := r.WaitsForDisk(pod)
		if wait == nil {
			continue
		}
		holder := ""
		if user := wait.User; user != nil && !r.NodeAlive(wait.Node) {
			holder = ", which is dead and never lets go of it"
		} else if user != nil {
			holder = ", where " + user.Name + " uses it"
		}
		return &Finding{
			Type: DiskHeld, Key: t.key, BadNews: wanted(r, t)-t.ready > max(0, t.before.Wanted-t.before.Ready),
			Data: fact.Data{"pod": key.String(), "claim": wait.Claim, "node": wait.Node},
			Message: fmt.Sprintf("%s cannot start on %s: its ReadWriteOnce claim %s is attached to %s%s (Multi-Attach error).",
				pod.Name, pod.Spec.NodeName, wait.Claim, wait.Node, holder),
		}
	}
	if f := t.failing; f.Object != nil && kube.Active(podNamed(r, kube.KeyOf(f.Object))) {
		return &Finding{
			Type: NotStarting, Key: t.key, Data: fact.Data{"pod": kube.KeyOf(f.Object).String(), "reason": f.Message},
			Message: fmt.Sprintf("%s does not become Ready, just as %s does not now (%s).", f.Object.GetName(), f.Related.GetName(), f.Message),
		}
	}
	return nil
}

func podNamed(r *recorder, key kube.Key) *corev1.Pod {
	pod, _ := r.Get(key).(*corev1.Pod)
	return pod
}
