//go:build reference

package cli

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth/berth/internal/question/why"
	"github.com/berth/berth/internal/testkit/reference"
)

// stuckWorkload writes an object called app, whose pods have the label app=app and these further fields in their spec.
func stuckWorkload(kind string, replicas int, requests, spec string) string {
	spec = fmt.Sprintf("containers: [{name: main, image: app, resources: {requests: {%s}}}], terminationGracePeriodSeconds: 0, %s", requests, spec)
	template := "template: {metadata: {labels: {app: app}}, spec: {" + spec + "}}"
	switch kind {
	case "Pod":
		return "{apiVersion: v1, kind: Pod, metadata: {name: app, labels: {app: app}}, spec: {" + spec + "}}"
	case "Job":
		return "{apiVersion: batch/v1, kind: Job, metadata: {name: app}, spec: {" + template + "}}"
	case "CronJob":
		return "{apiVersion: batch/v1, kind: CronJob, metadata: {name: app}, spec: {schedule: '0 0 29 2 *', jobTemplate: {spec: {" + template + "}}}}"
	case "DaemonSet":
	default:
		template += fmt.Sprintf(", replicas: %d", replicas)
	}
	return fmt.Sprintf("{apiVersion: apps/v1, kind: %s, metadata: {name: app}, spec: {selector: {matchLabels: {app: app}}, %s}}", kind, template)
}

