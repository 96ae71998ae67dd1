package plan

import (
	"strings"
	"testing"
	"time"

	"github.com/berth/berth/internal/advice/harm"
	"github.com/berth/berth/internal/cluster/autoscaling"
)

// learnt goes by the cluster alone.
var learnt autoscaling.Settings

func replicated(name, replicas, cpu, spec string) string {
	return owner("Deployment", name, "replicas: "+replicas, cpu, spec)
}

func annotated(manifest, annotation string) string {
	return strings.Replace(manifest, "template: {metadata: {", "template: {metadata: {annotations: {"+annotation+"}, ", 1)
}

func TestKarpenterLaunchesNodes(t *testing.T) {
	full := running(t, members(ofKarpenter, "main", 2), replicated("web", "2", "3", ""))
	inv := scaledBy(t, full, nodePool("main", "", frozen))
	const more = "scale deploy/web --replicas=4"

	p := playScaled(t, inv, catalogued(t), more).is(harm.Harmless).changes("+main/c-8@121").fares("web:2/2/4")
	if p.Cost == nil || p.Cost.Change != *p.NodeChanges[0].Price || p.Cost.Change <= 0 {
		t.Errorf("the cost is %+v", p.Cost)
	}
	if p := playScaled(t, inv, learnt, more).is(harm.Harmless).changes("+main/m-4@121 +main/m-4@121").says("--instance-types"); p.Cost != nil {
		t.Errorf("without prices, the cost is %+v", p.Cost)
	}
	playScaled(t, inv, autoscaling.Settings{BootTime: new(time.Minute)}, more).changes("+main/m-4@61 +main/m-4@61")
	playScaled(t, inv, autoscaling.Settings{Off: true}, more).changes("").fares("web:2/2/2")

	limited := scaledBy(t, full, nodePool("main", "", frozen+", limits: {cpu: 12}"))
	playScaled(t, limited, catalogued(t), more).is(harm.Harmful).changes("+main/c-4@121").says("limit of 12 cpu")
	playScaled(t, limited, catalogued(t), `patch nodepool main --type merge -p '{"spec":{"limits":{"cpu":16}}}'; `+more).is(harm.Harmless)

	// Only a type that was not seen could take so large a pod.
	large := replicated("large", "1", "6", "")
	playScaled(t, inv, learnt, "apply -f 0", large).is(harm.Unknown).changes("").says("--instance-types")
	playScaled(t, inv, catalogued(t), "apply -f 0", large).is(harm.Harmless).changes("+main/c-8@121")
	playScaled(t, limited, learnt, "apply -f 0", large).says("its limit of 12 cpu leaves only 4")
	playScaled(t, inv, catalogued(t), "apply -f 0", replicated("huge", "1", "60", "")).is(harm.Harmful).changes("")

	// A cluster gets its first NodePool.
	playScaled(t, running(t, workers("zone-a"), replicated("web", "2", "3", "")), catalogued(t), "apply -f 0", nodePool("first", "", "")).changes("+first/c-4@130").fares("web:1/1/2")
}

func TestEditsThatDisableANodePool(t *testing.T) {
	inv := scaledBy(t, running(t, members(ofKarpenter, "main", 2), replicated("web", "2", "3", "")), nodePool("main", "", frozen))
	edit := func(spec string) string {
		return `patch nodepool main --type merge -p '{"spec":{"template":{"spec":{` + spec + `}}}}'`
	}
	playScaled(t, inv, learnt, edit(`"requirements":[{"key":"karpenter.sh/capacity-type","operator":"In","values":["ondemand"]}]`)).
		is(harm.Harmful).changes("").says("could launch no further node for it").says("names none of")
	playScaled(t, inv, learnt, edit(`"taints":[{"key":"team","effect":"NoSchedule"}]`)).is(harm.Harmful).changes("").says("does not tolerate its taint team")
	playScaled(t, inv, learnt, edit(`"nodeClassRef":{"name":"other"}`)).is(harm.Unknown).says("other exists and is Ready")
	playScaled(t, inv, learnt, `patch nodepool main --type merge -p '{"spec":{"weight":5}}'`).is(harm.Harmless)
}

func TestALimitOnNodesHoldsOnlyBetweenBatches(t *testing.T) {
	inv := scaledBy(t, running(t, members(ofKarpenter, "main", 1), replicated("web", "1", "3", "")), nodePool("main", "", frozen+", limits: {nodes: 2}"))
	playScaled(t, inv, learnt, "scale deploy/web --replicas=3; wait; scale deploy/web --replicas=4").changes("+main/m-4@121 +main/m-4@121").fares("web:1/1/3")
}

