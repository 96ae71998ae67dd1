package nearmiss

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
)

func TestSlipsAreToldFromChoices(t *testing.T) {
	for _, c := range []struct {
		near func(a, b string) bool
		a, b string
		want bool
	}{
		{Word, "GPU", "gpu", true},
		{Word, "gpus", "gpu", true},
		{Word, "kubenretes", "kubernetes", true},
		{Word, "cpu", "gpu", false},
		{Word, "ssd", "hdd", false},
		{Word, "zone-a", "zone-b", false},
		{Word, "north-1c", "north-1a", false},
		{Word, "worker-10", "worker-1", false},
		{Word, "amd64", "arm64", false},
		{Value, "", "true", true},
		{Value, "false", "true", false},
		{Key, "pool", "example.com/pool", true},
		{Key, "nvidia.com/gpus", "nvidia.com/gpu", true},
		{Key, "amd.com/gpu", "nvidia.com/gpu", false},
		{Key, "node-role.kubernetes.io/master", "node-role.kubernetes.io/control-plane", true},
		{Key, "topology.kubernetes.io/zone", "topology.kubernetes.io/region", false},
	} {
		if c.near(c.a, c.b) != c.want || c.near(c.b, c.a) != c.want {
			t.Errorf("%q and %q: want near = %v", c.a, c.b, c.want)
		}
	}
}

func TestNearestTolerationAndItsParts(t *testing.T) {
	taint := corev1.Taint{Key: "dedicated", Value: "ml", Effect: corev1.TaintEffectNoExecute}
	for want, tolerations := range map[string][]corev1.Toleration{
		"value":        {{Key: "dedicated", Value: "x", Effect: "NoSchedule"}, {Key: "dedicated"}},
		"effect":       {{Operator: "Exists", Effect: "NoSchedule"}},
		"key":          {{Key: "dedicted", Value: "ml"}},
		"value,effect": {{Key: "dedicated", Value: "x", Effect: "NoSchedule"}},
		"":             {{Key: "other", Operator: "Exists"}, {Key: "dedicted", Value: "x"}},
	} {
		miss, found := Toleration(tolerations, taint)
		if got := strings.Join(miss.Parts(), ","); got != want || found != (want != "") {
			t.Errorf("%v: differs in %q (found %v), want %q", tolerations, got, found, want)
		}
	}
}

func TestLabel(t *testing.T) {
	node := map[string]string{"disk": "ssd", "example.com/pool": "gpu", corev1.LabelHostname: "worker"}
	for asked, want := range map[string]string{
		"disk=SSD": "disk=ssd", "disk=hdd": "=", "disk": "=", "disks=ssd": "disk=ssd", "disks=hdd": "=",
		"pool": "example.com/pool=gpu", "pool=gpu": "example.com/pool=gpu", corev1.LabelHostname + "=workers": "=",
	} {
		parts := strings.Split(asked, "=")
		if key, value := Label(node, parts[0], parts[1:]); key+"="+value != want {
			t.Errorf("%s: got %s=%s, want %s", asked, key, value, want)
		}
	}
}
