package cli

import (
	"bytes"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/owenrumney/go-sarif/v3/pkg/report/v210/sarif"
	"github.com/xeipuuv/gojsonschema"

	"github.com/berth/berth/internal/question/check"
)

func checkOutput(t *testing.T, args ...string) []byte {
	t.Helper()
	var stdout, stderr bytes.Buffer
	if status := execute(t.Context(), newRootCommand(), append([]string{"check", "--fail-on=never"}, args...), nil, &stdout, &stderr); status != 0 {
		t.Fatalf("check %v: exit status %d: %s", args, status, &stderr)
	}
	return stdout.Bytes()
}

func checkResult(t *testing.T, args ...string) (result check.Result, rules []string) {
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

// sarifSchema takes the official schema from go-sarif, which has it only as an unexported string.
func sarifSchema(t *testing.T) gojsonschema.JSONLoader {
	t.Helper()
	folder, err := exec.CommandContext(t.Context(), "go", "list", "-f", "{{.Dir}}", reflect.TypeFor[sarif.Report]().PkgPath()).Output()
	if err != nil {
		t.Fatal(err)
	}
	source, err := os.ReadFile(filepath.Join(strings.TrimSpace(string(folder)), "schema.go"))
	if err != nil {
		t.Fatal(err)
	}
	return gojsonschema.NewBytesLoader(source[bytes.IndexByte(source, '`')+1 : bytes.LastIndexByte(source, '`')])
}

func TestCheckWritesValidSARIF(t *testing.T) {
	schema := sarifSchema(t)
	for _, args := range [][]string{{"--demo"}, {"-f", "testdata/reports/selector-terms-are-ored.yaml"}, {"-f", "../../../deploy/reader.yaml"}} {
		output := checkOutput(t, append(args, "-o", "sarif")...)
		verdict, err := gojsonschema.Validate(schema, gojsonschema.NewBytesLoader(output))
		if err != nil {
			t.Fatal(err)
		}
		if !verdict.Valid() {
			t.Errorf("%v: %v", args, verdict.Errors())
		}
		log, err := sarif.FromBytes(output)
		if _, rules := checkResult(t, args...); err != nil || len(log.Runs[0].Results) != len(rules) {
			t.Errorf("%v: the results are not the findings %v: %v", args, rules, err)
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
		"karpenter-spread.yaml": {"rollout-skews-spread", "rollout-skews-spread"}, // two hard spreads without matchLabelKeys
	}
	for name, read := range want {
		result, rules := checkResult(t, "-f", filepath.Join(folder, name))
		if result.Read.Workloads != read.Workloads || result.Read.Nodes != read.Nodes || !slices.Equal(rules, findings[name]) {
			t.Errorf("%s: read %+v and found %v, want %+v and %v", name, result.Read, rules, read, findings[name])
		}
	}
}
