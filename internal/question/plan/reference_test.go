//go:build reference

package plan

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/kballard/go-shellquote"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/client-go/tools/cache"

	"github.com/berth/berth/internal/advice/harm"
	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/cluster/inventory"
	"github.com/berth/berth/internal/cluster/source"
	"github.com/berth/berth/internal/simulation/controllers"
	"github.com/berth/berth/internal/simulation/steps"
	"github.com/berth/berth/internal/testkit/reference"
)

// The real control plane runs with these in place of 50s and 300s.
const (
	shortNodeGrace  = 8 * time.Second
	shortToleration = 4
)

// story is played on real Kubernetes and as a plan, in a namespace and on nodes of its own.
type story struct {
	name      string
	nodes     string
	manifests []string
	steps     string
	// file is what "apply -f 0" reads.
	file string
	// leaving is how many pods are told to stop, so that no scenario passes by doing nothing.
	leaving int
}

var localDisk = object("storage.k8s.io/v1", "StorageClass", "zonal", "provisioner: kubernetes.io/no-provisioner\nvolumeBindingMode: WaitForFirstConsumer") +
	object("v1", "PersistentVolume", "disk", `spec: {storageClassName: zonal, capacity: {storage: 1Gi}, accessModes: [ReadWriteOnce], local: {path: /disk},
  nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: topology.kubernetes.io/zone, operator: In, values: [za]}]}]}}}`)

