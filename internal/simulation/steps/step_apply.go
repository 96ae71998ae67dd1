package steps

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"slices"

	"github.com/spf13/pflag"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/berth/berth/internal/base/fact"
	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/base/words"
	"github.com/berth/berth/internal/cluster/inventory"
	"github.com/berth/berth/internal/cluster/workload"
)

type apply struct{ manifests *inventory.Inventory }

func addFileFlag(flags *pflag.FlagSet) *[]string {
	flags.BoolP("recursive", "R", true, "directories are always read with all below them")
	_ = flags.MarkHidden("recursive") // it was just defined
	return flags.StringSliceP("filename", "f", nil, "the manifests: a `file`, a directory or - (repeatable)")
}

func defineApply(flags *pflag.FlagSet) builder {
	files := addFileFlag(flags)
	return func(args []string, scope Scope) (Action, error) {
		if len(*files) == 0 || len(args) > 0 {
			return nil, errors.New("write: apply -f FILE")
		}
		manifests, err := scope.Manifests(*files, scope.Namespace)
		return &apply{manifests}, err
	}
}

func (a *apply) play(p *Player) error {
	p.Notes.Warnings = append(p.Notes.Warnings, a.manifests.AllWarnings()...)
	var inert []string
	for written := range a.manifests.All() {
		if !kube.KindOf(written).Typed() {
			kind := written.GetObjectKind().GroupVersionKind()
			if !scheme.Scheme.IsGroupRegistered(kind.Group) && !slices.Contains(inert, kind.Kind) {
				inert = append(inert, kind.Kind)
			}
			continue
		}
		obj := written.DeepCopyObject().(kube.Object)
		var err error
		if old := p.Get(kube.KeyOf(obj)); old != nil {
			err = update(p, old, merged(old, obj))
		} else if err = CheckSize(obj); err == nil {
			if key := kube.KeyOf(obj); slices.ContainsFunc(workload.Pods(p, key), kube.Active) {
				p.Notes.Caveat(fact.OwnerUnseen, key.Path(), "The dump has pods of %s but not the workload itself, so its manifest is played as a new one beside them, not as an update.", key.Path())
			}
			err = p.Create(withoutStatus(obj))
		}
		if err != nil {
			return fmt.Errorf("%s: %w", a.manifests.Origin(written), err)
		}
	}
	if len(inert) > 0 {
		p.Notes.Caveat(fact.CustomResource, "", "Objects of the kinds %s were applied to no effect: what their controllers would do is not modelled.", words.Some(inert, 5))
	}
	return nil
}

func statusOf(obj kube.Object) reflect.Value {
	return reflect.ValueOf(obj).Elem().FieldByName("Status")
}

// withoutStatus drops what an API server does not take from a manifest. A node registers with its status.
func withoutStatus(obj kube.Object) kube.Object {
	if _, isNode := obj.(*corev1.Node); !isNode && statusOf(obj).IsValid() {
		statusOf(obj).SetZero()
	}
	return obj
}

// merged returns the object that applying a manifest to an existing one gives. The manifest's
// spec replaces the old, but for what a server or kubectl itself is known to have put there.
func merged(old, manifest kube.Object) kube.Object {
	obj := manifest
	switch o := old.DeepCopyObject().(type) {
	case *corev1.Pod:
		written := manifest.(*corev1.Pod)
		o.Spec.SchedulingGates = written.Spec.SchedulingGates
		for _, toleration := range written.Spec.Tolerations {
			o.Spec.Tolerations = append(slices.DeleteFunc(o.Spec.Tolerations, func(t corev1.Toleration) bool { return t.MatchToleration(&toleration) }), toleration)
		}
		obj = o
	case *corev1.Node:
		if written := manifest.(*corev1.Node); written.Spec.Taints != nil {
			o.Spec.Taints = written.Spec.Taints
		}
		obj = o
	case *batchv1.Job:
		written := manifest.(*batchv1.Job)
		o.Spec.Parallelism, o.Spec.Suspend = cmp.Or(written.Spec.Parallelism, o.Spec.Parallelism), written.Spec.Suspend
		obj = o
	case *corev1.PersistentVolumeClaim, *corev1.PersistentVolume:
		obj = o.(kube.Object)
	}
	obj.SetLabels(labels.Merge(old.GetLabels(), manifest.GetLabels()))
	obj.SetAnnotations(labels.Merge(old.GetAnnotations(), manifest.GetAnnotations()))
	obj.SetOwnerReferences(old.GetOwnerReferences())
	if field := workload.ReplicasField(obj); field != nil && *field == nil {
		*field = *workload.ReplicasField(old)
	}
	if before, isWorkload := workload.Of(old); isWorkload && before.Template.Annotations[restartedAtAnnotation] != "" {
		if after, _ := workload.Of(obj); after.Template.Annotations[restartedAtAnnotation] == "" {
			metav1.SetMetaDataAnnotation(&after.Template.ObjectMeta, restartedAtAnnotation, before.Template.Annotations[restartedAtAnnotation])
		}
	}
	return obj
}

// update checks and stores a user's change to an object.
func update(p *Player, old, obj kube.Object) error {
	obj.SetUID(old.GetUID())
	obj.SetCreationTimestamp(old.GetCreationTimestamp())
	if statusOf(obj).IsValid() {
		statusOf(obj).Set(statusOf(old))
	}
	if err := cmp.Or(p.AdmitChange(old, obj), CheckSize(obj)); err != nil {
		return err
	}
	p.Update(obj)
	return nil
}

// CheckSize refuses a workload that is too large to play.
func CheckSize(obj kube.Object) error {
	if w, isWorkload := workload.Of(obj); isWorkload && (w.Replicas > workload.MaxReplicas || w.Replicas < 0) {
		return fmt.Errorf("%s asks for %d pods; a plan takes from 0 to %d, as many as Kubernetes supports in a cluster", w.TypeAndName(), w.Replicas, workload.MaxReplicas)
	}
	return nil
}
