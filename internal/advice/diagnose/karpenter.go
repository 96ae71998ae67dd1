package diagnose

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/berth/berth/internal/base/fact"
	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/cluster/wellknown"
	"github.com/berth/berth/internal/engine"
)

// nodePool is the part of Karpenter's NodePool that says which pods it can serve.
type nodePool struct {
	Metadata metav1.ObjectMeta `json:"metadata"`
	Spec     struct {
		Limits   corev1.ResourceList `json:"limits"`
		Template struct {
			Metadata metav1.ObjectMeta `json:"metadata"`
			Spec     struct {
				Taints       []corev1.Taint                   `json:"taints"`
				Requirements []corev1.NodeSelectorRequirement `json:"requirements"`
			} `json:"spec"`
		} `json:"template"`
	} `json:"spec"`
	Status struct {
		Resources corev1.ResourceList `json:"resources"`
	} `json:"status"`
}

// prospect is how a NodePool's best node would stand with the pod.
type prospect struct {
	name      string
	pool      *nodePool
	launch    Change
	obstacles []string
	// exceeded names the limit that the pod would exceed, if any.
	exceeded    corev1.ResourceName
	limit, used int64
}

// nodePools judges the pod on a node of each NodePool, and returns them with the best first.
func nodePools(d *Diagnosis) []prospect {
	if d.prospects != nil || d.Only != nil || kube.Daemon(d.Pod) {
		return d.prospects
	}
	d.prospects = []prospect{}
	for obj := range d.View.List(kube.NodePool, "") {
		pool := &nodePool{}
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(obj.(*unstructured.Unstructured).Object, pool); err != nil {
			d.NotJudged = append(d.NotJudged, fact.Unjudged{Code: fact.NodePoolUnreadable, What: fmt.Sprintf("NodePool %s, which cannot be read: %v", obj.GetName(), err)})
			continue
		}
		var best prospect
		for i, zone := range zonesFor(d, pool) {
			if p := prospectOf(d, pool, pool.node(d.Pod, zone)); i == 0 || len(p.obstacles) < len(best.obstacles) {
				best = p
			}
		}
		if Stranger(d, pool.node(d.Pod, "")) == "" {
			d.prospects = append(d.prospects, best)
		}
	}
	slices.SortFunc(d.prospects, func(a, b prospect) int {
		return cmp.Or(cmp.Compare(len(a.obstacles), len(b.obstacles)), cmp.Compare(min(len(a.exceeded), 1), min(len(b.exceeded), 1)), strings.Compare(a.name, b.name))
	})
	return d.prospects
}

// zonesFor lists the zones in which the pool might launch a node. An empty one stands for whichever the pod asks for.
func zonesFor(d *Diagnosis, pool *nodePool) []string {
	zones := map[string]bool{"": true}
	for _, n := range d.Verdict.Nodes {
		zones[n.Node.Labels[corev1.LabelTopologyZone]] = true
	}
	for _, g := range d.groups {
		for _, all := range g.obstacles {
			if volume, isVolume := all[0].(distantVolume); isVolume && len(volume.needs) > 0 && len(volume.needs[0].Values) > 0 {
				zones[volume.needs[0].Values[0]] = true
			}
		}
	}
	for _, r := range pool.Spec.Template.Spec.Requirements {
		for _, zone := range r.Values {
			zones[zone] = zones[zone] || r.Key == corev1.LabelTopologyZone
		}
	}
	maps.DeleteFunc(zones, func(_ string, isZone bool) bool { return !isZone })
	return slices.Sorted(maps.Keys(zones))
}

func prospectOf(d *Diagnosis, pool *nodePool, node *corev1.Node) prospect {
	p := prospect{name: pool.Metadata.Name, pool: pool}
	p.launch = Change{
		Code: "LaunchNode", Subject: p.name, Summary: "Karpenter can then launch a node from its NodePool " + p.name, Cost: CostSlip, Adds: node.Name, Launched: true,
		Effects: []string{"This assumes that one of the pool's instance types is large enough."},
		Cluster: func(e *Draft) { e.Set(node) },
	}
	for _, name := range slices.Sorted(maps.Keys(pool.Spec.Limits)) {
		limit, used, needed := engine.Amount(pool.Spec.Limits, name), engine.Amount(pool.Status.Resources, name), engine.Requested(d.Pod, name)
		if used >= limit || used+needed > limit {
			p.exceeded, p.limit, p.used = name, limit, used
			p.launch.Code = "RaiseNodePoolLimit"
			p.launch.Summary, p.launch.Manual, p.launch.Cost = fmt.Sprintf("raise the %s limit of the NodePool %s", name, p.name), true, CostCapacity
			break
		}
	}
	Try(d, []Change{p.launch}, 0, func(pod *corev1.Pod) {
		for _, o := range d.obstaclesOn(pod, node) {
			switch f := o.describe(d, &group{nodes: []*engine.NodeVerdict{{Node: node}}}, []obstacle{o}); o.(type) {
			case untolerated:
				if d.Discreet {
					f.Detail = "taint"
				}
				p.obstacles = append(p.obstacles, "its "+f.Detail+", which the pod does not tolerate")
			case *demand:
				p.obstacles = append(p.obstacles, "the pod's "+f.Detail)
			case shortage:
				p.obstacles = append(p.obstacles, "the request for "+o.key().subject)
			default:
				if d.Discreet {
					f.Detail = f.Rule
				}
				p.obstacles = append(p.obstacles, "a rule ("+f.Detail+")")
			}
		}
	})
	return p
}

