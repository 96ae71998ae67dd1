package cli

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/testkit/manifest"
)

func dumpOf(t *testing.T, documents ...string) string {
	t.Helper()
	var text strings.Builder
	for obj := range manifest.DumpOf(manifest.Running(t, documents...).Cluster).All() {
		obj = obj.DeepCopyObject().(kube.Object)
		obj.GetObjectKind().SetGroupVersionKind(kube.KindOf(obj).GroupVersionKind())
		text.WriteString("---\n" + kube.JSON(obj) + "\n")
	}
	path := filepath.Join(t.TempDir(), "dump.yaml")
	if err := os.WriteFile(path, []byte(text.String()), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestAQueueOfJobsIsOneTroubleAndEachGetsItsOwnAnswer(t *testing.T) {
	documents := []string{manifest.Nodes(strings.Repeat("a", 100)), manifest.Workload(kube.Deployment, "filler", "replicas: 400", "")}
	for i := range 250 {
		documents = append(documents, manifest.Workload(kube.Job, fmt.Sprint("queued-", i), "", "nodeSelector: {name: n1}"))
	}
	dump := dumpOf(t, documents...)
	if text := whyText(t, "--from", dump); !strings.HasPrefix(text, "1 trouble.") || strings.Contains(text, "no safe fix") {
		t.Errorf("the triage is:\n%s", text)
	}
	all := whyResult(t, "--from", dump).Pods
	last := all[len(all)-1]
	alone := whyResult(t, "--from", dump, "pod/"+last.Name).Pods[0]
	last.Fixes, last.Notes, alone.Fixes, alone.Notes = nil, nil, nil, nil
	if kube.JSON(last) != kube.JSON(alone) {
		t.Errorf("among the others: %s\nalone: %s", kube.JSON(last), kube.JSON(alone))
	}
}

func TestBriefJSONAnswersOnceForReplicas(t *testing.T) {
	dump := dumpOf(t, manifest.Nodes("ab"), manifest.Workload(kube.Deployment, "web", "replicas: 20", ""))
	full, brief := whyResult(t, "--from", dump), whyResult(t, "--from", dump, "--brief")
	if len(full.Pods) != 12 || len(brief.Pods) != 1 || len(brief.Pods[0].Alike) != 11 || len(brief.Pods[0].Nodes) > 0 {
		t.Fatalf("%d answers in full, and in brief: %s", len(full.Pods), kube.JSON(brief.Pods))
	}
	want := full.Pods[0]
	want.Alike, want.Nodes, want.NodesOmitted = brief.Pods[0].Alike, brief.Pods[0].Nodes, 2
	if kube.JSON(want) != kube.JSON(brief.Pods[0]) || kube.JSON(full.Troubles) != kube.JSON(brief.Troubles) {
		t.Errorf("in full: %s\nin brief: %s", kube.JSON(want), kube.JSON(brief.Pods[0]))
	}
}
