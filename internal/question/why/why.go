// Package why answers "why is this pod here, or nowhere?" for pods, workloads, nodes and manifests.
//
// What could not be judged is named in the answer, and every question leaves the cluster as it found it.
package why

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/berth/berth/internal/advice/diagnose"
	"github.com/berth/berth/internal/advice/fix"
	"github.com/berth/berth/internal/base/fact"
	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/base/progress"
	"github.com/berth/berth/internal/base/words"
	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/internal/cluster/nearmiss"
	"github.com/berth/berth/internal/cluster/store"
	"github.com/berth/berth/internal/cluster/workload"
)

// Options shape the answers. The zero value is ready to use.
type Options struct {
	fix.Options
	// Node narrows the listed nodes and the fixes to one node.
	Node string
}

// question collects the answers to one question.
type question struct {
	Options
	view   *cluster.View
	result *Result
}

func ask(view *cluster.View, options Options) *question {
	return &question{options, view, &Result{Pods: []*Answer{}}}
}

func (q *question) answered(ctx context.Context) (*Result, error) {
	q.result.Warnings, q.result.Caveats = q.view.Admission.Warnings(), []fact.Caveat{}
	told := sets.New[fact.Caveat]()
	for _, a := range q.result.Pods {
		for _, caveat := range a.caveats {
			if !told.Has(caveat) {
				told.Insert(caveat)
				q.result.Caveats = append(q.result.Caveats, caveat)
			}
		}
	}
	return q.result, ctx.Err()
}

// Pending explains the pods of a namespace, or of all if it is empty, that have not started, and the workloads whose
// pods the API server refuses.
func Pending(ctx context.Context, view *cluster.View, namespace string, selector labels.Selector, options Options) (*Result, error) {
	asked := func(in string, set labels.Set) bool {
		return (namespace == "" || in == namespace) && selector.Matches(set)
	}
	q := ask(view, options)
	q.addPods(ctx, store.Where(view, func(pod *corev1.Pod) bool { return isPending(pod) && asked(pod.Namespace, pod.Labels) }))
	for w := range workload.All(view) {
		if _, owned := workload.Controller(view, w.Object); owned && w.Kind != kube.Job || !asked(w.Namespace, w.Template.Labels) || creationFailure(view, w) == "" {
			continue
		}
		if count := podCount(view, w.Key); count < int(w.Replicas) {
			a := &WorkloadAnswer{Namespace: w.Namespace, Workload: w.TypeAndName(), Wanted: int(w.Replicas), Placed: workload.CountPlaced(view, w.Key)}
			a.Verdict = fmt.Sprintf("has %d of %s", count, words.Count(a.Wanted, "pod"))
			if neverCreated(view, w, a); a.stalled {
				q.result.Workloads = append(q.result.Workloads, a)
			}
		}
	}
	return q.answered(ctx)
}

// CountPending counts the pods in all namespaces that have not started.
func CountPending(r store.Reader) int { return len(store.Where(r, isPending)) }

// Objects explains pods, workloads and nodes. A key without a namespace means any, and one without a name means all of
// its kind that the selector matches.
func Objects(ctx context.Context, view *cluster.View, keys []kube.Key, selector labels.Selector, options Options) (*Result, error) {
	q := ask(view, options)
	for _, key := range keys {
		if !hasPlacement(key.Kind) {
			return nil, fmt.Errorf("a %s has no placement to explain: name a pod, a workload or a node", key.Kind.Name())
		}
		var pods []*corev1.Pod
		found := false
		for obj := range view.All(key.Kind) {
			if key.Name != "" && obj.GetName() != key.Name || key.Namespace != "" && obj.GetNamespace() != key.Namespace || !selector.Matches(labels.Set(obj.GetLabels())) {
				continue
			}
			found = true
			switch o := obj.(type) {
			case *corev1.Pod:
				pods = append(pods, o)
			case *corev1.Node:
				q.result.Nodes = append(q.result.Nodes, explainNode(view, o))
			default:
				q.addWorkload(ctx, kube.KeyOf(obj))
			}
		}
		q.addPods(ctx, byName(pods))
		if found {
			continue
		}
		if key.Kind != kube.Pod && len(workload.Pods(view, key)) > 0 { // the dump has its pods, but not itself
			q.addWorkload(ctx, key)
		} else if a := gone(view, key); a != nil && key.Kind == kube.Pod {
			q.result.Pods = append(q.result.Pods, a)
		} else {
			return nil, notFound(view, key)
		}
	}
	return q.answered(ctx)
}

func hasPlacement(kind kube.Kind) bool {
	return kind == kube.Pod || kind == kube.Node || slices.Contains(workload.Kinds, kind)
}

// addPods explains each pod alone, against the cluster as it stands. Replicas that are alike share one diagnosis.
func (q *question) addPods(ctx context.Context, pods []*corev1.Pod) {
	answers := map[*corev1.Pod]*Answer{}
	for _, alike := range cluster.Alike(pods) {
		if progress.Report(ctx, "pods explained", len(answers), len(pods)) != nil {
			return
		}
		var first *Answer
		if pod := alike[0]; pod.Spec.NodeName != "" || kube.Finished(pod) {
			first = placed(q.view, pod, q.Options)
		} else {
			first = pending(q.view, diagnose.Subject{Pod: pod, Replicas: alike}, q.Options)
		}
		for _, pod := range alike {
			answers[pod] = new(*first)
			answers[pod].Name = pod.Name
		}
	}
	for _, pod := range pods {
		q.result.Pods = append(q.result.Pods, answers[pod])
	}
}

func newAnswer(r store.Reader, pod *corev1.Pod, owner *diagnose.Owner) *Answer {
	a := &Answer{
		Namespace: pod.Namespace, Name: pod.Name, Workload: owner.Workload.TypeAndName(), Source: owner.Source,
		NotJudged: []string{}, Groups: []diagnose.Group{}, Nodes: []NodeVerdict{}, Fixes: []fix.Fix{},
	}
	if owner.Kind != kube.Pod {
		a.Owner = owner.TypeAndName()
	} else if owner.Workload.Kind != kube.Pod { // a manifest of a pod that names its controller
		a.Owner = workload.Outermost(r, owner.Workload).TypeAndName()
	}
	return a
}

func notFound(view *cluster.View, ref kube.Key) error {
	message := fmt.Sprintf("%s %q not found", ref.Kind.Resource(), ref.Name)
	if ref.Name == "" {
		message = "no " + ref.Kind.Resource() + " found"
	}
	if ref.Namespace != "" {
		message += " in namespace " + ref.Namespace
	}
	if gap, missing := view.Unseen.In(ref.Kind, ref.Namespace); missing && gap.Forbidden {
		return fmt.Errorf("%s: that takes the right to list %s", message, ref.Kind.Resource())
	}
	var guesses []string
	for _, kind := range kube.Kinds {
		for obj := range view.All(kind) {
			other := kube.KeyOf(obj)
			near := other.Kind == ref.Kind && other.Namespace == ref.Namespace && nearmiss.Word(other.Name, ref.Name)
			if near || other.Name == ref.Name && hasPlacement(kind) {
				guess := other.TypeAndName()
				if other.Namespace != "" && other.Namespace != ref.Namespace {
					guess = "-n " + other.Namespace + " " + guess
				}
				guesses = append(guesses, "'"+guess+"'")
			}
		}
	}
	if len(guesses) > 0 {
		message += "; did you mean " + strings.Join(guesses[:min(len(guesses), words.Sample)], " or ") + "?"
	}
	return errors.New(message)
}
