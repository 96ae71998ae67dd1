package why

import (
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/berth/berth/internal/advice/diagnose"
	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/base/words"
	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/internal/cluster/workload"
)

// Fit is where one pod may go, node by node. It has no fixes, and so is quick.
type Fit struct {
	// Subject names the pod that was judged. The answer's verdict follows it.
	Subject string
	Answer  *Answer
	// Blocked has, for each node that refuses it, all that is in the way.
	Blocked map[string]string
	// Command gives the whole answer, given the flags that chose the cluster.
	Command string
}

// FitOf judges a workload, given as "namespace/kind/name", by the pod of that name or else by its specimen. One that has
// a node is judged as if it were placed again.
func FitOf(view *cluster.View, path, podName string) (*Fit, error) {
	census := view.Census()
	at, found := slices.BinarySearchFunc(census, path, func(w cluster.Counted, path string) int { return strings.Compare(w.Path(), path) })
	if !found {
		return nil, fmt.Errorf("there is no workload %s", path)
	}
	w, pod := census[at], census[at].Specimen
	fit := &Fit{Blocked: map[string]string{}, Command: detailCommand(&examined{Key: w.Key, pods: w.Pods})}
	if podName != "" {
		if at = slices.IndexFunc(w.Pods, func(pod *corev1.Pod) bool { return pod.Name == podName }); at < 0 {
			return nil, fmt.Errorf("%s has no pod %s", path, podName)
		}
		pod = w.Pods[at]
	}
	if pod == nil {
		return nil, fmt.Errorf("the API server would refuse the pods of %s: %s says why", path, fit.Command)
	}
	e := view.Engine()
	defer e.Rollback(e.Checkpoint())
	var d *diagnose.Diagnosis
	set, isDaemonSet := view.Get(w.Key).(*appsv1.DaemonSet)
	covers := isDaemonSet && podName == ""
	if !covers && len(w.Pods) > 0 { // asked about the workload, the command may judge another of its pods
		fit.Command = detailCommand(&examined{Key: kube.KeyOf(pod)})
	}
	switch {
	case covers:
		daemons, _ := workload.Of(set)
		d, fit.Subject = diagnose.Coverage(view, set, diagnose.OwnerOfWorkload(view, daemons)), w.Describe()
	case len(w.Pods) == 0:
		d, fit.Subject = diagnoseTemplate(view, w), "A pod of "+w.String()
	case pod.Spec.NodeName != "":
		e.Vacate(pod)
		d, fit.Subject = diagnose.Pod(view, diagnose.Subject{Pod: cluster.AsIfNew(pod), Owner: diagnose.OwnerOf(view, pod)}), "If it were placed again, "+kube.KeyOf(pod).String()
	default:
		d, fit.Subject = diagnose.Pod(view, diagnose.Subject{Pod: pod}), kube.KeyOf(pod).String()
	}
	fit.Answer = newAnswer(view, d.Pod, d.Owner)
	if covers {
		fit.Answer.Groups, _ = diagnose.Evidence(d)
		fit.Answer.Verdict = fmt.Sprintf("is for %d of %s", len(d.Feasible), words.Count(len(d.Verdict.Nodes), "node"))
	} else {
		judge(d, fit.Answer)
		qualify(d, fit.Answer)
	}
	for n := range diagnose.Listed(d) {
		details := make([]string, len(n.Blockers))
		for i, b := range n.Blockers {
			details[i] = b.String()
		}
		if !n.Feasible() {
			fit.Blocked[n.Node.Name] = strings.Join(words.Unique(details), "\n")
		}
	}
	return fit, nil
}

// diagnoseTemplate gives the engine what the first pod of a workload would come with, such as its claims.
func diagnoseTemplate(view *cluster.View, w cluster.Counted) *diagnose.Diagnosis {
	template, _ := workload.OfAny(view.Get(w.Key))
	_, made := template.Sample()
	for _, obj := range made {
		if view.Get(kube.KeyOf(obj)) == nil && view.Admission.Admit(obj) == nil {
			view.Foresee(obj)
		}
	}
	for _, claim := range workload.EphemeralClaims(w.Specimen) {
		if view.Admission.Admit(claim) == nil {
			view.Foresee(claim)
		}
	}
	return diagnose.Pod(view, diagnose.Subject{Pod: w.Specimen, Owner: diagnose.OwnerOfWorkload(view, template)})
}