var scenarios = []story{
	{"no-schedule", workers("za", "zb"), []string{owner("Deployment", "web", "replicas: 2", "1500m", "")},
		"taint node n1 team=x:NoSchedule; scale deploy/web --replicas 5", "", 0},
	{"prefer-no-schedule", workers("za", "zb"), []string{owner("Deployment", "web", "replicas: 2", "1500m", "")},
		"taint node n1 team=x:PreferNoSchedule; scale deploy/web --replicas 5", "", 0},
	{"no-execute", workers("za", "zb"), []string{
		deployment("web", 3, prefers("n1")), budget("web", "minAvailable: 3"), pod("bare", "nodeName: n1"), pod("hardy", "nodeName: n1, "+bears("heat")),
	}, "taint node n1 heat:NoExecute", "", 4},
	{"timed", workers("za"), []string{
		pod("zero", bears("heat 0", "dust")), pod("smallest", bears("heat 600", "dust 5")),
		pod("first-match", bears("heat 12", "heat 1", "dust")), pod("no-limit", bears("heat", "heat 1", "dust")),
	}, "taint node n1 heat:NoExecute dust:NoExecute", "", 3},
	{"cancelled", workers("za"), []string{pod("hasty", bears("heat 1")), pod("reprieved", bears("heat 12"))},
		"taint node n1 heat:NoExecute; wait 5s; taint node n1 heat-; wait 10s", "", 1},
	{"running-clock", workers("za"), []string{pod("steady", bears("heat 14", "dust 1"))},
		"taint node n1 heat:NoExecute; wait 3s; taint node n1 dust:NoExecute; taint node n1 heat-", "", 1},
	{"blocked-drain", workers("za", "zb"), []string{deployment("web", 2, prefers("n1")), budget("web", "minAvailable: 2"), deployment("free", 1, prefers("n1"))},
		"drain n1 --timeout 8s", "", 1},
	{"paced-drain", workers("za", "zb"), []string{
		// The second eviction has to wait for the first replacement, and that for the lodger's room.
		owner("Deployment", "web", "replicas: 2", "1500m", prefers("n1")+", "+bears("heat")), budget("web", "maxUnavailable: 1"),
		sized("lodger", "3", "nodeName: n2, "+bears("heat 7")), owner("DaemonSet", "agent", "", "0", bears("heat")),
	}, "taint node n2 heat:NoExecute; drain n1 --ignore-daemonsets", "", 3},
	{"silent-node", workers("za", "za"), []string{
		deployment("web", 2, prefers("n1")), owner("StatefulSet", "db", "", "0", prefers("n1")), owner("DaemonSet", "agent", "", "0", ""),
	}, "fail node n1", "", 3},
	{"silent-zone", workers("za", "za", "zb"), []string{deployment("web", 3, onePerNode("web"))}, "fail nodes n1 n2", "", 2},
	{"node-returns", workers("za", "za"), []string{owner("StatefulSet", "db", "", "0", prefers("n1")), pod("patient", "nodeName: n1, "+bears(unreachable+" 60"))},
		"fail node n1; wait 20s; recover node n1", "", 1},
	{"deadlock", workers("za", "zb"), []string{deployment("web", 2, onePerNode("web"))}, "rollout restart deploy/web", "", 0},
	{"bad-update", workers("za", "zb"), []string{deployment("web", 8, "")}, "apply -f 0", owner("Deployment", "web", "replicas: 8", "5", ""), 2},
	{"rollouts", workers("za", "zb"), []string{deployment("web", 3, ""), owner("StatefulSet", "db", "replicas: 2", "0", ""), owner("DaemonSet", "agent", "", "0", "")},
		"rollout restart deploy/web sts/db ds/agent", "", 7},
	{"zonal-volume", workers("za", "zb"), []string{localDisk, owner("StatefulSet", "db", withDisk, "0", ""), deployment("web", 1, prefers("n1"))},
		"drain n1", "", 2},
	{"preemption", workers("za"), []string{
		priorityClass("idle", -5), priorityClass("urgent", 5),
		owner("Deployment", "filler", "replicas: 2", "1", "priorityClassName: idle"), owner("Deployment", "web", "", "2", ""),
	}, "apply -f 0", sized("rush", "2", "priorityClassName: urgent"), 2},
	{"daemons", workers("za", "za", "zb"), []string{owner("DaemonSet", "agent", "", "0", "")},
		"taint node n1 repair:NoSchedule; taint node n2 repair:NoExecute", "", 1},
	{"daemon-surges-twice", workers("za"), []string{owner("DaemonSet", "agent", "updateStrategy: {rollingUpdate: {maxSurge: 1, maxUnavailable: 0}}", "3", "")},
		"set image ds/agent main=app:2; wait 3s; set resources ds/agent --requests=cpu=1", "", 1},
	{"daemon-stops-surging", workers("za"), []string{owner("DaemonSet", "agent", "updateStrategy: {rollingUpdate: {maxSurge: 1, maxUnavailable: 0}}", "3", "")},
		`set image ds/agent main=app:2; wait 3s; patch ds/agent -p '{"spec":{"updateStrategy":{"rollingUpdate":{"maxSurge":0,"maxUnavailable":1}}}}'`, "", 1},
	// This release loses a claim's tolerations when it allocates, so they hold off no eviction.
	{"device-taint", workers("za", "zb"), []string{
		gpuClass, gpusOn("n1", 2), gpusOn("n2", 2), gpuUser("plain", 1, "", prefers("n1")), gpuUser("spared", 1, "", prefers("n2")),
		gpuTemplate("hardy", "{key: worn, operator: Exists, effect: NoExecute}"),
		pod("hardy", "resourceClaims: [{name: gpu, resourceClaimTemplateName: hardy}], "+prefers("n1")),
	}, "apply -f 0; wait 3s; scale deploy/plain --replicas 2", taintRule("n1", "NoExecute"), 2},
	{"quota", workers("za"), []string{object("v1", "ResourceQuota", "q", `spec: {hard: {pods: "3"}}`), deployment("web", 2, "")},
		"scale deploy/web --replicas 5", "", 0},
}

// departure is a pod of the start that is told to stop.
type departure struct {
	who, how string
	seconds  float64
}

var departureKinds = map[string]harm.EventType{
	controllers.ByTaint: harm.Evicted, controllers.ByDeviceTaint: harm.Evicted, controllers.ByEvictionAPI: harm.Evicted, corev1.PodReasonPreemptionByScheduler: harm.Preempted,
}

