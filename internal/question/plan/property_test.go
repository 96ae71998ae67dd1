package plan

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/cluster/inventory"
	"github.com/berth/berth/internal/cluster/store"
	"github.com/berth/berth/internal/engine"
	"github.com/berth/berth/internal/simulation/controllers"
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
	cluster store.Reader
	// pods counts by name how often a pod has come, less how often it has gone.
	pods map[string]int
}

func (*auditor) Recorded(controllers.Event) {}

// Changed checks each binding, and each start of a pod that named its own node.
func (a *auditor) Changed(change store.Change) {
	before, after := controllers.Versions[*corev1.Pod](change)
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

func (a *auditor) checkEnd(r *run) {
	left := map[string]int{}
	for _, e := range r.events {
		switch e.Type {
		case Created:
			a.pods[e.Pod]++
		case Evicted, Preempted, Deleted, Rejected, Completed:
			left[e.Pod]++
		case Gone:
			if a.pods[e.Pod]--; left[e.Pod] == 0 {
				a.t.Errorf("%s is gone, and no event says why", e.Pod)
			}
		}
	}
	fresh := engine.New()
	for obj := range dumpOf(r.Cluster).All() {
		fresh.Set(obj)
	}
	for _, pod := range store.List[*corev1.Pod](r, "") {
		a.pods[store.KeyOf(pod).String()]--
		if kube.Unplaced(pod) && fresh.Place(pod).Node != "" {
			a.t.Errorf("%s is left Pending, but fits", pod.Name)
		}
	}
	for name, balance := range a.pods {
		if balance != 0 {
			a.t.Errorf("the events leave %s at %+d", name, balance)
		}
	}
	for key, count := range r.census() {
		if t := r.tracks[key]; t != nil && t.ready != count.ready && len(r.removedNodes) == 0 || t == nil && r.start[key].ready != count.ready {
			a.t.Errorf("%s has %d ready pods, but its track is %+v", key, count.ready, t)
		}
	}
}

// playable drops the steps that kubectl would refuse where they stand.
func playable(t *testing.T, inv *inventory.Inventory, d dice, files []string) (text string) {
	for range 2 + d.IntN(6) {
		longer := text + d.step() + "\n"
		p := newPlanner(inv, defaults(inv))
		p.Settle()
		r := p.newRun(p.census())
		r.terse = true
		if r.play(parse(t, longer, files...)) == nil {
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
			steps := playable(t, inv, d, files)
			t.Log(steps)

			// A what-if leaves no trace: played twice on one cluster, it goes the same way.
			p := newPlanner(inv, defaults(inv))
			p.Settle()
			before := dumpOf(p.Cluster)
			var events [2][]Event
			for i := range events {
				p.Try(func() {
					a := &auditor{t, p, map[string]int{}}
					for _, pod := range before.Pods {
						a.pods[store.KeyOf(pod).String()] = 1
					}
					defer p.Watch(a)()
					r := p.newRun(p.census())
					if err := r.play(parse(t, steps, files...)); err != nil {
						t.Fatal(err)
					}
					a.checkEnd(r)
					events[i] = r.events
				})
			}
			if diff := cmp.Diff(events[0], events[1]); diff != "" || !equality.Semantic.DeepEqual(before.Pods, dumpOf(p.Cluster).Pods) {
				t.Errorf("a rollback left a trace:\n%s", diff)
			}

			first := play(t, inv, steps, files...)
			d.Shuffle(len(inv.Pods), func(i, j int) { inv.Pods[i], inv.Pods[j] = inv.Pods[j], inv.Pods[i] })
			second := play(t, inv, steps, files...)
			first.Stats.PlaceSeconds, second.Stats.PlaceSeconds = 0, 0
			if diff := cmp.Diff(first.Result, second.Result); diff != "" || strings.Contains(fmt.Sprint(first.Warnings), "incomplete") {
				t.Errorf("two runs differ, or one did not end:\n%s", diff)
			}
		})
	}
}
