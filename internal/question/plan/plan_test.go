package plan

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth/berth/internal/advice/harm"
	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/cluster/inventory"
	"github.com/berth/berth/internal/simulation/steps"
)

var (
	zonalClass = object("storage.k8s.io/v1", "StorageClass", "zonal", "provisioner: disk.example.com\nvolumeBindingMode: WaitForFirstConsumer")
	withDisk   = "volumeClaimTemplates: [{metadata: {name: data}, spec: {storageClassName: zonal, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}]"
)

func withPending(t *testing.T, inv *inventory.Inventory, manifests ...string) *inventory.Inventory {
	t.Helper()
	pods, err := manifestsOf(strings.Join(manifests, ""), "default")
	if err != nil {
		t.Fatal(err)
	}
	for i, pod := range pods.Pods {
		pod.CreationTimestamp = metav1.NewTime(inv.Now.Add(time.Duration(i-len(pods.Pods)) * time.Second))
	}
	inv.Pods = append(inv.Pods, pods.Pods...)
	return inv
}

func sized(name, cpu, spec string) string {
	return object("v1", "Pod", name, "spec: "+podSpec(cpu, spec))
}

func TestPendingPodsArePlacedByPriorityThenAge(t *testing.T) {
	inv := withPending(t, running(t, workers("a")), sized("old", "2", ""), sized("middle", "2", ""), sized("urgent", "2", "priority: 5"),
		sized("gated", "0", "schedulingGates: [{name: example.com/approval}]"))
	p := play(t, inv, "").has(harm.Scheduled, "urgent@0 old@0").badNews(true).says("CPU free").says("example.com/approval")
	if len(p.Pending) != 2 || p.Stats.Placed != 2 || p.Stats.PlaceSeconds <= 0 {
		t.Errorf("pending %v, stats %+v", p.Pending, p.Stats)
	}
}

func TestAPodIsTriedAgainOnceItsPartnerIsPlaced(t *testing.T) {
	near := "affinity: {podAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: cache}}}]}}"
	play(t, withPending(t, running(t, workers("a")), pod("web", near), pod("cache", "")), "").has(harm.Scheduled, "cache@0 web@0").badNews(false)
}

func TestPreemptionWaitsForItsVictimAndKeepsTheRoom(t *testing.T) {
	inv := running(t, workers("a"), priorityClass("high", 9), owner("Deployment", "low", "replicas: 2", "2", ""))
	play(t, inv, "apply -f 0", sized("urgent", "2", "priorityClassName: high")).
		has(harm.Preempted, "low@0").has(harm.Scheduled, "urgent@30").fares("low:2/1/1 urgent:0/0/1").badNews(true)
}

func TestRollouts(t *testing.T) {
	const restart = "rollout restart "
	for name, test := range map[string]struct{ workload, steps, fares, deleted string }{
		"rolling":   {deployment("w", 4, ""), restart + "deploy/w", "w:4/3/4", "w@0 w@10 w@10 w@20"},
		"surge":     {deployment("w", 2, ""), restart + "deploy w", "w:2/2/2", "w@10 w@20"},
		"min ready": {owner("Deployment", "w", "replicas: 2, minReadySeconds: 5", "0", ""), restart + "deploy", "w:2/2/2", "w@15 w@30"},
		"recreate":  {owner("Deployment", "w", "replicas: 2, strategy: {type: Recreate}", "0", ""), restart + "deploy/w", "w:2/0/2", "w@0 w@0"},
		"stateful":  {owner("StatefulSet", "w", "replicas: 3", "0", ""), restart + "sts/w", "w:3/2/3", "w-2@0 w-1@40 w-0@80"},
		"partition": {owner("StatefulSet", "w", "replicas: 3, updateStrategy: {rollingUpdate: {partition: 2}}", "0", ""), restart + "sts/w", "w:3/2/3", "w-2@0"},
		"on delete": {owner("StatefulSet", "w", "replicas: 3, updateStrategy: {type: OnDelete}", "0", ""), restart + "sts/w", "", ""},
		"daemons":   {owner("DaemonSet", "w", "", "0", ""), restart + "ds/w", "w:2/1/2", "w@0 w@40"},
		"surging daemons": {
			owner("DaemonSet", "w", "updateStrategy: {rollingUpdate: {maxSurge: 1, maxUnavailable: 0}}", "0", ""), restart + "ds/w", "w:2/2/2", "w@10 w@20",
		},
		"scale down":          {deployment("w", 4, ""), "scale deploy/w --replicas 1", "w:4/1/1", "w@0 w@0 w@0"},
		"ordered scale down":  {owner("StatefulSet", "w", "replicas: 3", "0", ""), "scale sts/w --replicas 1", "w:3/1/1", "w-2@0 w-1@30"},
		"parallel scale down": {owner("StatefulSet", "w", "replicas: 3, podManagementPolicy: Parallel", "0", ""), "scale sts/w --replicas 1", "w:3/1/1", "w-2@0 w-1@0"},
		"delete":              {deployment("w", 2, ""), "delete deploy w", "w:2/0/0", "w@0 w@0"},
	} {
		t.Run(name, func(t *testing.T) {
			play(t, running(t, workers("a", "b"), test.workload), test.steps).fares(test.fares).has(harm.Deleted, test.deleted).finds("").badNews(name == "recreate")
		})
	}
}

