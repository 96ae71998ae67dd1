package cli

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/owenrumney/go-sarif/v3/pkg/report/v210/sarif"

	"github.com/berth/berth/internal/lint"
)

func checkOutput(t *testing.T, args ...string) []byte {
	t.Helper()
	var stdout, stderr bytes.Buffer
	if status := Run(t.Context(), append([]string{"check", "--fail-on=never"}, args...), nil, &stdout, &stderr); status != 0 {
		t.Fatalf("check %v: exit status %d: %s", args, status, &stderr)
	}
	return stdout.Bytes()
}

func checkResult(t *testing.T, args ...string) (result lint.Result, rules []string) {
	t.Helper()
	if err := json.Unmarshal(checkOutput(t, append(args, "-o", "json")...), &result); err != nil {
		t.Fatal(err)
	}
	for _, f := range result.Findings {
		rules = append(rules, f.Rule)
	}
	return result, rules
}

func TestCheckFindsTheMistakesOfPublicReports(t *testing.T) {
	specific := map[string]string{
		"control-plane-label-value": "unknown-node-label", "rollout-anti-affinity-deadlock": "rollout-deadlock",
		"selector-terms-are-ored": "terms-are-ored", "spread-counts-tainted-node": "spread-counts-unusable-nodes",
		"spread-zone-label-missing": "unknown-node-label", "tolerates-everything-cordoned": "blanket-toleration",
		"toleration-seconds-eviction-loop": "eviction-loop", "toleration-wrong-effect": "toleration-near-miss", "toleration-wrong-value": "toleration-near-miss",
	}
	cases, _ := filepath.Glob("testdata/reports/*.yaml")
	for _, path := range cases {
		want := specific[strings.TrimSuffix(filepath.Base(path), ".yaml")]
		if want == "" {
			want = "fits-nowhere"
		}
		for _, flag := range []string{"--from", "-f"} {
			if flag == "-f" && strings.Contains(path, "host-port") {
				want = "host-port-clash"
			}
			if _, rules := checkResult(t, flag, path); !slices.Contains(rules, want) {
				t.Errorf("%s %s: found %v, want %s", flag, path, rules, want)
			}
		}
	}
}

func TestCheckWritesValidSARIF(t *testing.T) {
	for _, args := range [][]string{{"--demo"}, {"-f", "testdata/reports/selector-terms-are-ored.yaml"}, {"-f", "../../deploy/reader.yaml"}} {
		// The library holds what it has decoded against the schema, so it must drop nothing, and lack no default.
		var log sarif.Report
		decoder := json.NewDecoder(bytes.NewReader(checkOutput(t, append(args, "-o", "sarif")...)))
		decoder.DisallowUnknownFields()
		if err := decoder.Decode(&log); err != nil {
			t.Fatal(err)
		}
		run := log.Runs[0]
		run.Language, run.Tool.Driver.Language, run.NewlineSequences = "en-US", "en-US", []string{"\n"}
		if err := log.Validate(); err != nil {
			t.Errorf("%v: %v", args, err)
		}
		if _, rules := checkResult(t, args...); len(run.Results) != len(rules) {
			t.Errorf("%v: %d results for %d findings", args, len(run.Results), len(rules))
		}
	}
}

func TestCheckOnOtherProjectsManifests(t *testing.T) {
	folder := filepath.Join(os.Getenv("BERTH_SHARED"), "data", "manifests")
	counts, err := os.ReadFile(filepath.Join(folder, "workloads.json"))
	if err != nil {
		t.Skip("BERTH_SHARED does not lead to the manifests")
	}
	var want map[string]struct{ Workloads, Nodes int }
	if err := json.Unmarshal(counts, &want); err != nil {
		t.Fatal(err)
	}
	findings := map[string][]string{
		"anchors-and-merges.yaml": {"refused"}, "cockroachdb-statefulset.yaml": {"budget-blocks-drain"}, "metrics-server-ha-patch.yaml": {"partial-object"},
	}
	for name, read := range want {
		result, rules := checkResult(t, "-f", filepath.Join(folder, name))
		if result.Read.Workloads != read.Workloads || result.Read.Nodes != read.Nodes || !slices.Equal(rules, findings[name]) {
			t.Errorf("%s: read %+v and found %v, want %+v and %v", name, result.Read, rules, read, findings[name])
		}
	}
}
