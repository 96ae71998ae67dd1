package snapshot

import (
	"bytes"
	_ "embed"
	"encoding/json"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/cluster/inventory"
	"github.com/berth/berth/internal/cluster/source"
	"github.com/berth/berth/internal/cluster/workload"
)

// plant fills every string below value with a secret that names the field, as in "SECRET(EnvVar.Value)".
func plant(value reflect.Value, field string) {
	switch value.Kind() {
	case reflect.String:
		value.SetString("SECRET(" + field + ")")
	case reflect.Pointer:
		value.Set(reflect.New(value.Type().Elem()))
		plant(value.Elem(), field)
	case reflect.Slice:
		value.Set(reflect.MakeSlice(value.Type(), 1, 1))
		plant(value.Index(0), field)
	case reflect.Map:
		key, element := reflect.New(value.Type().Key()).Elem(), reflect.New(value.Type().Elem()).Elem()
		plant(key, field)
		plant(element, field)
		value.Set(reflect.MakeMap(value.Type()))
		value.SetMapIndex(key, element)
	case reflect.Struct:
		switch special := value.Addr().Interface().(type) {
		case *intstr.IntOrString:
			*special = intstr.FromString("SECRET(" + field + ")")
		case *metav1.FieldsV1:
			_ = json.Unmarshal([]byte(`{"SECRET(FieldsV1)": {}}`), special)
		default:
			for member, content := range value.Fields() {
				if member.IsExported() && member.Name != "Format" {
					plant(content, value.Type().Name()+"."+member.Name)
				}
			}
		}
	}
}

