package controllers

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/cluster/store"
)

type jobIndex struct {
	job   types.UID
	index int
}

func failedIndexes(job *batchv1.Job) indexes {
	return parseIndexes(ptr.Deref(job.Status.FailedIndexes, ""))
}

// JobFailure returns the reason for which a Job has failed or is sure to, or nothing.
func JobFailure(job *batchv1.Job) string {
	if c := cmp.Or(jobCondition(job, batchv1.JobFailed), jobCondition(job, batchv1.JobFailureTarget)); c != nil {
		return c.Reason
	}
	if failedIndexes(job) != nil {
		return batchv1.JobReasonFailedIndexes
	}
	return ""
}

// account counts pods that have ended, and says why the Job has failed, if it has.
func (j *jobs) account(task Task, job *batchv1.Job, ended []*corev1.Pod) (reason, message string) {
	if c := jobCondition(job, batchv1.JobFailureTarget); c != nil {
		return c.Reason, c.Message
	}
	for _, pod := range ended {
		if pod.Status.Phase == corev1.PodSucceeded {
			job.Status.Succeeded++
			j.backoffs.Delete(task.Key)
			if index, indexed := completionIndex(pod); indexed {
				job.Status.CompletedIndexes = parseIndexes(job.Status.CompletedIndexes).with(span{index, index}).String()
			}
		} else if j.countFailure(task, job, pod) == batchv1.PodFailurePolicyActionFailJob {
			reason, message = batchv1.JobReasonPodFailurePolicy, fmt.Sprintf("Pod %s/%s matches a FailJob rule", pod.Namespace, pod.Name)
		}
	}
	switch deadline, failed := job.Spec.ActiveDeadlineSeconds, failedIndexes(job).count(); {
	case reason != "":
	case job.Status.Failed > ptr.Deref(job.Spec.BackoffLimit, 6):
		return batchv1.JobReasonBackoffLimitExceeded, "Job has reached the specified backoff limit"
	case failed > ptr.Deref(job.Spec.MaxFailedIndexes, failed):
		return batchv1.JobReasonMaxFailedIndexesExceeded, "Job has exceeded the specified maximal number of failed indexes"
	case failed > 0 && failed+job.Status.Succeeded >= ptr.Deref(job.Spec.Completions, 1):
		return batchv1.JobReasonFailedIndexes, "Job has failed indexes"
	case deadline != nil && !ptr.Deref(job.Spec.Suspend, false) && j.overdue(task, job.Status.StartTime.Add(kube.Seconds(*deadline))):
		return batchv1.JobReasonDeadlineExceeded, "Job was active longer than specified deadline"
	}
	return reason, message
}

func (j *jobs) countFailure(task Task, job *batchv1.Job, pod *corev1.Pod) batchv1.PodFailurePolicyAction {
	action, delay := j.failureAction(job, pod), 2*j.backoffs.Get(task.Key).delay
	counts := oneIf(action != batchv1.PodFailurePolicyActionIgnore)
	job.Status.Failed += counts
	if index, indexed := completionIndex(pod); indexed && job.Spec.BackoffLimitPerIndex != nil {
		earlier, _ := strconv.Atoi(pod.Annotations[batchv1.JobIndexFailureCountAnnotation]) // 0 if there is none
		failures := int32(earlier) + counts
		j.indexFailures.Set(jobIndex{job.UID, index}, failures)
		if failures > *job.Spec.BackoffLimitPerIndex || action == batchv1.PodFailurePolicyActionFailIndex {
			job.Status.FailedIndexes = new(failedIndexes(job).with(span{index, index}).String())
		}
		delay = firstJobBackoff << min(max(earlier, 0), 6) // each index backs off by itself
	}
	delay = min(max(delay, firstJobBackoff), longestJobBackoff)
	j.backoffs.Set(task.Key, backoff{delay, j.Now().Add(delay)})
	return action
}

// stoppedExitCode is that of a container which SIGTERM ends. It is taken for that of every pod that was told to stop while it ran.
const stoppedExitCode = 143

func (j *jobs) failureAction(job *batchv1.Job, pod *corev1.Pod) batchv1.PodFailurePolicyAction {
	// Only a kubelet reports an exit code. It does so after a forced deletion too, which the Job's finalizer outlasts.
	node := store.Get[*corev1.Node](j, "", pod.Spec.NodeName)
	stopped := node != nil && !Silent(node) && (pod.Status.Phase == corev1.PodRunning || pod.Status.Phase == corev1.PodFailed && pod.DeletionTimestamp != nil)
	for _, rule := range ptr.Deref(job.Spec.PodFailurePolicy, batchv1.PodFailurePolicy{}).Rules {
		codes := rule.OnExitCodes
		if codes != nil && stopped && slices.Contains(codes.Values, stoppedExitCode) == (codes.Operator == batchv1.PodFailurePolicyOnExitCodesOpIn) {
			return rule.Action
		}
		for _, pattern := range rule.OnPodConditions {
			if c := kube.Condition(pod, pattern.Type); c != nil && c.Status == pattern.Status {
				return rule.Action
			}
		}
	}
	return batchv1.PodFailurePolicyActionCount
}

func (j *jobs) overdue(task Task, deadline time.Time) bool {
	if j.limitsTime {
		return j.Reached(task, deadline)
	}
	return j.retimed.Get(task.Key) && !j.Now().Before(deadline)
}
