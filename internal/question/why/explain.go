// Package why turns the engine's blockers into a diagnosis, and finds fixes.
//
// Invariants:
//   - A fix is shown only after the engine has placed the pod on the changed cluster, and no part of it can be left out.
//   - What could not be judged is named in the answer.
//   - Every question leaves the engine as it found it.
package why

import (
	"encoding/json"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/cluster/admission"
	"github.com/berth/berth/internal/cluster/inventory"
	"github.com/berth/berth/internal/cluster/workload"
	"github.com/berth/berth/internal/engine"
)

// Options shape the answers. The zero value is ready to use.
type Options struct {
	// AllNodes lifts the limit on the nodes that an answer lists.
	AllNodes bool
	// Node narrows the listed nodes and the fixes to one node.
	Node string
	// Discreet keeps taints and other namespaces' pods out of [Explainer.Cause].
	Discreet bool
	// KubectlFlags go into every suggested command, so that it reaches the cluster that was read.
	KubectlFlags []string
	// Admission admits pods that are made from templates, and rules out fixes that the API server would refuse.
	Admission *admission.Chain
}

// maxListed bounds the nodes that an answer lists.
const maxListed = 100

// Explainer answers questions about one cluster. Like its engine, it belongs to one goroutine.
type Explainer struct {
	Options
	engine  *engine.Engine
	cluster *inventory.Inventory

	// These are built on first use.
	index   *workload.Index
	history map[workload.Ref][]*corev1.Event
	waiting [][]*corev1.Pod
	elastic *bool
}

// New returns an Explainer that judges by the engine's state. The inventory, which may be empty, only tells of owners,
// events and autoscalers.
func New(e *engine.Engine, cluster *inventory.Inventory, options Options) *Explainer {
	return &Explainer{Options: options, engine: e, cluster: cluster}
}

// NewEngine returns an engine that holds a cluster's objects.
func NewEngine(cluster *inventory.Inventory, profiles []engine.Profile) *engine.Engine {
	e := engine.New(profiles...)
	e.Reserve(len(cluster.Nodes), len(cluster.Pods))
	for obj := range cluster.All() {
		e.Set(obj)
	}
	return e
}

// Pod explains one pod, pending or not.
func (x *Explainer) Pod(pod *corev1.Pod) *Answer { return x.pods([]*corev1.Pod{pod})[0] }

// pods explains each pod alone, against the cluster as it stands. Replicas that are alike share one diagnosis.
func (x *Explainer) pods(pods []*corev1.Pod) []*Answer {
	answers := map[*corev1.Pod]*Answer{}
	for _, alike := range alikeReplicas(pods) {
		var first *Answer
		if pod := alike[0]; pod.Spec.NodeName != "" || kube.Finished(pod) {
			first = x.placed(pod)
		} else {
			first = x.pending(&subject{pod: pod, replicas: alike, owner: x.ownerOf(pod)})
		}
		for _, pod := range alike {
			answer := *first
			answer.Name = pod.Name
			answers[pod] = &answer
		}
	}
	ordered := make([]*Answer, len(pods))
	for i, pod := range pods {
		ordered[i] = answers[pod]
	}
	return ordered
}

// Cause says in a clause why a pod fits no node, and is empty if it fits one. It is far quicker than [Explainer.Pod].
func (x *Explainer) Cause(pod *corev1.Pod) string {
	d := x.diagnose(&subject{pod: pod, owner: x.ownerOf(pod)})
	if d.verdict.Node != "" {
		return ""
	}
	return d.cause()
}

func (x *Explainer) owners() *workload.Index {
	if x.index == nil {
		x.index = workload.NewIndex(x.cluster)
	}
	return x.index
}

// waitingPods returns the cluster's pods that wait for a node, alike ones together.
func (x *Explainer) waitingPods() [][]*corev1.Pod {
	if x.waiting == nil {
		x.waiting = alikeReplicas(slices.DeleteFunc(slices.Clone(x.cluster.Pods), func(pod *corev1.Pod) bool { return !kube.Unplaced(pod) }))
	}
	return x.waiting
}

func (x *Explainer) newAnswer(pod *corev1.Pod) *Answer {
	a := &Answer{Namespace: pod.Namespace, Name: pod.Name, NotJudged: []string{}, Groups: []Group{}, Nodes: []NodeVerdict{}, Fixes: []Fix{}}
	if top := x.owners().Top(pod); top.Kind != "Pod" {
		a.Owner = top.String()
	}
	return a
}

// alikeReplicas gathers the unplaced pods of one controller that differ in nothing that bears on placement.
func alikeReplicas(pods []*corev1.Pod) [][]*corev1.Pod {
	sets := [][]*corev1.Pod{}
	at := map[string]int{}
	for _, pod := range pods {
		if !kube.Unplaced(pod) || len(pod.OwnerReferences) == 0 {
			sets = append(sets, []*corev1.Pod{pod})
			continue
		}
		key := likeness(pod)
		if _, known := at[key]; !known {
			at[key], sets = len(sets), append(sets, nil)
		}
		sets[at[key]] = append(sets[at[key]], pod)
	}
	return sets
}

func likeness(pod *corev1.Pod) string {
	spec := pod.Spec
	// A pod's token volume has a name of its own, so leave out the mounts and such volumes.
	slim := func(containers []corev1.Container) (slimmed []corev1.Container) {
		for _, c := range containers {
			slimmed = append(slimmed, corev1.Container{Name: c.Name, Image: c.Image, Ports: c.Ports, Resources: c.Resources, RestartPolicy: c.RestartPolicy})
		}
		return slimmed
	}
	spec.InitContainers, spec.Containers = slim(spec.InitContainers), slim(spec.Containers)
	spec.Volumes = slices.DeleteFunc(slices.Clone(spec.Volumes), func(v corev1.Volume) bool { return v.Projected != nil })
	var claims []string
	for i := range spec.Volumes {
		name, _ := kube.ClaimName(pod, &spec.Volumes[i])
		claims = append(claims, name)
	}
	key, _ := json.Marshal([]any{ // API types always encode
		pod.Namespace, pod.OwnerReferences, pod.Labels, &spec, claims, pod.Status.NominatedNodeName, recordedMessage(pod),
	})
	return string(key)
}