func TestApplyIsAnUpdate(t *testing.T) {
	inv := running(t, workers("a", "b"), deployment("web", 3, ""))
	play(t, inv, "apply -f 0", deployment("web", 3, "")).has(harm.Created, "").fares("")
	play(t, inv, "apply -f 0", owner("Deployment", "web", "", "200m", "")).fares("web:3/3/3").has(harm.Deleted, "web@10 web@20 web@30")
	play(t, inv, "apply -f 0; wait 1m; apply -f 1", deployment("web", 3, on("nowhere")), deployment("web", 3, "")).has(harm.Deleted, "web@60").badNews(false)
	play(t, inv, "delete deploy web --cascade=orphan; apply -f 0", deployment("web", 3, "")).has(harm.Created, "").has(harm.Deleted, "")
}

func TestStuckRollout(t *testing.T) {
	inv := running(t, workers("a", "b"), deployment("web", 2, onePerNode("web")))
	play(t, inv, "rollout restart deploy/web").finds("StuckRollout:web").says("anti-affinity").says("maxUnavailable").badNews(true)
	p := play(t, inv, "rollout restart deploy/web; rollout status deploy/web; cordon n1").finds("BlockedStep:web StuckRollout:web").has(harm.Cordoned, "")
	if p.Steps[1].Status != steps.Blocked || p.Steps[2].Status != steps.NotReached {
		t.Errorf("steps: %+v", p.Steps)
	}
}

func TestQuotaStopsPodsFromBeingCreated(t *testing.T) {
	inv := running(t, workers("a", "b"), object("v1", "ResourceQuota", "q", `spec: {hard: {pods: "2"}}`), deployment("web", 2, prefers("n1")))
	play(t, inv, "scale deploy/web --replicas 3").finds("NotReplaced:web").says("exceeded quota: q").has(harm.Created, "")
	play(t, inv, "rollout restart deploy/web").finds("StuckRollout:web").says("exceeded quota: q")
	play(t, inv, "drain n1").has(harm.Created, "web@30 web@30").fares("web:2/0/2").finds("")
	play(t, inv, "fail node n1").has(harm.Created, "web@410 web@410")
}

func TestStatefulSetWithAZonalVolume(t *testing.T) {
	inv := running(t, workers("a", "b"), zonalClass, owner("StatefulSet", "db", withDisk, "1", prefers("n1")))
	play(t, inv, "drain n1").fares("db:1/0/0").says("volume of claim data-db-0").says("Add a node like it first")
	play(t, inv, "add nodes --like n2 --zone a; drain n1").fares("db:1/0/1").has(harm.Ready, "db-0@40")
	play(t, inv, "add nodes --like n1; fail node n1").fares("db:1/0/0").finds("NotReplaced:db").says("stays Terminating").has(harm.Created, "")
	play(t, inv, "add nodes --like n1; fail node n1; wait 2m; taint node n1 node.kubernetes.io/out-of-service=nodeshutdown:NoExecute").has(harm.Ready, "db-0@140")
	play(t, inv, "add nodes --like n1; fail node n1; wait 2m; delete node n1").has(harm.WaitsForDisk, "db-0@170").has(harm.Ready, "db-0@540")
	play(t, inv, "scale sts/db --replicas 3").has(harm.Ready, "db-1@10 db-2@20")
}

