package admission_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/cluster/admission"
	"github.com/berth/berth/internal/cluster/inventory"
	"github.com/berth/berth/internal/cluster/source"
)

var shorthand = strings.NewReplacer(
	"CONTAINER", "name: c, image: c",
	"TEMPLATE", "template: {metadata: {labels: {app: a}}, spec: {containers: [{name: c, image: c}]}}",
	"SELECTOR", "selector: {matchLabels: {app: a}}",
	"OWN", "{matchLabels: {app: a}}",
	"REQUIRED", "requiredDuringSchedulingIgnoredDuringExecution",
	"PREFERRED", "preferredDuringSchedulingIgnoredDuringExecution",
)

type manifest struct{ name, text string }

func manifestCases(t *testing.T) (cases []manifest) {
	for line := range strings.Lines(readFile(t, "testdata/manifests.txt")) {
		if line = strings.TrimSpace(line); line == "" || line[0] == '#' {
			continue
		}
		parts := append(strings.SplitN(line, " ", 3), "")
		kind, fields := kube.KindNamed(parts[0]), parts[2]
		namespace, name, _ := strings.Cut(parts[1], "/")
		if kind == kube.Pod {
			if !strings.Contains(fields, "containers:") {
				fields = "containers: [{CONTAINER}], " + fields
			}
			fields = "spec: {" + fields + "}"
		}
		cases = append(cases, manifest{parts[0] + " " + parts[1], fmt.Sprintf(
			"---\n{apiVersion: %s, kind: %s, metadata: {name: %s, namespace: %q, labels: {app: a}}, %s}",
			kind.GroupVersionKind().GroupVersion(), kind.Name(), name, namespace, shorthand.Replace(fields))})
	}
	return cases
}

func readFile(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func parse(t *testing.T, text string) *inventory.Inventory {
	t.Helper()
	inv, err := source.Manifests([]string{"-"}, strings.NewReader(text), "default")
	if err != nil {
		t.Fatal(err)
	}
	return inv
}

func first(inv *inventory.Inventory) kube.Object { return slices.Collect(inv.All())[0] }

// outcome is what admission made of a manifest: its whole spec, or each cause of its refusal.
type outcome struct {
	Spec    any      `json:"spec,omitempty"`
	QOS     string   `json:"qos,omitempty"`
	Refusal []string `json:"refusal,omitempty"`
}

var (
	forbiddenLead = regexp.MustCompile(`^pods "[^"]*" is forbidden: `)
	// The API server echoes a faulty object with the field names of its internal types.
	echoedObject = regexp.MustCompile(`value: \{".*\}`)
)

func outcomeOf(t *testing.T, obj kube.Object, refusal error) (o outcome) {
	if status, ok := errors.AsType[*apierrors.StatusError](refusal); ok {
		if !apierrors.IsInvalid(refusal) {
			// Some plugins' refusals come as Forbidden, and others as internal errors.
			return outcome{Refusal: []string{forbiddenLead.ReplaceAllString(status.Error(), "")}}
		}
		for _, cause := range status.ErrStatus.Details.Causes {
			o.Refusal = append(o.Refusal, cause.Field+": "+echoedObject.ReplaceAllString(cause.Message, "value: {...}"))
		}
		slices.Sort(o.Refusal)
		return outcome{Refusal: slices.Compact(o.Refusal)}
	}
	if refusal != nil {
		t.Fatal(refusal)
	}
	spec := reflect.ValueOf(obj).Elem().FieldByName("Spec")
	if !spec.IsValid() {
		return o
	}
	text, err := json.Marshal(spec.Interface())
	switch obj := obj.(type) {
	case *batchv1.Job:
		text = []byte(strings.ReplaceAll(string(text), obj.Spec.Selector.MatchLabels[batchv1.ControllerUidLabel], "UID"))
	case *corev1.Pod:
		o.QOS = string(obj.Status.QOSClass)
	}
	if err := errors.Join(err, json.Unmarshal(text, &o.Spec)); err != nil {
		t.Fatal(err)
	}
	return o
}

// checkCases holds Berth's admission, with every optional plugin on, to an API server's.
func checkCases(t *testing.T, apiServer func(manifest) outcome) {
	cluster, err := source.Dump([]string{"testdata/cluster.yaml"}, nil)
	if err != nil {
		t.Fatal(err)
	}
	all := map[admission.Plugin]bool{}
	for _, plugin := range admission.Plugins {
		all[plugin] = true
	}
	chain := admission.Infer(cluster, &inventory.Inventory{}, all)
	for _, m := range manifestCases(t) {
		obj := first(parse(t, m.text))
		err := chain.Admit(obj)
		if pod, ok := obj.(*corev1.Pod); ok && err == nil {
			err = chain.CheckQuota(pod)
		}
		if diff := cmp.Diff(apiServer(m), outcomeOf(t, obj, err)); diff != "" {
			t.Errorf("%s: -Kubernetes +Berth:\n%s", m.name, diff)
		}
	}
}

// recording holds an API server's outcomes, one a line. The reference test rewrites it when given -update.
const recording = "testdata/recorded.txt"

func TestAgreesWithRecordedAPIServer(t *testing.T) {
	recorded := map[string]string{}
	for line := range strings.Lines(readFile(t, recording)) {
		name, text, _ := strings.Cut(line, "\t")
		recorded[name] = text
	}
	checkCases(t, func(m manifest) (o outcome) {
		if err := json.Unmarshal([]byte(recorded[m.name]), &o); err != nil {
			t.Fatalf("%s is not recorded: %v", m.name, err)
		}
		return o
	})
}
