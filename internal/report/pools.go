package report

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth/berth/internal/advice/harm"
	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/base/words"
	"github.com/berth/berth/internal/question/pools"
)

// What fits on a screen.
const (
	poolsDetailed = 8
	poolsListed   = 40
	zonesApart    = 5
	membersListed = 40
)

// PoolsText writes a table of the pools, and a few lines about each.
func PoolsText(w io.Writer, result *pools.Result, style Style) error {
	p := newPage(w, style)
	if len(result.Pools) == 1 && result.Pools[0].Members != nil {
		p.pool(result.Pools[0])
		return p.Flush()
	}
	nodes, zones := 0, map[string]int{}
	for _, pool := range result.Pools {
		nodes += pool.Nodes
		maps.Copy(zones, pool.Zones)
	}
	names := slices.Sorted(maps.Keys(zones))
	p.headline(strong, words.Count(nodes, "node")+" in "+words.Count(len(result.Pools), "pool")+zonesClause(names)+".")
	listed, omitted := result.Pools, ""
	if !p.Wide {
		listed, omitted = cut(listed, poolsListed, "pool")
	}
	if len(listed) > 0 {
		p.blank()
		p.table("", poolRows(listed, names))
	}
	if len(listed) > poolsDetailed && !p.Wide {
		p.blank()
		p.paragraph("", words.Joined(". ", omitted, "berth pools NAME tells more of one, and -o wide of all."))
		return p.Flush()
	}
	for i, pool := range listed {
		if i == 0 || p.Wide {
			p.blank()
		}
		p.in(strong, func() { p.line("%s", pool.Name) })
		for _, sentence := range p.aboutPool(pool) {
			p.paragraph("  ", sentence)
		}
	}
	return p.Flush()
}

func zonesClause(zones []string) string {
	switch {
	case len(zones) == 0 || len(zones) == 1 && zones[0] == "":
		return ""
	case len(zones) > zonesApart:
		return ", across " + words.Count(len(zones), "zone")
	case zones[0] == "":
		return ", without a zone and across " + words.And(zones[1:])
	}
	return words.Agree(len(zones), ", all in ", ", across ") + words.And(zones)
}

func poolRows(all []*pools.Pool, zones []string) [][]string {
	s := section{Head: []string{"POOL", "NODES", "BY ZONE", "CPU TAKEN", "FREE", "MEM TAKEN", "FREE", "LARGEST POD", "RISKY NODES", "RISKY ZONES"}}
	for _, pool := range all {
		var byZone []string
		for _, zone := range zones {
			byZone = append(byZone, strconv.Itoa(pool.Zones[zone]))
		}
		if len(zones) > zonesApart {
			byZone = []string{words.Count(len(pool.Zones), "zone")}
		}
		s.Rows = append(s.Rows, []string{
			pool.Name, strconv.Itoa(pool.Nodes), strings.Join(byZone, "+"),
			taken(pool, corev1.ResourceCPU), amount(corev1.ResourceCPU, pool.Free[corev1.ResourceCPU]),
			taken(pool, corev1.ResourceMemory), amount(corev1.ResourceMemory, pool.Free[corev1.ResourceMemory]),
			size(pool.LargestPod), risky(pool.NodeLoss, pool.Nodes), risky(pool.ZoneLoss, len(pool.Zones)),
		})
	}
	if !slices.ContainsFunc(all, func(pool *pools.Pool) bool { return pool.ZoneLoss != nil }) {
		s.dropColumn(9)
	}
	if !slices.ContainsFunc(all, func(pool *pools.Pool) bool { return pool.NodeLoss != nil }) {
		s.dropColumn(8)
	}
	if len(zones) < 2 {
		s.dropColumn(2)
	}
	return append([][]string{s.Head}, s.Rows...)
}

func taken(pool *pools.Pool, name corev1.ResourceName) string {
	if pool.Allocatable[name] == 0 {
		return "-"
	}
	return fmt.Sprintf("%.0f%%", 100*pool.Requested[name]/pool.Allocatable[name])
}

// amount rounds down, so that what it calls free is free.
func amount(name corev1.ResourceName, value float64) string {
	const mebibyte, gibibyte = 1 << 20, 1 << 30
	short := func(value float64) string {
		scale := map[bool]float64{true: 100, false: 10}[value < 1]
		if value >= 100 {
			scale = 1
		}
		return strconv.FormatFloat(math.Floor(value*scale+1e-6)/scale, 'f', -1, 64)
	}
	switch inBytes := name == corev1.ResourceMemory || name == corev1.ResourceEphemeralStorage || strings.HasPrefix(string(name), corev1.ResourceHugePagesPrefix); {
	case inBytes && value >= gibibyte:
		return short(value/gibibyte) + "Gi"
	case inBytes && value > 0:
		return strconv.Itoa(int(value/mebibyte)) + "Mi"
	}
	return short(value)
}

func size(s *pools.Size) string {
	if s == nil {
		return "none"
	}
	return amount(corev1.ResourceCPU, s.CPU) + " CPU, " + amount(corev1.ResourceMemory, s.Memory)
}

