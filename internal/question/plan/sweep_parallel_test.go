package plan

import (
	"fmt"
	"runtime"
	"strings"
	"testing"

	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/testkit/manifest"
)

func TestSweepIsTheSameOnAnyNumberOfCores(t *testing.T) {
	documents := []string{manifest.Nodes(strings.Repeat("abc", 220))}
	for i := range 60 {
		name := fmt.Sprint("app-", i)
		documents = append(documents, manifest.Workload([]kube.Kind{kube.Deployment, kube.StatefulSet}[i%2], name, fmt.Sprint("replicas: ", 1+i%7), ""))
	}
	view := manifest.Running(t, documents...).Dump()
	sweepOn := func(cores int) *Result {
		defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(cores))
		result, err := Run(t.Context(), view, manifest.Steps(t, "scale deploy/app-2 --replicas=9\ndrain n1\nfail nodes --each node"), defaults)
		if err != nil {
			t.Fatal(err)
		}
		result.Stats.PlaceSeconds = 0
		return result
	}
	one, three := sweepOn(1), sweepOn(3)
	if one.Failures.Harmful == 0 || len(one.Failures.Ranked) < 600 {
		t.Fatalf("only %d failures were tried, and %d do harm", len(one.Failures.Ranked), one.Failures.Harmful)
	}
	if kube.JSON(one) != kube.JSON(three) {
		t.Errorf("on one core: %s\non three: %s", one.Summary, three.Summary)
	}
}
