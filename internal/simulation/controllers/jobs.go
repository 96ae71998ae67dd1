package controllers

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/base/undo"
	"github.com/berth/berth/internal/cluster/store"
	"github.com/berth/berth/internal/cluster/workload"
)

const (
	firstJobBackoff   = 10 * time.Second
	longestJobBackoff = 10 * time.Minute
	// jobSyncDelay is how long the controller gathers changes to pods before it acts on them.
	jobSyncDelay = time.Second
)

// jobs runs a Job's pods until enough have succeeded. A pod that anyone else deletes has failed.
type jobs struct {
	podOwner
	// ended has each Job's pods that its status does not count yet.
	ended undo.Map[kube.Key, []*corev1.Pod]
	// dismissed has the pods that the controller itself deleted, which count for nothing.
	dismissed undo.Map[kube.Key, bool]
	backoffs  undo.Map[kube.Key, backoff]
	// indexFailures counts the failures of each index of a Job with a backoffLimitPerIndex.
	indexFailures undo.Map[jobIndex, int32]
	// limitsTime is off where pods run for ever for want of knowing better, which must not fail their Job.
	limitsTime bool
	// retimed has the Jobs whose deadline was changed. Theirs counts anyway, if it has passed.
	retimed undo.Map[kube.Key, bool]
	release kube.Release
}

type backoff struct {
	delay time.Duration
	until time.Time
}

func newJobs(env Env, settings Settings) *jobs {
	return &jobs{
		newPodOwner(env, "job-controller"), undo.NewMap[kube.Key, []*corev1.Pod](env.Journal),
		undo.NewMap[kube.Key, bool](env.Journal), undo.NewMap[kube.Key, backoff](env.Journal), undo.NewMap[jobIndex, int32](env.Journal), settings.JobDeadlines,
		undo.NewMap[kube.Key, bool](env.Journal), settings.Release,
	}
}

func (j *jobs) Resume() {
	for _, job := range store.Where(j, func(job *batchv1.Job) bool {
		return job.Status.StartTime != nil && job.Status.Failed > 0 && job.Status.Active < WantedPods(job, job.Status.Active)
	}) {
		j.Soon(Task{Key: kube.KeyOf(job)})
	}
}

// occupies reports whether a pod still holds one of the Job's places.
func occupies(job *batchv1.Job, pod *corev1.Pod) bool {
	if ptr.Deref(job.Spec.PodReplacementPolicy, "") == batchv1.Failed {
		return pod != nil && !kube.Finished(pod)
	}
	return kube.Active(pod)
}

func (j *jobs) Observe(change store.Change) {
	if before, after := store.Versions[*batchv1.Job](change); before != nil && after != nil && !ptr.Equal(before.Spec.ActiveDeadlineSeconds, after.Spec.ActiveDeadlineSeconds) {
		j.retimed.Set(change.Key, true)
	}
	if change.Key.Kind == kube.Job && change.New == nil {
		j.ended.Delete(change.Key)
		j.backoffs.Delete(change.Key)
		j.Cancel(Task{Key: change.Key})
	} else if change.Key.Kind == kube.Job && specChanged(change) {
		j.Soon(Task{Key: change.Key})
	}
	owner, concerned := j.observe(change, ofKind(kube.Job))
	if !concerned {
		return
	}
	before, after := store.Versions[*corev1.Pod](change)
	switch job, _ := j.Get(owner).(*batchv1.Job); {
	case job == nil || j.dismissed.Get(change.Key):
	case occupies(job, before) && !occupies(job, after):
		j.ended.Set(owner, append(j.ended.Get(owner), cmp.Or(after, before)))
	case job.Spec.BackoffLimitPerIndex != nil && before != nil && after != nil && !kube.Finished(before) && kube.Finished(after):
		// An index's back-off runs from the deletion only until the pod has stopped, and then from that moment.
		if b := j.backoffs.Get(owner); b.until.After(j.Now()) {
			j.backoffs.Set(owner, backoff{b.delay, j.Now().Add(b.delay)})
		}
	}
	if after == nil {
		j.dismissed.Delete(change.Key)
	}
	j.Soon(Task{Key: owner})
}

