package controllers_test

import (
	"errors"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/cluster/store"
	"github.com/berth/berth/internal/simulation/controllers"
	"github.com/berth/berth/internal/testkit/manifest"
)

func TestBudgetAllowsAsManyEvictionsAsItsStatusSays(t *testing.T) {
	for spec, want := range map[string]struct{ desired, allowed int32 }{
		"minAvailable: 1": {1, 3}, "minAvailable: 50%": {3, 1}, "maxUnavailable: 1": {4, 0}, "maxUnavailable: 50%": {2, 2},
	} {
		t.Run(spec, func(t *testing.T) {
			// The node has room for four of the five.
			c := manifest.Running(t, manifest.Nodes("a"), manifest.Workload(kube.Deployment, "web", "replicas: 5", ""), manifest.Budget("web", spec))
			s := store.Get[*policyv1.PodDisruptionBudget](c, "default", "web").Status
			equal(t, "expected, healthy, desired and allowed",
				[4]int32{s.ExpectedPods, s.CurrentHealthy, s.DesiredHealthy, s.DisruptionsAllowed}, [4]int32{5, 4, want.desired, want.allowed})
			for i, pod := range store.PodsOn(c, "n1") {
				err := controllers.Evict(c, pod, nil)
				equal(t, "refused with 429", apierrors.IsTooManyRequests(err), int32(i) >= want.allowed)
				equal(t, "told to stop", c.Pod(pod.Name).DeletionTimestamp != nil, int32(i) < want.allowed)
			}
			equal(t, "evicting the Pending pod", controllers.Evict(c, store.Where(c, kube.Unplaced)[0], nil), nil)
		})
	}
}

func TestTwoBudgetsRefuseEveryEviction(t *testing.T) {
	c := manifest.Running(t, manifest.Nodes("a"), manifest.Pod("web", ""), manifest.Budget("web-a", "minAvailable: 0"), manifest.Budget("web-b", "minAvailable: 0"))
	var refusal *apierrors.StatusError
	if err := controllers.Evict(c, c.Pod("web"), nil); !errors.As(err, &refusal) || refusal.Status().Code != 500 {
		t.Errorf("got %v, want status 500", err)
	}
}

func TestTaintEviction(t *testing.T) {
	const taint, untaint = "taint nodes n1 k:NoExecute; ", "taint nodes n1 k:NoExecute-; "
	for name, test := range map[string]struct{ steps, stopped string }{
		"each pod in its time, whatever its budget": {taint, "plain@0 minute@60"},
		"NoSchedule evicts nothing":                 {"taint nodes n1 k:NoSchedule", ""},
		"removing the taint cancels":                {taint + "wait 59s; " + untaint, "plain@0"},
		"the clock then starts anew":                {taint + "wait 30s; " + untaint + taint, "plain@0 minute@90"},
		"a second taint that is not tolerated":      {taint + "wait 30s; taint nodes n1 other:NoExecute", "plain@0 always@30 minute@30"},
	} {
		t.Run(name, func(t *testing.T) {
			c := manifest.Running(t, manifest.Nodes("a"), manifest.Pod("plain", ""), manifest.Budget("plain", "minAvailable: 1"),
				manifest.Pod("minute", "tolerations: [{key: k, effect: NoExecute, tolerationSeconds: 60}]"), manifest.Pod("always", "tolerations: [{key: k}]"))
			c.Play(test.steps)
			c.Expect(manifest.Timeline{"stopped": test.stopped})
		})
	}
}

