package why

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/berth/berth/internal/advice/diagnose"
	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/internal/cluster/inventory"
	"github.com/berth/berth/internal/cluster/workload"
	"github.com/berth/berth/internal/testkit/manifest"
)

func askByName(t *testing.T, view *cluster.View, kind kube.Kind, name string) asked {
	t.Helper()
	result, err := Objects(t.Context(), view, []kube.Key{{Kind: kind, Namespace: "default", Name: name}}, labels.Everything(), Options{})
	if err != nil {
		t.Fatal(err)
	}
	return asked{result, t}
}

func quota(hard string) string {
	return manifest.Object(kube.ResourceQuota, "q", "spec: {hard: {"+hard+"}}")
}

func withStatus(document, status string) string {
	return strings.TrimSuffix(document, "}\n") + ", status: {" + status + "}}\n"
}

func TestANodeNameOfNoNodeIsNamed(t *testing.T) {
	askAboutDump(t, manifest.View(t, node("n1", "", ""), withStatus(manifest.Pod("app", "nodeName: gone"), "phase: Pending"))).
		says("NodeMissing", "there is no such node").neverSays("starting")
}

func TestARaisedQuotaHasRoomForAllThatItRefuses(t *testing.T) {
	c := manifest.Running(t, manifest.Nodes("aa"), quota("pods: 2"), deployment("api", 3, ""), deployment("web", 2, ""))
	askAbout(t, c).says(`\"pods\":\"5\"`, "includes room for default/web").neverSays("not enough")
}

func TestQuotasOfOneNameAreTwoTroubles(t *testing.T) {
	documents := quota("pods: 1") + deployment("api", 2, "")
	elsewhere := strings.ReplaceAll(documents, "metadata: {name", "metadata: {namespace: other, name")
	a := askAbout(t, manifest.Running(t, manifest.Nodes("aa"), manifest.Object(kube.Namespace, "other", ""), documents, elsewhere))
	if len(a.Troubles) != 2 || a.Troubles[0].Likeness() == a.Troubles[1].Likeness() {
		t.Errorf("want two that are not alike: %s", kube.JSON(a.Troubles))
	}
}

func TestAClaimTemplateIsCorrectedAndNotItsClaim(t *testing.T) {
	class := manifest.Object(kube.StorageClass, "standard", "provisioner: disk.example.com")
	claims := "volumeClaimTemplates: [{metadata: {name: data}, spec: {storageClassName: standrad, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}]"
	askAbout(t, manifest.Running(t, manifest.Nodes("a"), class, manifest.Workload(kube.StatefulSet, "db", claims, ""))).
		says("volumeClaimTemplates to standard", "--cascade=orphan").neverSays("delete pvc")
}

func TestAFixSaysIfTheRolloutStillDoesNotFinish(t *testing.T) {
	c := manifest.Running(t, node("n1", "", "taints: [{key: a, effect: NoSchedule}]")+node("n2", "", ""), requesting("cpu: 2", deployment("app", 3, "")))
	c.Play("set image deploy/app main=app:2; rollout pause deploy/app")
	askAbout(t, c).says("its rollout does not finish, as it is paused")
}

func TestAPausedDeploymentWithoutPodsIsResumed(t *testing.T) {
	askAbout(t, manifest.Running(t, manifest.Nodes("a"), manifest.Workload(kube.Deployment, "app", "paused: true", ""))).says("rollout resume deployment/app")
}

func TestARefusedReplicaSetOrJobIsATrouble(t *testing.T) {
	const refusal = `\"app-1\" is forbidden: exceeded quota: q`
	stuck := withStatus(deployment("app", 0, ""), `conditions: [{type: Progressing, status: "False", reason: ReplicaSetCreateError, message: "replicasets.apps `+refusal+`"}]`)
	askAboutDump(t, manifest.View(t, manifest.Nodes("a"), stuck)).says("refuses the ReplicaSet for its rollout: exceeded quota: q")

	cronJob := manifest.Object(kube.CronJob, "app", "spec: {schedule: '0 3 * * *', jobTemplate: {spec: {template: {spec: {containers: [{name: main, image: app}]}}}}}")
	event := manifest.Object(kube.Event, "e", `type: Warning, reason: FailedCreate, involvedObject: {apiVersion: batch/v1, kind: CronJob, namespace: default, name: app}, message: "jobs.batch `+refusal+`"`)
	askAboutDump(t, manifest.View(t, manifest.Nodes("a"), cronJob, event)).says("refuses its Job: exceeded quota: q")
}

