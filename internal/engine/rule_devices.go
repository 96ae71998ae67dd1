package engine

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/dynamic-resource-allocation/structured"

	"github.com/berth/berth/internal/base/fact"
	"github.com/berth/berth/internal/base/kube"
)

// DevicesElsewhere is a claim that has its devices already, where the node cannot reach them.
type DevicesElsewhere struct {
	Entry string
	Claim *resourcev1.ResourceClaim
}

func (DevicesElsewhere) Rule() string      { return DynamicResources }
func (DevicesElsewhere) Code() fact.Code   { return "DevicesElsewhere" }
func (b DevicesElsewhere) Data() fact.Data { return fact.Data{"claim": b.Entry, "name": b.Claim.Name} }
func (DevicesElsewhere) upstream() reason {
	return reason{text: "resourceclaim not available on the node"}
}

func (b DevicesElsewhere) String() string {
	where := formatTopology(b.Claim.Status.Allocation.NodeSelector.NodeSelectorTerms)
	for _, term := range b.Claim.Status.Allocation.NodeSelector.NodeSelectorTerms {
		if len(term.MatchFields) > 0 {
			where = strings.Join(term.MatchFields[0].Values, ", ")
		}
	}
	return "the ResourceClaim " + b.Claim.Name + " has its devices on " + where
}

// AllocationFails is an error of the allocator. On any node that the other rules let through, it ends the whole attempt.
type AllocationFails struct {
	Node string
	// Detail is the allocator's own account, which names the claim.
	Detail string
	text   string
}

func (AllocationFails) Rule() string      { return DynamicResources }
func (AllocationFails) Code() fact.Code   { return "AllocationFails" }
func (b AllocationFails) Data() fact.Data { return fact.Data{"node": b.Node} }
func (b AllocationFails) String() string {
	return "the scheduler gives up at an error on " + b.Node + ": " + b.Detail
}

func (b AllocationFails) upstream() reason {
	return reason{text: `running "` + DynamicResources + `" filter plugin: ` + b.text}
}

type deviceFilter struct {
	*query
	faults []ResourceClaimUnusable
	// all has the pod's claims, of which open are to be allocated, and held have their devices.
	all, open []podClaim
	held      []heldClaim
	backed    []backedResource
	mappings  []corev1.ContainerExtendedResourceRequest
	// known has, by slot, the outcomes for any pod that asks for the same.
	known *[]deviceOutcome

	failure        *AllocationFails
	whilePreempted []AllocationFails
}

type heldClaim struct {
	podClaim
	reach nodeSet
}

// deviceOutcome is what the allocator makes of some claims on a node.
type deviceOutcome struct {
	node        *corev1.Node
	nodeStamp   *uint64
	stamp       uint64
	fits, fails bool
	score       int64
	shortage    *DeviceShortage
	upstream    string
}

// maxKnownDemands bounds the memory that outcomes take.
const maxKnownDemands = 64

func filterDevices(q *query) filter {
	if !q.ways.devices || len(q.pod.Spec.ResourceClaims) == 0 && (!q.ways.extendedResources || len(q.requests.scalars) == 0) {
		return nil
	}
	f := &deviceFilter{query: q, backed: q.backedResources()}
	if f.all, f.faults = q.devices.claimsOf(q.pod); len(f.all)+len(f.faults)+len(f.backed) == 0 {
		return nil
	}
	if q.claims = f; len(f.faults) > 0 {
		return f
	}
	// An earlier attempt may have left a claim for its extended resources.
	if earlier := q.devices.claims[nameIn(q.pod.Namespace, q.pod.Name+"-"+extendedResourcesEntry)]; len(f.backed) > 0 && earlier != nil && ownedBy(earlier, q.pod) {
		_, f.mappings = extendedClaim(q.pod, f.backed)
		f.all, f.backed = append(f.all, podClaim{earlier, extendedResourcesEntry, false}), nil
	}
	demand := fmt.Append(nil, f.backed)
	for _, claim := range f.all {
		switch allocation := claim.Status.Allocation; {
		case allocation == nil:
			spec, _ := claim.Spec.Marshal() // it never fails
			f.open, demand = append(f.open, claim), append(fmt.Appendln(demand, claim.entry, len(spec)), spec...)
		case allocation.NodeSelector != nil:
			f.held = append(f.held, heldClaim{claim, q.nodesMatching(allocation.NodeSelector.NodeSelectorTerms)})
		}
	}
	if len(q.devices.outcomes) >= maxKnownDemands && q.devices.outcomes[string(demand)] == nil {
		clear(q.devices.outcomes)
	}
	f.known = entry(q.devices.outcomes, string(demand))
	*f.known = grown(*f.known, len(q.nodes.bySlot))
	f.findFailure()
	return f
}

