package realtime

import (
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth/berth/internal/advice/diagnose"
	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/base/words"
	"github.com/berth/berth/internal/cluster/autoscaling"
	"github.com/berth/berth/internal/cluster/store"
	"github.com/berth/berth/internal/engine"
	"github.com/berth/berth/internal/simulation"
	"github.com/berth/berth/internal/simulation/controllers"
	"github.com/berth/berth/internal/simulation/fleet"
)

// linesPerTopic is how many lines of one sort are told at a time. The rest are counted.
const linesPerTopic = 6

// narrator tells what a change has led to.
type narrator struct {
	sim   *simulation.Cluster
	say   func(at time.Time, line string)
	speed float64

	topics []string
	told   map[string]int
	// slip is how much time the clock has lost.
	slip time.Duration
	// suspects are the pods whose eviction clock may have started, and announced those whose clock is known to run.
	suspects  []kube.Key
	announced map[kube.Key]time.Time
}

func (n *narrator) tell(topic, format string, args ...any) {
	if n.say == nil {
		return
	}
	if n.told == nil {
		n.told = map[string]int{}
	}
	if n.told[topic]++; n.told[topic] <= linesPerTopic {
		n.say(n.sim.Now(), fmt.Sprintf(format, args...))
	} else if n.told[topic] == linesPerTopic+1 {
		n.topics = append(n.topics, topic)
	}
}

func (n *narrator) flush() {
	for _, key := range n.suspects {
		n.announceEviction(key)
	}
	for _, topic := range n.topics {
		n.say(n.sim.Now(), fmt.Sprintf("... and %d more %s", n.told[topic]-linesPerTopic, topic))
	}
	n.suspects, n.topics, n.told = nil, nil, nil
}

// slipped says once that the clock has lost more than a few of our seconds.
func (n *narrator) slipped(by time.Duration) {
	noticeable := time.Duration(float64(3*time.Second) * n.speed)
	if n.slip < noticeable {
		if n.slip += by; n.slip >= noticeable {
			n.tell("", "So much happens that the clock runs slower than was asked")
		}
	}
}

func (n *narrator) changed(change store.Change) {
	switch {
	case n.say == nil:
	case change.Key.Kind == kube.Pod:
		n.podChanged(change)
	case change.Key.Kind == kube.Node:
		n.nodeChanged(change)
	}
}

func (n *narrator) podChanged(change store.Change) {
	before, after := store.Versions[*corev1.Pod](change)
	if !kube.Active(after) {
		delete(n.announced, change.Key)
	}
	switch {
	case after == nil || after.Spec.NodeName == "":
	case before == nil:
		n.tell("placed", "%s goes to %s, which it names itself", change.Key, after.Spec.NodeName)
		n.suspects = append(n.suspects, change.Key)
	case before.Spec.NodeName == "":
		n.tell("placed", "%s is placed on %s", change.Key, after.Spec.NodeName)
		n.suspects = append(n.suspects, change.Key)
	case before.Generation != after.Generation:
		n.suspects = append(n.suspects, change.Key)
	case kube.Condition(before, corev1.DisruptionTarget) == nil:
		if target := kube.Condition(after, corev1.DisruptionTarget); target != nil && target.Reason != corev1.PodReasonPreemptionByScheduler {
			n.tell("evicted", "%s is evicted from %s %s", change.Key, after.Spec.NodeName, n.evictedBy(after, target))
		}
	}
}

func (n *narrator) evictedBy(pod *corev1.Pod, target *corev1.PodCondition) string {
	switch target.Reason {
	case controllers.ByTaint:
		return "by " + n.evictingTaint(pod)
	case controllers.ByDeviceTaint:
		eviction, _ := n.sim.DeviceTaintEviction.Due(kube.KeyOf(pod))
		return "by the " + eviction.String()
	case controllers.ByEvictionAPI:
		return "on request, as in a drain"
	}
	return "(" + target.Message + ")"
}

func (n *narrator) evictingTaint(pod *corev1.Pod) string {
	if node := store.Get[*corev1.Node](n.sim, "", pod.Spec.NodeName); node != nil {
		if deadline, evicts := engine.Eviction(pod.Spec.Tolerations, node.Spec.Taints); evicts {
			return "the taint " + deadline.Taint.ToString()
		}
	}
	return "a taint"
}

