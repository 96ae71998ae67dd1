package steps

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/spf13/pflag"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth/berth/internal/base/fact"
	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/base/words"
	"github.com/berth/berth/internal/cluster/workload"
	"github.com/berth/berth/internal/simulation"
	"github.com/berth/berth/internal/simulation/controllers"
)

// rollout is each "rollout" but status. change edits a copy of a workload.
type rollout struct {
	Selection
	change func(p *Player, w workload.Workload) error
}

type rolloutStatus struct {
	Selection
	timeout time.Duration
}

func defineRollout(flags *pflag.FlagSet) builder {
	var s Selection
	s.addFlags(flags, false)
	timeout := flags.Duration("timeout", 0, "how long status waits; 0 means for ever")
	revision := flags.Int64("to-revision", 0, "the `number` of the revision that undo goes back to; 0 means the one before")
	return func(args []string, scope Scope) (Action, error) {
		changes := map[string]func(*Player, workload.Workload) error{
			"restart": restart, "pause": setPaused(true), "resume": setPaused(false),
			"undo": func(p *Player, w workload.Workload) error { return undo(p, w, *revision) },
		}
		if len(args) == 0 || changes[args[0]] == nil && args[0] != "status" {
			return nil, errors.New("write: rollout restart, status, undo, pause or resume, and then TYPE/NAME")
		}
		// As with kubectl, a type alone means all of that type.
		s.all = s.Selector == "" && len(args) == 2 && kube.KindNamed(args[1]) != ""
		if err := s.parse(args[1:], scope); err != nil {
			return nil, err
		}
		for _, key := range s.Keys {
			if !slices.Contains([]kube.Kind{kube.Deployment, kube.StatefulSet, kube.DaemonSet}, key.Kind) {
				return nil, fmt.Errorf("%s has no rollouts: only Deployments, StatefulSets and DaemonSets do", key.TypeAndName())
			}
		}
		if args[0] == "status" {
			return &rolloutStatus{s, max(0, *timeout)}, nil
		}
		return &rollout{s, changes[args[0]]}, nil
	}
}

func (ro *rollout) play(p *Player) error {
	objects, err := ro.objects(p)
	for _, old := range objects {
		w, _ := workload.Of(old.DeepCopyObject().(kube.Object))
		if err := ro.change(p, w); err != nil {
			return err
		}
		p.Update(w.Object)
	}
	return err
}

func paused(w workload.Workload) bool { return w.Kind == kube.Deployment && controllers.Held(w.Object) }

func restart(p *Player, w workload.Workload) error {
	if paused(w) {
		return fmt.Errorf("deployments.apps %q can't restart paused deployment (run rollout resume first)", w.Name)
	}
	metav1.SetMetaDataAnnotation(&w.Template.ObjectMeta, workload.RestartedAtAnnotation, p.Now().Format(time.RFC3339Nano))
	return nil
}

func setPaused(pause bool) func(*Player, workload.Workload) error {
	return func(_ *Player, w workload.Workload) error {
		doing, state := "resuming", "not paused"
		if pause {
			doing, state = "pausing", "already paused"
		}
		deployment, is := w.Object.(*appsv1.Deployment)
		if !is {
			return fmt.Errorf("%s.apps %q %s is not supported", w.Kind.Resource(), w.Name, doing)
		}
		if deployment.Spec.Paused == pause {
			return fmt.Errorf("deployments.apps %q is %s", w.Name, state)
		}
		deployment.Spec.Paused = pause
		return nil
	}
}

func undo(p *Player, w workload.Workload, revision int64) error {
	past, present := controllers.PastTemplates(p, w.Object)
	keptIn := kube.ControllerRevision
	if w.Kind == kube.Deployment {
		keptIn = kube.ReplicaSet
	}
	if revision == 0 && len(past) > 0 {
		revision = slices.Max(slices.Collect(maps.Keys(past)))
	}
	switch _, unseen := p.Unseen.In(keptIn, w.Namespace); {
	case past[revision] != nil && paused(w):
		return errors.New("you cannot rollback a paused deployment; resume it first with 'kubectl rollout resume' and try again")
	case past[revision] != nil:
	case revision != 0 && revision == present:
		return nil
	case unseen:
		return fmt.Errorf("the revisions of %s are not known, as no %s were read", w.TypeAndName(), keptIn.Resource())
	case revision == 0:
		return fmt.Errorf("no rollout history found for %s %q", w.Type(), w.Name)
	default:
		return fmt.Errorf("unable to find specified revision %d in history", revision)
	}
	p.doubtOperator(w.Object)
	if p.SnapshotVersion > 0 && equality.Semantic.DeepEqual(w.Template, past[revision]) {
		p.doubt(w.Object, fact.Doubt{
			Code: fact.HiddenFields, Better: true, Hinge: "fields that the snapshot hides",
			Message: "The revisions of " + w.Path() + " differ only in fields that the snapshot hides, so the undo is played as a restart.",
		})
		return restart(p, w)
	}
	*w.Template = *past[revision]
	return nil
}

func (rs *rolloutStatus) play(p *Player) error {
	objects, err := rs.objects(p)
	for _, obj := range objects {
		if err := rs.await(p, obj); err != nil {
			return err
		}
	}
	return err
}

func (rs *rolloutStatus) await(p *Player, obj kube.Object) error {
	key := kube.KeyOf(obj)
	if key.Kind != kube.Deployment && controllers.Held(obj) {
		return p.block(Block{Fails: true, Subject: key, Message: "`rollout status` fails: it is only available for the strategy RollingUpdate, and this one is OnDelete."})
	}
	p.Awaited = append(p.Awaited, key)
	// A workload that was written by hand has no status until its controller writes one.
	wanted, _ := simulation.Wanted(p.Cluster, key)
	ready := slices.DeleteFunc(workload.Pods(p, key), func(pod *corev1.Pod) bool { return !kube.Ready(pod) || !p.NodeAlive(pod.Spec.NodeName) })
	refused := false
	returns := func() bool {
		refused = refused || controllers.FailsToCreate(p.Get(key))
		if !p.rewritten[key] && obj.GetGeneration() == 0 {
			return len(ready) >= wanted
		}
		return controllers.TimedOut(p.Get(key)) || controllers.RolledOut(p.Get(key))
	}
	switch returned := p.waitFor(returns, rs.timeout); {
	case returned && controllers.TimedOut(p.Get(key)):
		return p.block(Block{Fails: true, Subject: key, Message: "`rollout status` fails: the Deployment has exceeded its progress deadline."})
	case returned:
		if refused {
			p.doubt(obj, fact.Doubt{
				Code: fact.ControllerBackoff, Worse: true, Hinge: "how long the controller of " + key.String() + " backs off",
				Message: "The API server refuses pods of " + key.String() + " for a while. Its controller then waits up to 17 minutes " +
					"before it tries again, so `rollout status` may give up.",
			})
		}
		return nil
	case rs.timeout != forever:
		return p.block(Block{
			Fails: true, Subject: key, Data: fact.Data{"timeoutSeconds": rs.timeout.Seconds()},
			Message: "`rollout status` gives up after " + words.Span(rs.timeout.Seconds()) + ".",
		})
	}
	return p.block(Block{Subject: key, Message: "`rollout status` never sees it finish."})
}
