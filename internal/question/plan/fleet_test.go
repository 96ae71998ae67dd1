package plan

import (
	"compress/gzip"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/internal/cluster/autoscaling"
	"github.com/berth/berth/internal/cluster/inventory"
	"github.com/berth/berth/internal/cluster/source"
)

// catalogued has eleven made-up instance types: c-N has N CPUs and 2N Gi, and m-N twice the memory.
func catalogued(t testing.TB) autoscaling.Settings {
	t.Helper()
	text, err := os.ReadFile("testdata/instance-types.json")
	if err != nil {
		t.Fatal(err)
	}
	types, err := autoscaling.ParseInstanceTypes(text)
	if err != nil {
		t.Fatal(err)
	}
	return autoscaling.Settings{InstanceTypes: types}
}

func dumpOf(t testing.TB, documents ...string) *inventory.Inventory {
	t.Helper()
	inv, err := source.Dump([]string{"-"}, strings.NewReader(strings.Join(documents, "")))
	if err != nil {
		t.Fatal(err)
	}
	return inv
}

// scaledBy installs autoscalers in a cluster that has run without.
func scaledBy(t testing.TB, inv *inventory.Inventory, documents ...string) *inventory.Inventory {
	t.Helper()
	scaled := *inv
	scaled.Others = slices.Concat(inv.Others, dumpOf(t, documents...).Others)
	return &scaled
}

// nodePool has on-demand nodes of amd64. template and spec are more of the template's spec, and of its own.
func nodePool(name, template, spec string) string {
	if !strings.Contains(template, "requirements") {
		template += ", requirements: [{key: karpenter.sh/capacity-type, operator: In, values: [on-demand]}, {key: kubernetes.io/arch, operator: In, values: [amd64]}]"
	}
	return object("karpenter.sh/v1", "NodePool", name, fmt.Sprintf("spec: {template: {spec: {nodeClassRef: {group: example.com, kind: Class, name: any}, %s}}, %s}", strings.TrimPrefix(template, ", "), spec))
}

const frozen = "disruption: {consolidateAfter: Never}"

// members are nodes of the type m-4, named after their pool, in zone-a, zone-b and zone-c in turn.
func members(poolLabel, pool string, count int) (manifests string) {
	for i := range count {
		manifests += node(fmt.Sprint(pool, "-", i+1), fmt.Sprintf("zone-%c", 'a'+i%3), fmt.Sprintf(
			"%s: %s, node.kubernetes.io/instance-type: m-4, kubernetes.io/arch: amd64, kubernetes.io/os: linux, karpenter.sh/capacity-type: on-demand", poolLabel, pool))
	}
	return manifests
}

const ofKarpenter, ofEKS = "karpenter.sh/nodepool", "eks.amazonaws.com/nodegroup"

// nodeGroup is a group's name, minimum, size and maximum.
type nodeGroup struct {
	name              string
	least, size, most int
}

func autoscalerStatus(groups ...nodeGroup) string {
	text := "---\napiVersion: v1\nkind: ConfigMap\nmetadata: {name: cluster-autoscaler-status, namespace: kube-system}\ndata:\n  status: |\n    nodeGroups:\n"
	for _, g := range groups {
		text += fmt.Sprintf("    - {name: eks-%s-0ec4b1a2-7f3d-49c1-b7aa-51d6e2f80c39, health: {minSize: %d, cloudProviderTarget: %d, maxSize: %d}}\n", g.name, g.least, g.size, g.most)
	}
	return text
}

func hpa(name string, least, most int) string {
	return fmt.Sprintf("---\napiVersion: autoscaling/v2\nkind: HorizontalPodAutoscaler\nmetadata: {name: %s, namespace: default}\n"+
		"spec: {scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: %[1]s}, minReplicas: %d, maxReplicas: %d}\n", name, least, most)
}

func playScaled(t testing.TB, inv *inventory.Inventory, settings autoscaling.Settings, runbook string, files ...string) played {
	t.Helper()
	result, err := Run(t.Context(), cluster.New(inv, cluster.Settings{Autoscalers: settings}), parse(t, runbook, files...), defaults)
	if err != nil {
		t.Fatal(err)
	}
	return played{result, t}
}

