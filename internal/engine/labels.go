package engine

import corev1 "k8s.io/api/core/v1"

// labelColumn indexes the nodes by their value for one label key. A value's
// nodes are a domain, as topology rules call it.
type labelColumn struct {
	key      string
	labelled nodeSet
	ids      map[string]int32
	domains  []domain
	freeIDs  []int32
	// domainOf is indexed by slot, and holds only for labelled nodes.
	domainOf []int32
}

type domain struct {
	value string
	nodes nodeGroup
}

// maxLabelColumns bounds the columns that are kept between queries.
const maxLabelColumns = 256

// column returns the index for a label key. It is built when a pod first mentions the key.
func (n *nodeIndex) column(key string) *labelColumn {
	column := n.columns[key]
	if column == nil {
		column = &labelColumn{key: key, ids: map[string]int32{}, domainOf: make([]int32, len(n.bySlot))}
		if key == corev1.LabelHostname {
			column.ids, column.domains = make(map[string]int32, len(n.bySlot)), make([]domain, 0, len(n.bySlot))
		}
		for slot := range n.all.slots() {
			if value, labelled := n.bySlot[slot].node.Labels[key]; labelled {
				column.add(slot, value)
			}
		}
		n.columns[key] = column
	}
	return column
}

func (c *labelColumn) add(slot int32, value string) {
	id, known := c.ids[value]
	if !known {
		if last := len(c.freeIDs) - 1; last >= 0 {
			id, c.freeIDs = c.freeIDs[last], c.freeIDs[:last]
		} else {
			id, c.domains = int32(len(c.domains)), append(c.domains, domain{})
		}
		c.ids[value], c.domains[id].value = id, value
	}
	c.domains[id].nodes.add(slot)
	c.labelled = c.labelled.grownWith(slot)
	c.domainOf = grown(c.domainOf, int(slot)+1)
	c.domainOf[slot] = id
}

func (c *labelColumn) remove(slot int32) {
	id := c.domainOf[slot]
	c.labelled.remove(slot)
	if c.domains[id].nodes.remove(slot) {
		delete(c.ids, c.domains[id].value)
		c.domains[id] = domain{}
		c.freeIDs = append(c.freeIDs, id)
	}
}

// valueOf returns a labelled node's value.
func (c *labelColumn) valueOf(slot int32) string { return c.domains[c.domainOf[slot]].value }

// nodesWith returns the nodes that have this value.
func (c *labelColumn) nodesWith(value string) *nodeGroup {
	if id, known := c.ids[value]; known {
		return &c.domains[id].nodes
	}
	return &nodeGroup{}
}

// domainsAmong counts the domains that have a node in the set.
func (c *labelColumn) domainsAmong(nodes nodeSet) int {
	if len(c.ids) == c.labelled.count() && nodes.within(c.labelled) {
		return nodes.count() // one node each, as with host names
	}
	n := 0
	for i := range c.domains {
		if c.domains[i].nodes.intersects(nodes) {
			n++
		}
	}
	return n
}

// domainCounts sums per-node counts by domain, for the length of one query.
type domainCounts struct {
	column *labelColumn
	counts []int32 // by domain id
	filled []int32 // the ids whose count is not zero
}

// add counts pods on a node; a node without the label is in no domain.
func (d *domainCounts) add(slot, pods int32) {
	if pods == 0 || !d.column.labelled.has(slot) {
		return
	}
	id := d.column.domainOf[slot]
	if d.counts[id] == 0 {
		d.filled = append(d.filled, id)
	}
	d.counts[id] += pods
}

// at returns the count in a labelled node's domain.
func (d *domainCounts) at(slot int32) int32 { return d.counts[d.column.domainOf[slot]] }

func (d *domainCounts) removeFilledFrom(nodes nodeSet) {
	for _, id := range d.filled {
		d.column.domains[id].nodes.removeFrom(nodes)
	}
}

// tally sums counts, terminating pods included, by the domains of a label key.
func (q *query) tally(counts nodeCounts, key string) *domainCounts {
	tally := q.domainCounts(q.nodes.column(key))
	for _, count := range counts {
		tally.add(count.slot, count.all)
	}
	return tally
}

// byCount groups the nodes of the filled domains by their domain's count.
func (q *query) byCount(tally *domainCounts) []tier {
	groups := q.scratch.tiers.take(8)[:0]
	for _, id := range tally.filled {
		var nodes nodeSet
		groups, nodes = q.tierFor(groups, float64(tally.counts[id]))
		tally.column.domains[id].nodes.addTo(nodes)
	}
	return groups
}
