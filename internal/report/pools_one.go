package report

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth/berth/internal/base/words"
	"github.com/berth/berth/internal/question/pools"
)

// pool writes one pool with its nodes and its workloads.
func (p *page) pool(pool *pools.Pool) {
	most, mostRows := 4, membersListed
	if p.Wide {
		most, mostRows = math.MaxInt, math.MaxInt-1
	}
	p.headline(strong, "The pool "+pool.Name+" has "+words.Count(pool.Nodes, "node")+zonesClause(slices.Sorted(maps.Keys(pool.Zones)))+".")
	about := []string{poolMakeUp(pool, most), roomSentence(pool), strandedSentence(pool.Stranded), lossSentence("node", pool.NodeLoss, most), lossSentence("zone", pool.ZoneLoss, most)}
	if len(pool.KeptOff) > 0 {
		about = append(about, "Only its taints keep off Pending pods of "+words.Some(pool.KeptOff, most)+".")
	}
	p.notes(slices.DeleteFunc(about, func(sentence string) bool { return sentence == "" }))

	members, omitted := cut(pool.Members, mostRows, "node")
	rows, losses := [][]string{{"NODE", "ZONE", "TYPE", "PODS", "FREE", ""}}, [][]string{{"IF IT FAILS", "WHAT COMES OF IT"}}
	for _, m := range members {
		own := slices.DeleteFunc(slices.Clone(m.Taints), func(taint string) bool { return slices.Contains(pool.Taints, taint) })
		free := size(&pools.Size{CPU: m.Free[corev1.ResourceCPU], Memory: m.Free[corev1.ResourceMemory]})
		rows = append(rows, []string{m.Name, m.Zone, m.InstanceType, strconv.Itoa(m.Pods), free, words.Joined(", ", append([]string{m.Status}, own...)...)})
		if m.Loss != "" {
			losses = append(losses, []string{m.Name, m.Loss})
		}
	}
	p.foldedTable(rows, omitted)
	p.foldedTable(losses, "")

	tenants, omitted := cut(pool.Workloads, mostRows, "workload")
	rows = [][]string{{"MAY RUN THERE", "PODS THERE", ""}}
	for _, t := range tenants {
		rows = append(rows, []string{t.Workload, strconv.Itoa(t.Pods), map[bool]string{false: "but could not be placed there again"}[t.MayRun]})
	}
	p.foldedTable(rows, omitted)
}

func roomSentence(pool *pools.Pool) string {
	if pool.Nodes == 0 {
		return ""
	}
	text := fmt.Sprintf("Pods request %s of its CPU and %s of its memory.", taken(pool, corev1.ResourceCPU), taken(pool, corev1.ResourceMemory))
	switch largest, roomiest := pool.LargestPod, pool.LargestPodByMemory; {
	case largest == nil:
		return text + " No further pod fits."
	case largest.Node == roomiest.Node:
		return fmt.Sprintf("%s The largest pod that fits has %s, on %s.", text, size(largest), largest.Node)
	default:
		return fmt.Sprintf("%s The largest pods that fit have %s, on %s, or %s, on %s.", text, size(largest), largest.Node, size(roomiest), roomiest.Node)
	}
}

func (p *page) foldedTable(rows [][]string, omitted string) {
	if len(rows) > 1 {
		p.blank()
		p.table("  ", rows)
	}
	if omitted != "" {
		p.paragraph("  ", omitted+" ("+p.wideOutput()+" shows all).")
	}
}