// risky counts those whose loss does harm.
func risky(loss *pools.Loss, of int) string {
	switch {
	case loss == nil:
		return "-"
	case loss.Verdict == harm.Harmless:
		return "none"
	case loss.Verdict == harm.Unknown:
		return "unknown"
	case len(loss.Harmful) == of:
		return "all"
	case len(loss.Unknown) > 0:
		return fmt.Sprintf("%d to %d of %d", len(loss.Harmful), len(loss.Harmful)+len(loss.Unknown), of)
	}
	return fmt.Sprintf("%d of %d", len(loss.Harmful), of)
}

// aboutPool gives what the table has no room for: what the pool is, who uses it, and what is amiss.
func (p *page) aboutPool(pool *pools.Pool) []string {
	most := 2
	if p.Wide {
		most = math.MaxInt - 1
	}
	var amiss []string
	if pool.Closed > 0 {
		amiss = append(amiss, words.Count(pool.Closed, "node")+words.Agree(pool.Closed, " takes", " take")+" no pods for now.")
	}
	if len(pool.KeptOff) > 0 {
		amiss = append(amiss, "Only its taints keep off Pending pods of "+words.Some(pool.KeptOff, max(most-1, 1))+".")
	}
	about := []string{poolMakeUp(pool, most+1), words.Joined(" ", tenantsSentence(pool, most), strandedSentence(pool.Stranded)), strings.Join(amiss, " ")}
	if p.Wide {
		about = append(about, lossSentence("node", pool.NodeLoss, most), lossSentence("zone", pool.ZoneLoss, most))
	}
	return slices.DeleteFunc(about, func(sentence string) bool { return sentence == "" })
}

// poolMakeUp tells of the machines, their devices, the taints and the autoscaler.
func poolMakeUp(pool *pools.Pool, most int) string {
	var types, devices []string
	for _, name := range slices.SortedFunc(maps.Keys(pool.InstanceTypes), func(a, b string) int { return cmp.Or(pool.InstanceTypes[b]-pool.InstanceTypes[a], cmp.Compare(a, b)) }) {
		if name != "" {
			types = append(types, fmt.Sprint(pool.InstanceTypes[name], " ", name))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(pool.Allocatable)) {
		if kube.Device(name) {
			devices = append(devices, fmt.Sprintf("%s of %s %s free", amount(name, pool.Free[name]), amount(name, pool.Allocatable[name]), name))
		}
	}
	machines, taints := words.Joined(", with ", words.Some(types, most), words.Some(devices, most)), "No taint"
	if pool.Nodes == 0 {
		machines = "No node now"
	}
	var others []string
	for _, taint := range slices.Sorted(maps.Keys(pool.OtherTaints)) {
		others = append(others, taint+" on "+words.Count(pool.OtherTaints[taint], "node"))
	}
	if len(pool.Taints)+len(others) > 0 {
		taints = "Tainted " + words.Joined(", and ", words.Some(pool.Taints, most), words.Some(others, most))
	}
	return words.Joined(". ", machines, taints, autoscalerClause(pool.Autoscaler)) + "."
}

func autoscalerClause(a *pools.Autoscaler) string {
	switch {
	case a == nil:
		return ""
	case !a.LimitsSeen:
		return words.Capital(a.Name) + "'s limits were not seen"
	case a.MaxNodes != nil:
		return fmt.Sprintf("%s keeps %d to %s", words.Capital(a.Name), *a.MinNodes, words.Count(*a.MaxNodes, "node"))
	case len(a.Limits) == 0:
		return a.Name + " has no limit"
	}
	var limits []string
	for _, name := range slices.Sorted(maps.Keys(a.Limits)) {
		limits = append(limits, fmt.Sprintf("%s of %s %s", amount(name, a.Used[name]), amount(name, a.Limits[name]), name))
	}
	return a.Name + " is at " + words.And(limits)
}

func tenantsSentence(pool *pools.Pool, most int) string {
	var may []string
	for _, tenant := range pool.Workloads {
		if namespace, kindAndName, _ := strings.Cut(tenant.Workload, "/"); tenant.MayRun {
			may = append(may, namespace+"/"+kindAndName[strings.Index(kindAndName, "/")+1:])
		}
	}
	switch {
	case pool.Nodes == 0:
		return ""
	case len(may) == 0:
		return "No workload but daemons may run there."
	}
	return "Open to " + words.Some(may, most) + "."
}

func strandedSentence(s *pools.Stranded) string {
	switch {
	case s == nil:
		return ""
	case s.Code == pools.ByTaints:
		return "Its taints strand " + size(&s.Size) + "."
	}
	return fmt.Sprintf("Stranded on %s too full for its usual pod: %s.", words.Count(s.Nodes, "node"), size(&s.Size))
}

func lossSentence(noun string, loss *pools.Loss, most int) string {
	switch {
	case loss == nil:
		return ""
	case loss.Verdict == harm.Harmless:
		return "It can lose any one " + noun + "."
	}
	var sentences []string
	if len(loss.Harmful) > 0 {
		harmed := cmp.Or(words.Some(loss.Workloads, most), "the control plane")
		sentences = append(sentences, "Losing "+words.Agree(len(loss.Harmful), "", "any one of ")+words.Some(loss.Harmful, most)+" does harm, to "+harmed+".")
	}
	if len(loss.Unknown) > 0 {
		sentences = append(sentences, "For the loss of "+words.Some(loss.Unknown, most)+", not everything could be judged.")
	}
	return strings.Join(sentences, " ")
}
