package plan

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth/berth/internal/advice/harm"
	"github.com/berth/berth/internal/cluster/inventory"
)

// These are about harm that comes later, by chance, or through another object than the one that a step names.

func TestTakingAwayWhatTheNextPodNeeds(t *testing.T) {
	near := "affinity: {podAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: cache}}}]}}"
	cronJob := func(spec string) string {
		return object("batch/v1", "CronJob", "nightly", "spec: {schedule: '0 0 * * *', jobTemplate: {spec: {template: {spec: "+podSpec("0", "restartPolicy: Never, "+spec)+"}}}}")
	}
	inv := running(t, workers("a", "a"), priorityClass("gold", 5), priorityClass("unused", 1), dataClaim, cronJob(""),
		deployment("app", 1, mountsData), deployment("cache", 1, "priorityClassName: gold"), deployment("web", 1, near))
	play(t, inv, "delete priorityclass gold").is(harm.Harmful).finds("NotPlaceable:cache").says("no PriorityClass with name gold")
	play(t, inv, "delete priorityclass unused").is(harm.Harmless)
	play(t, inv, "delete pvc data --wait=false").finds("NotPlaceable:app")
	play(t, inv, "delete deploy cache").finds("NotPlaceable:web")
	play(t, inv, "apply -f 0", cronJob(on("nowhere"))).finds("NotPlaceable:nightly")
	play(t, inv, "apply -f 0", owner("Deployment", "web", "paused: true", "0", on("nowhere"))).finds("NotPlaceable:web")
	play(t, inv, "apply -f 0", object("v1", "ResourceQuota", "q", "spec: {hard: {limits.memory: 1Gi}}")).is(harm.Harmful).says("must specify limits.memory")
	play(t, inv, "apply -f 0", object("v1", "ResourceQuota", "q", `spec: {hard: {pods: "4"}}`)).is(harm.Harmless)
}

func TestQuotasCountOtherObjectsToo(t *testing.T) {
	quota := func(hard string) string { return object("v1", "ResourceQuota", "q", "spec: {hard: {"+hard+"}}") }
	for _, hard := range []string{`persistentvolumeclaims: "1"`, "requests.storage: 1Gi", "zonal.storageclass.storage.k8s.io/requests.storage: 1Gi"} {
		inv := running(t, workers("a"), zonalClass, quota(hard), owner("StatefulSet", "db", withDisk, "0", ""))
		play(t, inv, "scale sts/db --replicas 2").finds("NotReplaced:db").says("exceeded quota")
		play(t, inv, "scale sts/db --replicas 2; delete quota q").fares("db:1/1/2")
	}
	inv := running(t, workers("a"), quota(`count/replicasets.apps: "1"`), owner("Deployment", "web", "strategy: {type: Recreate}", "0", ""))
	play(t, inv, "rollout restart deploy/web").fares("web:1/0/0").says("count/replicasets.apps")
}

func TestARefusalFromBeforeIsNotTheStepsDoing(t *testing.T) {
	inv := running(t, workers("a"), object("v1", "Namespace", "other", ""), object("v1", "ResourceQuota", "q", `spec: {hard: {pods: "1"}}`), deployment("web", 2, ""), deployment("late", 1, ""))
	play(t, inv, "scale deploy/late --replicas 2; label ns other team=x").is(harm.Harmful)
	play(t, inv, "annotate deploy --all a=b; label ns other team=x").is(harm.Harmless)
}

func TestAVerdictThatHangsOnATieIsUnknown(t *testing.T) {
	app := owner("Deployment", "app", "", "0", mountsData)
	inv := running(t, workers("a", "a", "a"), dataClaim, app)
	for _, node := range inv.Nodes { // so large that the old pod makes no difference to a score
		node.Status.Allocatable[corev1.ResourceCPU], node.Status.Allocatable[corev1.ResourceMemory] = resource.MustParse("1000"), resource.MustParse("1Ti")
	}
	play(t, inv, "rollout restart deploy/app").is(harm.Unknown).says("picks at random").says("Multi-Attach")
	playWith(t, inv, Options{TiesByName: true}, "rollout restart deploy/app").is(harm.Harmless)
}

func TestDeletingACustomResourceTakesWhatItOwns(t *testing.T) {
	inv := running(t, workers("a"), owner("StatefulSet", "db", "", "0", ""))
	inv.StatefulSets[0].OwnerReferences = []metav1.OwnerReference{{APIVersion: "example.com/v1", Kind: "Database", Name: "main", Controller: new(true)}}
	play(t, inv, "delete -f 0", object("example.com/v1", "Database", "main", "")).fares("db:1/0/0")
	play(t, inv, "delete -f 0", object("apiextensions.k8s.io/v1", "CustomResourceDefinition", "databases.example.com", "spec: {group: example.com, names: {kind: Database}}")).fares("db:1/0/0")
	play(t, inv, "delete -f 0", object("example.com/v1", "Database", "other", "")).fares("").says("owns nothing")
}

