package plan

import (
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/cluster/store"
	"github.com/berth/berth/internal/cluster/workload"
	"github.com/berth/berth/internal/simulation/controllers"
)

// census has each workload's pods at one moment.
type census map[store.Key]headcount

type headcount struct{ ready, wanted int }

func (p *planner) census() census {
	counts, dead := census{}, map[string]bool{}
	for node := range p.Find(deadNodes, store.Term{}) {
		dead[node.GetName()] = true
	}
	for obj := range p.All(store.Pod) {
		pod := obj.(*corev1.Pod)
		key := controllers.WorkloadOf(p, pod)
		count := counts[key]
		if kube.Ready(pod) && !dead[pod.Spec.NodeName] {
			count.ready++
		}
		// Where no object says what is wanted, it is what is there.
		if kube.Active(pod) {
			count.wanted++
		}
		counts[key] = count
	}
	for key, count := range counts {
		if wanted, known := p.asksFor(key); known {
			counts[key] = headcount{count.ready, wanted}
		}
	}
	return counts
}

// alive takes a node that the dump has left out to be so.
func alive(node *corev1.Node) bool { return node == nil || !controllers.Silent(node) }

// asksFor returns how many pods a workload wants now, if there is an object that says so.
func (p *planner) asksFor(key store.Key) (wanted int, known bool) {
	switch obj := p.Get(key).(type) {
	case nil, *corev1.Pod:
		return 0, false
	case *batchv1.Job:
		return int(controllers.WantedPods(obj, obj.Status.Active)), true
	case *appsv1.DaemonSet:
		wanted = int(p.DaemonSets.Desired(key))
		// A daemon serves its own node, so nobody misses it on one that is dead.
		for node := range p.Find(deadNodes, store.Term{}) {
			if p.DaemonSets.Belongs(key, node.(*corev1.Node)) {
				wanted--
			}
		}
		return wanted, true
	default:
		w, known := workload.Of(obj)
		return int(w.Replicas), known
	}
}

var deadNodes = &store.Index{Kind: store.Node, Terms: func(obj store.Object, terms []store.Term) []store.Term {
	if !alive(obj.(*corev1.Node)) {
		terms = append(terms, store.Term{})
	}
	return terms
}}
