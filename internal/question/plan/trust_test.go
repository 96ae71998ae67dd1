package plan

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	storagevolume "k8s.io/component-helpers/storage/volume"

	"github.com/berth/berth/internal/advice/harm"
	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/cluster/admission"
	"github.com/berth/berth/internal/cluster/inventory"
	"github.com/berth/berth/internal/simulation/steps"
	"github.com/berth/berth/internal/testkit/manifest"
)

func (p played) is(want harm.Verdict) played {
	p.t.Helper()
	if p.Verdict != want {
		p.t.Errorf("the verdict is %s, not %s: %s", p.Verdict, want, p.Summary)
	}
	return p
}

// ends checks how each step ended.
func (p played) ends(want string) played {
	p.t.Helper()
	var got []string
	for _, step := range p.Steps {
		got = append(got, map[bool]string{true: "Failed", false: step.Status}[step.Failed])
	}
	return p.equal("steps", got, want)
}

// advises checks the codes of the safer ways and of the recovery.
func (p played) advises(want string) played {
	p.t.Helper()
	var got []string
	for _, way := range p.Safer {
		got = append(got, string(way.Code))
	}
	if p.Recovery != nil {
		got = append(got, string(p.Recovery.Code))
	}
	return p.equal("advice", got, want)
}

const mountsData = "volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]"

var dataClaim = zonalClass + object("v1", "PersistentVolumeClaim", "data", "spec: {storageClassName: zonal, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}")

func TestADiskIsOnOneNodeAtATime(t *testing.T) {
	inv := running(t, workers("a", "a"), dataClaim, deployment("app", 1, mountsData))
	play(t, inv, "rollout restart deploy/app").is(harm.Harmful).finds("StuckRollout:app").says("Multi-Attach").advises("UseRecreate")
	play(t, inv, "drain n1").has(harm.WaitsForDisk, "app@0").has(harm.Ready, "app@40")
	play(t, inv, "fail node n1").fares("app:1/0/0").finds("DiskHeld:app").advises("TaintOutOfService")
	play(t, inv, "fail node n1; wait; delete pods -l app=app --force").has(harm.Ready, "app@720")
	play(t, inv, "delete pvc data").ends("Blocked").says("uses it")

	driver := inv.StorageClasses[0].Provisioner
	share := running(t, workers("a", "a"), dataClaim, object("storage.k8s.io/v1", "CSIDriver", driver, "spec: {attachRequired: false}"), deployment("app", 1, mountsData))
	play(t, share, "rollout restart deploy/app").is(harm.Harmless)
	inv.Unseen = inventory.Gaps{{Kind: kube.CSIDriver}}
	play(t, inv, "rollout restart deploy/app").is(harm.Unknown).says("attaches its volumes")
}

func TestOutOfServiceIsAdvisedOnlyWhereItHelps(t *testing.T) {
	db := owner("StatefulSet", "db", withDisk, "1", prefers("n1"))
	play(t, running(t, workers("a", "a"), zonalClass, db), "fail node n1").advises("TaintOutOfService")
	alone := play(t, running(t, workers("a", "b"), zonalClass, db), "fail node n1").advises("")
	if text := fmt.Sprint(alone.Findings); strings.Contains(text, "out-of-service") {
		t.Error(text)
	}
}

// failing makes the pods of a dump fail that have this image.
func failing(inv *inventory.Inventory, image, reason string) *inventory.Inventory {
	for i, pod := range inv.Pods {
		if pod.Spec.Containers[0].Image != image {
			continue
		}
		pod = kube.WithConditions(pod, inv.Now, corev1.PodCondition{Type: corev1.PodReady, Status: "False"}, corev1.PodCondition{Type: corev1.ContainersReady, Status: "False"})
		pod.Status.ContainerStatuses = []corev1.ContainerStatus{{Name: "main", State: corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: reason}}}}
		inv.Pods[i] = pod
	}
	for _, budget := range inv.PodDisruptionBudgets {
		budget.Status.CurrentHealthy, budget.Status.DisruptionsAllowed = 0, 0
	}
	return inv
}

func TestATemplateThatFailsGoesOnFailing(t *testing.T) {
	inv := failing(running(t, workers("a", "b"), deployment("web", 2, prefers("n1")), budget("web", "minAvailable: 1")), "app", "CrashLoopBackOff")
	play(t, inv, "drain n1").ends("Blocked").says("unhealthyPodEvictionPolicy").advises("AllowUnhealthyEviction")
	play(t, inv, "rollout restart deploy/web").has(harm.Ready, "").finds("StuckRollout:web").says("CrashLoopBackOff")
	play(t, inv, "set resources deploy/web --requests=cpu=1").has(harm.Ready, "")
	play(t, inv, "set image deploy/web main=app:2").fares("web:0/0/2").is(harm.Harmless)
	play(t, inv, "set resources deploy/web --limits=memory=2Gi").is(harm.Unknown).says("other settings")
}

