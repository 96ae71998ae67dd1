package workload_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"

	"github.com/berth/berth/internal/cluster/inventory"
	"github.com/berth/berth/internal/cluster/source"
	"github.com/berth/berth/internal/cluster/store"
	"github.com/berth/berth/internal/cluster/workload"
)

func read(t *testing.T, objects string) *inventory.Inventory {
	t.Helper()
	inv, err := source.Dump([]string{"-"}, strings.NewReader(objects))
	if err != nil {
		t.Fatal(err)
	}
	return inv
}

func TestParseKeys(t *testing.T) {
	for args, want := range map[string]string{
		"web-1":                       "[pod/web-1]",
		"deploy/api sts/db web-1":     "[deployment/api statefulset/db pod/web-1]",
		"deployments.v1.apps api web": "[deployment/api deployment/web]",
		"cj":                          "[cronjob/]",
		"shop/web-1":                  `unknown type "shop"`,
		"deploy/":                     "is not of the form TYPE/NAME",
		"pod deploy/api":              "not both",
	} {
		refs, err := workload.ParseKeys(strings.Fields(args), "shop")
		var names []string
		for _, key := range refs {
			names = append(names, key.TypeAndName())
		}
		if got := fmt.Sprint(names, err); !strings.Contains(got, want) {
			t.Errorf("%s: got %s, want %s", args, got, want)
		}
	}
}

func TestWorkloadsAndOwners(t *testing.T) {
	inv := read(t, `
- {apiVersion: apps/v1, kind: Deployment, metadata: {name: api, uid: d}}
- {apiVersion: apps/v1, kind: ReplicaSet, metadata: {name: api-1, uid: r, ownerReferences: [{kind: Deployment, name: api, uid: d, controller: true}]}}
- {apiVersion: apps/v1, kind: ReplicaSet, metadata: {name: loop, ownerReferences: [{kind: ReplicaSet, name: loop, controller: true}]}}
- {apiVersion: v1, kind: Pod, metadata: {name: by-uid, ownerReferences: [{kind: ReplicaSet, name: api-1, uid: r, controller: true}]}}
- {apiVersion: v1, kind: Pod, metadata: {name: by-name, ownerReferences: [{kind: ReplicaSet, name: api-1, controller: true}]}}
- {apiVersion: v1, kind: Pod, metadata: {name: orphan, ownerReferences: [{kind: ReplicaSet, name: api-1, uid: gone, controller: true}]}}
- {apiVersion: v1, kind: Pod, metadata: {name: unseen, labels: {pod-template-hash: abc}, ownerReferences: [{kind: ReplicaSet, name: web-abc, controller: true}]}}
- {apiVersion: v1, kind: Pod, metadata: {name: static, ownerReferences: [{kind: Node, name: a, controller: true}]}}
- {apiVersion: v1, kind: Pod, metadata: {name: looped, ownerReferences: [{kind: ReplicaSet, name: loop, controller: true}]}}
- {apiVersion: batch/v1, kind: Job, metadata: {name: nightly-1, ownerReferences: [{apiVersion: batch/v1, kind: CronJob, name: nightly, controller: true}]}}
- {apiVersion: v1, kind: Pod, metadata: {name: scheduled, ownerReferences: [{apiVersion: batch/v1, kind: Job, name: nightly-1, controller: true}]}}
- {apiVersion: apps/v1, kind: StatefulSet, metadata: {name: db, ownerReferences: [{apiVersion: example.com/v1, kind: Database, name: main, controller: true}]}}
- {apiVersion: v1, kind: Pod, metadata: {name: operated, ownerReferences: [{apiVersion: apps/v1, kind: StatefulSet, name: db, controller: true}]}}
- {apiVersion: v1, kind: Pod, metadata: {name: foreign, ownerReferences: [{apiVersion: apps.kruise.io/v1beta1, kind: StatefulSet, name: db, controller: true}]}}
`)
	objects := store.New(inv.All())
	var got []string
	for _, pod := range inv.Pods {
		key := workload.KeyOf(objects, pod)
		text := fmt.Sprint(key.TypeAndName(), " ", len(workload.Pods(objects, key)))
		if owner := workload.Outermost(objects, key); owner != key {
			text += fmt.Sprint(" of ", owner.TypeAndName(), " ", len(workload.PodsBelow(objects, owner)))
		}
		got = append(got, text)
	}
	want := []string{"deployment/api 2", "deployment/api 2", "pod/orphan 1", "deployment/web 1", "pod/static 1", "replicaset/loop 1",
		"cronjob/nightly 1", "statefulset/db 1 of database/main 1", "statefulset.apps.kruise.io/db 1"}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
}

func TestStatefulPodMountsItsOwnClaims(t *testing.T) {
	inv := read(t, `{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: db}, spec: {ordinals: {start: 3},
  template: {spec: {volumes: [{name: tmp}, {name: data}]}}, volumeClaimTemplates: [{metadata: {name: data}}]}}`)
	w, _ := workload.Of(inv.StatefulSets[0])
	pod, claims := w.Sample()
	volumes := pod.Spec.Volumes
	if pod.Name != "db-3" || len(claims) != 1 || claims[0].GetName() != "data-db-3" ||
		len(volumes) != 2 || volumes[0].PersistentVolumeClaim.ClaimName != "data-db-3" || volumes[1].Name != "tmp" {
		t.Errorf("got %v with %v", pod, claims)
	}
}

func TestDaemonPodOutlastsNodeTrouble(t *testing.T) {
	inv := read(t, `{apiVersion: apps/v1, kind: DaemonSet, metadata: {name: agent}, spec: {template: {spec: {hostNetwork: true,
  tolerations: [{key: node.kubernetes.io/unreachable, operator: Exists, effect: NoExecute, tolerationSeconds: 5}]}}}}`)
	pod := workload.DaemonPod(inv.DaemonSets[0], "agent-a", "a")
	tolerations := pod.Spec.Tolerations
	if len(tolerations) != 7 || tolerations[0].TolerationSeconds != nil || tolerations[6].Key != corev1.TaintNodeNetworkUnavailable {
		t.Errorf("tolerations: %v", tolerations)
	}
	if term := pod.Spec.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms[0]; term.MatchFields[0].Values[0] != "a" {
		t.Errorf("tied to %v", term)
	}
	if inv.DaemonSets[0].Spec.Template.Spec.Tolerations[0].TolerationSeconds == nil {
		t.Error("the template was changed")
	}
}
