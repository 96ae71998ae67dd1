package simulation_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/cluster/store"
	"github.com/berth/berth/internal/simulation"
	"github.com/berth/berth/internal/testkit/manifest"
)

func same(t *testing.T, what string, got, want any) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func contents(r store.Reader) (objects []string) {
	for _, kind := range kube.Kinds {
		for obj := range r.List(kind, "") {
			objects = append(objects, kube.JSON(obj))
		}
	}
	return objects
}

func TestClockMovesOnlyForwardAndWhenTold(t *testing.T) {
	c := manifest.Running(t, manifest.Nodes("a"))
	began := c.Now()
	c.Apply(manifest.Pod("p", ""))
	c.AdvanceTo(began.Add(-time.Hour))
	same(t, "now", c.Now(), began)
	next, _ := c.Next()
	same(t, "next", next.Sub(began), 10*time.Second)
	c.AdvanceTo(began.Add(time.Minute))
	same(t, "after a leap", c.Now().Sub(began), time.Minute)
	c.Expect(manifest.Timeline{"bound": "p@0", "ready": "p@10"})
	_, more := c.Next()
	same(t, "more to come", more, false)
}

func TestCreateAdmits(t *testing.T) {
	c := manifest.Running(t, manifest.Object(kube.PriorityClass, "usual", "value: 7, globalDefault: true"),
		manifest.Object(kube.ResourceQuota, "q", "spec: {hard: {pods: 2}}"), manifest.Pod("p", ""))
	pod := c.Pod("p")
	same(t, "priority, default tolerations and UID", []any{pod.Spec.Priority, len(pod.Spec.Tolerations), pod.UID != ""}, []any{new(int32(7)), 2, true})
	for _, test := range []struct {
		name, spec string
		answer     func(error) bool
		pods       int
	}{
		{"p", "", apierrors.IsAlreadyExists, 1},
		{"classless", "priorityClassName: none", apierrors.IsForbidden, 1},
		{"invalid", "tolerations: [{key: k, operator: Exists, value: v}]", apierrors.IsInvalid, 1},
		{"second", "", func(err error) bool { return err == nil }, 2},
		{"over-quota", "", apierrors.IsForbidden, 2},
	} {
		if err := c.Create(manifest.Read(t, manifest.Pod(test.name, test.spec)).Pods[0]); !test.answer(err) || c.Count(kube.Pod) != test.pods {
			t.Errorf("%s: got %v, and %d pods are stored", test.name, err, c.Count(kube.Pod))
		}
	}
}

func TestOnlyANewSpecMovesTheGeneration(t *testing.T) {
	c := manifest.Running(t, manifest.Workload(kube.StatefulSet, "db", "replicas: 1", ""))
	for i, step := range []string{"label sts db team=a", "scale sts/db --replicas=2"} {
		c.Play(step)
		same(t, step, c.Get(kube.Key{Kind: kube.StatefulSet, Namespace: "default", Name: "db"}).GetGeneration(), int64(i+1))
	}
}

func TestDeletedPodGoes(t *testing.T) {
	for name, test := range map[string]struct{ spec, steps, gone string }{
		"when it has stopped":          {"", "delete pod p", "p@5"},
		"when its grace period ends":   {"terminationGracePeriodSeconds: 2", "delete pod p", "p@2"},
		"at once if it has no node":    {"nodeSelector: {name: none}", "delete pod p", "p@0"},
		"never from a silent node":     {"", "fail nodes n1; delete pod p", ""},
		"unless it is forced off that": {"", "fail nodes n1; delete pod p --force --grace-period=0", "p@0"},
	} {
		t.Run(name, func(t *testing.T) {
			c := manifest.Running(t, manifest.Nodes("a"), manifest.Pod("p", test.spec))
			c.Play(test.steps)
			c.Expect(manifest.Timeline{"gone": test.gone})
		})
	}
}

func TestKubeletJudgesAPodThatNamesItsNode(t *testing.T) {
	for spec, want := range map[string]string{
		"nodeName: n1":                           "Failed OutOfcpu",
		"nodeName: n2, nodeSelector: {name: n1}": "Failed NodeAffinity",
		"nodeName: n2":                           "Running ", // a cordon and a NoSchedule taint are only for the scheduler
	} {
		c := manifest.Running(t, manifest.Nodes("aa"), manifest.Workload(kube.ReplicaSet, "full", "replicas: 4", "nodeName: n1"))
		c.Play("cordon n2; taint nodes n2 k:NoSchedule")
		c.Apply(manifest.Pod("p", spec))
		c.Wait(time.Minute)
		same(t, spec, string(c.Pod("p").Status.Phase)+" "+c.Pod("p").Status.Reason, want)
	}
}

func TestPendingPodIsTriedAgain(t *testing.T) {
	for name, test := range map[string]struct{ spec, step, bound string }{
		"when room is freed":     {"nodeSelector: {name: n1}", "scale rs/full --replicas=3", "p@65"},
		"when a node is opened":  {"", "uncordon n2", "p@60"},
		"when a label comes":     {"nodeSelector: {disk: ssd}", "uncordon n2; wait 1m; label node n2 disk=ssd", "p@120"},
		"not while it is gated":  {"schedulingGates: [{name: wait}]", "uncordon n2", ""},
		"not if it is another's": {"schedulerName: other", "uncordon n2", ""},
	} {
		t.Run(name, func(t *testing.T) {
			c := manifest.Running(t, manifest.Nodes("aa"), manifest.Workload(kube.ReplicaSet, "full", "replicas: 4", "nodeName: n1"))
			c.Play("cordon n2")
			c.Apply(manifest.Pod("p", test.spec))
			c.Play("wait 1m; " + test.step)
			c.Expect(manifest.Timeline{"bound": test.bound})
		})
	}
}