func TestStepsFailAsKubectlDoes(t *testing.T) {
	inv := running(t, workers("a", "b", "c"), deployment("held", 1, prefers("n1")), budget("held", "minAvailable: 1"), deployment("web", 2, prefers("n2")),
		owner("StatefulSet", "db", "updateStrategy: {type: OnDelete}", "0", on("n3")))
	play(t, inv, "set resources deploy/web --requests=cpu=9; rollout status deploy/web; uncordon n1").ends("Done Failed NotReached").says("progress deadline")
	play(t, inv, "rollout status sts/db").ends("Failed").is(harm.Harmful)
	play(t, inv, "drain n1 n2 --timeout 7s --grace-period 1").ends("Failed").has(harm.Evicted, "web@7 web@7")
	play(t, inv, "drain n2 --timeout 30s").ends("Failed").says("gives up after 30s")
	play(t, inv, "drain n2 --timeout 31s").ends("Done")

	bare := running(t, workers("a", "b", "c"), pod("bare", "nodeName: n1"), deployment("web", 2, prefers("n2")))
	play(t, bare, "drain n1 n2").ends("Failed").has(harm.Evicted, "web@0 web@0").says("declare no controller")

	twice := running(t, workers("a", "b"), deployment("web", 2, prefers("n1")), budget("web", "maxUnavailable: 1"),
		strings.Replace(budget("web", "minAvailable: 1"), "name: web", "name: other", 1))
	if p := play(t, twice, "drain n1").ends("Failed").says("The drain fails"); p.Steps[0].EndSeconds != 0 {
		t.Errorf("the drain fails after %gs", p.Steps[0].EndSeconds)
	}
}

func TestHeldRolloutsGoOnWhenTheyAreLetGo(t *testing.T) {
	const strategy = `patch %s --type=merge -p '{"spec":{"updateStrategy":{"type":"RollingUpdate","rollingUpdate":%s}}}'`
	for _, revisionsRead := range []bool{true, false} {
		inv := after(t, running(t, workers("a", "b"), deployment("web", 2, ""), owner("StatefulSet", "db", "replicas: 2, updateStrategy: {rollingUpdate: {partition: 2}}", "0", "")),
			"rollout pause deploy/web; set resources deploy/web sts/db --requests=cpu=9")
		if !revisionsRead {
			inv.ControllerRevisions = nil
		}
		play(t, inv, "rollout resume deploy/web").finds("StuckRollout:web").has(harm.Unschedulable, "web@0")
		play(t, inv, fmt.Sprintf(strategy, "sts/db", `{"partition":0}`)).fares("db:2/1/1").has(harm.Unschedulable, "db-1@30")
		play(t, inv, "delete pod db-0").fares("db:2/1/2").is(harm.Harmless)
	}
	inv := after(t, running(t, workers("a", "b"), owner("DaemonSet", "agent", "updateStrategy: {type: OnDelete}", "0", "")), "set resources ds/agent --requests=cpu=9")
	play(t, inv, fmt.Sprintf(strategy, "ds/agent", "{}")).fares("agent:2/1/1")
	play(t, inv, "rollout undo ds/agent; "+fmt.Sprintf(strategy, "ds/agent", "{}")).has(harm.Deleted, "").is(harm.Harmless)
}

// after returns what a dump would have once some steps have been done.
func after(t *testing.T, inv *inventory.Inventory, runbook string, files ...string) *inventory.Inventory {
	t.Helper()
	c := simulate(viewOf(inv), defaults)
	if _, err := harm.WithoutBaseline(c).Play(t.Context(), parse(t, runbook, files...), harm.Detail{}); err != nil {
		t.Fatal(err)
	}
	c.AdvanceTo(c.Now().Add(time.Hour))
	return manifest.DumpOf(c)
}

func TestApplyMergesThreeWays(t *testing.T) {
	six, unsaid := deployment("web", 6, ""), owner("Deployment", "web", "", "100m", "")
	inv := after(t, running(t, workers("a", "b")), `apply -f 0; wait; patch deploy web -p '{"spec":{"template":{"spec":{"nodeSelector":{"topology.kubernetes.io/zone":"a"}}}}}'`, six)
	play(t, inv, "apply -f 0", six).has(harm.Deleted, "")
	play(t, inv, "apply -f 0", unsaid).fares("web:6/1/1")
	play(t, running(t, workers("a", "b"), six), "apply -f 0", unsaid).has(harm.Deleted, "")
	play(t, running(t, workers("a", "b"), deployment("web", 1, on("n2"))), "apply -f 0", unsaid).has(harm.Deleted, "web@10").says("No last-applied-configuration")
}

