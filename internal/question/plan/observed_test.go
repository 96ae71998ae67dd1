package plan

import (
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth/berth/internal/advice/harm"
	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/cluster/store"
	"github.com/berth/berth/internal/simulation"
	"github.com/berth/berth/internal/simulation/controllers"
)

const unreachable = corev1.TaintNodeUnreachable

// listener keeps what Kubernetes' own clients would see.
type listener struct {
	events, disruptions []string
}

func (l *listener) Recorded(e controllers.Event) {
	kind := "Normal"
	if e.Warning {
		kind = "Warning"
	}
	l.events = append(l.events, strings.Join([]string{kind, e.Reason, e.Source, e.Message}, "|"))
}

func (l *listener) Changed(change store.Change) {
	if pod, is := change.New.(*corev1.Pod); is && pod.DeletionTimestamp == nil {
		if c := kube.Condition(pod, corev1.DisruptionTarget); c != nil {
			l.disruptions = append(l.disruptions, strings.Join([]string{string(c.Status), c.Reason, c.Message}, "|"))
		}
	}
}

func listenTo(t *testing.T, runbook string, manifests ...string) (*listener, *simulation.Cluster) {
	t.Helper()
	inv := running(t, manifests...)
	p, l := simulate(viewOf(inv), defaults), &listener{}
	p.Watch(l)
	if _, err := harm.AgainstPresent(t.Context(), p).Play(t.Context(), parse(t, runbook), harm.Detail{}); err != nil {
		t.Fatal(err)
	}
	return l, p
}

func TestObservedEvictionEvents(t *testing.T) {
	l, _ := listenTo(t, "taint node n1 heat:NoExecute; wait 1s; taint node n1 heat-", workers("a"), pod("now", ""), pod("later", bears("heat 9")))
	played{&Result{}, t}.equal("events", l.events,
		"Normal|TaintManagerEviction|taint-eviction-controller|Marking for deletion Pod default/now "+
			"Normal|TaintManagerEviction|taint-eviction-controller|Cancelling deletion of Pod default/later")
}

func TestObservedDisruptionTarget(t *testing.T) {
	l, _ := listenTo(t, "taint node n1 heat:NoExecute; drain n2 --force", workers("a", "b"), pod("one", on("n1")), pod("two", on("n2")))
	played{&Result{}, t}.equal("conditions before the delete", l.disruptions,
		"True|DeletionByTaintManager|Taint manager: deleting due to NoExecute taint True|EvictionByEvictionAPI|Eviction API: evicting")
}

func TestObservedWhichSecondsCount(t *testing.T) {
	inv := running(t, workers("a"),
		pod("first-match", bears("heat 30", "heat 10", "dust")), pod("no-limit", bears("heat", "heat 10", "dust", "unrelated 1")),
		pod("smallest", bears("heat 600", "dust 20")), pod("half-covered", bears("heat")))
	play(t, inv, "taint node n1 heat:NoExecute dust:NoExecute").has(harm.Evicted, "half-covered@0 smallest@20 first-match@30")
}

func TestObservedZeroAndNegativeMeanAtOnce(t *testing.T) {
	inv := running(t, workers("a"), pod("zero", bears("heat 0")), pod("negative", bears("heat -5")), pod("unset", bears("heat")))
	play(t, inv, "taint node n1 heat:NoExecute").has(harm.Evicted, "negative@0 zero@0")
}

func TestObservedClockStartsWhenPodAndTaintMeet(t *testing.T) {
	inv := running(t, workers("a"), pod("early", bears("heat 60")))
	play(t, inv, "taint node n1 heat:NoExecute; wait 45s; apply -f 0", pod("late", bears("heat 60"))).has(harm.Evicted, "early@60 late@105")
}

func TestObservedRunningClock(t *testing.T) {
	inv := running(t, workers("a"), pod("p", bears("heat 60", "short 1", "long 600", "lasting")))
	for runbook, want := range map[string]string{
		"taint node n1 short:NoExecute":                     "p@60",
		"taint node n1 long:NoExecute":                      "p@60",
		"taint node n1 long:NoExecute; taint node n1 heat-": "p@60",
		`patch pod p --type=json -p '[{"op":"replace","path":"/spec/tolerations/0/tolerationSeconds","value":1}]'`:   "p@60",
		`patch pod p --type=json -p '[{"op":"replace","path":"/spec/tolerations/0/tolerationSeconds","value":900}]'`: "p@60",
		"taint node n1 other:NoExecute":                               "p@10",
		"taint node n1 lasting:NoExecute; taint node n1 heat-":        "",
		"taint node n1 heat-; wait 10s; taint node n1 heat:NoExecute": "p@80",
	} {
		t.Run(runbook, func(t *testing.T) {
			play(t, inv, "taint node n1 heat:NoExecute; wait 10s; "+runbook).has(harm.Evicted, want)
		})
	}
}

