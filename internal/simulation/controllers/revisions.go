package controllers

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/base/undo"
	"github.com/berth/berth/internal/cluster/admission"
	"github.com/berth/berth/internal/cluster/store"
	"github.com/berth/berth/internal/cluster/workload"
)

const revisionsKept = 11

// revisions keeps the templates of StatefulSets and DaemonSets as ControllerRevisions. A revision goes by the value that
// its pods have for the label controller-revision-hash.
type revisions struct {
	Env
	// replaced has the workloads whose template has changed, as they were before: a dump may lack that revision.
	replaced undo.Map[kube.Key, kube.Object]
}

func newRevisions(env Env) *revisions {
	return &revisions{env, undo.NewMap[kube.Key, kube.Object](env.Journal)}
}

func (r *revisions) Observe(change store.Change) {
	if kind := change.Key.Kind; (kind == kube.StatefulSet || kind == kube.DaemonSet) && change.New != nil && TemplateChanged(change) {
		if change.Old != nil && r.replaced.Get(change.Key) == nil {
			r.replaced.Set(change.Key, change.Old)
		}
		r.Soon(Task{Key: change.Key})
	}
}

func (r *revisions) Reconcile(task Task) {
	before := r.replaced.Get(task.Key)
	r.replaced.Delete(task.Key)
	w, exists := workload.Of(r.Get(task.Key))
	if !exists {
		return
	}
	claim[*appsv1.ControllerRevision](r, w)
	keepPresentRevision(r, before)
	keepRevision(r, w, revisionFor(r, w.Object))
	history := History(r, w.Object)
	for _, revision := range history[:max(0, len(history)-revisionsKept)] {
		r.Delete(kube.KeyOf(revision), nil)
	}
}

// keepPresentRevision makes up for a dump that lacks the revision of a StatefulSet's or a DaemonSet's template.
func keepPresentRevision(api API, obj kube.Object) {
	if w, _ := workload.Of(obj); w.Kind == kube.StatefulSet || w.Kind == kube.DaemonSet {
		if name := presentRevision(api, obj); revisionNamed(api, obj, name) == nil {
			keepRevision(api, w, name)
		}
	}
}

// keepRevision makes a template the newest revision.
func keepRevision(r API, w workload.Workload, name string) {
	revision := newRevision(w, name, w.Template)
	if history := History(r, w.Object); len(history) > 0 {
		revision.Revision = history[len(history)-1].Revision + 1
	}
	r.Delete(kube.KeyOf(revision), nil)
	_ = r.Create(revision) // only a name that is too long is refused, and so are then the pods'
}

func newRevision(w workload.Workload, name string, template *corev1.PodTemplateSpec) *appsv1.ControllerRevision {
	return &appsv1.ControllerRevision{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: w.Namespace, Name: revisionKey(w.Object, name).Name, Labels: template.Labels, Annotations: maps.Clone(w.Object.GetAnnotations()),
			OwnerReferences: workload.ControlledBy(w.Object),
		},
		Data: workload.RevisionData(template), Revision: 1,
	}
}

// History returns a workload's ControllerRevisions, the oldest first.
func History(r store.Reader, owner kube.Object) []*appsv1.ControllerRevision {
	if r.Count(kube.ControllerRevision) == 0 {
		return nil
	}
	history := Controlled[*appsv1.ControllerRevision](r, owner)
	slices.SortStableFunc(history, func(a, b *appsv1.ControllerRevision) int { return cmp.Compare(a.Revision, b.Revision) })
	return history
}

// A StatefulSet's pods bear the whole name of their ControllerRevision, and a DaemonSet's only its hash.
func revisionKey(owner kube.Object, name string) kube.Key {
	if kube.KindOf(owner) == kube.DaemonSet {
		name = owner.GetName() + "-" + name
	}
	return kube.Key{Kind: kube.ControllerRevision, Namespace: owner.GetNamespace(), Name: name}
}

func revisionName(owner kube.Object, objectName string) string {
	if kube.KindOf(owner) == kube.DaemonSet {
		return strings.TrimPrefix(objectName, owner.GetName()+"-")
	}
	return objectName
}

func revisionNamed(r store.Reader, owner kube.Object, name string) *appsv1.ControllerRevision {
	revision, _ := r.Get(revisionKey(owner, name)).(*appsv1.ControllerRevision)
	return revision
}

// templateOf returns a revision's template, or nil. It gets back the defaults that a snapshot leaves out, as its workload's does.
func templateOf(revision *appsv1.ControllerRevision) *corev1.PodTemplateSpec {
	template := workload.RevisionTemplate(revision)
	if template == nil {
		return nil
	}
	holder := &appsv1.ReplicaSet{Spec: appsv1.ReplicaSetSpec{Template: *template}}
	admission.Default(holder)
	return &holder.Spec.Template
}