func TestAJobFailsByItsIndexes(t *testing.T) {
	job := func(limit string) *inventory.Inventory {
		return running(t, workers("a", "b"), owner("Job", "work", "completionMode: Indexed, completions: 2, parallelism: 2, backoffLimitPerIndex: "+limit, "0", ""))
	}
	play(t, job("0"), "drain n1").finds("JobFailed:work").is(harm.Harmful)
	play(t, job("1"), "drain n1").finds("JobInterrupted:work").is(harm.Harmless).has(harm.Created, "work@10").has(harm.Gone, "work@30")
	play(t, job("1"), "drain n1 --grace-period 5").has(harm.Created, "work@15").has(harm.Gone, "work@16")
}

func TestOrphansAreAdopted(t *testing.T) {
	db, web := owner("StatefulSet", "db", "", "0", ""), deployment("web", 2, "")
	inv := running(t, workers("a", "b"), db, web, owner("DaemonSet", "agent", "", "0", ""))
	inv.ControllerRevisions = nil
	for _, manifest := range []string{db, web, owner("DaemonSet", "agent", "", "0", "")} {
		play(t, inv, "delete -f 0 --cascade=orphan; wait 1m; apply -f 0", manifest).has(harm.Deleted, "").has(harm.Created, "").is(harm.Harmless)
	}
	play(t, inv, "delete sts db --cascade=orphan; drain n1 n2 --force --ignore-daemonsets --pod-selector app=db").fares("db:1/0/0").is(harm.Harmful)
}

func TestNothingReactsWithoutAControlPlane(t *testing.T) {
	const role = `node-role.kubernetes.io/control-plane: ""`
	web := deployment("web", 2, prefers("n1"))
	one := running(t, workers("a", "b"), node("c1", "a", role), web)
	play(t, one, "fail node c1").finds("ControlPlaneLost:c1").is(harm.Harmful)
	play(t, one, "fail nodes c1 n1; cordon n2").has(harm.Evicted, "").has(harm.Scheduled, "").ends("Done Failed")
	play(t, one, "fail nodes c1 n1; wait 1h; recover node c1").fares("web:2/0/2")

	three := running(t, workers("a", "b"), node("c1", "a", role), node("c2", "a", role), node("c3", "b", role), web)
	play(t, three, "fail node c1").is(harm.Harmless)
	play(t, three, "fail nodes c1 c2").says("no quorum")
}

func TestWhatGoesWithItsNodeIsNoOutage(t *testing.T) {
	inv := running(t, workers("a", "b"), deployment("cache", 2, "volumes: [{name: tmp, emptyDir: {}}]"), pod("proxy", "nodeName: n1"))
	static := inv.Pods[slices.IndexFunc(inv.Pods, func(p *corev1.Pod) bool { return p.Name == "proxy" })]
	static.Annotations = map[string]string{corev1.MirrorPodAnnotationKey: "x"}
	play(t, inv, "fail node n1").finds("DataLost:cache").is(harm.Harmless)
	play(t, inv, "replace node n1").is(harm.Harmless)
}

func TestWhatAnOperatorOwnsIsUnknown(t *testing.T) {
	owned := []metav1.OwnerReference{{APIVersion: "example.com/v1", Kind: "Cluster", Name: "orders", Controller: new(true)}}
	dump := func(limit string) *inventory.Inventory {
		return running(t, workers("a", "b"), owner("StatefulSet", "db", "replicas: 2", "0", ""), budget("db", limit))
	}
	inv := dump("minAvailable: 2")
	play(t, inv, "drain n1").is(harm.Harmful)
	inv.PodDisruptionBudgets[0].OwnerReferences = owned
	play(t, inv, "drain n1").is(harm.Unknown).says("operator of Cluster default/orders").advises("")
	inv.StatefulSets[0].OwnerReferences = owned
	play(t, inv, "scale sts/db --replicas 3").is(harm.Unknown)

	inv = dump("maxUnavailable: 1")
	inv.StatefulSets = nil
	for _, pod := range inv.Pods {
		pod.OwnerReferences = owned
	}
	play(t, inv, "drain n1").is(harm.Unknown).fares("orders:2/1/2")
	play(t, inv, "apply -f 0", "{apiVersion: example.com/v1, kind: Cluster, metadata: {name: orders}, spec: {instances: 1}}").is(harm.Unknown)
	status := &inv.PodDisruptionBudgets[0].Status
	status.ObservedGeneration, status.ExpectedPods, status.CurrentHealthy, status.DesiredHealthy, status.DisruptionsAllowed = 0, 0, 0, 0, 0
	status.Conditions = []metav1.Condition{{Type: "DisruptionAllowed", Status: "False", Reason: "SyncFailed"}}
	play(t, inv, "drain n1").is(harm.Harmful).says("scale subresource")
}

