package controllers_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/cluster/store"
	"github.com/berth/berth/internal/cluster/workload"
	"github.com/berth/berth/internal/simulation/steps"
	"github.com/berth/berth/internal/testkit/manifest"
)

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func names(c *manifest.Cluster, kind kube.Kind) string {
	var found []string
	for obj := range c.List(kind, "") {
		found = append(found, obj.GetName())
	}
	return strings.Join(found, " ")
}

func TestOrderAndPaceOfWorkloads(t *testing.T) {
	const restart = "rollout restart "
	for name, test := range map[string]struct {
		kind                         kube.Kind
		spec, step, created, stopped string
	}{
		"a Deployment surges first": {kube.Deployment, "replicas: 3, strategy: {rollingUpdate: {maxSurge: 1, maxUnavailable: 0}}",
			restart + "deploy/w", "w@0 w@10 w@20", "w@10 w@20 w@30"},
		"a Deployment without surge stops first": {kube.Deployment, "replicas: 3, strategy: {rollingUpdate: {maxSurge: 0, maxUnavailable: 2}}",
			restart + "deploy/w", "w@0 w@0 w@10", "w@0 w@0 w@10"},
		"25% of five is two more or one fewer": {kube.Deployment, "replicas: 5",
			restart + "deploy/w", "w@0 w@0 w@0 w@10 w@10", "w@0 w@10 w@10 w@10 w@20"},
		"minReadySeconds slows a rollout": {kube.Deployment, "replicas: 2, minReadySeconds: 7", restart + "deploy/w", "w@0 w@17", "w@17 w@34"},
		"Recreate waits until the old pods are gone": {kube.Deployment, "replicas: 2, strategy: {type: Recreate}",
			restart + "deploy/w", "w@5 w@5", "w@0 w@0"},
		"a ReplicaSet replaces a pod that is still stopping": {kube.ReplicaSet, "replicas: 1", "delete pods --all", "w@0", "w@0"},

		"a StatefulSet waits for the name": {kube.StatefulSet, "replicas: 1", "delete pod w-0", "w-0@5", "w-0@0"},
		"a StatefulSet grows in order":     {kube.StatefulSet, "replicas: 1", "scale sts/w --replicas=3", "w-1@0 w-2@10", ""},
		"a StatefulSet shrinks in reverse": {kube.StatefulSet, "replicas: 3", "scale sts/w --replicas=1", "", "w-2@0 w-1@5"},
		"a parallel one grows at once":     {kube.StatefulSet, "replicas: 1, podManagementPolicy: Parallel", "scale sts/w --replicas=3", "w-1@0 w-2@0", ""},
		"a StatefulSet rolls from the top": {kube.StatefulSet, "replicas: 2", restart + "sts/w", "w-1@5 w-0@20", "w-1@0 w-0@15"},
		"a rollout ends at the partition":  {kube.StatefulSet, "replicas: 3, updateStrategy: {rollingUpdate: {partition: 2}}", restart + "sts/w", "w-2@5", "w-2@0"},
		"OnDelete replaces no pod":         {kube.StatefulSet, "replicas: 2, updateStrategy: {type: OnDelete}", restart + "sts/w", "", ""},

		"a DaemonSet rolls node by node": {kube.DaemonSet, "", restart + "ds/w", "w@5 w@20 w@35", "w@0 w@15 w@30"},
		"a DaemonSet rounds 50% up": {kube.DaemonSet, "updateStrategy: {rollingUpdate: {maxUnavailable: 50%}}",
			restart + "ds/w", "w@5 w@5 w@20", "w@0 w@0 w@15"},
		"a DaemonSet surges": {kube.DaemonSet, "updateStrategy: {rollingUpdate: {maxSurge: 1, maxUnavailable: 0}}",
			restart + "ds/w", "w@0 w@10 w@20", "w@10 w@20 w@30"},
	} {
		t.Run(name, func(t *testing.T) {
			c := manifest.Running(t, manifest.Nodes("aaa"), manifest.Workload(test.kind, "w", test.spec, ""))
			c.Play(test.step)
			c.Expect(manifest.Timeline{"created": test.created, "stopped": test.stopped})
		})
	}
}

func TestReplicaSetAdoptsPodsAndGivesThemUpInOrder(t *testing.T) {
	c := manifest.Running(t, manifest.Nodes("aaaa"), manifest.Pod("other", "nodeName: n4"))
	// From the oldest to the youngest, which only decides when nothing else does.
	for i, pod := range [][2]string{
		{"w-pending", "nodeSelector: {name: none}"}, {"w-cheap", "nodeName: n4"}, {"w-old", "nodeName: n1"}, {"w-crowded", "nodeName: n1"}, {"w-young", "nodeName: n2"},
	} {
		c.Apply(manifest.Pod(pod[0], pod[1]))
		c.Wait(4 * time.Hour >> (2 * i)) // Kubernetes compares ages by their logarithm
	}
	c.Apply(manifest.Workload(kube.ReplicaSet, "w", "replicas: 5", ""))
	c.Play(`patch pod w-cheap -p '{"metadata":{"annotations":{"controller.kubernetes.io/pod-deletion-cost":"-1"}}}'`)
	for _, step := range [][2]string{
		{"4", "w-cheap w-crowded w-old w-young"}, {"3", "w-crowded w-old w-young"}, {"2", "w-old w-young"}, {"1", "w-old"},
	} {
		c.Play("scale rs/w --replicas=" + step[0])
		equal(t, "pods", names(c, kube.Pod), "other "+step[1])
	}
	c.Play("label pod w-old app=debug --overwrite")
	equal(t, "owners of the relabelled pod", len(c.Pod("w-old").OwnerReferences), 0)
	equal(t, "pods with its replacement", c.Count(kube.Pod), 3)
}