func revisionOfPod(pod *corev1.Pod) string { return pod.Labels[appsv1.ControllerRevisionHashLabelKey] }

// RevisionNumber is that of the template which a pod was made from, or 0 if it is not known.
func RevisionNumber(r store.Reader, pod *corev1.Pod) int64 {
	key, _ := kube.ControllerOf(pod)
	switch owner := r.Get(key).(type) {
	case *appsv1.ReplicaSet:
		return int64(RevisionOf(owner))
	case *appsv1.StatefulSet, *appsv1.DaemonSet:
		if revision := revisionNamed(r, owner, revisionOfPod(pod)); revision != nil {
			return revision.Revision
		}
	}
	return 0
}

// revisionFor names the revision of a template that is new to its workload, or that it goes back to. The revision may be
// an orphan that it is about to adopt.
func revisionFor(r store.Reader, obj kube.Object) string {
	w, _ := workload.Of(obj)
	if r.Count(kube.ControllerRevision) > 0 {
		orphans := store.Only[*appsv1.ControllerRevision](r.Find(orphansByLabel, selectorTerm(w.Namespace, w.Selector)))
		for _, revision := range slices.Backward(append(orphans, History(r, obj)...)) {
			if equality.Semantic.DeepEqual(templateOf(revision), w.Template) {
				return revisionName(obj, revision.Name)
			}
		}
	}
	return revisionName(obj, w.Name+"-"+workload.TemplateHash(w.Template))
}

// recordedRevision names the revision of a workload's template, if a dump shows it.
func recordedRevision(r store.Reader, obj kube.Object) string {
	if set, is := obj.(*appsv1.StatefulSet); is {
		return set.Status.UpdateRevision
	}
	set, is := obj.(*appsv1.DaemonSet)
	if !is {
		return ""
	}
	if history := History(r, set); len(history) > 0 {
		return revisionName(set, history[len(history)-1].Name)
	}
	generation := set.Annotations[appsv1.DeprecatedTemplateGeneration]
	if generation == "" || set.Status.UpdatedNumberScheduled >= set.Status.CurrentNumberScheduled {
		return ""
	}
	for _, pod := range Controlled[*corev1.Pod](r, set) {
		if pod.Labels["pod-template-generation"] == generation {
			return revisionOfPod(pod)
		}
	}
	return revisionFor(r, set)
}

// presentRevision is recordedRevision, or else the best guess.
func presentRevision(r store.Reader, obj kube.Object) string {
	name := recordedRevision(r, obj)
	for _, pod := range Controlled[*corev1.Pod](r, obj) {
		name = cmp.Or(name, revisionOfPod(pod))
	}
	return cmp.Or(name, revisionFor(r, obj))
}

// ImpliedRevisions returns the revisions that StatefulSets are rolling away from, where a dump lacks them, as their pods show them.
func ImpliedRevisions(r store.Reader) (implied []*appsv1.ControllerRevision) {
	for set := range store.Each[*appsv1.StatefulSet](r) {
		current := set.Status.CurrentRevision
		if current == "" || current == set.Status.UpdateRevision || revisionNamed(r, set, current) != nil {
			continue
		}
		pods := Controlled[*corev1.Pod](r, set)
		if at := slices.IndexFunc(pods, func(pod *corev1.Pod) bool { return revisionOfPod(pod) == current }); at >= 0 {
			w, _ := workload.Of(set)
			model := workload.Replacement(pods[at])
			template := &corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: w.Template.Labels, Annotations: model.Annotations}, Spec: model.Spec}
			implied = append(implied, newRevision(w, current, template))
		}
	}
	return implied
}

// PastTemplates returns the templates that a workload has had before its present one, by the numbers of their revisions.
func PastTemplates(r store.Reader, obj kube.Object) (past map[int64]*corev1.PodTemplateSpec, present int64) {
	past = map[int64]*corev1.PodTemplateSpec{}
	if _, isDeployment := obj.(*appsv1.Deployment); isDeployment {
		for _, set := range Controlled[*appsv1.ReplicaSet](r, obj) {
			template := set.Spec.Template.DeepCopy()
			delete(template.Labels, appsv1.DefaultDeploymentUniqueLabelKey)
			past[int64(RevisionOf(set))], present = template, max(present, int64(RevisionOf(set)))
		}
		delete(past, present)
		return past, present
	}
	name := recordedRevision(r, obj)
	for _, revision := range History(r, obj) {
		if revisionName(obj, revision.Name) == name {
			present = revision.Revision
		} else if template := templateOf(revision); template != nil {
			past[revision.Revision] = template
		}
	}
	return past, present
}