func TestACustomWorkloadIsAWorkload(t *testing.T) {
	rollout := func(replicas int, cpu string) string {
		return strings.Replace(owner("Rollout", "web", fmt.Sprint("replicas: ", replicas), cpu, ""), "apps/v1", "argoproj.io/v1alpha1", 1)
	}
	empty := running(t, workers("a", "b"))
	play(t, empty, "apply -f 0", rollout(2, "1")).fares("web:0/0/2").is(harm.Harmless)
	play(t, empty, "apply -f 0", rollout(3, "3")).fares("web:0/0/2").is(harm.Harmful)

	for _, ownsPodsItself := range []bool{false, true} {
		inv := after(t, empty, "apply -f 0", rollout(2, "1"))
		written, _ := manifestsOf(rollout(2, "1"), "default")
		if inv.Others = written.Others; ownsPodsItself {
			for _, pod := range inv.Pods {
				pod.OwnerReferences = inv.ReplicaSets[0].OwnerReferences
			}
			inv.ReplicaSets = []*appsv1.ReplicaSet{}
		}
		inv.Others[0].SetUID("")
		play(t, inv, "drain n1").fares("web:2/1/2").is(harm.Harmless)
		play(t, inv, "apply -f 0", rollout(2, "1")).has(harm.Created, "")
		play(t, inv, "apply -f 0", rollout(2, "2")).has(harm.Deleted, "web@10 web@20").is(harm.Harmless)
		play(t, inv, "apply -f 0", rollout(2, "9")).finds("StuckRollout:web")
		counting := defaults
		counting.Capacity = &kube.Key{Kind: "Rollout.argoproj.io", Namespace: "default", Name: "web"}
		if capacity := playWith(t, inv, counting, "fail nodes --each node").Capacity; capacity.More != 6 || !strings.Contains(capacity.Summary, "without any of the failures") {
			t.Errorf("the capacity is %+v", capacity)
		}
		scale, err := steps.Parse(kube.Command{"scale", "rollout/web", "--replicas=4"}, steps.Scope{Namespace: "default", CustomKinds: []kube.Kind{"Rollout.argoproj.io"}})
		if err != nil {
			t.Fatal(err)
		}
		result, err := Run(t.Context(), viewOf(inv), []steps.Step{scale}, defaults)
		if err != nil {
			t.Fatal(err)
		}
		played{result, t}.fares("web:2/2/4")
	}
}

func TestARolloutThatSkewsItsSpreadIsTold(t *testing.T) {
	const spread = "topologySpreadConstraints: [{maxSkew: 1, topologyKey: topology.kubernetes.io/zone, whenUnsatisfiable: DoNotSchedule, labelSelector: {matchLabels: {app: web}}%s}], "
	dump := func(keys string) *inventory.Inventory {
		return running(t, workers("a", "b", "c"), deployment("web", 3, fmt.Sprintf(spread, keys)+prefers("n1")))
	}
	play(t, dump(""), "rollout restart deploy/web").finds("SpreadSkewed:web").is(harm.Harmless).advises("SpreadByRevision")
	play(t, dump(", matchLabelKeys: [pod-template-hash]"), "rollout restart deploy/web").finds("")
}

func TestDamagedDumpsGiveBoundedRuns(t *testing.T) {
	inv := running(t, workers("a", "b"), deployment("web", 2, prefers("n1")))
	inv.Nodes[1] = kube.WithNodeConditions(inv.Nodes[1], inv.Now, corev1.NodeCondition{Type: corev1.NodeReady, Status: "false"})
	play(t, inv, "cordon n2").is(harm.Harmless).has(harm.Tainted, "")

	inv = running(t, workers("a", "b"), deployment("web", 2, prefers("n1")))
	inv.ReplicaSets[0].Spec.Template.Labels = nil
	play(t, inv, "drain n1").has(harm.Created, "web@0 web@0")
}

