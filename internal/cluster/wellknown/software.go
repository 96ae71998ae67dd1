// Package wellknown knows what Kubernetes, the clouds and common add-ons put on objects. All of it stands in one table,
// with its sources. Berth's verdicts do not depend on it, only their words and the advice.
package wellknown

import (
	"maps"
	"slices"

	"github.com/berth/berth/internal/base/kube"
)

// software is what one program or cloud puts on objects.
type software struct {
	name string
	// source is where its makers say so.
	source string
	// taints go by key, or by a prefix that ends in a slash.
	taints map[string]Taint
	// poolLabels name the pool that a node was made for.
	poolLabels []string
	// spotLabels mark a machine that the cloud may take back, noticeSeconds after it has said so.
	spotLabels    map[string]string
	noticeSeconds int64
	// virtualLabels mark a node that is no machine, and runs no DaemonSet's pod.
	virtualLabels map[string]string
	// domains prefix the labels that describe the machine itself.
	domains []string
	// applies marks the objects that it applies from a source of its own.
	applies []mark
	// onPatch says what it does with a change that kubectl has made to such an object. onAddition is for a change that only
	// adds fields, if that fares differently.
	onPatch, onAddition string
	// owners are its custom resources that pods are made from.
	owners map[kube.Kind]Owner
	// annotations steer it, so a snapshot keeps them.
	annotations []string
}

// mark is a label or an annotation, with any value unless one is given.
type mark struct{ label, annotation, value string }

// known is the table, merged for quick lookups.
var known = func() (all software) {
	all.taints, all.spotLabels = map[string]Taint{}, map[string]string{}
	for _, s := range table {
		maps.Copy(all.taints, s.taints)
		maps.Copy(all.spotLabels, s.spotLabels)
		all.poolLabels = append(all.poolLabels, s.poolLabels...)
		all.domains = append(all.domains, s.domains...)
		all.annotations = append(all.annotations, s.annotations...)
		for _, m := range s.applies {
			if m.annotation != "" {
				all.annotations = append(all.annotations, m.annotation)
			}
		}
	}
	return all
}()

// Annotations lists the annotations of other software that bear on an answer.
func Annotations() []string { return slices.Clone(known.annotations) }
