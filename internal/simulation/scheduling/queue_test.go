package scheduling

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/base/undo"
	"github.com/berth/berth/internal/engine"
)

func TestParkedPodWakesOnlyForWhatCouldHelp(t *testing.T) {
	q := NewQueue(&undo.Journal{})
	for name, rule := range map[string]string{"cramped": engine.NodeResourcesFit, "repelled": engine.TaintToleration} {
		q.Park(kube.Key{Name: name}, engine.Hints(&corev1.Pod{}, []string{rule}))
	}
	running, tainted := &corev1.Pod{Spec: corev1.PodSpec{NodeName: "n"}}, &corev1.Node{Spec: corev1.NodeSpec{Taints: []corev1.Taint{{Key: "k"}}}}
	for i, step := range []struct {
		before, after kube.Object
		wakes         string
	}{{nil, running, ""}, {tainted, tainted, ""}, {running, nil, "cramped"}, {tainted, &corev1.Node{}, "repelled"}} {
		woken := ""
		q.Observe(step.before, step.after)
		q.Wake(func(key kube.Key) {
			woken += key.Name
			q.Forget(key)
		})
		if woken != step.wakes {
			t.Errorf("change %d wakes %q, want %q", i, woken, step.wakes)
		}
	}
	if len(q.byHint) > 0 {
		t.Errorf("hints are left over: %v", q.byHint)
	}
}

func TestRollbackParksPodsAgain(t *testing.T) {
	journal, key := &undo.Journal{}, kube.Key{Name: "parked"}
	q := NewQueue(journal)
	q.Park(key, engine.Hints(&corev1.Pod{}, nil))
	mark := journal.Checkpoint()
	q.Forget(key)
	journal.Rollback(mark)
	if !q.Observe(nil, &corev1.Node{}) {
		t.Error("a new node wakes nobody")
	}
}
