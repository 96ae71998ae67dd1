package synthetic

import (
	"fmt"
	"iter"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/berth/berth/internal/base/kube"
)

var productionStart = metav1.Date(2026, time.January, 1, 0, 0, 0, 0, time.UTC)

// Production yields a cluster like a large production one, of at least 500 nodes and ten pods to a node. Nodes in
// tainted pools and three zones run a DaemonSet and Deployments of 20 replicas, with owners, budgets, status and the
// bulk that real pods carry. One pod in a hundred is Pending, in Deployments of 10, for five kinds of reason.
//
// The objects share memory, and are as a dump would have them, less field defaults.
func Production(size int) iter.Seq[kube.Object] {
	return func(yield func(kube.Object) bool) {
		p := production{rng: rand.New(rand.NewPCG(1, 0)), turns: map[[2]string][]string{}}
		more := true
		p.emit = func(obj kube.Object) {
			obj.GetObjectKind().SetGroupVersionKind(kube.KindOf(obj).GroupVersionKind())
			more = more && yield(obj)
		}
		p.nodesAndAgents(size)
		for n := 0; n < size*89/200 && more; n++ {
			app, pool := fmt.Sprint("app-", n), shapePools[n%len(shapePools)]
			nodes := make([]string, 20)
			for replica := range nodes {
				nodes[replica] = p.nextNode(pool, n+replica)
			}
			p.deployment(app, p.podSpec(app, pool), nodes)
		}
		for n := range size / 100 {
			app := fmt.Sprint("stuck-", n)
			p.deployment(app, p.brokenSpec(app, n%5), make([]string, 10))
		}
	}
}

type production struct {
	rng  *rand.Rand
	emit func(kube.Object)
	// turns holds the nodes of each pool and zone, the next to get a pod first.
	turns map[[2]string][]string
}

const teams = 40

func (p *production) nodesAndAgents(size int) {
	var names []string
	for i := range size {
		node := poolNode(i, p.rng)
		key := [2]string{node.Labels[shapePoolLabel], node.Labels[corev1.LabelTopologyZone]}
		names, p.turns[key] = append(names, node.Name), append(p.turns[key], node.Name)
		p.emit(node)
	}
	p.emit(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: metav1.NamespaceSystem}})
	for n := range teams {
		p.emit(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("team-", n)}})
	}
	own := labels.Set{"app": "agent"}
	template := corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: own}, Spec: corev1.PodSpec{
		Containers: bulkyContainer("agent", 100, 128), Tolerations: []corev1.Toleration{{Operator: corev1.TolerationOpExists}},
	}}
	agent := &appsv1.DaemonSet{
		ObjectMeta: productionMeta("agent", metav1.NamespaceSystem, own, nil),
		Spec:       appsv1.DaemonSetSpec{Selector: &metav1.LabelSelector{MatchLabels: own}, Template: template},
	}
	p.emit(agent)
	for i, node := range names {
		p.emit(productionPod(fmt.Sprintf("agent-%05d", i), agent, &template, node))
	}
}

func (p *production) nextNode(pool string, turn int) string {
	key := [2]string{pool, fmt.Sprint("zone-", turn%3)}
	node := p.turns[key][0]
	p.turns[key] = append(p.turns[key][1:], node)
	return node
}

func (p *production) podSpec(app, pool string) corev1.PodSpec {
	spec := corev1.PodSpec{
		Containers:   bulkyContainer(app, oneOf[int64](p.rng, 250, 500, 1000, 1500), oneOf[int64](p.rng, 512, 2048, 4096)),
		NodeSelector: labels.Set{shapePoolLabel: pool},
		Tolerations:  []corev1.Toleration{{Key: shapePoolLabel, Value: pool, Effect: corev1.TaintEffectNoSchedule}},
	}
	switch p.rng.IntN(3) {
	case 1:
		spec.TopologySpreadConstraints = hardSpread(app, corev1.LabelTopologyZone, 2)
	case 2:
		spec.Affinity = &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{
			{TopologyKey: corev1.LabelHostname, LabelSelector: &metav1.LabelSelector{MatchLabels: labels.Set{"app": app}}},
		}}}
	}
	return spec
}

func (p *production) brokenSpec(app string, fault int) corev1.PodSpec {
	spec := p.podSpec(app, "gpu")
	switch fault {
	case 0:
		spec.Tolerations[0].Value = "GPU"
	case 1:
		spec.NodeSelector[shapePoolLabel] = "gpus"
	case 2:
		spec.Containers = bulkyContainer(app, 80_000, 4096)
	case 3:
		spec.Containers, spec.Tolerations = bulkyContainer(app, 80_000, 4096), nil
	default:
		spec.TopologySpreadConstraints = hardSpread(app, "example.com/rack", 1)
	}
	return spec
}

func hardSpread(app, key string, skew int32) []corev1.TopologySpreadConstraint {
	return []corev1.TopologySpreadConstraint{{
		MaxSkew: skew, TopologyKey: key, WhenUnsatisfiable: corev1.DoNotSchedule,
		LabelSelector: &metav1.LabelSelector{MatchLabels: labels.Set{"app": app}},
	}}
}

