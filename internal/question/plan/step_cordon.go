package plan

import (
	"github.com/spf13/pflag"
	corev1 "k8s.io/api/core/v1"
)

type cordon struct {
	selection
	closed bool
}

func defineCordon(closed bool) func(*pflag.FlagSet) builder {
	return func(flags *pflag.FlagSet) builder {
		c := &cordon{closed: closed}
		c.addFlags(flags, false)
		return func(args []string, _ Scope) (action, error) { return c, c.parseNodeNames(args) }
	}
}

func (c *cordon) play(r *run) error {
	nodes, err := c.nodes(r)
	r.cordon(nodes, c.closed)
	return err
}

func (r *run) cordon(nodes []*corev1.Node, closed bool) {
	for _, node := range nodes {
		if node = new(*r.current(node)); node.Spec.Unschedulable != closed {
			node.Spec.Unschedulable = closed
			r.Update(node)
		}
	}
	r.settle()
}