func TestStatefulSetClaims(t *testing.T) {
	const claims = "volumeClaimTemplates: [{metadata: {name: data}, spec: {storageClassName: disk, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}]"
	for _, test := range []struct{ policy, step, want string }{
		{"", "scale sts/db --replicas=1", "data-db-0 data-db-1"},
		{"", "delete sts db", "data-db-0 data-db-1"},
		{"whenScaled: Delete", "scale sts/db --replicas=1", "data-db-0"},
		{"whenDeleted: Delete", "delete sts db", ""},
	} {
		c := manifest.Running(t, manifest.Nodes("a"), manifest.Object(kube.StorageClass, "disk", "provisioner: disk.example.com"),
			manifest.Workload(kube.StatefulSet, "db", "replicas: 2, persistentVolumeClaimRetentionPolicy: {"+test.policy+"}, "+claims, ""))
		c.Play(test.step)
		equal(t, test.step+" with {"+test.policy+"}", names(c, kube.PersistentVolumeClaim), test.want)
	}
}

func TestWhereADaemonSetBelongs(t *testing.T) {
	c := manifest.Running(t, manifest.Nodes("aaab"))
	c.Play("cordon n2; taint nodes n3 gpu:NoSchedule")
	c.Apply(manifest.Workload(kube.DaemonSet, "agent", "", "nodeSelector: {topology.kubernetes.io/zone: a}"))
	for _, test := range []struct {
		step, nodes string
		desired     int32
	}{
		{"wait", "n1 n2", 2},
		{"taint nodes n3 gpu:NoSchedule-", "n1 n2 n3", 3},
		{"taint nodes n1 gpu:NoSchedule", "n1 n2 n3", 2}, // it may stay, but would not be started
		{"taint nodes n1 gpu:NoExecute", "n2 n3", 2},
		{"label node n2 topology.kubernetes.io/zone=b --overwrite", "n3", 1},
	} {
		c.Play(test.step)
		var nodes []string
		for pod := range store.Each[*corev1.Pod](c) {
			nodes = append(nodes, pod.Spec.NodeName)
		}
		slices.Sort(nodes)
		equal(t, "nodes after "+test.step, strings.Join(nodes, " "), test.nodes)
		equal(t, "desired after "+test.step, store.Get[*appsv1.DaemonSet](c, "default", "agent").Status.DesiredNumberScheduled, test.desired)
	}
}

func TestJobs(t *testing.T) {
	const kill = "wait 30s; delete pods --all --force --grace-period=0; "
	for name, test := range map[string]struct {
		spec, steps, created, end string
		succeeded, failed         int32
	}{
		"no more pods than completions": {"completions: 3, parallelism: 2", "wait", "j@0 j@0 j@70", batchv1.JobReasonCompletionsReached, 3, 0},
		"the delay doubles from 10s":    {"backoffLimit: 2", kill + kill + "wait", "j@0 j@40 j@80", batchv1.JobReasonCompletionsReached, 1, 2},
		"one failure too many":          {"backoffLimit: 1", kill + kill + "wait", "j@0 j@40", batchv1.JobReasonBackoffLimitExceeded, 0, 2},
	} {
		t.Run(name, func(t *testing.T) {
			c := manifest.Running(t, manifest.Nodes("a"))
			c.Apply(manifest.Workload(kube.Job, "j", test.spec, ""))
			c.Play(test.steps)
			c.Expect(manifest.Timeline{"created": test.created})
			job := store.Get[*batchv1.Job](c, "default", "j")
			equal(t, "succeeded and failed", [2]int32{job.Status.Succeeded, job.Status.Failed}, [2]int32{test.succeeded, test.failed})
			if end := workload.JobEnd(job); end == nil || end.Reason != test.end {
				t.Errorf("it ends with %v, want %s", end, test.end)
			}
		})
	}
}

func TestAStuckRolloutOfACustomWorkloadComesToRest(t *testing.T) {
	asRollout := strings.NewReplacer("apps/v1", "argoproj.io/v1alpha1", "Deployment", "Rollout")
	c := manifest.Running(t, manifest.Nodes("a"), asRollout.Replace(manifest.Workload(kube.Deployment, "w", "replicas: 1", "")))
	patch, err := steps.Parse(kube.Command{"patch", "rollout/w", "--type=merge", "-p", `{"spec":{"template":{"spec":{"nodeSelector":{"name":"none"}}}}}`},
		steps.Scope{Namespace: "default", CustomKinds: []kube.Kind{"Rollout.argoproj.io"}})
	if err != nil {
		t.Fatal(err)
	}
	c.PlaySteps(patch)
	c.Wait(time.Hour)
	equal(t, "pods, old and new", c.Count(kube.Pod), 2)
	_, more := c.Next()
	equal(t, "a controller has more to do", more, false)
}