func TestADaemonSetWithoutPodsIsATroubleOnlyByASlip(t *testing.T) {
	selecting := func(selector string) asked {
		return askAbout(t, manifest.Running(t, node("n1", "pool: general", ""), manifest.Workload(kube.DaemonSet, "agent", "", "nodeSelector: {"+selector+"}")))
	}
	selecting("pool: genral").says("pool=general")
	if idle := selecting("accelerator: gpu"); len(idle.Troubles) > 0 {
		t.Errorf("it is meant for other nodes: %s", kube.JSON(idle.Troubles))
	}
}

func TestADaemonThatCannotSurgeStopsFirst(t *testing.T) {
	agent := manifest.Workload(kube.DaemonSet, "agent", "updateStrategy: {rollingUpdate: {maxSurge: 1, maxUnavailable: 0}}", "")
	c := manifest.Running(t, manifest.Nodes("a"), requesting("cpu: 3", agent))
	c.Play("set image ds/agent main=app:2")
	if fixes := askAbout(t, c).fixes(); len(fixes) == 0 || fixes[0].Code != "MakeRolloutRoom" || !fixes[0].Recovers {
		t.Errorf("want maxSurge 0 first: %s", kube.JSON(fixes))
	}
}

func TestAnUndoGoesToTheRevisionThatServes(t *testing.T) {
	c := manifest.Running(t, manifest.Nodes("a"), deployment("app", 1, ""))
	c.Play("set resources deploy/app --requests=cpu=40; wait; set resources deploy/app --requests=cpu=50")
	c.Wait(time.Minute)
	askAboutDump(t, c.Dump()).says("revision 1, which still serves", "--to-revision=1")
}

func TestAStatefulSetsNameMayBeTaken(t *testing.T) {
	c := manifest.Running(t, manifest.Nodes("a"), strings.Replace(manifest.Pod("db-0", ""), "app: db", "app: other", 1), manifest.Workload(kube.StatefulSet, "db", "", ""))
	askAbout(t, c).says("the name db-0 is taken by a pod that is not its own")
}

func TestADefaultLimitBelowTheRequestIsTracedToItsLimitRange(t *testing.T) {
	limits := manifest.Object(kube.LimitRange, "defaults", "spec: {limits: [{type: Container, default: {cpu: 500m}}]}")
	askAbout(t, manifest.Running(t, manifest.Nodes("a"), limits, deployment("app", 1, ""))).says("The LimitRange defaults gives a limit")
}

func TestAFailedJobIsNotSaidToHaveCompleted(t *testing.T) {
	job := withStatus(manifest.Workload(kube.Job, "once", "", ""), `conditions: [{type: Failed, status: "True", reason: DeadlineExceeded}]`)
	askByName(t, manifest.View(t, manifest.Nodes("a"), job), kube.Job, "once").says("the Job has failed (DeadlineExceeded)")
}

func TestABudgetOverBarePodsSaysWhyItAllowsNothing(t *testing.T) {
	c := manifest.Running(t, manifest.Nodes("a"), manifest.Pod("app-1", "")+manifest.Pod("app-2", ""), manifest.Budget("app", "maxUnavailable: 1"))
	askByName(t, c.Dump(), kube.PodDisruptionBudget, "app").says("no controller says how many").neverSays("has just allowed")
}

