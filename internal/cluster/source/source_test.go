package source

import (
	"bytes"
	"compress/gzip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"

	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/cluster/inventory"
)

func readDump(text string) (*inventory.Inventory, error) {
	return Dump([]string{"-"}, strings.NewReader(text))
}

func readManifests(text string) (*inventory.Inventory, error) {
	return Manifests([]string{"-"}, strings.NewReader(text), "team")
}

// contents lists each object with its origin.
func contents(inv *inventory.Inventory) (list []string) {
	for obj := range inv.All() {
		list = append(list, kube.KeyOf(obj).Describe()+" "+strings.TrimPrefix(inv.Origin(obj).String(), "stdin"))
	}
	return list
}

// savings are the ways in which one text reaches a disk.
func savings(t *testing.T, text string) map[string]string {
	t.Helper()
	crlf := strings.ReplaceAll(strings.ReplaceAll(text, "\r\n", "\n"), "\n", "\r\n")
	utf16 := func(order unicode.Endianness) string {
		encoded, err := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(crlf)
		if err != nil {
			t.Fatal(err)
		}
		return encoded
	}
	var zipped bytes.Buffer
	zipper := gzip.NewWriter(&zipped)
	if _, err := zipper.Write([]byte(text)); err != nil || zipper.Close() != nil {
		t.Fatal("cannot compress")
	}
	return map[string]string{
		"plain": text, "BOM": "\ufeff" + text, "CRLF": crlf, "gzip": zipped.String(),
		"UTF-16LE": utf16(unicode.LittleEndian), "UTF-16BE": utf16(unicode.BigEndian),
	}
}

const (
	nodeA     = "apiVersion: v1\nkind: Node\nmetadata:\n  name: a\n"
	podP      = "apiVersion: v1\nkind: Pod\nmetadata:\n  name: p\n"
	nodeAJSON = `{"apiVersion": "v1", "kind": "Node", "metadata": {"name": "a"}}`
	podPJSON  = `{"metadata": {"name": "p"}, "apiVersion": "v1", "kind": "Pod"}`
)

func asItem(doc, indent string) string {
	return indent + "- " + strings.ReplaceAll(strings.TrimSuffix(doc, "\n"), "\n", "\n  "+indent) + "\n"
}

func yamlList(docs ...string) string {
	text := "apiVersion: v1\nitems:\n"
	for _, doc := range docs {
		text += asItem(doc, "")
	}
	return text + "kind: List\nmetadata:\n  resourceVersion: \"\"\n"
}

var forms = map[string]struct {
	text string
	want []string
}{
	"documents":        {"---\n" + nodeA + "---\n---\n# nothing\n--- # a pod\n" + podP + "...\n---\nnull\n", []string{"Node a :2", "Pod default/p :10"}},
	"no final newline": {strings.TrimSpace(nodeA), []string{"Node a :1"}},
	"appended files":   {nodeA + podP, []string{"Node a :1", "Pod default/p :5"}},
	"appended lists":   {yamlList(nodeA) + "\ufeff" + yamlList(podP), []string{"Node a :3", "Pod default/p :12"}},
	"indented items":   {"kind: List\napiVersion: v1\nitems: # two\n\n" + asItem(nodeA, "  ") + "# next\n" + asItem(podP, "  "), []string{"Node a :5", "Pod default/p :10"}},
	"nested lists":     {yamlList(nodeA, yamlList(podP)), []string{"Node a :3", "Pod default/p :9"}},
	"empty lists":      {"apiVersion: v1\nitems: []\nkind: List\n---\napiVersion: v1\nitems:\nkind: PodList\n", nil},
	"typed YAML list":  {"apiVersion: v1\nitems:\n- metadata:\n    name: a\n- metadata: {name: b}\nkind: NodeList\n", []string{"Node a :3", "Node b :5"}},
	"flow YAML":        {"---\n{\napiVersion: v1,\nkind: List,\nitems: [{\napiVersion: v1,\nkind: Node, metadata: {name: a}},\n]}\n", []string{"Node a :5"}},
	"anchors across items": {
		"apiVersion: v1\nkind: List\nx: &v v1\nitems:\n- &n {apiVersion: *v, kind: Node, metadata: {name: a}}\n- &m {<<: *n, metadata: {name: b}}\n- {<<: *m, metadata: {name: c}}\n",
		[]string{"Node a :5", "Node b :6", "Node c :7"},
	},
	"markers within text": {nodeA + "  annotations:\n    x: |\n      ---\n      items:\n      - kind: Pod\n", []string{"Node a :1"}},
	"helm": {
		"---\n# Source: chart/templates/empty.yaml\n---\n# Source: chart/templates/pod.yaml\n" + podP + "---\n" + nodeA,
		[]string{"Node a :10", "Pod default/p :5 (chart/templates/pod.yaml)"},
	},
	"JSON stream":     {nodeAJSON + "\n" + podPJSON + podPJSON[:23] + `q"}, "apiVersion": "v1", "kind": "Pod"}`, []string{"Node a :1", "Pod default/p :2", "Pod default/q :2"}},
	"JSON list":       {"{\"apiVersion\": \"v1\", \"items\" : [\n" + nodeAJSON + ",\n" + podPJSON + "\n], \"kind\": \"List\"}", []string{"Node a :2", "Pod default/p :3"}},
	"JSON array":      {"[\n" + nodeAJSON + "]", []string{"Node a :2"}},
	"JSON among YAML": {podP + "---\n" + nodeAJSON + "\n---\n", []string{"Node a :6", "Pod default/p :1"}},
	"typed JSON lists, with logs": {
		`{"kind": "PodList", "apiVersion": "v1", "items": [{"metadata": {"name": "p"}}]}` +
			"\n==== START logs for container c of pod default/p ====\n{\"level\": [\nbye==== END logs for container c of pod default/p ====\n" +
			`{"items": [{"metadata": {"name": "a"}}], "kind": "NodeList", "apiVersion": "v1"}`,
		[]string{"Node a :5", "Pod default/p :1"},
	},
	"newer fields and other kinds": {
		nodeA + "spec: {warpDrive: 9}\n---\napiVersion: serving.knative.dev/v1\nkind: Service\nmetadata: {name: k}\n---\napiVersion: example.com/v1\nkind: AllowList\nmetadata: {name: l}\n",
		[]string{"Node a :1", "Service k :7", "AllowList l :11"},
	},
}

