package report

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/berth/berth/internal/question/why"
)

const tenantsShown = 12

func (p *whyPage) holds(holds []*why.Hold) {
	for _, h := range holds {
		p.lead(bad, "A drain of "+h.Node, "does not finish", h.Cause, false)
		p.notes(h.Notes)
		p.fixes(h.Fixes)
	}
}

func (p *whyPage) node(a *why.NodeAnswer, onlyHolds bool) {
	if p.holds(a.Holds); onlyHolds {
		return
	}
	p.lead(strong, "node/"+a.Name, a.Verdict, "", false)
	if len(a.Taints) > 0 {
		rows := [][]string{{"TAINT", "WHAT IT DOES"}}
		for _, taint := range a.Taints {
			rows = append(rows, []string{taint.Taint, taint.Meaning})
		}
		p.blank()
		p.table("  ", rows)
	}
	p.tenants("WILL BE EVICTED", a.OnClock)
	p.tenants("HERE", a.Here)
	p.tenants("KEPT OFF, AND PENDING", a.KeptOff)
	var room []string
	for _, r := range a.Room {
		room = append(room, fmt.Sprintf("%s %s of %s", r.Resource, r.Free, r.Allocatable))
	}
	if len(room) > 0 {
		room = []string{"Free: " + strings.Join(room, ", ") + "."}
	}
	if a.Removal != nil {
		room = append(room, a.Removal.Message)
	}
	p.notes(append(room, a.Notes...))
}

func (p *whyPage) tenants(heading string, tenants []why.NodeTenant) {
	if len(tenants) == 0 {
		return
	}
	rows := [][]string{{heading, "PODS", ""}}
	for i, t := range tenants {
		if i == tenantsShown && !p.Wide {
			rows = append(rows, []string{fmt.Sprintf("%d more: see %s", len(tenants)-i, p.wideOutput()), "", ""})
			break
		}
		rows = append(rows, []string{t.Workload + " in " + t.Namespace, strconv.Itoa(t.Pods), t.Detail})
	}
	p.blank()
	p.table("  ", rows)
}
