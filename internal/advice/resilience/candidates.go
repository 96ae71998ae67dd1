package resilience

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/berth/berth/internal/advice/diagnose"
	"github.com/berth/berth/internal/advice/fix"
	"github.com/berth/berth/internal/base/fact"
	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/base/words"
	"github.com/berth/berth/internal/cluster/autoscaling"
	"github.com/berth/berth/internal/cluster/workload"
	"github.com/berth/berth/internal/simulation/controllers"
	"github.com/berth/berth/internal/simulation/steps"
)

// The changes.
const (
	AddReplicas   fact.Code = "AddReplicas"
	SpreadOut     fact.Code = "SpreadOut"
	RebuildMember fact.Code = "RebuildMember"
	AddHeadroom   fact.Code = "AddHeadroom"
	AddBudget     fact.Code = "AddBudget"
)

// subject is a workload that is to be made safer.
type subject struct {
	*adviser
	fate
	owner *diagnose.Owner
	pods  []*corev1.Pod
}

// candidates returns what may help a workload, the least first.
func (a *adviser) candidates(f fate) (changes []Change) {
	s := &subject{adviser: a, fate: f, pods: slices.DeleteFunc(workload.Pods(a.cluster, f.Key), func(pod *corev1.Pod) bool { return !kube.Placed(pod) })}
	if len(s.pods) == 0 {
		return nil
	}
	s.owner = diagnose.OwnerOf(a.cluster, s.pods[0])
	w, editable := workload.OfAny(s.owner.Object)
	editable = editable && !s.owner.Indirect() && w.Selector != nil && w.Kind != kube.DaemonSet && w.Kind != kube.Job && w.Kind != kube.CronJob
	switch {
	case !editable || !f.Fails():
	case f.fall == LosesItsPlaces:
		changes = s.budget(w)
	case w.Kind != kube.StatefulSet && kube.NamesClaim(&w.Template.Spec) && f.fall == OneReplica: // a second pod would share its disk
	case f.fall == OneReplica:
		changes = slices.Concat(s.reshape(w, true, 2), s.reshape(w, false, 2))
	default:
		changes = s.reshape(w, true, 0)
		if !f.LosesQuorum() && w.Kind != kube.StatefulSet { // it has too few even when spread
			changes = append(changes, s.reshape(w, true, w.Replicas+int32(f.ReadyBefore-f.ReadyAtWorst))...)
		}
		changes = append(changes, s.rebuild(w)...)
	}
	if f.stay == NoRoomElsewhere || f.preempted {
		changes = slices.Concat(changes, s.headroom(1), s.headroom(2), s.headroom(4))
	}
	return changes
}

// reshape spreads a workload, or gives it so many replicas, or both. That is one patch, so that the new pod comes before the old one goes.
func (s *subject) reshape(w workload.Workload, spread bool, replicas int32) []Change {
	c, spec := diagnose.Change{Code: SpreadOut}, fact.Data{}
	if spread {
		fields := fact.Data{"topologySpreadConstraints": s.constraints(w)}
		c.Summary, spec["template"] = "spread it over "+s.Noun()+"s", fact.Data{"spec": fields}
		c.Edits = []diagnose.Edit{{Object: w.Key, Path: "spec.template.spec", Fields: fields}}
	} else {
		c.Effects = []string{"Nothing but the scheduler's preference keeps them apart."}
	}
	if replicas > 0 {
		c.Code, c.Summary, spec["replicas"] = AddReplicas, words.Joined(", and ", fmt.Sprintf("run %d replicas", replicas), c.Summary), replicas
		edit := diagnose.Edit{Object: w.Key, Path: "spec", Fields: fact.Data{"replicas": replicas}}
		if hpa, scaled := autoscaling.HPAOf(s.cluster, w.Key); scaled {
			raise, bounds := diagnose.RaiseHPA(hpa, replicas)
			c.Commands, edit = []kube.Command{raise}, bounds
		}
		if c.Edits = append(c.Edits, edit); w.Replicas == 1 {
			c.Effects = append(c.Effects, "Do this only if it can run as several.")
		}
	}
	c.Commands = slices.Insert(c.Commands, 0, kube.Kubectl(w.Namespace, "patch", w.TypeAndName(), "--type=merge", "-p", kube.JSON(fact.Data{"spec": spec})))
	f, list, err := s.advisor.Write(fix.Goal{Owner: s.owner}, []diagnose.Change{c})
	if err != nil {
		return nil
	}
	return []Change{{Code: c.Code, Workload: s.Key.Path(), Summary: f.Summary, Commands: f.Commands, Edits: f.Edits, Effects: f.Effects, steps: list}}
}

