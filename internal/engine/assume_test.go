package engine

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/berth/berth/internal/base/kube"
)

func decode(t *testing.T, manifest string) runtime.Object {
	t.Helper()
	obj, _, err := scheme.Codecs.UniversalDeserializer().Decode([]byte("---\n"+manifest), nil, nil)
	if err != nil {
		t.Fatal(err)
	}
	return obj
}

func TestAnAssumedPodHoldsItsVolumeUntilForgotten(t *testing.T) {
	e := New(kube.Release{})
	e.Set(decode(t, `{apiVersion: v1, kind: Node, metadata: {name: a}, status: {allocatable: {pods: "9"}}}`))
	e.Set(decode(t, `{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: local},
		provisioner: kubernetes.io/no-provisioner, volumeBindingMode: WaitForFirstConsumer}`))
	e.Set(decode(t, `{apiVersion: v1, kind: PersistentVolume, metadata: {name: disk},
		spec: {storageClassName: local, capacity: {storage: 1Gi}}, status: {phase: Available}}`))
	podWithClaim := func(name string) *corev1.Pod {
		e.Set(decode(t, `{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: `+name+`}, spec: {storageClassName: local}}`))
		return decode(t, `{apiVersion: v1, kind: Pod, metadata: {name: `+name+`},
			spec: {volumes: [{name: data, persistentVolumeClaim: {claimName: `+name+`}}]}}`).(*corev1.Pod)
	}
	first, second := podWithClaim("first"), podWithClaim("second")

	decision := e.Place(first)
	if len(Reserved[VolumeChoice](decision)) != 1 || Reserved[VolumeChoice](decision)[0].Volume.Name != "disk" {
		t.Fatalf("decision %+v, want the volume disk", decision)
	}
	e.Assume(first, decision)
	if refused := e.Place(second); refused.Node != "" || len(refused.Refused) != 1 || refused.Refused[0] != VolumeBinding {
		t.Errorf("with the volume taken: %+v", refused)
	}
	e.Forget(first)
	if e.Place(second).Node != "a" {
		t.Error("the volume was not given back")
	}
}
