package diagnose

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/berth/berth/internal/base/fact"
	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/base/words"
	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/internal/cluster/admission"
	"github.com/berth/berth/internal/cluster/store"
	"github.com/berth/berth/internal/cluster/workload"
	"github.com/berth/berth/internal/simulation/controllers"
)

// Outdated reports whether a pod was made from an earlier template than its owner has now.
func Outdated(r store.Reader, pod *corev1.Pod, owner *Owner) bool {
	maker, read := workload.Controller(r, pod)
	if !read || owner.Source != "" || owner.Object == nil || owner.Key != owner.Workload {
		return false
	}
	switch o := owner.Object.(type) {
	case *appsv1.Deployment:
		return outdated(maker, o)
	case *batchv1.CronJob:
		return len(differences(maker.Template, owner.Template)) > 0
	case *appsv1.StatefulSet:
		return pod.Labels[appsv1.ControllerRevisionHashLabelKey] != "" && o.Status.UpdateRevision != "" && !admission.MadeFromPresentTemplate(pod, maker)
	}
	return pod.Labels[admission.TemplateGenerationLabel] != "" && maker.Object.GetAnnotations()[admission.TemplateGenerationAnnotation] != "" && !admission.MadeFromPresentTemplate(pod, maker)
}

// RecreatePod is the change that has pods made again from their owner's present template.
const RecreatePod fact.Code = "RecreatePod"

// Successor diagnoses the pod that would take the place of an outdated one, and returns the change that brings it about.
func Successor(d *Diagnosis) (next *Diagnosis, renew Change) {
	if !Outdated(d.View, d.Pod, d.Owner) {
		return nil, renew
	}
	w, _ := workload.Of(d.Owner.Object)
	sample, _ := w.Sample()
	if set, is := w.Object.(*appsv1.DaemonSet); is {
		sample = workload.DaemonPod(set, d.Pod.Name, controllers.TargetNode(d.Pod))
	}
	if d.View.Admission.Admit(sample) != nil {
		return nil, renew
	}
	pod := cluster.AsIfNew(d.Pod)
	if pod.Spec = sample.Spec; w.Kind == kube.StatefulSet {
		pod.Spec.Volumes = d.Pod.Spec.Volumes // these name the claims of its own ordinal
	}
	subject := d.Subject
	subject.Pod, subject.Replicas = pod, nil
	renew = Change{Code: RecreatePod, Summary: "have the pod made again from the present template", Cost: CostSlip, Renews: true}
	if w.Kind == kube.CronJob {
		renew.Summary = "replace the stuck Job, which has the old template"
	}
	return Pod(d.View, subject), renew
}

// differences names the settings that bear on where a pod goes or on whether it starts, and in which two templates differ.
func differences(a, b *corev1.PodTemplateSpec) (fields []string) {
	of := func(spec *corev1.PodSpec) map[string]any {
		images, resources := map[string]string{}, map[string]corev1.ResourceRequirements{}
		for _, c := range slices.Concat(spec.InitContainers, spec.Containers) {
			images[c.Name], resources[c.Name] = c.Image, c.Resources
		}
		return map[string]any{
			"image": images, "resources": resources, "nodeSelector": spec.NodeSelector, "nodeName": spec.NodeName, "tolerations": spec.Tolerations,
			"affinity": spec.Affinity, "topologySpreadConstraints": spec.TopologySpreadConstraints, "volumes": spec.Volumes,
			"priorityClassName": spec.PriorityClassName, "runtimeClassName": spec.RuntimeClassName, "schedulerName": spec.SchedulerName,
		}
	}
	before, after := of(&a.Spec), of(&b.Spec)
	for _, field := range slices.Sorted(maps.Keys(before)) {
		if !equality.Semantic.DeepEqual(before[field], after[field]) {
			fields = append(fields, field)
		}
	}
	return fields
}

// recently is how long after a rollout has begun it is still the first thing to suspect.
const recently = 24 * time.Hour

// LastChange is a workload's latest rollout, if that is recent or not yet over.
type LastChange struct {
	// Fields is empty if only other settings have changed.
	Fields   []string
	Previous *corev1.PodTemplateSpec
	Note     string
	Undo     Change
}