func TestLocalDataIsLost(t *testing.T) {
	volume := object("v1", "PersistentVolume", "ssd", `spec: {storageClassName: zonal, capacity: {storage: 1Gi}, accessModes: [ReadWriteOnce], local: {path: /ssd},
  nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: kubernetes.io/hostname, operator: In, values: [n1]}]}]}}}`)
	inv := running(t, workers("a", "a"), zonalClass, volume, owner("StatefulSet", "db", withDisk, "1", prefers("n1")),
		deployment("cache", 2, "volumes: [{name: tmp, emptyDir: {}}], "+prefers("n2")), budget("cache", "maxUnavailable: 1"))
	play(t, inv, "replace node n1").finds("DataLost:data-db-0").fares("db:1/0/0")
	play(t, inv, "drain n2 --delete-emptydir-data").finds("DataLost:cache").badNews(false)
	play(t, inv, "rollout restart deploy/cache").finds("")
}

func TestJobs(t *testing.T) {
	job := func(more string) *inventory.Inventory {
		return running(t, workers("a", "b"), owner("Job", "j", more, "0", prefers("n1")))
	}
	play(t, job("backoffLimit: 0"), "drain n1").finds("JobFailed:j").has(harm.Created, "").badNews(true)
	play(t, job("backoffLimit: 1"), "drain n1").finds("JobInterrupted:j").has(harm.Created, "j@10").says("used 1 of").badNews(false)
	play(t, job("backoffLimit: 1"), "drain n1; uncordon n1; drain n2").finds("JobFailed:j")
	play(t, job("backoffLimit: 0, podFailurePolicy: {rules: [{action: Ignore, onPodConditions: [{type: DisruptionTarget}]}]}"), "drain n1").
		says("used 0 of").has(harm.Created, "j@40")

	inv := running(t, workers("a"))
	options := defaults
	options.JobDuration = time.Minute
	for _, mode := range []string{"NonIndexed", "Indexed"} {
		playWith(t, inv, options, "apply -f 0", owner("Job", "j", "completions: 5, parallelism: 2, completionMode: "+mode, "0", "")).
			has(harm.Completed, "j@70 j@70 j@140 j@140 j@210").badNews(false)
	}
}

func TestBarePodsAreLostAndStaticPodsStay(t *testing.T) {
	inv := running(t, workers("a", "b"), pod("bare", prefers("n1")), pod("static", on("n1")))
	inv.Pods[1].Annotations = map[string]string{corev1.MirrorPodAnnotationKey: "x"}
	play(t, inv, "taint node n1 heat:NoExecute").has(harm.Evicted, "bare@0").finds("PodLost:bare").badNews(true)
	play(t, inv, "drain n1 --force").has(harm.Evicted, "bare@0").finds("PodLost:bare")
	play(t, inv, "delete pod bare static").has(harm.Deleted, "bare@0").badNews(false)
}

func TestOwnersThatAreNotInTheDump(t *testing.T) {
	dump := func() *inventory.Inventory {
		inv := running(t, workers("a", "b"), deployment("web", 2, prefers("n1")), budget("web", "maxUnavailable: 1"),
			owner("StatefulSet", "db", "", "0", prefers("n1")), owner("DaemonSet", "agent", "", "0", ""))
		inv.ReplicaSets, inv.StatefulSets, inv.DaemonSets = nil, nil, nil
		return inv
	}
	play(t, dump(), "scale deploy/web --replicas 3; wait; rollout restart deploy/web").fares("web:2/2/3").has(harm.Deleted, "web@20 web@30 web@40")

	inv := dump()
	inv.Deployments = nil
	play(t, inv, "drain n1 --ignore-daemonsets").has(harm.Ready, "web@10 web@20 db-0@40").fares("db:1/0/1 web:2/1/2").says("not in the dump")
	play(t, inv, "apply -f 0", deployment("web", 2, "")).says("not as an update")
	play(t, inv, "add nodes --like n2").fares("agent:2/2/3")
	play(t, inv, "taint node n2 heat:NoExecute; wait 1m; taint node n2 heat-").has(harm.Ready, "agent@70")

	inv = running(t, workers("a", "b"), pod("p", prefers("n1")))
	inv.Pods[0].OwnerReferences = []metav1.OwnerReference{{APIVersion: "example.com/v1", Kind: "Herd", Name: "sheep", Controller: new(true)}}
	play(t, inv, "drain n1").fares("sheep:1/0/1").says("A lost pod of Herd default/sheep")
}

