package why

import (
	"cmp"
	"context"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth/berth/internal/advice/diagnose"
	"github.com/berth/berth/internal/advice/fix"
	"github.com/berth/berth/internal/advice/trouble"
	"github.com/berth/berth/internal/base/fact"
	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/base/progress"
	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/internal/cluster/store"
	"github.com/berth/berth/internal/cluster/workload"
	"github.com/berth/berth/internal/simulation"
)

func isPending(pod *corev1.Pod) bool {
	return pod.DeletionTimestamp == nil && (kube.Unplaced(pod) || pod.Status.Phase == corev1.PodPending)
}

func byName(pods []*corev1.Pod) []*corev1.Pod {
	return slices.SortedFunc(slices.Values(pods), func(a, b *corev1.Pod) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
}

// addNamedPods answers for each pod, whether or not it is in trouble.
func (q *question) addNamedPods(ctx context.Context, pods []*corev1.Pod) {
	byWorkload, from := map[kube.Key][]*corev1.Pod{}, len(q.result.Pods)
	for _, pod := range pods {
		key := workload.KeyOf(q.view, pod)
		byWorkload[key] = append(byWorkload[key], pod)
	}
	for _, key := range slices.SortedFunc(maps.Keys(byWorkload), kube.Key.Compare) {
		if progress.Report(ctx, "pods explained", len(q.result.Pods)-from, len(pods)) == nil {
			q.addPods(ctx, examine(q.view, key), byWorkload[key], true)
		}
	}
	slices.SortStableFunc(q.result.Pods[from:], func(a, b *Answer) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
}

// addAiling answers for those of a workload's pods that are Pending, or that keep it from having all its replicas.
func (q *question) addAiling(ctx context.Context, w *examined, pods []*corev1.Pod) {
	q.addPods(ctx, w, slices.DeleteFunc(pods, func(pod *corev1.Pod) bool {
		return !isPending(pod) && (!matters(q.view, w, pod) || trouble.OfPod(q.evidence, pod, diagnose.OwnerOf(q.view, pod)) == nil)
	}), false)
}

// matters is false for a pod whose trouble is over as far as its workload goes.
func matters(r store.Reader, w *examined, pod *corev1.Pod) bool {
	node := store.Get[*corev1.Node](r, "", cmp.Or(pod.Spec.NodeName, diagnose.DaemonNode(pod)))
	return !kube.Finished(pod) && (simulation.Alive(node) || !workload.ServesItsNode(r, pod)) && (pod.DeletionTimestamp == nil || w.Missing > 0)
}

// addPods explains each of a workload's pods alone, against the cluster as it stands. Replicas that are alike share one diagnosis.
func (q *question) addPods(ctx context.Context, w *examined, pods []*corev1.Pod, named bool) {
	shared := map[fact.Code][]fix.Fix{}
	for _, alike := range cluster.Alike(pods) {
		var first *Answer
		if pod := alike[0]; pod.Spec.NodeName != "" || kube.Finished(pod) {
			first = q.placed(ctx, w, pod, named, shared)
		} else {
			first = q.pending(ctx, diagnose.Subject{Pod: pod, Replicas: alike, Brief: q.Brief, Memo: &q.memo})
		}
		for _, pod := range alike {
			a := new(*first)
			a.Name, a.like, q.result.Pods = pod.Name, first, append(q.result.Pods, a)
			if f := a.finding; f.Code != "" && matters(q.view, w, pod) {
				if pod.Spec.NodeName == "" {
					f.since = pod.CreationTimestamp.Time
				}
				q.note(w, f, 1, a.Fixes)
			}
		}
	}
}