func TestKarpenterRemovesNodes(t *testing.T) {
	web := replicated("web", "3", "1", "")
	loose := func(more ...string) []string { return append([]string{members(ofKarpenter, "main", 3)}, more...) }
	const eager = `disruption: {consolidateAfter: 0s, budgets: [{nodes: "100%"}]}`
	inv := scaledBy(t, running(t, loose(web)...), nodePool("main", "", eager))

	playScaled(t, inv, learnt, "wait").changes("-main-1 -main-2")
	playScaled(t, inv, learnt, "annotate node main-3 note=x").is(harm.Harmless).changes("-main-1* -main-2*")
	playScaled(t, scaledBy(t, running(t, loose(web, budget("web", "maxUnavailable: 0"))...), nodePool("main", "", eager)), learnt, "wait").changes("")
	playScaled(t, scaledBy(t, running(t, loose(annotated(web, `karpenter.sh/do-not-disrupt: "true"`))...), nodePool("main", "", eager)), learnt, "wait").changes("")

	still := scaledBy(t, running(t, loose(web)...), nodePool("main", "", frozen))
	playScaled(t, still, learnt, "wait").changes("")
	playScaled(t, still, learnt, `patch nodepool main --type merge -p '{"spec":{"disruption":{"consolidateAfter":"1m"}}}'`).changes("-main-1 -main-3")
	playScaled(t, still, learnt, "delete nodepool main").is(harm.Harmful).changes("-main-1 -main-2 -main-3").fares("web:3/0/0")

	const relabel = `patch nodepool main --type merge -p '{"spec":{"template":{"metadata":{"labels":{"generation":"2"}}}}}'`
	held := scaledBy(t, running(t, loose(web)...), nodePool("main", "", `disruption: {consolidateAfter: Never, budgets: [{nodes: "0"}]}`))
	playScaled(t, held, learnt, relabel).changes("").finds("DriftHeldBack:main-1 DriftHeldBack:main-2 DriftHeldBack:main-3")
}

func TestNodesExpireOnlyInAPlanThatWaitsSoLong(t *testing.T) {
	inv := scaledBy(t, running(t, members(ofKarpenter, "main", 1), replicated("web", "2", "1", "")), nodePool("main", "expireAfter: 48h", frozen))
	playScaled(t, inv, learnt, "wait").changes("")
	p := playScaled(t, inv, learnt, "wait 49h").fares("web:2/0/2")
	if len(p.NodeChanges) != 2 || p.NodeChanges[0].Reason != "Expired" {
		t.Errorf("the nodes: %+v", p.NodeChanges)
	}
}

func TestSpotInterruptionGivesNotice(t *testing.T) {
	web := replicated("web", "2", "3", "")
	const interruption = "fail nodes main-1 --condition spot-interruption"
	playScaled(t, scaledBy(t, running(t, members(ofKarpenter, "main", 2), web), nodePool("main", "", frozen)), learnt, interruption).
		changes("-main-1 +main/m-4@121").has(harm.Evicted, "web@0").fares("web:2/1/2")
	// A budget holds the drain, but not the cloud.
	playScaled(t, scaledBy(t, running(t, members(ofKarpenter, "main", 2), web, budget("web", "minAvailable: 2")), nodePool("main", "", frozen)), learnt, interruption).
		has(harm.NodeRemoved, "main-1@120").fares("web:2/1/2")
}

func TestClusterAutoscalerAddsNodes(t *testing.T) {
	full := running(t, members(ofEKS, "main", 2), priorityClass("spare", -20), replicated("web", "2", "3", ""))
	const more = "scale deploy/web --replicas=5"
	playScaled(t, scaledBy(t, full, autoscalerStatus(nodeGroup{"main", 2, 2, 9})), learnt, more).
		is(harm.Harmless).changes("+main/m-4@130 +main/m-4@130 +main/m-4@130").fares("web:2/2/5")
	playScaled(t, scaledBy(t, full, autoscalerStatus(nodeGroup{"main", 2, 2, 3})), learnt, more).
		is(harm.Harmful).changes("+main/m-4@130").says("maximum of 3 nodes")
	playScaled(t, scaledBy(t, full, autoscalerStatus(nodeGroup{"main", 2, 2, 9})), learnt, "apply -f 0", replicated("idle", "1", "3", "priorityClassName: spare")).changes("")
	itself := strings.Replace(replicated("scaler", "1", "0", ""), "image: ", "args: [--cores-total=0:12], image: cluster-autoscaler:", 1)
	playScaled(t, scaledBy(t, running(t, members(ofEKS, "main", 2), itself, replicated("web", "2", "3", "")), autoscalerStatus(nodeGroup{"main", 2, 2, 9})), learnt, more).
		is(harm.Harmful).changes("+main/m-4@130").says("--cores-total=0:12")
	// An empty group shows nothing of its nodes.
	playScaled(t, scaledBy(t, full, autoscalerStatus(nodeGroup{"main", 2, 2, 9}, nodeGroup{"gpu", 0, 0, 4})), learnt, "apply -f 0", replicated("train", "1", "1", "nodeSelector: {gpu: a}")).
		is(harm.Unknown).changes("").says("eks-gpu")
	// The cloud has been asked for a node already.
	playScaled(t, scaledBy(t, full, autoscalerStatus(nodeGroup{"main", 2, 3, 3})), learnt, "scale deploy/web --replicas=3").changes("+main/m-4@120*").fares("web:2/2/3")
}