func TestEveryFormHoweverSaved(t *testing.T) {
	for name, form := range forms {
		for saving, text := range savings(t, form.text) {
			inv, err := readDump(text)
			if err != nil {
				t.Errorf("%s, %s: %v", name, saving, err)
			} else if diff := cmp.Diff(form.want, contents(inv)); diff != "" {
				t.Errorf("%s, %s: -want +got:\n%s", name, saving, diff)
			}
		}
	}
}

func TestErrorsNameLineAndCause(t *testing.T) {
	for _, test := range []struct{ text, want string }{
		{"# nothing\n", "stdin: no objects"},
		{nodeA + "---\n" + podP + "spec:\n  tolerations:\n  - key: spot\n    value: true\n", "stdin:13: Pod: spec.tolerations[0].value must be a string, but reads as true: put it in quotes"},
		{yamlList(nodeA, podP+"spec:\n  nodeSelector:\n    gpu: yes\n"), "stdin:13: Pod: spec.nodeSelector.gpu must be a string"},
		{podP + "spec:\n  tolerations:\n    key: spot\n", "stdin:6: Pod: spec.tolerations must be a list, not a mapping"},
		{podP + "spec:\n  overhead: {memory: 2GB}\n", "stdin:6: Pod: spec.overhead.memory must be a quantity"},
		{podP + "spec:\n  overhead: {memory: \"1e-999999999\"}\n", "must be a quantity"},
		{podP + "spec:\n  priority: 9999999999\n", "stdin:6: Pod: spec.priority must be a whole number of at most 32 bits"},
		{"{\"apiVersion\": \"v1\", \"kind\": \"Pod\",\n\"spec\": {\n\"hostNetwork\": \"yes\"}}", "stdin:3: Pod: spec.hostNetwork must be true or false, not a string"},
		{nodeA + "---\n" + podP + "spec:\n\tnodeName: a\n", "stdin:11: invalid YAML: this line is indented with a tab"},
		{podP + "spec:\n    nodeName: a\n  priority: 1\n", "stdin:7: invalid YAML: did not find expected key"},
		{podP + "  labels: {a: \xe9}\n", "stdin:5: this line is not UTF-8"},
		{"apiVersion: v1\nitems:\n" + asItem(nodeA, "  ") + asItem(podP, ""), "stdin:7: invalid YAML: the items above are indented by 2"},
		{"kind: Node\nmetadata: {name: a}\napiVersion: v1\napiVersion: v1\nkind: Pod\n", `stdin:4: a second "apiVersion" in one document`},
		{strings.ReplaceAll(nodeA+"---\n"+podP, "\n", "\r"), "stdin:1: lines end in something other than LF or CRLF"},
		{"{\"items\": [\n" + nodeAJSON + ",\n" + podPJSON[:20], "stdin:3: what begins here never ends"},
		{"{\"items\": [\n" + nodeAJSON + "\n" + podPJSON + "]}", "stdin:3: invalid JSON: expected a comma"},
		{"{\"apiVersion\": \"v1\", \"kind\": \"Pod\",\n\"spec\": {},\n}", "stdin:2: invalid JSON"},
		{"{\"apiVersion\": \"v1\"\n\"kind\": \"Pod\"}", "stdin:2: invalid JSON"},
		{"apiVersion: v1\nkind: Pod\nmetadata:\n  name: {{ .Release.Name }}\n", "stdin:4: this is a template that is not rendered yet: pipe in the output of helm template"},
		{"{{- if .Values.enabled }}\n" + podP + "{{- end }}\n", "stdin:1: this is a template"},
		{podP + "spec:\n  priority: ${PRIORITY}\n", "stdin:6: this is a template"},
		{"Name:             web-1\nNamespace:        default\nLabels:           app=web\n", "stdin:1: this is the output of kubectl describe"},
		{"NAME    READY   STATUS\nweb-1   0/1     Pending\n", "stdin:1: this is a table from kubectl get: run berth snapshot"},
		{"apiVersion: v1\nkind: Config\nclusters: []\n", "it is a kubeconfig: give that with --kubeconfig"},
		{"apiVersion: kustomize.config.k8s.io/v1beta1\nkind: Kustomization\n", "kubectl kustomize"},
		{"apiVersion: v1\nkind: Deployment\n", "write kind: Deployment and apiVersion: apps/v1"},
		{"apiVersion: v1\nkind: pod\n", "write kind: Pod and apiVersion: v1"},
		{"replicaCount: 3\n", "stdin:1: not a Kubernetes object: it has no kind"},
		{yamlList(nodeA, "metadata: {name: b}\n"), "stdin:7: not a Kubernetes object: it has no kind"},
		{"apiVersion: v1\nkind: Node\n", "stdin:1: this Node has no metadata.name"},
		{"```yaml\n" + podP + "```\n", "stdin:1: this has Markdown's"},
		{"apiVersion:\u00a0v1\nkind: Pod\n", "stdin:1: invalid YAML: this line has a no-break space"},
		{"PK\x03\x04\x00\x00", "this is an archive"},
	} {
		if _, err := readDump(test.text); err == nil || !strings.Contains(err.Error(), test.want) {
			t.Errorf("%q\n got: %v\nwant: %s", test.text, err, test.want)
		}
	}
}

