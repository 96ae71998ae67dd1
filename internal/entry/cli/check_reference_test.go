//go:build reference

package cli

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/berth/berth/internal/question/check"
	"github.com/berth/berth/internal/testkit/reference"
)

// The workloads fill the nodes, so each would be refused if its own pods counted against it.
func TestReferenceHealthyClusterPassesItsOwnCheck(t *testing.T) {
	const apart = "affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: app}}}]}}"
	named := func(name, manifest string) string {
		return "---\n" + strings.NewReplacer("name: app", "name: "+name, "app: app", "app: "+name).Replace(manifest) + "\n"
	}
	manifests := named("web", stuckWorkload("Deployment", 3, "cpu: 2", apart)) +
		named("db", stuckWorkload("StatefulSet", 1, "cpu: 1500m", "nodeSelector: {topology.kubernetes.io/zone: zone-a}")) +
		named("agent", stuckWorkload("DaemonSet", 0, "cpu: 500m", "tolerations: [{operator: Exists}]")) +
		named("debug", stuckWorkload("Pod", 1, "cpu: 1500m", "nodeSelector: {topology.kubernetes.io/zone: zone-b}")) +
		named("nightly", stuckWorkload("CronJob", 1, "cpu: 3", "restartPolicy: Never"))
	c := reference.Start(t)
	c.CreateNodes()
	c.StartKubelets()
	c.StartControllers()
	c.StartScheduler()
	c.Apply(manifests)
	for _, workload := range []string{"deployment/web", "statefulset/db", "daemonset/agent"} {
		c.Kubectl("rollout", "status", workload, "--timeout=60s")
	}

	path, snapshot := filepath.Join(t.TempDir(), "manifests.yaml"), filepath.Join(t.TempDir(), "cluster.json")
	if err := os.WriteFile(path, []byte(manifests), 0o600); err != nil {
		t.Fatal(err)
	}
	if status := execute(t.Context(), newRootCommand(), []string{"snapshot", "--kubeconfig", c.Kubeconfig, snapshot}, nil, io.Discard, t.Output()); status != 0 {
		t.Fatalf("snapshot: exit status %d", status)
	}
	for _, args := range [][]string{{"-f", path, "--from", snapshot}, {"--from", snapshot}, {"-f", path, "--live", "--kubeconfig", c.Kubeconfig}} {
		result, _ := checkResult(t, args...)
		if result.Checked != 5 || result.Read.Nodes != 4 {
			t.Errorf("%v: checked %d workloads against %d nodes", args, result.Checked, result.Read.Nodes)
		}
		for _, f := range result.Findings {
			if f.Severity == check.Error {
				t.Errorf("%v: %+v", args, f)
			}
		}
	}
}
