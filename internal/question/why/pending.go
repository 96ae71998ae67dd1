package why

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth/berth/internal/advice/diagnose"
	"github.com/berth/berth/internal/advice/fix"
	"github.com/berth/berth/internal/advice/trouble"
	"github.com/berth/berth/internal/base/fact"
	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/base/words"
	"github.com/berth/berth/internal/engine"
)

// pending answers for a pod that has no node yet.
func (q *question) pending(ctx context.Context, s diagnose.Subject) *Answer {
	view, options := q.view, q.Options
	s.Node = options.Node
	d := diagnose.Pod(view, s)
	a := newAnswer(view, s.Pod, d.Owner)
	a.Code, a.Data = d.Cause().Code, d.Cause().Data
	if slices.ContainsFunc(d.NotJudged, func(u fact.Unjudged) bool { return u.Code == fact.NodesUnseen }) {
		withoutNodes(d, a)
		a.finding = finding{Cause: diagnose.Cause{Code: a.Code, Clause: "no node was read, so it cannot be judged"}, waits: !a.stalled}
		return a
	}

	if judge(d, a); !s.Brief {
		listNodes(d, a, options)
	} else if a.NodesOmitted = len(d.Verdict.Nodes); len(d.Feasible) > 0 {
		a.refusers = func() []diagnose.Group {
			s.Brief = false
			groups, _ := diagnose.Evidence(diagnose.Pod(view, s))
			return groups
		}
	}
	switch {
	case d.Cause().Code == diagnose.Fits:
	case q.advisor.Brief && d.Twins >= words.Sample:
		q.skipSearch(d.Owner.Workload, &a.Notes)
	case q.maySearch(d.Owner.Workload, &a.Notes):
		var sought bool
		if a.Fixes, sought = q.advisor.For(ctx, d); sought && len(a.Fixes) == 0 && len(a.Groups) > 0 && len(d.Feasible) == 0 {
			a.Notes = append(a.Notes, "Berth knows of no safe change that lets it in.")
		}
	}

	qualify(d, a)
	a.finding = findingOf(d, a)
	if a.Status == Unschedulable {
		q.addHistory(d, a)
	} else if a.Code == diagnose.Fits && d.Owner.Source == "" && d.Only == nil {
		q.noteUnprovisioned(s.Pod, a)
	}
	if s.Pod.DeletionTimestamp != nil {
		a.Notes = append(a.Notes, "The pod is being deleted, so the scheduler will not place it.")
	}
	return a
}

// judge gives an answer its verdict by the nodes.
func judge(d *diagnose.Diagnosis, a *Answer) {
	var notes []string
	if a.Groups, notes = diagnose.Evidence(d); len(d.Feasible) > 0 {
		fits(d, a)
	} else {
		a.Notes = notes
		fitsNowhere(d, a)
	}
	if a.SchedulerMessage = d.Verdict.Message; d.Fits() {
		a.Status = Schedulable
	}
	noteNotJudged(d, a)
}

// qualify adds what stands between that verdict and the cluster's scheduler.
func qualify(d *diagnose.Diagnosis, a *Answer) {
	switch code := d.Cause().Code; {
	case code == diagnose.SchedulingGated:
		gated(d, a)
	case code == diagnose.SchedulerMissing || code == diagnose.NotJudged && !d.View.Engine().Serves(d.Pod):
		otherScheduler(d, a)
	case code == diagnose.NotJudged:
		undecided(d, a)
	default:
		compareWithScheduler(d, a)
	}
}

func findingOf(d *diagnose.Diagnosis, a *Answer) finding {
	f := finding{Cause: d.Cause(), waits: !a.BadNews()}
	for n := range diagnose.Listed(d) {
		f.nearest = n.Node.Name
		break
	}
	switch {
	case d.Only != nil: // the question is about one node, not about what is wrong
		return finding{}
	case f.Code == diagnose.Fits:
		f.Clause = "it " + a.Verdict
	case f.Code == diagnose.NotJudged && len(a.NotJudged) > 0:
		f.Clause += ". Not judged: " + a.NotJudged[0]
	case a.Preemption != nil:
		f.Clause, f.waits = "it will preempt "+words.Some(a.Preemption.Victims, words.Sample)+" on "+a.Preemption.Node, true
	case d.Preempts():
		f.Clause, f.waits = "it waits for the pods that it has preempted to stop", true
	case a.Status == Unschedulable && diagnose.OutlookOf(d).Hopeful():
		f.Clause, f.waits = "it "+a.Verdict, true
	}
	return f
}

func (q *question) noteUnprovisioned(pod *corev1.Pod, a *Answer) {
	if t := trouble.Unprovisioned(q.evidence, pod); t != nil {
		a.Code, a.Data, a.Verdict, a.Cause, a.Caution, a.AnyNode = t.Code, t.Data, "fits "+a.Node+", and waits for a volume", t.Clause, false, true
		a.Notes, a.Inspect, a.RecordedMessage, a.stalled, a.finding = t.Notes, q.inspect(t), "", true, finding{Cause: t.Cause}
	}
}

// addHistory tells what has happened just before the pod was made.
func (q *question) addHistory(d *diagnose.Diagnosis, a *Answer) {
	if last := diagnose.BlamesRollout(d); last != nil {
		a.Notes = append(a.Notes, last.Note)
	}
	if p := q.preemptions().Before(d.Pod); p != nil {
		a.Notes, a.finding.Root = append([]string{p.Note}, a.Notes...), cmp.Or(p.By, a.finding.Root)
		a.finding.Clause = p.Clause + ", and " + a.finding.Clause
	}
}

func listNodes(d *diagnose.Diagnosis, a *Answer, options Options) {
	for n := range diagnose.Listed(d) {
		// A placed pod's own node is always listed.
		if options.AllNodes || len(a.Nodes) < fix.MaxListed || n.Node.Name == a.Node {
			a.Nodes = append(a.Nodes, nodeVerdict(n))
		}
	}
	a.NodesOmitted = len(d.Verdict.Nodes) - len(a.Nodes)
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
	if a.Eviction = evictionBy(d.Pod, node); a.Eviction != nil {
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
	a.Status, a.Cause, a.AnyNode = Unschedulable, d.Refusal().Clause, d.Refusal().Code == (engine.UnusableClaim{}).Code()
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
	if diagnose.Outdated(d.View, d.Pod, d.Owner) {
		a.Notes = append(a.Notes, "It was made from an older template than its "+d.Owner.Kind.Name()+" has now.")
		if d.Owner.Kind == kube.StatefulSet {
			a.Notes[len(a.Notes)-1] += " A StatefulSet does not replace a Pending pod by itself."
		}
	}
	outlook := diagnose.OutlookOf(d)
	if a.Notes, a.Verdict = append(a.Notes, outlook.Notes...), a.Verdict+outlook.Verdict; outlook.Status != "" {
		a.Autoscaling = outlook
	}
}
