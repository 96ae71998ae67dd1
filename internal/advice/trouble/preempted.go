package trouble

import (
	"fmt"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/berth/berth/internal/advice/diagnose"
	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/base/words"
	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/internal/cluster/store"
	"github.com/berth/berth/internal/cluster/workload"
)

// Preemption is a pod of higher priority taking the place of one of a workload's.
type Preemption struct {
	// By is zero if that pod is gone too.
	By kube.Key
	// Clause and Note tell of it in short and in full.
	Clause, Note string
}

// Preemptions finds the preemptions that events tell of.
type Preemptions struct {
	view   *cluster.View
	events []*corev1.Event
	pods   map[types.UID]*corev1.Pod
}

// PreemptionsIn looks at the events once.
func PreemptionsIn(view *cluster.View) *Preemptions {
	p := &Preemptions{view: view, events: store.Where(view, func(e *corev1.Event) bool { return e.Reason == kube.Preempted }), pods: map[types.UID]*corev1.Pod{}}
	slices.SortStableFunc(p.events, func(a, b *corev1.Event) int { return kube.LastSeen(b).Compare(kube.LastSeen(a)) })
	if len(p.events) > 0 {
		for pod := range store.Each[*corev1.Pod](view) {
			p.pods[pod.UID] = pod
		}
	}
	return p
}

// Before returns the preemption after which a pod was made, or nil. Its victim is gone, and is known only by its name.
func (p *Preemptions) Before(pod *corev1.Pod) *Preemption {
	const slack = 5 * time.Second // the event may be written after the replacement
	for _, e := range p.events {
		victim, at := e.InvolvedObject, kube.LastSeen(e)
		suffix, alike := strings.CutPrefix(victim.Name, pod.GenerateName)
		sibling := victim.Name == pod.Name && victim.UID != pod.UID || pod.GenerateName != "" && alike && len(suffix) == 5 && pod.Labels[appsv1.StatefulSetPodNameLabel] == ""
		waited := pod.CreationTimestamp.Sub(at)
		if victim.Namespace != pod.Namespace || !sibling || waited < -slack || waited > kube.Seconds(ptr.Deref(pod.Spec.TerminationGracePeriodSeconds, 30))+time.Minute {
			continue
		}
		if _, node, told := strings.Cut(e.Message, " on node "); told && kube.Daemon(pod) && node != diagnose.DaemonNode(pod) {
			continue
		}
		found, who := &Preemption{}, "a pod of higher priority"
		priorities := "Its own priority is " + diagnose.PriorityOf(p.view, pod) + "."
		if by := p.preemptor(e); by != nil {
			found.By = workload.KeyOf(p.view, by)
			who, priorities = found.By.String(), "That has the priority "+diagnose.PriorityOf(p.view, by)+". "+priorities
		}
		found.Clause = who + " preempted its pod"
		found.Note = fmt.Sprintf("%s was preempted %s ago, by %s. %s", victim.Name, words.Age(p.view.ReadAt.Sub(at)), who, priorities)
		return found
	}
	return nil
}

// preemptor reads "Preempted by pod UID on node NAME".
func (p *Preemptions) preemptor(e *corev1.Event) *corev1.Pod {
	if e.Related != nil {
		return p.pods[e.Related.UID]
	}
	for word := range strings.FieldsSeq(e.Message) {
		if pod := p.pods[types.UID(word)]; pod != nil {
			return pod
		}
	}
	return nil
}
