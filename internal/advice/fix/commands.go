package fix

import (
	"fmt"
	"slices"
	"strings"

	"github.com/wI2L/jsondiff"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth/berth/internal/advice/diagnose"
	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/base/words"
	"github.com/berth/berth/internal/cluster/store"
	"github.com/berth/berth/internal/cluster/workload"
	"github.com/berth/berth/internal/engine"
)

func (opts Options) kubectl(namespace string, args ...string) string {
	return kube.Kubectl(namespace, args...).Line(opts.KubectlFlags)
}

// operation is one step of a JSON patch, with its fields in the order in which people write them.
type operation struct {
	Op    string `json:"op"`
	Path  string `json:"path"`
	Value any    `json:"value,omitempty"`
}

// patchTo returns the JSON patch that turns the owner's template into another.
func patchTo(o *diagnose.Owner, template *corev1.PodTemplateSpec) []operation {
	differences, _ := jsondiff.Compare(o.Template, template) // API types always encode
	prefix := strings.Join(append([]string{""}, o.Path...), "/")
	var patch []operation
	for _, d := range differences {
		patch = append(patch, operation{d.Type, prefix + d.Path, d.Value})
	}
	return patch
}

// patchCommands gives an owner a new template, and has the pending pods made again from it.
func (opts Options) patchCommands(r store.Reader, o *diagnose.Owner, template *corev1.PodTemplateSpec, pending []*corev1.Pod) (commands, effects []string) {
	kind, patch := o.Type(), patchTo(o, template)
	run := func(args ...string) { commands = append(commands, opts.kubectl(o.Namespace, args...)) }
	recreate := func() {
		commands = append(commands, strings.Join([]string{
			opts.kubectl(o.Namespace, "get", kind, o.Name, "-o", "json"),
			opts.kubectl("", "patch", "--local", "-f", "-", "--type=json", "-p", kube.JSON(patch), "-o", "json"),
			opts.kubectl("", "replace", "--force", "-f", "-"),
		}, " | "))
	}
	switch {
	case o.Source != "":
		return nil, nil
	case o.Kind == kube.Pod && slices.ContainsFunc(patch, func(op operation) bool { return op.Op != "add" || !strings.HasPrefix(op.Path, "/spec/tolerations") }):
		template = template.DeepCopy()
		unmergeLabelKeys(&template.Spec)
		patch = patchTo(o, template)
		recreate()
		return commands, []string{"That part of a pod cannot be changed, so the command deletes the pod and creates it anew."}
	case o.Kind != kube.Pod && len(o.Path) == 0:
		return nil, []string{fmt.Sprintf("The pod's spec is written in %s, which Berth has not read: make the change there.", o.TypeAndName())}
	case o.Kind == kube.Job:
		patch = append(patch, withoutGeneratedSelector(o.Object.(*batchv1.Job))...)
		recreate()
		return commands, []string{"A Job's template cannot be changed, so the command deletes the Job and creates it anew: it starts from the beginning."}
	}

	run("patch", kind, o.Name, "--type=json", "-p", kube.JSON(patch))
	if o.Object == nil {
		effects = append(effects, fmt.Sprintf("%s was not read, so the patch assumes that its template reads like the pod.", o.TypeAndName()))
	}
	var names []string
	for _, pod := range pending {
		names = append(names, pod.Name)
	}
	daemons, _ := o.Object.(*appsv1.DaemonSet)
	switch deployment, _ := o.Object.(*appsv1.Deployment); {
	case o.Kind == kube.Pod:
		return commands, nil
	case o.Kind == kube.CronJob && len(pending) > 0:
		job := metav1.GetControllerOfNoCopy(pending[0]).Name
		run("delete", "job", job)
		run("create", "job", job, "--from=cronjob/"+o.Name)
		return commands, append(effects, "The Job that is stuck keeps the old template, so it is replaced.")
	case deployment != nil && deployment.Spec.Paused:
		run("rollout", "resume", kind, o.Name)
	case o.Kind == kube.Deployment || o.Kind == kube.DaemonSet && (daemons == nil || daemons.Spec.UpdateStrategy.Type != appsv1.OnDeleteDaemonSetStrategyType):
	case len(names) > 0:
		run(append([]string{"delete", "pod"}, names...)...)
		effects = append(effects, fmt.Sprintf("A %s does not replace a Pending pod by itself, hence the delete.", o.Kind.Name()))
		if o.Kind != kube.StatefulSet {
			return commands, effects
		}
	}
	if running := workload.CountPlaced(r, o.Key); running > 0 {
		effects = append(effects, fmt.Sprintf("The rollout also replaces its %s.", words.Count(running, "running pod")))
	}
	return commands, effects
}

// withoutGeneratedSelector removes what ties a Job to its old UID, which the API server would refuse in a new one.
func withoutGeneratedSelector(job *batchv1.Job) (patch []operation) {
	if job.Spec.Selector == nil || job.Spec.ManualSelector != nil && *job.Spec.ManualSelector {
		return nil
	}
	patch = append(patch, operation{Op: "remove", Path: "/spec/selector"})
	for _, key := range [...]string{batchv1.ControllerUidLabel, "controller-uid"} {
		if _, labelled := job.Spec.Template.Labels[key]; labelled {
			patch = append(patch, operation{Op: "remove", Path: "/spec/template/metadata/labels/" + strings.ReplaceAll(key, "/", "~1")})
		}
	}
	return patch
}

// unmergeLabelKeys takes out what the API server has merged into a pod's selectors, and would refuse in a new pod.
func unmergeLabelKeys(spec *corev1.PodSpec) {
	unmerge := func(selector *metav1.LabelSelector, keys ...[]string) {
		if selector == nil {
			return
		}
		for _, key := range slices.Backward(slices.Concat(keys...)) {
			if last := len(selector.MatchExpressions) - 1; last >= 0 && selector.MatchExpressions[last].Key == key {
				selector.MatchExpressions = selector.MatchExpressions[:last]
			}
		}
	}
	for _, c := range spec.TopologySpreadConstraints {
		unmerge(c.LabelSelector, c.MatchLabelKeys)
	}
	engine.ForEachAffinityTerm(spec, func(term *corev1.PodAffinityTerm) {
		unmerge(term.LabelSelector, term.MatchLabelKeys, term.MismatchLabelKeys)
	})
}
