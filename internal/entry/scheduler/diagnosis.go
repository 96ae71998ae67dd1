package scheduler

import (
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/cluster/inventory"
	"github.com/berth/berth/internal/engine"
	"github.com/berth/berth/internal/question/why"
)

// Diagnoses come at most five a second, and take at most a twentieth of the loop's time.
const (
	diagnosisInterval = 200 * time.Millisecond
	diagnosisRest     = 19
)

// diagnoses is the line of pods whose refusal has yet to be explained.
type diagnoses struct {
	// line holds names, so that it keeps no deleted pod in memory.
	line    []name
	inLine  map[name]bool
	resting bool
}

func (d *diagnoses) ask(w *waiter) {
	if n := nameOf(w.pod); !d.inLine[n] && len(d.line) < eventBacklog {
		d.line, d.inLine[n] = append(d.line, n), true
	}
}

// diagnoseNext is for when no pod can be tried.
func (t *term) diagnoseNext() bool {
	d := &t.diagnoses
	if d.resting || len(d.line) == 0 {
		return false
	}
	n := d.line[0]
	d.line = d.line[1:]
	delete(d.inLine, n)
	w := t.waiters[n]
	if w == nil || w.assumed != nil || w.pod.Status.NominatedNodeName != "" {
		return true
	}
	began := time.Now()
	if cause := causeOf(t.engine, w.pod, t.DetailedEvents); cause != "" && w.status.diagnosed.isNews(cause) {
		t.events.record(event{pod: w.pod, kind: corev1.EventTypeWarning, reason: kube.Diagnosis, action: "Scheduling", message: kube.DiagnosisMessage(w.pod, cause)})
	}
	d.resting = true
	t.after(max(diagnosisInterval, diagnosisRest*time.Since(began)), func() { d.resting = false })
	return true
}

func causeOf(e *engine.Engine, pod *corev1.Pod, detailed bool) string {
	return why.New(e, &inventory.Inventory{}, why.Options{Discreet: !detailed}).Cause(pod)
}
