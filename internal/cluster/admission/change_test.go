package admission

import (
	"iter"
	"slices"
	"strings"
	"testing"

	"k8s.io/client-go/kubernetes/scheme"

	"github.com/berth/berth/internal/base/kube"
)

type emptyCluster struct{}

func (emptyCluster) List(kube.Kind, string) iter.Seq[kube.Object] {
	return slices.Values([]kube.Object{})
}

func TestAdmitChange(t *testing.T) {
	const containers = "containers: [{name: a, image: a}]"
	kind := func(version, kind string) func(string) string {
		return func(body string) string {
			return "apiVersion: " + version + "\nkind: " + kind + "\nmetadata: {name: a}\n" + body
		}
	}
	pod := func(spec string) string { return kind("v1", "Pod")("spec: {" + containers + ", " + spec + "}") }
	job := func(suspend, spec string) string {
		return kind("batch/v1", "Job")("spec: {suspend: " + suspend + ", manualSelector: true, selector: {matchLabels: {a: b}}," +
			" template: {metadata: {labels: {a: b}}, spec: {restartPolicy: Never, " + containers + ", " + spec + "}}}")
	}
	claim := func(spec string) string {
		return kind("v1", "PersistentVolumeClaim")("spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}, " + spec + "}")
	}
	const gated = "schedulingGates: [{name: g}], "
	priority := kind("scheduling.k8s.io/v1", "PriorityClass")
	for name, c := range map[string]struct{ old, next, refusal string }{
		"a toleration is added":        {pod(""), pod("tolerations: [{key: a}]"), ""},
		"its seconds change":           {pod("tolerations: [{key: a, effect: NoExecute}]"), pod("tolerations: [{key: a, effect: NoExecute, tolerationSeconds: 1}]"), ""},
		"it is removed":                {pod("tolerations: [{key: a}]"), pod(""), "existing toleration"},
		"a selector is added":          {pod(""), pod("nodeSelector: {a: b}"), "may not change fields"},
		"while the pod is gated":       {pod(gated), pod(gated + "nodeSelector: {a: b}"), ""},
		"a gated pod's is changed":     {pod(gated + "nodeSelector: {a: c}"), pod(gated + "nodeSelector: {a: b}"), "only additions"},
		"a gate is added":              {pod(""), pod(gated), "only deletion"},
		"a Job's template changes":     {job("false", ""), job("false", "nodeSelector: {a: b}"), "immutable"},
		"while the Job is suspended":   {job("true", ""), job("true", "nodeSelector: {a: b}"), ""},
		"a claim is given a volume":    {claim(""), claim("volumeName: a"), ""},
		"it is given another":          {claim("volumeName: a"), claim("volumeName: b"), "immutable"},
		"a priority changes":           {priority("value: 1"), priority("value: 2"), "may not be changed"},
		"a dump's fault stays as such": {kind("v1", "Pod")(""), kind("v1", "Pod")(""), ""},
	} {
		read := func(text string) kube.Object {
			obj, _, err := scheme.Codecs.UniversalDeserializer().Decode([]byte(text), nil, nil)
			if err != nil {
				t.Fatalf("%s: %v", name, err)
			}
			Default(obj)
			return obj.(kube.Object)
		}
		err := New(emptyCluster{}).AdmitChange(read(c.old), read(c.next))
		if (err == nil) != (c.refusal == "") || err != nil && !strings.Contains(err.Error(), c.refusal) {
			t.Errorf("%s: got %v, want %q", name, err, c.refusal)
		}
	}
}
