package report

import (
	"fmt"
	"slices"
	"strings"

	"al.essio.dev/pkg/shellescape"

	"github.com/berth/berth/internal/advice/harm"
	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/base/words"
	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/internal/question/pools"
	"github.com/berth/berth/internal/question/why"
)

// Sheets makes what the page draws. A sheet is private to the page, and may change with any release.
type Sheets struct {
	Source
	NodeNames kube.ShortNames
	// SourceFlags lead a command to the same cluster.
	SourceFlags []string
	// PlanFlags are those that a plan needs besides.
	PlanFlags []string
}

func (s Sheets) blocks(write func(*whyPage)) []Block {
	return blocksOf(Style{NodeNames: s.NodeNames}, func(p *page) { write(&whyPage{page: p}) })
}

// command completes one of Berth's, so that it reaches the same cluster.
func (s Sheets) command(line string) string {
	return Safe(strings.TrimSpace(line + " " + shellescape.QuoteCommand(s.SourceFlags)))
}

// nodeSheet is a node with the name that it is shown by.
type nodeSheet struct {
	harm.NodeHistory
	Short string `json:"short"`
}

func (s Sheets) nodes(histories []harm.NodeHistory) []nodeSheet {
	nodes := make([]nodeSheet, len(histories))
	for i, history := range histories {
		nodes[i] = nodeSheet{history, Safe(s.NodeNames.Shorten(history.Name))}
	}
	return nodes
}

// MapSheet is the cluster as it stands.
type MapSheet struct {
	Pools     []poolSheet    `json:"pools"`
	Nodes     []nodeSheet    `json:"nodes"`
	Workloads []pools.Placed `json:"workloads"`
	Warnings  []string       `json:"warnings"`
}

type poolSheet struct {
	Name  string `json:"name"`
	Label string `json:"label"`
	About string `json:"about"`
}

// Map is for the map of a cluster.
func (s Sheets) Map(layout pools.Layout, warnings []string) MapSheet {
	sheet := MapSheet{Pools: []poolSheet{}, Nodes: s.nodes(layout.Nodes), Workloads: layout.Workloads, Warnings: safeAll(warnings)}
	for _, pool := range layout.Pools {
		untainted := *pool // the map shows the taints themselves
		untainted.Taints, untainted.OtherTaints = nil, nil
		sheet.Pools = append(sheet.Pools, poolSheet{pool.Name, pool.Label, Safe(strings.TrimSpace(strings.Replace(poolMakeUp(&untainted, 3), "No taint.", "", 1)))})
	}
	return sheet
}

// DetailSheet is about one thing that was picked.
type DetailSheet struct {
	Blocks []Block `json:"blocks"`
	// Blocked is there for a workload or a pod, and has what refuses it on each node that does.
	Blocked map[string]string `json:"blocked,omitzero"`
	// Chosen is the node that it would go to.
	Chosen string `json:"chosen,omitempty"`
}

// Fit is for a workload or a pod.
func (s Sheets) Fit(fit *why.Fit) DetailSheet {
	a := fit.Answer
	return DetailSheet{Blocked: fit.Blocked, Chosen: a.Node, Blocks: s.blocks(func(p *whyPage) {
		p.lead(toneOf(a.BadNews()), fit.Subject, a.Verdict, a.Cause, a.Caution)
		p.groups(a.Groups, "BLOCKED BY")
		p.notes(p.notesOn(a))
		p.code("", s.command(fit.Command))
	})}
}

// Node is for a node.
func (s Sheets) Node(a *why.NodeAnswer) DetailSheet {
	return DetailSheet{Blocks: s.blocks(func(p *whyPage) {
		p.Wide = true
		p.node(a, false)
		p.code("", s.command("berth why "+shellescape.Quote("node/"+a.Name)))
	})}
}

// Taint is for a taint.
func (s Sheets) Taint(a *why.TaintAnswer) DetailSheet {
	return DetailSheet{Blocks: s.blocks(func(p *whyPage) {
		p.Wide = len(a.Tolerating)+len(a.OnClock) <= onPage.rows
		p.headline(strong, fmt.Sprintf("The taint %s is on %s. It %s.", a.Taint, words.Count(a.Nodes, "node"), a.Meaning))
		if p.tenants("WILL BE EVICTED", a.OnClock); len(a.Tolerating) == 0 {
			p.paragraph("", "No workload tolerates it.")
		}
		p.tenants("TOLERATED BY", a.Tolerating)
		p.tenants("THERE ALL THE SAME", a.Despite)
		p.tenants("KEPT OFF, AND PENDING", a.KeptOff)
	})}
}

// Pool is for a pool.
func (s Sheets) Pool(pool *pools.Pool) DetailSheet {
	return DetailSheet{Blocks: s.blocks(func(p *whyPage) {
		p.pool(pool)
		p.code("", s.command("berth pools "+shellescape.Quote(pool.Name)))
	})}
}

// TroublesSheet is the triage of `berth why -A`.
type TroublesSheet struct {
	Summary  string         `json:"summary"`
	Command  string         `json:"command"`
	Entries  []troubleSheet `json:"entries"`
	Warnings []string       `json:"warnings"`
}

type troubleSheet struct {
	// ID stays the same for as long as the trouble lasts.
	ID       string       `json:"id"`
	Workload string       `json:"workload"`
	Severity why.Severity `json:"severity"`
	Text     string       `json:"text"`
	Next     string       `json:"next"`
	Blocks   []Block      `json:"blocks"`
}

// Troubles is for the answer about a whole cluster.
func (s Sheets) Troubles(view *cluster.View, result *why.Result) TroublesSheet {
	entries := triage(result.Troubles)
	sheet := TroublesSheet{Summary: triageHeadline(entries), Command: s.command("berth why -A"), Entries: []troubleSheet{}, Warnings: safeAll(result.Warnings)}
	if len(entries) == 0 {
		sheet.Summary = NothingWrong(view, "")
	}
	for i, e := range entries {
		t := e.alike[0]
		text, next := e.sentences()
		blocks := s.blocks(func(p *whyPage) {
			if i < onPage.rows {
				p.answers(result.About(t), true)
			}
			p.code("", s.command(t.Command))
		})
		shorten := func(text string) string { return Safe(s.NodeNames.Shorten(text)) }
		sheet.Entries = append(sheet.Entries, troubleSheet{t.Workload + " " + string(t.Code), t.Workload, e.severity, shorten(text), shorten(next), blocks})
	}
	return sheet
}

func safeAll(texts []string) []string {
	safe := slices.Clone(texts)
	for i := range safe {
		safe[i] = Safe(safe[i])
	}
	return append([]string{}, safe...)
}
