package karpenter

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth/berth/internal/base/fact"
	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/base/words"
	"github.com/berth/berth/internal/cluster/autoscaling"
	"github.com/berth/berth/internal/engine"
	"github.com/berth/berth/internal/simulation/fleet"
)

// inquiry is a look at all that stands between a pod and a pool.
type inquiry struct {
	*batch
	fleet.Prospect
	pool   *pool
	form   *form
	labels narrowing
}

func (q *inquiry) note(code fact.Code, remedy *fleet.Remedy, format string, args ...any) *fleet.Obstacle {
	q.Obstacles = append(q.Obstacles, fleet.Obstacle{Code: code, Data: fact.Data{}, Clause: fmt.Sprintf(format, args...), Remedy: remedy})
	return &q.Obstacles[len(q.Obstacles)-1]
}

func (b *batch) prospect(p *pool, f *form, volumes []engine.Requirement, waiting int) fleet.Prospect {
	q := &inquiry{batch: b, Prospect: fleet.Prospect{Pool: p.Name, Daemons: p.daemons}, pool: p, form: f, labels: narrowing{base: p.labels}}
	switch {
	case p.Fault != nil:
		q.note(fleet.PoolIdle, nil, "it cannot be read: %v", p.Fault)
		q.Unseen = "the NodePool " + p.Name + ", which cannot be read"
		return q.Prospect
	case p.Unready() != nil:
		q.note(fleet.PoolIdle, nil, "it is not Ready (%s)", cmp.Or(p.Unready().Message, p.Unready().Reason))
	case p.Spec.Replicas != nil:
		q.note(fleet.PoolIdle, nil, "it is static, and keeps %s whatever is pending", words.Count(int(*p.Spec.Replicas), "node"))
	case p.DeletionTimestamp != nil:
		q.note(fleet.PoolIdle, nil, "it is being deleted")
	}
	for _, taint := range p.untolerated(f.pod, true) {
		q.note(fleet.PoolTainted, nil, "the pod does not tolerate its taint %s", taint.ToString()).Discreet = "the pod does not tolerate its taint"
	}
	q.requireLabels("the pod", f.needs)
	q.requireLabels("the pod's volume", volumes)
	q.requireTopology()
	q.requireSize(waiting)
	if !p.launches() {
		q.Node = nil
	}
	return q.Prospect
}

func (q *inquiry) requireLabels(who string, needs []engine.Requirement) {
	p := q.pool
	for _, r := range needs {
		switch allowed, defined := p.labels[r.Key]; {
		case r.Key == corev1.LabelHostname && !r.Admits("a new node", true):
			q.note(fleet.PoolUnlike, nil, "%s needs %s, which no new node has", who, r)
		case q.labels.require(r, p.provides):
		case !defined && !p.provides(r.Key):
			q.note(fleet.PoolUnlike, nil, "%s needs %s, and the pool sets no such label", who, r)
		case !(&narrowing{base: p.labels}).require(r, p.provides):
			q.note(fleet.PoolUnlike, p.widening(r), "%s needs %s, and the pool has %s", who, r, allowed.describe(r.Key)).Discreet = fmt.Sprintf("%s needs %s", who, r)
		default:
			q.note(fleet.PoolUnlike, nil, "%s needs %s, which contradicts what else it needs", who, r)
		}
	}
}

func (c constraint) describe(key string) string {
	if c.finite {
		return oneOf(key, c.values...).String()
	}
	var parts []string
	for _, r := range c.rules {
		parts = append(parts, r.String())
	}
	return strings.Join(parts, " and ")
}

// widening adds a value to the one requirement that lists those of a label. That drifts no node.
func (p *pool) widening(r engine.Requirement) *fleet.Remedy {
	all := p.Spec.Template.Spec.Requirements
	about := func(own autoscaling.Requirement) bool { return autoscaling.Canonical(own.Key) == r.Key }
	at := slices.IndexFunc(all, about)
	if at < 0 || slices.ContainsFunc(all[at+1:], about) || all[at].Operator != corev1.NodeSelectorOpIn || r.Operator != corev1.NodeSelectorOpIn || len(r.Values) == 0 {
		return nil
	}
	path := "/spec/template/spec/requirements/" + strconv.Itoa(at)
	return &fleet.Remedy{
		Code: fleet.WidenNodePool, Summary: fmt.Sprintf("let the NodePool %s also launch %s", p.Name, words.Label(r.Key, r.Values[0])), PatchType: "json",
		Patch: kube.JSON([]map[string]string{{"op": "test", "path": path + "/key", "value": all[at].Key}, {"op": "add", "path": path + "/values/-", "value": r.Values[0]}}),
	}
}

