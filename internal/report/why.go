package report

import (
	"fmt"
	"io"
	"maps"
	"reflect"
	"slices"
	"strconv"

	"github.com/berth/berth/internal/advice/diagnose"
	"github.com/berth/berth/internal/advice/fix"
	"github.com/berth/berth/internal/advice/harm"
	"github.com/berth/berth/internal/base/words"
	"github.com/berth/berth/internal/question/why"
)

// WhyStyle says how much of an answer to write, and how.
type WhyStyle struct {
	Style
	// OneNode has the nodes in place of the groups. Triage allows a short list in place of the detail.
	OneNode, Triage bool
	// SourceFlags lead another command to the same cluster.
	SourceFlags []string
}

// What fits on a screen.
const (
	groupsShown = 5
	scoresShown = 4
)

type whyPage struct {
	*page
	oneNode, started bool
	// lastFixes are those of the pod before.
	lastFixes []fix.Fix
}

// WhyText writes the answers for a terminal. Replicas with the same trouble are told once.
func WhyText(w io.Writer, result *why.Result, style WhyStyle) error {
	p := &whyPage{page: newPage(w, style.Style), oneNode: style.OneNode}
	if style.Triage && !style.OneNode {
		if len(result.Troubles) > 1 {
			entries := triage(result.Troubles)
			switch p.triage(entries, style.SourceFlags); {
			case style.Wide:
			case len(entries) > 1:
				return p.Flush()
			case len(result.Troubles) > words.Sample:
				result = result.About(result.Troubles[0])
			}
		}
	}
	p.answers(result, style.Triage)
	return p.Flush()
}

// answers tells of a node only what holds up its drain, if all that is asked for is troubles.
func (p *whyPage) answers(result *why.Result, onlyTroubles bool) {
	for _, budget := range result.Budgets {
		p.lead(strong, "pdb/"+budget.Name+" in "+budget.Namespace, budget.Verdict, "", false)
		p.notes(budget.Notes)
		p.holds(budget.Holds)
	}
	for _, node := range result.Nodes {
		p.node(node, onlyTroubles)
	}
	pods := result.Pods
	for _, workload := range result.Workloads {
		p.workload(workload)
		var own, others []*why.Answer
		for _, pod := range pods {
			if pod.Namespace == workload.Namespace && (pod.Owner == workload.Workload || pod.Workload == workload.Workload) {
				own = append(own, pod)
			} else {
				others = append(others, pod)
			}
		}
		// Of a manifest's replicas, the one that does not fit is the news.
		if workload.Source != "" && len(own) > 1 {
			own = own[len(own)-1:]
		}
		if workload.Source != "" && !p.Wide && !p.oneNode {
			own = slices.DeleteFunc(own, func(a *why.Answer) bool {
				return a.Status == why.Schedulable && a.Cause == "" && len(a.Notes)+len(a.NotJudged) == 0
			})
		}
		p.pods(own)
		pods = others
	}
	p.pods(pods)
}

// lead starts an answer with its one sentence.
func (p *whyPage) lead(t tone, subject, verdict, cause string, caution bool) {
	if p.started {
		p.blank()
	}
	p.started = true
	switch {
	case caution:
		cause = ", " + cause
	case cause != "":
		cause = ": " + cause
	}
	p.headline(t, subject+" "+verdict+cause+".")
}

func (p *whyPage) workload(a *why.WorkloadAnswer) {
	subject := a.Workload + " in " + a.Namespace
	if a.Source != "" {
		subject += " (" + a.Source + ")"
	}
	p.lead(toneOf(a.BadNews()), subject, a.Verdict, a.Cause, false)
	p.groups(a.Groups, "GET NO POD BECAUSE OF")
	p.notes(a.Notes)
	p.inspect(a.Inspect)
	p.fixes(a.Fixes)
}

func toneOf(badNews bool) tone {
	if badNews {
		return bad
	}
	return strong
}

func (p *whyPage) pods(answers []*why.Answer) {
	type trouble struct{ namespace, owner, verdict, cause string }
	troubleOf := func(a *why.Answer) trouble {
		if a.Owner == "" {
			return trouble{a.Namespace, a.Name, a.Source, ""}
		}
		if a.BadNews() && !p.Wide && !p.oneNode {
			return trouble{a.Namespace, a.Owner, string(a.Status), string(a.Code)}
		}
		return trouble{a.Namespace, a.Owner, a.Verdict, a.Cause}
	}
	alike := map[trouble]int{}
	for _, a := range answers {
		alike[troubleOf(a)]++
	}
	for _, a := range answers {
		if count := alike[troubleOf(a)]; count > 0 {
			delete(alike, troubleOf(a))
			p.pod(a, count-1)
		}
	}
}