func TestPreemption(t *testing.T) {
	for class, want := range map[string]struct{ nominated, stopped, bound string }{
		"value: 9":                          {"n1", "low@0", "p@5"},
		"value: 9, preemptionPolicy: Never": {},
		"value: 0":                          {},
	} {
		t.Run(class, func(t *testing.T) {
			c := manifest.Running(t, manifest.Nodes("a"), manifest.Object(kube.PriorityClass, "mid", "value: 5"), manifest.Object(kube.PriorityClass, "own", class),
				manifest.Pod("low", ""), manifest.Workload(kube.ReplicaSet, "mid", "replicas: 3", "priorityClassName: mid"))
			c.Apply(manifest.Pod("p", "priorityClassName: own"))
			same(t, "nominated node", c.Pod("p").Status.NominatedNodeName, want.nominated)
			c.Wait(time.Minute)
			c.Expect(manifest.Timeline{"stopped": want.stopped, "bound": want.bound})
		})
	}
}

func TestVolumeIsMadeInItsPodsZoneAndHoldsThePodThere(t *testing.T) {
	const mounts = "volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]"
	c := manifest.Running(t, manifest.Nodes("ab"),
		manifest.Object(kube.StorageClass, "disk", "provisioner: disk.example.com, volumeBindingMode: WaitForFirstConsumer"),
		manifest.Object(kube.PersistentVolumeClaim, "data", "spec: {storageClassName: disk, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}"))
	same(t, "volumes before any pod", c.Count(kube.PersistentVolume), 0)
	c.Apply(manifest.Pod("first", "nodeSelector: {name: n2}, "+mounts))
	same(t, "the claim", store.Get[*corev1.PersistentVolumeClaim](c, "default", "data").Status.Phase, corev1.ClaimBound)

	c.Play("delete pod first; cordon n2")
	c.Apply(manifest.Pod("second", mounts))
	same(t, "node while the zone is closed", c.Pod("second").Spec.NodeName, "")
	c.Play("uncordon n2")
	same(t, "node once it is open", c.Pod("second").Spec.NodeName, "n2")
	c.Play("delete pod second; delete pvc data")
	same(t, "volumes after the claim", c.Count(kube.PersistentVolume), 0)
}

func TestSimulationLeavesItsViewUnchanged(t *testing.T) {
	view := manifest.View(t, manifest.Nodes("aa"), manifest.Pod("p", ""))
	before, pod := contents(view), store.List[*corev1.Pod](view, "")[0]
	blockers := view.Engine().Blockers(pod, "n1")
	c := simulation.New(view, simulation.Options{})
	c.Fail(store.Get[*corev1.Node](c, "", "n1"), simulation.NotReady)
	c.AdvanceTo(c.Now().Add(time.Hour))
	same(t, "node in the simulation", c.Get(kube.KeyOf(pod)).(*corev1.Pod).Spec.NodeName, "n2")
	same(t, "the view", contents(view), before)
	same(t, "blockers in its engine", len(view.Engine().Blockers(pod, "n1")), len(blockers))
}

func TestTryTakesBackObjectsTimersAndTheClock(t *testing.T) {
	c := manifest.Running(t, manifest.Nodes("aa"), manifest.Workload(kube.Deployment, "web", "replicas: 2", ""))
	before, began := contents(c), c.Now()
	c.Try(func() {
		c.Fail(store.Get[*corev1.Node](c, "", "n1"), simulation.Silent)
		c.Wait(time.Minute)
	})
	c.Expect(manifest.Timeline{"tainted": "n1@50"})
	same(t, "now", c.Now(), began)
	c.Wait(time.Hour)
	same(t, "objects", contents(c), before)
}

func TestCancelledContextStopsTheClock(t *testing.T) {
	// Each replacement lands on the tainted node, and is evicted a minute later.
	c := manifest.Running(t, manifest.Nodes("a"),
		manifest.Workload(kube.ReplicaSet, "web", "replicas: 1", "tolerations: [{key: k, effect: NoExecute, tolerationSeconds: 60}]"))
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	began := c.Now()
	if err := c.PlayUntil(ctx, "taint nodes n1 k:NoExecute; wait 1h; delete rs web"); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v, want the context's error", err)
	}
	same(t, "time played", c.Now().Sub(began), time.Duration(0))
}

func TestABoundedRunEndsWhatWouldNot(t *testing.T) {
	view := manifest.View(t, manifest.Nodes("a"))
	c := simulation.New(view, simulation.Options{Bounded: true})
	// Its node rejects each of its pods, and it makes the next.
	for obj := range manifest.Read(t, manifest.Workload(kube.DaemonSet, "agent", "", "nodeName: n1, initContainers: [{name: i, image: i, resources: {requests: {cpu: 9}}}]")).All() {
		if err := c.Create(obj); err != nil {
			t.Fatal(err)
		}
	}
	c.AdvanceTo(c.Now().Add(365 * 24 * time.Hour))
	if _, more := c.Next(); more || !c.Exhausted() {
		t.Errorf("more is to come: %t; exhausted: %t", more, c.Exhausted())
	}
}