func (q *inquiry) requireTopology() {
	checks, ties := q.checks(q.form, nil), q.ties[q.form.class]
	if !ties.allowHost("a new node", checks) {
		q.note(fleet.PoolUnlike, nil, "the pod's affinity needs a node that has its partner already")
		return
	}
	trial := narrowing{q.labels.base, slices.Clone(q.labels.changes)}
	key, kind := ties.narrow(&trial, q.pool, checks)
	switch _, defined := q.pool.labels[key]; {
	case key == "":
		q.labels = trial
	case !defined && !q.pool.provides(key):
		q.note(fleet.PoolUnlike, nil, "the pod's topology goes by the label %s, which the pool does not set", key)
	case kind == spread:
		if c := checks[slices.IndexFunc(checks, func(c check) bool { return c.kind == spread && c.key == key })]; len(c.domains) > 0 || q.pool.catalogue.Complete {
			allowed := "a further " + key
			if open := only(c.domains, c.allows); len(open) > 0 {
				allowed = oneOf(key, open...).String()
			}
			q.note(fleet.PoolUnlike, nil, "the pod's spread allows only %s, where the pool cannot launch one", allowed)
		}
	default:
		q.note(fleet.PoolUnlike, nil, "pod %s leaves no %s in which the pool could launch one", map[ruleKind]string{near: "affinity", apart: "anti-affinity"}[kind], key)
	}
}

func (q *inquiry) requireSize(waiting int) {
	p, requests := q.pool, &q.form.requests
	labelled := only(p.offerings, func(o *offering) bool { return p.meetsAll(o, q.labels.changes) })
	reachable := only(labelled, func(o *offering) bool { return !q.zonesDown[o.zone] })
	fitting := only(reachable, func(o *offering) bool {
		return o.room.covers(requests) && (!q.form.ports || !clashes(q.form.pod, o.daemons))
	})
	allowed := only(fitting, func(o *offering) bool { return q.exceeded(p, o) == "" })
	labels, name, certain := cloneWith(p.labels, q.labels.changes), "new-node-of-"+p.Name, len(q.Obstacles)
	open := q.mayHaveOtherTypes(labels)
	switch {
	case len(allowed) > 0:
		if q.Node = p.node(name, allowed[0], labels); !p.keepsMinValues(allowed) {
			q.note(fleet.PoolUnlike, nil, "too few of its instance types suit the pod for its minValues")
		}
		return
	case len(fitting) > 0:
		q.Node = p.node(name, fitting[0], labels)
		q.noteLimit(q.exceeded(p, fitting[0]), fitting, waiting)
	case len(labelled) > 0 && len(reachable) == 0:
		q.note(fleet.PoolUnlike, nil, "the pod needs the zone %s, which is down", labelled[0].zone)
		return
	case len(reachable) > 0:
		q.Node = p.node(name, q.noteSize(reachable, open), labels)
	case open:
	case len(q.labels.changes) == 0:
		q.note(fleet.PoolUnlike, nil, "no instance type meets its own requirements")
	default:
		var needs []string
		for _, c := range q.labels.changes {
			needs = append(needs, c.describe(c.key))
		}
		q.note(fleet.PoolUnlike, nil, "it has no instance type with %s", words.And(needs))
	}
	if !open {
		return
	}
	// Even a machine of just the pod's size would have to be within the limits.
	for _, limit := range slices.Sorted(maps.Keys(q.left[p])) {
		if left := q.left[p][limit]; left <= 0 || left <= requests.get(limit) && limit != "nodes" && !kube.Device(limit) || left < requests.get(limit) {
			if len(fitting) == 0 {
				q.noteLimit(limit, nil, waiting)
			}
			certain++
			break
		}
	}
	if len(fitting) == 0 {
		q.Node, q.Guessed = p.node(name, q.guess(labels), labels), true
	}
	if certain == 0 {
		q.Unseen = "which instance types the NodePool " + p.Name + " can launch (--instance-types)"
	}
}

// largestMachine is about the most that any cloud's machine has.
var largestMachine = amounts{cpu: 896_000, memory: 32 << 40}