// node returns the node that suits the pod best of those that the pool could launch, in a zone if one is given.
func (p *nodePool) node(pod *corev1.Pod, zone string) *corev1.Node {
	template := &p.Spec.Template
	node := &corev1.Node{Spec: corev1.NodeSpec{Taints: template.Spec.Taints}}
	node.Name = newNodePrefix + "of-" + p.Metadata.Name
	node.Labels = map[string]string{wellknown.KarpenterPool: p.Metadata.Name, corev1.LabelHostname: node.Name}
	maps.Copy(node.Labels, template.Metadata.Labels)

	var choices []corev1.NodeSelectorRequirement
	if zone != "" {
		choices = append(choices, corev1.NodeSelectorRequirement{Key: corev1.LabelTopologyZone, Operator: corev1.NodeSelectorOpIn, Values: []string{zone}})
	}
	usual := []corev1.NodeSelectorRequirement{
		{Key: corev1.LabelOSStable, Operator: corev1.NodeSelectorOpIn, Values: []string{"linux"}},
		{Key: corev1.LabelArchStable, Operator: corev1.NodeSelectorOpIn, Values: []string{"amd64"}},
	}
	for _, r := range slices.Concat(choices, wishes(&pod.Spec), usual, template.Spec.Requirements) {
		if _, settled := node.Labels[r.Key]; settled || r.Operator != corev1.NodeSelectorOpIn {
			continue
		}
		if at := slices.IndexFunc(r.Values, func(value string) bool { return p.allows(r.Key, value) }); at >= 0 {
			node.Labels[r.Key] = r.Values[at]
		}
	}

	allot(node, corev1.ResourcePods, 110)
	allot(node, corev1.ResourceCPU, 1<<40) // for its DaemonSets too
	allot(node, corev1.ResourceMemory, 1<<40)
	for name := range engine.Requests(pod) {
		if !kube.Device(name) || p.mayHave(name) {
			allot(node, name, 1<<40)
		}
	}
	return node
}

// wishes lists all that a pod asks of a node's labels, in any term.
func wishes(spec *corev1.PodSpec) (all []corev1.NodeSelectorRequirement) {
	for key, value := range spec.NodeSelector {
		all = append(all, corev1.NodeSelectorRequirement{Key: key, Operator: corev1.NodeSelectorOpIn, Values: []string{value}})
	}
	for _, term := range kube.RequiredNodeTerms(spec) {
		all = append(all, term.MatchExpressions...)
	}
	return all
}

// allows reports whether the pool can launch a node with a label. Without a requirement on it, Karpenter
// chooses freely among the labels that describe a machine, and sets no others.
func (p *nodePool) allows(key, value string) bool {
	if fixed, labelled := p.Spec.Template.Metadata.Labels[key]; labelled {
		return fixed == value
	}
	if key == wellknown.KarpenterPool {
		return value == p.Metadata.Name
	}
	allowed := wellknown.StatesAFact(key) && !wellknown.IsPoolLabel(key) && key != corev1.LabelHostname && !strings.HasPrefix(key, "node-role.")
	for _, r := range p.Spec.Template.Spec.Requirements {
		if r.Key == key {
			if allowed = (engine.Requirement{NodeSelectorRequirement: r}).Admits(value, true); !allowed {
				return false
			}
		}
	}
	return allowed
}

// mayHave guesses whether the pool's machines have a device: they have had it, or the pool is set up for one.
func (p *nodePool) mayHave(name corev1.ResourceName) bool {
	_, limited := p.Spec.Limits[name]
	_, device, _ := strings.Cut(string(name), "/")
	return limited || engine.Amount(p.Status.Resources, name) > 0 || strings.Contains(p.Metadata.Name+kube.JSON(p.Spec.Template), device)
}

// poolCouldMatch reports whether an autoscaler could launch a node that meets a requirement as it is written.
func poolCouldMatch(d *Diagnosis, r engine.Requirement) bool {
	return slices.ContainsFunc(nodePools(d), func(p prospect) bool {
		return r.Operator == corev1.NodeSelectorOpIn && slices.ContainsFunc(r.Values, func(value string) bool { return p.pool.allows(r.Key, value) })
	})
}
