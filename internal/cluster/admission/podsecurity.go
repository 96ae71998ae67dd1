package admission

import (
	"fmt"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	securityapi "k8s.io/pod-security-admission/api"
	"k8s.io/pod-security-admission/policy"

	"github.com/berth/berth/internal/cluster/store"
	"github.com/berth/berth/internal/cluster/workload"
)

// Insecure is the cause of a [Forbidden] for a pod below the Pod Security level that its namespace enforces.
type Insecure struct {
	Level securityapi.LevelVersion
	// Detail names the rules that it breaks, and how.
	Detail string
}

func (e *Insecure) Error() string {
	return fmt.Sprintf("violates PodSecurity %q: %s", e.Level, e.Detail)
}

var securityChecks = sync.OnceValue(func() policy.Evaluator {
	evaluator, _ := policy.NewEvaluator(policy.DefaultChecks(), nil) // it refuses only checks that are malformed
	return evaluator
})

// checkPodSecurity matters to running workloads too: a level that is set later leaves their pods alone, and refuses the next.
func (c *Chain) checkPodSecurity(pod *corev1.Pod) error {
	namespace := named[*corev1.Namespace](c, pod.Namespace)
	if namespace == nil || namespace.Labels[securityapi.EnforceLevelLabel] == "" {
		return nil
	}
	open := securityapi.LevelVersion{Level: securityapi.LevelPrivileged, Version: securityapi.LatestVersion()}
	levels, _ := securityapi.PolicyToEvaluate(namespace.Labels, securityapi.Policy{Enforce: open, Audit: open, Warn: open}) // a bad label means restricted
	inForce := levels.Enforce
	if release := securityapi.MajorMinorVersion(1, c.Release.MinorOrMatched()); release.Older(inForce.Version) {
		inForce.Version = release
	}
	judge := func(pod *corev1.Pod) policy.AggregateCheckResult {
		return policy.AggregateCheckResults(securityChecks().EvaluatePod(inForce, &pod.ObjectMeta, &pod.Spec))
	}
	result := judge(pod)
	if result.Allowed || c.observed.excuses(pod.Namespace, func(pod *corev1.Pod) bool { return judge(pod).Allowed }) {
		return nil
	}
	return &Insecure{levels.Enforce, result.ForbiddenDetail()}
}

// excuses reports whether a pod that seems to break its namespace's level is likely to be admitted all the same.
func (o *observations) excuses(namespace string, meets func(*corev1.Pod) bool) bool {
	if o == nil {
		return false
	}
	if o.cluster.SnapshotVersion == 1 {
		o.assume("This snapshot has no security contexts: assuming that new pods meet the Pod Security level of their namespace.")
		return true
	}
	mended, known := o.mended[namespace]
	if !known {
		mended = slices.ContainsFunc(store.List[*corev1.Pod](o.objects(), namespace), func(pod *corev1.Pod) bool {
			owner, owned := workload.Controller(o.objects(), pod)
			if !owned || !MadeFromPresentTemplate(pod, owner) || !meets(pod) {
				return false
			}
			sample, _ := owner.Sample()
			return !meets(sample)
		})
		o.mended[namespace] = mended
	}
	if mended {
		o.assume("Pods in %s meet its Pod Security level, and their templates do not: assuming that a webhook mends new pods too.", namespace)
	} else {
		o.assume("Assuming that the API server exempts nothing from the Pod Security level of the namespace %s.", namespace)
	}
	return mended
}