// mayHaveOtherTypes reports whether an instance type, or a zone, that was not seen might serve the pod.
func (q *inquiry) mayHaveOtherTypes(labels map[string]constraint) bool {
	catalogue, requests := q.pool.catalogue, q.form.requests
	if catalogue.Complete || requests.cpu > largestMachine.cpu || requests.memory > largestMachine.memory {
		return false
	}
	for key, c := range labels {
		switch name := key[strings.LastIndexByte(key, '-')+1:]; {
		case !autoscaling.OfType(key):
		case key == corev1.LabelInstanceTypeStable && c.finite && !slices.ContainsFunc(c.values, func(name string) bool { return catalogue.Machine(name) == nil }):
			zone := labels[corev1.LabelTopologyZone]
			return zone.finite && !slices.ContainsFunc(catalogue.Zones, func(seen string) bool { return zone.admits(seen, true) })
		case name == "cpu" || name == "memory":
			least := map[string]int64{"cpu": requests.cpu / 1000, "memory": requests.memory >> 20}[name]
			more := engine.Requirement{NodeSelectorRequirement: corev1.NodeSelectorRequirement{Operator: corev1.NodeSelectorOpGt, Values: []string{strconv.FormatInt(least, 10)}}}
			if larger, _ := c.and(more); !larger.possible() {
				return false
			}
		case (name == "category" || name == "family") && !strings.Contains(key, "azure") && c.finite && requests.others["nvidia.com/gpu"] > 0:
			// On AWS, only the categories g and p have GPUs.
			if !slices.ContainsFunc(c.values, func(value string) bool { return strings.HasPrefix(value, "g") || strings.HasPrefix(value, "p") }) {
				return false
			}
		}
	}
	return true
}

func (c constraint) possible() bool {
	_, _, ok := c.example()
	return ok
}

// guess makes up a machine that is large enough.
func (q *inquiry) guess(labels map[string]constraint) *offering {
	choose := func(key string, usual ...string) string {
		if at := slices.IndexFunc(usual, func(value string) bool { return labels[key].admits(value, true) }); at >= 0 {
			return usual[at]
		}
		value, _, _ := labels[key].example()
		return value
	}
	size := corev1.ResourceList{}
	for _, name := range slices.Concat([]corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory, corev1.ResourcePods}, slices.Collect(maps.Keys(q.form.requests.others))) {
		size[name] = engine.Quantity(name, max(1<<40, 2*q.form.requests.get(name)))
	}
	machine := &autoscaling.Machine{Labels: map[string]string{
		corev1.LabelOSStable: choose(corev1.LabelOSStable, "linux"), corev1.LabelArchStable: choose(corev1.LabelArchStable, "amd64", "arm64"),
	}}
	return &offering{
		shape: &shape{machine: machine, Size: autoscaling.Size{Capacity: size, Allocatable: size}},
		zone:  choose(corev1.LabelTopologyZone, q.pool.catalogue.Zones...), capacityType: choose(autoscaling.CapacityTypeLabel, autoscaling.OnDemand, autoscaling.Spot),
	}
}

// noteSize tells of the resource of which even the roomiest offering has too little, and returns that offering.
func (q *inquiry) noteSize(offerings []*offering, open bool) *offering {
	requests := &q.form.requests
	names := slices.Concat(slices.Sorted(maps.Keys(requests.others)), []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory, corev1.ResourcePods})
	scarcest := func(o *offering) (name corev1.ResourceName, share float64) {
		share = 1
		for _, candidate := range names {
			if its := float64(o.room.get(candidate)) / float64(requests.get(candidate)); requests.get(candidate) > 0 && its < share {
				name, share = candidate, its
			}
		}
		return name, share
	}
	best := slices.MaxFunc(offerings, func(a, b *offering) int {
		_, ours := scarcest(a)
		_, theirs := scarcest(b)
		return cmp.Compare(ours, theirs)
	})
	name, _ := scarcest(best)
	if name == "" {
		q.note(fleet.PoolUnlike, nil, "a DaemonSet takes the pod's host port on each of its nodes")
		return best
	}
	which := "its largest instance type"
	switch {
	case open:
		which = "the largest of its instance types that was seen"
	case !slices.ContainsFunc(q.pool.offerings, func(o *offering) bool { return o.shape != best.shape }):
		which = "its only instance type"
	case len(offerings) < len(q.pool.offerings):
		which = "the largest of its instance types that suit the pod"
	}
	allocatable := engine.Amount(best.Allocatable, name)
	clause := fleet.Shortfall(q.form.pod, name, fmt.Sprintf("%s, %s,", which, best.machine.Name), allocatable, best.daemons)
	if allocatable == 0 {
		clause = fmt.Sprintf("the pod needs %s, and none of its instance types%s has any", name, map[bool]string{true: " that were seen"}[open])
	}
	q.note(fleet.PoolTooSmall, q.largerType(), "%s", clause).Data = fact.Data{
		"resource": name, "instanceType": best.machine.Name, "needed": engine.InBaseUnits(name, requests.get(name)),
		"allocatable": engine.InBaseUnits(name, allocatable), "daemonSets": engine.InBaseUnits(name, allocatable-best.room.get(name)),
	}
	return best
}

