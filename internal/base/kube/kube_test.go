package kube

import (
	"slices"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

func TestKindOf(t *testing.T) {
	custom := &unstructured.Unstructured{Object: map[string]any{"apiVersion": "example.com/v1", "kind": "Deployment"}}
	if got := []Kind{KindOf(&appsv1.Deployment{}), KindOf((*corev1.ResourceQuota)(nil)), KindOf(custom)}; !slices.Equal(got, []Kind{Deployment, ResourceQuota, "Deployment.example.com"}) {
		t.Error(got)
	}
}

func TestEveryTypedKindIsFoundByItsNames(t *testing.T) {
	for _, kind := range Kinds {
		version := kind.GroupVersionKind().GroupVersion().String()
		if KindOf(kind.New()) != kind || KindNamed(kind.Resource()) != kind || KindNamed(string(kind)) != kind || KindIn(version, kind.Name()) != kind {
			t.Errorf("%s is not found by all its names", kind)
		}
	}
}

func TestKeysTellNamesakesOfOtherGroupsApart(t *testing.T) {
	for ref, want := range map[metav1.OwnerReference]string{
		{APIVersion: "apps/v1", Kind: "StatefulSet", Name: "db"}:                "shop/statefulset/db",
		{Kind: "StatefulSet", Name: "db"}:                                       "shop/statefulset/db",
		{APIVersion: "apps.kruise.io/v1beta1", Kind: "StatefulSet", Name: "db"}: "shop/statefulset.apps.kruise.io/db",
		{APIVersion: "argoproj.io/v1alpha1", Kind: "Rollout", Name: "web"}:      "shop/rollout/web",
	} {
		if got := OwnerKey("shop", &ref).Path(); got != want {
			t.Errorf("%v: got %s, want %s", ref, got, want)
		}
	}
}

func TestEquivalenceKey(t *testing.T) {
	replica := func(name string, edit func(*corev1.Pod)) string {
		pod := &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{"app": "a", batchv1.JobCompletionIndexAnnotation: name}},
			Spec: corev1.PodSpec{
				Hostname: name, Containers: []corev1.Container{{Name: "main", VolumeMounts: []corev1.VolumeMount{{Name: "token-" + name}}}},
				Volumes: []corev1.Volume{{Name: "token-" + name, VolumeSource: corev1.VolumeSource{Projected: &corev1.ProjectedVolumeSource{}}}},
			},
		}
		edit(pod)
		return EquivalenceKey(pod)
	}
	for what, c := range map[string]struct {
		edit  func(*corev1.Pod)
		alike bool
	}{
		"nothing":      {func(*corev1.Pod) {}, true},
		"environment":  {func(p *corev1.Pod) { p.Spec.Containers[0].Env = []corev1.EnvVar{{Name: p.Name}} }, true},
		"a label":      {func(p *corev1.Pod) { p.Labels["member"] = p.Name }, false},
		"a selector":   {func(p *corev1.Pod) { p.Spec.NodeSelector = map[string]string{"zone": p.Name} }, false},
		"a nomination": {func(p *corev1.Pod) { p.Status.NominatedNodeName = p.Name }, false},
		"its own claim": {func(p *corev1.Pod) {
			p.Spec.Volumes = []corev1.Volume{{Name: "data", VolumeSource: corev1.VolumeSource{Ephemeral: &corev1.EphemeralVolumeSource{}}}}
		}, false},
	} {
		if alike := replica("0", c.edit) == replica("1", c.edit); alike != c.alike {
			t.Errorf("replicas that differ in %s: alike is %t", what, alike)
		}
	}
}

func TestGatesOverrideTheRelease(t *testing.T) {
	off := map[Feature]bool{DynamicResourceAllocation: false}
	if !(Release{}).Has(DynamicResourceAllocation) || (Release{Minor: 33}).Has(DynamicResourceAllocation) || (Release{Gates: off}).Has(DynamicResourceAllocation) {
		t.Error("dynamic resource allocation is on from 1.34, unless its gate is off")
	}
	if old, now := (Release{Minor: 31}).NodeGracePeriod(), (Release{}).NodeGracePeriod(); old != 40*time.Second || now != 50*time.Second {
		t.Errorf("a node may be silent for %v in 1.31, and %v by default", old, now)
	}
}
