package check

import (
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/internal/cluster/admission"
	"github.com/berth/berth/internal/cluster/inventory"
	"github.com/berth/berth/internal/cluster/workload"
	"github.com/berth/berth/internal/engine"
)

// fleet is the nodes, folded so that a rule looks at each different one once. A nil fleet has no nodes.
type fleet struct {
	// classes differ in their taints, or in a label other than the host name. each has a class for every node.
	classes, each classList
	taints        []corev1.Taint
	// taintsByKey and tainted find the taints of a key, and the nodes with a taint as it is written.
	taintsByKey     map[string][]corev1.Taint
	tainted         map[string][]*corev1.Node
	sharesHostNames bool
}

// classList is classes in the order of their names, and by each of their labels.
type classList struct {
	all     []*nodeClass
	byLabel map[[2]string][]*nodeClass
}

func (l *classList) add(class *nodeClass) {
	if l.byLabel == nil {
		l.byLabel = map[[2]string][]*nodeClass{}
	}
	l.all = append(l.all, class)
	for key, value := range class.Labels {
		l.byLabel[[2]string{key, value}] = append(l.byLabel[[2]string{key, value}], class)
	}
}

// selectedBy returns the classes that a pod's nodeSelector and required node affinity allow.
func (l classList) selectedBy(spec *corev1.PodSpec) (selected []*nodeClass) {
	candidates := l.all
	narrow := func(key, value string) {
		if labelled := l.byLabel[[2]string{key, value}]; len(labelled) < len(candidates) {
			candidates = labelled
		}
	}
	for key, value := range spec.NodeSelector {
		narrow(key, value)
	}
	if terms := kube.RequiredNodeTerms(spec); len(terms) == 1 {
		for _, r := range terms[0].MatchExpressions {
			if r.Operator == corev1.NodeSelectorOpIn && len(r.Values) == 1 {
				narrow(r.Key, r.Values[0])
			}
		}
	}
	for _, class := range candidates {
		if engine.Selects(spec, class.Node) {
			selected = append(selected, class)
		}
	}
	return selected
}

// meets reports whether some class meets a requirement.
func (l classList) meets(r engine.Requirement) bool {
	if r.Operator == corev1.NodeSelectorOpIn && !r.Field {
		return slices.ContainsFunc(r.Values, func(value string) bool { return len(l.byLabel[[2]string{r.Key, value}]) > 0 })
	}
	return slices.ContainsFunc(l.all, func(class *nodeClass) bool { return r.Admits(r.ValueOn(class.Node)) })
}

// nodeClass is a node that stands for those like it.
type nodeClass struct {
	*corev1.Node
	names []string
	pool  string
}

// viewOf returns nil unless the cluster or the manifests have nodes.
func viewOf(in Input) *cluster.View {
	read, manifests := in.Cluster, cmp.Or(in.Manifests, &inventory.Inventory{})
	if read == nil {
		// Nodes among the manifests come with nothing that says which other kinds are complete.
		read = &inventory.Inventory{Nodes: manifests.Nodes}
		for _, kind := range [...]kube.Kind{kube.PriorityClass, kube.RuntimeClass, kube.StorageClass, kube.PersistentVolumeClaim} {
			if manifests.Count(kind) == 0 {
				read.Unseen = append(read.Unseen, inventory.Gap{Kind: kind})
			}
		}
	}
	if len(read.Nodes)+len(manifests.Nodes) == 0 {
		return nil
	}
	in.Settings.Admission = admission.Infer(read, manifests, in.Plugins)
	return cluster.New(read, in.Settings)
}

// prepareNodes applies the manifests to the view, and folds its nodes.
func prepareNodes(c *checker) {
	c.engine = c.view.Engine()
	if c.Manifests != nil {
		for _, claim := range c.Manifests.PersistentVolumeClaims {
			_ = c.view.Admission.Admit(claim) // a refusal has been told already
		}
		c.view.Apply(c.Manifests)
		for _, pod := range c.Manifests.Pods {
			if _, owned := workload.Controller(c.objects, pod); !owned {
				c.engine.Set(pod) // one that names its node takes room there
			}
		}
	}
	c.fleet, c.nearlyTolerated = newFleet(c.engine.Nodes()), map[string]bool{}
	c.result.Read.Nodes = len(c.fleet.each.all)
}

func newFleet(nodes []*corev1.Node) *fleet {
	f := &fleet{taintsByKey: map[string][]corev1.Taint{}, tainted: map[string][]*corev1.Node{}}
	byKey := map[string]*nodeClass{}
	hostNames := map[string]bool{}
	for _, node := range nodes {
		hostName := node.Labels[corev1.LabelHostname]
		f.sharesHostNames, hostNames[hostName] = f.sharesHostNames || hostNames[hostName], true
		shared := maps.Clone(node.Labels)
		delete(shared, corev1.LabelHostname)
		key := labels.Set(shared).String()
		for _, taint := range node.Spec.Taints {
			written := taint.ToString()
			if key += " " + written; f.tainted[written] == nil {
				f.taints, f.taintsByKey[taint.Key] = append(f.taints, taint), append(f.taintsByKey[taint.Key], taint)
			}
			f.tainted[written] = append(f.tainted[written], node)
		}
		if byKey[key] == nil {
			byKey[key] = &nodeClass{Node: node, pool: cluster.PoolOf(node).Name}
			f.classes.add(byKey[key])
		}
		byKey[key].names = append(byKey[key].names, node.Name)
		f.each.add(&nodeClass{node, []string{node.Name}, byKey[key].pool})
	}
	return f
}

// classesFor returns classes within which the subject cannot tell the nodes apart.
func (f *fleet) classesFor(s *subject) classList {
	if f == nil {
		return classList{}
	}
	byName := false
	forEachDemand(s, func(d demand) { byName = byName || d.Field || d.Key == corev1.LabelHostname })
	if byName {
		return f.each
	}
	return f.classes
}

func (f *fleet) hasTaintKey(key string) bool { return len(f.taintsByKey[key]) > 0 }

// matches reports whether some node has a taint that a toleration with a key is for.
func (f *fleet) matches(t corev1.Toleration) bool {
	if t.Operator != corev1.TolerationOpExists && !kube.Compares(t) && t.Effect != "" {
		return f.tainted[(&corev1.Taint{Key: t.Key, Value: t.Value, Effect: t.Effect}).ToString()] != nil
	}
	return slices.ContainsFunc(f.taintsByKey[t.Key], func(taint corev1.Taint) bool { return engine.Tolerates([]corev1.Toleration{t}, taint) })
}

// hasOpenNode reports whether the subject could use some node without this toleration.
func (f *fleet) hasOpenNode(s *subject, without corev1.Toleration) bool {
	others := slices.DeleteFunc(slices.Clone(s.spec.Tolerations), func(t corev1.Toleration) bool { return t.MatchToleration(&without) })
	return slices.ContainsFunc(f.classesFor(s).selectedBy(s.spec), func(class *nodeClass) bool { return engine.Passes(others, class.Node) })
}

// reachable reports whether a pod may use a class of nodes when they are healthy and have room.
func reachable(spec *corev1.PodSpec, class *nodeClass) bool {
	return engine.Selects(spec, class.Node) && cluster.PassesLastingTaints(spec.Tolerations, class.Node)
}

func namesIn(classes []*nodeClass) (names []string) {
	for _, class := range classes {
		names = append(names, class.names...)
	}
	slices.Sort(names)
	return names
}