func TestSilentNodeIsTaintedAfterTheGracePeriod(t *testing.T) {
	c := manifest.Running(t, manifest.Nodes("aa"), manifest.Pod("p", "nodeName: n1"))
	node := func() *corev1.Node { return store.Get[*corev1.Node](c, "", "n1") }
	c.Fail(node(), controllers.SilentFailure)
	c.Wait(49 * time.Second)
	equal(t, "node and pod are Ready at 49s", kube.NodeReady(node()) && kube.Ready(c.Pod("p")), true)
	c.Wait(time.Second)
	equal(t, "the node at 50s", kube.Readiness(node()), corev1.ConditionUnknown)
	equal(t, "the pod is Ready at 50s", kube.Ready(c.Pod("p")), false)
	for _, effect := range []corev1.TaintEffect{corev1.TaintEffectNoSchedule, corev1.TaintEffectNoExecute} {
		equal(t, string(effect), kube.HasTaint(node(), corev1.Taint{Key: corev1.TaintNodeUnreachable, Effect: effect}), true)
	}
	c.Play("wait 550s; recover nodes n1")
	c.Expect(manifest.Timeline{"stopped": "p@350", "gone": "p@600"})
	equal(t, "taints after recovery", len(node().Spec.Taints), 0)
}

func TestZonesLimitTheRateOfEvictions(t *testing.T) {
	for name, test := range map[string]struct{ zones, failing, tainted string }{
		"one node in 10s":        {"aaaaaa", "n1 n2 n3", "n1@50 n2@60 n3@70"},
		"each zone by itself":    {"abab", "n1 n2", "n1@50 n2@50"},
		"a zone that is all out": {"aaab", "n1 n2 n3", "n1@50 n2@60 n3@70"},
		"no node is left":        {"ab", "--all", ""},
	} {
		t.Run(name, func(t *testing.T) {
			c := manifest.Running(t, manifest.Nodes(test.zones))
			c.Play("fail nodes " + test.failing)
			c.Expect(manifest.Timeline{"tainted": test.tainted})
		})
	}
	// Whether the first node is tainted before the brake comes on is a race in Kubernetes.
	t.Run("most of a small zone", func(t *testing.T) {
		c := manifest.Running(t, manifest.Nodes("aaaaa"))
		c.Play("fail nodes n1 n2 n3")
		if tainted := store.Where(c, func(n *corev1.Node) bool { return len(n.Spec.Taints) > 1 }); len(tainted) > 1 {
			t.Errorf("%d nodes are emptied, want one at most", len(tainted))
		}
	})
}

func TestGarbageCollection(t *testing.T) {
	for step, want := range map[string][2]int{
		"delete deploy web":                  {0, 1},
		"delete deploy web --cascade=orphan": {1, 3},
		"delete node n1":                     {1, 2}, // the bare pod is lost, and the others are replaced
	} {
		c := manifest.Running(t, manifest.Nodes("aa"), manifest.Pod("bare", "nodeName: n1"), manifest.Workload(kube.Deployment, "web", "replicas: 2", ""))
		c.Play(step)
		equal(t, "ReplicaSets and pods after "+step, [2]int{c.Count(kube.ReplicaSet), c.Count(kube.Pod)}, want)
	}
}

func TestQuotaHoldsPodsBackUntilOneIsGone(t *testing.T) {
	c := manifest.Running(t, manifest.Nodes("a"), manifest.Object(kube.ResourceQuota, "q", "spec: {hard: {requests.cpu: 2}}"),
		manifest.Pod("bare", ""), manifest.Workload(kube.ReplicaSet, "web", "replicas: 3", ""))
	used := func() int64 {
		return new(store.Get[*corev1.ResourceQuota](c, "default", "q").Status.Used[corev1.ResourceRequestsCPU]).Value()
	}
	equal(t, "replicas", strings.Count(names(c, kube.Pod), "web"), 1)
	equal(t, "CPUs used", used(), 2)
	c.Delete(kube.KeyOf(c.Pod("bare")), nil)
	c.Wait(4 * time.Second)
	c.Expect(manifest.Timeline{"created": ""})
	c.Play("wait")
	equal(t, "replicas once the pod is gone", strings.Count(names(c, kube.Pod), "web"), 2)
	c.Play("scale rs/web --replicas=1")
	equal(t, "CPUs used after scaling down", used(), 1)
}
