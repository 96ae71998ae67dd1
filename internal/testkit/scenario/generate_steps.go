//go:build reference

package scenario

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/berth/berth/internal/base/kube"
)

// stepper chooses steps that bear on the pods that a scenario has.
type stepper struct {
	*generator
	pods []*corev1.Pod
}

// busyNode is more likely one with more pods.
func (s stepper) busyNode() string {
	if pod := s.anyPod(); pod != nil && pod.Spec.NodeName != "" {
		return pod.Spec.NodeName
	}
	return pick(s.generator, s.nodes...)
}

func (s stepper) anyPod() *corev1.Pod {
	if len(s.pods) == 0 {
		return nil
	}
	return pick(s.generator, s.pods...)
}

// someNodes names one node, or two, or a zone.
func (s stepper) someNodes() string {
	switch one, other := s.busyNode(), pick(s.generator, s.nodes...); {
	case s.chance(12):
		return "-l " + corev1.LabelTopologyZone + "=" + pick(s.generator, s.zones...)
	case s.chance(15) && one != other:
		return one + " " + other
	default:
		return one
	}
}

func (s stepper) ofKind(kinds ...kube.Kind) *workload {
	found := slices.DeleteFunc(slices.Clone(s.workloads), func(w *workload) bool { return !slices.Contains(kinds, w.kind) })
	if len(found) == 0 {
		return nil
	}
	return pick(s.generator, found...)
}

func (s stepper) rolling() *workload {
	return s.ofKind(kube.Deployment, kube.StatefulSet, kube.DaemonSet)
}

func (s stepper) flag(percent int, text string) string {
	if s.chance(percent) {
		return " " + text
	}
	return ""
}

// prelude returns what is done before the dump, whether the dump is taken in the midst of it, and steps that fit it.
func (s stepper) prelude() (steps []string, midway bool, sequel []string) {
	w, node := s.rolling(), s.busyNode()
	switch n := s.IntN(100); {
	case n < 12 && w != nil:
		steps = []string{"set image " + w.typeAndName() + " main=" + pick(s.generator, "crash:2", "missing:2")}
		return steps, false, pick(s.generator, nil, nil, []string{"rollout undo " + w.typeAndName()}, []string{"set image " + w.typeAndName() + " main=app:3"},
			[]string{"rollout status " + w.typeAndName()})
	case n < 20 && w != nil:
		return s.heldRollout(w)
	case n < 27 && w != nil:
		return []string{"set image " + w.typeAndName() + " main=app:2"}, true, pick(s.generator, nil, nil, []string{"rollout undo " + w.typeAndName()})
	case n < 32:
		return []string{"drain " + node + " --ignore-daemonsets --delete-emptydir-data --force --timeout=1s"}, true, nil
	case n < 42:
		return []string{"fail nodes " + node}, false, pick(s.generator, nil, nil, []string{"recover nodes " + node},
			[]string{"taint node " + node + " " + corev1.TaintNodeOutOfService + "=nodeshutdown:NoExecute"},
			[]string{"drain " + node + " --ignore-daemonsets --delete-emptydir-data --force" + s.flag(50, "--skip-wait-for-delete-timeout=1 --grace-period=1")})
	case n < 52:
		return []string{"create quota limit --hard=" + pick(s.generator, fmt.Sprint("pods=", len(s.pods)+s.IntN(2)), "requests.cpu="+s.requestedCPU())}, false, nil
	}
	return nil, false, nil
}

// requestedCPU is what the pods request, and a little more.
func (s stepper) requestedCPU() string {
	sum := resource.MustParse("600m")
	for _, pod := range s.pods {
		sum.Add(*pod.Spec.Containers[0].Resources.Requests.Cpu())
	}
	return sum.String()
}

