package plan

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/pflag"
	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth/berth/internal/cluster/inventory"
	"github.com/berth/berth/internal/cluster/store"
	"github.com/berth/berth/internal/cluster/workload"
	"github.com/berth/berth/internal/simulation/controllers"
)

const restartedAtAnnotation = "kubectl.kubernetes.io/restartedAt"

type rollout struct {
	selection
	restart bool
	timeout time.Duration
}

func defineRollout(flags *pflag.FlagSet) builder {
	ro := &rollout{}
	ro.addFlags(flags, false)
	flags.DurationVar(&ro.timeout, "timeout", 0, "how long status waits; 0 means for ever")
	return func(args []string, scope Scope) (action, error) {
		if len(args) == 0 || args[0] != "restart" && args[0] != "status" {
			return nil, errors.New("write: rollout restart TYPE/NAME, or rollout status TYPE/NAME")
		}
		// As with kubectl, a type alone means all of that type.
		ro.restart, ro.all = args[0] == "restart", ro.selector == "" && len(args) == 2 && inventory.KindNamed(args[1]) != nil
		ro.timeout = max(0, ro.timeout)
		return ro, ro.parse(args[1:], scope.Namespace)
	}
}

func (ro *rollout) play(r *run) error {
	objects, err := ro.objects(r)
	for _, old := range objects {
		key := store.KeyOf(old)
		if !slices.Contains([]store.Kind{store.Deployment, store.StatefulSet, store.DaemonSet}, key.Kind) {
			return fmt.Errorf("%s has no rollouts: only Deployments, StatefulSets and DaemonSets do", typeAndName(key))
		}
		if !ro.restart {
			if err := ro.await(r, key); err != nil {
				return err
			}
			continue
		}
		if deployment, is := old.(*appsv1.Deployment); is && deployment.Spec.Paused {
			return fmt.Errorf("deployments.apps %q can't restart paused deployment (run rollout resume first)", key.Name)
		}
		obj := old.DeepCopyObject().(store.Object)
		w, _ := workload.Of(obj)
		metav1.SetMetaDataAnnotation(&w.Template.ObjectMeta, restartedAtAnnotation, r.Now().Format(time.RFC3339Nano))
		r.Update(obj)
	}
	return err
}

func (ro *rollout) await(r *run, key store.Key) error {
	done := func() bool {
		if t := r.tracks[key]; t == nil { // at rest, with whatever status the dump has
			return r.start[key].ready >= r.start[key].wanted
		}
		return controllers.RolledOut(r.Get(key))
	}
	if r.waitFor(done, ro.timeout) {
		return nil
	}
	if ro.timeout == forever {
		r.find(BlockedStep, key, true, "`rollout status` never sees it finish.")
	} else {
		r.find(BlockedStep, key, true, "`rollout status` gives up after %s.", span(ro.timeout))
	}
	return errBlocked
}