// constraints returns the workload's own, with a hard one over what fails.
func (s *subject) constraints(w workload.Workload) []corev1.TopologySpreadConstraint {
	hard := corev1.TopologySpreadConstraint{
		MaxSkew: 1, TopologyKey: s.step.Label(), WhenUnsatisfiable: corev1.DoNotSchedule, LabelSelector: w.Selector, NodeTaintsPolicy: new(corev1.NodeInclusionPolicyHonor),
	}
	if w.Kind == kube.Deployment {
		hard.MatchLabelKeys = []string{appsv1.DefaultDeploymentUniqueLabelKey}
	}
	return append(slices.DeleteFunc(slices.Clone(w.Template.Spec.TopologySpreadConstraints), func(c corev1.TopologySpreadConstraint) bool { return c.TopologyKey == hard.TopologyKey }), hard)
}

// rebuild is for the members of a StatefulSet whose disks keep them together. No command is given for what deletes data.
func (s *subject) rebuild(w workload.Workload) []Change {
	set, isStateful := w.Object.(*appsv1.StatefulSet)
	changes := s.reshape(w, true, 0)
	if !isStateful || len(set.Spec.VolumeClaimTemplates) == 0 || len(changes) == 0 {
		return nil
	}
	// It survives if no place has more than it can do without.
	spare, inPlace := s.ReadyBefore-max(s.Needs, 1), map[string]int{}
	var moved []string
	var first []steps.Step
	for _, pod := range slices.SortedFunc(slices.Values(s.pods), func(a, b *corev1.Pod) int { return cmp.Or(len(a.Name)-len(b.Name), strings.Compare(a.Name, b.Name)) }) {
		place := s.placeOf(pod)
		if inPlace[place]++; inPlace[place] <= spare {
			continue
		}
		moved = append(moved, pod.Name)
		for _, claim := range set.Spec.VolumeClaimTemplates {
			step, _ := steps.Parse(kube.Kubectl(pod.Namespace, "delete", "pvc", claim.Name+"-"+pod.Name, "--wait=false"), steps.Scope{}) // it is well-formed
			first = append(first, step)
		}
	}
	if len(moved) == 0 {
		return nil
	}
	c := &changes[0]
	c.Summary = fmt.Sprintf("%s, and build %s anew in another %s", c.Summary, words.And(moved), s.Noun())
	c.Code, c.Manual, c.Commands, c.steps = RebuildMember, true, []string{}, append(first, c.steps...)
	c.Effects = []string{"A disk cannot move, so that member needs a new one, and must get its data from the others. Follow the software's own procedure, one member at a time."}
	return changes
}

func (s *subject) placeOf(pod *corev1.Pod) string {
	if node := s.cluster.Engine().Node(pod.Spec.NodeName); node != nil && s.Each != "node" {
		part, _ := s.step.PartOf(node)
		return part
	}
	return pod.Spec.NodeName
}

// headroom adds nodes like those that the workload runs on: in each of its places or, if single nodes fail, in one.
func (s *subject) headroom(count int) []Change {
	models := map[string]string{}
	for _, pod := range s.pods {
		if len(models) == 0 || s.Each != "node" {
			models[s.placeOf(pod)] = cmp.Or(models[s.placeOf(pod)], pod.Spec.NodeName)
		}
	}
	c, likes := Change{Code: AddHeadroom, Workload: s.Key.Path(), Manual: true, Commands: []string{}}, slices.Sorted(maps.Values(models))
	for _, like := range likes {
		step, _ := steps.Parse([]string{"add", "nodes", "--like", like, "--count", strconv.Itoa(count)}, steps.Scope{}) // it is well-formed
		c.steps = append(c.steps, step)
	}
	c.Summary = fmt.Sprintf("add %s like %s%s", words.Count(count, "node"), words.Agree(len(likes), "", "each of "), words.And(likes))
	if s.cluster.Autoscaled() {
		c.Effects = []string{"An autoscaler removes nodes that stand idle, unless its minimum or placeholder pods keep them."}
	}
	return []Change{c}
}

// budget has the scheduler prefer other victims.
func (s *subject) budget(w workload.Workload) []Change {
	if len(controllers.BudgetsOf(s.cluster, s.pods[0])) > 0 {
		return nil
	}
	budget := &policyv1.PodDisruptionBudget{
		ObjectMeta: metav1.ObjectMeta{Namespace: w.Namespace, Name: w.Name},
		Spec:       policyv1.PodDisruptionBudgetSpec{Selector: w.Selector, MaxUnavailable: new(intstr.FromInt32(1))},
	}
	if s.cluster.Get(kube.KeyOf(budget)) != nil {
		return nil
	}
	command := kube.Kubectl(w.Namespace, "create", "pdb", w.Name, "--selector="+metav1.FormatLabelSelector(w.Selector), "--max-unavailable=1")
	return []Change{{
		Code: AddBudget, Workload: s.Key.Path(), Summary: "give it a PodDisruptionBudget, so that preemption takes other pods first",
		Commands: []string{command.Line(s.advisor.KubectlFlags)}, steps: []steps.Step{steps.Applied([]kube.Object{budget})},
	}}
}
