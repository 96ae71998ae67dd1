package why

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/wI2L/jsondiff"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/base/words"
	"github.com/berth/berth/internal/cluster/workload"
)

func (x *Explainer) kubectl(namespace string, args ...string) string {
	if namespace != "" {
		args = append([]string{"-n", namespace}, args...)
	}
	return words.Kubectl(x.KubectlFlags, args...)
}

func compactJSON(value any) string {
	text, _ := json.Marshal(value) // only API types and plain maps come here
	return string(text)
}

// operation is one step of a JSON patch, with its fields in the order in which people write them.
type operation struct {
	Op    string `json:"op"`
	Path  string `json:"path"`
	Value any    `json:"value,omitempty"`
}

// patchTo returns the JSON patch that turns the owner's template into another.
func (o *owner) patchTo(template *corev1.PodTemplateSpec) []operation {
	differences, _ := jsondiff.Compare(o.template, template) // API types always encode
	prefix := strings.Join(append([]string{""}, o.path...), "/")
	var patch []operation
	for _, d := range differences {
		patch = append(patch, operation{d.Type, prefix + d.Path, d.Value})
	}
	return patch
}

// patchCommands gives an owner a new template, and has the pending pods made again from it.
func (x *Explainer) patchCommands(o *owner, template *corev1.PodTemplateSpec, pending []*corev1.Pod) (commands, effects []string) {
	kind, patch := strings.ToLower(o.Kind), o.patchTo(template)
	run := func(args ...string) { commands = append(commands, x.kubectl(o.Namespace, args...)) }
	recreate := func() {
		commands = append(commands, strings.Join([]string{
			x.kubectl(o.Namespace, "get", kind, o.Name, "-o", "json"),
			x.kubectl("", "patch", "--local", "-f", "-", "--type=json", "-p", compactJSON(patch), "-o", "json"),
			x.kubectl("", "replace", "--force", "-f", "-"),
		}, " | "))
	}
	switch {
	case o.source != "":
		return nil, nil
	case o.Kind == "Pod" && slices.ContainsFunc(patch, func(op operation) bool { return op.Op != "add" || !strings.HasPrefix(op.Path, "/spec/tolerations") }):
		template = template.DeepCopy()
		unmergeLabelKeys(&template.Spec)
		patch = o.patchTo(template)
		recreate()
		return commands, []string{"That part of a pod cannot be changed, so the command deletes the pod and creates it anew."}
	case o.Kind != "Pod" && len(o.path) == 0:
		return nil, []string{fmt.Sprintf("The pod's spec is written in %s, which Berth has not read: make the change there.", o.Ref)}
	case o.Kind == "Job":
		patch = append(patch, withoutGeneratedSelector(o.object.(*batchv1.Job))...)
		recreate()
		return commands, []string{"A Job's template cannot be changed, so the command deletes the Job and creates it anew: it starts from the beginning."}
	}

	run("patch", kind, o.Name, "--type=json", "-p", compactJSON(patch))
	if o.object == nil {
		effects = append(effects, fmt.Sprintf("%s was not read, so the patch assumes that its template reads like the pod.", o.Ref))
	}
	var names []string
	for _, pod := range pending {
		names = append(names, pod.Name)
	}
	daemons, _ := o.object.(*appsv1.DaemonSet)
	switch deployment, _ := o.object.(*appsv1.Deployment); {
	case o.Kind == "Pod":
		return commands, nil
	case o.Kind == "CronJob" && len(pending) > 0:
		job := metav1.GetControllerOfNoCopy(pending[0]).Name
		run("delete", "job", job)
		run("create", "job", job, "--from=cronjob/"+o.Name)
		return commands, append(effects, "The Job that is stuck keeps the old template, so it is replaced.")
	case deployment != nil && deployment.Spec.Paused:
		run("rollout", "resume", kind, o.Name)
	case o.Kind == "Deployment" || o.Kind == "DaemonSet" && (daemons == nil || daemons.Spec.UpdateStrategy.Type != appsv1.OnDeleteDaemonSetStrategyType):
	case len(names) > 0:
		run(append([]string{"delete", "pod"}, names...)...)
		effects = append(effects, fmt.Sprintf("A %s does not replace a Pending pod by itself, hence the delete.", o.Kind))
		if o.Kind != "StatefulSet" {
			return commands, effects
		}
	}
	if running := x.placedCount(o.Ref); running > 0 {
		effects = append(effects, fmt.Sprintf("The rollout also replaces its %s.", words.Count(running, "running pod")))
	}
	return commands, effects
}

// Runs reports whether the cluster has a placed pod of a workload.
func (x *Explainer) Runs(ref workload.Ref) bool { return x.placedCount(ref) > 0 }

func (x *Explainer) placedCount(ref workload.Ref) (n int) {
	for _, pod := range x.owners().Pods(ref) {
		if pod.Spec.NodeName != "" && !kube.Finished(pod) {
			n++
		}
	}
	return n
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
