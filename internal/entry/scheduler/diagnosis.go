package scheduler

import (
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth/berth/internal/advice/diagnose"
	"github.com/berth/berth/internal/base/kube"
)

// Diagnoses come at most five a second, and take at most a twentieth of the loop's time.
const (
	diagnosisInterval = 200 * time.Millisecond
	diagnosisRest     = 19
)

// diagnoses is the line of pods whose refusal has yet to be explained.
type diagnoses struct {
	// line holds keys, so that it keeps no deleted pod in memory.
	line    []kube.Key
	inLine  map[kube.Key]bool
	resting bool
}

func (d *diagnoses) ask(w *queuedPod) {
	if key := kube.KeyOf(w.pod); !d.inLine[key] && len(d.line) < eventBacklog {
		d.line, d.inLine[key] = append(d.line, key), true
	}
}

// diagnoseNext is for when no pod can be tried.
func (t *leaderSession) diagnoseNext() bool {
	d := &t.diagnoses
	if d.resting || t.unsyncedForDiagnoses > 0 || len(d.line) == 0 {
		return false
	}
	key := d.line[0]
	d.line = d.line[1:]
	delete(d.inLine, key)
	w := t.queued[key]
	if w == nil || w.assumed != nil || w.pod.Status.NominatedNodeName != "" {
		return true
	}
	began := time.Now()
	if found := diagnose.EventFor(t.view, w.pod, !t.DetailedEvents); found != nil && w.status.diagnosed.isNews(found.Message(w.pod)) {
		t.events.record(event{
			pod: w.pod, kind: corev1.EventTypeWarning, reason: kube.Diagnosis, action: "Scheduling", message: found.Message(w.pod), annotations: found.Annotations,
		})
	}
	d.resting = true
	t.after(max(diagnosisInterval, diagnosisRest*time.Since(began)), func() { d.resting = false })
	return true
}