func TestANodeIsAddedWhereTheVolumeIs(t *testing.T) {
	volume := manifest.Object(kube.PersistentVolume, "disk", "spec: {csi: {driver: d, volumeHandle: h}, claimRef: {namespace: default, name: data}, nodeAffinity: {required: {nodeSelectorTerms: "+
		"[{matchExpressions: [{key: topology.kubernetes.io/zone, operator: In, values: [b]}]}]}}}")
	claim := "---\n{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data, annotations: {pv.kubernetes.io/bind-completed: 'yes'}}, spec: {volumeName: disk}}\n"
	nodes := node("n1", "pool: db, topology.kubernetes.io/zone: a", "") + node("n2", "pool: web, topology.kubernetes.io/zone: b", "")
	db := manifest.Pod("db", "nodeSelector: {pool: db}, volumes: [{name: d, persistentVolumeClaim: {claimName: data}}]")
	if fixes := askAboutDump(t, manifest.View(t, nodes, volume, claim, db)).fixes(); len(fixes) == 0 || fixes[0].Code != "AddNode" {
		t.Errorf("want a node of its pool in zone b first: %s", kube.JSON(fixes))
	}
}

func TestThePodsOfAnOperatorsDeploymentAreNotItsOwnReplicas(t *testing.T) {
	owned := strings.NewReplacer("metadata: {name", "metadata: {ownerReferences: [{apiVersion: example.com/v1, kind: Db, name: pg, uid: u, controller: true}], name")
	a := askAbout(t, manifest.Running(t, manifest.Nodes("a"), owned.Replace(deployment("pooler", 2, "")+manifest.Pod("pg-1", "nodeSelector: {no: node}"))))
	if len(a.Troubles) != 1 || a.Troubles[0].Severity != Down || a.Troubles[0].Wanted != 1 {
		t.Errorf("want the database down, with 0 of 1: %s", kube.JSON(a.Troubles))
	}
}

func TestAShortageIsOneTroubleOnlyOnTheSameNodes(t *testing.T) {
	on := func(name, pool string) string {
		return requesting("cpu: 99", deployment(name, 1, "nodeSelector: {pool: "+pool+"}"))
	}
	pools := node("n1", "pool: a", "") + node("n2", "pool: a", "") + node("n3", "pool: b", "") + node("n4", "pool: b", "")
	a := askAbout(t, manifest.Running(t, pools, on("a1", "a"), on("a2", "a"), on("b1", "b")))
	if len(a.Troubles) != 3 || a.Troubles[0].Likeness() != a.Troubles[1].Likeness() || a.Troubles[0].Likeness() == a.Troubles[2].Likeness() {
		t.Errorf("want a1 like a2, and unlike b1: %s", kube.JSON(a.Troubles))
	}
}

func askAboutManifest(t *testing.T, c *manifest.Cluster, document string) asked {
	t.Helper()
	c.Wait(time.Hour)
	result, err := Manifests(t.Context(), c.Dump(), manifest.Read(t, document), Options{})
	if err != nil {
		t.Fatal(err)
	}
	return asked{result, t}
}

func TestAManifestsReplicasPreemptOneAfterAnother(t *testing.T) {
	class := manifest.Object(kube.PriorityClass, "high", "value: 1000")
	c := manifest.Running(t, manifest.Nodes("aa"), class, requesting("cpu: 3", deployment("low", 2, "")))
	askAboutManifest(t, c, requesting("cpu: 3", deployment("app", 3, "priorityClassName: high"))).
		says("has room for 2 of its 3 replicas", "it preempts default/low-", "Preemption cannot help")
}

func TestAManifestsReplicasCountAgainstTheQuota(t *testing.T) {
	c := manifest.Running(t, manifest.Nodes("aa"), quota("pods: 2"), deployment("app", 2, ""))
	askAboutManifest(t, c, deployment("app", 2, "")).neverSays("quota")
	if a := askAboutManifest(t, c, deployment("app", 3, "")).says("exceeded quota: q, requested: pods=3"); !a.BadNews() {
		t.Error("want bad news")
	}
}

func TestAnUndoThatNeverFinishesIsNoFix(t *testing.T) {
	c := manifest.Running(t, manifest.Nodes("a"), deployment("app", 2, ""), quota("pods: 3"))
	c.Play(`set image deploy/app main=app:2; patch quota q -p '{"spec":{"hard":{"pods":"2"}}}'`)
	c.Wait(5 * time.Minute)
	askAboutDump(t, c.Dump()).says("raise the ResourceQuota").neverSays("rollout undo")
}

