package steps

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/pflag"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth/berth/internal/base/fact"
	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/base/words"
	"github.com/berth/berth/internal/cluster/workload"
	"github.com/berth/berth/internal/simulation"
	"github.com/berth/berth/internal/simulation/controllers"
)

const restartedAtAnnotation = "kubectl.kubernetes.io/restartedAt"

type rollout struct {
	Selection
	restart bool
	timeout time.Duration
}

func defineRollout(flags *pflag.FlagSet) builder {
	ro := &rollout{}
	ro.addFlags(flags, false)
	flags.DurationVar(&ro.timeout, "timeout", 0, "how long status waits; 0 means for ever")
	return func(args []string, scope Scope) (Action, error) {
		if len(args) == 0 || args[0] != "restart" && args[0] != "status" {
			return nil, errors.New("write: rollout restart TYPE/NAME, or rollout status TYPE/NAME")
		}
		// As with kubectl, a type alone means all of that type.
		ro.restart, ro.all = args[0] == "restart", ro.Selector == "" && len(args) == 2 && kube.KindNamed(args[1]) != ""
		ro.timeout = max(0, ro.timeout)
		return ro, ro.parse(args[1:], scope.Namespace)
	}
}

func (ro *rollout) play(p *Player) error {
	objects, err := ro.objects(p)
	for _, old := range objects {
		key := kube.KeyOf(old)
		if !slices.Contains([]kube.Kind{kube.Deployment, kube.StatefulSet, kube.DaemonSet}, key.Kind) {
			return fmt.Errorf("%s has no rollouts: only Deployments, StatefulSets and DaemonSets do", key.TypeAndName())
		}
		if !ro.restart {
			if err := ro.await(p, key); err != nil {
				return err
			}
			continue
		}
		if deployment, is := old.(*appsv1.Deployment); is && deployment.Spec.Paused {
			return fmt.Errorf("deployments.apps %q can't restart paused deployment (run rollout resume first)", key.Name)
		}
		obj := old.DeepCopyObject().(kube.Object)
		w, _ := workload.Of(obj)
		metav1.SetMetaDataAnnotation(&w.Template.ObjectMeta, restartedAtAnnotation, p.Now().Format(time.RFC3339Nano))
		p.Update(obj)
	}
	return err
}

func (ro *rollout) await(p *Player, key kube.Key) error {
	var complete *bool
	done := func() bool {
		if p.rewritten[key] {
			return controllers.RolledOut(p.Get(key))
		}
		if complete == nil { // it is at rest, with whatever status the dump has
			wanted, _ := simulation.Wanted(p.Cluster, key)
			ready := slices.DeleteFunc(workload.Pods(p, key), func(pod *corev1.Pod) bool { return !kube.Ready(pod) || !p.NodeAlive(pod.Spec.NodeName) })
			complete = new(len(ready) >= wanted)
		}
		return *complete
	}
	if p.waitFor(done, ro.timeout) {
		return nil
	}
	block := Block{Subject: key, Message: "`rollout status` never sees it finish."}
	if ro.timeout != forever {
		block.Data, block.Message = fact.Data{"timeoutSeconds": ro.timeout.Seconds()}, "`rollout status` gives up after "+words.Span(ro.timeout.Seconds())+"."
	}
	p.listener.Blocked(block)
	return errBlocked
}