func TestReferenceScenarios(t *testing.T) {
	const deviceTaints = "--feature-gates=DRADeviceTaints=true"
	c := reference.Start(t, append(reference.TolerationSeconds(shortToleration), deviceTaints, "--runtime-config=resource.k8s.io/v1alpha3=true")...)
	c.StartKubelets()
	c.StartControllers(deviceTaints, "--node-monitor-period=500ms", "--node-monitor-grace-period="+shortNodeGrace.String())
	c.StartScheduler(deviceTaints)
	var all sync.WaitGroup
	// They mostly wait, so more run at once than t.Parallel would allow.
	slots := make(chan struct{}, 6)
	for _, s := range scenarios {
		all.Go(func() {
			t.Run(s.name, func(t *testing.T) {
				slots <- struct{}{}
				defer func() { <-slots }()
				s.run(t, c)
			})
		})
	}
	all.Wait()
}

var (
	ownNames   = regexp.MustCompile(`\b(n\d|z[ab])\b`)
	nodeLabels = regexp.MustCompile(`labels: \{kubernetes.io/hostname`)
)

// own ties manifests and steps to the scenario's nodes and zones.
func (s story) own(text string) string {
	text = nodeLabels.ReplaceAllString(ownNames.ReplaceAllString(text, s.name+"-$1"), "labels: {scenario: "+s.name+", kubernetes.io/hostname")
	return strings.ReplaceAll(text, "{containers:", "{nodeSelector: {scenario: "+s.name+"}, containers:")
}

func (s story) kubectl(t *testing.T, c *reference.Cluster, stdin string, args ...string) string {
	t.Helper()
	out, err := c.TryKubectl(stdin, append([]string{"-n", s.name}, args...)...)
	if err != nil {
		t.Fatal(err)
	}
	return out
}

func (s story) run(t *testing.T, c *reference.Cluster) {
	inv := s.setUp(t, c)
	options := defaults
	options.ReadyAfter, options.StopAfter, options.NodeGracePeriod = 200*time.Millisecond, new(200*time.Millisecond), shortNodeGrace
	runbook, err := steps.ParseRunbook(strings.ReplaceAll(s.own(s.steps), "; ", "\n"), "steps", steps.Scope{Namespace: s.name, Manifests: func([]string, string) (*inventory.Inventory, error) {
		return manifestsOf(s.own(s.file), s.name)
	}})
	if err != nil {
		t.Fatal(err)
	}
	result, err := Run(t.Context(), viewOf(inv), runbook, options)
	if err != nil {
		t.Fatal(err)
	}
	apps, wantRunning := map[string]string{}, map[string]int{}
	for _, pod := range inv.Pods {
		apps[pod.Name] = pod.Labels["app"]
		wantRunning[pod.Labels["app"]]++
	}
	for _, w := range result.Workloads {
		wantRunning[short(w.Workload)] = w.ReadyAfter
	}
	maps.DeleteFunc(wantRunning, func(_ string, n int) bool { return n == 0 })
	var planned []departure
	for _, e := range result.Events {
		// Which of a Deployment's alike pods goes first is chance, so a departure goes by its app.
		if app := apps[short(e.Pod)]; app != "" && (e.Type == harm.Evicted || e.Type == harm.Preempted || e.Type == harm.Deleted) {
			planned = append(planned, departure{app, string(e.Type), e.AtSeconds})
			delete(apps, short(e.Pod))
		}
	}

	departures, began := s.watch(t, c, inv)
	overhead, blocked := s.perform(t, c, runbook)
	time.Sleep(time.Until(began.Add(time.Duration(result.Seconds*float64(time.Second)) + overhead + 4*time.Second)))
	s.await(t, fmt.Sprint(wantRunning, planned), func() (string, bool) {
		got := s.running(t, c)
		return fmt.Sprint(got, departures()), maps.Equal(got, wantRunning) && len(departures()) >= len(planned)
	})
	if planBlocked := result.Steps[len(runbook)-1].Status == steps.Blocked; planBlocked != blocked {
		t.Errorf("blocked: %t in the plan, %t really", planBlocked, blocked)
	}
	if len(planned) != s.leaving {
		t.Errorf("%d pods leave in the plan, not %d", len(planned), s.leaving)
	}
	compareDepartures(t, planned, departures(), overhead)
}

