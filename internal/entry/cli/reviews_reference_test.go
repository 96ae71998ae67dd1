//go:build reference

package cli

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/tools/cache"
	"sigs.k8s.io/yaml"

	"github.com/berth/berth/internal/advice/fix"
	"github.com/berth/berth/internal/advice/resilience"
	"github.com/berth/berth/internal/advice/upgrade"
	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/question/plan"
	"github.com/berth/berth/internal/testkit/reference"
)

func (o *operator) plan(t *testing.T, step string) plan.Result {
	t.Helper()
	o.Await("all to run", func() bool { return len(o.settled(t, "-A")) == 0 })
	o.Await("every pod to be Ready", func() bool {
		pods, err := o.Client.CoreV1().Pods("").List(t.Context(), metav1.ListOptions{})
		must(t, err)
		return !slices.ContainsFunc(pods.Items, func(pod corev1.Pod) bool {
			return !kube.Finished(&pod) && (!kube.Ready(&pod) || pod.DeletionTimestamp != nil)
		})
	})
	return planResult(t, step+" "+strings.Join(o.flags(), " "))
}

func (o *operator) paste(t *testing.T, commands []string) {
	t.Helper()
	for _, command := range commands {
		if out, err := exec.CommandContext(t.Context(), "sh", "-c", command).CombinedOutput(); err != nil {
			t.Fatalf("%s: %v: %s", command, err, out)
		}
	}
}

// watchOutages returns a way to ask which workloads have since lost their last Ready pod, as "namespace/name".
func (o *operator) watchOutages(t *testing.T) func() []string {
	var mutex sync.Mutex
	var down []string
	ready := map[string]map[string]bool{}
	note := func(obj any, there bool) {
		pod, isPod := obj.(*corev1.Pod)
		if !isPod || metav1.GetControllerOf(pod) == nil || kube.Daemon(pod) || metav1.GetControllerOf(pod).Kind == "Job" {
			return
		}
		mutex.Lock()
		defer mutex.Unlock()
		name := pod.Namespace + "/" + strings.TrimSuffix(metav1.GetControllerOf(pod).Name, "-"+pod.Labels[appsv1.DefaultDeploymentUniqueLabelKey])
		if ready[name] == nil {
			ready[name] = map[string]bool{}
		}
		if there && kube.Ready(pod) && pod.DeletionTimestamp == nil {
			ready[name][pod.Name] = true
		} else if ready[name][pod.Name] {
			if delete(ready[name], pod.Name); len(ready[name]) == 0 {
				down = append(down, name)
			}
		}
	}
	factory := informers.NewSharedInformerFactory(o.Client, 0)
	_, err := factory.Core().V1().Pods().Informer().AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc: func(obj any) { note(obj, true) }, UpdateFunc: func(_, obj any) { note(obj, true) }, DeleteFunc: func(obj any) { note(obj, false) },
	})
	must(t, err)
	factory.Start(t.Context().Done())
	factory.WaitForCacheSync(t.Context().Done())
	return func() []string {
		mutex.Lock()
		defer mutex.Unlock()
		return slices.Compact(slices.Sorted(slices.Values(down)))
	}
}

func TestReferenceReviewsOfProduction(t *testing.T) {
	putOnPath(t, filepath.Dir(reference.Program(t, "kubectl")))
	o := newOperator(t, startProduction(t))
	t.Setenv("KUBECONFIG", o.Kubeconfig)

	stops := func(b upgrade.Blocker) bool { return b.Stops }
	blockers := o.plan(t, "replace nodes --all").Upgrade.Blockers
	if !slices.ContainsFunc(blockers, stops) {
		t.Fatalf("nothing stops the upgrade: %+v", blockers)
	}
	for _, b := range blockers {
		o.paste(t, b.Commands)
	}

	const sweep = "fail nodes --each zone"
	before := o.plan(t, sweep).Failures
	applied := slices.DeleteFunc(before.Changes, func(c resilience.Change) bool { return c.Manual })
	for _, change := range applied {
		o.paste(t, change.Commands)
	}
	after := o.plan(t, sweep).Failures
	for _, change := range applied {
		outages := 0
		if at := slices.IndexFunc(after.Exposed, func(e resilience.Exposure) bool { return e.Workload == change.Workload }); at >= 0 {
			outages = len(after.Exposed[at].Outages)
		}
		if t.Logf("%s: %s. %s", change.Workload, change.Summary, change.Outcome); outages > len(change.After) {
			t.Errorf("%d failures still take it down", outages)
		}
	}
	if t.Logf("exposed: %d before, %d after. %s", len(before.Exposed), len(after.Exposed), before.Together); len(applied) < 2 {
		t.Errorf("kubectl can apply only %d changes", len(applied))
	}

	const general = "eks.amazonaws.com/nodegroup=general"
	planned := o.plan(t, "replace nodes -l "+general).Upgrade
	pool := planned.Pools[0]
	if slices.ContainsFunc(planned.Blockers, stops) {
		t.Fatalf("after the fixes: %+v", planned)
	}
	outages := o.watchOutages(t)
	for nodes := range slices.Chunk(strings.Fields(o.Kubectl("get", "nodes", "-l", general, "-o", "jsonpath={..metadata.name}")), pool.Recommended.MaxSurge+pool.Recommended.MaxUnavailable) {
		o.replace(t, nodes, pool.Recommended.MaxSurge > 0)
	}
	o.plan(t, "")
	var interrupted []string
	for _, it := range pool.Interrupted {
		interrupted = append(interrupted, it.Workload)
	}
	withoutKind := regexp.MustCompile(`/\w+/`)
	named := withoutKind.ReplaceAllString(strings.Join(slices.Concat(interrupted, pool.Unguarded), " ")+" ", "/")
	t.Logf("with %+v, foretold: %v; seen: %v", *pool.Recommended, interrupted, outages())
	for _, name := range outages() {
		if !strings.Contains(named, name+" ") {
			t.Errorf("%s went down, and the plan did not name it", name)
		}
	}
}

