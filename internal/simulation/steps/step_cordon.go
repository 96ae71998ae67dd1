package steps

import (
	"github.com/spf13/pflag"
	corev1 "k8s.io/api/core/v1"
)

type cordon struct {
	Selection
	closed bool
}

func defineCordon(closed bool) func(*pflag.FlagSet) builder {
	return func(flags *pflag.FlagSet) builder {
		c := &cordon{closed: closed}
		c.addFlags(flags, false)
		return func(args []string, _ Scope) (Action, error) { return c, c.parseNodeNames(args) }
	}
}

func (c *cordon) play(p *Player) error {
	nodes, err := c.Nodes(p)
	setUnschedulable(p, nodes, c.closed)
	return err
}

func setUnschedulable(p *Player, nodes []*corev1.Node, closed bool) {
	for _, node := range nodes {
		if node = new(*p.Engine().Node(node.Name)); node.Spec.Unschedulable != closed {
			node.Spec.Unschedulable = closed
			p.Update(node)
		}
	}
	p.settle()
}