func (s story) await(t *testing.T, what string, done func() (state string, done bool)) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(300 * time.Millisecond) {
		state, ok := done()
		if ok {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("waited in vain for %s; there is %s", what, state)
		}
	}
}

// setUp applies the manifests, waits until all runs, and returns a dump of the scenario's part of the cluster.
func (s story) setUp(t *testing.T, c *reference.Cluster) (inv *inventory.Inventory) {
	s.kubectl(t, c, object("v1", "Namespace", s.name, "")+s.own(s.nodes), "create", "-f", "-")
	s.await(t, "the nodes", func() (string, bool) {
		nodes, err := c.Client.CoreV1().Nodes().List(t.Context(), metav1.ListOptions{LabelSelector: "scenario=" + s.name})
		return fmt.Sprint(err), err == nil && !slices.ContainsFunc(nodes.Items, func(n corev1.Node) bool { return len(n.Spec.Taints) > 0 })
	})
	s.kubectl(t, c, s.own(strings.Join(s.manifests, "")), "apply", "-f", "-")
	s.await(t, "the workloads", func() (string, bool) {
		dump := s.kubectl(t, c, "", "get", "-o", "json", "nodes,pods,deploy,rs,sts,ds,pdb,pvc,pv,sc,pc,quota,deviceclasses,resourceslices,resourceclaims,resourceclaimtemplates")
		var err error
		if inv, err = source.Dump([]string{"-"}, strings.NewReader(dump)); err != nil {
			t.Fatal(err)
		}
		inv.Nodes = slices.DeleteFunc(inv.Nodes, func(n *corev1.Node) bool { return n.Labels["scenario"] != s.name })
		return dump, settled(inv)
	})
	return inv
}

func settled(inv *inventory.Inventory) bool {
	for obj := range inv.All() {
		if !controllers.RolledOut(obj) {
			return false
		}
	}
	for _, b := range inv.PodDisruptionBudgets {
		if b.Status.ExpectedPods == 0 || b.Status.CurrentHealthy < b.Status.ExpectedPods {
			return false
		}
	}
	for _, set := range inv.DaemonSets {
		if int(set.Status.NumberReady) < len(inv.Nodes) {
			return false
		}
	}
	return len(inv.Pods) > 0 && !slices.ContainsFunc(inv.Pods, func(p *corev1.Pod) bool { return !kube.Ready(p) })
}

func (s story) running(t *testing.T, c *reference.Cluster) map[string]int {
	pods, err := c.Client.CoreV1().Pods(s.name).List(t.Context(), metav1.ListOptions{})
	if err != nil {
		t.Fatal(err)
	}
	running := map[string]int{}
	for i := range pods.Items {
		if kube.Ready(&pods.Items[i]) {
			running[pods.Items[i].Labels["app"]]++
		}
	}
	return running
}

// watch notes the departures of the dump's pods from now on. An informer outlasts the watches that a busy server ends.
func (s story) watch(t *testing.T, c *reference.Cluster, inv *inventory.Inventory) (departures func() []departure, began time.Time) {
	var mu sync.Mutex
	var seen []departure
	left := slices.Clone(inv.Pods)
	note := func(obj any) {
		mu.Lock()
		defer mu.Unlock()
		pod, _ := obj.(*corev1.Pod)
		at := slices.IndexFunc(left, func(p *corev1.Pod) bool { return pod != nil && p.UID == pod.UID })
		if at < 0 || pod.DeletionTimestamp == nil {
			return
		}
		how := harm.Deleted
		if c := kube.Condition(pod, corev1.DisruptionTarget); c != nil {
			how = departureKinds[c.Reason]
		}
		seen = append(seen, departure{pod.Labels["app"], string(how), time.Since(began).Round(100 * time.Millisecond).Seconds()})
		left = slices.Delete(left, at, at+1)
	}
	_, informer := cache.NewInformerWithOptions(cache.InformerOptions{
		ListerWatcher: cache.NewListWatchFromClient(c.Client.CoreV1().RESTClient(), "pods", s.name, fields.Everything()),
		ObjectType:    &corev1.Pod{},
		Handler:       cache.ResourceEventHandlerFuncs{UpdateFunc: func(_, obj any) { note(obj) }, DeleteFunc: note},
	})
	go informer.RunWithContext(t.Context())
	s.await(t, "the watch", func() (string, bool) { return "none", informer.HasSynced() })
	mu.Lock()
	defer mu.Unlock()
	return func() []departure {
		mu.Lock()
		defer mu.Unlock()
		return slices.Clone(seen)
	}, time.Now()
}

