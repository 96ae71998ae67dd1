package why

import (
	"cmp"
	"context"
	"errors"
	"slices"

	batchv1 "k8s.io/api/batch/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/berth/berth/internal/advice/diagnose"
	"github.com/berth/berth/internal/advice/fix"
	"github.com/berth/berth/internal/advice/harm"
	"github.com/berth/berth/internal/base/fact"
	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/base/words"
	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/internal/cluster/admission"
	"github.com/berth/berth/internal/cluster/store"
	"github.com/berth/berth/internal/cluster/workload"
	"github.com/berth/berth/internal/simulation"
	"github.com/berth/berth/internal/simulation/steps"
)

// maxSiblingPlays bounds how often the manifests are played.
const maxSiblingPlays = 20

// siblings are the pods and workloads that are applied together. One may take another's room or quota, give some up, or
// be what another's affinity waits for.
type siblings struct {
	advisor *fix.Advisor
	owners  []*diagnose.Owner
	// short has those that lack pods once all are applied, and raced those that do so in only some orders of their pods.
	short, raced sets.Set[kube.Key]
	// nodes has where each new one's pods then are.
	nodes map[kube.Key][]string
	// harmByChance is what some other order of their pods does, if the usual one is harmless.
	harmByChance string
	// refused has those that the API server would not take after the others.
	refused map[*diagnose.Owner]error
	plays   int
	// judgedAlone says why some were not held against the others.
	judgedAlone error
}

func newSiblings(ctx context.Context, advisor *fix.Advisor, owners []*diagnose.Owner) *siblings {
	s := &siblings{advisor: advisor, owners: owners, refused: map[*diagnose.Owner]error{}}
	var usual together
	for {
		usual = s.applyAll(ctx)
		// kubectl goes on past an object that is refused.
		refusal, is := errors.AsType[*admission.Forbidden](s.judgedAlone)
		at := slices.IndexFunc(owners, func(owner *diagnose.Owner) bool {
			return is && s.refused[owner] == nil && refusal.Status().Details.Name == owner.Name && refusal.Status().Details.Kind == owner.Kind.Resource()
		})
		if at < 0 {
			break
		}
		s.refused[owners[at]], s.judgedAlone = refusal.Cause, nil
	}
	s.short, s.nodes = usual.short, usual.nodes
	for _, arrival := range simulation.OtherArrivals {
		if len(owners) < 2 || s.judgedAlone != nil {
			break
		}
		stop := advisor.Judge(ctx).Cluster.SetArrival(arrival)
		other := s.applyAll(ctx)
		stop()
		s.short, s.raced = s.short.Union(other.short), s.raced.Union(usual.short.SymmetricDifference(other.short))
		if usual.harm == "" && other.short.Len() == 0 {
			s.harmByChance = cmp.Or(s.harmByChance, other.harm)
		}
	}
	return s
}

// together is what comes of applying all.
type together struct {
	short sets.Set[kube.Key]
	nodes map[kube.Key][]string
	harm  string
}

func (s *siblings) applyAll(ctx context.Context) together {
	t := together{short: sets.New[kube.Key](), nodes: map[kube.Key][]string{}}
	s.applyAllBut(ctx, nil, func(c *simulation.Cluster, o *harm.Outcome) {
		if o.Verdict == harm.Harmful {
			t.harm = o.Summary(words.Sample)
		}
		for _, owner := range s.owners {
			if standing := diagnose.StandingOf(c, owner.Key); standing.Unplaced+standing.Missing > 0 {
				t.short.Insert(owner.Key)
			} else if s.advisor.View.Get(owner.Key) == nil {
				for _, pod := range workload.Pods(c, owner.Key) {
					t.nodes[owner.Key] = append(t.nodes[owner.Key], pod.Spec.NodeName)
				}
			}
		}
	})
	return t
}

// staysAsItIs reports whether a manifest is for a pod that exists or a Job that is over, so that applying it makes no pod.
func staysAsItIs(r store.Reader, owner *diagnose.Owner) bool {
	job, isJob := r.Get(owner.Key).(*batchv1.Job)
	return isJob && workload.JobEnd(job) != nil || owner.Kind == kube.Pod && r.Get(owner.Key) != nil
}

// applyAllBut calls look on the cluster at rest, unless there is nothing to play or it cannot be played.
func (s *siblings) applyAllBut(ctx context.Context, left *diagnose.Owner, look func(*simulation.Cluster, *harm.Outcome)) {
	if len(s.owners) < 2 || s.judgedAlone != nil {
		return
	}
	if s.plays++; s.plays > maxSiblingPlays {
		s.judgedAlone = errors.New("too many lack room")
		return
	}
	manifests := slices.Clone(s.advisor.Manifests)
	for _, owner := range s.owners {
		if owner != left && s.refused[owner] == nil && !staysAsItIs(s.advisor.View, owner) {
			named := owner.Object.DeepCopyObject().(kube.Object)
			named.SetName(owner.Name)
			manifests = append(manifests, named)
		}
	}
	judge := s.advisor.Judge(ctx)
	judge.Cluster.Try(func() {
		o, err := judge.Play(ctx, []steps.Step{steps.Applied(manifests)}, harm.Detail{SkipNextDeploy: true})
		if s.judgedAlone = err; err == nil {
			look(judge.Cluster, o)
		}
	})
}

// setting returns the cluster with the others applied if the owner fares differently there, and else nil.
func (s *siblings) setting(ctx context.Context, owner *diagnose.Owner) (view *cluster.View, alone fate) {
	if len(s.owners) < 2 || staysAsItIs(s.advisor.View, owner) {
		return nil, alone
	}
	if alone = fateOf(s.advisor.View, owner); alone.cause != "" || s.short.Has(owner.Key) {
		s.applyAllBut(ctx, owner, func(c *simulation.Cluster, _ *harm.Outcome) {
			if fateOf(c.View, owner) != alone {
				view = c.Fork()
			}
		})
	}
	return view, alone
}

// fate is how many of an owner's replicas get a node, and why the next does not.
type fate struct {
	placed int
	cause  fact.Code
}

func fateOf(view *cluster.View, owner *diagnose.Owner) (f fate) {
	view.TryReplicas(owner.Object, nil, func(room cluster.Room) {
		switch f.placed = len(room.Nodes); {
		case room.Refusal != nil || room.OverQuota != nil:
			f.cause = harm.PodsRefused
		case len(room.Waiting) > 0:
			f.cause = diagnose.Pod(view, diagnose.Subject{Pod: room.Waiting[0], Replicas: room.Waiting, Owner: owner}).Cause().Code
		}
	})
	return f
}
