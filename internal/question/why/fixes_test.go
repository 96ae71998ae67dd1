package why

import (
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/berth/berth/internal/advice/fix"
	"github.com/berth/berth/internal/advice/harm"
	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/base/words"
	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/internal/simulation/steps"
	"github.com/berth/berth/internal/testkit/manifest"
)

// asked is the answer about a simulated cluster.
type asked struct {
	*Result
	t *testing.T
}

func askAbout(t *testing.T, c *manifest.Cluster) asked {
	t.Helper()
	c.Wait(time.Hour)
	return askAboutDump(t, c.Dump())
}

func askAboutDump(t *testing.T, view *cluster.View) asked {
	t.Helper()
	result, err := Everything(t.Context(), view, "", labels.Everything(), Options{})
	if err != nil {
		t.Fatal(err)
	}
	return asked{result, t}
}

// fixes are those of the first pod that has any.
func (a asked) fixes() []fix.Fix {
	for _, pod := range a.Pods {
		if len(pod.Fixes) > 0 {
			return pod.Fixes
		}
	}
	return nil
}

// offers takes the codes of each fix's changes, with " " between changes and "; " between fixes.
func (a asked) offers(want string) asked {
	a.t.Helper()
	var got []string
	for _, f := range a.fixes() {
		var codes []string
		for _, c := range f.Changes {
			codes = append(codes, string(c.Code))
		}
		got = append(got, strings.Join(words.Unique(codes), " "))
	}
	if strings.Join(got, "; ") != want {
		a.t.Errorf("the fixes are %q, want %q: %s", got, want, kube.JSON(a.fixes()))
	}
	return a
}

func (a asked) says(texts ...string) asked {
	a.t.Helper()
	return a.mentions(true, texts)
}

func (a asked) neverSays(texts ...string) asked {
	a.t.Helper()
	return a.mentions(false, texts)
}

func (a asked) mentions(wanted bool, texts []string) asked {
	a.t.Helper()
	all := kube.JSON([]any{a.Troubles, a.Workloads, a.Budgets})
	for _, pod := range a.Pods {
		all += kube.JSON([]any{pod.Verdict, pod.Cause, pod.Notes, pod.Fixes})
	}
	for _, text := range texts {
		if strings.Contains(all, text) != wanted {
			a.t.Errorf("%q should be said: %t\n%s", text, wanted, all)
		}
	}
	return a
}

func deployment(name string, replicas int, podSpec string) string {
	return manifest.Workload(kube.Deployment, name, fmt.Sprint("replicas: ", replicas), podSpec)
}

func node(name, labels, spec string) string {
	return fmt.Sprintf("---\n{apiVersion: v1, kind: Node, metadata: {name: %s, labels: {kubernetes.io/hostname: %[1]s, %s}}, spec: {%s}, status: {allocatable: {cpu: 4, memory: 16Gi, pods: 110}}}\n", name, labels, spec)
}

func requesting(requests, workload string) string {
	return strings.Replace(workload, "requests: {cpu: 1}", "requests: {"+requests+"}", 1)
}

func apartBy(key string) string {
	return "affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: " + key + ", labelSelector: {matchLabels: {app: app}}}]}}"
}

func TestAFixThatTakesAnotherWorkloadDownIsOnlyALastResort(t *testing.T) {
	agent := func(cpu string) string {
		return requesting("cpu: "+cpu, manifest.Workload(kube.DaemonSet, "agent", "", ""))
	}
	full := askAbout(t, manifest.Running(t, manifest.Nodes("a"), requesting("cpu: 4", deployment("shop", 1, "")), agent("1"))).offers("RaisePriority")
	if f := full.fixes()[0]; !f.LastResort || f.Verdict != harm.Harmful || len(f.Workloads) != 1 || full.Troubles[0].Fix != "" {
		t.Errorf("want a last resort that the list does not offer: %s", kube.JSON(full.Result))
	}
	full.says("default/shop goes down and stays down")
	askAbout(t, manifest.Running(t, manifest.Nodes("a"), requesting("cpu: 3400m", deployment("shop", 1, "")), agent("1"))).offers("LowerRequest")
}

func TestMemoryIsCutLastIfAtAll(t *testing.T) {
	nodes := node("n1", "", "") + node("n2", "", "") + node("n3", "", "")
	askAbout(t, manifest.Running(t, nodes, requesting("cpu: 4", deployment("busy", 1, "")), requesting("cpu: 1, memory: 32Gi", deployment("jvm", 1, "")))).
		offers("AddNode SizeNewNode").says("all 3 nodes have at most 16Gi memory even when empty")
}

func TestNoFixLeadsToAnotherArchitecture(t *testing.T) {
	nodes := node("intel", "kubernetes.io/arch: amd64, node.kubernetes.io/instance-type: m6i", "") + node("small", "kubernetes.io/arch: amd64", "") +
		node("arm", "kubernetes.io/arch: arm64, node.kubernetes.io/instance-type: m7g", "taints: [{key: arch, value: arm64, effect: NoSchedule}]")
	askAbout(t, manifest.Running(t, nodes, deployment("app", 1, "nodeSelector: {node.kubernetes.io/instance-type: c6i}"))).neverSays("arm64")
	askAbout(t, manifest.Running(t, nodes, requesting("cpu: 3", deployment("app", 3, "")))).neverSays("tolerate arch")
}

