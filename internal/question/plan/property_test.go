package plan

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/berth/berth/internal/advice/harm"
	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/cluster/inventory"
	"github.com/berth/berth/internal/cluster/store"
	"github.com/berth/berth/internal/engine"
	"github.com/berth/berth/internal/simulation"
	"github.com/berth/berth/internal/simulation/controllers"
	"github.com/berth/berth/internal/testkit/manifest"
)

type dice struct{ *rand.Rand }

func (d dice) pick(choices ...string) string { return choices[d.IntN(len(choices))] }

func (d dice) node() string { return fmt.Sprint("n", 1+d.IntN(5)) }

var kindsInTurn = []string{"Deployment", "StatefulSet", "DaemonSet", "Job", "Deployment", "Deployment"}

func (d dice) workload(i int) string {
	name, kind := fmt.Sprint("w", i), kindsInTurn[i]
	more := map[string]string{
		"Deployment":  fmt.Sprint("replicas: ", 1+d.IntN(5), d.pick("", ", strategy: {type: Recreate}", ", minReadySeconds: 7")),
		"StatefulSet": fmt.Sprint("replicas: ", 1+d.IntN(3), ", ", withDisk),
		"Job":         "parallelism: 2, completions: 4, backoffLimit: 2",
	}[kind]
	spread := "topologySpreadConstraints: [{maxSkew: 1, topologyKey: topology.kubernetes.io/zone, whenUnsatisfiable: DoNotSchedule, " +
		d.pick("", "nodeTaintsPolicy: Honor, ") + "labelSelector: {matchLabels: {app: " + name + "}}}]"
	return owner(kind, name, more, d.pick("100m", "500m", "1", "2"), strings.Join([]string{
		d.pick("dnsPolicy: Default", onePerNode(name), onePerNode("w0"), spread, "nodeSelector: {disk: ssd}", prefers(d.node()), "nodeName: "+d.node()),
		d.pick(bears(), bears("heat"), bears("heat 20"), bears("heat 0")),
		"priorityClassName: " + d.pick("low", "low", "high"),
	}, ", "))
}

func (d dice) cluster(t *testing.T) *inventory.Inventory {
	manifests := []string{zonalClass, priorityClass("low", 1), priorityClass("high", 2), pod("bare", ""), budget("w0", d.pick("minAvailable: 1", "maxUnavailable: 1", "minAvailable: 100%"))}
	for i := range 5 {
		manifests = append(manifests, node(fmt.Sprint("n", i+1), d.pick("a", "a", "b"), d.pick("", "disk: ssd")))
	}
	for i := range kindsInTurn {
		// A pod that its node rejects would be made again for all of the ten minutes.
		manifests = append(manifests, strings.ReplaceAll(d.workload(i), "nodeName:", "hostname:"))
	}
	inv := running(t, append(manifests, object("v1", "ResourceQuota", "q", `spec: {hard: {pods: "999"}}`))...)
	if d.IntN(4) == 0 {
		inv.ResourceQuotas[0].Spec.Hard[corev1.ResourcePods] = *resource.NewQuantity(int64(len(inv.Pods)), resource.DecimalSI)
	}
	if d.IntN(4) == 0 {
		inv.ReplicaSets, inv.StatefulSets, inv.DaemonSets, inv.Jobs = nil, nil, nil, nil
	}
	return inv
}

func (d dice) step() string {
	return d.pick(
		"taint node "+d.node()+" --overwrite heat:"+d.pick("NoExecute", "NoExecute", "NoSchedule", "PreferNoSchedule"),
		"taint nodes --all heat-",
		"label node "+d.node()+" --overwrite "+d.pick("disk=ssd", "disk-", "topology.kubernetes.io/zone=c"),
		"label pods -l app=w0 app-",
		d.pick("cordon ", "uncordon ")+d.node(),
		"drain "+d.node()+" --ignore-daemonsets --force "+d.pick("", "--timeout 40s", "--disable-eviction"),
		"apply -f "+d.pick("0", "1"),
		"delete "+d.pick("node "+d.node(), "pods -l app=w1 --wait=false", "pods --all --force", "deploy w4", "job w3"),
		fmt.Sprint("scale ", d.pick("deploy/w0", "sts/w1", "deploy/w5"), " --replicas ", d.IntN(8)),
		"rollout restart "+d.pick("deploy", "sts", "ds"),
		"fail node "+d.node()+" --condition "+d.pick("silent", "silent", "not-ready", "disk-pressure"),
		"fail nodes -l topology.kubernetes.io/zone=a",
		"recover nodes --all",
		"add nodes --like "+d.node(),
		"replace node "+d.node(),
		"wait "+d.pick("1s", "15s", "6m", ""),
	)
}

// auditor keeps its own books of a cluster.
type auditor struct {
	t       *testing.T
	cluster *simulation.Cluster
	// pods counts by name how often a pod has come, less how often it has gone.
	pods map[string]int
}

func (*auditor) Recorded(controllers.Event) {}

