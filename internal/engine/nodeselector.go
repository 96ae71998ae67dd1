package engine

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Requirement is one condition on a node's labels or, if Field is set, on its name.
type Requirement struct {
	corev1.NodeSelectorRequirement
	Field bool
}

// ValueOn returns what the requirement looks at on a node.
func (r Requirement) ValueOn(node *corev1.Node) (value string, present bool) {
	if r.Field {
		if r.Key == metav1.ObjectNameField {
			return node.Name, true
		}
		return "", true
	}
	value, present = node.Labels[r.Key]
	return value, present
}

// Admits reports whether a value, or the lack of one, meets the requirement.
func (r Requirement) Admits(value string, present bool) bool {
	if !r.wellFormed() {
		return false
	}
	switch r.Operator {
	case corev1.NodeSelectorOpIn:
		return present && slices.Contains(r.Values, value)
	case corev1.NodeSelectorOpNotIn:
		return !present || !slices.Contains(r.Values, value)
	case corev1.NodeSelectorOpExists:
		return present
	case corev1.NodeSelectorOpDoesNotExist:
		return !present
	}
	have, err := strconv.ParseInt(value, 10, 64)
	limit, limitErr := strconv.ParseInt(r.Values[0], 10, 64)
	if !present || err != nil || limitErr != nil {
		return false
	}
	if r.Operator == corev1.NodeSelectorOpGt {
		return have > limit
	}
	return have < limit
}

// wellFormed is false for a requirement that the scheduler cannot parse; its term then matches no node.
func (r Requirement) wellFormed() bool {
	switch r.Operator {
	case corev1.NodeSelectorOpIn, corev1.NodeSelectorOpNotIn:
		return len(r.Values) == 1 || len(r.Values) > 1 && !r.Field
	case corev1.NodeSelectorOpExists, corev1.NodeSelectorOpDoesNotExist:
		return len(r.Values) == 0 && !r.Field
	case corev1.NodeSelectorOpGt, corev1.NodeSelectorOpLt:
		return len(r.Values) == 1 && !r.Field
	}
	return false
}

// String uses kubectl's selector syntax.
func (r Requirement) String() string {
	values := cmp.Or(strings.Join(r.Values, ","), `""`)
	switch {
	case r.Operator == corev1.NodeSelectorOpExists:
		return r.Key
	case r.Operator == corev1.NodeSelectorOpDoesNotExist:
		return "!" + r.Key
	case r.Operator == corev1.NodeSelectorOpGt:
		return r.Key + ">" + values
	case r.Operator == corev1.NodeSelectorOpLt:
		return r.Key + "<" + values
	case r.Operator == corev1.NodeSelectorOpIn && len(r.Values) == 1:
		return r.Key + "=" + values
	case r.Operator == corev1.NodeSelectorOpNotIn && len(r.Values) == 1:
		return r.Key + "!=" + values
	}
	return r.Key + " " + strings.ToLower(string(r.Operator)) + " (" + values + ")"
}

// Unmet returns the requirements of a term that a node does not meet, and
// whether the node matches it. A term with no requirements matches nothing.
func Unmet(term *corev1.NodeSelectorTerm, node *corev1.Node) (unmet []Requirement, matches bool) {
	for i, list := range [...][]corev1.NodeSelectorRequirement{term.MatchExpressions, term.MatchFields} {
		for _, condition := range list {
			if r := (Requirement{condition, i == 1}); !r.Admits(r.ValueOn(node)) {
				unmet = append(unmet, r)
			}
		}
	}
	return unmet, len(unmet) == 0 && len(term.MatchExpressions)+len(term.MatchFields) > 0
}

// nodesMatching returns the nodes that match any of the terms.
func (q *query) nodesMatching(terms []corev1.NodeSelectorTerm) nodeSet {
	if len(terms) == 1 {
		return q.nodesMatchingTerm(&terms[0])
	}
	nodes := q.noNodes()
	for i := range terms {
		nodes.union(q.nodesMatchingTerm(&terms[i]))
	}
	return nodes
}

func (q *query) nodesMatchingTerm(term *corev1.NodeSelectorTerm) nodeSet {
	if len(term.MatchExpressions)+len(term.MatchFields) == 0 {
		return q.noNodes()
	}
	nodes := q.allNodes()
	for _, condition := range term.MatchExpressions {
		q.keepAdmitted(nodes, Requirement{condition, false})
	}
	for _, condition := range term.MatchFields {
		q.keepAdmitted(nodes, Requirement{condition, true})
	}
	return nodes
}

// keepAdmitted removes the nodes that do not meet a requirement.
func (q *query) keepAdmitted(nodes nodeSet, r Requirement) {
	switch {
	case !r.wellFormed():
		clear(nodes)
	case r.Field && r.Key != metav1.ObjectNameField:
		if !r.Admits("", true) {
			clear(nodes)
		}
	case r.Field && r.Operator == corev1.NodeSelectorOpIn:
		nodes.intersect(q.nodeNamed(r.Values[0]))
	case r.Field:
		nodes.subtract(q.nodeNamed(r.Values[0]))
	case r.Operator == corev1.NodeSelectorOpIn:
		nodes.intersect(q.nodesLabelled(r.Key, r.Values...))
	case r.Operator == corev1.NodeSelectorOpNotIn:
		nodes.subtract(q.nodesLabelled(r.Key, r.Values...))
	case r.Operator == corev1.NodeSelectorOpExists:
		nodes.intersect(q.nodes.column(r.Key).labelled)
	case r.Operator == corev1.NodeSelectorOpDoesNotExist:
		nodes.subtract(q.nodes.column(r.Key).labelled)
	default:
		admitted, column := q.noNodes(), q.nodes.column(r.Key)
		for i := range column.domains {
			if d := &column.domains[i]; r.Admits(d.value, true) {
				d.nodes.addTo(admitted)
			}
		}
		nodes.intersect(admitted)
	}
}

// nodesLabelled returns the nodes that have any of the values for a key.
func (q *query) nodesLabelled(key string, values ...string) nodeSet {
	nodes, column := q.noNodes(), q.nodes.column(key)
	for _, value := range values {
		column.nodesWith(value).addTo(nodes)
	}
	return nodes
}