func (n *narrator) announceEviction(key kube.Key) {
	due, runs := n.sim.TaintEviction.Deadline(key)
	pod, _ := n.sim.Get(key).(*corev1.Pod)
	if !runs {
		if _, ran := n.announced[key]; ran {
			delete(n.announced, key)
			n.tell("no longer to be evicted", "%s may stay on %s after all", key, pod.Spec.NodeName)
		}
		return
	}
	if !n.announced[key].Equal(due) {
		n.announced[key] = due
		left := due.Sub(n.sim.Now())
		wait := left.Round(time.Second).String()
		if n.speed != 1 {
			wait += fmt.Sprintf(" (%s at this speed)", time.Duration(float64(left)/n.speed).Round(100*time.Millisecond))
		}
		n.tell("to be evicted", "%s will be evicted from %s in %s by %s", key, pod.Spec.NodeName, wait, n.evictingTaint(pod))
	}
}

func (n *narrator) nodeChanged(change store.Change) {
	const topic = "changes to nodes"
	before, after := store.Versions[*corev1.Node](change)
	name := change.Key.Name
	if before == nil {
		n.tell(topic, "%s joins the cluster", name)
		return
	} else if after == nil {
		n.tell(topic, "%s leaves the cluster", name)
		return
	}
	if was, is := before.Annotations[controllers.FailureAnnotation], after.Annotations[controllers.FailureAnnotation]; was != is {
		switch is {
		case "":
			n.tell(topic, "%s recovers", name)
		case controllers.SilentFailure:
			n.tell(topic, "%s goes silent, which takes %s to be noticed", name, n.sim.Release.NodeGracePeriod())
		default:
			n.tell(topic, "%s reports %s", name, is)
		}
	}
	gained, lost := words.Taints(kube.TaintsOnlyOn(after, before)), words.Taints(kube.TaintsOnlyOn(before, after))
	if len(lost) > 0 && !n.sim.Fleet.Coming(name) {
		n.tell(topic, "%s is no longer tainted %s", name, words.And(lost))
	}
	if len(gained) > 0 && !n.sim.Fleet.Coming(name) {
		n.tell(topic, "%s is tainted %s", name, words.And(gained))
	}
	if len(gained)+len(lost) > 0 {
		for _, pod := range store.PodsOn(n.sim, name) {
			n.suspects = append(n.suspects, kube.KeyOf(pod))
		}
	}
}

func (n *narrator) recorded(event controllers.Event) {
	switch key := kube.KeyOf(event.Object); {
	case event.Reason == kube.Preempted:
		n.tell("preempted", "%s is preempted to make room for %s", key, kube.KeyOf(event.Related))
	case event.Reason == fleet.Launched:
		node := event.Object.(*corev1.Node)
		kind := words.Joined(", ", autoscaling.TypeOf(node), autoscaling.CapacityTypeOf(node), node.Labels[corev1.LabelTopologyZone])
		n.tell("launched", "%s", words.Joined(" ", event.Source, "launches", node.Name, "("+kind+")", event.Message))
	case event.Reason == fleet.Retiring:
		n.tell("to be removed", "%s removes %s %s", event.Source, key, fleet.RetiredFor(event.Message))
	case event.Reason == simulation.Rescaled:
		n.tell("scaled", "%s", event.Message)
	case event.Reason == kube.FailedScheduling || event.Reason == "NodeNotReady": // told in other words
	case event.Warning || event.Reason == controllers.EvictionHeldBack:
		n.tell("warnings", "%s %s: %s", key.Type(), key, event.Message)
	}
}

func (n *narrator) refused(pod *corev1.Pod, cause diagnose.Cause) {
	if cause.Code == diagnose.NotJudged {
		n.tell("that were not judged in full", "%s was not judged in full: see its events", kube.KeyOf(pod))
	} else {
		n.tell("that fit no node", "%s fits no node: %s", kube.KeyOf(pod), cause.Clause)
	}
}