func TestAPlanThatIsCutShortIsUnknown(t *testing.T) {
	// The Job outlasts the hundred years that a plan may take.
	inv := running(t, workers("a", "b"), deployment("web", 1, prefers("n1")), budget("web", "minAvailable: 1"))
	options := defaults
	options.JobDuration = 200 * 24 * time.Hour
	job := owner("Job", "endless", "completions: 2000000000", "0", on("n2"))
	playWith(t, inv, options, "apply -f 0; drain n1; uncordon n1", job).is(harm.Unknown).says("cut short").finds("").ends("Done Blocked NotReached")
}

func TestACustomWorkloadKeepsAReplicaSetWithoutItsLabels(t *testing.T) {
	rollout := func(replicas int) string {
		return strings.Replace(owner("Rollout", "web", fmt.Sprint("replicas: ", replicas), "1", ""), "apps/v1", "argoproj.io/v1alpha1", 1)
	}
	inv := after(t, running(t, workers("a", "b")), "apply -f 0", rollout(2))
	written, _ := manifestsOf(rollout(2), "default")
	inv.Others, inv.ReplicaSets[0].Labels = written.Others, nil
	play(t, inv, "apply -f 0", rollout(3)).fares("web:2/2/3").is(harm.Harmless)
}

func TestAStaleQuotaIsCountedAgainOnceAPodEnds(t *testing.T) {
	inv := running(t, workers("a", "b"), deployment("web", 2, ""), object("v1", "ResourceQuota", "q", "spec: {hard: {pods: 2}}"))
	inv.ResourceQuotas[0].Status.Used[corev1.ResourcePods] = resource.MustParse("1")
	play(t, inv, "rollout restart deploy/web").has(harm.Ready, "web@10").finds("StuckRollout:web")
}

func TestAStalledProvisionerLeavesNewVolumesInDoubt(t *testing.T) {
	inv := withPending(t, running(t, workers("a", "b"), dataClaim), pod("p", mountsData))
	another := strings.ReplaceAll(dataClaim+deployment("app", 1, mountsData), "data,", "more,")
	another = strings.ReplaceAll(another, "claimName: data", "claimName: more")
	play(t, inv, "apply -f 0", another).is(harm.Harmless)
	metav1.SetMetaDataAnnotation(&inv.PersistentVolumeClaims[0].ObjectMeta, storagevolume.AnnSelectedNode, "n1")
	inv.Now = inv.Now.Add(time.Hour)
	play(t, inv, "apply -f 0", another).is(harm.Unknown).says("has made no volume for the claim default/data")
}

func TestWaitingForARolloutHangsOnItsProvisioner(t *testing.T) {
	inv := running(t, workers("a", "b"), dataClaim, deployment("app", 1, "schedulerName: none, "+mountsData))
	inv.Pods[0].Spec.SchedulerName, inv.Deployments[0].Status.Conditions = corev1.DefaultSchedulerName, nil
	play(t, inv, "rollout status deploy/app").is(harm.Harmless)
	metav1.SetMetaDataAnnotation(&inv.PersistentVolumeClaims[0].ObjectMeta, storagevolume.AnnSelectedNode, "n1")
	inv.Now = inv.Now.Add(time.Hour)
	play(t, inv, "rollout status deploy/app").is(harm.Unknown)
}

func TestARolloutThatHasNoReplicaSetYetIsPlayed(t *testing.T) {
	midway := func(strategy string, edit func(*inventory.Inventory)) *inventory.Inventory {
		inv := running(t, workers("a"), owner("Deployment", "web", "replicas: 1, strategy: {type: "+strategy+"}", "1", ""))
		inv.Deployments[0] = inv.Deployments[0].DeepCopy()
		inv.Deployments[0].Spec.Template.Spec.Containers[0].Resources.Requests[corev1.ResourceCPU] = resource.MustParse("50")
		edit(inv)
		return inv
	}
	recreating := midway("Recreate", func(inv *inventory.Inventory) {
		inv.ReplicaSets[0].Spec.Replicas, inv.Deployments[0].Status.Replicas, inv.Deployments[0].Status.UpdatedReplicas = new(int32(0)), 0, 0
		inv.Pods[0].DeletionTimestamp, inv.Pods[0].DeletionGracePeriodSeconds = &metav1.Time{Time: inv.Now.Add(20 * time.Second)}, new(int64(30))
	})
	play(t, recreating, "wait").is(harm.Harmful).has(harm.Unschedulable, "web@20")
	play(t, recreating, "scale deploy/web --replicas 2").has(harm.Scheduled, "")
	play(t, recreating, "rollout pause deploy/web").has(harm.Ready, "web@10")

	refused := midway("RollingUpdate", func(inv *inventory.Inventory) {
		inv.Deployments[0].Status.Conditions = []appsv1.DeploymentCondition{{Type: appsv1.DeploymentProgressing, Status: corev1.ConditionFalse, Reason: "ReplicaSetCreateError"}}
	})
	play(t, refused, "rollout status deploy/web").is(harm.Harmful)
}

