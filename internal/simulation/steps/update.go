package steps

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/berth/berth/internal/base/fact"
	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/cluster/autoscaling"
	"github.com/berth/berth/internal/cluster/store"
	"github.com/berth/berth/internal/cluster/workload"
	"github.com/berth/berth/internal/simulation/controllers"
)

func fieldOf(obj kube.Object, name string) reflect.Value {
	return reflect.ValueOf(obj).Elem().FieldByName(name)
}

// withoutStatus drops what an API server does not take from a manifest. A node registers with its status.
func withoutStatus(obj kube.Object) kube.Object {
	if _, isNode := obj.(*corev1.Node); !isNode && fieldOf(obj, "Status").IsValid() {
		fieldOf(obj, "Status").SetZero()
	}
	return obj
}

// update checks and stores a user's change to an object.
func update(p *Player, old, obj kube.Object) error {
	obj.SetUID(old.GetUID())
	obj.SetCreationTimestamp(old.GetCreationTimestamp())
	obj.SetDeletionTimestamp(old.GetDeletionTimestamp())
	obj.SetDeletionGracePeriodSeconds(old.GetDeletionGracePeriodSeconds())
	if fieldOf(obj, "Status").IsValid() {
		fieldOf(obj, "Status").Set(fieldOf(old, "Status"))
	}
	if custom, is := obj.(*unstructured.Unstructured); is && old.(*unstructured.Unstructured).Object["status"] != nil {
		custom.Object["status"] = old.(*unstructured.Unstructured).Object["status"]
	}
	if err := cmp.Or(p.AdmitChange(old, obj), CheckSize(obj), autoscaling.Validate(obj)); err != nil {
		return err
	}
	p.noteHPA(old, obj)
	if kind := kube.KindOf(obj); kind.Custom() && !slices.Contains(autoscaling.Kinds, kind) && workload.AsDeployment(obj) == nil {
		return fmt.Errorf("%s would no longer have replicas, a selector and a pod template", kube.KeyOf(obj).TypeAndName())
	}
	p.Update(obj)
	if p.StuckFromTheStart(old) && !p.StuckFromTheStart(obj) {
		p.Delete(kube.KeyOf(obj), new(int64(0)))
	}
	if w, isWorkload := workload.OfAny(obj); isWorkload && store.TerminatingNamespace(p, w.Namespace) != nil {
		p.Doomed[w.Key] = int(w.Replicas)
		p.Notes.Warnings.Add("The namespace %s is being deleted, and takes with it what is changed there. Wait until it is gone, and then apply.", w.Namespace)
	}
	if obj.GetGeneration() == old.GetGeneration() {
		return nil
	}
	p.doubtOperator(obj)
	if key := kube.KeyOf(obj); key.Kind.Custom() && workload.AsDeployment(obj) != nil && controllers.TemplateChanged(store.Change{Old: old, New: obj}) {
		p.Notes.Caveat(fact.CustomRollout, key.Path(), "The rollout of %s is played as a Deployment's, 25%% at a time: its own strategy is not modelled.", key.Path())
	}
	return nil
}

// CheckSize refuses a workload that is too large to play.
func CheckSize(obj kube.Object) error {
	if w, isWorkload := workload.OfAny(obj); isWorkload && (w.Replicas > workload.MaxReplicas || w.Replicas < 0) {
		return fmt.Errorf("%s asks for %d pods; a plan takes from 0 to %d, as many as Kubernetes supports in a cluster", w.TypeAndName(), w.Replicas, workload.MaxReplicas)
	}
	return nil
}
