//go:build reference

package scenario

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth/berth/internal/base/kube"
)

// shared is what all scenarios of a control plane have in common. The spare node keeps it from ever losing all its nodes.
const shared = `
{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: low}, value: -10}
---
{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: high}, value: 1000}
---
{apiVersion: storage.k8s.io/v1, kind: CSIDriver, metadata: {name: disk.example.com}, spec: {attachRequired: true}}
---
{apiVersion: storage.k8s.io/v1, kind: CSIDriver, metadata: {name: share.example.com}, spec: {attachRequired: false}}
---
{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: disk}, provisioner: disk.example.com, volumeBindingMode: WaitForFirstConsumer}
---
{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: share}, provisioner: share.example.com, volumeBindingMode: WaitForFirstConsumer}
---
{apiVersion: v1, kind: Node, metadata: {name: spare, labels: {topology.kubernetes.io/zone: spare}}}
`

// object is an API object, or a part of one, as kubectl is given it.
type object = map[string]any

// generator makes one scenario from a seed.
type generator struct {
	*rand.Rand
	name         string
	nodes, zones []string
	workloads    []*workload
	files        map[string]string
}

// workload has what steps need to know of one, and what a changed manifest is made from.
type workload struct {
	kind     kube.Kind
	name     string
	replicas int
	// spec lacks the replicas and the template, and podSpec the container.
	spec, podSpec     object
	image, cpu        string
	ports, companions []object
}

func newGenerator(seed uint64) *generator {
	return &generator{Rand: rand.New(rand.NewPCG(seed, 0)), name: fmt.Sprint("s", seed), files: map[string]string{}}
}

func (g *generator) chance(percent int) bool { return g.IntN(100) < percent }

func pick[T any](g *generator, choices ...T) T { return choices[g.IntN(len(choices))] }

func documents(objects ...object) string {
	return kube.JSON(object{"apiVersion": "v1", "kind": "List", "items": objects})
}

func newObject(kind kube.Kind, name string, spec object) object {
	return object{"apiVersion": kind.GroupVersionKind().GroupVersion().String(), "kind": kind.Name(), "metadata": object{"name": name}, "spec": spec}
}

func (g *generator) makeNodes() string {
	for _, zone := range "abc"[:pick(g, 1, 2, 2, 3)] {
		g.zones = append(g.zones, g.name+"-z"+string(zone))
	}
	var nodes []object
	for i := range pick(g, 3, 3, 4, 5) {
		name := fmt.Sprint(g.name, "-n", i+1)
		node := newObject(kube.Node, name, object{})
		node["metadata"] = object{
			"name": name, "annotations": object{"volumes.kubernetes.io/controller-managed-attach-detach": "true"},
			"labels": object{"scenario": g.name, corev1.LabelHostname: name, corev1.LabelTopologyZone: g.zones[i%len(g.zones)], "pool": []string{"main", "main", "side"}[i%3]},
		}
		node["status"] = object{"capacity": object{"cpu": pick(g, "3", "4", "4"), "memory": "16Gi", "pods": "110"}}
		if i == 3 && g.chance(30) {
			node["spec"] = object{"taints": []object{{"key": "team", "value": "x", "effect": "NoSchedule"}}}
		}
		g.nodes, nodes = append(g.nodes, name), append(nodes, node)
	}
	return documents(nodes...)
}

func (g *generator) makeWorkloads() string {
	var objects []object
	for _, name := range Names[:2+g.IntN(3)] {
		w := g.newWorkload(name)
		g.workloads, objects = append(g.workloads, w), slices.Concat(objects, w.companions, []object{w.manifest()})
	}
	return documents(objects...)
}

func (g *generator) newWorkload(name string) *workload {
	kind := pick(g, slices.Concat(slices.Repeat([]kube.Kind{kube.Deployment}, 14), slices.Repeat([]kube.Kind{kube.StatefulSet}, 7),
		slices.Repeat([]kube.Kind{kube.DaemonSet, kube.Job}, 3), []kube.Kind{kube.Pod, kube.Pod, kube.ReplicaSet, kube.ReplicationController, kube.CronJob})...)
	w := &workload{
		kind: kind, name: name, replicas: pick(g, 1, 1, 2, 2, 3, 3, 4), image: "app:1", cpu: pick(g, "100m", "100m", "500m", "1", "1500m"),
		spec: object{"selector": selectorOf(name)}, podSpec: object{},
	}
	g.choosePlacement(w)
	g.chooseStrategy(w)
	g.chooseVolumes(w)
	if g.chance(7) && !w.isBatch() {
		w.image = pick(g, "crash:1", "missing:1")
	}
	if g.chance(50) && kind != kube.DaemonSet && (!w.isBatch() || g.chance(40)) {
		w.companions = append(w.companions, g.budget(w, w.name))
		if g.chance(6) {
			w.companions = append(w.companions, g.budget(w, w.name+"-too"))
		}
	}
	return w
}

