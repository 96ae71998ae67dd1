package why

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/berth/berth/internal/advice/diagnose"
	"github.com/berth/berth/internal/advice/harm"
	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/base/progress"
	"github.com/berth/berth/internal/base/words"
	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/internal/cluster/admission"
	"github.com/berth/berth/internal/cluster/inventory"
	"github.com/berth/berth/internal/cluster/workload"
)

// Manifests judges each admitted pod and workload, as if the other manifests had been applied. One that exists is judged
// as its update: its present pods are no rivals.
func Manifests(ctx context.Context, view *cluster.View, manifests *inventory.Inventory, options Options) (*Result, error) {
	defer view.Engine().Rollback(view.Engine().Checkpoint())
	view.Apply(manifests)
	q := ask(ctx, view, options)
	var owners []*diagnose.Owner
	for obj := range manifests.All() {
		if kind := kube.KindOf(obj); kind == kube.Pod || slices.Contains(workload.Kinds, kind) {
			owners = append(owners, diagnose.OwnerIn(view, obj, manifests.Origin(obj).String()))
		} else if kind.Typed() {
			q.advisor.Manifests = append(q.advisor.Manifests, obj)
		}
	}
	if len(owners) == 0 {
		return nil, errors.New("the manifests hold no pod and no workload")
	}
	siblings := newSiblings(ctx, q.advisor, owners)
	for i, owner := range owners {
		if err := progress.Report(ctx, "workloads judged", i, len(owners)); err != nil {
			return nil, err
		}
		q.addSibling(ctx, siblings, owner)
	}
	result, err := q.answered(ctx)
	if siblings.judgedAlone != nil {
		result.Warnings = append(result.Warnings, "Some manifests are judged without the others' pods, as "+words.Clause(siblings.judgedAlone.Error())+". berth plan -f plays them together.")
	}
	if siblings.harmByChance != "" {
		result.Warnings = append(result.Warnings, "Their pods race for room. In some order: "+siblings.harmByChance+" berth plan -f plays them together.")
	}
	return result, err
}

// addSibling answers for a manifest in the cluster as it is, unless the others change the answer.
func (q *question) addSibling(ctx context.Context, siblings *siblings, owner *diagnose.Owner) {
	if refusal := cmp.Or(siblings.refused[owner], admission.CauseOf(q.view.Admission.CheckNamespace(owner.Object))); refusal != nil {
		q.result.Workloads = append(q.result.Workloads, &WorkloadAnswer{
			Namespace: owner.Namespace, Workload: owner.TypeAndName(), Source: owner.Source, stalled: true,
			Code: harm.PodsRefused, Verdict: "would not run", Cause: wouldRefuse(refusal),
		})
		return
	}
	asked, note := q, ""
	setting, alone := siblings.setting(ctx, owner)
	switch {
	case setting != nil:
		asked, note = ask(ctx, setting, q.Options), "That is once the other manifests are applied. Alone, it would fit."
		if asked.result, asked.advisor.Manifests = q.result, q.advisor.Manifests; alone.cause != "" {
			note = "That is once the other manifests are applied, which change the answer."
		} else if siblings.raced.Has(owner.Key) {
			note = "That is if the other manifests' pods are placed first, which is a race. Alone, it would fit."
		}
	case owner.Kind == kube.Job && q.view.Get(owner.Key) != nil:
		note = "That is for a new run. The Job exists, and apply neither starts it again nor changes its template: delete it first."
	case owner.Kind == kube.Pod && q.view.Get(owner.Key) != nil:
		note = "That is for a new pod. This one exists, and apply neither starts it again nor changes what it requests: delete it first."
	case alone.cause == "" && siblings.raced.Has(owner.Key):
		note = "But when all the manifests are applied at once, their pods race for room, and it may lose. berth plan -f plays that."
	case alone.cause == "" && siblings.short.Has(owner.Key):
		note = "But when all the manifests are applied at once, it is left with pods that do not run. berth plan -f plays that."
	}
	if notes := asked.addOwner(ctx, owner, siblings.nodes[owner.Key]); note != "" {
		*notes = append(*notes, note)
	}
}

