package check

import (
	"fmt"
	"iter"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"

	"github.com/berth/berth/internal/advice/diagnose"
	"github.com/berth/berth/internal/advice/harm"
	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/base/words"
	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/internal/cluster/admission"
	"github.com/berth/berth/internal/cluster/autoscaling"
	"github.com/berth/berth/internal/cluster/store"
	"github.com/berth/berth/internal/cluster/workload"
)

// revision is a workload before and after a change. The side before has no subject if the workload is new.
type revision struct {
	*difference
	was, is side
}

// side is a workload among the manifests of one version.
type side struct {
	c *checker
	*subject
}

func (r *revision) check(deploy *harm.Outcome) {
	checkDependencies(r)
	if r.was.subject != nil && !r.was.partial && !r.is.refused {
		checkUpdate(r)
		checkSurvival(r)
		checkBudgetKept(r)
		checkNewReach(r)
		checkStrategy(r)
	}
	if !r.is.refused && !r.is.has(fitsNowhere, tooFewPlaces) {
		checkScaling(r)
	}
	if deploy != nil && !r.is.refused {
		checkDeploy(r, deploy)
	}
}

func (r *revision) report(rule *Rule, field, message, fix string) {
	r.reportAs(rule.Severity, rule, field, message, fix)
}

func (r *revision) reportAs(severity Severity, rule *Rule, field, message, fix string) map[string]any {
	data := r.is.c.reportAs(severity, rule, r.is.Object, field, message, fix)
	data["workload"] = r.is.workload.Path()
	return data
}

// has reports whether one of some rules has fired on the workload.
func (s side) has(rules ...*Rule) bool {
	return s.subject != nil && slices.ContainsFunc(s.c.result.Findings, func(f Finding) bool {
		return f.Object == s.key.Describe() && slices.Contains(rules, RuleNamed(f.Rule))
	})
}

// beside returns the objects of a kind in the workload's namespace, as they are once the manifests are applied.
func (s side) beside(kind kube.Kind) []kube.Object {
	return s.found(func(r store.Reader) iter.Seq[kube.Object] { return r.List(kind, s.key.Namespace) })
}

// found searches what is examined, and the cluster's other objects.
func (s side) found(search func(store.Reader) iter.Seq[kube.Object]) []kube.Object {
	objects := slices.Collect(search(s.c.objects))
	if s.c.view != nil {
		for obj := range search(s.c.view) {
			if s.c.objects.Get(kube.KeyOf(obj)) == nil {
				objects = append(objects, obj)
			}
		}
	}
	return objects
}

func (s side) hpa() (autoscaling.HPA, bool) {
	for _, obj := range s.found(func(r store.Reader) iter.Seq[kube.Object] {
		return r.Find(scalersByTarget, store.Term{s.key.Namespace, s.key.Name})
	}) {
		if kube.KindOf(obj) != kube.HorizontalPodAutoscaler {
			continue
		}
		if hpa, readable := autoscaling.ReadHPA(obj); readable && hpa.Target == s.key {
			return hpa, true
		}
	}
	return autoscaling.HPA{}, false
}

// checkUpdate finds what the API server takes in a new object, and refuses as a change.
func checkUpdate(r *revision) {
	if kind := r.is.key.Kind; !r.was.refused && (kind == kube.Deployment || kind == kube.StatefulSet || kind == kube.DaemonSet) {
		bare := admission.New(nil)
		bare.Release = r.is.c.release
		reportRefusal(r.is.c, r.is.Object, "", bare.AdmitChange(r.was.Object, r.is.DeepCopyObject().(kube.Object)))
	}
}

// checkStrategy finds a Deployment of several replicas that now stops them all for a rollout.
func checkStrategy(r *revision) {
	stopsAll := func(s side, replicas int) bool {
		deployment, is := s.Object.(*appsv1.Deployment)
		if !is || deployment.Spec.Strategy.RollingUpdate == nil {
			return is
		}
		sized := *deployment
		sized.Spec.Replicas = new(int32(replicas))
		_, unavailable := workload.RollingLimits(&sized)
		return int(unavailable) >= replicas
	}
	if before, after := r.leastReplicas(); after > 1 && stopsAll(r.is, after) && !stopsAll(r.was, before) {
		r.report(rolloutStopsAll, "spec.strategy", fmt.Sprintf("A rollout now stops all its %d replicas before a new one is Ready, so each is an outage.", after), "Keep a rolling update that leaves some running.")
	}
}

// checkDependencies finds what the pods name, and the change removes.
func checkDependencies(r *revision) {
	spec, namespace := r.is.spec, r.is.key.Namespace
	need := func(field string, kind kube.Kind, name *string) {
		key := kube.Key{Kind: kind}
		if kind.Namespaced() {
			key.Namespace = namespace
		}
		if name != nil {
			key.Name = *name
		}
		if r.removed[key] && !r.is.has(refused, fitsNowhere) {
			r.report(dependencyRemoved, r.is.at(field), "The change removes "+key.Describe()+", without which none of its new pods can start.", "Keep it, or take it out of the workload too.")
		}
	}
	if key := (kube.Key{Kind: kube.Namespace, Name: namespace}); r.removed[key] && !slices.ContainsFunc(r.is.c.result.Findings, func(f Finding) bool { return f.Data["namespace"] == namespace }) {
		r.reportAs(Warning, dependencyRemoved, "metadata", "The change removes the Namespace "+namespace+", and so deletes this workload and all else in it.", "Keep the Namespace.")["namespace"] = namespace
	}
	need("priorityClassName", kube.PriorityClass, &spec.PriorityClassName)
	need("runtimeClassName", kube.RuntimeClass, spec.RuntimeClassName)
	for i, volume := range spec.Volumes {
		if claim := volume.PersistentVolumeClaim; claim != nil {
			need(indexed("volumes", i), kube.PersistentVolumeClaim, &claim.ClaimName)
		}
	}
	for i, claim := range spec.ResourceClaims {
		need(indexed("resourceClaims", i), kube.ResourceClaim, claim.ResourceClaimName)
		need(indexed("resourceClaims", i), kube.ResourceClaimTemplate, claim.ResourceClaimTemplateName)
	}
}