func write(t *testing.T, inv *inventory.Inventory, format string) string {
	t.Helper()
	var out bytes.Buffer
	if _, err := Write(t.Context(), &out, inv, Formats[format]); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

// revealed is each field whose text a snapshot may show, by type. Add to it only names, labels and enumerations.
//
//go:embed testdata/revealed.txt
var revealed string

func TestNoSecretLeavesOutsideTheAllowList(t *testing.T) {
	inv := &inventory.Inventory{}
	for _, kind := range kube.Kinds {
		obj := kind.New()
		plant(reflect.ValueOf(obj).Elem(), "")
		inv.Add(obj, inventory.Origin{})
	}
	for _, kind := range []string{"Secret", "ConfigMap", "NodePool"} {
		secret := map[string]any{"secret": "SECRET(" + kind + ")"}
		inv.Add(&unstructured.Unstructured{Object: map[string]any{
			"apiVersion": "karpenter.sh/v1", "kind": kind, "data": secret, "status": secret,
			"metadata": map[string]any{"annotations": secret}, "spec": map[string]any{"template": map[string]any{"spec": secret}},
		}}, inventory.Origin{})
	}
	scheduling := inv.Events[0].DeepCopy()
	scheduling.Reason, scheduling.Message = "FailedScheduling", "0/3 nodes are available"
	refused := inv.Events[0].DeepCopy()
	refused.Reason, refused.Message = "FailedCreate", `Pod "p" is invalid: spec.containers[0].env[0].value: Invalid value: "SECRET(echoed)"`
	inv.Events = append(inv.Events, scheduling, refused)
	inv.Pods[0].Annotations[corev1.LastAppliedConfigAnnotation] = "SECRET(last-applied)"
	// These hold whole objects in a string, in bytes, and in maps.
	deployment := inv.Deployments[0]
	inv.ControllerRevisions[0].Data = workload.RevisionData(&deployment.Spec.Template)
	rollout, _ := runtime.DefaultUnstructuredConverter.ToUnstructured(deployment)
	rollout["apiVersion"], rollout["kind"] = "argoproj.io/v1alpha1", "Rollout"
	inv.Add(&unstructured.Unstructured{Object: rollout}, inventory.Origin{})
	deployment.Annotations[corev1.LastAppliedConfigAnnotation] = kube.JSON(deployment)

	var want []string
	for line := range strings.Lines(strings.TrimSpace(revealed)) {
		goType, fields, _ := strings.Cut(line, ":")
		for field := range strings.FieldsSeq(fields) {
			want = append(want, goType+"."+field)
		}
	}
	slices.Sort(want)
	for format := range Formats {
		text := write(t, inv, format)
		var got []string
		for _, match := range regexp.MustCompile(`SECRET\(([^)]*)\)`).FindAllStringSubmatch(text, -1) {
			got = append(got, match[1])
		}
		slices.Sort(got)
		if diff := cmp.Diff(want, slices.Compact(got)); diff != "" {
			t.Errorf("%s: -allowed +revealed:\n%s", format, diff)
		}
		for _, kept := range []string{scheduling.Message, "Rollout", "ControllerRevision", corev1.LastAppliedConfigAnnotation} {
			if !strings.Contains(text, kept) {
				t.Errorf("%s: %q is missing", format, kept)
			}
		}
	}
}

func TestSnapshotRemembersTheTimeAndWhatWasNotSeen(t *testing.T) {
	inv, err := source.Demo()
	if err != nil {
		t.Fatal(err)
	}
	inv.Now = inv.Now.AddDate(0, 0, 1)
	inv.Unseen = []inventory.Gap{{Kind: "Pod", Forbidden: true, Except: "shop"}, {Kind: kube.CSIDriver}, {Kind: kube.NodePool, Forbidden: true, Failure: "503"}}
	for format := range Formats {
		text := write(t, inv, format)
		read, err := source.Dump([]string{"-"}, strings.NewReader(text))
		if err != nil {
			t.Fatal(err)
		}
		if !read.Now.Equal(inv.Now) || !slices.Equal(read.Unseen, inv.Unseen) || !strings.Contains(read.Warnings[0], "only in namespace shop") {
			t.Errorf("%s: read %v, %v, %q", format, read.Now, read.Unseen, read.Warnings)
		}
		if diff := cmp.Diff(text, write(t, read, format)); diff != "" {
			t.Errorf("%s: a snapshot of a snapshot differs:\n%s", format, diff)
		}
		if _, err := source.Dump([]string{"-"}, strings.NewReader(write(t, &inventory.Inventory{}, format))); err != nil {
			t.Errorf("%s: an empty snapshot: %v", format, err)
		}
	}
}

func TestSchedulingMessagesLoseWhatTheyQuote(t *testing.T) {
	const binding, full = `running Bind plugin "DefaultBinder": `, "0/3 nodes are available: 3 node(s) had untolerated taint {webhook: only}. preemption: "
	for _, c := range []struct{ kept, quoted string }{
		{binding, `admission webhook "policy.example.com" denied the request: SECRET`},
		{binding + "Internal error occurred: ", `failed calling webhook "policy.example.com": Post "https://SECRET/validate": EOF`},
		{binding + `pods "p" is forbidden: `, `ValidatingAdmissionPolicy 'a' with binding 'b' denied request: SECRET`},
		{full, `admission webhook "policy.example.com" denied the request:` + "\nSECRET"},
		{"", `Post "http://SECRET/filter": connection refused`},
		{full + "0/3 nodes are available: 3 Preemption is not helpful for scheduling.", ""},
	} {
		message := c.kept + c.quoted
		pod := &corev1.Pod{Status: corev1.PodStatus{Conditions: []corev1.PodCondition{{Reason: corev1.PodReasonUnschedulable, Message: message}}}}
		for _, obj := range []kube.Object{pod, &corev1.Event{Reason: kube.FailedScheduling, Message: message}} {
			once := Redact(obj, 2)
			text := kube.JSON(once)
			if strings.Contains(text, "SECRET") || !strings.Contains(text, strings.TrimSuffix(kube.JSON(c.kept), `"`)) || kube.JSON(Redact(once, 2)) != text {
				t.Errorf("%q is kept as %s", message, text)
			}
		}
	}
}

func TestSnapshotThatIsCutOffIsNoticed(t *testing.T) {
	inv, err := source.Demo()
	if err != nil {
		t.Fatal(err)
	}
	text := write(t, inv, "yaml")
	read, err := source.Dump([]string{"-"}, strings.NewReader(text[:strings.LastIndex(text, "\n- ")]))
	if err != nil || !strings.Contains(strings.Join(read.Warnings, "\n"), "cut off") {
		t.Errorf("got %v, %v", read, err)
	}
}
