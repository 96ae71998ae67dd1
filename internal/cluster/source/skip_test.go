package source

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/berth/berth/internal/base/kube"
)

// inFolder moves the test to a new folder with these files.
func inFolder(t *testing.T, files map[string]string) {
	t.Helper()
	t.Chdir(t.TempDir())
	for name, text := range files {
		if err := os.MkdirAll(filepath.Dir(name), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(name, []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
	}
}

const (
	// hidden is no YAML: it reads as an alias.
	hidden = "spec:\n  address: ***HIDDEN***\n"
	// namesake is no Node of Kubernetes, and it is only owned by a DaemonSet.
	namesake = "apiVersion: longhorn.io/v1beta2\nkind: Node\nmetadata:\n  name: a\n  ownerReferences:\n  - apiVersion: apps/v1\n    kind: DaemonSet\n"
	route    = "apiVersion: route.openshift.io/v1\nkind: Route\nmetadata:\n  name: r\n"
)

var bundles = map[string]struct {
	files   map[string]string
	objects []string
	skipped string
}{
	"troubleshoot.sh": {
		map[string]string{
			"analysis.json":                                 `[{"name": "x", "involvedObject": {"apiVersion": "v1", "kind": "Pod"}}]`,
			"app/cut.json":                                  `{"level": "info"}` + "\n" + `{"level": "in`,
			"app/core.json":                                 "\x7fELF\x00\x01\xff",
			"app/tree.json":                                 `{"kind": "node", "items": [1, 2]}`,
			"cluster-info/cluster_version.json":             `{"info": {"major": "1"}, "string": "v1.30.0"}`,
			"cluster-resources/configmaps/jobs.json":        `{"kind": "ConfigMapList", "apiVersion": "v1", "items": [{"data": {"a": ***HIDDEN***` + "\"\n}}]}",
			"cluster-resources/ingress/pods.json":           `[{"metadata": {"name": "i"}, "spec": {}}]`,
			"cluster-resources/nodes.json":                  `{"kind": "NodeList", "apiVersion": "v1", "items": [` + nodeAJSON + `]}`,
			"cluster-resources/pods-errors.json":            `["pods is forbidden"]`,
			"cluster-resources/pods/jobs.json":              `[{"metadata": {"name": "p", "namespace": "jobs"}, "status": {"podIP": "***HIDDEN***"}}]`,
			"cluster-resources/pods/logs/jobs/p/c.log":      "{[",
			"cluster-resources/pvcs/jobs.json":              `{"metadata": {}, "items": [{"metadata": {"name": "c", "namespace": "jobs"}}]}`,
			"cluster-resources/storage-classes.json":        `[{"metadata": {"name": "s"}}]`,
			"cluster-resources/custom-resources/n/a.yaml":   asItem(namesake+hidden, "") + asItem(namesake, ""),
			"cluster-resources/custom-resources/r/one.json": `[{"apiVersion": "route.openshift.io/v1", "kind": "Route", "metadata": {"name": "r"}}]`,
			"cluster-resources/custom-resources/r/one.yaml": asItem(route, ""),
		},
		[]string{"Node a", "StorageClass s", "PersistentVolumeClaim jobs/c", "Pod jobs/p", "Route r"},
		"Skipped what Berth has no use for in 9 files (analysis.json, app/core.json, app/cut.json and 6 more), and all but the last copy of 1 object (Route r).",
	},
	"must-gather": {
		map[string]string{
			"timestamp": "2026-01-01", "event-filter.html": "<html>", "i/etcd_info/member_list.json": `{"header": {}, "members": []}`,
			"i/cluster-scoped-resources/core/nodes/a.yaml":          "---\n" + nodeA,
			"i/cluster-scoped-resources/config.openshift.io/n.yaml": "apiVersion: config.openshift.io/v1\nkind: Node\nmetadata:\n  name: cluster\n" + hidden,
			"i/monitoring/rules.json":                               `{"data": "` + strings.Repeat("x", maxObjectBytes) + `"}`,
			"i/namespaces/default/apps/deployments.yaml":            "---\napiVersion: apps/v1\nitems: []\nkind: DeploymentList\n",
			"i/namespaces/default/core/pods.yaml":                   "---\napiVersion: v1\nitems:\n- metadata:\n    name: p\nkind: PodList\n",
			"i/namespaces/default/pods/p/c/c/logs/current.log":      "{[",
			"i/namespaces/default/pods/p/p.yaml":                    "---\n" + podP,
			"i/namespaces/default/route.openshift.io/routes.yaml":   yamlList(route+hidden, route),
		},
		[]string{"Node a", "Pod default/p", "Route r"},
		"Skipped what Berth has no use for in 4 files (i/cluster-scoped-resources/config.openshift.io/n.yaml, i/etcd_info/member_list.json, " +
			"i/monitoring/rules.json and i/namespaces/default/route.openshift.io/routes.yaml), and all but the last copy of 1 object (Pod default/p).",
	},
}

func TestBundleGivesItsObjectsAndOneWarning(t *testing.T) {
	for name, bundle := range bundles {
		inFolder(t, bundle.files)
		inv, err := Dump([]string{"."}, nil)
		if err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		var got []string
		for obj := range inv.All() {
			got = append(got, kube.KeyOf(obj).Describe())
		}
		if diff := cmp.Diff(append(bundle.objects, bundle.skipped), append(got, inv.Warnings...)); diff != "" {
			t.Errorf("%s: -want +got:\n%s", name, diff)
		}
	}
}

func TestBrokenFileThatMayBeUsedIsNamedAsALoss(t *testing.T) {
	zipped := savings(t, podP)["gzip"]
	for name, text := range map[string]string{
		"redacted.yaml":                 podP + hidden,
		"item.yaml":                     yamlList(route, podP+hidden),
		"second-item.yaml":              asItem(route+hidden, "") + asItem(podP, ""),
		"item-without-kind.yaml":        "apiVersion: v1\nitems:\n" + asItem("metadata: {name: q}\n"+hidden, "") + "kind: PodList\n",
		"flow.yaml":                     "{apiVersion: v1, kind: Pod, metadata: {name: *q}}",
		"pool.yaml":                     "apiVersion: karpenter.sh/v1\nkind: NodePool\n" + hidden,
		"rollout.yaml":                  "apiVersion: argoproj.io/v1alpha1\nkind: Rollout\n" + hidden + "  template:\n    spec:\n      containers:\n      - name: c\n",
		"field.yaml":                    podP + "spec: {priority: high}\n",
		"misspelt.yaml":                 "apiVersion: v1\nkind: pod\n",
		"after-a-fault.yaml":            route + "metadata: {}\n---\n" + podP,
		"no-kind.json":                  `[{"metadata": {"name": "q"}, "spec": {}}]`,
		"cut.json":                      `{"apiVersion": "v1", "items": [` + podPJSON[:20],
		"typed.json":                    `{"kind": "PodList", "apiVersion": "v1", "items": [{"spec": ***HIDDEN***}]}`,
		"cut.yaml.gz":                   zipped[:len(zipped)/2],
		"cluster-resources/all.json":    `{"apiVersion": "v1", "items": [` + podPJSON[:20],
		"pods.json":                     "\x00\x00\x00",
		"cluster-resources/pods/a.json": `[{"spec": {"a`,
	} {
		inFolder(t, map[string]string{name: text, "z.yaml": yamlList(nodeA, podP)})
		inv, err := Dump([]string{"."}, nil)
		if err != nil {
			t.Errorf("%s: %v", name, err)
		} else if want := "may be missing from 1 broken file (" + name + "). The first fault: " + name; len(inv.Warnings) == 0 ||
			!strings.Contains(inv.Warnings[0], want) || len(inv.Nodes) != 1 {
			t.Errorf("%s: read %v, and warned %q", name, contents(inv), inv.Warnings)
		}
	}
}

func TestFaultsThatStillEndTheReading(t *testing.T) {
	inFolder(t, map[string]string{"d/a.yaml": nodeA, "d/p.json": podPJSON[:20], "only/p.yaml": podP + hidden})
	_, inManifests := Manifests([]string{"d"}, nil, "default")
	_, inNamedFile := Dump([]string{"d/a.yaml", "d/p.json"}, nil)
	_, inAllThereIs := Dump([]string{"only"}, nil)
	for _, err := range []error{inManifests, inNamedFile, inAllThereIs} {
		if err == nil || !strings.Contains(filepath.ToSlash(err.Error()), "/p.") {
			t.Errorf("got %v", err)
		}
	}
}

func TestListThatIsCutOffIsNeverReadAsWhole(t *testing.T) {
	whole := yamlList(nodeA, podP+"spec:\n  nodeName: a\n")
	for end := range strings.Index(whole, "kind: List") + len("kind: List") {
		if inv, err := readDump(whole[:end]); err == nil && !strings.Contains(strings.Join(inv.Warnings, "\n"), "cut off") {
			t.Errorf("%q is read with the warnings %q", whole[:end], inv.Warnings)
		}
	}
	inv, err := readDump(`{"kind": "NodeList", "apiVersion": "v1", "metadata": {"continue": "x"}, "items": [` + nodeAJSON + "]}")
	if err != nil || !strings.Contains(inv.Warnings[0], "one page of a longer one") {
		t.Errorf("a page: %v, %v", inv, err)
	}
}

func TestWarningsOfOneSortAreToldOnce(t *testing.T) {
	for text, gist := range map[string]string{
		"{apiVersion: v1, kind: Pod, metadata: {name: p%d}, spec: {toleration: []}}":                                     "unknown field spec.toleration",
		"{apiVersion: policy/v1beta1, kind: PodDisruptionBudget, metadata: {name: b%d}}":                                 "does not serve policy/v1beta1",
		"{apiVersion: v1, kind: Pod, metadata: {name: p%d}}\n---\n{apiVersion: v1, kind: Pod, metadata: {name: p%[1]d}}": "is given twice",
		"{apiVersion: a.io/v1, kind: Herd, metadata: {name: h%d}, spec: {template: {spec: {containers: []}}}}":           "Herd (a.io/v1) makes pods",
		"replicas: %d": "not a Kubernetes object",
	} {
		files := map[string]string{}
		for i := range 9 {
			files[fmt.Sprint(i, ".yaml")] = fmt.Sprintf(text, i)
		}
		inFolder(t, files)
		inv, err := Manifests([]string{"."}, nil, "default")
		if err != nil {
			t.Fatal(err)
		}
		got := append(inv.AllWarnings(), inv.UnjudgedKinds()...)
		if len(got) != 1 || !strings.HasPrefix(got[0], "In 9 places (") || !strings.Contains(got[0], " and 6 more): ") || !strings.Contains(got[0], gist) {
			t.Errorf("%s: %q", gist, got)
		}
	}
}
