package why

import (
	"regexp"
	"slices"
	"strings"

	"github.com/berth/berth/internal/advice/diagnose"
	"github.com/berth/berth/internal/base/kube"
)

var namedTaint = regexp.MustCompile(`taint( \{[^}]*\}|\(s\))`)

// reasonsIn gives a scheduler's reasons, without their counts and the taints that older releases name.
func reasonsIn(message string) []string {
	_, reasons, _ := strings.Cut(message, "nodes are available: ")
	reasons = namedTaint.ReplaceAllString(reasons, "taint")
	reasons, _, _ = strings.Cut(reasons+" ", ". ")
	list := strings.Split(reasons, ", ")
	for i := range list {
		list[i] = strings.TrimLeft(list[i], "0123456789 ")
	}
	slices.Sort(list)
	return slices.Compact(list)
}

// compareWithScheduler shows the scheduler's last word where it is not Berth's.
func compareWithScheduler(d *diagnose.Diagnosis, a *Answer) {
	recorded := kube.SchedulerRefusal(d.Pod)
	if recorded == "" || slices.Equal(reasonsIn(recorded), reasonsIn(a.SchedulerMessage)) {
		return
	}
	a.RecordedMessage = recorded
	if a.Status == Schedulable {
		a.Notes = append(a.Notes, "The scheduler last refused it. Either the cluster has changed since, and it tries again within five minutes, "+
			"or it has rules that Berth was not given (see --scheduler-config), or the dump lacks some pods.")
	}
}