// deployment emits a Deployment with its ReplicaSet, its budget, and a pod for each node; "" makes a pending one.
func (p *production) deployment(app string, spec corev1.PodSpec, nodes []string) {
	const hash = "5d8f7c"
	namespace, replicas := fmt.Sprint("team-", p.rng.IntN(teams)), int32(len(nodes))
	ready, allowed := replicas, int32(2)
	if nodes[0] == "" {
		ready, allowed = 0, 0
	}
	own, revision := labels.Set{"app": app}, labels.Set{"app": app, appsv1.DefaultDeploymentUniqueLabelKey: hash}
	deployment := &appsv1.Deployment{
		ObjectMeta: productionMeta(app, namespace, own, nil),
		Spec: appsv1.DeploymentSpec{
			Replicas: &replicas, Selector: &metav1.LabelSelector{MatchLabels: own},
			Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: own}, Spec: spec},
		},
		Status: appsv1.DeploymentStatus{Replicas: replicas, ReadyReplicas: ready},
	}
	p.emit(deployment)
	set := &appsv1.ReplicaSet{
		ObjectMeta: productionMeta(app+"-"+hash, namespace, revision, deployment),
		Spec: appsv1.ReplicaSetSpec{
			Replicas: &replicas, Selector: &metav1.LabelSelector{MatchLabels: revision},
			Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: revision}, Spec: spec},
		},
		Status: appsv1.ReplicaSetStatus{Replicas: replicas, ReadyReplicas: ready},
	}
	p.emit(set)
	budget := &policyv1.PodDisruptionBudget{
		ObjectMeta: productionMeta(app, namespace, own, nil),
		Spec:       policyv1.PodDisruptionBudgetSpec{MaxUnavailable: new(intstr.FromInt32(2)), Selector: deployment.Spec.Selector},
		Status: policyv1.PodDisruptionBudgetStatus{
			ExpectedPods: replicas, CurrentHealthy: ready, DesiredHealthy: replicas - 2, DisruptionsAllowed: allowed,
		},
	}
	budget.UID += "-budget"
	p.emit(budget)
	admitted := set.Spec.Template
	for _, key := range []string{corev1.TaintNodeNotReady, corev1.TaintNodeUnreachable} {
		admitted.Spec.Tolerations = append(slices.Clip(admitted.Spec.Tolerations), corev1.Toleration{
			Key: key, Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoExecute, TolerationSeconds: new(int64(300)),
		})
	}
	for n, node := range nodes {
		p.emit(productionPod(fmt.Sprintf("%s-%05d", set.Name, n), set, &admitted, node))
	}
}

func productionMeta(name, namespace string, own labels.Set, owner kube.Object) metav1.ObjectMeta {
	meta := metav1.ObjectMeta{
		Name: name, Namespace: namespace, Labels: own, CreationTimestamp: productionStart, UID: types.UID("uid-" + namespace + "-" + name),
	}
	if owner != nil {
		meta.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(owner, kube.KindOf(owner).GroupVersionKind())}
	}
	return meta
}

func productionPod(name string, owner kube.Object, template *corev1.PodTemplateSpec, node string) *corev1.Pod {
	pod := &corev1.Pod{ObjectMeta: productionMeta(name, owner.GetNamespace(), template.Labels, owner), Spec: template.Spec}
	if pod.Spec.NodeName, pod.Status.Phase = node, corev1.PodPending; node == "" {
		return pod
	}
	pod.Status = corev1.PodStatus{
		Phase: corev1.PodRunning, StartTime: &productionStart, QOSClass: corev1.PodQOSBurstable,
		ContainerStatuses: []corev1.ContainerStatus{{
			Name: "main", Ready: true, Image: pod.Spec.Containers[0].Image, ImageID: "sha256:" + strings.Repeat("0", 64),
			State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: productionStart}},
		}},
	}
	for _, kind := range []corev1.PodConditionType{
		corev1.PodReadyToStartContainers, corev1.PodInitialized, corev1.PodReady, corev1.ContainersReady, corev1.PodScheduled,
	} {
		pod.Status.Conditions = append(pod.Status.Conditions, corev1.PodCondition{Type: kind, Status: corev1.ConditionTrue, LastTransitionTime: productionStart})
	}
	return pod
}

func bulkyContainer(app string, milliCPU, mebibytes int64) []corev1.Container {
	probe := &corev1.Probe{PeriodSeconds: 10, TimeoutSeconds: 1, ProbeHandler: corev1.ProbeHandler{
		HTTPGet: &corev1.HTTPGetAction{Path: "/healthz", Port: intstr.FromInt32(8080), Scheme: corev1.URISchemeHTTP},
	}}
	container := corev1.Container{
		Name: "main", Image: "example.com/" + app + ":1", LivenessProbe: probe, ReadinessProbe: probe,
		Resources: corev1.ResourceRequirements{Requests: cpuAndMemory(milliCPU, mebibytes<<20)},
		Ports:     []corev1.ContainerPort{{ContainerPort: 8080, Protocol: corev1.ProtocolTCP}},
	}
	for n := range 20 {
		container.Env = append(container.Env, corev1.EnvVar{Name: fmt.Sprint("SETTING_", n), Value: fmt.Sprintf("%s-setting-%d-%s", app, n, strings.Repeat("x", 24))})
	}
	return []corev1.Container{container}
}