func TestARevisionThatIsTakenUpAgainHasNoAge(t *testing.T) {
	c := manifest.Running(t, manifest.Nodes("a"), requesting("cpu: 40", deployment("app", 1, "")))
	c.Wait(time.Minute)
	c.Play("set resources deploy/app --requests=cpu=50; wait 1m; rollout undo deploy/app")
	askAbout(t, c).says("Its last rollout changed resources")
}

func TestALostMajorityIsDown(t *testing.T) {
	c := manifest.Running(t, manifest.Nodes("a"), requesting("cpu: 3", manifest.Workload(kube.StatefulSet, "db", "replicas: 3", "")))
	askAbout(t, c).says(`"severity":"Down"`, `"ready":1,"wanted":3,"needs":2`)
}

func TestADeadNodeIsLeftOutOfADaemonSetsCountOnce(t *testing.T) {
	c := manifest.Running(t, manifest.Nodes("aaa"), requesting("cpu: 4", manifest.Pod("big", "nodeName: n1")), requesting("cpu: 1", manifest.Workload(kube.DaemonSet, "agent", "", "")))
	c.Play("fail node n3")
	askAbout(t, c).says(`"ready":1,"wanted":2`)
}

func TestAPodThatLacksItsPartnerFollowsFromThePartnersTrouble(t *testing.T) {
	near := "affinity: {podAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: topology.kubernetes.io/zone, labelSelector: {matchLabels: {app: api}}}]}}"
	c := manifest.Running(t, manifest.Nodes("a"), deployment("cache", 1, near), deployment("api", 1, "priorityClassName: missing"))
	askAbout(t, c).says("deployment/api has made none", `"causedBy":"default/deployment/api"`)
}

func TestAClaimThatItsVolumeNamesOnlyHasToWait(t *testing.T) {
	const size = "accessModes: [ReadWriteOnce], storageClassName: ''"
	dump := func(made string) *cluster.View {
		inv := manifest.Read(t, manifest.Nodes("a"), manifest.Pod("p", "volumes: [{name: d, persistentVolumeClaim: {claimName: data}}]"),
			manifest.Object(kube.PersistentVolumeClaim, "data", "spec: {volumeName: disk, resources: {requests: {storage: 1Gi}}, "+size+"}, status: {phase: Pending}"),
			manifest.Object(kube.PersistentVolume, "disk", "spec: {claimRef: {namespace: default, name: data}, capacity: {storage: 1Gi}, hostPath: {path: /d}, "+size+"}"))
		age, _ := time.ParseDuration(made)
		inv.Now = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
		inv.PersistentVolumeClaims[0].CreationTimestamp.Time = inv.Now.Add(-age)
		return cluster.New(inv, cluster.Settings{})
	}
	askAboutDump(t, dump("5s")).says("passes by itself")
	askAboutDump(t, dump("1h")).neverSays("passes by itself")
}

func TestASpreadSaysThatTheWholeDomainRefuses(t *testing.T) {
	spread := "topologySpreadConstraints: [{maxSkew: 1, topologyKey: topology.kubernetes.io/zone, whenUnsatisfiable: DoNotSchedule, labelSelector: {matchLabels: {app: app}}}]"
	c := manifest.Running(t, manifest.Nodes("abb"), requesting("cpu: 4", manifest.Pod("big", "nodeName: n2")), deployment("app", 0, spread))
	c.Play("cordon n3; set resources deploy/app --requests=cpu=1; scale deploy/app --replicas=2")
	askAbout(t, c).says("and no other node there takes it either")
}

func TestAWorkloadThatWaitsForItsOldPodsIsTold(t *testing.T) {
	c := manifest.Running(t, manifest.Nodes("a"), manifest.Workload(kube.Deployment, "app", "replicas: 2, strategy: {type: Recreate}", ""))
	c.Wait(time.Minute)
	inv := manifest.DumpOf(c.Cluster)
	inv.Deployments[0].Spec.Template.Spec.Containers[0].Image, inv.ReplicaSets[0].Spec.Replicas = "app:2", new(int32(0))
	inv.Deployments[0].Status = appsv1.DeploymentStatus{}
	for _, pod := range inv.Pods {
		pod.DeletionTimestamp = &metav1.Time{Time: inv.Now.Add(30 * time.Second)}
	}
	if a := askAboutDump(t, cluster.New(inv, cluster.Settings{})).says(`"severity":"Waiting"`, "once 2 old ones have stopped"); a.BadNews() {
		t.Error("nothing is wrong yet")
	}

	inv.Now = inv.Now.Add(time.Hour)
	for _, pod := range inv.Pods {
		pod.Finalizers = []string{"example.com/hold"}
	}
	names := []string{inv.Pods[0].Name, inv.Pods[1].Name}
	slices.Sort(names)
	askAboutDump(t, cluster.New(inv, cluster.Settings{})).says("patch pod " + strings.Join(names, " ")).neverSays("have stopped")
}

