package plan

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth/berth/internal/base/words"
)

// Sweep ranks the single points of failure.
type Sweep struct {
	// Each is "node", "zone" or a label's key.
	Each string `json:"each"`
	// Harmful counts the failures that are bad news.
	Harmful int `json:"harmful"`
	// Ranked has every failure that was tried, the worst first.
	Ranked []Failure `json:"ranked"`
}

// Failure is what comes of losing one node, or the nodes that share a label.
type Failure struct {
	Name    string `json:"name"`
	Nodes   int    `json:"nodes"`
	BadNews bool   `json:"badNews"`
	Summary string `json:"summary"`
	Harm    Harm   `json:"harm"`
	// ReadyLost adds up by how many ready pods the workloads fall at their worst.
	ReadyLost int `json:"readyLost"`
	// Workloads names those for which it is bad news, the worst first.
	Workloads []string `json:"workloads"`
}

// sweep is a failure that is tried on one part of the cluster after another.
type sweep struct {
	*fail
	each string
}

func (*sweep) play(*run) error { return errors.New("fail nodes --each must be the last step") }

// run tries each failure on the cluster as r has left it.
func (s *sweep) run(r *run) (*Sweep, error) {
	nodes, err := s.nodes(r)
	if err != nil {
		return nil, err
	}
	key, parts, unlabelled := s.each, map[string][]*corev1.Node{}, 0
	if key == "zone" {
		key = corev1.LabelTopologyZone
	}
	for _, node := range nodes {
		if value, has := node.Labels[key]; s.each == "node" {
			parts[node.Name] = []*corev1.Node{node}
		} else if has {
			parts[value] = append(parts[value], node)
		} else {
			unlabelled++
		}
	}
	if len(parts) == 0 {
		return nil, fmt.Errorf("--each %s: no node has the label %s", s.each, key)
	}
	if unlabelled > 0 {
		r.warn("%s no label %s, and never failed.", words.Count(unlabelled, "node")+words.Agree(unlabelled, " has", " have"), key)
	}
	r.noteFailure(s.failure)

	result, start, control := &Sweep{Each: s.each}, r.census(), &outcome{pending: r.leftPending(nil)}
	for _, name := range slices.Sorted(maps.Keys(parts)) {
		r.Try(func() {
			failure := s.try(r, parts[name], start, control)
			failure.Name = name
			result.Ranked = append(result.Ranked, failure)
			if failure.BadNews {
				result.Harmful++
			}
		})
	}
	slices.SortStableFunc(result.Ranked, func(a, b Failure) int { return cmp.Or(b.Harm.compare(a.Harm), cmp.Compare(b.ReadyLost, a.ReadyLost)) })
	return result, nil
}

func (s *sweep) try(outer *run, nodes []*corev1.Node, start census, control *outcome) Failure {
	r := outer.newRun(start)
	r.nodes, r.terse = nil, true
	r.fail(nodes, s.failure)
	r.finish()
	outer.assumed.start = outer.assumed.start || r.assumed.start

	pending, workloads := r.leftPending(control), r.workloads(nil)
	r.findTrouble(pending)
	harm := harmOf(workloads, r.findings, pending)
	failure := Failure{Nodes: len(nodes), BadNews: !harm.none(), Summary: harm.String(), Harm: harm, Workloads: []string{}}
	for _, w := range workloads {
		failure.ReadyLost += w.ReadyBefore - w.ReadyAtWorst
		if w.BadNews {
			failure.Workloads = append(failure.Workloads, w.Workload)
		}
	}
	return failure
}

func (s *Sweep) summary() string {
	noun := s.Each
	if noun != "node" && noun != "zone" {
		noun = s.Each + " group"
	}
	all := words.Count(len(s.Ranked), noun)
	if s.Harmful == 0 {
		return fmt.Sprintf("No bad news: the cluster gets over the loss of any one of %s.", all)
	}
	return fmt.Sprintf("Bad news: %d of %s %s. The worst is %s: %s.", s.Harmful, all,
		words.Agree(s.Harmful, "is a single point of failure", "are single points of failure"), s.Ranked[0].Name, s.Ranked[0].Summary)
}
