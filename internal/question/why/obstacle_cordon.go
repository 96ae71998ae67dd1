package why

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth/berth/internal/engine"
)

// cordon stands for both spec.unschedulable and the taint that mirrors it.
type cordon struct{}

func (cordon) key() obstacleKey { return obstacleKey{kind: "cordon"} }

func (cordon) distance(*diagnosis) float64 { return forNow - 0.1 }

func (cordon) describe(_ *diagnosis, g *group, _ []obstacle) wording {
	return wording{Blocker: Blocker{Rule: engine.NodeUnschedulable, Detail: "cordoned"}, predicate: g.verb("is", "are") + " cordoned"}
}

func (cordon) remedies(t *trial) []change {
	return append(t.addNode(), change{
		kind: "uncordon", summary: "uncordon " + t.node.Name, cost: costPlain,
		commands: []string{t.kubectl("", "uncordon", t.node.Name)},
		effects:  []string{"First make sure that nobody is draining it or working on it."},
		cluster: editNode(t.node.Name, func(n *corev1.Node) {
			n.Spec.Unschedulable = false
			n.Spec.Taints = slices.DeleteFunc(n.Spec.Taints, func(taint corev1.Taint) bool { return taint.Key == corev1.TaintNodeUnschedulable })
		}),
	})
}