func TestTheWayOutNamesOnlyTheNodesThatItNeeds(t *testing.T) {
	inv := running(t, workers("a", "b", "c"), owner("StatefulSet", "free", "", "0", prefers("n1")), owner("StatefulSet", "tied", "", "0", on("n2")))
	if way := play(t, inv, "fail nodes n1 n2").Recovery; way == nil || !strings.Contains(way.Commands[0], "nodes n1 node.") {
		t.Errorf("only n1 helps: %+v", way)
	}
}

func TestARunbookCanStartACronJobsRun(t *testing.T) {
	inv := running(t, workers("a"), object("batch/v1", "CronJob", "nightly", "spec: {schedule: '0 3 * * *', jobTemplate: {spec: {template: {spec: "+podSpec("9", "restartPolicy: Never")+"}}}}"))
	play(t, inv, "kubectl create job again --from=cronjob/nightly").is(harm.Harmful).says("again-")
	if _, err := steps.ParseRunbook("create deployment web", "steps", steps.Scope{}); err == nil || !strings.Contains(err.Error(), "apply -f") {
		t.Errorf("got %v", err)
	}
}

func TestOneWarningNamesEveryOperator(t *testing.T) {
	inv := running(t, workers("a", "b"), pod("p", prefers("n1")), pod("q", prefers("n1")))
	for i, name := range []string{"goats", "sheep"} {
		inv.Pods[i].OwnerReferences = []metav1.OwnerReference{{APIVersion: "example.com/v1", Kind: "Herd", Name: name, Controller: new(true)}}
	}
	for _, runbook := range []string{"drain n1", "fail nodes --each node"} {
		if p := play(t, inv, runbook); len(p.Warnings) != 1 || len(p.Caveats) != 2 || !strings.Contains(p.Warnings[0], "Herd default/goats and Herd default/sheep") {
			t.Errorf("%s: %q, %v", runbook, p.Warnings, p.Caveats)
		}
	}
}

func TestAQuotaThatCountsTooMuchIsCorrectedIfAllPodsWereRead(t *testing.T) {
	inv := running(t, workers("a", "b"), deployment("web", 2, ""), object("v1", "ResourceQuota", "q", "spec: {hard: {pods: 3}}"))
	inv.ResourceQuotas[0].Status.Used[corev1.ResourcePods] = resource.MustParse("3")
	play(t, inv, "scale deploy/web --replicas=3").is(harm.Harmful)
	inv.ServerVersion = "v1.34.3"
	play(t, inv, "scale deploy/web --replicas=3").has(harm.Ready, "web@310").is(harm.Harmless)
}

func TestAFinalizerThatIsStuckLeavesOthersInDoubt(t *testing.T) {
	inv := running(t, workers("a", "b"), owner("StatefulSet", "db", "replicas: 2", "0", ""), deployment("web", 2, ""), pod("old", ""))
	for _, pod := range inv.Pods {
		pod.Finalizers = []string{"example.com/hold"}
	}
	play(t, inv, "delete pod db-0").is(harm.Harmless)
	old := inv.Pods[slices.IndexFunc(inv.Pods, func(pod *corev1.Pod) bool { return pod.Name == "old" })]
	old.DeletionTimestamp = &metav1.Time{Time: inv.Now.Add(-time.Hour)}
	play(t, inv, "delete pod db-0").is(harm.Unknown).says("example.com/hold")
	play(t, inv, "delete pod -l app=web; wait 1m").says("example.com/hold")
	play(t, inv, "rollout restart deploy/web").is(harm.Harmless)
}

func TestAPodThatAFinalizerHoldsOutlastsItsNode(t *testing.T) {
	inv := running(t, workers("a", "b"), owner("StatefulSet", "db", "", "0", prefers("n1")))
	held := inv.Pods[0]
	held.Finalizers, held.DeletionTimestamp, held.DeletionGracePeriodSeconds = []string{"example.com/hold"}, &metav1.Time{Time: inv.Now.Add(-time.Hour)}, new(int64(0))
	const outOfService = "fail nodes n1; wait 2m; taint nodes n1 node.kubernetes.io/out-of-service=nodeshutdown:NoExecute; wait 2m"
	for steps, comesBack := range map[string]bool{
		outOfService:              false,
		"delete pod db-0 --force": false,
		`fail nodes n1; wait 2m; patch pod db-0 --type=json -p '[{"op":"remove","path":"/metadata/finalizers"}]'`: true,
	} {
		if got := slices.ContainsFunc(play(t, inv, steps).Events, func(e harm.Event) bool { return e.Type == harm.Ready }); got != comesBack {
			t.Errorf("after %s, a pod is Ready: %t", steps, got)
		}
	}
}

