package plan

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/berth/berth/internal/advice/harm"
	"github.com/berth/berth/internal/cluster/inventory"
	"github.com/berth/berth/internal/cluster/snapshot"
	"github.com/berth/berth/internal/cluster/source"
)

func snapshotOf(t *testing.T, inv *inventory.Inventory) *inventory.Inventory {
	t.Helper()
	var text bytes.Buffer
	if _, err := snapshot.Write(t.Context(), &text, inv, snapshot.Formats["json"]); err != nil {
		t.Fatal(err)
	}
	if strings.Contains(text.String(), "hunter2") {
		t.Error("the snapshot shows a hidden field")
	}
	read, err := source.Dump([]string{"-"}, &text)
	if err != nil {
		t.Fatal(err)
	}
	return read
}

// withSecrets gives every container of a JSON text fields that a snapshot hides.
var withSecrets = strings.NewReplacer(
	`"image":`, `"args":["hunter2"],"env":[{"name":"PASSWORD","value":"hunter2"}],"image":`,
	`\"image\":`, `\"args\":[\"hunter2\"],\"env\":[{\"name\":\"PASSWORD\",\"value\":\"hunter2\"}],\"image\":`)

// gist leaves out the names of pods, which come from a hash of their whole template.
func gist(result *Result) (lines []string) {
	lines = append(lines, fmt.Sprint(result.Verdict, result.Steps, result.Seconds))
	for _, w := range result.Workloads {
		lines = append(lines, fmt.Sprint(w))
	}
	for _, f := range result.Findings {
		lines = append(lines, fmt.Sprint(f.Type, f.Subject, f.BadNews))
	}
	first := len(lines)
	for _, p := range result.Pending {
		lines = append(lines, fmt.Sprint(p.Workload, p.Code, p.Anyway, len(p.Fixes)))
	}
	slices.Sort(lines[first:]) // they are in the order of those names
	for _, way := range result.Safer {
		lines = append(lines, fmt.Sprint(way.Code, way.Outcome))
	}
	return lines
}

// The seeded scenarios serve as the clusters, as they have what a real control plane puts on objects.
func TestAPlanOnASnapshotIsThePlanOnItsCluster(t *testing.T) {
	for _, r := range readRecordings(t) {
		r.Cluster = []byte(withSecrets.Replace(string(r.Cluster)))
		for name, text := range r.Files {
			r.Files[name] = withSecrets.Replace(text)
		}
		q := questionOf(t, r, 0)
		whole, _ := q.answer(t, r.Namespace)
		q.inv = snapshotOf(t, q.inv)
		redacted, _ := q.answer(t, r.Namespace)
		if diff := cmp.Diff(gist(whole), gist(redacted)); diff != "" {
			t.Errorf("seed %d: %s (-cluster +snapshot):\n%s", r.Seed, strings.Join(r.Steps, "; "), diff)
		}
	}
}

func TestAHiddenFieldThatCouldDoHarmIsACaveat(t *testing.T) {
	withEnv := func(manifest string) string {
		return strings.Replace(manifest, "image: app", "image: app, env: [{name: KEY, value: hunter2}]", 1)
	}
	tight, roomy := withEnv(deployment("web", 2, onePerNode("web"))), withEnv(deployment("web", 2, ""))
	for _, version := range []int{1, 2} {
		taken := func(manifest string) *inventory.Inventory {
			inv := after(t, running(t, workers("a", "b")), "apply -f 0", manifest)
			inv.SnapshotVersion = version
			return snapshotOf(t, inv)
		}
		play(t, taken(tight), "apply -f 0", tight).is(harm.Harmless).has(harm.Created, "").says("that starts a rollout, with this harm: default/web never finishes its rollout")
		if p := play(t, taken(roomy), "apply -f 0", roomy).has(harm.Created, ""); len(p.Caveats) > 0 {
			t.Error(p.Caveats)
		}
	}
}
