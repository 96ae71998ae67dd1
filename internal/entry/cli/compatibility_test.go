package cli

import (
	"compress/gzip"
	"encoding"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/spf13/pflag"

	"github.com/berth/berth/internal/question/check"
	"github.com/berth/berth/internal/question/plan"
	"github.com/berth/berth/internal/question/pools"
	"github.com/berth/berth/internal/question/why"
)

// These tests hold Berth to commit 4418412, which wrote or played the files of testdata/released. Never rewrite those:
// what is added later is held by files of its own release. placement/compatibility_test.go holds the Go API.

const released = "testdata/released/"

func readReleased(t *testing.T, name string) string {
	t.Helper()
	text, err := os.ReadFile(released + name)
	must(t, err)
	return strings.ReplaceAll(string(text), "\r\n", "\n")
}

// results has the type of each command's JSON.
var results = map[string]reflect.Type{
	"why": reflect.TypeFor[why.Result](), "plan": reflect.TypeFor[plan.Result](), "check": reflect.TypeFor[check.Result](),
	"pools": reflect.TypeFor[pools.Result](),
}

// surface has a line for each flag, each of check's rules and each JSON field, and another if that field is always there.
func surface() (lines []string) {
	for _, cmd := range allCommands(newRootCommand()) {
		note := func(flag *pflag.Flag) {
			lines = append(lines, fmt.Sprintf("%s --%s %s %q -%s", cmd.CommandPath(), flag.Name, flag.Value.Type(), flag.DefValue, flag.Shorthand))
		}
		cmd.LocalFlags().VisitAll(note)
		cmd.InheritedFlags().VisitAll(note)
	}
	for _, rule := range check.Rules {
		lines = append(lines, "rule "+rule.Name+" "+string(rule.Severity))
	}
	for command, result := range results {
		lines = append(lines, jsonShape(command+" ", result)...)
	}
	slices.Sort(lines)
	return lines
}

func jsonShape(path string, of reflect.Type) (lines []string) {
	switch kind := of.Kind(); {
	case of.Implements(reflect.TypeFor[encoding.TextMarshaler]()):
		return []string{path + " string"}
	case kind == reflect.Pointer:
		return jsonShape(path, of.Elem())
	case kind == reflect.Slice || kind == reflect.Array:
		return jsonShape(path+"[]", of.Elem())
	case kind == reflect.Map:
		return jsonShape(path+".*", of.Elem())
	case kind != reflect.Struct:
		return []string{path + " " + strings.TrimRight(kind.String(), "3264")}
	}
	for _, field := range reflect.VisibleFields(of) {
		name, options, _ := strings.Cut(field.Tag.Get("json"), ",")
		if name == "" || name == "-" {
			continue
		}
		if lines = append(lines, jsonShape(path+"."+name, field.Type)...); options == "" {
			lines = append(lines, path+"."+name+" always")
		}
	}
	return lines
}

func TestReleasedFlagsRulesAndFieldsRemain(t *testing.T) {
	now := surface()
	for line := range strings.Lines(readReleased(t, "surface.txt")) {
		if _, kept := slices.BinarySearch(now, strings.TrimSpace(line)); !kept {
			t.Errorf("this is gone or has changed: %s", line)
		}
	}
}

func TestReleasedSnapshotOpensWhole(t *testing.T) {
	file, err := os.Open(released + "snapshot.json.gz")
	must(t, err)
	defer file.Close()
	unzipped, err := gzip.NewReader(file)
	must(t, err)
	stored, err := io.ReadAll(unzipped)
	must(t, err)
	var before, after any
	must(t, json.Unmarshal(stored, &before))
	must(t, json.Unmarshal([]byte(answer(t, "snapshot --from "+file.Name())), &after))
	// A later snapshot may keep more.
	added := cmp.FilterPath(func(path cmp.Path) bool {
		entry, inMap := path.Last().(cmp.MapIndex)
		if !inMap {
			return false
		}
		old, _ := entry.Values()
		return !old.IsValid()
	}, cmp.Ignore())
	if diff := cmp.Diff(before, after, added); diff != "" {
		t.Errorf("a snapshot of the snapshot differs (-stored +now):\n%s", diff)
	}
	if got, want := answer(t, "why -A -o wide --from "+file.Name()), "fits none of 12 nodes"; !strings.Contains(got, want) {
		t.Errorf("why does not say %q:\n%s", want, got)
	}
}

func TestReleasedBaselineSilencesItsFindings(t *testing.T) {
	var stored, now struct {
		Findings []struct{ Rule, Object string }
		Silenced int
	}
	must(t, json.Unmarshal([]byte(readReleased(t, "baseline.json")), &stored))
	must(t, json.Unmarshal([]byte(answer(t, "check -o json --from "+released+"snapshot.json.gz --baseline "+released+"baseline.json")), &now))
	if len(stored.Findings) == 0 || now.Silenced != len(stored.Findings) {
		t.Errorf("%d of %d findings are silenced, and these are left: %v", now.Silenced, len(stored.Findings), now.Findings)
	}
}

func TestReleasedRunbookPlays(t *testing.T) {
	var result struct {
		Steps []struct{ Status, Command string }
	}
	must(t, json.Unmarshal([]byte(answer(t, "plan -o json --from "+released+"snapshot.json.gz --steps "+released+"runbook.txt")), &result))
	got := ""
	for _, step := range result.Steps {
		got += step.Status + " " + step.Command + "\n"
	}
	if diff := cmp.Diff(readReleased(t, "runbook.out"), got); diff != "" {
		t.Errorf("the steps differ (-released +now):\n%s", diff)
	}
}