func TestReferenceFirstFixGetsThePodBound(t *testing.T) {
	const (
		onWorker1 = "nodeSelector: {topology.kubernetes.io/zone: zone-a}"
		own       = "labelSelector: {matchLabels: {app: app}}"
		apart     = "affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: kubernetes.io/hostname, " + own + "}]}}"
		spreadBy  = "topologySpreadConstraints: [{maxSkew: 1, whenUnsatisfiable: DoNotSchedule, " + own + ", topologyKey: "
	)
	cases := []struct {
		name string
		// before and after are kubectl's arguments, around applying the manifest.
		before   []string
		manifest string
		after    string
		running  int
		fix      string
	}{
		{name: "a StatefulSet's toleration has the wrong value", before: []string{"taint nodes worker-1 gpu=present:NoSchedule"},
			manifest: stuckWorkload("StatefulSet", 1, "", onWorker1+", tolerations: [{key: gpu, value: 'true', effect: NoSchedule}]"), running: 1, fix: "mend the toleration's value"},
		{name: "a bare pod's toleration has the wrong effect", before: []string{"taint nodes worker-1 team=a:NoExecute"},
			manifest: stuckWorkload("Pod", 1, "", onWorker1+", tolerations: [{key: team, value: a, effect: NoSchedule}]"), running: 1, fix: "tolerate team=a:NoExecute"},
		{name: "a toleration and a smaller request", before: []string{"taint nodes worker-1 team=a:NoSchedule"},
			manifest: stuckWorkload("Deployment", 1, "cpu: 5", onWorker1), running: 1, fix: "tolerate team=a:NoSchedule, and lower its cpu request"},
		{name: "a Job's selector is misspelt and its node cordoned", before: []string{"label nodes worker-2 disk=ssd", "cordon worker-2"},
			manifest: stuckWorkload("Job", 1, "", "restartPolicy: Never, nodeSelector: {disk: SSD}"), running: 1, fix: "mend the nodeSelector to disk=ssd, and uncordon worker-2"},
		{name: "a CronJob asks for too much memory", manifest: stuckWorkload("CronJob", 1, "memory: 20Gi", "restartPolicy: Never"),
			after: "create job app-1 --from=cronjob/app", running: 1, fix: "lower its memory request"},
		{name: "a forgotten taint", before: []string{"taint nodes worker-1 maintenance:NoSchedule", "delete nodes worker-2 worker-3"},
			manifest: stuckWorkload("ReplicaSet", 2, "", ""), running: 2, fix: "remove the taint maintenance:NoSchedule"},
		{name: "no node has the label", manifest: stuckWorkload("Deployment", 2, "", "nodeSelector: {accelerator: none}"), running: 2, fix: "label worker-1"},
		{name: "a bare pod's node affinity has an old key, beside label keys", running: 1, fix: "mend the node affinity",
			manifest: stuckWorkload("Pod", 1, "", "topologySpreadConstraints: [{maxSkew: 1, whenUnsatisfiable: DoNotSchedule, topologyKey: kubernetes.io/hostname, labelSelector: {}, matchLabelKeys: [app]}], affinity: {nodeAffinity: "+
				"{requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [{matchExpressions: [{key: failure-domain.beta.kubernetes.io/zone, operator: In, values: [zone-b]}]}]}}}")},
		{name: "a rollout waits for itself", manifest: stuckWorkload("Deployment", 3, "", apart), after: "rollout status deployment/app --timeout=60s\nset image deployment/app main=app:2", running: 3, fix: "maxUnavailable 1"},
		{name: "a rollout waits for old pods that are not Ready", running: 3, fix: "maxUnavailable 1",
			manifest: stuckWorkload("Deployment", 3, "", apart+", readinessGates: [{conditionType: example.com/never}]"),
			after: "wait --for=jsonpath={.status.replicas}=3 deployment/app\nwait --for=condition=ContainersReady pod --all\n" +
				`patch deployment app -p {"spec":{"template":{"spec":{"readinessGates":null}}}}`},
		{name: "spread counts the control plane", manifest: stuckWorkload("Deployment", 4, "", spreadBy+"kubernetes.io/hostname}]"), running: 4, fix: "nodeTaintsPolicy: Honor"},
		{name: "spread goes by a label that no node has", manifest: stuckWorkload("StatefulSet", 2, "", spreadBy+"example.com/rack}]"), running: 2, fix: "ScheduleAnyway"},
		{name: "a DaemonSet finds its node full", before: []string{"create deployment filler --image=filler --replicas=0", "set resources deployment/filler --requests=cpu=4", "scale deployment/filler --replicas=3", "rollout status deployment/filler"},
			manifest: stuckWorkload("DaemonSet", 0, "cpu: 100m", onWorker1), running: 1, fix: "system-node-critical"},
		{name: "nobody serves the scheduler name", manifest: stuckWorkload("Deployment", 1, "", "schedulerName: retired"), running: 1, fix: "use the default scheduler"},
		{name: "a gate", manifest: stuckWorkload("Pod", 1, "", "schedulingGates: [{name: example.com/queue}]"), running: 1, fix: "remove the gates"},
	}

	c := reference.Start(t)
	c.StartKubelets()
	c.StartControllers()
	c.StartScheduler()
	for i, test := range cases {
		t.Run(test.name, func(t *testing.T) {
			namespace := fmt.Sprintf("case-%d", i)
			kubectl := func(args string) string {
				return c.Kubectl(append([]string{"-n", namespace}, strings.Fields(args)...)...)
			}
			pods := func(keep func(corev1.Pod) bool) []corev1.Pod {
				list, err := c.Client.CoreV1().Pods(namespace).List(t.Context(), metav1.ListOptions{LabelSelector: "app=app"})
				if err != nil {
					t.Fatal(err)
				}
				return slices.DeleteFunc(list.Items, func(pod corev1.Pod) bool { return pod.DeletionTimestamp != nil || !keep(pod) })
			}
			bound := func(pod corev1.Pod) bool { return pod.Spec.NodeName != "" }
			unbound := func(pod corev1.Pod) bool { return pod.Spec.NodeName == "" }

			c.CreateNodes()
			kubectl("create namespace " + namespace)
			defer func() {
				kubectl("delete cronjobs,jobs,deployments,replicasets,statefulsets,daemonsets --all --wait=false")
				kubectl("delete pods --all --force --grace-period=0")
				kubectl("delete nodes --all")
			}()
			c.Await("healthy nodes", func() bool { return !strings.Contains(kubectl("get nodes -o jsonpath={..taints}"), "not-ready") })
			for _, args := range test.before {
				kubectl(args)
			}
			if out, err := c.TryKubectl("---\n"+test.manifest, "-n", namespace, "apply", "-f", "-"); err != nil {
				t.Fatal(out, err)
			}
			for args := range strings.Lines(test.after) {
				kubectl(args)
			}
			c.Await("a pod that is stuck", func() bool {
				return len(pods(func(pod corev1.Pod) bool {
					return unbound(pod) && (len(pod.Status.Conditions) > 0 || pod.Spec.SchedulerName != corev1.DefaultSchedulerName)
				})) > 0
			})
			var answer *why.Answer
			c.Await("the other replicas to start", func() bool {
				result := whyResult(t, "--kubeconfig", c.Kubeconfig, "-n", namespace)
				answer = result.Pods[0]
				return !slices.ContainsFunc(result.Pods, func(a *why.Answer) bool { return a.Status == why.Bound || a.Status == why.Schedulable })
			})
			if len(answer.Fixes) == 0 || !strings.Contains(answer.Fixes[0].Summary, test.fix) {
				t.Fatalf("want a first fix with %q:\n%s", test.fix, whyText(t, "--kubeconfig", c.Kubeconfig, "-n", namespace))
			}

			// The commands are taken from the text, as a reader would paste them.
			text, _, _ := strings.Cut(whyText(t, "--kubeconfig", c.Kubeconfig, "-n", namespace), "Or, also tried")
			for line := range strings.Lines(text) {
				if !strings.HasPrefix(line, "    kubectl ") {
					continue
				}
				shell := exec.CommandContext(t.Context(), "sh", "-ec", line)
				shell.Env = append(os.Environ(), "KUBECONFIG="+c.Kubeconfig, "PATH="+filepath.Dir(reference.Program(t, "kubectl"))+":"+os.Getenv("PATH"))
				if out, err := shell.CombinedOutput(); err != nil {
					t.Fatalf("%s: %v: %s", line, err, out)
				}
			}
			c.Await("kube-scheduler to bind the pods", func() bool { return len(pods(unbound)) == 0 && len(pods(bound)) == test.running })
		})
	}
}

