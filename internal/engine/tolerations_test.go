package engine

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
)

func TestEviction(t *testing.T) {
	const never = time.Duration(-1)
	taint := func(key string) corev1.Taint { return corev1.Taint{Key: key, Effect: corev1.TaintEffectNoExecute} }
	forGood := func(key string) corev1.Toleration {
		return corev1.Toleration{Key: key, Operator: corev1.TolerationOpExists}
	}
	timed := func(key string, seconds int64) corev1.Toleration {
		return corev1.Toleration{Key: key, Effect: corev1.TaintEffectNoExecute, TolerationSeconds: &seconds}
	}
	for name, c := range map[string]struct {
		tolerations []corev1.Toleration
		taints      []corev1.Taint
		by          string
		after       time.Duration
	}{
		"NoSchedule evicts nobody":            {nil, []corev1.Taint{{Key: "a", Effect: corev1.TaintEffectNoSchedule}}, "", never},
		"not tolerated":                       {nil, []corev1.Taint{taint("a")}, "a", 0},
		"the first toleration counts":         {[]corev1.Toleration{timed("a", 30), timed("a", 10)}, []corev1.Taint{taint("a")}, "a", 30 * time.Second},
		"no limit, then a limit":              {[]corev1.Toleration{forGood(""), timed("a", 10)}, []corev1.Taint{taint("a")}, "", never},
		"the shortest across taints":          {[]corev1.Toleration{timed("a", 30), timed("b", 10)}, []corev1.Taint{taint("a"), taint("b")}, "b", 10 * time.Second},
		"one taint of two is not tolerated":   {[]corev1.Toleration{timed("a", 30)}, []corev1.Taint{taint("a"), taint("b")}, "b", 0},
		"an unmatched toleration has no part": {[]corev1.Toleration{timed("b", 1), forGood("a")}, []corev1.Taint{taint("a")}, "", never},
		"negative seconds mean at once":       {[]corev1.Toleration{timed("a", -5)}, []corev1.Taint{taint("a")}, "a", 0},
	} {
		deadline, evicts := Eviction(c.tolerations, c.taints)
		if evicts != (c.after != never) || evicts && (deadline.After != c.after || deadline.Taint.Key != c.by) {
			t.Errorf("%s: got %+v, evicts %v", name, deadline, evicts)
		}
	}
}