func TestADumpIsAtRest(t *testing.T) {
	inv := running(t, workers("a", "b"), deployment("web", 2, ""), owner("StatefulSet", "db", "", "0", on("n2")), deployment("elsewhere", 1, on("n2")))
	// As if the dump had been redacted, and had lost a pod.
	inv.Deployments[1].Spec.Template.Annotations = map[string]string{"only": "here"}
	inv.StatefulSets[0].Spec.Template.Annotations = map[string]string{"only": "here"}
	inv.Pods = slices.DeleteFunc(inv.Pods, func(p *corev1.Pod) bool { return p.Labels["app"] == "elsewhere" })
	play(t, inv, "wait").has(harm.Created, "")
	play(t, inv, "drain n1; scale sts/db --replicas 2").has(harm.Created, "web@0 db-1@30").has(harm.Deleted, "")
}

func TestTerminatingPodsOfADumpGoUnlessTheyAreStuck(t *testing.T) {
	dump := func(due time.Duration) *inventory.Inventory {
		inv := running(t, workers("a"), sized("old", "3", ""))
		inv.Pods[0].DeletionTimestamp, inv.Pods[0].DeletionGracePeriodSeconds = &metav1.Time{Time: inv.Now.Add(due)}, new(int64(30))
		return withPending(t, inv, sized("new", "3", ""))
	}
	play(t, dump(20*time.Second), "").has(harm.Scheduled, "new@20")
	play(t, dump(-time.Hour), "drain n1 --force").finds("BlockedDrain:n1").says("stuck Terminating before")
}

func TestDeletingANamespaceEndsItsPodsForGood(t *testing.T) {
	inShop := strings.ReplaceAll(deployment("web", 2, "")+owner("StatefulSet", "db", "", "0", "")+pod("bare", ""), "metadata: {name: ", "metadata: {namespace: shop, name: ")
	inv := running(t, workers("a"), object("v1", "Namespace", "shop", ""), inShop)
	inv.StatefulSets = nil
	play(t, inv, "delete ns shop").has(harm.Created, "").fares("bare:1/0/0 db:1/0/0 web:2/0/0").badNews(false)
}

func TestVolumesThatWereNotSeenAreNamedAndNotJudged(t *testing.T) {
	inv := running(t, workers("a", "b"), zonalClass, owner("StatefulSet", "db", withDisk, "1", prefers("n1")))
	inv.PersistentVolumeClaims, inv.PersistentVolumes, inv.Unseen = nil, nil, []inventory.Gap{{Kind: "PersistentVolumeClaim"}, {Kind: "PersistentVolume"}}
	play(t, inv, "drain n1").fares("db:1/0/1").says("Not judged for default/statefulset/db: claim data-db-0: no PersistentVolumeClaim was read")
}

func TestEvictionLoops(t *testing.T) {
	for name, spec := range map[string]string{
		"tolerated for a while": bears("heat 60") + ", " + prefers("n1"),
		"tolerated for no time": bears("heat 0") + ", " + prefers("n1"),
		"named node":            "nodeName: n1",
	} {
		t.Run(name, func(t *testing.T) {
			inv := running(t, workers("a", "b"), deployment("web", 2, spec), pod("patient", on("n1")+", "+bears("heat 31000000")))
			p := play(t, inv, "taint node n1 heat:NoExecute").finds("EvictionLoop:web PodLost:patient").badNews(true)
			if len(p.Events) > 200 {
				t.Errorf("%d events", len(p.Events))
			}
			play(t, inv, "taint node n1 heat:NoExecute; wait 1h; taint node n1 heat-").finds("").fares("web:2/0/2")
		})
	}
	play(t, running(t, workers("a")), "apply -f 0", owner("Deployment", "big", "", "9", "nodeName: n1")).finds("EvictionLoop:big").says("OutOfcpu")
	play(t, running(t, workers("a", "b"), deployment("web", 1, bears("heat 60"))), "taint node n1 heat:NoExecute heat:NoSchedule").has(harm.Evicted, "web@60").finds("")
}