const deployment = `apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  template:
    spec:
`

func TestManifestWarnings(t *testing.T) {
	for text, want := range map[string]string{
		deployment + "      toleration: []\n":                 "stdin:7: Deployment team/web: unknown field spec.template.spec.toleration has no effect: did you mean tolerations?",
		deployment + "      nodeselector: {}\n":               "did you mean nodeSelector?",
		deployment + "  tolerations: []\n":                    "stdin:7: Deployment team/web: unknown field spec.tolerations has no effect: it belongs in spec.template.spec.",
		deployment + "      nodeAffinity: {}\n":               "it belongs in spec.template.spec.affinity.",
		deployment + "      containers: [{nodeSelector: {}}]": "it belongs in spec.template.spec.",
		deployment + "      affinity: {nodeAffinity: {requiredDuringSchedulingRequiredDuringExecution: {}}}": "did you mean requiredDuringSchedulingIgnoredDuringExecution?",
		deployment + "      tolerations: []\n      tolerations: []\n":                                        "stdin:8: Deployment team/web: spec.template.spec.tolerations is given twice",
		yamlList(nodeA, podP+"spec:\n  taints: []\n"):                                                        "stdin:12: Pod team/p: unknown field spec.taints has no effect: nodes have taints",
		podP + "---\n" + podP: "Pod team/p is given twice, at stdin:1 and at stdin:6",
		strings.Replace(deployment, "apps/v1", "extensions/v1beta1", 1):                                     "does not serve extensions/v1beta1",
		strings.Replace(deployment, "apps/v1", "example.com/v1", 1) + "      containers: []\n":              "makes pods, but is not a kind that Berth knows",
		deployment + "      containers:\n      - env: &env [{name: a}]\n      - env:\n        - <<: *env\n": "stdin:10: kubectl refuses this merge",
	} {
		inv, err := readManifests(text)
		if err != nil {
			t.Errorf("%q: %v", text, err)
		} else if got := append(inv.AllWarnings(), inv.UnjudgedKinds()...); len(got) != 1 || !strings.Contains(got[0], want) {
			t.Errorf("%q\n got: %q\nwant: %s", text, got, want)
		}
	}
}