func TestNodesThatHaveOnlyTheTaintOfALabelAreMeant(t *testing.T) {
	const blue = "taints: [{key: team, value: blue, effect: NoSchedule}]"
	c := manifest.Running(t, node("n1", "eks.amazonaws.com/nodegroup: a", ""), node("n2", "eks.amazonaws.com/nodegroup: b", blue), node("n3", "eks.amazonaws.com/nodegroup: b", blue),
		deployment("app", 1, "nodeSelector: {team: blue}, tolerations: [{key: team, operator: Exists}]"))
	if fixes := askAbout(t, c).says("n2 and n3 have it only as a taint").fixes(); len(fixes) == 0 || !slices.Equal(fixes[0].Commands, []string{"kubectl label nodes n2 n3 team=blue"}) {
		t.Errorf("want both labelled first: %s", kube.JSON(fixes))
	}
}

func TestADeadZoneIsOneTrouble(t *testing.T) {
	c := manifest.Running(t, manifest.Nodes("aabbb"), deployment("one", 1, "nodeSelector: {name: n1}"), deployment("two", 1, "nodeSelector: {name: n2}"))
	c.Play("fail nodes n1 n2")
	inv := manifest.DumpOf(c.Cluster)
	inv.Pods = slices.DeleteFunc(inv.Pods, kube.Unplaced)
	askAboutDump(t, cluster.New(inv, cluster.Settings{})).says("nor does any other of the 2 in a", `"causedBy":"default/deployment/one"`)
}

func TestANewNodeMayGoToARival(t *testing.T) {
	large := func(name string) string { return requesting("cpu: 3", deployment(name, 1, "")) }
	const warning = "may get there first"
	askAbout(t, manifest.Running(t, manifest.Nodes("a"), large("a"), large("b"))).neverSays(warning)
	askAbout(t, manifest.Running(t, manifest.Nodes("a"), large("a"), large("b"), large("c"))).says(warning)
}

func TestAShortageDoesNotHideWhatMoreRoomWouldNotCure(t *testing.T) {
	spread := "topologySpreadConstraints: [{maxSkew: 1, topologyKey: topology.kubernetes.io/zone, whenUnsatisfiable: DoNotSchedule, labelSelector: {matchLabels: {app: app}}}]"
	c := manifest.Running(t, manifest.Nodes("abb"), requesting("cpu: 3", manifest.Pod("big", "nodeName: n3")), requesting("cpu: 3", deployment("app", 0, spread)))
	c.Play("taint node n1 node.kubernetes.io/out-of-service:NoExecute; scale deploy/app --replicas=2")
	if troubles := askAbout(t, c).Troubles; len(troubles) != 1 || !strings.Contains(troubles[0].Message, "spread") {
		t.Errorf("the spread is not named: %s", kube.JSON(troubles))
	}
}

func TestADeadZoneHidesNoFix(t *testing.T) {
	c := manifest.Running(t, manifest.Nodes("aabbb"), deployment("bound", 1, "nodeSelector: {name: n1}"),
		manifest.Workload(kube.StatefulSet, "db", "", "affinity: {nodeAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [{weight: 100, preference: {matchExpressions: [{key: name, operator: In, values: [n2]}]}}]}}"))
	c.Play("fail nodes n1 n2")
	inv := manifest.DumpOf(c.Cluster)
	inv.Pods = slices.DeleteFunc(inv.Pods, kube.Unplaced)
	askAboutDump(t, cluster.New(inv, cluster.Settings{})).says("take it out of service").neverSays(`"causedBy":"default/deployment/bound"`)
}

