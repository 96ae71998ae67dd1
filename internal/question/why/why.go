// Package why answers "what is wrong, and why is this pod here or nowhere?" for pods, workloads, nodes, budgets and manifests.
//
// What could not be judged is named in the answer, and every question leaves the cluster as it found it.
package why

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/berth/berth/internal/advice/diagnose"
	"github.com/berth/berth/internal/advice/fix"
	"github.com/berth/berth/internal/advice/harm"
	"github.com/berth/berth/internal/advice/trouble"
	"github.com/berth/berth/internal/base/fact"
	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/base/progress"
	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/internal/cluster/store"
	"github.com/berth/berth/internal/cluster/workload"
	"github.com/berth/berth/internal/simulation"
)

// Options shape the answers. The zero value is ready to use.
type Options struct {
	fix.Options
	// Node narrows the listed nodes and the fixes to one node.
	Node string
	// Brief leaves the nodes out of a Pending pod's answer, and leaves the groups of one that fits to [Answer.Refusers].
	Brief bool
}

// question collects the answers to one question.
type question struct {
	Options
	view     *cluster.View
	advisor  *fix.Advisor
	evidence trouble.Evidence
	result   *Result

	troubles    map[troubleID]*Trouble
	preemptions func() *trouble.Preemptions
	// searches counts those for fixes, in all and for each workload.
	searches   int
	searchesOf map[kube.Key]int
	skipped    sets.Set[kube.Key]
	memo       diagnose.Memo
}

func ask(ctx context.Context, view *cluster.View, options Options) *question {
	advisor := fix.NewAdvisor(view, options.Options)
	return &question{
		Options: options, view: view, advisor: advisor, evidence: trouble.Evidence{View: view, Judge: func() *harm.Judge { return advisor.Judge(ctx) }},
		result: &Result{Troubles: []*Trouble{}, Pods: []*Answer{}}, troubles: map[troubleID]*Trouble{}, searchesOf: map[kube.Key]int{}, skipped: sets.New[kube.Key](),
		preemptions: sync.OnceValue(func() *trouble.Preemptions { return trouble.PreemptionsIn(view) }),
	}
}

// One question looks for fixes at most searchesOfOne times for a workload, and in all so often that the searches times
// the nodes stay below searchEffort, or minSearches times.
const (
	searchesOfOne = 10
	searchEffort  = 300_000
	minSearches   = 60
)

// briefAbove is the number of troubled workloads times nodes above which each gets only its best fix.
const briefAbove = 20_000

// maySearch counts a search for fixes, and tells what to do instead once there have been too many.
func (q *question) maySearch(key kube.Key, notes *[]string) bool {
	if q.searchesOf[key] >= searchesOfOne {
		*notes = append(*notes, "Fixes were sought for others of its workload's pods. Ask about this pod by name.")
		q.skipped.Insert(key)
		return false
	}
	if q.searches >= max(minSearches, searchEffort/max(q.view.Count(kube.Node), 1)) {
		q.skipSearch(key, notes)
		return false
	}
	q.searches++
	q.searchesOf[key]++
	return true
}

func (q *question) skipSearch(key kube.Key, notes *[]string) {
	*notes = append(*notes, "There are too many troubles to look for a fix for each. Ask about this one by name.")
	q.skipped.Insert(key)
}

