package fix

import (
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/berth/berth/internal/advice/diagnose"
	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/base/words"
	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/internal/cluster/store"
	"github.com/berth/berth/internal/cluster/workload"
)

// maxRivals bounds the other pending workloads that are tried against each fix.
const maxRivals = 200

// replicaEffect places the alike replicas one after another on the changed cluster, and says so if not all fit.
func replicaEffect(d *diagnose.Diagnosis, changes []diagnose.Change) []string {
	if len(d.Replicas) < 2 || slices.ContainsFunc(changes, func(c diagnose.Change) bool { return len(c.Leavers) > 0 || c.Launched }) {
		return nil // a rollout or an autoscaler goes on to make room for the rest
	}
	e, placed := d.View.Engine(), 0
	for _, replica := range d.Replicas {
		pod := diagnose.ChangedPod(replica, changes)
		decision := e.Place(pod)
		if decision.Node == "" {
			break
		}
		e.Assume(pod, decision)
		placed++
	}
	if placed == len(d.Replicas) {
		return []string{fmt.Sprintf("That makes room for the %d waiting replicas.", placed)}
	}
	return []string{fmt.Sprintf("That makes room for only %d of the %d waiting replicas.", placed, len(d.Replicas))}
}

// clusterEffects says whom else a change to the nodes lets in or drives out.
func clusterEffects(d *diagnose.Diagnosis, changes []diagnose.Change) (effects []string) {
	changes = slices.DeleteFunc(slices.Clone(changes), func(c diagnose.Change) bool { return c.Cluster == nil || c.Launched })
	if len(changes) == 0 {
		return nil
	}
	e, rivals := d.View.Engine(), rivalsOf(d)
	diagnose.Try(d, changes, 0, func(*corev1.Pod) {
		rivals = slices.DeleteFunc(rivals, func(pod *corev1.Pod) bool { return e.Place(pod).Node == "" })
	})
	var names []string
	for _, pod := range rivals {
		if e.Place(pod).Node == "" {
			names = append(names, workload.OwnerOf(d.View, pod).String())
		}
	}
	if len(names) > 0 {
		effects = append(effects, fmt.Sprintf("It also lets in %s, which may take the room first.", words.Some(words.Unique(names), words.Sample)))
	}
	for _, c := range changes {
		if c.Retunes {
			effects = append(effects, nodeEffects(d, c)...)
		}
	}
	return effects
}

// rivalsOf returns one of each set of alike pods that wait, other than the diagnosed one's.
func rivalsOf(d *diagnose.Diagnosis) (rivals []*corev1.Pod) {
	for _, pod := range d.View.PendingUnlike() {
		if len(rivals) < maxRivals && !kube.Gated(pod) && workload.OwnerOf(d.View, pod) != d.Owner.Key {
			rivals = append(rivals, pod)
		}
	}
	return rivals
}

func nodeEffects(d *diagnose.Diagnosis, c diagnose.Change) (effects []string) {
	before := d.View.Engine().Node(c.Node)
	diagnose.Try(d, []diagnose.Change{c}, 0, func(*corev1.Pod) {
		for _, set := range store.List[*appsv1.DaemonSet](d.View, "") {
			ran, runs := len(diagnose.KeptFrom(set, before)) == 0, len(diagnose.KeptFrom(set, d.View.Engine().Node(c.Node))) == 0
			if runs && !ran {
				effects = append(effects, fmt.Sprintf("The DaemonSet %s then starts on %s.", kube.KeyOf(set), c.Node))
			} else if ran && !runs {
				effects = append(effects, fmt.Sprintf("The DaemonSet %s then removes its pod from %s.", kube.KeyOf(set), c.Node))
			}
		}
	})
	if pool := cluster.PoolOf(before); pool.Managed {
		effects = append(effects, fmt.Sprintf("Make the same change in the pool %s, or it is lost when the node is replaced.", pool.Name))
	}
	return effects
}
