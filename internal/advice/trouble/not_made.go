package trouble

import (
	"cmp"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/berth/berth/internal/advice/harm"
	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/base/words"
	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/internal/cluster/store"
	"github.com/berth/berth/internal/cluster/workload"
	"github.com/berth/berth/internal/simulation/controllers"
)

// MakerRefused is for a Deployment that cannot make its ReplicaSet, or a CronJob its Job, as under a quota on their number.
// No pod is missing by any count then, and yet the rollout or the run does not happen.
func MakerRefused(r store.Reader, obj kube.Object) *Trouble {
	refused := func(what, message string, since time.Time) *Trouble {
		key := kube.KeyOf(obj)
		_, reason, _ := strings.Cut(message, `" is forbidden: `)
		t := &Trouble{Since: since, Inspect: kube.Kubectl(key.Namespace, "describe", key.Type(), key.Name)}
		if t.Code, t.Clause = harm.PodsRefused, "the API server refuses "+what; message != "" {
			t.Clause += ": " + words.Clause(cmp.Or(reason, message))
		}
		return t
	}
	switch o := obj.(type) {
	case *appsv1.Deployment:
		if c := workload.DeploymentCondition(o, appsv1.DeploymentProgressing); c.Reason == "ReplicaSetCreateError" {
			return refused("the ReplicaSet for its rollout", c.Message, c.LastTransitionTime.Time)
		}
	case *batchv1.CronJob:
		events := cluster.Events(r, kube.KeyOf(o), o.UID, func(e *corev1.Event) bool {
			return e.Reason == controllers.FailedCreate || e.Reason == "SuccessfulCreate"
		})
		if len(events) > 0 && cluster.IsWarning(events[0]) {
			return refused("its Job", events[0].Message, events[0].CreationTimestamp.Time)
		}
	}
	return nil
}
