package steps

import (
	"errors"

	"github.com/spf13/pflag"
	batchv1 "k8s.io/api/batch/v1"

	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/cluster/workload"
)

// createJob is only for runbooks, since on the command line --from names the dump.
var createJob = Verb{Usage: "create job NAME --from=cronjob/NAME", define: func(flags *pflag.FlagSet) builder {
	from := flags.String("from", "", "the `CronJob`")
	return func(args []string, scope Scope) (Action, error) {
		keys, _ := workload.ParseKeys([]string{*from}, scope.Namespace)
		if len(args) != 2 || kube.KindNamed(args[0]) != kube.Job || len(keys) != 1 || keys[0].Kind != kube.CronJob {
			return nil, errors.New("only create job NAME --from=cronjob/NAME is played: for anything else, apply -f its manifest")
		}
		return JobFrom(keys[0], args[1]).Action, nil
	}
}}

// JobFrom is "create job NAME --from=cronjob/...".
func JobFrom(cronJob kube.Key, name string) Step {
	return Step{Args: kube.Kubectl(cronJob.Namespace, "create", "job", name, "--from="+cronJob.TypeAndName()), Action: actionFunc(func(p *Player) error {
		obj, err := LookUp(p, cronJob)
		if err != nil {
			return err
		}
		template := obj.(*batchv1.CronJob).Spec.JobTemplate.DeepCopy()
		job := &batchv1.Job{ObjectMeta: template.ObjectMeta, Spec: template.Spec}
		job.Namespace, job.Name, job.OwnerReferences = cronJob.Namespace, name, workload.ControlledBy(obj)
		return p.Create(job)
	})}
}