func TestLossesThatNoReplicaCountShows(t *testing.T) {
	inv := running(t, workers("a", "b"), zonalClass, owner("DaemonSet", "agent", "", "0", ""), owner("Job", "j", "", "0", ""), deployment("web", 3, ""),
		owner("StatefulSet", "db", withDisk+", replicas: 2, persistentVolumeClaimRetentionPolicy: {whenScaled: Delete}", "0", ""))
	play(t, inv, `patch ds agent -p '{"spec":{"template":{"spec":{"nodeSelector":{"typo":"x"}}}}}'`).is(harm.Harmful).finds("DaemonSetMisses:agent")
	play(t, inv, `wait 1m; patch job j -p '{"spec":{"activeDeadlineSeconds":1}}'`).is(harm.Harmful).finds("JobFailed:j")
	play(t, inv, "scale sts/db --replicas 1").is(harm.Harmless).finds("DataLost:data-db-1")
	play(t, running(t, workers("a"), deployment("web", 3, "")), "delete rs -l app=web --cascade=orphan").has(harm.Created, "")
}

func TestAStatefulSetThatIsStuckFromTheStart(t *testing.T) {
	inv := running(t, workers("a", "a"), owner("StatefulSet", "db", "", "0", prefers("n1")))
	inv.Nodes[0].Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionUnknown}}
	inv.Pods[0].DeletionTimestamp = &metav1.Time{Time: inv.Now.Add(-time.Hour)}
	play(t, inv, "wait").is(harm.Harmful).finds("NotReplaced:db")
	play(t, inv, "label node n2 a=b").is(harm.Harmless).says("stays Terminating")
	play(t, inv, "fail nodes n2 --each node").is(harm.Harmless)
}

func TestAPodThatIsLateIsNotReadyForTheFirstStep(t *testing.T) {
	inv := running(t, workers("a", "a"), owner("StatefulSet", "db", "replicas: 2", "0", ""))
	late := inv.Pods[1]
	late.CreationTimestamp = metav1.NewTime(inv.Now.Add(-time.Minute))
	late.Status = corev1.PodStatus{Phase: corev1.PodPending}
	play(t, inv, "delete pod db-0").is(harm.Harmful).fares("db:1/0/2").has(harm.Ready, "db-1@10 db-0@40")
	play(t, inv, "wait; delete pod db-0").is(harm.Harmless)
}

func TestAnImageThatWaitsInAnOnDeleteTemplateIsUncertain(t *testing.T) {
	for kind, spec := range map[string]string{"StatefulSet": "replicas: 2, ", "DaemonSet": ""} {
		healthy, name := running(t, workers("a", "a"), owner(kind, "db", spec+"updateStrategy: {type: OnDelete}", "0", "")), kind+"/db"
		deleteOne := "delete pod " + healthy.Pods[0].Name
		inv := after(t, healthy, "set image "+name+" main=app:2")
		play(t, inv, deleteOne).is(harm.Unknown).says("the image app:2")
		play(t, inv, "cordon n1").is(harm.Harmless)
		play(t, after(t, inv, deleteOne), "delete pod "+healthy.Pods[1].Name).is(harm.Harmless)
		play(t, after(t, healthy, "rollout restart "+name), deleteOne).is(harm.Harmless)
	}
}

func TestAPodBelowItsNamespacesSecurityLevelDoesNotComeBack(t *testing.T) {
	inv := running(t, workers("a", "a"), object("v1", "Namespace", "default", ""), deployment("web", 1, "hostPID: true, "+prefers("n1")))
	inv.Namespaces[0] = inv.Namespaces[0].DeepCopy()
	inv.Namespaces[0].Labels["pod-security.kubernetes.io/enforce"] = "baseline"
	play(t, inv, "drain n1").is(harm.Harmful).says("violates PodSecurity")
	play(t, snapshotOf(t, inv), "drain n1").is(harm.Harmful).says("violates PodSecurity")
}

