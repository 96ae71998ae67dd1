package scheduler

import (
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"k8s.io/apimachinery/pkg/util/validation"
)

func TestEventsStayWithinTheAPIServersLimits(t *testing.T) {
	pod := queuedPodFor(strings.Repeat("a-", 126)+"a", 0, 0).pod
	pod.Spec.SchedulerName = "berth"
	e := (&event{pod: pod, message: "x" + strings.Repeat("é", 1000), at: time.Now()}).object(strings.Repeat("h", 200))
	if faults := validation.IsDNS1123Subdomain(e.Name); len(faults) > 0 {
		t.Error(faults)
	}
	if len(e.Message) > 1024 || !utf8.ValidString(e.Message) || len(e.ReportingInstance) > 128 {
		t.Errorf("got %+v", e)
	}
}
