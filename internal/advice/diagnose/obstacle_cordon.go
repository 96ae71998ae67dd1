package diagnose

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/engine"
)

// cordon stands for both spec.unschedulable and the taint that mirrors it.
type cordon struct{}

func (cordon) key() obstacleKey { return obstacleKey{kind: "cordon"} }

func (cordon) distance(*Diagnosis) float64 { return byCordon }

func (cordon) describe(_ *Diagnosis, g *group, _ []obstacle) wording {
	return wording{Blocker: BlockerOf(engine.Cordoned{}), predicate: g.verb("is", "are") + " cordoned", root: kube.KeyOf(g.nodes[0].Node)}
}

func (cordon) remedies(t *trial) []Change {
	return append(t.addNode(), t.onNode(Change{
		Code: "Uncordon", Cost: CostPlain,
		Commands: []kube.Command{kube.Kubectl("", "uncordon", t.node.Name)},
		Effects:  []string{"If somebody is draining it or working on it, wait until they are done."},
		Cluster: editNode(t.node.Name, func(n *corev1.Node) {
			n.Spec.Unschedulable = false
			n.Spec.Taints = slices.DeleteFunc(n.Spec.Taints, func(taint corev1.Taint) bool { return taint.Key == corev1.TaintNodeUnschedulable })
		}),
	}, "uncordon ", ""))
}