// heldRollout changes a template in a way that moves no pod, or not all.
func (s stepper) heldRollout(w *workload) (steps []string, midway bool, sequel []string) {
	patch := "patch " + w.typeAndName() + " --type=merge -p "
	hold, release := "rollout pause "+w.typeAndName(), "rollout resume "+w.typeAndName()
	switch {
	case w.kind == kube.StatefulSet && s.chance(60):
		partition := `'{"spec":{"updateStrategy":{"type":"RollingUpdate","rollingUpdate":{"partition":%d}}}}'`
		hold, release = patch+fmt.Sprintf(partition, max(1, w.replicas-1)), patch+fmt.Sprintf(partition, 0)
	case w.kind != kube.Deployment:
		hold = patch + `'{"spec":{"updateStrategy":{"type":"OnDelete","rollingUpdate":null}}}'`
		release = patch + `'{"spec":{"updateStrategy":{"type":"RollingUpdate"}}}'`
	}
	change := "set resources " + w.typeAndName() + " --requests=cpu=" + pick(s.generator, "200m", "200m", "9")
	return []string{hold, change}, false, pick(s.generator, nil, []string{release}, []string{release})
}

// runbook adds up to three things to do. It ends with a step that removes a node, which a later one could not name.
func (s stepper) runbook(steps []string) []string {
	makers := []func() []string{
		s.drain, s.drain, s.drain, s.drain, s.taint, s.taint, s.fail, s.fail, s.rollout, s.rollout, s.rollout, s.rollout,
		s.apply, s.apply, s.scale, s.deletion, s.deletion, s.relabel, s.reshape,
	}
	for rounds := pick(s.generator, 1, 2, 2, 3) - min(1, len(steps)); rounds > 0 && !slices.ContainsFunc(steps, removesNode); {
		if next := pick(s.generator, makers...)(); next != nil {
			if len(steps) > 0 {
				steps = append(steps, pick(s.generator, []string{"wait"}, []string{"wait"}, nil)...)
			}
			steps, rounds = append(steps, next...), rounds-1
		}
	}
	return steps
}

func removesNode(step string) bool {
	return strings.HasPrefix(step, "delete node") || strings.HasPrefix(step, "replace")
}

func (s stepper) drain() []string {
	nodes := s.someNodes()
	steps := []string{"drain " + nodes + s.flag(92, "--ignore-daemonsets") + s.flag(85, "--delete-emptydir-data") + s.flag(70, "--force") +
		s.flag(25, "--timeout="+pick(s.generator, "8s", "13s")) + s.flag(8, "--disable-eviction") + s.flag(8, "--grace-period=1") +
		s.flag(8, "--pod-selector=app!="+Names[0])}
	if s.chance(25) {
		steps = append(steps, pick(s.generator, "uncordon ", "uncordon ", "delete node ")+nodes)
	}
	return steps
}

func (s stepper) taint() []string {
	taint := "taint nodes " + s.someNodes()
	switch n := s.IntN(10); {
	case n < 4:
		return []string{taint + " heat:NoExecute heat:NoSchedule --overwrite"}
	case n < 6:
		return []string{taint + " heat:NoExecute --overwrite"}
	case n < 7:
		return []string{taint + " heat:NoExecute", "wait 3s", taint + " heat-"}
	}
	return append([]string{pick(s.generator, taint+" team=y:NoSchedule --overwrite", taint+" slow:PreferNoSchedule", "cordon "+s.someNodes())}, s.rollout()...)
}

func (s stepper) fail() []string {
	nodes := s.someNodes()
	fail := "fail nodes " + nodes
	if s.chance(25) {
		fail += " --condition=" + pick(s.generator, "not-ready", "not-ready", "memory-pressure", "disk-pressure", "pid-pressure", "network-unavailable")
	}
	return pick(s.generator, []string{fail}, []string{fail}, []string{fail}, []string{fail, "wait", "recover nodes " + nodes},
		[]string{fail, "wait", "taint nodes " + nodes + " " + corev1.TaintNodeOutOfService + "=nodeshutdown:NoExecute"},
		[]string{fail, "wait", pick(s.generator, "delete node "+nodes, "drain "+nodes+" --ignore-daemonsets --force --delete-emptydir-data")})
}

