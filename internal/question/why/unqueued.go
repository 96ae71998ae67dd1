package why

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/base/words"
)

func gateCause(pod *corev1.Pod) string {
	gates := kube.Gates(pod)
	return fmt.Sprintf("it is held by the scheduling %s %s", words.Agree(len(gates), "gate", "gates"), words.And(gates))
}

func (d *diagnosis) gated(a *Answer) {
	after := "Once released, it " + a.Verdict
	if a.Cause != "" {
		after += ": " + a.Cause
	}
	a.Notes = append([]string{after + ".", "A gate is removed by the controller that added it, such as a job queue, when it is the pod's turn."}, a.Notes...)
	if a.Status == Schedulable && d.owner.source == "" {
		release := change{summary: "remove the gates by hand", effects: []string{"That goes behind the back of whatever holds the pod."}}
		for _, pod := range d.replicas {
			release.commands = append(release.commands,
				d.kubectl(pod.Namespace, "patch", "pod", pod.Name, "--type=json", "-p", compactJSON([]operation{{Op: "remove", Path: "/spec/schedulingGates"}})))
		}
		a.Fixes = []Fix{d.fixOf([]change{release})}
	}
	a.Status, a.Verdict, a.Node, a.Ties, a.SchedulerMessage, a.Preemption = Gated, "is not in the scheduler's queue", "", 0, "", nil
	a.Cause = gateCause(d.pod)
}

// otherScheduler answers for a pod whose scheduler Berth has no profile for.
func (d *diagnosis) otherScheduler(a *Answer) {
	name := d.pod.Spec.SchedulerName
	served := recordedMessage(d.pod) != "" || slices.ContainsFunc(d.cluster.Pods, func(pod *corev1.Pod) bool {
		return pod.Spec.SchedulerName == name && (pod.Spec.NodeName != "" || recordedMessage(pod) != "")
	})
	if served && name == kube.BerthScheduler { // its rules are the default scheduler's, unless it is given others
		d.compareWithScheduler(a)
		return
	}
	byDefault := "By the default scheduler's rules it " + a.Verdict
	if a.Cause != "" {
		byDefault += ": " + a.Cause
	}
	a.Notes = append([]string{byDefault + "."}, a.Notes...)
	a.Status, a.Node, a.Ties, a.RecordedMessage = Unknown, "", 0, recordedMessage(d.pod)
	a.Verdict, a.Cause = "is for the scheduler "+name, "Berth does not know its rules"
	if a.stalled = a.RecordedMessage != "" || !served; served {
		return
	}
	a.Cause = "nothing seems to serve that name, as no pod that asks for it has been placed or refused"
	a.Fixes = d.fixes(change{kind: "scheduler", summary: "use the default scheduler", cost: costPlain,
		template: func(p *corev1.PodTemplateSpec) { p.Spec.SchedulerName = corev1.DefaultSchedulerName },
		effects:  []string{fmt.Sprintf("If it needs what %s does, start that scheduler instead.", name)}})
}