func TestBlockedDrains(t *testing.T) {
	nodes, web := workers("a", "b"), deployment("web", 2, prefers("n1"))
	play(t, running(t, nodes, web, budget("web", "minAvailable: 2")), "drain n1").finds("BlockedDrain:n1").has(harm.Evicted, "").
		says("needs all its 2 healthy pods").says("allows none even when").says("rollout restart deployment/web")
	play(t, running(t, nodes, web, budget("web", "minAvailable: 2")), "drain n1 --disable-eviction").finds("BudgetBroken:web")
	play(t, running(t, nodes, deployment("web", 2, on("n1")), budget("web", "minAvailable: 50%")), "drain n1").has(harm.Evicted, "web@0").says("would make up for it, but is Pending")
	play(t, running(t, nodes, web, budget("web", "minAvailable: 1"), strings.Replace(budget("web", "minAvailable: 0"), "name: web", "name: too", 1)), "drain n1").
		says("more than one PodDisruptionBudget (too and web)")
	byExpression := object("policy/v1", "PodDisruptionBudget", "all", "spec: {minAvailable: 2, selector: {matchExpressions: [{key: app, operator: Exists}]}}")
	play(t, running(t, nodes, web, byExpression), "drain n1").says("PodDisruptionBudget all needs all its 2 healthy pods")
	play(t, running(t, nodes, web), "fail node n1; drain n1").says("stays Terminating")
	play(t, running(t, nodes, web), "fail node n1; drain n1 --skip-wait-for-delete-timeout 10").finds("")
	play(t, running(t, nodes, web), "drain n1 --timeout 20s").says("gives up after 20s")
	play(t, running(t, nodes, web), "drain n1 --timeout 20s --grace-period 5").has(harm.Gone, "web@5 web@5").finds("")
}

func TestWhatBreaksTheNextDeploy(t *testing.T) {
	cron := object("batch/v1", "CronJob", "nightly", `spec: {schedule: "@daily", jobTemplate: {spec: {template: {spec: `+podSpec("0", "restartPolicy: Never, nodeSelector: {disk: ssd}")+"}}}}")
	inv := running(t, node("n1", "a", "disk: ssd, cloud.google.com/gke-nodepool: fast"), node("n2", "b", ""), cron,
		deployment("picky", 1, "nodeSelector: {disk: ssd}"), deployment("pair", 2, onePerNode("pair")), deployment("easy", 2, ""), owner("DaemonSet", "agent", "", "0", ""))
	all := "NotPlaceable:nightly NotPlaceable:pair NotPlaceable:picky"
	play(t, inv, "cordon n1").finds(all).has(harm.Evicted, "").badNews(true)
	play(t, inv, "taint node n1 team:NoSchedule").finds(all + " DaemonSetMisses:agent").says("managed pool (cloud.google.com/gke-nodepool=fast)")
	play(t, inv, "delete deploy pair; taint node n1 team:NoSchedule").says("add the toleration first")
	play(t, inv, "label node n1 disk-").finds("NotPlaceable:nightly NotPlaceable:picky")
	play(t, inv, "taint node n1 team:PreferNoSchedule").finds("").badNews(false)
	play(t, inv, "add nodes --like n2 --taint team=x:NoSchedule").finds("DaemonSetMisses:agent").says("n2-new-1")
}

func TestTroubleFromBeforeIsKeptApart(t *testing.T) {
	inv := running(t, workers("a", "b", "c"), deployment("stuck", 1, on("nowhere")), deployment("web", 2, ""))
	p := play(t, inv, "drain n1; delete pods -l app=stuck").badNews(false)
	if len(p.Pending) != 1 || !p.Pending[0].Anyway {
		t.Errorf("pending: %+v", p.Pending)
	}
	play(t, inv, "scale deploy/stuck --replicas 2").badNews(true)
}

