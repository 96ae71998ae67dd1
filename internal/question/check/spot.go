package check

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/berth/berth/internal/base/words"
	"github.com/berth/berth/internal/cluster/wellknown"
)

func checkSpot(c *checker, s *subject, selected []*nodeClass) {
	open := slices.DeleteFunc(slices.Clone(selected), func(class *nodeClass) bool { return !reachable(&s.pod.Spec, class) })
	spot := slices.DeleteFunc(slices.Clone(open), func(class *nodeClass) bool { return !wellknown.IsSpot(class.Node) })
	if len(spot) == 0 || s.agent {
		return
	}
	precious := ""
	if s.isStateful() {
		precious = "keeps state"
	} else if s.isCritical() {
		precious = "is critical"
	}
	if precious != "" && len(spot) == len(open) {
		c.report(onlyOnSpot, s.Object, s.at("nodeSelector"),
			fmt.Sprintf("It %s, but can land only on spot nodes (%s), which the cloud may take back all at once.", precious, words.Some(namesIn(spot), 2)),
			"Let it use on-demand nodes: select those, or only prefer spot.")
	}

	notice := wellknown.NoticeSeconds(spot[0].Node)
	for _, class := range spot {
		notice = min(notice, wellknown.NoticeSeconds(class.Node))
	}
	grace, stay := ptr.Deref(s.spec.TerminationGracePeriodSeconds, corev1.DefaultTerminationGracePeriodSeconds), int64(0)
	field := s.at("terminationGracePeriodSeconds")
	for i, t := range s.spec.Tolerations {
		// Tolerations for a sick node are no answer to a notice.
		if class := wellknown.AboutTaint(t.Key).Class; t.TolerationSeconds != nil && *t.TolerationSeconds > stay && t.Key != "" && class != wellknown.Sick && class != wellknown.Starting {
			stay, field = *t.TolerationSeconds, s.at(indexed("tolerations", i))
		}
	}
	if stay <= notice-grace {
		return
	}
	severity, takes := Warning, fmt.Sprintf("Its grace period of %d seconds outlasts", grace)
	if precious == "" {
		severity = Note
	}
	if stay > 0 {
		takes = fmt.Sprintf("Its toleration of %d seconds and its grace period of %d outlast", stay, grace)
	}
	c.reportAs(severity, outlastsNotice, s.Object, field, fmt.Sprintf("%s the %d seconds' notice of the spot nodes that it can land on, so it may be cut off.", takes, notice),
		fmt.Sprintf("Keep the two within %d seconds, or keep it off spot nodes.", notice))
}
