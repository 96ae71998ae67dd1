package fix

import (
	"slices"
	"strings"

	"github.com/wI2L/jsondiff"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth/berth/internal/engine"
)

// operation is one step of a JSON patch, with its fields in the order in which people write them.
type operation struct {
	Op    string `json:"op"`
	Path  string `json:"path"`
	Value any    `json:"value,omitempty"`
}

// patchTo returns the JSON patch that turns one value at a path into another.
func patchTo(before, after any, path ...string) []operation {
	differences, _ := jsondiff.Compare(before, after) // API types always encode
	prefix := strings.Join(append([]string{""}, path...), "/")
	var patch []operation
	for _, d := range differences {
		patch = append(patch, operation{d.Type, prefix + d.Path, d.Value})
	}
	return patch
}

// withoutGeneratedSelector removes what ties a Job to its old UID, which the API server would refuse in a new one.
func withoutGeneratedSelector(job *batchv1.Job) (patch []operation) {
	if job.Spec.Selector == nil || job.Spec.ManualSelector != nil && *job.Spec.ManualSelector {
		return nil
	}
	patch = append(patch, operation{Op: "remove", Path: "/spec/selector"})
	for _, key := range [...]string{batchv1.ControllerUidLabel, "controller-uid"} {
		if _, labelled := job.Spec.Template.Labels[key]; labelled {
			patch = append(patch, operation{Op: "remove", Path: "/spec/template/metadata/labels/" + strings.ReplaceAll(key, "/", "~1")})
		}
	}
	return patch
}

// unmergeLabelKeys takes out what the API server has merged into a pod's selectors, and would refuse in a new pod.
func unmergeLabelKeys(spec *corev1.PodSpec) {
	unmerge := func(selector *metav1.LabelSelector, keys ...[]string) {
		if selector == nil {
			return
		}
		for _, key := range slices.Backward(slices.Concat(keys...)) {
			if last := len(selector.MatchExpressions) - 1; last >= 0 && selector.MatchExpressions[last].Key == key {
				selector.MatchExpressions = selector.MatchExpressions[:last]
			}
		}
	}
	for _, c := range spec.TopologySpreadConstraints {
		unmerge(c.LabelSelector, c.MatchLabelKeys)
	}
	engine.ForEachAffinityTerm(spec, func(term *corev1.PodAffinityTerm) {
		unmerge(term.LabelSelector, term.MatchLabelKeys, term.MismatchLabelKeys)
	})
}
