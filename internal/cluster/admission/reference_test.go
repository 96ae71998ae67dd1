//go:build reference

package admission_test

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"path"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/testkit/reference"
)

var update = flag.Bool("update", false, "rewrite "+recording)

func TestReferenceAgreesWithServerDryRun(t *testing.T) {
	c := reference.Start(t, "--enable-admission-plugins=PodNodeSelector,PodTolerationRestriction,ExtendedResourceToleration")
	cluster := readFile(t, "testdata/cluster.yaml")
	c.Apply(cluster)
	for _, quota := range parse(t, cluster).ResourceQuotas {
		if _, err := c.Client.CoreV1().ResourceQuotas(quota.Namespace).UpdateStatus(t.Context(), quota, metav1.UpdateOptions{}); err != nil {
			t.Fatal(err)
		}
	}

	// This is the request of kubectl create --dry-run=server, whose own output lacks the causes as data.
	dryRun := func(m manifest) outcome {
		obj := first(parse(t, m.text))
		kind := kube.KindOf(obj)
		prefix := path.Join("/apis", kind.GroupKind().Group, "v1")
		if kind.GroupKind().Group == corev1.GroupName {
			prefix = "/api/v1"
		}
		admitted := kind.New()
		err := c.Client.CoreV1().RESTClient().Post().AbsPath(prefix).NamespaceIfScoped(obj.GetNamespace(), kind.Namespaced()).
			Resource(kind.Resource()).Param("dryRun", metav1.DryRunAll).SetHeader("Content-Type", "application/yaml").
			Body([]byte(m.text)).Do(t.Context()).Into(admitted)
		return outcomeOf(t, admitted, err)
	}
	c.Await("admission to see the last quota", func() bool {
		_, err := c.TryKubectl("", "-n", "quota", "run", "probe", "--image=c", "--dry-run=server", "--overrides", `{"spec": {"priorityClassName": "patient"}}`)
		return err != nil && strings.Contains(err.Error(), "quota:")
	})

	var recorded []byte
	checkCases(t, func(m manifest) outcome {
		o := dryRun(m)
		text, err := json.Marshal(o)
		if err != nil {
			t.Fatal(err)
		}
		recorded = fmt.Appendf(recorded, "%s\t%s\n", m.name, text)
		return o
	})
	if *update {
		if err := os.WriteFile(recording, recorded, 0o644); err != nil {
			t.Fatal(err)
		}
	}
}
