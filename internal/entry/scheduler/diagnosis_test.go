package scheduler

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth/berth/internal/advice/diagnose"
	"github.com/berth/berth/internal/base/kube"
)

func TestDiagnosesKeepSecretsUnlessAsked(t *testing.T) {
	const secret = "secret-"
	told := 0
	forEachRecording(t, func(path string, objects []kube.Object) {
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
		view, pending := pendingIn(objects)
		for _, pod := range pending {
			if pod.Namespace != home {
				continue
			}
			event := diagnose.EventFor(view, pod, true)
			if event == nil {
				continue
			}
			if said := fmt.Sprint(event.Message(pod), event.Annotations); strings.Contains(said, secret) {
				t.Errorf("%s, %s: %q", path, pod.Name, said)
			}
			if strings.Contains(diagnose.EventFor(view, pod, false).Message(pod), secret) {
				told++
			}
		}
	})
	if told == 0 {
		t.Error("no diagnosis names a secret even when asked to")
	}
}