// replace does one batch of a cloud's upgrade, with kubectl.
func (o *operator) replace(t *testing.T, nodes []string, surge bool) {
	t.Helper()
	add := func() {
		for _, node := range nodes {
			o.addNodes(t, []fix.Change{{Code: "AddNode", Node: node}})
		}
	}
	if surge {
		add()
	}
	o.Await("the new nodes", func() bool {
		return !strings.Contains(o.Kubectl("get", "nodes", "-o", "jsonpath={..taints}"), "not-ready")
	})
	o.Kubectl(append([]string{"cordon"}, nodes...)...)
	var drains sync.WaitGroup
	for _, node := range nodes {
		drains.Go(func() {
			if out, err := o.TryKubectl("", "drain", node, "--ignore-daemonsets", "--delete-emptydir-data", "--timeout=90s"); err != nil {
				why, _, _ := berth(t, "why -A")
				t.Errorf("%v: %s\n%s", err, out, why)
			}
		})
	}
	if drains.Wait(); !surge {
		add()
	}
	// A disk that is still in use when its node goes is held for six minutes.
	o.Await("the disks to be let go", func() bool {
		return o.Kubectl(append([]string{"get", "nodes", "-o", "jsonpath={..volumesInUse}"}, nodes...)...) == ""
	})
	o.Kubectl(append([]string{"delete", "node"}, nodes...)...)
}

// TestReferenceWorkflow lints the guide's workflow, and runs its steps on a repository with a chart and an overlay.
func TestReferenceWorkflow(t *testing.T) {
	putOnPath(t, filepath.Dir(reference.Program(t, "helm")))
	text := regexp.MustCompile("(?ms)^```yaml\n(.*?)^```$").FindStringSubmatch(manual(t)["docs/guides/ci.md"])[1]
	lint := exec.CommandContext(t.Context(), "actionlint", "-")
	lint.Stdin = strings.NewReader(text)
	if out, err := lint.CombinedOutput(); err != nil {
		t.Errorf("actionlint: %v: %s", err, out)
	}
	var workflow struct {
		Jobs map[string]struct{ Steps []struct{ Name, Run string } }
	}
	must(t, yaml.Unmarshal([]byte(text), &workflow))
	web, err := os.ReadFile(checkout + "/examples/web.yaml")
	must(t, err)
	chart := regexp.MustCompile(`replicas: \d+`).ReplaceAllString(strings.ReplaceAll(string(web), "web", "front"), "replicas: {{ .Values.replicas }}")

	for replicas, want := range map[string]string{"4": "No findings", "1": "no-longer-survives"} {
		dir := t.TempDir()
		files := map[string]string{"bin/gh": "#!/bin/sh\ncp \"$5\" posted.md\n", "bin/go": "#!/bin/sh\n", "base/cluster.json": answer(t, "snapshot --demo -")}
		for side, count := range map[string]string{"base": "3", "head": replicas} {
			files[side+"/chart/Chart.yaml"], files[side+"/chart/values.yaml"] = "{apiVersion: v2, name: shop, version: 1.0.0}", "replicas: "+count
			files[side+"/chart/templates/front.yaml"], files[side+"/overlays/production/web.yaml"] = chart, strings.ReplaceAll(string(web), "web", "back")
			files[side+"/overlays/production/kustomization.yaml"] = "{namespace: shop, resources: [web.yaml]}"
		}
		for name, content := range files {
			must(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o755))
			must(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o755))
		}
		var failed []string
		for _, step := range workflow.Jobs["check"].Steps {
			cmd := exec.CommandContext(t.Context(), "bash", "-e", "-c", step.Run)
			cmd.Dir, cmd.Env = dir, append(os.Environ(), "PATH="+dir+"/bin:"+os.Getenv("PATH"), "KUBECONFIG="+dir+"/kubeconfig", "GITHUB_STEP_SUMMARY=summary.md")
			if out, err := cmd.CombinedOutput(); err != nil {
				failed = append(failed, step.Name+string(out))
			}
		}
		posted, _ := os.ReadFile(filepath.Join(dir, "posted.md"))
		if !strings.Contains(string(posted), want) || strings.Join(failed, " ") != map[string]string{"1": "Check"}[replicas] {
			t.Errorf("with %s replicas, these failed: %v; and it posted:\n%s", replicas, failed, posted)
		}
	}
}