func (j *jobs) Reconcile(task Task) {
	old, _ := j.Get(task.Key).(*batchv1.Job)
	ended := j.ended.Get(task.Key)
	j.ended.Delete(task.Key)
	if old == nil || workload.JobEnd(old) != nil {
		return
	}
	job := new(*old)
	job.Status = *old.Status.DeepCopy()
	suspended := ptr.Deref(job.Spec.Suspend, false)
	j.noteSuspension(job, suspended)

	reason, message := j.account(task, job, ended)
	pods := slices.DeleteFunc(j.openPods(job), func(pod *corev1.Pod) bool { return !occupies(job, pod) })
	wanted := WantedPods(job, int32(len(pods)))
	if reason != "" {
		wanted = 0
	}
	j.resize(task, job, pods, wanted)
	if reason != "" {
		job.Status.Failed += count(pods, kube.Active)
	}

	pods = j.openPods(job)
	job.Status.Active, job.Status.Ready = count(pods, kube.Active), new(count(pods, kube.Ready))
	job.Status.Terminating = new(count(pods, func(pod *corev1.Pod) bool { return pod.DeletionTimestamp != nil }))
	if reason != "" {
		j.mark(job, batchv1.JobFailureTarget, reason, message)
		if *job.Status.Terminating == 0 {
			j.mark(job, batchv1.JobFailed, reason, message)
			j.Record(Event{Object: job, Warning: true, Source: j.source, Reason: reason, Message: message})
		}
	} else if job.Status.Active == 0 && job.Status.Succeeded >= ptr.Deref(job.Spec.Completions, 1) {
		job.Status.CompletionTime = &metav1.Time{Time: j.Now()}
		for _, kind := range [...]batchv1.JobConditionType{batchv1.JobSuccessCriteriaMet, batchv1.JobComplete} {
			j.mark(job, kind, batchv1.JobReasonCompletionsReached, "Reached expected number of succeeded pods")
		}
		j.Record(Event{Object: job, Source: j.source, Reason: "Completed", Message: "Job completed"})
	}
	if !equality.Semantic.DeepEqual(&old.Status, &job.Status) {
		j.Put(job)
	}
}

// openPodsByJob leaves out the pods that have ended and are only kept, of which a Job may have many thousands.
var openPodsByJob = &store.Index{Kind: kube.Pod, Terms: func(obj kube.Object, terms []store.Term) []store.Term {
	pod := obj.(*corev1.Pod)
	if owner, _ := kube.ControllerOf(pod); owner.Kind == kube.Job && (!kube.Finished(pod) || pod.DeletionTimestamp != nil) {
		terms = append(terms, store.Term{owner.Namespace, owner.Name})
	}
	return terms
}}

func (j *jobs) openPods(job *batchv1.Job) []*corev1.Pod {
	return slices.DeleteFunc(store.Only[*corev1.Pod](j.Find(openPodsByJob, store.Term{job.Namespace, job.Name})), func(pod *corev1.Pod) bool {
		return !kube.RefersTo(metav1.GetControllerOfNoCopy(pod), job)
	})
}

// holdsUntil is when a Job lets a stopped pod go. With a backoffLimitPerIndex, that is once the replacement has taken over its
// count of failures. Some releases hold it too while the Job backs off and has Ready pods: they report fewer active pods than
// that, and the API server refuses such a status.
func (j *jobs) holdsUntil(pod *corev1.Pod) time.Time {
	owner, _ := kube.ControllerOf(pod)
	job, _ := j.Get(owner).(*batchv1.Job)
	switch {
	case job == nil || pod.Status.Phase == corev1.PodPending || j.dismissed.Get(kube.KeyOf(pod)):
	case job.Spec.BackoffLimitPerIndex == nil && (ptr.Deref(job.Status.Ready, 0) == 0 || !j.release.Has(kube.JobHoldsPodsInBackoff)):
	case job.Status.Active >= WantedPods(job, job.Status.Active):
	case occupies(job, pod) || len(j.ended.Get(owner)) > 0: // it is not counted yet
		return j.Now().Add(firstJobBackoff)
	case job.Spec.BackoffLimitPerIndex != nil:
		return j.backoffs.Get(owner).until.Add(jobSyncDelay)
	default:
		return j.backoffs.Get(owner).until
	}
	return time.Time{}
}