// passingSoFar returns the nodes that pass the rules before this one.
func (f *deviceFilter) passingSoFar() nodeSet {
	nodes := f.allNodes()
	for _, earlier := range f.filters {
		if earlier.name == DynamicResources {
			break
		}
		earlier.narrow(nodes)
	}
	return nodes
}

func (f *deviceFilter) findFailure() {
	var first *nodeInfo
	for slot := range f.passingSoFar().slots() {
		if h := f.nodes.bySlot[slot]; f.outcomeOn(h).fails && (first == nil || h.name < first.name) {
			first = h
		}
	}
	if first != nil {
		f.failure = new(f.failureOn(first))
	}
}

// onlyInNewest matches what the newest release adds to a selector's error.
var onlyInNewest = regexp.MustCompile(` on device \S+\b|\. consider using .*$`)

// failureOn asks again, as an error names the pod's own claim.
func (f *deviceFilter) failureOn(h *nodeInfo) AllocationFails {
	_, err := f.allocate(h, f.claimsOn(h))
	text := fmt.Sprint(err)
	detail, _, _ := strings.Cut(text, ". consider using ")
	if !f.release.Has(kube.DeviceErrorsAdvise) {
		text = onlyInNewest.ReplaceAllString(text, "")
	}
	return AllocationFails{h.name, detail, text}
}

func (f *deviceFilter) outcomeOn(h *nodeInfo) *deviceOutcome {
	x, o := &f.devices, &(*f.known)[h.slot]
	if o.node == h.node && x.sharedStamp <= o.stamp && *o.nodeStamp <= o.stamp {
		return o
	}
	claims := f.claimsOn(h)
	allocations, err := f.allocate(h, claims)
	*o = deviceOutcome{node: h.node, nodeStamp: entry(x.nodeStamps, h.name), stamp: x.stamp, fits: err == nil && len(allocations) == len(claims), upstream: "cannot allocate all claims"}
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		o.upstream = "timed out trying to allocate devices"
	case errors.Is(err, structured.ErrFailedAllocationOnNode):
		o.upstream = err.Error()
	case err != nil:
		o.fails = true
	}
	for i := range allocations {
		o.score += preferenceMet(claims[i].ResourceClaim, &allocations[i])
	}
	return o
}

// claimsOn returns the claims that are to be allocated on a node.
func (f *deviceFilter) claimsOn(h *nodeInfo) []podClaim {
	if claim, _, needed := f.extendedOn(h); needed {
		return append(slices.Clip(f.open), claim)
	}
	return f.open
}

func (f *deviceFilter) extendedOn(h *nodeInfo) (claim podClaim, mappings []corev1.ContainerExtendedResourceRequest, needed bool) {
	backed := slices.DeleteFunc(slices.Clone(f.backed), func(r backedResource) bool { return f.advertises(h, r.name) })
	if len(backed) > 0 {
		claim, mappings = extendedClaim(f.pod, backed)
	}
	return claim, mappings, len(backed) > 0
}

func (f *deviceFilter) narrow(nodes nodeSet) {
	if len(f.faults) > 0 || f.failure != nil {
		clear(nodes)
	}
	for _, claim := range f.held {
		nodes.intersect(claim.reach)
	}
	for slot := range nodes.slots() {
		if !f.outcomeOn(f.nodes.bySlot[slot]).fits {
			nodes.remove(slot)
		}
	}
}