// Changed checks each binding, and each start of a pod that named its own node.
func (a *auditor) Changed(change store.Change) {
	before, after := store.Versions[*corev1.Pod](change)
	if before == nil || after == nil || before.Spec.NodeName == after.Spec.NodeName && (before.Status.Phase == after.Status.Phase || after.Status.Phase != corev1.PodRunning) {
		return
	}
	var used int64
	for _, pod := range store.PodsOn(a.cluster, after.Spec.NodeName) {
		// A silent kubelet rejects nothing, but starts nothing either.
		unjudged := kube.Condition(pod, corev1.PodScheduled) == nil && pod.Status.Phase == corev1.PodPending
		if !kube.Finished(pod) && !unjudged {
			used += pod.Spec.Containers[0].Resources.Requests.Cpu().MilliValue()
		}
	}
	if used > 4000 {
		a.t.Errorf("%s overfills %s: %dm", after.Name, after.Spec.NodeName, used)
	}
}

func (a *auditor) checkEnd(start map[kube.Key]simulation.Replicas, o *harm.Outcome) {
	r := a.cluster
	left := map[string]int{}
	for _, e := range o.Events {
		switch e.Type {
		case harm.Created:
			a.pods[e.Pod]++
		case harm.Evicted, harm.Preempted, harm.Deleted, harm.Rejected, harm.Completed:
			left[e.Pod]++
		case harm.Gone:
			if a.pods[e.Pod]--; left[e.Pod] == 0 {
				a.t.Errorf("%s is gone, and no event says why", e.Pod)
			}
		}
	}
	fresh := engine.New(kube.Release{})
	for obj := range manifest.DumpOf(r).All() {
		fresh.Set(obj)
	}
	for _, pod := range store.List[*corev1.Pod](r, "") {
		a.pods[kube.KeyOf(pod).String()]--
		if kube.Unplaced(pod) && fresh.Place(pod).Node != "" {
			a.t.Errorf("%s is left Pending, but fits", pod.Name)
		}
	}
	for name, balance := range a.pods {
		if balance != 0 {
			a.t.Errorf("the events leave %s at %+d", name, balance)
		}
	}
	for _, w := range o.Workloads {
		start[w.Key] = simulation.Replicas{Ready: w.ReadyAfter}
	}
	for key, count := range simulation.CountReplicas(r) {
		if start[key].Ready != count.Ready && !slices.ContainsFunc(o.Events, func(e harm.Event) bool { return e.Type == harm.NodeRemoved }) {
			a.t.Errorf("%s has %d ready pods, but is said to have %d", key, count.Ready, start[key].Ready)
		}
	}
}

// playable drops the steps that kubectl would refuse where they stand.
func playable(t *testing.T, inv *inventory.Inventory, d dice, files []string) (text string) {
	for range 2 + d.IntN(6) {
		longer := text + d.step() + "\n"
		p := simulate(viewOf(inv), defaults)
		p.Settle()
		if _, err := harm.AgainstPresent(t.Context(), p).Play(t.Context(), parse(t, longer, files...), harm.Detail{SkipNextDeploy: true}); err == nil {
			text = longer
		}
	}
	return text + "wait\n"
}

func TestRandomSteps(t *testing.T) {
	seeds := uint64(120)
	if testing.Short() {
		seeds = 10
	}
	for seed := range seeds {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			d := dice{rand.New(rand.NewPCG(seed, 5))}
			inv, files := d.cluster(t), []string{d.workload(0), d.workload(5)}
			runbook := playable(t, inv, d, files)
			t.Log(runbook)

			// A what-if leaves no trace: played twice on one cluster, it goes the same way.
			p := simulate(viewOf(inv), defaults)
			p.Settle()
			before := manifest.DumpOf(p)
			var events [2][]harm.Event
			for i := range events {
				p.Try(func() {
					a := &auditor{t, p, map[string]int{}}
					for _, pod := range before.Pods {
						a.pods[kube.KeyOf(pod).String()] = 1
					}
					defer p.Watch(a)()
					start := simulation.CountReplicas(p)
					o, err := harm.AgainstPresent(t.Context(), p).Play(t.Context(), parse(t, runbook, files...), harm.Detail{})
					if err != nil {
						t.Fatal(err)
					}
					a.checkEnd(start, o)
					events[i] = o.Events
				})
			}
			if diff := cmp.Diff(events[0], events[1]); diff != "" || !equality.Semantic.DeepEqual(before.Pods, manifest.DumpOf(p).Pods) {
				t.Errorf("a rollback left a trace:\n%s", diff)
			}

			first := play(t, inv, runbook, files...)
			d.Shuffle(len(inv.Pods), func(i, j int) { inv.Pods[i], inv.Pods[j] = inv.Pods[j], inv.Pods[i] })
			second := play(t, inv, runbook, files...)
			first.Stats.PlaceSeconds, second.Stats.PlaceSeconds = 0, 0
			if diff := cmp.Diff(kube.JSON(first.Result), kube.JSON(second.Result)); diff != "" || strings.Contains(fmt.Sprint(first.Warnings), "incomplete") {
				t.Errorf("two runs differ, or one did not end:\n%s", diff)
			}
		})
	}
}
