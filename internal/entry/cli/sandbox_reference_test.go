//go:build reference && unix

package cli

import (
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/berth/berth/internal/testkit/reference"
)

// inSandbox runs berth sandbox with real kubectl and Helm on the path.
func inSandbox(t *testing.T, args ...string) {
	t.Helper()
	cmd, home := exec.CommandContext(t.Context(), "berth", append([]string{"sandbox"}, args...)...), t.TempDir()
	cmd.Env = append(os.Environ(), "HOME="+home, "WALK_TMP="+home, "KUBECONFIG="+filepath.Join(home, "unused"),
		"PATH="+filepath.Dir(reference.Program(t, "kubectl"))+":"+os.Getenv("PATH"))
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
}

// TestReferenceSandboxScripts runs the walkthroughs, which real Kubernetes passes too, and the scripts about what only
// a sandbox does. A script's first line may give flags.
func TestReferenceSandboxScripts(t *testing.T) {
	walkthroughs, _ := filepath.Glob("testdata/walkthroughs/[0-9]*.sh")
	own, _ := filepath.Glob("testdata/kubectl/*.sh")
	if len(walkthroughs) == 0 || len(own) == 0 {
		t.Fatal("the scripts are missing")
	}
	for _, script := range slices.Concat(walkthroughs, own) {
		t.Run(filepath.Base(script), func(t *testing.T) {
			t.Parallel()
			text, err := os.ReadFile(script)
			if err != nil {
				t.Fatal(err)
			}
			flags := strings.TrimPrefix(regexp.MustCompile(`^# flags:.*`).FindString(string(text)), "# flags:")
			inSandbox(t, append(strings.Fields(flags), "--", "bash", script)...)
		})
	}
}

// TestReferenceSandboxManifests applies real projects to a sandbox and to Kubernetes. Schedulers break ties
// differently, so the nodes are first made unlike each other.
func TestReferenceSandboxManifests(t *testing.T) {
	shared := os.Getenv("BERTH_SHARED")
	if shared == "" {
		t.Skip("BERTH_SHARED is not set")
	}
	cluster := reference.Start(t)
	cluster.CreateNodes()
	cluster.StartKubelets()
	cluster.StartControllers()
	cluster.StartScheduler()
	box := startForeground(t, "berth")

	manifest := func(name string) string { return filepath.Join(shared, "data", "manifests", name+".yaml") }
	for _, args := range [][]string{
		{"wait", "nodes", "--all", "--for=condition=Ready"},
		{"taint", "node", "worker-1", "pool=video:NoSchedule"},
		{"taint", "node", "worker-1", "worker-3", "control-plane", "worn:PreferNoSchedule"},
		{"create", "namespace", "monitoring"},
		{"apply", "-f", manifest("node-exporter")},
		{"apply", "-f", manifest("ingress-nginx-kind")},
		{"apply", "-f", manifest("calico-typha")},
	} {
		cluster.Kubectl(args...)
		cmd := exec.CommandContext(t.Context(), reference.Program(t, "kubectl"), append(args, "--kubeconfig", box.kubeconfig, "--cache-dir", t.TempDir())...)
		if out, err := cmd.CombinedOutput(); err != nil || strings.Contains(string(out), "Warning") {
			t.Fatalf("kubectl %v: %v\n%s", args, err, out)
		}
	}
	const workloads = 5
	var want, got map[string][]string
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(200 * time.Millisecond) {
		if want, got = runningPods(t, cluster.Client), runningPods(t, box.client); len(got) == workloads && maps.EqualFunc(want, got, slices.Equal) {
			t.Log(got)
			return
		}
	}
	t.Errorf("%d workloads run in the sandbox; -Kubernetes +sandbox:\n%s", len(got), cmp.Diff(want, got))
}

// runningPods returns the nodes of the running pods, by their first container.
func runningPods(t *testing.T, client kubernetes.Interface) map[string][]string {
	pods, err := client.CoreV1().Pods("").List(t.Context(), metav1.ListOptions{FieldSelector: "status.phase=" + string(corev1.PodRunning)})
	if err != nil {
		t.Fatal(err)
	}
	nodes := map[string][]string{}
	for _, pod := range pods.Items {
		name := pod.Spec.Containers[0].Name
		nodes[name] = append(nodes[name], pod.Spec.NodeName)
		slices.Sort(nodes[name])
	}
	return nodes
}
