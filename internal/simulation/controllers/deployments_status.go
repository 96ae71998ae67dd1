package controllers

import (
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/utils/ptr"

	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/cluster/workload"
)

const (
	rolloutDone     = "NewReplicaSetAvailable"
	rolloutTimedOut = "ProgressDeadlineExceeded"
	rolloutPaused   = "DeploymentPaused"
	rolloutRefused  = "ReplicaSetCreateError"
)

func rolledOut(status *appsv1.DeploymentStatus, replicas int32) bool {
	return status.UpdatedReplicas == replicas && status.Replicas == replicas && status.AvailableReplicas == replicas
}

func (d *deployments) writeStatus(task Task, r *rollout) {
	old := &r.Status
	status := appsv1.DeploymentStatus{
		ObservedGeneration: r.Generation, CollisionCount: old.CollisionCount,
		Replicas:            r.sum(func(g *generation) int32 { return g.active }),
		ReadyReplicas:       r.sum(func(g *generation) int32 { return g.ready }),
		AvailableReplicas:   r.available(),
		UnavailableReplicas: max(0, r.wanted()-r.available()),
	}
	revision := r.Annotations[workload.RevisionAnnotation]
	if r.latest != nil {
		status.UpdatedReplicas, revision = r.latest.active, r.latest.Annotations[workload.RevisionAnnotation]
	}
	if rolledOut(&status, workload.Replicas(r.Deployment)) {
		d.dropHistory(r)
	}
	// A custom workload keeps no conditions, and so has no deadline for its progress.
	if custom, isCustom := r.object.(*unstructured.Unstructured); isCustom {
		if !equality.Semantic.DeepEqual(old, &status) {
			custom = custom.DeepCopy()
			custom.Object["status"], _ = runtime.DefaultUnstructuredConverter.ToUnstructured(&status) // API types always convert
			d.Put(custom)
		}
		return
	}
	status.Conditions = []appsv1.DeploymentCondition{d.availability(r), d.progress(task, r, &status)}
	for _, g := range r.sets {
		if len(g.Status.Conditions) > 0 && len(status.Conditions) == 2 {
			failure := g.Status.Conditions[0]
			status.Conditions = append(status.Conditions, d.condition(r, appsv1.DeploymentReplicaFailure, failure.Status, failure.Reason, failure.Message))
		}
	}
	if old.ObservedGeneration == status.ObservedGeneration && old.Replicas == status.Replicas && old.UpdatedReplicas == status.UpdatedReplicas &&
		old.ReadyReplicas == status.ReadyReplicas && old.AvailableReplicas == status.AvailableReplicas && old.UnavailableReplicas == status.UnavailableReplicas &&
		slices.Equal(old.Conditions, status.Conditions) && revision == r.Annotations[workload.RevisionAnnotation] {
		return
	}
	deployment := new(*r.Deployment)
	deployment.Status = status
	if revision != r.Annotations[workload.RevisionAnnotation] {
		deployment.Annotations = maps.Clone(r.Annotations)
		metav1.SetMetaDataAnnotation(&deployment.ObjectMeta, workload.RevisionAnnotation, revision)
	}
	d.Put(deployment)
}

// condition keeps the times of the condition that the Deployment has, as far as that still holds.
func (d *deployments) condition(r *rollout, kind appsv1.DeploymentConditionType, status corev1.ConditionStatus, reason, message string) appsv1.DeploymentCondition {
	c := workload.DeploymentCondition(r.Deployment, kind)
	now := metav1.NewTime(d.Now())
	if c.Status != status {
		c.LastTransitionTime = now
	}
	if c.Status != status || c.Reason != reason {
		c.LastUpdateTime = now
	}
	c.Type, c.Status, c.Reason, c.Message = kind, status, reason, message
	return c
}

func (d *deployments) availability(r *rollout) appsv1.DeploymentCondition {
	if _, unavailable := workload.RollingLimits(r.Deployment); r.available() < workload.Replicas(r.Deployment)-unavailable {
		return d.condition(r, appsv1.DeploymentAvailable, corev1.ConditionFalse, "MinimumReplicasUnavailable", "Deployment does not have minimum availability.")
	}
	return d.condition(r, appsv1.DeploymentAvailable, corev1.ConditionTrue, "MinimumReplicasAvailable", "Deployment has minimum availability.")
}

