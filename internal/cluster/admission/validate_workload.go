package admission

import (
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/cluster/workload"
)

func (v *validator) workload(w workload.Workload) {
	spec := field.NewPath("spec")
	template := field.NewPath(w.TemplatePath[0], w.TemplatePath[1:]...)
	restartPolicy := template.Child("spec", "restartPolicy")
	switch o := w.Object.(type) {
	case *batchv1.Job:
		v.job(&o.Spec, spec)
		v.selectsTemplate(w, template)
	case *batchv1.CronJob:
		if o.Spec.Schedule == "" {
			v.add(field.Required(spec.Child("schedule"), ""))
		}
		v.job(&o.Spec.JobTemplate.Spec, spec.Child("jobTemplate", "spec"))
	default:
		v.add(apivalidation.ValidateNonnegativeField(int64(w.Replicas), spec.Child("replicas"))...)
		if w.Selector != nil && len(w.Selector.MatchLabels)+len(w.Selector.MatchExpressions) == 0 {
			v.invalid(spec.Child("selector"), w.Selector, "empty selector is invalid for "+w.Type())
		}
		v.selectsTemplate(w, template)
		oneOf(v, restartPolicy, w.Template.Spec.RestartPolicy, corev1.RestartPolicyAlways)
	}
	v.labels(w.Template.Labels, template.Child("labels"))
	v.podSpec(&w.Template.Spec, template.Child("spec"))
	switch o := w.Object.(type) {
	case *appsv1.Deployment:
		v.strategy(&o.Spec.Strategy, spec.Child("strategy"))
	case *appsv1.DaemonSet:
		if o.Spec.UpdateStrategy.Type == appsv1.RollingUpdateDaemonSetStrategyType {
			v.daemonUpdate(o.Spec.UpdateStrategy.RollingUpdate, spec.Child("updateStrategy", "rollingUpdate"))
		}
	case *appsv1.StatefulSet:
		if policy := o.Spec.PodManagementPolicy; policy != appsv1.OrderedReadyPodManagement && policy != appsv1.ParallelPodManagement {
			v.invalid(spec.Child("podManagementPolicy"), policy, "must be 'OrderedReady' or 'Parallel'")
		}
	}
}

func (v *validator) daemonUpdate(update *appsv1.RollingUpdateDaemonSet, path *field.Path) {
	switch unavailable, surge := v.share(update.MaxUnavailable, path.Child("maxUnavailable")), v.share(update.MaxSurge, path.Child("maxSurge")); {
	case unavailable == 0 && surge == 0:
		v.add(field.Required(path.Child("maxUnavailable"), "cannot be 0 when maxSurge is 0"))
	case unavailable != 0 && surge != 0:
		v.invalid(path.Child("maxSurge"), update.MaxSurge, "may not be set when maxUnavailable is non-zero")
	}
}

func (v *validator) selectsTemplate(w workload.Workload, template *field.Path) {
	path := field.NewPath("spec", "selector")
	if w.Selector == nil && w.Kind != kube.DaemonSet {
		v.add(field.Required(path, ""))
	}
	v.labelSelector(w.Selector, path)
	if selector, err := metav1.LabelSelectorAsSelector(w.Selector); err == nil && !selector.Matches(labels.Set(w.Template.Labels)) {
		v.add(field.Invalid(template.Child("metadata", "labels"), w.Template.Labels, "`selector` does not match template `labels`").WithOrigin(SelectorMissesTemplate))
	}
}

func (v *validator) job(job *batchv1.JobSpec, path *field.Path) {
	if job.Parallelism != nil {
		v.add(apivalidation.ValidateNonnegativeField(int64(*job.Parallelism), path.Child("parallelism"))...)
	}
	if job.Completions != nil {
		v.add(apivalidation.ValidateNonnegativeField(int64(*job.Completions), path.Child("completions"))...)
	}
	if job.Template.Spec.RestartPolicy == corev1.RestartPolicyAlways {
		v.add(field.Required(path.Child("template", "spec", "restartPolicy"), `valid values: "OnFailure", "Never"`))
	}
}

func (v *validator) strategy(strategy *appsv1.DeploymentStrategy, path *field.Path) {
	rolling := path.Child("rollingUpdate")
	switch strategy.Type {
	case appsv1.RecreateDeploymentStrategyType:
		if strategy.RollingUpdate != nil {
			v.add(field.Forbidden(rolling, "may not be specified when strategy `type` is 'Recreate'"))
		}
	case appsv1.RollingUpdateDeploymentStrategyType:
		update := strategy.RollingUpdate
		unavailable, surge := v.share(update.MaxUnavailable, rolling.Child("maxUnavailable")), v.amount(update.MaxSurge, rolling.Child("maxSurge"))
		if unavailable == 0 && surge == 0 {
			v.invalid(rolling.Child("maxUnavailable"), update.MaxUnavailable, "may not be 0 when `maxSurge` is 0")
		}
	default:
		v.add(field.NotSupported(path, strategy, []appsv1.DeploymentStrategyType{appsv1.RecreateDeploymentStrategyType, appsv1.RollingUpdateDeploymentStrategyType}))
	}
}
