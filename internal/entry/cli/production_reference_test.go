//go:build reference

package cli

import (
	"compress/gzip"
	"io"
	"os"
	"strings"
	"testing"

	"github.com/berth/berth/internal/testkit/reference"
)

// startProduction builds testdata/production on the real control plane.
func startProduction(t *testing.T) *reference.Cluster {
	t.Helper()
	c := reference.Start(t)
	c.StartKubelets()
	c.StartControllers()
	c.StartScheduler()
	read := func(name string) string {
		file, err := os.Open("testdata/production/" + name + ".json.gz")
		must(t, err)
		defer file.Close()
		unzipped, err := gzip.NewReader(file)
		must(t, err)
		text, err := io.ReadAll(unzipped)
		must(t, err)
		return string(text)
	}
	_, err := c.TryKubectl(read("nodes"), "create", "--validate=false", "-f", "-")
	must(t, err)
	c.Apply(read("base"))
	c.Apply("---\n{apiVersion: storage.k8s.io/v1, kind: CSIDriver, metadata: {name: ebs.csi.aws.com}}") // so that the stand-in provisions
	c.Kubectl("wait", "--for=condition=Established", "crd", "--all")
	c.Apply(read("workloads"))
	uid := func(namespace, name string) string {
		return c.Kubectl("-n", namespace, "get", name, "-o", "jsonpath={.metadata.uid}")
	}
	c.Apply(strings.NewReplacer(
		"@CNPG@", uid("data", "clusters.postgresql.cnpg.io/orders-db"), "@KAFKA@", uid("data", "strimzipodset/kafka"), "@ROLL@", uid("web", "rollout/storefront"),
	).Replace(read("operators-pods")))
	return c
}

func TestReferenceFirstFixesEndABadNight(t *testing.T) {
	o := newOperator(t, startProduction(t))
	o.Await("all to run", func() bool { return len(o.settled(t, "-A")) == 0 })
	zookeepers := o.Kubectl("-n", "data", "get", "pod", "zookeeper-2", "-o", "jsonpath={.spec.nodeName}")
	for _, command := range []string{
		"apply -f testdata/production/troubles.yaml", "-n batch create job manual-report --from=cronjob/nightly-report",
		"-n analytics scale deployment/metabase --replicas=12", "cordon " + zookeepers, "-n data delete pod zookeeper-2",
		"-n payments scale deployment/ledger --replicas=8", "-n payments rollout status deployment/ledger", "-n payments rollout restart deployment/gateway",
	} {
		o.Kubectl(strings.Fields(command)...)
	}
	troubles, text := o.settled(t, "-A"), whyText(t, append(o.flags(), "-A")...)
	if t.Log(text); len(troubles) < 9 || strings.Count(text, "\n") > 50 {
		t.Fatalf("want at least 9 troubles in at most 50 lines")
	}
	// The operator works down the list, and asks again after each fix.
	for left := len(troubles); len(troubles) > 0; left-- {
		if left == 0 { // the last fix may still be rolling out
			t.Logf("after the fixes:\n%s", whyText(t, append(o.flags(), "-A")...))
			o.Await("no trouble to be left", func() bool { return len(o.settled(t, "-A")) == 0 })
			break
		}
		o.pasteFirstFix(t, troubles[0], "")
		troubles = o.settled(t, "-A")
	}
}