func TestADeploymentMayLagItsNewReplicaSet(t *testing.T) {
	c := manifest.Running(t, manifest.Nodes("a"), requesting("cpu: 3", deployment("app", 1, "")))
	c.Play("set image deploy/app main=app:2")
	inv := manifest.DumpOf(c.Cluster)
	metav1.SetMetaDataAnnotation(&inv.Deployments[0].ObjectMeta, workload.RevisionAnnotation, "1")
	askAboutDump(t, cluster.New(inv, cluster.Settings{})).says("RolloutDeadlock")
}

func TestNoRuleIsLoosenedForADeadZoneWhileTheWorkloadServes(t *testing.T) {
	c := manifest.Running(t, node("n1", "topology.kubernetes.io/zone: a", "")+node("n2", "topology.kubernetes.io/zone: a", "")+node("n3", "topology.kubernetes.io/zone: b", "")+node("n4", "topology.kubernetes.io/zone: b", ""),
		deployment("app", 2, apartBy("topology.kubernetes.io/zone")), requesting("cpu: 50", deployment("huge", 1, "")))
	c.Play("fail nodes n1 n2")
	for _, trouble := range askAbout(t, c).Troubles {
		ofZone := trouble.Key.Name == "app"
		if strings.Contains(trouble.Message, "All of a is down") != ofZone || strings.HasPrefix(trouble.Fix, "wait for a to come back") != ofZone || trouble.CausedBy != "" {
			t.Error(kube.JSON(trouble))
		}
	}
}

func TestALabelThatSomeNodesHaveLostIsNamed(t *testing.T) {
	const blue = "taints: [{key: team, value: blue, effect: NoSchedule}]"
	c := manifest.Running(t, node("n1", "team: blue", blue), node("n2", "", blue),
		requesting("cpu: 3", deployment("app", 2, "nodeSelector: {team: blue}, tolerations: [{key: team, operator: Exists}]")))
	askAbout(t, c).says("n2 has team=blue only as a taint", `"fix":"label n2 with team=blue"`)
}

func TestAStaleQuotaIsNotRaised(t *testing.T) {
	c := manifest.Running(t, manifest.Nodes("a"), quota("pods: 2"), deployment("app", 1, ""))
	inv := manifest.DumpOf(c.Cluster)
	inv.Deployments[0].Spec.Replicas, inv.ReplicaSets[0].Spec.Replicas = new(int32(2)), new(int32(2))
	inv.ResourceQuotas[0].Status.Used["pods"] = inv.ResourceQuotas[0].Spec.Hard["pods"]
	askAboutDump(t, cluster.New(inv, cluster.Settings{})).neverSays("stale") // a dump may lack a pod
	inv.ServerVersion = "v1.34.3"
	askAboutDump(t, cluster.New(inv, cluster.Settings{})).says("That count is stale", `"severity":"Waiting"`).neverSays("raise the")
}