func (p *whyPage) pod(a *why.Answer, others int) {
	subject := a.Namespace + "/" + a.Name
	switch {
	case others > 0:
		subject += fmt.Sprintf(", like %d more of %s,", others, a.Owner)
	case a.Source != "" && a.Owner == "":
		subject += " (" + a.Source + ")"
	}
	p.lead(toneOf(a.BadNews()), subject, a.Verdict, a.Cause, a.Caution)
	feasible := slices.DeleteFunc(slices.Clone(a.Nodes), func(n why.NodeVerdict) bool { return !n.Feasible })
	if !p.oneNode && (p.Wide || !a.AnyNode && (a.Status != why.Bound || len(feasible) == 0)) {
		p.groups(a.Refusers(), "BLOCKED BY")
	}
	if p.Wide || p.oneNode || len(feasible) > 1 && a.Status == why.Bound && !a.BadNews() {
		p.scores(feasible, a.Node)
	}
	if p.Wide || p.oneNode {
		p.blockers(a)
	}
	p.notes(p.notesOn(a))
	p.inspect(a.Inspect)
	if len(a.Fixes) > 0 && !p.Wide && slices.EqualFunc(a.Fixes, p.lastFixes, sameRemedy) {
		p.notes([]string{"The fixes above serve it too."})
	} else {
		p.fixes(a.Fixes)
	}
	p.lastFixes = a.Fixes
}

func sameRemedy(a, b fix.Fix) bool {
	return a.Recovers && b.Recovers && a.Verdict == harm.Harmless && b.Verdict == harm.Harmless && len(a.Edits)+len(b.Edits) == 0 &&
		reflect.DeepEqual(a.Changes, b.Changes) && slices.Equal(a.Commands, b.Commands)
}

func (p *whyPage) notesOn(a *why.Answer) []string {
	notes := slices.Clone(a.Notes)
	if a.RecordedMessage != "" {
		notes = append(notes, "The scheduler last said: "+a.RecordedMessage)
	}
	if a.SchedulerMessage != "" && (p.Wide || a.RecordedMessage != "") {
		notes = append(notes, "On what was read, kube-scheduler would say: "+a.SchedulerMessage)
	}
	for _, text := range a.NotJudged {
		notes = append(notes, "Not judged: "+text+".")
	}
	return notes
}

func (p *whyPage) groups(groups []diagnose.Group, heading string) {
	if len(groups) == 0 {
		return
	}
	rows := [][]string{{"NODES", "", heading}}
	for i, g := range groups {
		if i == groupsShown && !p.Wide && len(groups) > groupsShown+1 {
			rest := 0
			for _, g := range groups[i:] {
				rest += g.Count
			}
			rows = append(rows, []string{fmt.Sprintf("%5d", rest), "others", "more than these: see " + p.wideOutput()})
			break
		}
		first := len(rows)
		for _, b := range g.Blockers {
			if rows = append(rows, []string{"", "", b.Detail}); g.More {
				rows[len(rows)-1][2] += ", and more"
			}
			if b.Hint != "" {
				rows = append(rows, []string{"", "", "  " + b.Hint})
			}
		}
		if first == len(rows) {
			rows = append(rows, []string{"", "", "various: see --node NAME"})
		}
		rows[first][0], rows[first][1] = fmt.Sprintf("%5d", g.Count), g.Nodes
	}
	p.blank()
	p.table("  ", rows)
}

var scoreHeadings = map[string]string{
	"TaintToleration": "TAINTS", "NodeAffinity": "NODE AFFINITY", "PodTopologySpread": "SPREAD", "InterPodAffinity": "POD AFFINITY",
	"NodeResourcesFit": "ROOM", "NodeResourcesBalancedAllocation": "BALANCE", "ImageLocality": "IMAGE",
}

// scores shows the best nodes and the chosen one, by the rules that tell them apart.
func (p *whyPage) scores(nodes []why.NodeVerdict, chosen string) {
	var shown []why.NodeVerdict
	for i, n := range nodes {
		if n.Score != nil && (p.Wide || i < scoresShown || n.Name == chosen) {
			shown = append(shown, n)
		}
	}
	if len(shown) == 0 {
		return
	}
	rules := slices.DeleteFunc(slices.Sorted(maps.Keys(shown[0].Score.Plugins)), func(rule string) bool {
		return !p.Wide && !p.oneNode && !slices.ContainsFunc(shown, func(n why.NodeVerdict) bool { return n.Score.Plugins[rule] != shown[0].Score.Plugins[rule] })
	})
	rows := [][]string{{"NODE", "SCORE"}}
	for _, rule := range rules {
		rows[0] = append(rows[0], scoreHeadings[rule])
	}
	for _, n := range shown {
		row := []string{n.Name, strconv.FormatInt(n.Score.Total, 10)}
		for _, rule := range rules {
			row = append(row, strconv.FormatInt(n.Score.Plugins[rule], 10))
		}
		if row = append(row, ""); n.Name == chosen {
			row[len(row)-1] = "<-"
		}
		rows = append(rows, row)
	}
	rows[0] = append(rows[0], "")
	p.blank()
	p.table("  ", rows)
}

// blockers lists all that stands in the way on each node.
func (p *whyPage) blockers(a *why.Answer) {
	rows := [][]string{{"NODE", "RULE", "DETAIL"}}
	for _, n := range a.Nodes {
		name := n.Name
		for _, b := range n.Blockers {
			rows, name = append(rows, []string{name, b.Rule, b.Detail}), ""
		}
	}
	if len(rows) > 1 {
		p.blank()
		p.table("  ", rows)
	}
	if a.NodesOmitted > 0 && !p.oneNode {
		p.line("  %s not listed: see --all-nodes.", words.Count(a.NodesOmitted, "more node")+words.Agree(a.NodesOmitted, " is", " are"))
	}
}

func (p *page) notes(notes []string) {
	if len(notes) > 0 {
		p.blank()
	}
	for _, note := range notes {
		p.paragraph("  ", note)
	}
}