func TestTheDeviceIsWhatDecides(t *testing.T) {
	gpu := strings.Replace(node("gpu", "", ""), "pods: 110", "pods: 110, example.com/gpu: 1", 1)
	app := strings.Replace(deployment("app", 2, ""), "requests: {cpu: 1}", "requests: {cpu: 3}, limits: {example.com/gpu: 1}", 1)
	askAbout(t, manifest.Running(t, gpu, app)).says(`"message":"gpu has no example.com/gpu free. It needs 1 example.com/gpu"`)
}

func TestReplicasThatHoldTheOldRuleAreReplacedToo(t *testing.T) {
	nodes := node("n1", "topology.kubernetes.io/zone: a", "") + node("n2", "topology.kubernetes.io/zone: a", "") + node("n3", "topology.kubernetes.io/zone: a", "")
	for _, kind := range []kube.Kind{kube.Deployment, kube.StatefulSet} {
		a := askAbout(t, manifest.Running(t, nodes, manifest.Workload(kind, "app", "replicas: 3", apartBy(corev1.LabelTopologyZone))))
		if fixes := a.fixes(); len(fixes) == 0 || fixes[0].Code != "NarrowPodAntiAffinity" || !fixes[0].Recovers {
			t.Errorf("%s: %s", kind, kube.JSON(fixes))
		}
	}
}

func TestAPassingTroubleGetsAPassingRemedy(t *testing.T) {
	c := manifest.Running(t, node("n1", "", "")+node("n2", "", ""), deployment("app", 2, apartBy(corev1.LabelHostname)))
	c.Play("drain n1")
	askAbout(t, c).offers("Uncordon; AddNode")
}

func TestNobodyRepairsOneNodeOfALostZone(t *testing.T) {
	c := manifest.Running(t, manifest.Nodes("aab"), deployment("app", 8, ""))
	c.Play("fail nodes n1 n2")
	askAbout(t, c).says("like n3", "All its 8 pods").neverSays("repair n", "like n1", "like n2")
}

func TestACronJobRunsAgain(t *testing.T) {
	cronJob := manifest.Object(kube.CronJob, "nightly", "spec: {schedule: '0 3 * * *', concurrencyPolicy: Forbid, jobTemplate: {spec: {template: {spec: "+
		"{restartPolicy: Never, nodeSelector: {pool: spot}, containers: [{name: main, image: app}]}}}}}")
	c := manifest.Running(t, node("n1", "pool: spot", "taints: [{key: spot, effect: NoSchedule}]")+node("n2", "", ""), cronJob)
	key := kube.Key{Kind: kube.CronJob, Namespace: "default", Name: "nightly"}
	result, err := Objects(t.Context(), c.Dump(), []kube.Key{key}, labels.Everything(), Options{})
	if err != nil {
		t.Fatal(err)
	}
	asked{result, t}.says("patch cronjob nightly").neverSays("delete job", "create job")

	c.PlaySteps(steps.JobFrom(key, "first"), steps.JobFrom(key, "second"))
	patch := askAbout(t, c).says("delete job first second").fixes()[0].Commands[0]
	c.Play(strings.TrimPrefix(patch, "kubectl "))
	askAbout(t, c).says("replace the stuck Job", "delete job first second").neverSays("patch cronjob")
}

func TestAFixSaysWhatItsManagerWillDo(t *testing.T) {
	managed := func(metadata string) asked {
		app := strings.Replace(deployment("app", 1, "nodeSelector: {pool: a}"), "metadata: {", "metadata: {"+metadata+", ", 1)
		return askAbout(t, manifest.Running(t, node("n1", "pool: a", "taints: [{key: a, effect: NoSchedule}]")+node("n2", "", ""), app))
	}
	managed("annotations: {meta.helm.sh/release-name: app}").says("survives helm upgrade").neverSays("will undo")
	managed("annotations: {argocd.argoproj.io/tracking-id: 'app:apps/Deployment:default/app'}").says("Argo CD")
}

func TestAFixEditsWhatAPersonEdits(t *testing.T) {
	owned := func(owner, labels string) asked {
		pod := "---\n{apiVersion: v1, kind: Pod, metadata: {name: app-0, labels: {" + labels + "}, ownerReferences: [{controller: true, name: app, " + owner + "}]}, " +
			"spec: {nodeSelector: {pool: a}, containers: [{name: main, image: app}]}}\n"
		return askAboutDump(t, manifest.View(t, node("n1", "pool: a", "taints: [{key: a, effect: NoSchedule}]")+node("n2", "", ""), pod))
	}
	owned("apiVersion: argoproj.io/v1alpha1, kind: Rollout", "").says(`"path":"spec.template.spec"`, "patch rollout app")
	owned("apiVersion: postgresql.cnpg.io/v1, kind: Cluster", "").says(`"object":"cluster/app","path":"spec.affinity"`).neverSays("patch pod")
	owned("apiVersion: core.strimzi.io/v1beta2, kind: StrimziPodSet", "strimzi.io/cluster: events").says("kafka/events").neverSays("patch ")
}