func TestManifestsAreJudgedBesideEachOther(t *testing.T) {
	const nearDB = "affinity: {podAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: topology.kubernetes.io/zone, labelSelector: {matchLabels: {app: db}}}]}}"
	big := func(name string, replicas int, spec string) string {
		return requesting("cpu: 3", deployment(name, replicas, spec))
	}
	recreated := func(hostname string) string {
		return requesting("cpu: 3", manifest.Workload(kube.Deployment, "db", "replicas: 2, strategy: {type: Recreate}", "hostname: "+hostname))
	}
	job := manifest.Workload(kube.Job, "job", "", "")
	for name, test := range map[string]struct {
		running, manifests, says string
		fits                     bool
	}{
		"a partner":                     {"", deployment("app", 1, nearDB) + deployment("db", 1, ""), "has room for its 1 replica", true},
		"a partner without room":        {"", deployment("app", 1, nearDB) + requesting("cpu: 30", deployment("db", 1, "")), "needs a pod with app=db", false},
		"a rival":                       {"", big("db", 2, "") + big("app", 2, ""), "which is a race. Alone, it would fit", false},
		"a rival that outranks it":      {"", big("db", 2, "priorityClassName: system-node-critical") + big("app", 2, ""), "are applied. Alone, it would fit", false},
		"a rival for a bare pod":        {"", big("db", 2, "priorityClassName: system-node-critical") + requesting("cpu: 3", manifest.Pod("app", "")), "Alone, it would fit", false},
		"a DaemonSet":                   {"", requesting("cpu: 2", manifest.Workload(kube.DaemonSet, "agent", "", "")) + big("app", 1, ""), "has room for 0 of its 1 replica", false},
		"one that gives room up":        {big("db", 2, ""), big("app", 1, "") + big("db", 1, ""), "which change the answer", true},
		"a shared quota":                {quota("pods: 3"), deployment("db", 2, "") + deployment("app", 2, ""), "does not fit its quota", false},
		"bare pods over a quota":        {quota("pods: 1"), manifest.Pod("a", "") + manifest.Pod("b", ""), `"pod/b","source":"stdin:4","wanted":0,"placed":0,"code":"PodsRefused"`, false},
		"a rollout that loses its room": {recreated("old"), big("app", 1, "") + recreated("new"), "it is left with pods that do not run", false},
		"a Job as a rival":              {"", requesting("cpu: 3", manifest.Workload(kube.Job, "job", "", "")) + big("app", 2, ""), `"deployment/app","source":"stdin:4","wanted":2,"placed":1`, false},
		"a pod that cannot shrink":      {requesting("cpu: 3", manifest.Pod("old", "")), manifest.Pod("old", "") + big("app", 2, ""), "That is for a new pod", false},
		"two that would take one node":  {"", big("a", 1, "") + big("b", 1, ""), "has room for its 1 replica, on n2", true},
		"a Job that exists":             {job, job + deployment("app", 1, ""), "That is for a new run", true},
	} {
		t.Run(name, func(t *testing.T) {
			a := askAboutManifest(t, manifest.Running(t, manifest.Nodes("aa")+test.running), test.manifests).says(test.says)
			if a.BadNews() == test.fits {
				t.Errorf("want all to fit: %t, got %s", test.fits, kube.JSON(a.Result))
			}
		})
	}
}

func TestANamespaceThatIsBeingDeletedIsTheCause(t *testing.T) {
	c := manifest.Running(t, manifest.Nodes("a"), manifest.Object(kube.Namespace, "default", ""), deployment("app", 1, ""))
	c.Play("fail nodes n1")
	c.Delete(kube.Key{Kind: kube.Namespace, Name: "default"}, nil)
	c.Wait(time.Hour)
	askAbout(t, c).says("its namespace is being deleted", "It then has no pod").neverSays("then ready")
	askAboutManifest(t, c, manifest.Object(kube.Namespace, "default", "")+deployment("app", 1, "")).says("because it is being terminated").neverSays("has room")
}

func TestAStatefulSetGoesBackPastSeveralFailedRollouts(t *testing.T) {
	c := manifest.Running(t, manifest.Nodes("a"), manifest.Workload(kube.StatefulSet, "db", "replicas: 3", ""))
	c.Play("set resources sts/db --requests=cpu=50; wait 1m; set image sts/db main=db:2; wait 1m")
	askAbout(t, c).says("go back to revision 1", "delete pod db-2", "All its 3 pods are then ready")
}

func TestADaemonTellsOfThePreemptionOnItsOwnNode(t *testing.T) {
	c := manifest.Running(t, node("n1", "", ""), node("n2", "", ""), manifest.Workload(kube.DaemonSet, "agent", "", ""))
	victims := workload.Pods(c, kube.Key{Kind: kube.DaemonSet, Namespace: "default", Name: "agent"})
	c.Apply(requesting("cpu: 4", deployment("app", 2, "priorityClassName: system-node-critical")))
	c.Wait(time.Minute)
	events := ""
	for _, victim := range victims {
		events += manifest.Object(kube.Event, victim.Name, fmt.Sprintf("reason: Preempted, message: Preempted by pod 1 on node %s, lastTimestamp: %s, involvedObject: {kind: Pod, namespace: default, name: %s}",
			victim.Spec.NodeName, c.Now().Add(-time.Minute).Format(time.RFC3339), victim.Name))
	}
	dump := manifest.DumpOf(c.Cluster)
	for event := range manifest.Read(t, events).All() {
		dump.Add(event, inventory.Origin{})
	}
	view := cluster.New(dump, cluster.Settings{})
	for _, pod := range cluster.Pending(view) {
		victim := victims[slices.IndexFunc(victims, func(v *corev1.Pod) bool { return v.Spec.NodeName == diagnose.DaemonNode(pod) })]
		askByName(t, view, kube.Pod, pod.Name).says(victim.Name + " was preempted")
	}
	if len(cluster.Pending(view)) != 2 {
		t.Error("want both daemons Pending")
	}
}