// changes checks the nodes that come, as "+pool/type@seconds", and go, as "-name". One that does so anyway ends in "*".
func (p played) changes(want string) played {
	p.t.Helper()
	var got []string
	for _, c := range p.NodeChanges {
		text := "-" + c.Name
		if c.AddedAtSeconds != nil {
			text = fmt.Sprintf("+%s/%s@%v", c.Pool, c.InstanceType, *c.AddedAtSeconds)
		}
		if c.Anyway {
			text += "*"
		}
		got = append(got, text)
	}
	return p.equal("nodes", got, want)
}

// TestPlansAgreeWithKarpenter replays what Karpenter 1.14.1 did, with its kwok provider, on Kubernetes 1.34.3.
func TestPlansAgreeWithKarpenter(t *testing.T) {
	type launch struct {
		Pool, InstanceType, CapacityType string
		// Zones are those that Karpenter left to the cloud.
		Zones []string
	}
	var recordings map[string]struct {
		About, Cluster, Runbook string
		Launched                []launch
		// Removed has the reason for each node.
		Removed map[string]string
		Pending int
	}
	file, err := os.Open("testdata/karpenter.json.gz")
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	text, err := gzip.NewReader(file)
	if err == nil {
		err = json.NewDecoder(text).Decode(&recordings)
	}
	if err != nil || len(recordings) == 0 {
		t.Fatal("no recordings: ", err)
	}
	for _, name := range slices.Sorted(maps.Keys(recordings)) {
		t.Run(name, func(t *testing.T) {
			want := recordings[name]
			got := playScaled(t, dumpOf(t, want.Cluster), catalogued(t), want.Runbook)
			// The launches with the fewest zones are matched first.
			unmatched, removed := slices.SortedStableFunc(slices.Values(want.Launched), func(a, b launch) int { return len(a.Zones) - len(b.Zones) }), map[string]string{}
			for _, c := range got.NodeChanges {
				if c.AddedAtSeconds == nil {
					removed[c.Name] = c.Reason
				} else if at := slices.IndexFunc(unmatched, func(l launch) bool {
					return l.Pool == c.Pool && l.InstanceType == c.InstanceType && l.CapacityType == c.CapacityType && slices.Contains(l.Zones, c.Zone)
				}); at >= 0 {
					unmatched = slices.Delete(unmatched, at, at+1)
				} else {
					t.Errorf("Karpenter launched no %s of %s (%s) in %s", c.InstanceType, c.Pool, c.CapacityType, c.Zone)
				}
			}
			if diff := cmp.Diff(want.Removed, removed); diff != "" || len(unmatched) > 0 || len(got.Pending) != want.Pending {
				t.Errorf("%s\nnot launched: %v; %d pods are Pending, want %d; removed (-want +got):\n%s", want.About, unmatched, len(got.Pending), want.Pending, diff)
			}
		})
	}
}

func TestCapacityCountsTheNodesThatAnAutoscalerWouldRemove(t *testing.T) {
	inv := scaledBy(t, running(t, members(ofKarpenter, "general", 3), replicated("web", "1", "1", "")), nodePool("general", "", ""))
	options := defaults
	options.Capacity = &kube.Key{Kind: kube.Deployment, Namespace: "default", Name: "web"}
	if p := playWith(t, inv, options, "").changes(""); p.Capacity.More != 11 {
		t.Errorf("three nodes have room for 11 more: %s", p.Summary)
	}
}

func TestCapacityTellsOfPreemption(t *testing.T) {
	inv := running(t, workers("a"), priorityClass("high", 10), replicated("low", "1", "3", ""), replicated("web", "1", "1", "priorityClassName: high"))
	options := defaults
	for name, preempts := range map[string]bool{"web": true, "low": false} {
		options.Capacity = &kube.Key{Kind: kube.Deployment, Namespace: "default", Name: name}
		if p := playWith(t, inv, options, ""); strings.Contains(p.Summary, "by preempting") != preempts {
			t.Errorf("%s: %s", name, p.Summary)
		}
	}
}

func TestADaemonSetDoesNotMissANodeThatIsGoing(t *testing.T) {
	inv := running(t, workers("a", "b"), owner("DaemonSet", "agent", "", "0", ""))
	play(t, inv, "taint node n1 karpenter.sh/disrupted:NoSchedule").finds("")
	play(t, inv, "taint node n1 team:NoSchedule").finds("DaemonSetMisses:agent")
}