// guard returns the budget that keeps some of the workload's pods through a drain. selected says that any covers them.
func (s side) guard(replicas int) (guard *policyv1.PodDisruptionBudget, selected bool) {
	for _, obj := range s.beside(kube.PodDisruptionBudget) {
		budget := obj.(*policyv1.PodDisruptionBudget)
		if budget.Spec.Selector == nil || !selectsLabels(budget.Spec.Selector, s.labels) {
			continue
		}
		selected = true
		least, most := budget.Spec.MinAvailable, budget.Spec.MaxUnavailable
		// One pod's budget that lets it go is as good as can be.
		if least != nil && workload.Scaled(least, int32(replicas), true) > 0 || most != nil && int(workload.Scaled(most, int32(replicas), true)) < max(replicas, 2) {
			guard = budget
		}
	}
	return guard, selected
}

func checkBudgetKept(r *revision) {
	before, after := r.leastReplicas()
	had, _ := r.was.guard(before)
	has, selected := r.is.guard(after)
	if had == nil || has != nil || after == 0 || r.is.agent {
		return
	}
	how := "no longer selects its pods"
	if r.removed[kube.KeyOf(had)] {
		how = "is removed"
	} else if selected {
		how = "now lets all its pods go"
	}
	r.report(budgetLost, "spec", fmt.Sprintf("Its PodDisruptionBudget %s %s, so a drain may evict all of them at once.", had.Name, how), "Keep a budget, such as maxUnavailable: 1.")
}

// checkScaling holds the bounds of the workload's HorizontalPodAutoscaler against the nodes.
func checkScaling(r *revision) {
	hpa, scaled := r.is.hpa()
	if !scaled || r.is.pod == nil || workload.ReplicasField(r.is.Object) == nil {
		return
	}
	var earlier autoscaling.HPA
	if r.was.subject != nil {
		if earlier, scaled = r.was.hpa(); !scaled {
			earlier.Min, earlier.Max = int32(r.was.replicas), int32(r.was.replicas)
		}
	}
	for _, bound := range [...]struct {
		name    string
		was, is int32
	}{{"minimum", earlier.Min, hpa.Min}, {"maximum", earlier.Max, hpa.Max}} {
		lacking, why := r.is.lacking(bound.is)
		if lacking == 0 {
			continue
		}
		if before, _ := r.was.lacking(bound.was); lacking > before {
			data := r.reportAs(Warning, hpaDoesNotFit, "spec", fmt.Sprintf("At the %s of its HorizontalPodAutoscaler %s, only %d of %s fit: %s.",
				bound.name, hpa.Key.Name, int(bound.is)-lacking, words.Count(int(bound.is), "replica"), why), fmt.Sprintf("Lower the %s, or make room first.", bound.name))
			data["bound"], data["wanted"], data["placed"] = bound.name, int(bound.is), int(bound.is)-lacking
			return
		}
	}
}

// lacking counts the pods that would not run if the workload had so many replicas.
func (s side) lacking(replicas int32) (count int, why string) {
	if s.subject == nil || s.pod == nil || s.refused || replicas == 0 || !s.c.engine.Serves(s.pod) {
		return 0, ""
	}
	obj := s.DeepCopyObject().(kube.Object)
	*workload.ReplicasField(obj) = &replicas
	s.c.view.TryReplicas(obj, nil, func(room cluster.Room) {
		if room.OverQuota != nil {
			fit := 0
			for present := podObjects(workload.Pods(s.c.view, s.key)); fit < room.Wanted && s.c.view.Admission.CheckQuotaOfCopies(s.pod, fit+1, present...) == nil; {
				fit++
			}
			count, why = room.Wanted-fit, words.Clause(admission.CauseOf(room.OverQuota).Error())
		}
		if len(room.Waiting) > 0 && room.Wanted-len(room.Nodes) > count {
			d := diagnose.Pod(s.c.view, diagnose.Subject{Pod: room.Waiting[0], Replicas: room.Waiting, Owner: diagnose.OwnerIn(s.c.view, obj, "manifest")})
			if staysPending(d) && !awaitsOtherManifest(s.c, s.subject, room.Waiting[0]) {
				if count, why = room.Wanted-len(room.Nodes), d.Cause().Whole(); diagnose.OutlookOf(d).Status == diagnose.NodeUnknown {
					why += ", unless an autoscaler adds nodes"
				}
			}
		}
	})
	return count, why
}

func podObjects(pods []*corev1.Pod) (active []kube.Object) {
	for _, pod := range slices.DeleteFunc(pods, kube.Finished) {
		active = append(active, pod)
	}
	return active
}
