package cli

import (
	"testing"

	"github.com/owenrumney/go-sarif/v3/pkg/report/v210/sarif"
)

func TestEverySARIFResultHasAPhysicalLocation(t *testing.T) {
	for _, args := range [][]string{{"--demo"}, {"-f", "testdata/reports/selector-terms-are-ored.yaml"}} {
		log, err := sarif.FromBytes(checkOutput(t, append(args, "-o", "sarif")...))
		must(t, err)
		if len(log.Runs[0].Results) == 0 {
			t.Errorf("%v: no results", args)
		}
		for _, result := range log.Runs[0].Results {
			at := result.Locations[0].PhysicalLocation
			if at == nil || *at.ArtifactLocation.URI == "" || at.Region == nil || *at.Region.StartLine < 1 {
				t.Errorf("%v: %s is at %+v", args, *result.Message.Text, at)
			}
		}
	}
}
