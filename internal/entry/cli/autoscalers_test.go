package cli

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func written(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file.yaml")
	must(t, os.WriteFile(path, []byte(text), 0o644))
	return "'" + path + "'"
}

func TestInstanceTypesInSeveralDocuments(t *testing.T) {
	const clean = "instanceTypes:\n- name: large\n  cpu: 8\n  memory: 32Gi\n  price: {on-demand: 0.38}\n"
	plan := func(text string) string {
		return answer(t, "plan --demo add nodes --like general-1 --instance-type large --instance-types "+written(t, text))
	}
	if got := plan("---\n# none\n---\n" + clean + "---\n"); got != plan(clean) || !strings.Contains(got, "0.380") {
		t.Errorf("with empty documents:\n%s", got)
	}
	if _, stderr, status := berth(t, "plan --demo wait --instance-types "+written(t, clean+"---\n"+clean)); status == exitAnswered || !strings.Contains(stderr, "twice") {
		t.Errorf("a second document is not read: %s", stderr)
	}
}

// The pod needs 2 CPUs, and the pool's only node has one.
func TestWhyJudgesANodePoolAsKarpenterDoes(t *testing.T) {
	const cluster = `{apiVersion: v1, kind: List, items: [
 {apiVersion: v1, kind: Node, metadata: {name: n1, creationTimestamp: "2026-01-01T12:00:00Z", labels: {karpenter.sh/nodepool: main, node.kubernetes.io/instance-type: m6i.small}},
  spec: {%s}, status: {allocatable: {cpu: %d, memory: 4Gi, pods: 110}}},
 {apiVersion: karpenter.sh/v1, kind: NodePool, metadata: {name: main}, spec: {template: {spec: {%s}}, %s}, status: {%s}},
 {apiVersion: v1, kind: Pod, metadata: {name: p}, spec: {containers: [{name: c, image: app, resources: {requests: {cpu: 2}}}], %s}}, %s]}`
	const warming = "[{key: example.com/warming-up, effect: NoSchedule}]"
	types := written(t, "instanceTypes: [{name: m6i.xlarge, cpu: 4, memory: 16Gi}, {name: m6i.4xlarge, cpu: 16, memory: 64Gi}]")
	for name, c := range map[string]struct {
		node                               string
		moreCPU                            int
		template, spec, status, pod, event string
		says, saysNot                      string
	}{
		"plain":     {says: "The new node: m6i.xlarge"},
		"not Ready": {status: "conditions: [{type: Ready, status: 'False', message: NodeClassReady=False}]", says: "it is not Ready (NodeClassReady=False)", saysNot: "can launch"},
		"static":    {spec: "replicas: 1", says: "it is static", saysNot: "can launch"},
		"a label of the cloud that Karpenter does not set": {pod: "nodeSelector: {eks.amazonaws.com/capacityType: SPOT}", says: "the pool sets no such label"},
		"Gt in the pod": {
			pod:  "affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [{matchExpressions: [{key: karpenter.k8s.aws/instance-cpu, operator: Gt, values: ['8']}]}]}}}",
			says: "The new node: m6i.4xlarge",
		},
		"Gte in the pool": {
			template: "requirements: [{key: karpenter.k8s.aws/instance-generation, operator: Gte, values: ['6']}]",
			pod:      "nodeSelector: {karpenter.k8s.aws/instance-generation: '6'}", says: "The new node: m6i.xlarge",
		},
		"a start-up taint": {node: "taints: " + warming, moreCPU: 3, template: "startupTaints: " + warming, says: "once that is initialized", saysNot: "tolerate"},
		"an old nomination": {
			event: `{apiVersion: v1, kind: Event, metadata: {name: e}, involvedObject: {kind: Pod, namespace: default, name: p}, reason: Nominated, source: {component: karpenter},
			 lastTimestamp: "2026-01-01T11:00:00Z", message: "Pod should schedule on: nodeclaim/gone"}`,
			says: "which has not come", saysNot: "is coming",
		},
		"unreadable": {spec: "weight: heavy", says: "cannot be read"},
		"too small a type": {
			template: "requirements: [{key: node.kubernetes.io/instance-type, operator: In, values: [m6i.small]}]",
			says:     "let the NodePool main also launch node.kubernetes.io/instance-type=m6i.xlarge",
		},
	} {
		dump := written(t, strings.ReplaceAll(fmt.Sprintf(cluster, c.node, 1+c.moreCPU, c.template, c.spec, c.status, c.pod, c.event), "\t", " "))
		got := strings.Join(strings.Fields(answer(t, "why p --from "+dump+" --instance-types "+types)), " ")
		if !strings.Contains(got, c.says) || c.saysNot != "" && strings.Contains(got, c.saysNot) {
			t.Errorf("%s: want %q and not %q in: %s", name, c.says, c.saysNot, got)
		}
	}
}
