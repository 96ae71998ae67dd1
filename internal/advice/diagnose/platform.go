package diagnose

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/base/words"
	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/internal/cluster/wellknown"
	"github.com/berth/berth/internal/cluster/workload"
	"github.com/berth/berth/internal/engine"
)

// stranger returns the operating system or the architecture of a node if nothing suggests that the pod can run on it.
// What does is that the pod asks for it, that its replicas run there, or that most of the nodes which it selects have it.
func stranger(d *Diagnosis, node *corev1.Node) string {
	if d.platforms == nil {
		d.platforms = knownPlatforms(d)
	}
	for _, label := range cluster.PlatformLabels {
		if known, value := d.platforms[label], node.Labels[label]; len(known) > 0 && value != "" && !known.Has(value) {
			return value
		}
	}
	return ""
}

// knownPlatforms has no entry for a label that the pod decides on itself.
func knownPlatforms(d *Diagnosis) map[string]sets.Set[string] {
	var all, selected, open []*corev1.Node
	for _, n := range d.Verdict.Nodes {
		if all = append(all, n.Node); !slices.ContainsFunc(n.Blockers, func(b engine.Blocker) bool { return b.Rule() == engine.NodeAffinity }) {
			if selected = append(selected, n.Node); !slices.ContainsFunc(n.Blockers, setsAside) {
				open = append(open, n.Node)
			}
		}
	}
	known := map[string]sets.Set[string]{}
	for _, label := range cluster.PlatformLabels {
		usual := cmp.Or(cluster.UsualValue(open, label), cluster.UsualValue(selected, label), cluster.UsualValue(all, label))
		if os := d.Pod.Spec.OS; os != nil && label == corev1.LabelOSStable {
			usual = string(os.Name)
		}
		if usual == "" || cluster.NamesLabel(&d.Pod.Spec, label) {
			continue
		}
		known[label] = sets.New(usual)
		for _, pod := range workload.Pods(d.View, d.Owner.Workload) {
			if node := d.engine.Node(pod.Spec.NodeName); node != nil && kube.Ready(pod) {
				known[label].Insert(node.Labels[label])
			}
		}
	}
	return known
}

func setsAside(b engine.Blocker) bool {
	taint, isTaint := b.(engine.Untolerated)
	return isTaint && !wellknown.AboutTaint(taint.Key).Transient()
}

// withoutStrangers keeps the nodes that the pod's images are likely built for, unless the question is about one node.
func (d *Diagnosis) withoutStrangers(g *group) *group {
	if d.Node != "" {
		return g
	}
	return g.only(func(node *corev1.Node) bool { return stranger(d, node) == "" })
}

// StrangerRisk is a sentence about those of some nodes that the pod's images may not be built for, or empty.
func StrangerRisk(d *Diagnosis, nodes []string) string {
	var platforms []string
	for _, name := range nodes {
		if node := d.engine.Node(name); node != nil && stranger(d, node) != "" {
			platforms = append(platforms, stranger(d, node))
		}
	}
	if len(platforms) == 0 {
		return ""
	}
	return "It can then land on " + words.And(words.Unique(platforms)) + " nodes. It fails there unless its images are built for them."
}
