package simulation

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/base/undo"
	"github.com/berth/berth/internal/cluster/store"
	"github.com/berth/berth/internal/cluster/wellknown"
)

// Outage says why the control plane is down.
type Outage struct {
	// Down has its nodes that are down, of Nodes in all. With Quorum set, they are etcd's members, and not all are down.
	Down   []string
	Nodes  int
	Quorum bool
}

type controlPlane struct {
	// seen says that the control plane runs on nodes that were read. A dump in which those are down proves that it does not.
	seen bool
	// externalEtcd is set if API servers run as static pods, and etcd does not.
	externalEtcd bool
	outage       *Outage
}

// Outage returns why the control plane is down, or nil if it is not.
func (c *Cluster) Outage() *Outage { return c.controlPlane.outage }

const etcdRole = "node-role.kubernetes.io/etcd"

var controlPlaneNodes = &store.Index{Kind: kube.Node, Same: store.SameMetadata, Terms: func(obj kube.Object, terms []store.Term) []store.Term {
	for label, role := range map[string]string{wellknown.ControlPlane: wellknown.ControlPlane, wellknown.Master: wellknown.ControlPlane, etcdRole: etcdRole} {
		if _, has := obj.GetLabels()[label]; has {
			terms = append(terms, store.Term{role})
		}
	}
	return terms
}}

func (c *Cluster) nodesWithRole(role string) []*corev1.Node {
	return store.Only[*corev1.Node](c.Find(controlPlaneNodes, store.Term{role}))
}

func newControlPlane(c *Cluster) (p controlPlane) {
	if !c.options.NeedsControlPlane {
		return p
	}
	components := map[string]bool{}
	for _, node := range c.nodesWithRole(wellknown.ControlPlane) {
		p.seen = true
		for _, pod := range store.PodsOn(c, node.Name) {
			components[pod.Labels["component"]] = components[pod.Labels["component"]] || kube.Static(pod)
		}
	}
	p.externalEtcd = components["kube-apiserver"] && !components["etcd"]
	p.seen = p.seen && p.findOutage(c, "") == nil
	return p
}

// reviewControlPlane is for a change to a node. One that is deleted is taken to have left etcd, too.
func (c *Cluster) reviewControlPlane(node string) {
	if p := &c.controlPlane; p.seen {
		if outage := p.findOutage(c, node); (outage == nil) != (p.outage == nil) {
			undo.Assign(c.Journal, &p.outage, outage)
		}
	}
}

func (p *controlPlane) findOutage(c *Cluster, changed string) *Outage {
	down := func(nodes []*corev1.Node) (names []string) {
		for _, node := range nodes {
			if !Alive(node) {
				names = append(names, node.Name)
			}
		}
		return names
	}
	servers, members := c.nodesWithRole(wellknown.ControlPlane), c.nodesWithRole(etcdRole)
	if len(members) == 0 && !p.externalEtcd {
		members = servers
	}
	switch lost := down(members); {
	case len(servers) == 0:
		return &Outage{Down: []string{changed}, Nodes: 1}
	case len(down(servers)) == len(servers):
		return &Outage{Down: down(servers), Nodes: len(servers)}
	case len(lost) > 0 && 2*len(lost) >= len(members):
		return &Outage{Down: lost, Nodes: len(members), Quorum: true}
	}
	return nil
}