func TestSaferWaysDoWhatTheySay(t *testing.T) {
	inv := running(t, workers("a", "b"), deployment("web", 3, prefers("n1")), budget("web", "maxUnavailable: 1"))
	p := play(t, inv, "taint node n1 heat=high:NoExecute").badNews(true)
	if len(p.Safer) != 2 {
		t.Fatalf("safer: %+v", p.Safer)
	}
	for _, way := range p.Safer {
		play(t, inv, strings.Join(way.Commands, "\n")).badNews(way.Verdict != harm.Harmless).badNews(false).tainted("heat=high:NoExecute", fmt.Sprint("n1@", map[bool]int{true: 50, false: 30}[strings.Contains(way.Summary, "drain")]))
	}
}

func TestNewNodesStartTheirDaemonsFirst(t *testing.T) {
	inv := running(t, workers("a"), owner("DaemonSet", "agent", "", "1", ""), owner("Deployment", "web", "replicas: 9", "1", ""))
	play(t, inv, "cordon n1; fail node n1 --condition disk-pressure; add nodes --like n1").fares("agent:0/0/1 web:4/4/7")
}

func TestReplacingAPool(t *testing.T) {
	inv := running(t, workers("a", "b"), owner("Deployment", "web", "replicas: 2", "3", ""), budget("web", "maxUnavailable: 1"))
	play(t, inv, "replace nodes --all").has(harm.NodeAdded, "n1-new-1@120 n2-new-1@270").has(harm.NodeRemoved, "n1@150 n2@300").fares("web:2/1/2").badNews(false)
	play(t, inv, "replace nodes --all --max-surge 0 --max-unavailable 1").has(harm.NodeRemoved, "n1@30 n2@190").has(harm.Ready, "web@160 web@320")
	play(t, inv, "replace nodes --all --max-surge 0 --max-unavailable 2").has(harm.NodeRemoved, "n1@30 n2@190").badNews(false)
}

func TestEachFailureIsRankedAndAgreesWithPlayingItAlone(t *testing.T) {
	inv := running(t, workers("a", "a", "b", "c"), deployment("tied", 1, on("n3")), deployment("single", 1, prefers("n2")), deployment("web", 4, ""))
	p := play(t, inv, "fail nodes --each node").badNews(true)
	var names []string
	for _, failure := range p.Failures.Ranked {
		names = append(names, failure.Name)
		if alone := play(t, inv, "fail node "+failure.Name); alone.BadNews != failure.BadNews || failure.BadNews && !strings.Contains(alone.Summary, failure.Summary) {
			t.Errorf("%s: %q in the sweep, but alone %q", failure.Name, failure.Summary, alone.Summary)
		}
	}
	p.equal("ranking", names, "n3 n2 n1 n4")
	play(t, inv, "fail nodes --each zone").says("2 of 3 zones are single points of failure. The worst is b")
	play(t, inv, "delete deploy tied single; fail nodes --each topology.kubernetes.io/zone").badNews(false)
}

func TestCapacity(t *testing.T) {
	quota := object("v1", "ResourceQuota", "q", `spec: {hard: {pods: "4"}}`)
	for _, test := range []struct{ kind, manifests, steps, want string }{
		{"Deployment", owner("Deployment", "w", "", "1", ""), "", "7 more replicas of default/deployment/w fit. What runs out first: cpu."},
		{"Deployment", owner("Deployment", "w", "", "1", ""), "add nodes --like n1", "11 more replicas"},
		{"Deployment", deployment("w", 1, onePerNode("w")), "", "1 more replica of default/deployment/w fits. What runs out first: places that pod anti-affinity"},
		{"Deployment", owner("Deployment", "w", "", "0", ""), "", "219 more replicas of default/deployment/w fit. What runs out first: the nodes' limit on pods."},
		{"Deployment", quota + deployment("w", 1, ""), "", "3 more replicas of default/deployment/w fit. What runs out first: the namespace's quota."},
		{"StatefulSet", zonalClass + owner("StatefulSet", "w", withDisk, "2", ""), "", "3 more replicas"},
	} {
		inv := running(t, workers("a", "b"), test.manifests)
		options := defaults
		options.Capacity = &kube.Key{Kind: kube.KindNamed(test.kind), Namespace: "default", Name: "w"}
		if got := playWith(t, inv, options, test.steps).Capacity.Summary; !strings.HasPrefix(got, test.want) {
			t.Errorf("got %q, want %q", got, test.want)
		}
	}
}