func selectorOf(name string) object { return object{"matchLabels": object{"app": name}} }

func (w *workload) isBatch() bool { return w.kind == kube.Job || w.kind == kube.CronJob }

func (w *workload) typeAndName() string { return strings.ToLower(w.kind.Name()) + "/" + w.name }

func (g *generator) choosePlacement(w *workload) {
	selector := object{"scenario": g.name}
	if g.chance(15) {
		selector["pool"] = pick(g, "main", "side")
	}
	tolerate := func(key string, seconds any) object {
		return object{"key": key, "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": seconds}
	}
	patience := pick(g, 3, 3, 6) // in place of five minutes
	tolerations := []object{tolerate(corev1.TaintNodeNotReady, patience), tolerate(corev1.TaintNodeUnreachable, patience)}
	if g.chance(20) {
		tolerations = append(tolerations, tolerate("heat", pick[any](g, nil, nil, 7)))
	}
	if g.chance(15) {
		tolerations = append(tolerations, object{"key": "team", "operator": "Exists"})
	}
	w.podSpec["nodeSelector"], w.podSpec["tolerations"] = selector, tolerations
	if g.chance(25) {
		w.podSpec["priorityClassName"] = pick(g, "low", "high")
	}
	switch topology := pick(g, corev1.LabelHostname, corev1.LabelTopologyZone); {
	case w.kind == kube.DaemonSet:
		w.cpu = pick(g, "100m", "100m", "500m")
	case g.chance(14):
		term := object{"topologyKey": corev1.LabelHostname, "labelSelector": selectorOf(w.name)}
		w.podSpec["affinity"] = object{"podAntiAffinity": object{"requiredDuringSchedulingIgnoredDuringExecution": []object{term}}}
	case g.chance(8) && w.name != Names[0]:
		term := object{"topologyKey": topology, "labelSelector": selectorOf(Names[0])}
		rule := pick(g, "podAffinity", "podAntiAffinity")
		w.podSpec["affinity"] = object{rule: object{"requiredDuringSchedulingIgnoredDuringExecution": []object{term}}}
	case g.chance(6):
		w.ports = []object{{"containerPort": 80, "hostPort": 8080}}
	case g.chance(20):
		spread := object{"topologyKey": topology, "maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule", "labelSelector": selectorOf(w.name)}
		if g.chance(30) {
			spread["matchLabelKeys"] = []string{"pod-template-hash"}
		}
		w.podSpec["topologySpreadConstraints"] = []object{spread}
	}
}

func (g *generator) chooseStrategy(w *workload) {
	rolling := func(limits object) object { return object{"type": "RollingUpdate", "rollingUpdate": limits} }
	onDelete := object{"type": "OnDelete"}
	switch w.kind {
	case kube.Deployment:
		w.spec["progressDeadlineSeconds"] = progressDeadline.Seconds()
		w.spec["strategy"] = pick(g, nil, nil, nil, object{"type": "Recreate"}, rolling(object{"maxSurge": 0, "maxUnavailable": 1}),
			rolling(object{"maxSurge": 1, "maxUnavailable": 0}), rolling(object{"maxSurge": "50%", "maxUnavailable": "50%"}))
	case kube.StatefulSet:
		w.replicas = min(w.replicas, 3)
		w.spec["podManagementPolicy"] = pick(g, "OrderedReady", "OrderedReady", "Parallel")
		w.spec["updateStrategy"] = pick(g, nil, nil, nil, onDelete, rolling(object{"partition": 1}))
	case kube.DaemonSet:
		w.spec["updateStrategy"] = pick(g, nil, nil, onDelete, rolling(object{"maxUnavailable": 2}), rolling(object{"maxSurge": 1, "maxUnavailable": 0}))
	case kube.ReplicationController:
		w.spec["selector"] = object{"app": w.name}
	case kube.Pod:
		w.replicas = 1
	case kube.Job, kube.CronJob:
		w.replicas, w.podSpec["restartPolicy"] = min(w.replicas, 2), "Never"
		policy := func(rule object) object {
			return object{"backoffLimit": 1, "podFailurePolicy": object{"rules": []object{rule}}}
		}
		disrupted := []object{{"type": "DisruptionTarget"}}
		w.spec = pick(g, object{}, object{"backoffLimit": 0}, object{"backoffLimit": 1}, object{"podReplacementPolicy": "Failed"},
			object{"completionMode": "Indexed", "completions": w.replicas, "backoffLimitPerIndex": g.IntN(2), "maxFailedIndexes": pick[any](g, nil, 0)},
			policy(object{"action": pick(g, "Ignore", "FailJob"), "onPodConditions": disrupted}),
			policy(object{"action": "FailJob", "onExitCodes": object{"operator": pick(g, "In", "NotIn"), "values": []int{1}}}))
		return
	}
	if w.kind != kube.Pod && g.chance(10) {
		w.spec["minReadySeconds"] = 3
	}
}