func wouldRefuse(refusal error) string {
	return "the API server would refuse it: " + words.Clause(refusal.Error())
}

// addOwner returns the notes of its answer. together has its nodes once all manifests are applied, if they are known.
func (q *question) addOwner(ctx context.Context, owner *diagnose.Owner, together []string) (notes *[]string) {
	if owner.Kind != kube.Pod {
		return &q.addManifest(ctx, owner, together).Notes
	}
	room := q.addReplicas(ctx, owner)
	notes = &q.result.Pods[len(q.result.Pods)-1].Notes
	if len(together) == 1 && len(room.Nodes) == 1 && together[0] != room.Nodes[0] {
		*notes = append(*notes, "That is if it comes first. Beside the other manifests, it may go to "+together[0]+".")
	}
	return notes
}

func (q *question) addManifest(ctx context.Context, owner *diagnose.Owner, together []string) *WorkloadAnswer {
	a := &WorkloadAnswer{Namespace: owner.Namespace, Workload: owner.TypeAndName(), Source: owner.Source}
	q.result.Workloads = append(q.result.Workloads, a)
	set, isDaemonSet := owner.Object.(*appsv1.DaemonSet)
	if isDaemonSet {
		q.coverage(ctx, diagnose.Coverage(q.view, set, owner), a)
	}
	room := q.addReplicas(ctx, owner)
	a.Wanted, a.Placed = room.Wanted, len(room.Nodes)
	switch {
	case room.Refusal != nil:
		a.Code, a.Verdict, a.stalled = harm.PodsRefused, "would get no pod", true
		a.Cause = wouldRefuse(room.Refusal)
	case isDaemonSet && a.Placed < a.Wanted:
		a.Verdict += fmt.Sprintf(", and has room on %d of them", a.Placed)
	case !isDaemonSet:
		a.Verdict = fmt.Sprintf("has room for %d of its %s", a.Placed, words.Count(a.Wanted, "replica"))
		if a.Placed == a.Wanted {
			a.Verdict = "has room for its " + words.Count(a.Wanted, "replica")
		}
		if len(together) == a.Placed && len(room.Victims) == 0 {
			room.Nodes = together
		}
		if slices.Sort(room.Nodes); a.Placed > 0 {
			a.Verdict += ", on " + words.Some(slices.Compact(room.Nodes), words.Sample+1)
		}
	}
	if len(room.Victims) > 0 && a.Placed > 0 {
		a.Notes = append(a.Notes, "For that room it preempts "+words.Some(room.Victims, words.Sample)+".")
	}
	if room.OverQuota != nil {
		a.Code, a.Verdict, a.stalled = harm.PodsRefused, "does not fit its quota", true
		a.Cause = "the API server would not take all its pods: " + words.Clause(admission.CauseOf(room.OverQuota).Error())
	}
	return a
}

// addReplicas answers for an owner's first new pod, for the first that preempts, and for the first that does not fit.
func (q *question) addReplicas(ctx context.Context, owner *diagnose.Owner) (room cluster.Room) {
	add := func(pods ...*corev1.Pod) {
		a := q.pending(ctx, diagnose.Subject{Pod: pods[0], Replicas: pods, Owner: owner})
		if pods[0].Spec.NodeName != "" {
			a.SchedulerMessage = ""
			a.Notes = append(a.Notes, "It names its node, so no scheduler sees it and NoSchedule taints do not count. If it does not fit, the kubelet fails it.")
		}
		q.result.Pods = append(q.result.Pods, a)
	}
	q.view.TryReplicas(owner.Object, func(pod *corev1.Pod) { add(pod) }, func(found cluster.Room) {
		if room = found; len(room.Waiting) > 0 && room.Refusal == nil {
			add(room.Waiting...)
		}
	})
	return room
}
