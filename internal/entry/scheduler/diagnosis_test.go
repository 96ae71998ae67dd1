package scheduler

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth/berth/internal/cluster/store"
)

func TestDiagnosesKeepSecretsUnlessAsked(t *testing.T) {
	const secret = "secret-"
	told := 0
	forEachRecording(t, func(path string, objects []store.Object) {
		_, pending := pendingIn(objects)
		home := pending[0].Namespace
		for _, obj := range objects {
			switch o := obj.(type) {
			case *corev1.Node:
				for i := range o.Spec.Taints {
					o.Spec.Taints[i].Key = secret + o.Spec.Taints[i].Key
				}
			case *corev1.Pod:
				if o.Namespace != home {
					o.Name = secret + o.Name
				}
			}
			new(slimmer).slim(obj)
		}
		e, pending := pendingIn(objects)
		for _, pod := range pending {
			if pod.Namespace != home {
				continue
			}
			if cause := causeOf(e, pod, false); strings.Contains(cause, secret) || (cause == "") != (e.Place(pod).Node != "") {
				t.Errorf("%s, %s: %q", path, pod.Name, cause)
			}
			if strings.Contains(causeOf(e, pod, true), secret) {
				told++
			}
		}
	})
	if told == 0 {
		t.Error("no diagnosis names a secret even when asked to")
	}
}
