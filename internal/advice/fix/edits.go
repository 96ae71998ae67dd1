package fix

import (
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/utils/ptr"

	"github.com/berth/berth/internal/advice/diagnose"
	"github.com/berth/berth/internal/base/kube"
)

// editsFor shows the fields that a new template changes, each whole, as they should stand in the manifest.
func editsFor(o *diagnose.Owner, template *corev1.PodTemplateSpec) []Edit {
	before, after := &o.Template.Spec, &template.Spec
	changed := map[string]any{}
	note := func(into map[string]any, field string, before, after any) {
		if !equality.Semantic.DeepEqual(before, after) {
			into[field] = after
		}
	}
	note(changed, "schedulerName", before.SchedulerName, after.SchedulerName)
	note(changed, "priorityClassName", before.PriorityClassName, after.PriorityClassName)
	note(changed, "nodeSelector", before.NodeSelector, after.NodeSelector)
	note(changed, "topologySpreadConstraints", before.TopologySpreadConstraints, after.TopologySpreadConstraints)
	note(changed, "resources", before.Resources, after.Resources)
	if note(changed, "tolerations", before.Tolerations, after.Tolerations); o.Kind == kube.Pod && changed["tolerations"] != nil {
		added := after.Tolerations[len(before.Tolerations):]
		changed["tolerations"] = slices.Concat(diagnose.Written(after.Tolerations[:len(before.Tolerations)]), added)
	}
	affinity, a, b := map[string]any{}, ptr.Deref(before.Affinity, corev1.Affinity{}), ptr.Deref(after.Affinity, corev1.Affinity{})
	note(affinity, "nodeAffinity", a.NodeAffinity, b.NodeAffinity)
	note(affinity, "podAffinity", a.PodAffinity, b.PodAffinity)
	note(affinity, "podAntiAffinity", a.PodAntiAffinity, b.PodAntiAffinity)

	path := strings.Join(append(slices.Clone(o.Path), "spec"), ".")
	var edits []Edit
	add := func(path string, fields map[string]any) {
		if len(fields) > 0 {
			edits = append(edits, Edit{o.TypeAndName(), path, toYAML(fields)})
		}
	}
	add(path, changed)
	add(path+".affinity", affinity)
	containers := func(field string, before, after []corev1.Container) {
		for i := range after {
			fields := map[string]any{}
			note(fields, "resources", before[i].Resources, after[i].Resources)
			note(fields, "ports", before[i].Ports, after[i].Ports)
			add(path+"."+field+"["+after[i].Name+"]", fields)
		}
	}
	containers("initContainers", before.InitContainers, after.InitContainers)
	containers("containers", before.Containers, after.Containers)
	for i, volume := range after.Volumes {
		fields := map[string]any{}
		note(fields, "persistentVolumeClaim", before.Volumes[i].PersistentVolumeClaim, volume.PersistentVolumeClaim)
		add(path+".volumes["+volume.Name+"]", fields)
	}
	return edits
}

// toYAML keeps the API's order of fields, and writes the innermost maps and lists on one line each.
func toYAML(value any) string {
	var document yaml.Node
	_ = yaml.Unmarshal([]byte(kube.JSON(value)), &document) // JSON is YAML
	var restyle func(n *yaml.Node, depth int)
	restyle = func(n *yaml.Node, depth int) {
		flat := !slices.ContainsFunc(n.Content, func(child *yaml.Node) bool { return child.Kind != yaml.ScalarNode })
		if n.Kind == yaml.ScalarNode && n.Tag == "!!str" {
			_ = n.Encode(n.Value) // this quotes what an older parser would take for a number or a boolean
		} else if !flat || depth < 2 {
			n.Style = 0
		}
		for _, child := range n.Content {
			restyle(child, depth+1)
		}
	}
	restyle(&document, 0)
	var text strings.Builder
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	encoder.CompactSeqIndent()
	_ = encoder.Encode(&document)
	return text.String()
}
