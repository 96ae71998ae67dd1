package admission

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
)

const defaultTolerationSeconds = 300

func addDefaultTolerations(spec *corev1.PodSpec) {
	for _, key := range [...]string{corev1.TaintNodeNotReady, corev1.TaintNodeUnreachable} {
		if !slices.ContainsFunc(spec.Tolerations, func(t corev1.Toleration) bool {
			return (t.Key == key || t.Key == "") && (t.Effect == corev1.TaintEffectNoExecute || t.Effect == "")
		}) {
			spec.Tolerations = append(slices.Clip(spec.Tolerations), corev1.Toleration{
				Key: key, Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoExecute,
				TolerationSeconds: new(int64(defaultTolerationSeconds)),
			})
		}
	}
}

// mergeTolerations joins two lists and leaves out each toleration that another one covers.
func mergeTolerations(own, extra []corev1.Toleration) []corev1.Toleration {
	all := slices.Concat(own, extra)
	var merged []corev1.Toleration
	for i, t := range all {
		widerFollows := slices.ContainsFunc(all[i+1:], func(later corev1.Toleration) bool {
			return !sameToleration(later, t) && covers(later, t)
		})
		if !widerFollows && !covered(merged, t) {
			merged = append(merged, t)
		}
	}
	return merged
}

func covered(list []corev1.Toleration, t corev1.Toleration) bool {
	return slices.ContainsFunc(list, func(wide corev1.Toleration) bool { return covers(wide, t) })
}

// covers reports whether wide tolerates all that t does, as the API server judges it.
func covers(wide, t corev1.Toleration) bool {
	exists := wide.Operator == corev1.TolerationOpExists
	key := wide.Key == t.Key || wide.Key == "" && exists
	effect := wide.Effect == t.Effect || wide.Effect == ""
	value := exists || t.Operator == corev1.TolerationOpEqual && t.Value == wide.Value
	longEnough := wide.Effect != corev1.TaintEffectNoExecute || wide.TolerationSeconds == nil ||
		t.TolerationSeconds != nil && *t.TolerationSeconds <= *wide.TolerationSeconds
	return key && effect && value && longEnough || sameToleration(wide, t)
}

func sameToleration(a, b corev1.Toleration) bool {
	return a.MatchToleration(&b) && ptr.Equal(a.TolerationSeconds, b.TolerationSeconds)
}

func hasToleration(list []corev1.Toleration, t corev1.Toleration) bool {
	return slices.ContainsFunc(list, func(other corev1.Toleration) bool { return sameToleration(other, t) })
}