func (q *question) answered(ctx context.Context) (*Result, error) {
	q.result.Warnings, q.result.Caveats = q.view.Admission.Warnings(), append([]fact.Caveat{}, q.view.Caveats...)
	rank(q.result.Troubles)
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

// Everything explains all that is wrong in a namespace, or in all if it is empty: the pods that have not started, the
// workloads that lack pods, and the drains that budgets hold up.
func Everything(ctx context.Context, view *cluster.View, namespace string, selector labels.Selector, options Options) (*Result, error) {
	q := ask(ctx, view, options)
	asked := func(in string, set labels.Set) bool {
		return (namespace == "" || in == namespace) && selector.Matches(set)
	}
	suspects := suspects(view, asked)
	q.advisor.Brief = len(suspects)*view.Count(kube.Node) > briefAbove
	for i, w := range suspects {
		if err := progress.Report(ctx, "workloads explained", i, len(suspects)); err != nil {
			return nil, err
		}
		q.addAiling(ctx, w, slices.DeleteFunc(slices.Clone(w.pods), func(pod *corev1.Pod) bool { return !asked(pod.Namespace, pod.Labels) }))
		if a := (&WorkloadAnswer{Namespace: w.Namespace, Workload: w.TypeAndName()}); q.explainMissing(ctx, w, a) {
			a.Wanted, a.Placed, a.Verdict = w.Wanted, workload.CountPlaced(view, w.Key), readiness(w)
			q.result.Workloads = append(q.result.Workloads, a)
		}
	}
	for _, set := range store.List[*appsv1.DaemonSet](view, namespace) {
		if set.Status.DesiredNumberScheduled == 0 && asked(set.Namespace, set.Spec.Template.Labels) {
			q.addIdleDaemonSet(ctx, set)
		}
	}
	for _, node := range store.List[*corev1.Node](view, "") {
		if trouble.SeemsDrained(q.evidence, node) {
			q.addHeldNode(ctx, node, func(h *trouble.Hold) bool { return asked(h.Pod.Namespace, h.Pod.Labels) })
		}
	}
	slices.SortStableFunc(q.result.Pods, func(a, b *Answer) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
	return q.answered(ctx)
}

// suspects returns the workloads that may lack a pod, the worst first.
func suspects(view *cluster.View, asked func(namespace string, set labels.Set) bool) (found []*examined) {
	keys, active := sets.New[kube.Key](), map[kube.Key]int32{}
	dead := sets.New[string]()
	for node := range simulation.DeadNodes(view) {
		dead.Insert(node.GetName())
	}
	for pod := range store.Each[*corev1.Pod](view) {
		if controller, _ := kube.ControllerOf(pod); kube.Active(pod) {
			active[controller]++
		}
		if !kube.Finished(pod) && (!kube.Ready(pod) || dead.Has(pod.Spec.NodeName)) && asked(pod.Namespace, pod.Labels) {
			keys.Insert(workload.KeyOf(view, pod))
		}
	}
	for w := range workload.All(view) {
		present := active[w.Key]
		if deployment, is := w.Object.(*appsv1.Deployment); is {
			present = deployment.Status.Replicas
		}
		if (present < w.Replicas && w.Kind != kube.CronJob || trouble.MakerRefused(view, w.Object) != nil) && asked(w.Namespace, w.Template.Labels) {
			keys.Insert(workload.KeyOf(view, w.Object))
		}
	}
	for key := range keys {
		found = append(found, examine(view, key))
	}
	slices.SortFunc(found, func(a, b *examined) int {
		return cmp.Or(cmp.Compare(slices.Index(severities, a.severity), slices.Index(severities, b.severity)), cmp.Compare(b.priority, a.priority), a.Compare(b.Key))
	})
	return found
}

// CountLacking counts the workloads in all namespaces that lack pods.
func CountLacking(view *cluster.View) int {
	return len(slices.DeleteFunc(suspects(view, func(string, labels.Set) bool { return true }), func(w *examined) bool { return w.Unplaced+w.Unready == 0 && len(w.pods) == 0 || w.Lack() == 0 }))
}

// Objects explains pods, workloads, nodes and budgets. A key without a namespace means any, and one without a name means all of
// its kind that the selector matches.
func Objects(ctx context.Context, view *cluster.View, keys []kube.Key, selector labels.Selector, options Options) (*Result, error) {
	q := ask(ctx, view, options)
	for _, key := range keys {
		if !hasPlacement(key.Kind) && !key.Kind.Custom() {
			return nil, fmt.Errorf("a %s has no placement to explain: name a pod, a workload, a node or a PodDisruptionBudget", key.Kind.Name())
		}
		if key.Kind.Custom() && q.addOwned(ctx, key) {
			continue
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
				q.addNode(ctx, o, key.Name != "")
			case *policyv1.PodDisruptionBudget:
				q.addBudget(ctx, o)
			default:
				q.addWorkload(ctx, kube.KeyOf(obj))
			}
		}
		q.addNamedPods(ctx, byName(pods))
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

// addOwned answers for the workloads that a custom resource is or owns, and reports whether it has any.
func (q *question) addOwned(ctx context.Context, owner kube.Key) bool {
	keys := sets.New[kube.Key]()
	for _, pod := range workload.PodsBelow(q.view, owner) {
		keys.Insert(workload.KeyOf(q.view, pod))
	}
	for _, key := range slices.SortedFunc(maps.Keys(keys), kube.Key.Compare) {
		q.addWorkload(ctx, key)
	}
	return len(keys) > 0
}

func hasPlacement(kind kube.Kind) bool {
	return kind == kube.Pod || kind == kube.Node || kind == kube.PodDisruptionBudget || slices.Contains(workload.Kinds, kind)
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