func TestANamespaceGoesOnlyWithItsLastPod(t *testing.T) {
	inTeam := func(manifests string) string {
		return strings.ReplaceAll(manifests, "\nmetadata: {", "\nmetadata: {namespace: team, ")
	}
	inv := running(t, workers("a", "b"), object("v1", "Namespace", "team", ""), inTeam(deployment("web", 1, on("n1"))), pod("old", ""))
	if end := play(t, inv, "delete namespace team").is(harm.Harmless).Steps[0].EndSeconds; end != corev1.DefaultTerminationGracePeriodSeconds {
		t.Errorf("kubectl returns after %v s, not when the pod is gone", end)
	}
	play(t, inv, "fail nodes n1; delete namespace team").ends("Done Blocked").says("because its node is dead")

	team, web := object("v1", "Namespace", "team", ""), inTeam(deployment("web", 1, on("n1")))
	play(t, inv, "delete namespace team; apply -f 0", team+web).fares("web:1/0/1")
	play(t, inv, "delete namespace team --wait=false; apply -f 0", team+web).fares("web:1/0/0").has(harm.NotCreated, "").is(harm.Harmful).says("takes with it")
	// Before 1.33 the Deployment does not outlast its pods.
	for release, outlasts := range map[int]bool{32: false, 33: true} {
		view := viewOf(inv)
		view.Release = kube.Release{Minor: release}
		if _, err := Run(t.Context(), view, parse(t, "delete namespace team --wait=false; scale -n team deploy/web --replicas=2"), defaults); (err == nil) != outlasts {
			t.Errorf("in 1.%d, scaling gives %v", release, err)
		}
	}

	hold := func(namespace string) {
		pod := inv.Pods[slices.IndexFunc(inv.Pods, func(pod *corev1.Pod) bool { return pod.Namespace == namespace })]
		pod.DeletionTimestamp, pod.DeletionGracePeriodSeconds = &metav1.Time{Time: inv.Now.Add(-time.Hour)}, new(int64(0))
	}
	for _, pod := range inv.Pods {
		pod.Finalizers = []string{"example.com/hold"}
	}
	hold("default")
	play(t, inv, "delete namespace team").is(harm.Unknown).says("example.com/hold")
	hold("team")
	play(t, inv, "delete namespace team").is(harm.Harmful).ends("Blocked").says("for its finalizers: example.com/hold")
	play(t, inv, "delete namespace team --wait=false").ends("Done")
}

func TestANamespaceThatIsStuckStays(t *testing.T) {
	for held, says := range map[bool]string{true: "waits for persistentvolumeclaim/data", false: "stuck Terminating before this plan"} {
		inv := running(t, workers("a"), object("v1", "Namespace", "team", ""))
		longAgo := &metav1.Time{Time: inv.Now.Add(-time.Hour)}
		inv.Namespaces[slices.IndexFunc(inv.Namespaces, func(n *corev1.Namespace) bool { return n.Name == "team" })].DeletionTimestamp = longAgo
		if held {
			claim := running(t, dataClaim).PersistentVolumeClaims[0]
			claim.Namespace, claim.DeletionTimestamp, claim.Finalizers = "team", longAgo, []string{"example.com/backup"}
			inv.Add(claim, inventory.Origin{})
		}
		play(t, inv, "delete namespace team").ends("Blocked").says(says)
		play(t, inv, "apply -f 0; delete namespace team", object("v1", "Namespace", "team", "")).ends("Done Blocked")
		if held {
			play(t, inv, `patch -n team pvc data --type=merge -p '{"metadata":{"finalizers":null}}'; delete namespace team --ignore-not-found`).ends("Done Done")
		}
	}
}