// A restarted controller knows nothing of the clocks that ran, and neither does a dump. Only timeAdded tells more.
func TestObservedControllerRestartStartsClocksAgain(t *testing.T) {
	inv := running(t, workers("a"), pod("p", bears("heat 40")))
	inv.Nodes[0].Spec.Taints = []corev1.Taint{{Key: "heat", Effect: corev1.TaintEffectNoExecute}}
	play(t, inv, "wait").has(harm.Evicted, "p@40").badNews(true)
	play(t, inv, "label node n1 a=b").has(harm.Evicted, "p@40").badNews(false).says("would not have anyway")

	added := inv.Pods[0].CreationTimestamp
	added.Time = inv.Now.Add(-15 * time.Second)
	inv.Nodes[0].Spec.Taints[0].TimeAdded = &added
	play(t, inv, "wait").has(harm.Evicted, "p@25")
	play(t, inv, "taint node n1 heat-").has(harm.Evicted, "").has(harm.EvictionCancelled, "p@0")
	play(t, inv, "").has(harm.Evicted, "").says("due to evict 1 pod")
}

func TestObservedBudgetsHoldADrainButNotATaint(t *testing.T) {
	inv := running(t, workers("a", "b"), deployment("web", 3, prefers("n1")), budget("web", "maxUnavailable: 1"))
	play(t, inv, "taint node n1 heat:NoExecute").has(harm.Evicted, "web@0 web@0 web@0").fares("web:3/0/3").finds("BudgetBroken:web").says("down for 10s")
	play(t, inv, "drain n1").has(harm.Evicted, "web@0 web@10 web@20").fares("web:3/2/3").finds("").badNews(false)
}

func TestObservedOneNodeGoesSilent(t *testing.T) {
	manifests := []string{workers("a", "a", "b"), deployment("web", 1, prefers("n1"))}
	p := play(t, running(t, manifests...), "fail node n1; wait 1h; recover node n1")
	p.has(harm.NodeNotReady, "n1@50").tainted(unreachable+":NoSchedule", "n1@50").tainted(unreachable+":NoExecute", "n1@50")
	p.has(harm.Evicted, "web@350").has(harm.Gone, "web@3600").fares("web:1/0/1").says("down for 6m")

	l, c := listenTo(t, "fail node n1", manifests...)
	if ready := kube.NodeCondition(c.Engine().Node("n1"), corev1.NodeReady); ready.Status != corev1.ConditionUnknown || ready.Reason != "NodeStatusUnknown" {
		t.Errorf("the node's condition is %+v", ready)
	}
	if ready := kube.Condition(store.PodsOn(c, "n1")[0], corev1.PodReady); ready.Status != corev1.ConditionFalse {
		t.Errorf("the pod's condition is %+v", ready)
	}
	if !slices.Contains(l.events, "Warning|NodeNotReady|node-controller|Node is not ready") {
		t.Errorf("no NodeNotReady event among %v", l.events)
	}
}

func TestObservedWholeZoneGoesSilent(t *testing.T) {
	play(t, running(t, workers("a", "a", "a", "b", "b", "c")), "fail nodes n1 n2 n3 n4 n5").
		tainted(unreachable+":NoSchedule", "n1@50 n2@50 n3@50 n4@50 n5@50").
		tainted(unreachable+":NoExecute", "n1@50 n4@50 n2@60 n5@60 n3@70")
}