func TestAFinalizerIsTheCauseThoughTheNodeDiesLater(t *testing.T) {
	c := manifest.Running(t, manifest.Nodes("aa"), manifest.Workload(kube.StatefulSet, "db", "replicas: 1", ""))
	c.Play("fail nodes " + workload.Pods(c, kube.Key{Kind: kube.StatefulSet, Namespace: "default", Name: "db"})[0].Spec.NodeName + "; wait 10m")
	inv := manifest.DumpOf(c.Cluster)
	inv.Pods[0].Finalizers = []string{"example.com/hold"}
	askAboutDump(t, cluster.New(inv, cluster.Settings{})).says("take it out of service")
	inv.Pods[0].DeletionGracePeriodSeconds = new(int64(0))
	askAboutDump(t, cluster.New(inv, cluster.Settings{})).says("remove the finalizer by hand", "Its pod is then ready").neverSays("out of service")
}

func TestADeadZoneIsToldByAWorkloadThatItAloneStops(t *testing.T) {
	c := manifest.Running(t, manifest.Nodes("aabbb"), deployment("two", 1, "nodeSelector: {name: n2}"),
		strings.Replace(deployment("one", 1, "nodeSelector: {name: n1}"), "name: main,", "name: main, ports: [{containerPort: 80, hostPort: 80}],", 1))
	c.Play("fail nodes n1 n2; wait 10m")
	if troubles := askAbout(t, c).Troubles; troubles[0].Key.Name != "two" {
		t.Error(kube.JSON(troubles))
	}
}

func TestAnUndoGetsPastARestartAndAPause(t *testing.T) {
	recreated := manifest.Workload(kube.Deployment, "app", "replicas: 2, strategy: {type: Recreate}", "")
	c := manifest.Running(t, manifest.Nodes("a"), recreated)
	c.Play("set resources deploy/app --requests=cpu=50; wait 1m; rollout restart deploy/app; wait 1m")
	askAbout(t, c).says("go back to revision 1", "Both its pods are then ready").neverSays("still serves")
	c.Wait(48 * time.Hour)
	c.Play("rollout restart deploy/app; wait 1m")
	askAbout(t, c).neverSays("rollout undo")

	c = manifest.Running(t, manifest.Nodes("a"), deployment("app", 2, ""))
	c.Play("set resources deploy/app --requests=cpu=50; wait 1m; rollout pause deploy/app")
	askAbout(t, c).says(`rollout resume deployment/app","kubectl -n default rollout undo`)
}

func TestOldPodsThatAreStoppingAreWaitedFor(t *testing.T) {
	slow := manifest.Workload(kube.Deployment, "app", "replicas: 1", "terminationGracePeriodSeconds: 600")
	c := manifest.Running(t, manifest.Nodes("a"), quota("pods: 1"), slow)
	inv := manifest.DumpOf(c.Cluster)
	inv.Pods[0].DeletionTimestamp, inv.Pods[0].DeletionGracePeriodSeconds = &metav1.Time{Time: inv.Now.Add(10 * time.Minute)}, new(int64(600))
	askAboutDump(t, cluster.New(inv, cluster.Settings{})).says("may take another 10m")
	inv.Deployments[0].Status.Conditions = []appsv1.DeploymentCondition{{Type: appsv1.DeploymentReplicaFailure, Status: corev1.ConditionTrue, Reason: "FailedCreate", Message: "exceeded quota: q"}}
	askAboutDump(t, cluster.New(inv, cluster.Settings{})).says(`"fix":"wait, as this passes by itself`)
}
