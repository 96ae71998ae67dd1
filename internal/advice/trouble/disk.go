package trouble

import (
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/berth/berth/internal/advice/diagnose"
	"github.com/berth/berth/internal/advice/harm"
	"github.com/berth/berth/internal/base/fact"
	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/base/words"
	"github.com/berth/berth/internal/cluster/store"
	"github.com/berth/berth/internal/cluster/workload"
	"github.com/berth/berth/internal/simulation"
)

// heldDisk is for a pod whose disk is attached to another node.
func heldDisk(e Evidence, pod *corev1.Pod, owner *diagnose.Owner) *Trouble {
	if pod.Status.Phase != corev1.PodPending || !kube.MountsClaim(pod) {
		return nil
	}
	wait := e.Judge().Cluster.WaitsForDisk(pod)
	if wait == nil {
		return nil
	}
	t := &Trouble{MayPass: true}
	t.Code, t.Data = harm.DiskHeld, fact.Data{"claim": wait.Claim, "node": wait.Node}
	t.Clause = fmt.Sprintf("its ReadWriteOnce claim %s is attached to %s", wait.Claim, wait.Node)
	user, holder := wait.User, store.Get[*corev1.Node](e, "", wait.Node)
	deployment, _ := owner.Object.(*appsv1.Deployment)
	switch {
	case !simulation.Alive(holder):
		t.Clause, t.Root = t.Clause+", which does not answer", kube.KeyOf(holder)
		t.freeFrom(e, pod, holder)
	case user == nil:
		t.Notes = []string{"No pod uses it there. Kubernetes detaches it within six minutes."}
	case user.DeletionTimestamp != nil:
		t.Clause += ", until " + user.Name + " has stopped"
	case workload.KeyOf(e, user) != owner.Workload:
		t.Clause += ", where " + user.Name + " uses it"
		t.Notes = []string{"Two pods can share such a volume only on one node. Give one of them a claim of its own, or a pod affinity to the other."}
	case deployment != nil && diagnose.Outdated(e, user, owner) && workload.Replicas(deployment) == 1:
		t.Clause += ". The old pod there stops only once the new one is Ready"
		t.offer(diagnose.UseRecreate(owner.Key))
	default:
		t.Clause += ", where another replica uses it"
		t.Notes = []string{"All replicas share this claim, so they can run on one node only. A StatefulSet gives each a claim of its own."}
		if deployment != nil {
			t.offer(scale(owner, 1, diagnose.CostLoosen), diagnose.UseRecreate(owner.Key))
		}
	}
	return t
}

func scale(owner *diagnose.Owner, replicas int32, cost float64, effects ...string) diagnose.Change {
	return diagnose.Change{
		Code: "Scale", Data: fact.Data{"replicas": replicas}, Summary: fmt.Sprintf("scale %s to %s", owner.Key, words.Count(int(replicas), "replica")), Cost: cost,
		Commands: []kube.Command{kube.Kubectl(owner.Namespace, "scale", owner.TypeAndName(), fmt.Sprint("--replicas=", replicas))},
		Edits:    []diagnose.Edit{{Object: owner.Key, Path: "spec", Fields: fact.Data{"replicas": replicas}}}, Effects: effects,
	}
}