func TestClusterAutoscalerGrowsTheGroupThatWastesLeast(t *testing.T) {
	large := strings.NewReplacer(`cpu: "4"`, `cpu: "16"`, "m-4", "m-16").Replace(members(ofEKS, "large", 1))
	inv := scaledBy(t, running(t, large, members(ofEKS, "small", 1), replicated("filler", "5", "4", "")), autoscalerStatus(nodeGroup{"large", 1, 1, 9}, nodeGroup{"small", 1, 1, 9}))
	playScaled(t, inv, learnt, "apply -f 0", replicated("web", "1", "3", "")).changes("+small/m-4@130")
	playScaled(t, inv, learnt, "apply -f 0", replicated("web", "1", "5", "")).changes("+large/m-16@130")
}

func TestClusterAutoscalerRemovesNodes(t *testing.T) {
	web := replicated("web", "3", "1", "")
	wait := func(least int, manifests ...string) played {
		t.Helper()
		return playScaled(t, scaledBy(t, running(t, members(ofEKS, "main", 3), strings.Join(manifests, "")), autoscalerStatus(nodeGroup{"main", least, 3, 9})), learnt, "wait")
	}
	if p := wait(2, web).changes("-main-1"); *p.NodeChanges[0].RemovedAtSeconds < 600 {
		t.Errorf("it goes after %v s, before it has been unneeded for ten minutes", *p.NodeChanges[0].RemovedAtSeconds)
	}
	wait(3, web).changes("")
	wait(0, replicated("web", "3", "2", "")).changes("")
	wait(0, web, budget("web", "maxUnavailable: 0")).changes("")
	wait(0, annotated(web, `cluster-autoscaler.kubernetes.io/safe-to-evict: "false"`)).changes("")
	scratch := replicated("web", "3", "1", "volumes: [{name: scratch, emptyDir: {}}]")
	wait(0, scratch).changes("")
	wait(2, annotated(scratch, "cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes: scratch")).changes("-main-1")
}

func TestHorizontalPodAutoscalers(t *testing.T) {
	inv := scaledBy(t, running(t, workers("a", "b"), replicated("web", "3", "1", "")), hpa("web", 2, 12))
	playScaled(t, inv, learnt, "scale deploy/web --replicas=1").fares("web:3/1/2").says("HorizontalPodAutoscaler")
	playScaled(t, inv, autoscaling.Settings{Off: true}, "scale deploy/web --replicas=1").fares("web:3/1/1")
	playScaled(t, inv, learnt, "scale deploy/web --replicas=0").fares("web:3/0/0")
	playScaled(t, inv, learnt, "scale hpa --to min").fares("web:3/2/2")
	playScaled(t, inv, learnt, "scale hpa --to max").is(harm.Harmful).fares("web:3/3/8")
	if p := playScaled(t, inv, learnt, "grow nodes --peak").is(harm.Harmless).fares("web:3/3/12"); len(p.NodeChanges) != 1 {
		t.Errorf("the nodes: %+v", p.NodeChanges)
	}
}

func TestScalingDownIsNotExcusedByADrainThatComesAnyway(t *testing.T) {
	const eager = `disruption: {consolidateAfter: 0s, budgets: [{nodes: "100%"}]}`
	inv := scaledBy(t, running(t, members(ofKarpenter, "main", 3), replicated("web", "3", "1", "")), nodePool("main", "", eager), hpa("web", 3, 12))
	p := playScaled(t, inv, learnt, "scale deploy/web --replicas=2")
	if w := p.Workloads[0]; w.Anyway || !strings.Contains(p.Summary, "1 pod is deleted") {
		t.Errorf("%s %+v", p.Summary, w)
	}
}

func TestShrinkKeepsWhatItMust(t *testing.T) {
	inv := running(t, members(ofEKS, "main", 6), replicated("web", "6", "1", ""))
	playScaled(t, inv, learnt, "shrink nodes").is(harm.Harmless).changes("-main-1 -main-2 -main-3 -main-4")
	playScaled(t, inv, learnt, "shrink nodes --survive node").is(harm.Harmless).changes("-main-1 -main-2 -main-3")
	playScaled(t, scaledBy(t, inv, autoscalerStatus(nodeGroup{"main", 6, 6, 9})), learnt, "shrink nodes").changes("").says("minimum of 6 nodes")
	playScaled(t, inv, catalogued(t), "add nodes --like main-1 --instance-type c-16").changes("+main/c-16@0")
}

func TestASweepTriesTheNodesThatAnAutoscalerWouldRemove(t *testing.T) {
	const eager = `disruption: {consolidateAfter: 0s, budgets: [{nodes: "100%"}]}`
	inv := scaledBy(t, running(t, members(ofKarpenter, "main", 3), replicated("web", "3", "1", "")), nodePool("main", "", eager))
	for steps, want := range map[string]int{"fail nodes --each node": 3, "fail nodes main-1 --each node": 1, "wait; fail nodes --each node": 1} {
		if tried := len(playScaled(t, inv, learnt, steps).Failures.Ranked); tried != want {
			t.Errorf("%s tries %d failures, want %d", steps, tried, want)
		}
	}
}