// WantedPods returns how many pods a Job should have running, given how many it has.
func WantedPods(job *batchv1.Job, running int32) int32 {
	parallelism := ptr.Deref(job.Spec.Parallelism, 1)
	switch {
	case ptr.Deref(job.Spec.Suspend, false) || workload.JobEnd(job) != nil || jobCondition(job, batchv1.JobFailureTarget) != nil:
		return 0
	case job.Spec.Completions != nil:
		return max(0, min(parallelism, *job.Spec.Completions-job.Status.Succeeded-failedIndexes(job).count()))
	case job.Status.Succeeded > 0: // the work queue is empty
		return running
	}
	return parallelism
}

func (j *jobs) noteSuspension(job *batchv1.Job, suspended bool) {
	at := slices.IndexFunc(job.Status.Conditions, func(c batchv1.JobCondition) bool { return c.Type == batchv1.JobSuspended })
	if was := at >= 0 && job.Status.Conditions[at].Status == corev1.ConditionTrue; was != suspended {
		c := j.condition(batchv1.JobSuspended, "JobSuspended", "Job suspended")
		if !suspended {
			c.Status, c.Reason, c.Message, job.Status.StartTime = corev1.ConditionFalse, "JobResumed", "Job resumed", nil
		}
		job.Status.Conditions = append(slices.DeleteFunc(job.Status.Conditions, func(c batchv1.JobCondition) bool { return c.Type == batchv1.JobSuspended }), c)
	}
	if !suspended && job.Status.StartTime == nil {
		job.Status.StartTime = &metav1.Time{Time: j.Now()}
	}
}

func (j *jobs) resize(task Task, job *batchv1.Job, pods []*corev1.Pod, wanted int32) {
	missing := min(int(wanted)-len(pods), j.burst()) // each new pod queues the task again
	if missing < 0 {
		slices.SortFunc(pods, func(a, b *corev1.Pod) int {
			return cmp.Or(cmp.Compare(oneIf(kube.Ready(a)), oneIf(kube.Ready(b))), byAge(b, a))
		})
		for _, pod := range pods[:-missing] {
			if kube.Active(pod) {
				j.dismissed.Set(kube.KeyOf(pod), true)
				j.remove(job, pod)
			}
		}
	}
	if missing <= 0 || !j.Reached(task, j.backoffs.Get(task.Key).until) || !j.mayCreate(task, task.Key) {
		return
	}
	taken := failedIndexes(job)
	for _, pod := range pods {
		if index, indexed := completionIndex(pod); indexed {
			taken = append(taken, span{index, index})
		}
	}
	w, _ := workload.Of(job)
	for index := range parseIndexes(job.Status.CompletedIndexes).with(taken...).others {
		pod := w.NewPod("")
		if ptr.Deref(job.Spec.CompletionMode, "") == batchv1.IndexedCompletion {
			mark := labels.Set{batchv1.JobCompletionIndexAnnotation: strconv.Itoa(index)}
			pod.Labels, pod.Annotations = labels.Merge(pod.Labels, mark), labels.Merge(pod.Annotations, mark)
			pod.GenerateName += strconv.Itoa(index) + "-"
			if job.Spec.BackoffLimitPerIndex != nil {
				pod.Annotations[batchv1.JobIndexFailureCountAnnotation] = fmt.Sprint(j.indexFailures.Get(jobIndex{job.UID, index}))
			}
		}
		if missing--; j.create(task, job, pod) != nil || missing == 0 {
			return
		}
	}
}

func (j *jobs) condition(kind batchv1.JobConditionType, reason, message string) batchv1.JobCondition {
	now := metav1.NewTime(j.Now())
	return batchv1.JobCondition{Type: kind, Status: corev1.ConditionTrue, LastProbeTime: now, LastTransitionTime: now, Reason: reason, Message: message}
}

func (j *jobs) mark(job *batchv1.Job, kind batchv1.JobConditionType, reason, message string) {
	if jobCondition(job, kind) == nil {
		job.Status.Conditions = append(job.Status.Conditions, j.condition(kind, reason, message))
	}
}

func jobCondition(job *batchv1.Job, kind batchv1.JobConditionType) *batchv1.JobCondition {
	if at := slices.IndexFunc(job.Status.Conditions, func(c batchv1.JobCondition) bool { return c.Type == kind && c.Status == corev1.ConditionTrue }); at >= 0 {
		return &job.Status.Conditions[at]
	}
	return nil
}
