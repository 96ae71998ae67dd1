package fix

import (
	"context"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth/berth/internal/advice/diagnose"
	"github.com/berth/berth/internal/advice/harm"
	"github.com/berth/berth/internal/base/fact"
	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/base/words"
	"github.com/berth/berth/internal/cluster/store"
	"github.com/berth/berth/internal/cluster/workload"
	"github.com/berth/berth/internal/simulation"
	"github.com/berth/berth/internal/simulation/controllers"
	"github.com/berth/berth/internal/simulation/steps"
)

// Recovery is what to do after the steps, which was played too, and brings workloads back.
type Recovery struct {
	Code     fact.Code `json:"code"`
	Summary  string    `json:"summary"`
	Commands []string  `json:"commands"`
	// Workloads gain ready pods by it, the last of them after so many Seconds.
	Workloads []string `json:"workloads"`
	Seconds   float64  `json:"seconds"`
}

// maxOutOfService is how many nodes a recovery may name.
const maxOutOfService = 50

// Recover takes the dead nodes out of service that keep harmed workloads from coming back, if that brings any back.
func Recover(ctx context.Context, c *simulation.Cluster, o *harm.Outcome, opts Options) *Recovery {
	var nodes []string
	short := map[kube.Key]bool{}
	for _, w := range o.Workloads {
		if !w.BadNews || w.ReadyAfter >= w.Wanted {
			continue
		}
		short[w.Key] = true
		for _, pod := range workload.Pods(c, w.Key) {
			node := store.Get[*corev1.Node](c, "", pod.Spec.NodeName)
			if holdsOn := w.Key.Kind == kube.StatefulSet || kube.NamesClaim(&pod.Spec); holdsOn && !simulation.Alive(node) && !controllers.OutOfService(node) {
				nodes = append(nodes, node.Name)
			}
		}
	}
	if nodes = words.Unique(nodes); len(nodes) == 0 || len(nodes) > maxOutOfService {
		return nil
	}
	change := diagnose.OutOfService(nodes)
	command := change.Commands[0]
	step, err := steps.Parse(command, steps.Scope{})
	if err != nil {
		return nil
	}
	after, err := harm.AgainstPresent(ctx, c).Try(ctx, []steps.Step{step}, harm.Detail{SkipNextDeploy: true})
	if err != nil {
		return nil
	}
	recovery := &Recovery{
		Code: change.Code, Commands: []string{command.Line(opts.KubectlFlags)},
		Summary: words.Capital(change.Summary) + ". On a node that still runs, that can corrupt a disk",
	}
	for _, w := range after.Workloads {
		if short[w.Key] && w.ReadyAfter > w.ReadyBefore {
			recovery.Workloads, recovery.Seconds = append(recovery.Workloads, w.Workload), max(recovery.Seconds, w.Ready[len(w.Ready)-1][0])
		}
	}
	if len(recovery.Workloads) == 0 {
		return nil
	}
	return recovery
}
