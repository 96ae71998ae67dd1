package diagnose

import (
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth/berth/internal/base/fact"
	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/base/words"
	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/internal/cluster/wellknown"
	"github.com/berth/berth/internal/engine"
)

// Outlook is what the autoscalers are doing, or could do, about a pod that fits nowhere.
type Outlook struct {
	// Coming says that an autoscaler has announced a node. NodePool names a pool that could launch one.
	Coming   bool
	NodePool string
	Notes    []string
	// cause is set if a pool comes nearer than any node that is there.
	cause *Cause
}

// Hopeful reports whether the pod only has to wait.
func (o Outlook) Hopeful() bool { return o.Coming || o.NodePool != "" }

// OutlookOf reads the autoscalers' events, and judges the pod on a node of each NodePool.
func OutlookOf(d *Diagnosis) (o Outlook) {
	note := func(format string, args ...any) { o.Notes = append(o.Notes, fmt.Sprintf(format, args...)) }
	events := cluster.Events(d.View, kube.KeyOf(d.Pod), d.Pod.UID, func(e *corev1.Event) bool { return wellknown.AutoscalerOf(e) != "" })
	if len(events) > 0 {
		e := events[0]
		who, said := wellknown.AutoscalerOf(e), words.Clause(e.Message)
		switch lower := strings.ToLower(said); {
		case wellknown.AnnouncesNode(e):
			o.Coming = true
			note("%s says: %s.", who, said)
			return o
		case strings.Contains(lower, "max node group size") || strings.Contains(lower, "limit") || strings.Contains(lower, "quota"):
			note("%s adds no node, as a limit is reached: %s.", who, said)
		default:
			note("%s adds no node: %s.", who, said)
		}
	}
	if len(nodePools(d)) == 0 {
		if len(events) == 0 && d.View.Count(kube.NodePool) == 0 && !kube.Daemon(d.Pod) && cluster.Autoscales(d.View) {
			note("No autoscaler has reported on this pod. Berth cannot tell whether one will add a node.")
		}
		return o
	}

	pool := nodePools(d)[0]
	name, hindrance := "Karpenter's NodePool "+pool.name, Cause{Data: fact.Data{"nodePool": pool.name}}
	switch amount := func(value int64) string { return engine.FormatAmount(pool.exceeded, value) }; {
	case len(pool.obstacles) > 0:
		hindrance.Code, hindrance.Clause = NodePoolMismatch, fmt.Sprintf("%s could serve it but for %s", name, words.Some(pool.obstacles, words.Sample))
	case pool.exceeded != "":
		hindrance.Code, hindrance.Data["resource"] = NodePoolAtLimit, pool.exceeded
		hindrance.Clause = fmt.Sprintf("%s could serve it, but has reached its limit of %s %s, with %s in use", name, amount(pool.limit), pool.exceeded, amount(pool.used))
	case len(events) > 0:
		note("%s matches its labels and tolerations, so the trouble is likely in the instance types, which Berth cannot see.", name)
		return o
	default:
		o.NodePool = pool.name
		note("That takes an instance type that is large enough, which Berth cannot see.")
		return o
	}
	// Any other pool was never meant for the pod.
	if len(pool.obstacles) == 0 || len(pool.obstacles) == 1 && (len(d.groups) == 0 || d.groups[0].distance >= byChoice) {
		o.cause = &hindrance
	}
	return o
}