// perform does the steps for real, and returns the time spent on those that take none in a plan.
func (s story) perform(t *testing.T, c *reference.Cluster, runbook []steps.Step) (overhead time.Duration, blocked bool) {
	for _, step := range runbook {
		began := time.Now()
		switch args := step.Args; args[0] {
		case "wait":
			if len(args) > 1 {
				duration, err := time.ParseDuration(args[1])
				if err != nil {
					t.Fatal(err)
				}
				time.Sleep(duration)
			}
			continue
		case "fail":
			for _, name := range args[2:] {
				c.Silence(name)
			}
			overhead += 10 * time.Second // on a busy machine, the real controller at times taints one turn of its rate limit late
		case "recover":
			c.Revive(args[2])
		case "apply":
			s.kubectl(t, c, s.own(s.file), "apply", "-f", "-")
		case "drain":
			_, err := c.TryKubectl("", args...)
			blocked = err != nil
			overhead += time.Second
			continue
		default:
			s.kubectl(t, c, "", args...)
		}
		overhead += time.Since(began)
	}
	return overhead, blocked
}

func compareDepartures(t *testing.T, planned, seen []departure, overhead time.Duration) {
	t.Logf("planned %v\nseen    %v", planned, seen)
	for _, list := range [][]departure{planned, seen} {
		slices.SortStableFunc(list, func(a, b departure) int { return cmp.Compare(a.who, b.who) })
	}
	// For a daemon under a NoExecute taint, its own controller and the taint's race.
	if !slices.EqualFunc(planned, seen, func(a, b departure) bool { return a.who == b.who && (a.how == b.how || a.who == "agent") }) {
		t.Fatal("other pods leave, or in another way")
	}
	// A silent node's last heartbeat is older than its silence; all else can only be later than planned.
	const early = 4
	for i, p := range planned {
		// Real round trips take time, which adds up where one departure waits for another.
		late := 5 + overhead.Seconds()
		for _, q := range planned {
			if q.seconds < p.seconds {
				late += 2
			}
		}
		if off := seen[i].seconds - p.seconds; off < -early || off > late {
			t.Errorf("%s leaves %+.1fs from the plan's %gs", p.who, off, p.seconds)
		}
		for j, q := range planned {
			if p.seconds+early < q.seconds && seen[i].seconds >= seen[j].seconds {
				t.Errorf("%s does not leave before %s", p.who, q.who)
			}
		}
	}
}

// The refusals that a plan words as kubectl does.
func TestReferenceKubectlRefusesAlike(t *testing.T) {
	c := reference.Start(t)
	c.Apply(strings.Replace(workers("a", "b"), "status:", "spec: {taints: [{key: pool, value: x, effect: NoSchedule}]}\nstatus:", 1) +
		pod("bare", "nodeName: n1") + pod("scratch", "nodeName: n2, volumes: [{name: tmp, emptyDir: {}}]"))
	inv, err := source.Dump([]string{"-"}, strings.NewReader(c.Kubectl("get", "nodes,pods", "-o", "json")))
	if err != nil {
		t.Fatal(err)
	}
	for command, want := range kubectlRefusals {
		args, _ := shellquote.Split(command)
		if _, err := c.TryKubectl("", args...); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("kubectl %s: got %v, want %q", command, err, want)
		}
		if err := refusalOf(inv, command); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("berth plan %s: got %v, want %q", command, err, want)
		}
	}
}
