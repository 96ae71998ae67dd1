package why

import (
	"compress/gzip"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	corev1 "k8s.io/api/core/v1"

	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/cluster/inventory"
	"github.com/berth/berth/internal/cluster/source"
	"github.com/berth/berth/internal/cluster/wellknown"
	"github.com/berth/berth/internal/engine"
)

func recordings(t *testing.T, theme string) []string {
	t.Helper()
	paths, _ := filepath.Glob("../../engine/testdata/recorded/" + theme + ".json.gz")
	if len(paths) == 0 {
		t.Fatal("no recordings")
	}
	if testing.Short() {
		return paths[:8]
	}
	return paths
}

// randomCluster reads one of the seeded clusters that the engine is tested on.
func randomCluster(t *testing.T, path string) *inventory.Inventory {
	t.Helper()
	file, err := os.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	unzipped, err := gzip.NewReader(file)
	if err != nil {
		t.Fatal(err)
	}
	var recording struct{ Cluster json.RawMessage }
	if err := json.NewDecoder(unzipped).Decode(&recording); err != nil {
		t.Fatal(err)
	}
	cluster, err := source.Dump([]string{"-"}, strings.NewReader(string(recording.Cluster)))
	if err != nil {
		t.Fatal(err)
	}
	return cluster
}

func engineOf(cluster *inventory.Inventory) *engine.Engine {
	e := engine.New()
	for obj := range cluster.All() {
		e.Set(obj)
	}
	return e
}

// opensOnFreshEngine makes the changes on an engine of their own. The pod is changed as a user would change it, by the
// JSON patch.
func opensOnFreshEngine(t *testing.T, cluster *inventory.Inventory, pod *corev1.Pod, changes []change) []string {
	t.Helper()
	e := engineOf(cluster)
	for _, c := range changes {
		if c.cluster != nil {
			c.cluster(e)
		}
		if len(c.leavers) > 0 {
			e.Remove(c.leavers[0])
		}
	}
	bare := &owner{template: &corev1.PodTemplateSpec{ObjectMeta: pod.ObjectMeta, Spec: pod.Spec}}
	operations := bare.patchTo(changedTemplate(bare.template.DeepCopy(), changes))
	if len(operations) == 0 {
		return e.Feasible(pod)
	}
	patch, err := jsonpatch.DecodePatch([]byte(compactJSON(operations)))
	if err != nil {
		t.Fatal(err)
	}
	patched, err := patch.Apply([]byte(compactJSON(pod)))
	if err != nil {
		t.Fatalf("%s: %v", compactJSON(operations), err)
	}
	changed := &corev1.Pod{}
	if err := json.Unmarshal(patched, changed); err != nil {
		t.Fatal(err)
	}
	for _, added := range changed.Spec.Tolerations {
		isNew := !slices.ContainsFunc(pod.Spec.Tolerations, func(old corev1.Toleration) bool { return old.MatchToleration(&added) })
		if isNew && (added.Key == "" || wellknown.AboutTaint(added.Key).Transient()) {
			t.Errorf("%s: advised to tolerate %+v", pod.Name, added)
		}
	}
	return e.Feasible(changed)
}

func TestEveryFixHoldsAndNoPartCanBeLeftOut(t *testing.T) {
	paths := recordings(t, "*")
	var stuck, fixed, combined int
	for _, path := range paths {
		cluster := randomCluster(t, path)
		x := New(engineOf(cluster), cluster, Options{})
		for _, pod := range cluster.Pods {
			if !kube.Unplaced(pod) || x.engine.Place(pod).Node != "" {
				continue
			}
			d := x.diagnose(&subject{pod: pod, replicas: []*corev1.Pod{pod}, owner: x.ownerOf(pod)})
			found := d.search()
			stuck, fixed = stuck+1, fixed+min(len(found), 1)
			if len(found) > maxFixes {
				t.Errorf("%s, %s: %d fixes", path, pod.Name, len(found))
			}
			for _, changes := range found {
				fix := d.fixOf(changes)
				if opens := opensOnFreshEngine(t, cluster, pod, changes); len(opens) == 0 || !slices.Equal(opens, fix.Opens) {
					t.Errorf("%s, %s: %q claims to open %v, but opens %v", path, pod.Name, fix.Summary, fix.Opens, opens)
				}
				combined += min(len(changes)-1, 1)
				for i, part := range changes {
					if opens := opensOnFreshEngine(t, cluster, pod, slices.Delete(slices.Clone(changes), i, i+1)); len(opens) > 0 {
						t.Errorf("%s, %s: %q does not need %q", path, pod.Name, fix.Summary, part.summary)
					}
				}
			}
		}
	}
	t.Logf("%d pods stuck, %d with a fix, %d combined fixes", stuck, fixed, combined)
	if fixed < stuck/2 || combined < len(paths)/2 {
		t.Errorf("too few fixes were found for the test to mean much")
	}
}

func TestQuestionsLeaveTheEngineAsItWas(t *testing.T) {
	paths := recordings(t, "mixed-*")
	for _, path := range paths {
		cluster := randomCluster(t, path)
		x := New(engineOf(cluster), cluster, Options{})
		first := x.pods(cluster.Pods)
		for i, pod := range slices.Backward(cluster.Pods) {
			if want, got := compactJSON(first[i]), compactJSON(x.Pod(pod)); want != got {
				t.Fatalf("%s, %s: first\n%s\nthen\n%s", path, pod.Name, want, got)
			}
			if first[i].Status == Unschedulable && (first[i].Cause == "" || strings.Contains(first[i].Cause, "  ") || strings.HasSuffix(first[i].Cause, " ")) {
				t.Errorf("%s, %s: the cause %q has a gap", path, pod.Name, first[i].Cause)
			}
		}
	}
}

func TestDiscreetCauseNamesNoTaintAndNoStranger(t *testing.T) {
	paths := recordings(t, "*")
	for _, path := range paths {
		cluster := randomCluster(t, path)
		x := New(engineOf(cluster), cluster, Options{Discreet: true})
		for _, pod := range cluster.Pods {
			if !kube.Unplaced(pod) {
				continue
			}
			cause := x.Cause(pod)
			leaks := strings.Contains(cause, "the taint") || slices.ContainsFunc(cluster.Pods, func(other *corev1.Pod) bool {
				return other.Namespace != pod.Namespace && strings.Contains(cause, qualified(other))
			})
			if leaks {
				t.Errorf("%s, %s: %s", path, pod.Name, cause)
			}
		}
	}
}
