package why

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/berth/berth/internal/advice/diagnose"
	"github.com/berth/berth/internal/advice/fix"
	"github.com/berth/berth/internal/base/fact"
	"github.com/berth/berth/internal/base/words"
	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/internal/engine"
)

// pending answers for a pod that has no node yet.
func pending(view *cluster.View, s diagnose.Subject, options Options) *Answer {
	s.Node = options.Node
	d := diagnose.Pod(view, s)
	a := newAnswer(view, s.Pod, d.Owner)
	a.Code, a.Data = d.Cause().Code, d.Cause().Data
	if slices.ContainsFunc(d.NotJudged, func(u fact.Unjudged) bool { return u.Code == fact.NodesUnseen }) {
		return withoutNodes(d, a)
	}

	var notes []string
	if a.Groups, notes = diagnose.Evidence(d); len(d.Feasible) > 0 {
		fits(d, a)
	} else {
		a.Notes = notes
		fitsNowhere(d, a)
	}
	listNodes(d, a, options)
	if a.SchedulerMessage = d.Verdict.Message; d.Fits() {
		a.Status = Schedulable
	}
	var sought bool
	if a.Fixes, sought = fix.For(d, options.Options); sought && len(a.Fixes) == 0 && len(a.Groups) > 0 && len(d.Feasible) == 0 {
		a.Notes = append(a.Notes, "No safe change that Berth knows of lets it in.")
	}

	switch {
	case a.Code == diagnose.SchedulingGated:
		gated(d, a)
	case a.Code == diagnose.SchedulerMissing || a.Code == diagnose.NotJudged && !view.Engine().Serves(s.Pod):
		otherScheduler(d, a)
	case a.Code == diagnose.NotJudged:
		undecided(d, a)
	default:
		compareWithScheduler(d, a)
	}
	if s.Pod.DeletionTimestamp != nil {
		a.Notes = append(a.Notes, "The pod is being deleted, so the scheduler will not place it.")
	}
	return a
}

// listNodes gives an answer the nodes, and what was not judged on them.
func listNodes(d *diagnose.Diagnosis, a *Answer, options Options) {
	for _, n := range slices.Concat(d.Feasible, diagnose.Refusing(d)) {
		// A placed pod's own node is always listed.
		if options.AllNodes || len(a.Nodes) < fix.MaxListed || n.Node.Name == a.Node {
			a.Nodes = append(a.Nodes, nodeVerdict(n))
		}
	}
	a.NodesOmitted = len(d.Verdict.Nodes) - len(a.Nodes)
	noteNotJudged(d, a)
}

func noteNotJudged(d *diagnose.Diagnosis, a *Answer) {
	for _, u := range d.NotJudged {
		a.NotJudged, a.caveats = append(a.NotJudged, u.What), append(a.caveats, u.About(d.Owner.Workload))
	}
}

func nodeVerdict(n *engine.NodeVerdict) NodeVerdict {
	v := NodeVerdict{Name: n.Node.Name, Feasible: n.Feasible(), Blockers: make([]diagnose.Blocker, len(n.Blockers))}
	for i, b := range n.Blockers {
		v.Blockers[i] = diagnose.BlockerOf(b)
	}
	if len(n.Scores) > 0 {
		v.Score = &Score{n.Total, make(map[string]int64, len(n.Scores))}
		for _, score := range n.Scores {
			v.Score.Plugins[score.Rule] = score.Value
		}
	}
	return v
}

func fits(d *diagnose.Diagnosis, a *Answer) {
	a.Status, a.Node, a.Ties = Schedulable, cmp.Or(d.Verdict.Node, d.Feasible[0].Node.Name), d.Verdict.Ties
	a.Verdict = fmt.Sprintf("fits %d of %s, and would go to %s", len(d.Feasible), words.Count(len(d.Verdict.Nodes), "node"), a.Node)
	if len(d.Feasible) == len(d.Verdict.Nodes) {
		a.Verdict = words.Agree(len(d.Feasible), "fits the only node, ", "fits every node, and would go to ") + a.Node
	}
	switch {
	case d.Only != nil:
		a.Verdict, a.Node, a.Ties = "fits "+d.Feasible[0].Node.Name, d.Feasible[0].Node.Name, 0
	case a.Ties > 0:
		a.Verdict += fmt.Sprintf(" (tied with %s)", words.Count(a.Ties, "other"))
	}
	node := d.View.Engine().Node(a.Node)
	found := cautionsFor(d, node)
	if a.Eviction = evictionOf(d.Pod, node); a.Eviction != nil {
		a.Eviction.At = nil
		found = slices.Insert(found, 0, caution{
			fmt.Sprintf("it tolerates that node's taint %s for only %s, so it will be evicted, and a replacement can land there again",
				a.Eviction.Taint, seconds(a.Eviction.AfterSeconds)),
			"The scheduler ignores tolerationSeconds. To keep new pods off such a node, give it the same taint as NoSchedule too.",
		})
	}
	for i, c := range found {
		if i == 0 {
			a.Cause, a.Caution, a.Notes = "but "+c.clause, true, append(a.Notes, c.advice)
		} else {
			a.Notes = append(a.Notes, c.String())
		}
	}
}

func fitsNowhere(d *diagnose.Diagnosis, a *Answer) {
	a.Status, a.Cause = Unschedulable, d.Refusal().Clause
	switch total := len(d.Verdict.Nodes); {
	case d.Node != "":
		a.Verdict = "does not fit " + d.Node
	case total == 0:
		a.Verdict = "fits nowhere"
	case total == 1:
		a.Verdict = "does not fit the only node"
	default:
		a.Verdict = fmt.Sprintf("fits none of %d nodes", total)
	}
	if tellOfPreemption(d, a); d.Preempts() {
		return
	}
	if _, mended := diagnose.StaleReplacement(d); mended {
		a.Notes = append(a.Notes, "Its StatefulSet's template has been mended since, but a StatefulSet does not replace a Pending pod by itself.")
		return
	}
	outlook := diagnose.OutlookOf(d)
	if a.Notes = append(a.Notes, outlook.Notes...); outlook.Coming {
		a.Verdict += " yet, but a node is coming"
	} else if outlook.NodePool != "" {
		a.Verdict += " yet, but Karpenter's NodePool " + outlook.NodePool + " can launch one"
	}
}