func TestANameThatNearlyMatchesIsNamed(t *testing.T) {
	volume := manifest.Object(kube.PersistentVolume, "disk", "spec: {local: {path: /d}, claimRef: {namespace: default, name: data}, nodeAffinity: {required: {nodeSelectorTerms: "+
		"[{matchExpressions: [{key: kubernetes.io/hostname, operator: In, values: [n1]}]}]}}}")
	claim := "---\n{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data, annotations: {pv.kubernetes.io/bind-completed: 'yes'}}, spec: {volumeName: disk}}\n"
	renamed := strings.Replace(node("n1", "", ""), "hostname: n1", "hostname: host-7", 1)
	askAboutDump(t, manifest.View(t, renamed, volume, claim, manifest.Pod("db", "volumes: [{name: d, persistentVolumeClaim: {claimName: data}}]"))).
		says("The node n1 is there, but its label differs").neverSays("bring back")
	askAboutDump(t, manifest.View(t, node("n1", "", ""), manifest.Pod("other", "nodeName: n1, schedulerName: volcano"), manifest.Pod("app", "schedulerName: volcano-scheduler"))).
		says("but volcano does").offers("CorrectSchedulerName")
}

func TestACauseAndItsVictimAreOneTrouble(t *testing.T) {
	c := manifest.Running(t, manifest.Nodes("aa"), manifest.Workload(kube.StatefulSet, "db", "replicas: 2", ""), deployment("web", 2, "tolerations: [{operator: Exists, effect: NoExecute}]"))
	c.Play("fail nodes n1")
	a := askAbout(t, c).says("StuckTerminating", "out-of-service", "tolerates that for ever")
	if len(a.Troubles) != 2 || a.Troubles[1].CausedBy != a.Troubles[0].Workload || !a.BadNews() {
		t.Errorf("want one to follow from the other: %s", kube.JSON(a.Troubles))
	}
	c.Play("recover nodes n1")
	if over := askAbout(t, c); len(over.Troubles) > 0 || over.BadNews() {
		t.Errorf("the trouble is over: %s", kube.JSON(over.Troubles))
	}
}

func TestTheControlPlaneIsNoPlaceWhileAnotherFixWorks(t *testing.T) {
	const zone = "topology.kubernetes.io/zone"
	nodes := node("n1", zone+": a", "") + node("n2", zone+": a", "") + node("n3", zone+": a", "") +
		node("cp", "", "taints: [{key: node-role.kubernetes.io/control-plane, effect: NoSchedule}]")
	askAbout(t, manifest.Running(t, nodes, deployment("app", 3, apartBy(zone)))).says("apart by kubernetes.io/hostname").neverSays("tolerate node-role")
}

func TestADeadNodeIsNoReasonToWidenADaemonSet(t *testing.T) {
	c := manifest.Running(t, node("n1", "", ""), node("n2", "", ""), node("gpu", "", "taints: [{key: pool, value: gpu, effect: NoSchedule}]"),
		manifest.Workload(kube.DaemonSet, "agent", "", ""))
	askByName(t, c.Dump(), kube.DaemonSet, "agent").says("tolerate pool=gpu")
	c.Play("fail nodes n2; wait 2m; taint nodes n2 node.kubernetes.io/out-of-service=nodeshutdown:NoExecute; wait 2m")
	askByName(t, c.Dump(), kube.DaemonSet, "agent").says("out-of-service").neverSays("tolerate pool=gpu")
}

func TestNoNodeIsAddedToAFullZoneThatIsDown(t *testing.T) {
	const spread = "topologySpreadConstraints: [{maxSkew: 1, topologyKey: topology.kubernetes.io/zone, whenUnsatisfiable: DoNotSchedule, labelSelector: {matchLabels: {app: app}}}]"
	c := manifest.Running(t, manifest.Nodes("aab"), requesting("cpu: 3", deployment("filler", 2, "nodeSelector: {topology.kubernetes.io/zone: a}, tolerations: [{operator: Exists}]")),
		deployment("app", 3, spread))
	c.Play("fail nodes n1 n2")
	askByName(t, c.Dump(), kube.Deployment, "app").says("All of a is down").neverSays("like n1", "like n2")
}

func TestNoPodWithAFinalizerIsMoved(t *testing.T) {
	c := manifest.Running(t, manifest.Nodes("a"), requesting("cpu: 1500m", deployment("other", 2, "")))
	c.Apply(node("n2", "", ""), requesting("cpu: 2", deployment("app", 1, "nodeSelector: {name: n1}")))
	inv := manifest.DumpOf(c.Cluster)
	askAboutDump(t, cluster.New(inv, cluster.Settings{})).says("move default/other-")
	for _, pod := range inv.Pods {
		pod.Finalizers = []string{"example.com/hold"}
	}
	askAboutDump(t, cluster.New(inv, cluster.Settings{})).neverSays("move default/other-")
}
