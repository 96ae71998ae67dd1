package why

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/berth/berth/internal/base/nearmiss"
	"github.com/berth/berth/internal/base/words"
	"github.com/berth/berth/internal/cluster/inventory"
	"github.com/berth/berth/internal/cluster/workload"
)

// Pending explains the pods of a namespace, or of all if it is empty, that have not started, and the workloads whose
// pods the API server refuses.
func (x *Explainer) Pending(namespace string, selector labels.Selector) *Result {
	asked := func(in string, set labels.Set) bool {
		return (namespace == "" || in == namespace) && selector.Matches(set)
	}
	pods := slices.DeleteFunc(slices.Clone(x.cluster.Pods), func(pod *corev1.Pod) bool { return !isPending(pod) || !asked(pod.Namespace, pod.Labels) })
	result := &Result{Pods: x.pods(byName(pods))}
	for w := range workload.All(x.cluster) {
		if _, owned := x.owners().Owner(w.Object); owned && w.Kind != "Job" || !asked(w.Namespace, w.Template.Labels) {
			continue
		}
		if count := x.podCount(w.Ref); count < int(w.Replicas) && x.creationFailure(w) != "" {
			a := &WorkloadAnswer{Namespace: w.Namespace, Workload: w.String(), Wanted: int(w.Replicas), Placed: x.placedCount(w.Ref)}
			a.Verdict = fmt.Sprintf("has %d of %s", count, words.Count(a.Wanted, "pod"))
			if x.neverCreated(w, a); a.stalled {
				result.Workloads = append(result.Workloads, a)
			}
		}
	}
	return result
}

// PendingCount counts the pods in all namespaces that have not started.
func (x *Explainer) PendingCount() (n int) {
	for _, pod := range x.cluster.Pods {
		if isPending(pod) {
			n++
		}
	}
	return n
}

// Objects explains pods, workloads and nodes. A reference without a namespace means any, and one without a name means
// all of its kind that the selector matches.
func (x *Explainer) Objects(refs []workload.Ref, selector labels.Selector) (*Result, error) {
	result := &Result{Pods: []*Answer{}}
	for _, ref := range refs {
		kind := inventory.KindNamed(ref.Kind)
		if _, isWorkload := workload.Of(kind.New()); !isWorkload && ref.Kind != "Pod" && ref.Kind != "Node" {
			return nil, fmt.Errorf("a %s has no placement to explain: name a pod, a workload or a node", ref.Kind)
		}
		var pods []*corev1.Pod
		found := false
		for obj := range x.cluster.Of(kind) {
			if ref.Name != "" && obj.GetName() != ref.Name || ref.Namespace != "" && obj.GetNamespace() != ref.Namespace || !selector.Matches(labels.Set(obj.GetLabels())) {
				continue
			}
			switch found = true; o := obj.(type) {
			case *corev1.Pod:
				pods = append(pods, o)
			case *corev1.Node:
				result.Nodes = append(result.Nodes, x.node(o))
			default:
				x.workload(workload.RefOf(obj), result)
			}
		}
		result.Pods = append(result.Pods, x.pods(byName(pods))...)
		if found {
			continue
		}
		if len(x.owners().Pods(ref)) > 0 { // the dump has its pods, but not itself
			x.workload(ref, result)
		} else if gone := x.gone(ref); gone != nil && ref.Kind == "Pod" {
			result.Pods = append(result.Pods, gone)
		} else {
			return nil, x.notFound(kind, ref)
		}
	}
	return result, nil
}

func (x *Explainer) notFound(kind *inventory.Kind, ref workload.Ref) error {
	message := fmt.Sprintf("%s %q not found", kind.Resource, ref.Name)
	if ref.Name == "" {
		message = "no " + kind.Resource + " found"
	}
	if ref.Namespace != "" {
		message += " in namespace " + ref.Namespace
	}
	if gap, missing := x.gap(kind.Kind, ref.Namespace); missing && gap.Forbidden {
		return fmt.Errorf("%s: that takes the right to list %s", message, kind.Resource)
	}
	var guesses []string
	for obj := range x.cluster.All() {
		other := workload.RefOf(obj)
		_, isWorkload := workload.Of(obj)
		near := other.Kind == ref.Kind && other.Namespace == ref.Namespace && nearmiss.Word(other.Name, ref.Name)
		if near || other.Name == ref.Name && (isWorkload || other.Kind == "Pod" || other.Kind == "Node") {
			guess := other.String()
			if other.Namespace != "" && other.Namespace != ref.Namespace {
				guess = "-n " + other.Namespace + " " + guess
			}
			guesses = append(guesses, "'"+guess+"'")
		}
	}
	if len(guesses) > 0 {
		message += "; did you mean " + strings.Join(guesses[:min(len(guesses), sampleSize)], " or ") + "?"
	}
	return errors.New(message)
}
