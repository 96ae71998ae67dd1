package plan

import (
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/cluster/inventory"
	"github.com/berth/berth/internal/cluster/store"
	"github.com/berth/berth/internal/question/why"
	"github.com/berth/berth/internal/simulation"
	"github.com/berth/berth/internal/simulation/controllers"
)

// A diagnosis looks at every node, and a fix at each of them many times. These bound the nodes that one plan looks at.
const (
	diagnosisEffort = 25_000
	fixEffort       = 10_000
)

// diagnose says why each pod is left Pending: first those that the steps are to blame for.
func (r *run) diagnose(left []waiting) []Pending {
	left = slices.Concat(
		slices.DeleteFunc(slices.Clone(left), func(w waiting) bool { return w.anyway }),
		slices.DeleteFunc(slices.Clone(left), func(w waiting) bool { return !w.anyway }))
	pending, reasons := make([]Pending, len(left)), map[string]string{}
	fixes := min(max(5, fixEffort/max(1, r.Count(store.Node))), 50)
	for i, w := range left {
		p, kind := &pending[i], likeness(w.pod)
		if reasons[kind] == "" {
			reasons[kind] = r.reasonFor(w.pod)
			r.checkJudged(w.pod)
			if !w.anyway && len(reasons) <= fixes {
				p.Fixes = r.fixesFor(w.pod)
			}
		}
		p.Pod, p.Workload, p.Reason, p.Anyway = store.KeyOf(w.pod).String(), nameOf(w.workload), reasons[kind], w.anyway
	}
	return pending
}

// fixesFor puts last the fixes that would merely take back what the steps did to a node.
func (r *run) fixesFor(pod *corev1.Pod) []why.Fix {
	var others, undoing []why.Fix
	for _, fix := range r.explainer().Pod(pod).Fixes {
		if slices.ContainsFunc(strings.Fields(strings.Join(fix.Commands, " ")), func(word string) bool {
			return r.changedNodes[word] != nil
		}) {
			undoing = append(undoing, fix)
		} else {
			others = append(others, fix)
		}
	}
	return append(others, undoing...)
}

// explainer knows the cluster as it is now, with the owners and the pods that the run has made.
func (r *run) explainer() *why.Explainer {
	if r.explains == nil || r.explainsRevision != r.Revision() {
		now := dumpOf(r.Cluster)
		now.Unseen, now.Others = r.inventory.Unseen, r.inventory.Others
		r.explains = why.New(r.Engine(), now, why.Options{Admission: r.options.Admission, KubectlFlags: r.options.KubectlFlags})
		r.explainsRevision = r.Revision()
	}
	return r.explains
}

// dumpOf leaves out the events that the cluster was given, which are out of date.
func dumpOf(c *simulation.Cluster) *inventory.Inventory {
	dump := &inventory.Inventory{Now: c.Now()}
	for _, kind := range inventory.Kinds {
		for obj := range c.List(store.KindFor(kind), "") {
			if kind.Kind != "Event" {
				dump.Add(obj, inventory.Origin{})
			}
		}
	}
	return dump
}

// likeness is the same for pods that are Pending for the same reason.
func likeness(pod *corev1.Pod) string {
	parts := []string{pod.Namespace, controllers.TargetNode(pod), pod.Status.NominatedNodeName}
	for i := range pod.Spec.Volumes {
		claim, _ := kube.ClaimName(pod, &pod.Spec.Volumes[i])
		parts = append(parts, claim)
	}
	if owner, _ := controllers.ControllerOf(pod); owner.Kind == store.ReplicaSet || owner.Kind == store.Job {
		parts = append(parts, string(owner.Kind), owner.Name, strconv.FormatBool(kube.Gated(pod)))
	} else {
		spec, _ := pod.Spec.Marshal() // API types always encode
		parts = append(parts, owner.Name, labels.Set(pod.Labels).String(), string(spec))
	}
	return strings.Join(parts, "\x00")
}

// reasonFor says in a sentence why a pod fits no node.
func (r *run) reasonFor(pod *corev1.Pod) string {
	if kube.Gated(pod) {
		return "It waits for its scheduling gates: " + strings.Join(kube.Gates(pod), ", ") + "."
	}
	if r.terse {
		return ""
	}
	if r.diagnoses++; r.diagnoses <= max(5, diagnosisEffort/max(1, r.Count(store.Node))) {
		if cause := r.explainer().Cause(pod); cause != "" {
			return "It fits no node: " + cause + "."
		}
	}
	return r.Engine().Message(pod)
}