func (d *deployments) progress(task Task, r *rollout, status *appsv1.DeploymentStatus) appsv1.DeploymentCondition {
	subject := `Deployment "` + r.Name + `"`
	if r.latest != nil {
		subject = `ReplicaSet "` + r.latest.Name + `"`
	}
	progressing := func(status corev1.ConditionStatus, reason, message string) appsv1.DeploymentCondition {
		return d.condition(r, appsv1.DeploymentProgressing, status, reason, message)
	}
	old := &r.Status
	previous := workload.DeploymentCondition(r.Deployment, appsv1.DeploymentProgressing)
	// Pods that are lost after a rollout has ended do not open it again.
	ended := (previous.Reason == rolloutDone || previous.Type == "" && old.Replicas > 0) && r.latest != nil && r.latest.wanted == r.wanted() && status.Replicas == status.UpdatedReplicas
	switch {
	case r.Spec.Paused:
		return progressing(corev1.ConditionUnknown, rolloutPaused, "Deployment is paused")
	case ended || rolledOut(status, workload.Replicas(r.Deployment)):
		return progressing(corev1.ConditionTrue, rolloutDone, subject+" has successfully progressed.")
	}
	c := progressing(corev1.ConditionTrue, "ReplicaSetUpdated", subject+" is progressing.")
	if old.ObservedGeneration != status.ObservedGeneration || status.UpdatedReplicas > old.UpdatedReplicas || status.ReadyReplicas > old.ReadyReplicas ||
		status.AvailableReplicas > old.AvailableReplicas || status.Replicas-status.UpdatedReplicas < old.Replicas-old.UpdatedReplicas {
		c.LastUpdateTime = metav1.NewTime(d.Now())
	} else if previous.Reason == rolloutTimedOut {
		return previous
	}
	if d.Reached(task, c.LastUpdateTime.Add(kube.Seconds(ptr.Deref(r.Spec.ProgressDeadlineSeconds, 600)))) {
		return progressing(corev1.ConditionFalse, rolloutTimedOut, subject+" has timed out progressing.")
	}
	return c
}

// RolledOut reports whether a workload's status says what kubectl rollout status waits for.
// It is true of kinds that have no rollouts.
func RolledOut(obj kube.Object) bool {
	if deployment := workload.AsDeployment(obj); deployment != nil {
		return rolledOut(&deployment.Status, workload.Replicas(deployment))
	}
	switch o := obj.(type) {
	case *appsv1.StatefulSet:
		rolling := o.Spec.UpdateStrategy.Type != appsv1.OnDeleteStatefulSetStrategyType
		return o.Status.ReadyReplicas >= workload.Replicas(o) && (!rolling || o.Status.UpdatedReplicas >= workload.Replicas(o)-partitionOf(o))
	case *appsv1.DaemonSet:
		rolling := o.Spec.UpdateStrategy.Type != appsv1.OnDeleteDaemonSetStrategyType
		return o.Status.NumberUnavailable == 0 && (!rolling || o.Status.UpdatedNumberScheduled >= o.Status.DesiredNumberScheduled)
	}
	return true
}

// TimedOut reports whether a Deployment has made no progress for longer than its progressDeadlineSeconds.
func TimedOut(obj kube.Object) bool {
	return workload.DeploymentCondition(obj, appsv1.DeploymentProgressing).Reason == rolloutTimedOut
}

// FailsToCreate reports whether the latest pod that a Deployment asked for was refused.
func FailsToCreate(obj kube.Object) bool {
	return workload.DeploymentCondition(obj, appsv1.DeploymentReplicaFailure).Status == corev1.ConditionTrue
}

// Held reports whether a workload replaces no pod by itself when its template changes: it is paused, or updates OnDelete.
func Held(obj kube.Object) bool {
	switch o := obj.(type) {
	case *appsv1.Deployment:
		return o.Spec.Paused
	case *appsv1.StatefulSet:
		return o.Spec.UpdateStrategy.Type == appsv1.OnDeleteStatefulSetStrategyType
	case *appsv1.DaemonSet:
		return o.Spec.UpdateStrategy.Type == appsv1.OnDeleteDaemonSetStrategyType
	}
	return false
}

// CountsNoPods reports whether a controller has seen a workload, and has made no pod for it.
func CountsNoPods(obj kube.Object) bool {
	switch o := obj.(type) {
	case *appsv1.Deployment:
		return o.Status.ObservedGeneration > 0 && o.Status.Replicas == 0
	case *appsv1.ReplicaSet:
		return o.Status.ObservedGeneration > 0 && o.Status.Replicas == 0
	case *appsv1.StatefulSet:
		return o.Status.Replicas == 0 && o.UID != "" // a refusal keeps it from writing any status
	case *appsv1.DaemonSet:
		return o.Status.CurrentNumberScheduled == 0
	case *batchv1.Job:
		return o.Status.StartTime != nil && o.Status.Active == 0
	}
	return false
}