func (s stepper) rollout() []string {
	w := s.rolling()
	if w == nil {
		return nil
	}
	it := w.typeAndName()
	steps := pick(s.generator, []string{"rollout restart " + it}, []string{"rollout restart " + it}, []string{"set image " + it + " main=app:4"},
		[]string{"set resources " + it + " --requests=cpu=" + pick(s.generator, "300m", "2", "9")},
		[]string{"patch " + it + ` -p '{"spec":{"template":{"spec":{"nodeSelector":{"pool":"` + pick(s.generator, "main", "side") + `"}}}}}'`},
		[]string{"set resources " + it + " -c main --requests=cpu=9 --limits=cpu=9", "wait", "rollout undo " + it},
		[]string{"annotate " + it + " note=tried --overwrite"})
	if w.kind == kube.Deployment && s.chance(10) {
		steps = slices.Concat([]string{"rollout pause " + it}, steps, pick(s.generator, nil, []string{"rollout resume " + it}))
	}
	if s.chance(45) {
		steps = append(steps, "rollout status "+it+s.flag(20, "--timeout=7s"))
	}
	return steps
}

func (s stepper) apply() []string {
	var objects []object
	if w := s.rolling(); w != nil && s.chance(65) {
		changed := *w
		changed.podSpec = maps.Clone(w.podSpec)
		pick(s.generator, func() {}, func() { changed.replicas = -1 }, func() { changed.replicas += 2 }, func() { changed.image = "app:5" },
			func() { changed.cpu = pick(s.generator, "2", "9") }, func() { delete(changed.podSpec, "affinity"); changed.podSpec["priorityClassName"] = "high" })()
		objects = []object{changed.manifest()}
	} else {
		w := s.newWorkload(Names[len(Names)-1])
		if w.image = "app:1"; s.chance(50) {
			w.cpu, w.podSpec["priorityClassName"] = "3", "high"
		}
		objects = append(slices.Clip(w.companions), w.manifest())
	}
	file := fmt.Sprint("change-", len(s.files), ".json")
	s.files[file] = documents(objects...)
	return []string{"apply -f " + file}
}

func (s stepper) scale() []string {
	w := s.ofKind(kube.Deployment, kube.StatefulSet, kube.ReplicaSet, kube.ReplicationController)
	if w == nil {
		return nil
	}
	return []string{fmt.Sprint("scale ", w.typeAndName(), " --replicas=", pick(s.generator, 0, 1, 2, 5, 6), s.flag(15, "--current-replicas=2"))}
}

func (s stepper) deletion() []string {
	pod, w := s.anyPod(), pick(s.generator, s.workloads...)
	switch n := s.IntN(10); {
	case n < 3 && pod != nil:
		return []string{"delete pod " + pod.Name + " --ignore-not-found" + pick(s.generator, "", "", " --force", " --now", " --wait=false")}
	case n < 5:
		return []string{"delete pods --ignore-not-found -l app=" + w.name}
	case n < 7:
		return []string{"delete " + w.typeAndName() + s.flag(40, "--cascade="+pick(s.generator, "orphan", "foreground"))}
	case n < 8 && len(w.companions) > 0:
		companion := w.companions[0]
		return []string{fmt.Sprint("delete ", strings.ToLower(companion["kind"].(string)), " ", companion["metadata"].(object)["name"])}
	case n < 9:
		return []string{"delete node " + s.busyNode()}
	}
	return nil
}

func (s stepper) relabel() []string {
	if pod := s.anyPod(); pod != nil && s.chance(25) {
		return []string{"label pod " + pod.Name + " app=quarantined --overwrite"}
	}
	return append([]string{"label nodes " + s.someNodes() + pick(s.generator, " pool-", " pool=side --overwrite")}, s.rollout()...)
}

func (s stepper) reshape() []string {
	if node := s.busyNode(); s.chance(50) {
		return append([]string{"add nodes --like " + node}, pick(s.generator, s.scale, func() []string { return []string{"drain " + node + " --ignore-daemonsets --force"} })()...)
	}
	return []string{"replace nodes " + s.someNodes() + " --boot-time=3s" + s.flag(40, "--max-surge=0 --max-unavailable=1")}
}