func TestAWebhookThatDoesNotAnswerMakesReplacementsUncertain(t *testing.T) {
	inv := running(t, workers("a", "a"), deployment("web", 2, ""))
	inv.Add(&corev1.Event{
		ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "e"}, Type: corev1.EventTypeWarning, Reason: "FailedCreate", LastTimestamp: metav1.NewTime(inv.Now),
		InvolvedObject: corev1.ObjectReference{APIVersion: "apps/v1", Kind: "ReplicaSet", Namespace: "default", Name: "other"},
		Message:        `Error creating: Internal error occurred: failed calling webhook "inject.example.com": hunter2`,
	}, inventory.Origin{})
	play(t, inv, "drain n1").is(harm.Unknown).says("inject.example.com")
	play(t, snapshotOf(t, inv), "drain n1").is(harm.Unknown).says("inject.example.com")
	inv.Now = inv.Now.Add(time.Hour)
	play(t, inv, "drain n1").is(harm.Harmless)
}

func TestARolloutThatBorrowsRoomInAQuotaIsUncertain(t *testing.T) {
	inv := running(t, workers("a", "a"), object("v1", "ResourceQuota", "q", `spec: {hard: {pods: "5"}}`), deployment("api", 2, ""), deployment("web", 3, ""))
	p := play(t, inv, "rollout restart deploy/api; scale deploy/web --replicas 2; scale deploy/web --replicas 3")
	if p.Verdict == harm.Harmless {
		t.Errorf("web may take the room first: %s", p.Summary)
	}
	play(t, inv, "scale deploy/web --replicas 2; rollout restart deploy/api").is(harm.Harmless)
}

func TestWaitingForARolloutThatAQuotaHoldsBackIsUncertain(t *testing.T) {
	web := owner("Deployment", "web", "replicas: 2, strategy: {rollingUpdate: {maxUnavailable: 1}}", "0", "")
	quota := func(pods string) string {
		return object("v1", "ResourceQuota", "q", `spec: {hard: {pods: "`+pods+`"}}`)
	}
	full := running(t, workers("a"), quota("2"), web)
	play(t, full, "rollout restart deploy/web; rollout status deploy/web").is(harm.Unknown).says("backs off")
	play(t, full, "rollout restart deploy/web").is(harm.Harmless)
	play(t, running(t, workers("a"), quota("4"), web), "rollout restart deploy/web; rollout status deploy/web").is(harm.Harmless)
}

func TestAChangeThatWaitsInAPausedDeploymentRollsOnResume(t *testing.T) {
	for _, more := range []string{"strategy: {type: Recreate}", "strategy: {rollingUpdate: {maxUnavailable: 1}}", "replicas: 0"} {
		inv := after(t, running(t, workers("a"), owner("Deployment", "web", more, "1", "")), "rollout pause deploy/web; set resources deploy/web --requests=cpu=9")
		play(t, inv, "rollout resume deploy/web; scale deploy/web --replicas 1").is(harm.Harmful).says("It needs 9 CPU")
	}
}

func TestAJobThatBacksOffHoldsUpADrain(t *testing.T) {
	options := defaults
	options.StopAfter = new(time.Second)
	for parallelism, want := range map[string]string{"parallelism: 1": "Done", "parallelism: 2": "Failed"} {
		inv := running(t, workers("a", "a"), owner("Job", "crunch", parallelism, "3", ""))
		playWith(t, inv, options, "drain n1 --timeout 5s").ends(want)
		playWith(t, inv, options, "drain n1 --timeout 15s").ends("Done")
	}
}

func TestNobodyMissesADaemonOnANodeThatIsOutOfService(t *testing.T) {
	inv := running(t, workers("a", "a"), owner("DaemonSet", "agent", "", "0", ""))
	play(t, inv, "fail node n1; wait; taint node n1 node.kubernetes.io/out-of-service=nodeshutdown:NoExecute").is(harm.Harmless)
}

func TestOnlyAKubeletReportsAJobsExitCode(t *testing.T) {
	policy := "podReplacementPolicy: Failed, podFailurePolicy: {rules: [{action: FailJob, onExitCodes: {operator: NotIn, values: [1]}}]}"
	inv := running(t, workers("a", "a"), owner("Job", "crunch", policy, "1", prefers("n1")))
	play(t, inv, "delete pod -l app=crunch --force").finds("JobFailed:crunch")
	play(t, inv, "delete node n1").finds("JobInterrupted:crunch")
}

func TestOnlyASchedulerThatWasSeenPlacesPods(t *testing.T) {
	pod := func(name, cpu string) string { return sized(name, cpu, "schedulerName: volcano") }
	unseen := withPending(t, running(t, workers("a")), pod("small", "1"), pod("large", "99"))
	play(t, unseen, "").has(harm.Scheduled, "").says("No scheduler named volcano seems to run")

	seen := withPending(t, running(t, workers("a")), pod("placed", "1"), pod("small", "1"), pod("large", "99"))
	seen.Pods[0].Spec.NodeName = seen.Nodes[0].Name
	play(t, seen, "").has(harm.Scheduled, "small@0")
	play(t, seen, "delete pod placed small").says("It fits no node")
}