// No kubelet runs, so the victim stays Terminating and the nomination stands.
func TestReferenceNominatedPodHoldsItsRoom(t *testing.T) {
	c := reference.Start(t, "--disable-admission-plugins=ServiceAccount,TaintNodesByCondition")
	c.CreateNodes()
	c.StartScheduler()
	c.Kubectl("create", "priorityclass", "high", "--value=100")
	create := func(name string, cpu int, spec string) {
		c.Apply(fmt.Sprintf("---\n{apiVersion: v1, kind: Pod, metadata: {name: %s}, spec: {nodeSelector: {kubernetes.io/hostname: worker-1}, "+
			"containers: [{name: main, image: app, resources: {requests: {cpu: %d}}}], %s}}", name, cpu, spec))
	}
	status := func(pod, path string) string {
		return c.Kubectl("get", "pod", pod, "-o", "jsonpath={.status."+path+"}")
	}

	create("victim", 2, "nodeName: worker-1")
	create("nominee", 3, "priorityClassName: high")
	c.Await("the nomination", func() bool { return status("nominee", "nominatedNodeName") == "worker-1" })
	create("latecomer", 2, "") // it would fit beside the victim
	c.Restart(reference.Scheduler)
	c.Await("a second look at the nominee", func() bool {
		return strings.Contains(status("nominee", "conditions[0].message"), "terminating pod") && status("latecomer", "conditions[0].message") != ""
	})

	answers := whyResult(t, "--kubeconfig", c.Kubeconfig).Pods
	if len(answers) != 2 || len(answers[1].Fixes) > 0 || !strings.Contains(strings.Join(answers[1].Notes, " "), "goes there once they have terminated") {
		t.Fatalf("want the latecomer, and the nominee waiting for its victim:\n%s", whyText(t, "--kubeconfig", c.Kubeconfig))
	}
	for _, a := range answers {
		if want := status(a.Name, "conditions[0].message"); a.SchedulerMessage != want {
			t.Errorf("%s:\n got %s\nwant %s", a.Name, a.SchedulerMessage, want)
		}
	}
}