func (g *generator) chooseVolumes(w *workload) {
	claim := func(name, class, mode string) object {
		return newObject(kube.PersistentVolumeClaim, name, object{"storageClassName": class, "accessModes": []string{mode}, "resources": object{"requests": object{"storage": "1Gi"}}})
	}
	switch {
	case w.kind == kube.StatefulSet && g.chance(65):
		w.spec["volumeClaimTemplates"] = []object{claim("data", "disk", "ReadWriteOnce")}
		w.spec["persistentVolumeClaimRetentionPolicy"] = pick(g, nil, nil, nil, object{"whenScaled": "Delete", "whenDeleted": "Delete"})
	case w.kind == kube.Deployment && g.chance(25):
		own := pick(g, [2]string{"disk", "ReadWriteOnce"}, [2]string{"disk", "ReadWriteOnce"}, [2]string{"disk", "ReadWriteOnce"},
			[2]string{"disk", "ReadWriteOncePod"}, [2]string{"share", "ReadWriteOnce"}, [2]string{"share", "ReadWriteMany"})
		if own[0] == "disk" {
			w.replicas = 1
		}
		w.companions = append(w.companions, claim(w.name+"-data", own[0], own[1]))
		w.podSpec["volumes"] = []object{{"name": "data", "persistentVolumeClaim": object{"claimName": w.name + "-data"}}}
	case w.kind != kube.DaemonSet && g.chance(4):
		template := object{"spec": claim("", "disk", "ReadWriteOnce")["spec"]}
		w.podSpec["volumes"] = []object{{"name": "own", "ephemeral": object{"volumeClaimTemplate": template}}}
	case g.chance(12):
		w.podSpec["volumes"] = []object{{"name": "scratch", "emptyDir": object{}}}
	}
}

func (g *generator) budget(w *workload, name string) object {
	spec := pick(g, object{"maxUnavailable": 1}, object{"maxUnavailable": 1}, object{"maxUnavailable": "50%"}, object{"minAvailable": "50%"},
		object{"minAvailable": 1}, object{"minAvailable": max(1, w.replicas-1)}, object{"minAvailable": w.replicas})
	if spec["selector"] = selectorOf(w.name); g.chance(20) {
		spec["unhealthyPodEvictionPolicy"] = "AlwaysAllow"
	}
	return newObject(kube.PodDisruptionBudget, name, spec)
}

func (w *workload) manifest() object {
	podSpec, spec, labels := maps.Clone(w.podSpec), maps.Clone(w.spec), object{"app": w.name}
	podSpec["containers"] = []object{{"name": "main", "image": w.image, "ports": append([]object{}, w.ports...), "resources": object{"requests": object{"cpu": w.cpu}}}}
	spec["template"] = object{"metadata": object{"labels": labels}, "spec": podSpec}
	maps.DeleteFunc(spec, func(_ string, value any) bool { return kube.JSON(value) == "null" })
	switch {
	case w.kind == kube.Pod:
		spec = podSpec
	case w.isBatch():
		spec["parallelism"] = w.replicas
	case w.kind != kube.DaemonSet && w.replicas >= 0:
		spec["replicas"] = w.replicas
	}
	if w.kind == kube.CronJob {
		spec = object{"schedule": "0 0 1 1 *", "suspend": true, "jobTemplate": object{"spec": spec}}
	}
	manifest := newObject(w.kind, w.name, spec)
	manifest["metadata"] = object{"name": w.name, "labels": labels}
	return manifest
}
