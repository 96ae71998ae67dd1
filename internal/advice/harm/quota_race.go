package harm

import (
	"slices"

	appsv1 "k8s.io/api/apps/v1"

	"github.com/berth/berth/internal/base/fact"
	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/cluster/workload"
)

// doubtQuotaRaces marks each rollout that got its extra pod only while others lacked theirs. Refused controllers back off, so
// chance decides which of them takes the room that a quota gives back.
func doubtQuotaRaces(r *recorder) {
	refused := slices.DeleteFunc(r.sortedTracks(), func(t *track) bool { return t.refusedBy == kube.Key{} })
	for _, t := range refused {
		deployment, is := r.Get(t.key).(*appsv1.Deployment)
		if !is || !t.rolled || t.refusal != "" || deployment.Spec.Strategy.Type == appsv1.RecreateDeploymentStrategyType {
			continue
		}
		w, _ := workload.Of(deployment)
		extra, _ := w.Sample()
		_, unavailable := workload.RollingLimits(deployment)
		rival := slices.ContainsFunc(refused, func(other *track) bool { return other != t && other.refusedBy == t.refusedBy })
		if rival && unavailable == 0 && r.Admission.Admit(extra) == nil && r.Admission.CheckQuota(extra) != nil {
			r.doubt(t.key, fact.Doubt{
				Code: fact.QuotaRace, Worse: true, Hinge: "who first takes the room in the quota " + t.refusedBy.String(),
				Message: "The quota " + t.refusedBy.String() + " has no room for the extra pod of a rollout. That of " + t.key.String() +
					" gets on only while other pods are missing. If they are replaced first, it is stuck.",
			})
		}
	}
}
