package cli

import (
	"testing"

	"github.com/berth/berth/internal/base/kube"
)

func TestNamesAreTakenAsTheyArePrinted(t *testing.T) {
	for printed, kubectls := range map[string]string{
		"scale shop/api --replicas 9":         "-n shop scale deployment/api --replicas 9",
		"rollout restart shop/deployment/api": "-n shop rollout restart deployment/api",
		"set image shop/api *=example/api:2":  "-n shop set image deployment/api *=example/api:2",
		"delete shop/db-0":                    "-n shop delete pod/db-0",
	} {
		got, want := planResult(t, "--demo "+printed), planResult(t, "--demo "+kubectls)
		if len(got.Events) == 0 || kube.JSON(got.Events) != kube.JSON(want.Events) {
			t.Errorf("%s is not played as %s", printed, kubectls)
		}
	}
	if answer(t, "pools --demo pool=general") != answer(t, "pools --demo general") {
		t.Error("a pool is not known by its label")
	}
}
