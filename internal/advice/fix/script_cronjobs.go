package fix

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/robfig/cron/v3"
	batchv1 "k8s.io/api/batch/v1"
	"k8s.io/utils/ptr"

	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/base/words"
	"github.com/berth/berth/internal/cluster/workload"
	"github.com/berth/berth/internal/simulation/steps"
)

// stuckJobs returns the Jobs that the goal's pods belong to, the oldest first.
func (s *script) stuckJobs() (jobs []kube.Object) {
	for _, pod := range s.goal.Stuck {
		if job, read := workload.Controller(s.View, pod); read && job.Kind == kube.Job && !slices.Contains(jobs, job.Object) {
			jobs = append(jobs, job.Object)
		}
	}
	slices.SortStableFunc(jobs, func(a, b kube.Object) int { return a.GetCreationTimestamp().Compare(b.GetCreationTimestamp().Time) })
	return jobs
}

// rerun replaces a CronJob's stuck Jobs, which keep the old template, by one run with the new one.
func (s *script) rerun() {
	o, jobs := s.goal.Owner, s.stuckJobs()
	var names []string
	for _, job := range jobs {
		names = append(names, job.GetName())
	}
	step := steps.JobFrom(o.Key, s.rerunName())
	if len(jobs) > 0 {
		s.run(kube.Kubectl(o.Namespace, append([]string{"delete", "job"}, names...)...))
		effect := words.Agree(len(jobs), "The stuck Job keeps the old template, so it is deleted.", "The stuck Jobs keep the old template, so they are deleted.")
		if catchesUp(o.Object.(*batchv1.CronJob), jobs, s.View.ReadAt) {
			effect += " The CronJob then starts the run that it has missed."
		} else {
			s.show(step.Args)
		}
		s.effects = append(s.effects, effect)
	}
	s.steps = append(s.steps, step)
}

// rerunName is none that a Job has. Under the name of one that the CronJob still lists as active, it would never run again.
func (s *script) rerunName() string {
	o := s.goal.Owner
	job := kube.Key{Kind: kube.Job, Namespace: o.Namespace, Name: o.Name + "-rerun"}
	for n := 2; s.View.Get(job) != nil; n++ {
		job.Name = o.Name + "-rerun" + strconv.Itoa(n)
	}
	return job.Name
}

// catchesUp reports whether a CronJob that forbids concurrent runs has skipped one for these Jobs, and starts that as
// soon as they are gone. A Job by hand would then run beside it.
func catchesUp(cronJob *batchv1.CronJob, jobs []kube.Object, now time.Time) bool {
	spec := &cronJob.Spec
	scheduled := slices.IndexFunc(jobs, func(job kube.Object) bool {
		_, err := strconv.Atoi(strings.TrimPrefix(job.GetName(), cronJob.Name+"-"))
		return err == nil
	})
	schedule, err := cron.ParseStandard("TZ=" + ptr.Deref(spec.TimeZone, "UTC") + " " + spec.Schedule)
	if err != nil || scheduled < 0 || spec.ConcurrencyPolicy != batchv1.ForbidConcurrent || ptr.Deref(spec.Suspend, false) {
		return false
	}
	since := jobs[scheduled].GetCreationTimestamp().Time
	if deadline := spec.StartingDeadlineSeconds; deadline != nil && now.Sub(since) > kube.Seconds(*deadline) {
		since = now.Add(-kube.Seconds(*deadline))
	}
	missed := schedule.Next(since)
	return !missed.IsZero() && !missed.After(now)
}