func TestOldVersionsKeepTheirMeaning(t *testing.T) {
	inv, err := readDump(`
{apiVersion: extensions/v1beta1, kind: DaemonSet, metadata: {name: d}, spec: {template: {metadata: {labels: {app: d}}}}}
---
{apiVersion: policy/v1beta1, kind: PodDisruptionBudget, metadata: {name: none}, spec: {selector: {}}}
---
{apiVersion: events.k8s.io/v1, kind: Event, metadata: {name: e}, regarding: {name: p}, note: no room, reason: FailedScheduling}
`)
	if err != nil {
		t.Fatal(err)
	}
	if set := inv.DaemonSets[0]; set.APIVersion != "apps/v1" || set.Spec.Selector.MatchLabels["app"] != "d" {
		t.Errorf("DaemonSet: %s, selector %v", set.APIVersion, set.Spec.Selector)
	}
	if selector := inv.PodDisruptionBudgets[0].Spec.Selector; selector != nil {
		t.Errorf("the budget selects every pod: %v", selector)
	}
	if event := inv.Events[0]; event.InvolvedObject.Name != "p" || event.Message != "no room" || event.Reason != "FailedScheduling" {
		t.Errorf("Event: %v", event)
	}
}

func TestSharedPartsGetTheirOwnDefaults(t *testing.T) {
	const containers = "containers: [{name: c, ports: [{containerPort: 80}], resources: {limits: {cpu: 1}}}]"
	inv, err := readDump(podP + "spec: {hostNetwork: true, " + containers + "}\n---\n" +
		strings.Replace(podP, "name: p", "name: q", 1) + "spec: {" + containers + "}\n---\n" + deployment + "      " + containers + `
---
{apiVersion: v1, kind: Namespace, metadata: {name: a, labels: {x: z}}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: b, labels: {x: z}}}`)
	if err != nil {
		t.Fatal(err)
	}
	p, q, template := inv.Pods[0].Spec.Containers[0], inv.Pods[1].Spec.Containers[0], inv.Deployments[0].Spec.Template.Spec.Containers[0]
	if p.Ports[0].HostPort != 80 || q.Ports[0].HostPort != 0 || q.Resources.Requests.Cpu().Value() != 1 || template.Resources.Requests != nil {
		t.Errorf("defaults leaked between\n%v\n%v\n%v", p, q, template)
	}
	if name := inv.Namespaces[0].Labels["kubernetes.io/metadata.name"]; name != "a" {
		t.Errorf("namespace a is labelled %s", name)
	}
}

func TestDumpSaysWhatItLacks(t *testing.T) {
	const claim = "---\n{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: c}, spec: {volumeName: v}}\n"
	for text, want := range map[string]string{
		nodeA: "The dump has no pods, so every node counts as empty.",
		podP:  "The dump has no nodes",
		nodeA + podP + "spec: {volumes: [{name: v, persistentVolumeClaim: {claimName: c}}]}\n": "The dump has no persistentvolumeclaims",
		nodeA + podP + claim:                                                "The dump has no persistentvolumes",
		nodeA + podP + "spec: {nodeName: b}\n":                              "Pods are bound to 1 node that the dump lacks: b.",
		nodeA + "status: {nodeInfo: {containerRuntimeVersion: x}}\n" + podP: "pods only in default",
		nodeA + "---\n{apiVersion: v1, kind: PodList, items: []}":           "",
	} {
		inv, err := readDump(text)
		if err != nil {
			t.Fatal(err)
		}
		if got := strings.Join(inv.AllWarnings(), "\n"); len(inv.AllWarnings()) != min(len(want), 1) || !strings.Contains(got, want) {
			t.Errorf("%q\n got: %s\nwant: %s", text, got, want)
		}
	}
}

func TestNowIsTheNewestMomentThatHasPassed(t *testing.T) {
	inv, err := readDump(nodeA + "status: {conditions: [{lastHeartbeatTime: '2026-01-01T10:00:00Z'}]}\n" +
		podP + "  deletionTimestamp: '2026-01-01T11:05:00Z'\n  deletionGracePeriodSeconds: 3600\n")
	if want := time.Date(2026, 1, 1, 10, 5, 0, 0, time.UTC); err != nil || !inv.Now.Equal(want) {
		t.Errorf("got %v, %v; want %v", inv, err, want)
	}
}

func TestDirectory(t *testing.T) {
	inFolder(t, map[string]string{
		"d/nodes.JSON": nodeAJSON, "d/default/pods.yml.gz": savings(t, podP)["gzip"], "d/default/p/logs.txt": "{[",
		"d/values.yaml": "replicas: 1\n", "d/empty.yaml": "", "d/.git/x.yaml": "{[", "none/README": "",
	})
	inv, err := Dump([]string{"d"}, nil)
	if err != nil {
		t.Fatal(err)
	}
	want := []string{"Node a d/nodes.JSON:1", "Pod default/p d/default/pods.yml.gz:1", "Skipped what Berth has no use for in 1 file (d/values.yaml)."}
	if diff := cmp.Diff(want, slices.Concat(contents(inv), inv.AllWarnings())); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
	for path, want := range map[string]string{"none": "no .yaml, .yml or .json file", "gone.yaml": "gone.yaml: no such file"} {
		if _, err := Dump([]string{path}, nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", path, err, want)
		}
	}
}
