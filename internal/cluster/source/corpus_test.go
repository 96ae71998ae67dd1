//go:build reference

package source

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/berth/berth/internal/cluster/inventory"
	"github.com/berth/berth/internal/cluster/store"
	"github.com/berth/berth/internal/cluster/workload"
)

func TestReferenceOtherProjectsManifests(t *testing.T) {
	if os.Getenv("BERTH_SHARED") == "" {
		t.Skip("BERTH_SHARED does not name the folder of third-party data")
	}
	dir := filepath.Join(os.Getenv("BERTH_SHARED"), "data", "manifests")
	var counts map[string]struct{ Workloads, Nodes int }
	index, err := os.ReadFile(filepath.Join(dir, "workloads.json"))
	if err := errors.Join(err, json.Unmarshal(index, &counts)); err != nil || len(counts) == 0 {
		t.Fatal("no index of the files: ", err)
	}
	for name, want := range counts {
		text, err := os.ReadFile(filepath.Join(dir, name))
		if err != nil {
			t.Fatal(err)
		}
		for _, read := range []func(string) (*inventory.Inventory, error){readDump, readManifests} {
			plain, err := read(string(text))
			if err != nil {
				t.Fatalf("%s: %v", name, err)
			}
			if workloads := len(plain.Pods) + len(slices.Collect(workload.All(store.New(plain.All())))); workloads != want.Workloads || len(plain.Nodes) != want.Nodes {
				t.Errorf("%s: read %d workloads and %d nodes, want %+v", name, workloads, len(plain.Nodes), want)
			}
			all := func(inv *inventory.Inventory) []any {
				return []any{slices.Collect(inv.All()), contents(inv), inv.AllWarnings()}
			}
			for saving, text := range savings(t, string(text)) {
				if saved, err := read(text); err != nil {
					t.Errorf("%s, %s: %v", name, saving, err)
				} else if !reflect.DeepEqual(all(plain), all(saved)) {
					t.Errorf("%s, %s: -plain +saved:\n%s", name, saving, cmp.Diff(all(plain), all(saved)))
				}
			}
		}
	}
}