func (f *deviceFilter) explain(s *site, found []Blocker) []Blocker {
	if len(f.faults) > 0 {
		for _, fault := range f.faults {
			found = append(found, fault)
		}
		return found
	}
	switch o := f.outcomeOn(s.nodeInfo); {
	case f.failure != nil:
		return append(found, *f.failure)
	case o.fails:
		return append(found, f.failureOn(s.nodeInfo))
	case !o.fits:
		if o.shortage == nil {
			o.shortage = f.shortageOn(s.nodeInfo, o.upstream)
		}
		found = append(found, *o.shortage)
	}
	for _, claim := range f.held {
		if !claim.reach.has(s.slot) {
			found = append(found, DevicesElsewhere{claim.entry, claim.ResourceClaim})
		}
	}
	return found
}

func (f *deviceFilter) reserve(h *nodeInfo, reservations []Reservation) []Reservation {
	allocations, _ := f.allocate(h, f.claimsOn(h)) // it fits
	for _, allocation := range allocations {
		for i := 0; i < len(allocation.Devices.Results) && !f.release.Has(kube.TolerationsAllocated); i++ {
			allocation.Devices.Results[i].Tolerations = nil
		}
	}
	choose := func(claim podClaim, mappings []corev1.ContainerExtendedResourceRequest) {
		choice := DeviceChoice{Claim: claim.ResourceClaim, Entry: claim.entry, Unmade: claim.unmade, Consumer: kube.Consumer(f.pod), Mappings: mappings}
		if claim.Status.Allocation == nil && len(allocations) > 0 {
			choice.Allocation, allocations = &allocations[0], allocations[1:]
		}
		reservations = append(reservations, choice)
	}
	for _, claim := range f.all {
		if claim.entry == extendedResourcesEntry {
			choose(claim, f.mappings)
		} else {
			choose(claim, nil)
		}
	}
	if claim, mappings, needed := f.extendedOn(h); needed {
		choose(claim, mappings)
	}
	return reservations
}

// Stranding returns, for a pod that fits nowhere, a claim whose devices keep it off some node that it would fit otherwise,
// and that no other pod has reserved. A scheduler deallocates that.
func (e *Engine) Stranding(pod *corev1.Pod) *resourcev1.ResourceClaim {
	if len(e.devices.holders) == 0 {
		return nil
	}
	q := e.newQuery(pod)
	if q.claims == nil || q.claims.failure != nil {
		return nil
	}
	nodes := q.claims.passingSoFar()
	for _, claim := range q.claims.held {
		for slot := range nodes.slots() {
			if !claim.reach.has(slot) && kube.ReservedOnlyFor(claim.ResourceClaim, pod) && q.claims.outcomeOn(q.nodes.bySlot[slot]).fits {
				return claim.ResourceClaim
			}
		}
	}
	return nil
}

// These are for kube-scheduler's message, and may be asked of a pod that has no such filter.

func (f *deviceFilter) waits() bool { return f != nil && len(f.faults) > 0 && f.faults[0].Waits() }

func (f *deviceFilter) endsAttempt() bool { return f != nil && f.failure != nil }

// lateRefusal refuses the pod as a whole, but after which preemption is still tried.
func (f *deviceFilter) lateRefusal() string {
	if f == nil || len(f.faults) == 0 {
		return ""
	}
	return f.faults[0].text
}

func (f *deviceFilter) noteWhilePreempting(b Blocker) {
	if failure, is := b.(AllocationFails); is {
		f.whilePreempted = append(f.whilePreempted, failure)
	}
}

func (f *deviceFilter) errorsWhilePreempting() string {
	if f == nil || len(f.whilePreempted) == 0 {
		return ""
	}
	var texts []string
	for _, failure := range f.whilePreempted {
		texts = append(texts, failure.upstream().text)
	}
	if slices.Sort(texts); texts[0] == texts[len(texts)-1] {
		return texts[0]
	}
	return "[" + strings.Join(slices.Compact(texts), ", ") + "]"
}
