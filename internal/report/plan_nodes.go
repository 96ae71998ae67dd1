package report

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/berth/berth/internal/advice/harm"
	"github.com/berth/berth/internal/base/words"
	"github.com/berth/berth/internal/cluster/wellknown"
	"github.com/berth/berth/internal/question/plan"
	"github.com/berth/berth/internal/simulation/fleet"
)

// nodes gives one row to the nodes that are alike and come or go alike.
func (f folding) nodes(result *plan.Result) section {
	type row struct {
		harm.NodeChange
		names, zones []string
	}
	var rows []*row
	byLikeness := map[[4]string]*row{}
	for _, c := range result.NodeChanges {
		likeness := [4]string{c.Pool, c.InstanceType, c.CapacityType, fate(c)}
		if f == unfolded {
			likeness[0] = c.Name
		} else if c.Anyway {
			continue
		}
		if byLikeness[likeness] == nil {
			byLikeness[likeness] = &row{NodeChange: c}
			rows = append(rows, byLikeness[likeness])
		}
		r := byLikeness[likeness]
		r.names, r.zones = append(r.names, c.Name), append(r.zones, c.Zone)
	}
	s := section{Title: "Nodes that come and go", Head: []string{"Nodes", "Pool", "Type", "An hour", "What happens"}}
	rows, s.Omitted = cut(rows, f.rows, "row")
	for _, r := range rows {
		kind, price, sign := cmp.Or(r.InstanceType, "-"), "?", map[bool]string{true: "+", false: "-"}[r.RemovedAtSeconds == nil]
		if r.CapacityType != "on-demand" {
			kind = words.Joined(", ", r.InstanceType, r.CapacityType)
		}
		if r.AddedAtSeconds != nil && r.RemovedAtSeconds != nil {
			price, sign = "0", "±"
		} else if r.Price != nil {
			price = sign + plan.Price(*r.Price*float64(len(r.names)))
		}
		text := fate(r.NodeChange)
		if r.Anyway {
			text += " (with or without this change)"
		}
		switch zones := tally(r.zones); {
		case r.AddedAtSeconds == nil:
			text += ": " + words.Some(r.names, f.rows)
		case f == unfolded:
			text += ": " + strings.TrimSpace(r.Name+" "+zones)
		case zones != "":
			text += ", " + zones
		}
		s.Rows = append(s.Rows, []string{sign + strconv.Itoa(len(r.names)), r.Pool, kind, price, text})
	}
	if result.Cost == nil {
		s.dropColumn(3)
	}
	if !slices.ContainsFunc(s.Rows, func(cells []string) bool { return cells[2] != "-" }) {
		s.dropColumn(2)
	}
	return s
}

// tally says how many nodes are in which zones, if they have any.
func tally(zones []string) string {
	counts, parts := map[string]int{}, []string{}
	for _, zone := range zones {
		counts[zone]++
	}
	for _, zone := range slices.Sorted(maps.Keys(counts)) {
		if zone != "" && len(counts) == 1 {
			return "in " + zone
		} else if zone != "" {
			parts = append(parts, fmt.Sprintf("%d in %s", counts[zone], zone))
		}
	}
	return words.And(parts)
}

func fate(c harm.NodeChange) string {
	came, goes := "added", "removed"
	if c.AddedBy != "" {
		came = "launched by " + wellknown.WithinSentence(c.AddedBy)
	}
	if c.RemovedBy != "" {
		goes = "removed by " + wellknown.WithinSentence(c.RemovedBy) + " " + fleet.RetiredFor(c.Reason)
	}
	switch {
	case c.RemovedAtSeconds == nil:
		return came
	case c.AddedAtSeconds == nil:
		return goes
	}
	return came + ", then " + goes
}

// nodesAnyway sums up the nodes that come and go by themselves, if any do.
func nodesAnyway(result *plan.Result) (items []item) {
	var added, removed []string
	for _, c := range result.NodeChanges {
		if c.Anyway && c.RemovedAtSeconds == nil {
			added = append(added, c.Name)
		} else if c.Anyway && c.AddedAtSeconds == nil {
			removed = append(removed, c.Name)
		}
	}
	var parts []string
	if len(added) > 0 {
		parts = append(parts, "add "+words.Count(len(added), "node"))
	}
	if len(removed) > 0 {
		parts = append(parts, "remove "+words.Count(len(removed), "node"))
	}
	if len(parts) > 0 {
		items = append(items, item{Text: "Autoscalers " + words.And(parts) + ". `berth plan wait` shows that."})
	}
	return items
}
