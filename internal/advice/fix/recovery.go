package fix

import (
	"context"
	"maps"
	"slices"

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
	held := map[kube.Key][]string{}
	for _, w := range o.Workloads {
		if w.BadNews && w.ReadyAfter < w.Wanted {
			held[w.Key] = nil
		}
	}
	for _, f := range o.Findings {
		if f.BadNews && f.Type == harm.NotReplaced { // it may have been down from the start
			held[f.Key] = nil
		}
	}
	for key := range held {
		for _, pod := range workload.Pods(c, key) {
			node := store.Get[*corev1.Node](c, "", pod.Spec.NodeName)
			if holdsOn := key.Kind == kube.StatefulSet || kube.NamesClaim(&pod.Spec); holdsOn && !simulation.Alive(node) && !controllers.OutOfService(node) {
				held[key] = append(held[key], node.Name)
			}
		}
	}
	nodes := words.Unique(slices.Concat(slices.Collect(maps.Values(held))...))
	if len(nodes) > maxOutOfService {
		return nil
	}
	recovery, useful := takeOutOfService(ctx, c, nodes, held, opts)
	if len(useful) < len(nodes) { // each node that it names is a risk to a disk
		if fewer, _ := takeOutOfService(ctx, c, useful, held, opts); fewer != nil && len(fewer.Workloads) == len(recovery.Workloads) {
			return fewer
		}
	}
	return recovery
}

// takeOutOfService also returns the nodes that held pods of the workloads which gain by it.
func takeOutOfService(ctx context.Context, c *simulation.Cluster, nodes []string, held map[kube.Key][]string, opts Options) (_ *Recovery, useful []string) {
	if len(nodes) == 0 {
		return nil, nil
	}
	change := diagnose.OutOfService(slices.Sorted(slices.Values(nodes)))
	command := change.Commands[0]
	step, err := steps.Parse(command, steps.Scope{})
	if err != nil {
		return nil, nil
	}
	after, err := harm.AgainstPresent(ctx, c).Try(ctx, []steps.Step{step}, harm.Detail{SkipNextDeploy: true})
	if err != nil {
		return nil, nil
	}
	recovery := &Recovery{
		Code: change.Code, Commands: []string{command.Line(opts.KubectlFlags)},
		Summary: words.Capital(change.Summary) + ". On a node that still runs, that can corrupt a disk",
	}
	for _, w := range after.Workloads {
		if on, short := held[w.Key]; short && w.ReadyAfter > w.ReadyBefore {
			recovery.Workloads, recovery.Seconds = append(recovery.Workloads, w.Workload), max(recovery.Seconds, w.Ready[len(w.Ready)-1][0])
			useful = append(useful, on...)
		}
	}
	if len(recovery.Workloads) == 0 {
		return nil, nil
	}
	return recovery, words.Unique(useful)
}
