package fix

import (
	"encoding/json"
	"slices"
	"testing"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	corev1 "k8s.io/api/core/v1"

	"github.com/berth/berth/internal/advice/diagnose"
	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/internal/cluster/inventory"
	"github.com/berth/berth/internal/cluster/wellknown"
	"github.com/berth/berth/internal/testkit/recorded"
)

// opensOnFreshEngine makes the changes on an engine of their own. The pod is changed as a user would change it, by the
// JSON patch.
func opensOnFreshEngine(t *testing.T, inv *inventory.Inventory, pod *corev1.Pod, changes []diagnose.Change) []string {
	t.Helper()
	e := cluster.New(inv, cluster.Settings{}).Engine()
	for _, c := range changes {
		if c.Cluster != nil {
			c.Cluster(e)
		}
		if len(c.Leavers) > 0 {
			e.Remove(c.Leavers[0])
		}
	}
	bare := &diagnose.Owner{Template: &corev1.PodTemplateSpec{ObjectMeta: pod.ObjectMeta, Spec: pod.Spec}}
	operations := patchTo(bare, diagnose.ChangedTemplate(bare.Template.DeepCopy(), changes))
	if len(operations) == 0 {
		return e.Feasible(pod)
	}
	patch, err := jsonpatch.DecodePatch([]byte(kube.JSON(operations)))
	if err != nil {
		t.Fatal(err)
	}
	patched, err := patch.Apply([]byte(kube.JSON(pod)))
	if err != nil {
		t.Fatalf("%s: %v", kube.JSON(operations), err)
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
	var clusters, stuck, fixed, combined int
	for path, inv := range recorded.Clusters(t, "*") {
		clusters++
		view := cluster.New(inv, cluster.Settings{})
		for _, pod := range cluster.Pending(view) {
			if view.Engine().Place(pod).Node != "" {
				continue
			}
			d := diagnose.Pod(view, diagnose.Subject{Pod: pod})
			found := search(d)
			stuck, fixed = stuck+1, fixed+min(len(found), 1)
			if len(found) > maxFixes {
				t.Errorf("%s, %s: %d fixes", path, pod.Name, len(found))
			}
			for _, changes := range found {
				fix := Of(d, Options{}, changes...)
				if opens := opensOnFreshEngine(t, inv, pod, changes); len(opens) == 0 || !slices.Equal(opens, fix.Opens) {
					t.Errorf("%s, %s: %q claims to open %v, but opens %v", path, pod.Name, fix.Summary, fix.Opens, opens)
				}
				combined += min(len(changes)-1, 1)
				for i, part := range changes {
					if opens := opensOnFreshEngine(t, inv, pod, slices.Delete(slices.Clone(changes), i, i+1)); len(opens) > 0 {
						t.Errorf("%s, %s: %q does not need %q", path, pod.Name, fix.Summary, part.Summary)
					}
				}
			}
		}
	}
	t.Logf("%d pods stuck, %d with a fix, %d combined fixes", stuck, fixed, combined)
	if fixed < stuck/2 || combined < clusters/2 {
		t.Errorf("too few fixes were found for the test to mean much")
	}
}