func TestWorkloadsThatComeAtOnceRaceForRoom(t *testing.T) {
	inv := running(t, workers("a", "a", "a"), priorityClass("high", 1000), priorityClass("polite", 1000)+"preemptionPolicy: Never\n")
	// n1 has room for the daemon or the server, and any other node for both.
	inv.Nodes[0].Status.Allocatable[corev1.ResourceCPU] = resource.MustParse("3")
	server := owner("Deployment", "server", "", "2", prefers("n1"))
	for name, test := range map[string]struct {
		manifests, says string
		verdict         harm.Verdict
	}{
		"the daemon is first by name": {owner("DaemonSet", "agent", "", "2", "") + server, "In another order: default/agent ends with 2 of 3", harm.Unknown},
		"the daemon is last by name":  {owner("DaemonSet", "watch", "", "2", "") + server, "In another order: Nothing is harmed", harm.Harmful},
		"a priority settles it":       {owner("DaemonSet", "agent", "", "2", "priorityClassName: high") + server, "Harmless", harm.Harmless},
		"one that does not preempt":   {owner("DaemonSet", "agent", "", "2", "priorityClassName: polite") + server, "In another order", harm.Unknown},
		"the order of the file": {
			owner("Deployment", "b", "", "2", prefers("n1")) + owner("Deployment", "a", "", "1500m", on("n1")) + owner("Deployment", "c", "", "1500m", on("n1")),
			"In another order", harm.Unknown,
		},
		"there is room for both": {owner("DaemonSet", "agent", "", "1", "") + server, "Harmless", harm.Harmless},
	} {
		t.Run(name, func(t *testing.T) { play(t, inv, "apply -f 0", test.manifests).is(test.verdict).says(test.says) })
	}
}

func TestACountOfPodsHasThoseThatEnded(t *testing.T) {
	for hard, fits := range map[string]bool{"pods": true, "count/pods": false} {
		inv := running(t, workers("a"), deployment("web", 1, ""), pod("done", ""), object("v1", "ResourceQuota", "q", "spec: {hard: {"+hard+": 2}}"))
		inv.ServerVersion = "v1.34.3"
		inv.Pods[slices.IndexFunc(inv.Pods, func(pod *corev1.Pod) bool { return pod.Name == "done" })].Status.Phase = corev1.PodSucceeded
		if p := play(t, inv, "scale deploy/web --replicas 2; wait 10m"); p.BadNews == fits {
			t.Errorf("with a quota on %s: %s", hard, p.Summary)
		}
		play(t, inv, "delete pod done; scale deploy/web --replicas 2").is(harm.Harmless)
	}
}

func TestWaitingOnADeadNodeHasAWayOut(t *testing.T) {
	c := manifest.Running(t, workers("a", "b"), owner("StatefulSet", "db", "", "0", prefers("n1")))
	c.Play("fail nodes n1")
	inv := manifest.DumpOf(c.Cluster)
	inv.Pods[0].DeletionTimestamp = nil // its toleration has yet to run out
	for i := range inv.Nodes[0].Spec.Taints {
		inv.Nodes[0].Spec.Taints[i].TimeAdded = &metav1.Time{Time: inv.Now}
	}
	if way := play(t, inv, "wait").Recovery; way == nil || !strings.Contains(way.Commands[0], "nodes n1 node.") {
		t.Errorf("want n1 out of service: %+v", way)
	}
}

func TestADaemonSetsRolloutThatIsUnderWayIsCalledThat(t *testing.T) {
	c := manifest.Running(t, workers("a", "b"), owner("DaemonSet", "agent", "", "0", ""))
	restarted := c.Get(kube.Key{Kind: kube.DaemonSet, Namespace: "default", Name: "agent"}).(*appsv1.DaemonSet).DeepCopy()
	restarted.Spec.Template.Annotations = map[string]string{"restarted": "yes"}
	c.Update(restarted)
	c.Settle()
	inv := manifest.DumpOf(c.Cluster)
	metav1.SetMetaDataAnnotation(&inv.DaemonSets[0].ObjectMeta, admission.TemplateGenerationAnnotation, "2")
	for _, pod := range inv.Pods {
		pod.Labels[admission.TemplateGenerationLabel] = "1"
	}
	events := play(t, inv, "wait").Events
	if at := slices.IndexFunc(events, func(e harm.Event) bool { return e.Type == harm.Deleted }); at < 0 || events[at].Code != harm.ByRollout {
		t.Error(kube.JSON(events))
	}
}

func TestNothingIsMadeInANamespaceThatIsBeingDeleted(t *testing.T) {
	inv := running(t, workers("a"), deployment("web", 1, ""))
	inv.Add(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "default", DeletionTimestamp: &metav1.Time{Time: inv.Now}}}, inventory.Origin{})
	play(t, inv, "scale deploy/web --replicas 2").has(harm.Scheduled, "").is(harm.Harmful).says("is being deleted")

	empty := running(t, workers("a"))
	empty.Add(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "default", DeletionTimestamp: &metav1.Time{Time: inv.Now.Add(-30 * time.Second)}}}, inventory.Origin{})
	if _, err := Run(t.Context(), viewOf(empty), parse(t, "apply -f 0", deployment("web", 1, "")), defaults); err == nil || !strings.Contains(err.Error(), "it is being terminated") {
		t.Errorf("applying gives %v", err)
	}
}