func TestObservedMostOfAZoneGoesSilent(t *testing.T) {
	play(t, running(t, workers("a", "a", "a", "a", "b")), "fail nodes n1 n2 n3").tainted(unreachable+":NoExecute", "n1@50").finds("EvictionHeldBack:a")
	play(t, running(t, workers("a", "a", "a", "b")), "fail nodes n1 n2").tainted(unreachable+":NoExecute", "n1@50 n2@60")
	play(t, running(t, workers("a", "a", "a", "a", "a", "a")), "fail nodes n1 n2 n3").tainted(unreachable+":NoExecute", "n1@50 n2@60 n3@70")

	large := running(t, workers(slices.Repeat([]string{"a"}, 51)...))
	p := play(t, large, "fail nodes -l 'kubernetes.io/hostname notin (n50,n51)'")
	p.equal("a large zone", p.told(harm.Tainted, ":NoExecute")[:3], "n1@50 n10@150 n11@250")
}

func TestObservedEveryNodeGoesSilent(t *testing.T) {
	inv := running(t, workers("a", "b"), pod("p", on("n1")))
	p := play(t, inv, "fail node n1; wait 1m; fail node n2").has(harm.Evicted, "").has(harm.EvictionCancelled, "p@110")
	p.equal("taints taken off", p.told(harm.Untainted, ""), "n1@110").tainted(unreachable+":NoSchedule", "n1@50 n2@110")
	play(t, inv, "fail nodes --all; wait 10m; recover node n2").has(harm.Evicted, "p@900")
}

func TestObservedNodeReportsNotReady(t *testing.T) {
	manifests := []string{workers("a", "a"), pod("p", on("n1"))}
	p := play(t, running(t, manifests...), "fail node n1 --condition not-ready")
	p.tainted("not-ready:NoSchedule", "n1@0").tainted("not-ready:NoExecute", "n1@0").has(harm.Evicted, "p@300").has(harm.Gone, "p@330")
	if ready := p.Workloads[0].Ready; !slices.Equal(ready, [][2]float64{{0, 1}, {300, 0}}) {
		t.Errorf("the pod did not stay Ready until it was evicted: %v", ready)
	}
	_, c := listenTo(t, "fail node n1 --condition not-ready", manifests...)
	if taints := c.Engine().Node("n1").Spec.Taints; len(taints) != 2 || taints[1].TimeAdded == nil {
		t.Errorf("the taints are %v", taints)
	}
}

func TestObservedConditionTaintsFollowTheNode(t *testing.T) {
	inv := running(t, workers("a", "b"), pod("p", on("n1")))
	for _, condition := range []string{"memory-pressure", "disk-pressure", "pid-pressure", "network-unavailable"} {
		taint := "node.kubernetes.io/" + condition + ":NoSchedule"
		play(t, inv, "fail node n1 --condition "+condition+"; wait 1m; recover node n1").tainted(taint, "n1@0").has(harm.Untainted, "n1@60").has(harm.Evicted, "")
		play(t, inv, "taint node n1 "+taint).has(harm.Untainted, "n1@0").says("undoes this change")
	}
	play(t, inv, "taint node n1 "+unreachable+":NoExecute").has(harm.Untainted, "n1@0").has(harm.Evicted, "")
}

func TestObservedDaemonSetPods(t *testing.T) {
	inv := running(t, workers("a", "a", "b"), owner("DaemonSet", "agent", "", "100m", bears(unreachable+" 5")))
	play(t, inv, "fail node n1").has(harm.Evicted, "").badNews(false)
	play(t, inv, "fail node n1 --condition not-ready").has(harm.Evicted, "")
	play(t, inv, "cordon n1; fail node n1 --condition disk-pressure; delete pods --all").fares("agent:3/0/3")
	play(t, inv, "taint node n1 repair:NoSchedule").has(harm.Deleted, "").finds("DaemonSetMisses:agent")
	play(t, inv, "taint node n1 repair:NoExecute; wait 1m; taint node n1 repair-").has(harm.Evicted, "agent@0").has(harm.Ready, "agent@70")
}

func TestObservedTolerationsOfExistingPods(t *testing.T) {
	inv := running(t, workers("a"), pod("p", bears("dust")))
	const add = `patch pod p --type=json -p '[{"op":"add","path":"/spec/tolerations/-","value":{"key":"heat","operator":"Exists"}}]'`
	play(t, inv, add+"; taint node n1 heat:NoExecute").has(harm.Evicted, "")
	if _, err := Run(t.Context(), viewOf(inv), parse(t, `patch pod p --type=json -p '[{"op":"remove","path":"/spec/tolerations/0"}]'`), defaults); err == nil {
		t.Error("a toleration could be removed")
	}
}
