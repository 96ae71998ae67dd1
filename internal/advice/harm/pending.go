package harm

import (
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth/berth/internal/advice/diagnose"
	"github.com/berth/berth/internal/base/fact"
	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/base/words"
	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/internal/cluster/store"
	"github.com/berth/berth/internal/cluster/workload"
)

// Pending is a pod that is left without a node.
type Pending struct {
	Pod      *corev1.Pod
	Workload kube.Key
	// Anyway says that it, or a pod in its place, is Pending without the steps, too.
	Anyway bool
}

// leftPending takes the control's pods in the order that it gives its own.
func leftPending(r store.Reader, control []Pending) []Pending {
	pods, keys := cluster.Pending(r), workload.Keys{Reader: r}
	pending := make([]Pending, len(pods))
	// spare counts, by workload, the control's pods that no pod stands for yet.
	spare := map[kube.Key]int{}
	for i, pod := range pods {
		w := Pending{Pod: pod, Workload: keys.Of(pod)}
		for len(control) > 0 && control[0].Pod != pod && kube.KeyOf(control[0].Pod).Compare(kube.KeyOf(pod)) < 0 {
			spare[control[0].Workload]++
			control = control[1:]
		}
		if w.Anyway = len(control) > 0 && (control[0].Pod == pod || kube.KeyOf(control[0].Pod) == kube.KeyOf(pod)); w.Anyway {
			if control[0].Workload != w.Workload {
				spare[control[0].Workload]++
				spare[w.Workload]--
			}
			control = control[1:]
		}
		pending[i] = w
	}
	for _, w := range control {
		spare[w.Workload]++
	}
	for i := range pending {
		if w := &pending[i]; !w.Anyway && spare[w.Workload] > 0 {
			w.Anyway = true
			spare[w.Workload]--
		}
	}
	return pending
}

// notDiagnosed is the cause of a pod that [Reasons] has no effort left for.
const notDiagnosed fact.Code = "NotDiagnosed"

// diagnosisEffort bounds the nodes that one run looks at, since a diagnosis looks at all.
const diagnosisEffort = 25_000

// Reasons says why pods have no node: by a diagnosis, and past a bound in kube-scheduler's words. A nil one says nothing.
type Reasons struct {
	View  *cluster.View
	asked int
}

// Reason is why a pod has no node, with the sentence that says so.
type Reason struct {
	Code    fact.Code
	Data    fact.Data
	Message string
}

// For gives the reason for one pod.
func (r *Reasons) For(pod *corev1.Pod) Reason {
	switch gates := kube.Gates(pod); {
	case len(gates) > 0:
		return Reason{diagnose.SchedulingGated, fact.Data{"gates": gates}, "It waits for its scheduling gates: " + strings.Join(gates, ", ") + "."}
	case r == nil:
		return Reason{Code: notDiagnosed}
	}
	if r.asked++; r.asked > max(5, diagnosisEffort/max(1, r.View.Count(kube.Node))) {
		return Reason{Code: notDiagnosed, Message: r.View.Engine().Message(r.View.Judgeable(pod))}
	}
	d := diagnose.Pod(r.View, diagnose.Subject{Pod: pod})
	reason := Reason{Code: d.Cause().Code, Data: d.Cause().Data}
	if reason.Code == diagnose.SchedulerMissing {
		reason.Message = words.Capital(d.Cause().Clause) + "."
		return reason
	}
	if d.Fits() {
		return reason
	}
	// A plan has no table of nodes, so it tells what is in the way on them also where the cause lies deeper.
	onNodes := diagnose.NodesCause(d)
	if reason.Message = "It fits no node: " + onNodes.Whole() + "."; d.Refusal().Code != onNodes.Code {
		reason.Message += " " + words.Capital(d.Refusal().Clause) + "."
	}
	return reason
}
