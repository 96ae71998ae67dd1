package engine

import "github.com/berth/berth/internal/base/fact"

// OtherNodeNamed says that the pod's nodeName is that of another node.
type OtherNodeNamed struct{ Name string }

func (OtherNodeNamed) Rule() string      { return NodeName }
func (OtherNodeNamed) Code() fact.Code   { return "NodeNameMismatch" }
func (b OtherNodeNamed) Data() fact.Data { return fact.Data{"nodeName": b.Name} }
func (b OtherNodeNamed) String() string  { return "nodeName is " + b.Name }
func (OtherNodeNamed) upstream() reason {
	return reason{text: "node(s) didn't match the requested node name"}
}

type nodeNameFilter struct{ *query }

func filterNodeName(q *query) filter {
	if q.pod.Spec.NodeName == "" {
		return nil
	}
	return nodeNameFilter{q}
}

func (f nodeNameFilter) narrow(nodes nodeSet) { nodes.intersect(f.nodeNamed(f.pod.Spec.NodeName)) }

func (f nodeNameFilter) explain(s *site, found []Blocker) []Blocker {
	if s.name != f.pod.Spec.NodeName {
		found = append(found, OtherNodeNamed{f.pod.Spec.NodeName})
	}
	return found
}

// nodeNamed returns a set of at most one node.
func (q *query) nodeNamed(name string) nodeSet {
	nodes := q.noNodes()
	if h := q.nodes.live(name); h != nil {
		nodes.add(h.slot)
	}
	return nodes
}