// LastChangeOf returns nil unless the latest rollout may be to blame for a pod of it, which is nil if none was made.
func LastChangeOf(view *cluster.View, owner *Owner, pod *corev1.Pod) *LastChange {
	if owner.Object == nil || owner.Source != "" || owner.Key != owner.Workload || !owner.Kind.Typed() {
		return nil
	}
	past, present := controllers.PastTemplates(view, owner.Object)
	if len(past) == 0 {
		return nil
	}
	madeAt := revisionTimes(view, owner.Key)
	began := madeAt[present]
	age := view.ReadAt.Sub(began)
	// Once a new pod works, the change is likely not to blame, unless old ones are still waiting to be replaced.
	pods := workload.PodsBelow(view, owner.Key)
	underWay := slices.ContainsFunc(pods, func(other *corev1.Pod) bool { return kube.Ready(other) && Outdated(view, other, owner) })
	if !underWay && (age > recently || slices.ContainsFunc(pods, kube.Ready)) {
		return nil
	}
	latest := slices.Max(slices.Collect(maps.Keys(past)))
	serving := servingRevision(view, pods, past)
	previous := cmp.Or(serving, latest)
	if serving == 0 && pod != nil && pod.Spec.NodeName == "" {
		previous = cmp.Or(placedOtherwise(view, owner.Template, past, madeAt), latest)
	}
	if pod != nil && Outdated(view, pod, owner) && controllers.RevisionNumber(view, pod) <= previous { // it has nothing that an undo takes back
		return nil
	}
	last := &LastChange{Fields: differences(past[previous], owner.Template), Previous: past[previous]}
	when := ""
	if age <= recently && !slices.ContainsFunc(slices.Collect(maps.Values(madeAt)), func(made time.Time) bool { return made.After(began) }) { // nothing shows when an older revision was taken up again
		when = ", " + words.Age(age) + " ago,"
	}
	last.Note = "Its last rollout" + when + " changed " + cmp.Or(words.And(last.Fields), "other settings than its image and its placement") + "."
	last.Undo = Change{
		Code: "UndoRollout", Data: fact.Data{"revision": previous}, Summary: "undo its last rollout", Cost: CostUndo, Renews: owner.Kind == kube.StatefulSet,
		Commands: []kube.Command{kube.Kubectl(owner.Namespace, "rollout", "undo", owner.TypeAndName(), "--to-revision="+strconv.FormatInt(previous, 10))},
		Edits:    []Edit{{Object: owner.Key}},
		Effects:  []string{"That takes back all that the rollout has changed."},
	}
	if previous != latest {
		last.Note = strings.Replace(last.Note, "Its last rollout"+when, "Its last rollouts", 1)
		last.Undo.Summary, last.Undo.Effects = fmt.Sprint("go back to revision ", previous), []string{"That takes back all that the later rollouts have changed."}
		if serving != 0 {
			last.Undo.Summary += ", which still serves"
		}
	}
	if deployment, is := owner.Object.(*appsv1.Deployment); is && deployment.Spec.Paused { // kubectl refuses to undo then
		last.Undo.Commands = slices.Insert(last.Undo.Commands, 0, kube.Kubectl(owner.Namespace, "rollout", "resume", owner.TypeAndName()))
		last.Undo.Effects = append(last.Undo.Effects, "It is then no longer paused.")
	}
	return last
}

// revisionTimes tells when each revision of a workload was first made.
func revisionTimes(r store.Reader, key kube.Key) map[int64]time.Time {
	times := map[int64]time.Time{}
	for obj := range store.Dependents(r, key) {
		switch revision := obj.(type) {
		case *appsv1.ControllerRevision:
			times[revision.Revision] = revision.CreationTimestamp.Time
		case *appsv1.ReplicaSet:
			times[int64(controllers.RevisionOf(revision))] = revision.CreationTimestamp.Time
		}
	}
	return times
}

// placedOtherwise is the revision before the recent ones that changed nothing about placement, such as a restart, or 0.
func placedOtherwise(view *cluster.View, template *corev1.PodTemplateSpec, past map[int64]*corev1.PodTemplateSpec, madeAt map[int64]time.Time) int64 {
	for _, revision := range slices.Backward(slices.Sorted(maps.Keys(past))) {
		if bearOnPlacement(differences(past[revision], template)) {
			return revision
		}
		if view.ReadAt.Sub(madeAt[revision]) > recently {
			break
		}
	}
	return 0
}

func bearOnPlacement(fields []string) bool {
	return slices.ContainsFunc(fields, func(field string) bool { return field != "image" })
}

// servingRevision is the latest past revision that has a ready pod, or 0. After several rollouts that failed, it is not the one before.
func servingRevision(r store.Reader, pods []*corev1.Pod, past map[int64]*corev1.PodTemplateSpec) (serving int64) {
	for _, pod := range pods {
		if revision := controllers.RevisionNumber(r, pod); kube.Ready(pod) && past[revision] != nil {
			serving = max(serving, revision)
		}
	}
	return serving
}

// BlamesRollout returns the last change if that bears on where the pod goes.
func BlamesRollout(d *Diagnosis) *LastChange {
	last := LastChangeOf(d.View, d.Owner, d.Pod)
	if last == nil || d.Only != nil || !bearOnPlacement(last.Fields) {
		return nil
	}
	return last
}
