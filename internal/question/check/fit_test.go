package check

import (
	"slices"
	"testing"
	"time"

	"github.com/berth/berth/internal/base/fact"
	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/engine"
	"github.com/berth/berth/internal/testkit/manifest"
)

func stuckIn(t *testing.T, c *manifest.Cluster) fact.Data {
	t.Helper()
	c.Wait(time.Minute)
	result, err := Check(t.Context(), Input{Cluster: manifest.DumpOf(c.Cluster)})
	if err != nil {
		t.Fatal(err)
	}
	at := slices.IndexFunc(result.Findings, func(f Finding) bool { return f.Rule == tooFewPlaces.Name })
	if at < 0 {
		t.Fatalf("want %s, got %+v", tooFewPlaces.Name, result.Findings)
	}
	return result.Findings[at].Data
}

func TestAWorkloadWantsItsReplicasAndNotThePodsThatItHas(t *testing.T) {
	ordered := manifest.Running(t, manifest.Nodes("a"), manifest.Workload(kube.StatefulSet, "db", "replicas: 9", ""))
	if data := stuckIn(t, ordered); data["wanted"] != 9 {
		t.Errorf("an ordered StatefulSet of 9 gives %v", data)
	}
	surging := manifest.Running(t, manifest.Nodes("a"), manifest.Workload(kube.Deployment, "app", "replicas: 2", ""))
	surging.Play("set resources deploy/app --requests=cpu=99")
	if data := stuckIn(t, surging); data["wanted"] != 2 {
		t.Errorf("a Deployment of 2 in a rollout gives %v", data)
	}
}

func TestTheCauseIsThatOfThePresentTemplate(t *testing.T) {
	for _, name := range []string{"api", "app", "db", "web"} { // pods go by their names, which have the template's hash
		c := manifest.Running(t, manifest.Nodes("a"), manifest.Workload(kube.Deployment, name, "replicas: 9", ""))
		c.Play("patch deploy/" + name + ` -p '{"spec":{"template":{"spec":{"nodeSelector":{"pool":"none"}}}}}'`)
		if data := stuckIn(t, c); data["cause"] == (engine.Shortage{}).Code() {
			t.Errorf("%s has the cause of its earlier template: %v", name, data)
		}
	}
}