// largerType finds the cheapest known type that would do, and that the pool only fails to list.
func (q *inquiry) largerType() *fleet.Remedy {
	anyType := *q.pool.NodePool
	anyType.Spec.Template.Spec.Requirements = only(anyType.Spec.Template.Spec.Requirements, func(r autoscaling.Requirement) bool {
		return autoscaling.Canonical(r.Key) != corev1.LabelInstanceTypeStable
	})
	wider, arch := compile(&anyType, q.pool.catalogue, "", q.pool.daemons), q.pool.offerings[0].machine.Labels[corev1.LabelArchStable]
	for _, o := range wider.offerings {
		if o.room.covers(&q.form.requests) && wider.meetsAll(o, q.labels.changes) && o.machine.Labels[corev1.LabelArchStable] == arch {
			return q.pool.widening(oneOf(corev1.LabelInstanceTypeStable, o.machine.Name))
		}
	}
	return &fleet.Remedy{Code: fleet.WidenNodePool, Summary: "let the NodePool " + q.pool.Name + " launch a larger instance type"}
}

// noteLimit tells of a limit, and of one under which all that wait would get a node.
func (q *inquiry) noteLimit(name corev1.ResourceName, fitting []*offering, waiting int) {
	p, amount := q.pool, func(value int64) string { return engine.FormatAmount(name, value) }
	limit := engine.Amount(p.Spec.Limits, name)
	used := limit - q.left[p][name]
	clause := fmt.Sprintf("it has reached its limit of %s %s, with %s in use", amount(limit), name, amount(used))
	if launching := used - q.used(p, name, nil); launching > 0 {
		clause = fmt.Sprintf("it reaches its limit of %s %s, with %s in use and %s to come for other pods", amount(limit), name, amount(used-launching), amount(launching))
	}
	remedy := &fleet.Remedy{Code: fleet.RaiseNodePoolLimit, Summary: fmt.Sprintf("raise the %s limit of the NodePool %s", name, p.Name)}
	if len(fitting) > 0 {
		smallest := slices.MinFunc(fitting, func(a, b *offering) int {
			return cmp.Compare(autoscaling.Counted(a.Capacity, name), autoscaling.Counted(b.Capacity, name))
		})
		if used < limit {
			clause += fmt.Sprintf(", and the smallest node for the pod, %s, has %s", smallest.machine.Name, amount(autoscaling.Counted(smallest.Capacity, name)))
		}
		limits := q.limitsFor(waiting)
		raised := limits[name]
		remedy.Summary += " to " + raised.String()
		remedy.PatchType, remedy.Patch = "merge", kube.JSON(map[string]any{"spec": map[string]any{"limits": limits}})
	} else if needed := engine.Amount(engine.Requests(q.form.pod), name); used < limit && used+needed >= limit {
		clause = fmt.Sprintf("its limit of %s %s leaves only %s", amount(limit), name, amount(limit-used))
		remedy.Summary += " to more than " + amount(used+needed)
	}
	obstacle := q.note(fleet.PoolAtLimit, remedy, "%s", clause)
	obstacle.Data = fact.Data{"resource": name, "limit": engine.InBaseUnits(name, limit), "used": engine.InBaseUnits(name, used)}
}

// limitsFor returns the limits that are too low for so many more of the pod, as they would have to be.
func (q *inquiry) limitsFor(waiting int) corev1.ResourceList {
	defer q.engine.Rollback(q.engine.Checkpoint())
	p, form, limits := q.pool, *q.form, corev1.ResourceList{}
	form.class = new(*form.class)
	form.pod = new(*form.pod)
	form.pod.Spec.Tolerations = []corev1.Toleration{{Operator: corev1.TolerationOpExists}} // that is another obstacle
	b := q.newBatch([]*corev1.Pod{q.form.pod}, nil)
	b.ties[form.class], b.left = b.ties[q.form.class], nil
	for range waiting {
		checks := b.checks(&form, nil)
		if c := b.newClaim(p); !b.onClaim(form.pod, &form, checks) && b.add(c, form.pod, &form, checks) {
			b.claims, b.byPods = append(b.claims, c), append(b.byPods, c)
		}
	}
	for name, left := range q.left[p] {
		for _, c := range b.claims {
			left -= autoscaling.Counted(c.offerings[0].Capacity, name)
		}
		if left < 0 {
			limits[name] = engine.Quantity(name, engine.Amount(p.Spec.Limits, name)-left)
		}
	}
	return limits
}
