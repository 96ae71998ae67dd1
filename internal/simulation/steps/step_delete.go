package steps

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/pflag"
	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/berth/berth/internal/base/fact"
	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/cluster/admission"
	"github.com/berth/berth/internal/cluster/autoscaling"
	"github.com/berth/berth/internal/cluster/store"
	"github.com/berth/berth/internal/cluster/workload"
	"github.com/berth/berth/internal/simulation"
	"github.com/berth/berth/internal/simulation/controllers"
)

// Deletion is "delete".
type Deletion struct {
	Selection
	// custom has the manifests of custom resources and of their definitions, which need not have been read.
	custom                                   []*unstructured.Unstructured
	grace                                    *int64
	orphan, foreground, wait, ignoreNotFound bool
}

func defineDelete(flags *pflag.FlagSet) builder {
	d := &Deletion{}
	d.addFlags(flags, true)
	files := addFileFlag(flags)
	grace := flags.Int64("grace-period", -1, "`seconds` that a pod gets to stop; if negative, its own")
	force := flags.Bool("force", false, "remove pods at once, without waiting for their kubelet")
	now := flags.Bool("now", false, "the same as --grace-period=1")
	cascade := flags.String("cascade", "background", "`what` becomes of dependents: background, foreground or orphan")
	flags.BoolVar(&d.wait, "wait", true, "wait until the objects are gone")
	flags.BoolVar(&d.ignoreNotFound, "ignore-not-found", false, "do not mind an object that is not there")
	return func(args []string, scope Scope) (Action, error) {
		switch {
		case *now || *grace == 0 && !*force:
			d.grace = new(int64(1))
		case *force || *grace > 0:
			d.grace = new(max(*grace, 0))
		}
		if !slices.Contains([]string{"background", "foreground", "orphan"}, *cascade) {
			return nil, fmt.Errorf(`invalid cascade value (%s). Must be "background", "foreground", or "orphan"`, *cascade)
		}
		if d.orphan, d.foreground = *cascade == "orphan", *cascade == "foreground"; len(*files) == 0 {
			return d, d.parse(args, scope)
		}
		if len(args) > 0 {
			return nil, errors.New("when paths, URLs, or stdin is provided as input, you may not specify resource arguments as well")
		}
		manifests, err := scope.Manifests(*files, scope.Namespace)
		if err != nil {
			return nil, err
		}
		for obj := range manifests.All() {
			switch key := kube.KeyOf(obj); {
			case obj.GetName() == "":
			case key.Kind.Typed():
				d.Keys = append(d.Keys, key)
			case slices.Contains(autoscaling.Kinds, key.Kind):
				autoscaling.Default(obj.(*unstructured.Unstructured), scope.Namespace)
				d.Keys = append(d.Keys, kube.KeyOf(obj))
			case key.Kind.Custom():
				custom := obj.DeepCopyObject().(*unstructured.Unstructured)
				custom.SetNamespace(cmp.Or(key.Namespace, scope.Namespace))
				d.custom = append(d.custom, custom)
			}
		}
		if len(d.Keys)+len(d.custom) == 0 {
			return nil, errors.New("the manifests have nothing that bears on placement")
		}
		return d, nil
	}
}

func (d *Deletion) play(p *Player) error {
	objects := ownersAmong(p, d.custom)
	for _, ref := range d.Keys {
		if protected := ref.Kind == kube.Namespace && slices.Contains([]string{"default", "kube-system", "kube-public"}, ref.Name); protected {
			return fmt.Errorf("namespaces %q is forbidden: this namespace may not be deleted", ref.Name)
		}
		one := Selection{[]kube.Key{ref}, d.Selector, d.all}
		found, err := one.objects(p)
		if _, none := errors.AsType[*nothingSelected](err); err != nil && (!d.ignoreNotFound || !none && !apierrors.IsNotFound(err)) {
			return err
		}
		objects = append(objects, found...)
	}
	var awaited []*corev1.Pod
	p.Doing = Deleting
	for _, obj := range objects {
		if _, system := admission.SystemPriorities[obj.GetName()]; system && kube.KindOf(obj) == kube.PriorityClass {
			p.Notes.Warnings.Add("The PriorityClass %s stays: the API server refuses to delete it.", obj.GetName())
			continue
		}
		p.doubtOperator(obj)
		if d.foreground {
			awaited = append(awaited, workload.PodsBelow(p, kube.KeyOf(obj))...)
		}
		if d.orphan {
			controllers.Orphan(p, obj)
		}
		p.Delete(kube.KeyOf(obj), d.grace)
	}
	p.Doing = Nothing
	if !d.wait {
		return nil
	}
	for _, obj := range objects {
		key := kube.KeyOf(obj)
		gone := func() bool {
			now := p.Get(key)
			return now == nil || now.GetUID() != obj.GetUID() || now.GetDeletionTimestamp() == nil
		}
		if !p.waitFor(gone, forever) {
			return p.block(Block{Subject: key, Message: "`kubectl delete` never returns: " + whyItStays(p, p.Get(key)) + "."})
		}
	}
	if !p.waitFor(func() bool { awaited = stillThere(p, awaited); return len(awaited) == 0 }, forever) {
		return p.block(Block{Subject: kube.KeyOf(awaited[0]), Message: "`kubectl delete` never returns: " + whyItStays(p, awaited[0]) + "."})
	}
	return nil
}

// ownersAmong returns the custom resources that own anything, of those that some manifests name or define. One that
// was not read is put in, so that its going is seen. What an operator does when any other goes is not known.
func ownersAmong(p *Player, manifests []*unstructured.Unstructured) (owners []kube.Object) {
	if len(manifests) == 0 {
		return nil
	}
	all := customOwners(p)
	for _, manifest := range manifests {
		key, found := kube.KeyOf(manifest), len(owners)
		group, _, _ := unstructured.NestedString(manifest.Object, "spec", "group")
		name, _, _ := unstructured.NestedString(manifest.Object, "spec", "names", "kind")
		for _, owner := range all {
			if owner == key || key.Kind.Name() == "CustomResourceDefinition" && owner.Kind == kube.Kind(name+"."+group) {
				if p.Get(owner) == nil {
					unread := &unstructured.Unstructured{}
					unread.SetGroupVersionKind(owner.Kind.GroupKind().WithVersion("v1"))
					unread.SetNamespace(owner.Namespace)
					unread.SetName(owner.Name)
					p.Put(unread)
				}
				owners = append(owners, p.Get(owner))
			}
		}
		if len(owners) == found {
			p.Notes.Caveat(fact.CustomResource, key.Path(), "%s owns nothing that was read. What its controller does when it is deleted is not modelled.", key.Describe())
		}
	}
	return owners
}

// customOwners returns the keys of the custom resources that own a pod or a workload.
func customOwners(r store.Reader) []kube.Key {
	keys := sets.New[kube.Key]()
	for _, kind := range append([]kube.Kind{kube.Pod}, workload.Kinds...) {
		for obj := range r.All(kind) {
			for _, ref := range obj.GetOwnerReferences() {
				for key := kube.OwnerKey(obj.GetNamespace(), &ref); key.Kind.Custom() && !keys.Has(key); key = workload.Outermost(r, key) {
					keys.Insert(key)
				}
			}
		}
	}
	return slices.SortedFunc(maps.Keys(keys), kube.Key.Compare)
}

func whyItStays(p *Player, obj kube.Object) string {
	if p.StuckFromTheStart(obj) && len(obj.GetFinalizers()) > 0 {
		return "the " + kube.KeyOf(obj).Type() + " stays Terminating for its finalizers: " + strings.Join(obj.GetFinalizers(), ", ")
	}
	switch o := obj.(type) {
	case *corev1.PersistentVolumeClaim:
		if user := simulation.UserOf(p, o); user != nil {
			return "the claim stays Terminating while " + user.Name + " uses it, and no new pod can mount it"
		}
	case *corev1.PersistentVolume:
		return "the volume stays Terminating while its claim exists"
	case *resourcev1.ResourceClaim:
		if len(o.Status.ReservedFor) > 0 {
			return "the claim stays Terminating while " + o.Status.ReservedFor[0].Name + " has its devices, and no new pod can use it"
		}
	case *corev1.Node:
		for _, stall := range p.Fleet.Stalls() {
			if stall.Node == o.Name {
				return "Karpenter first drains the node, and " + kube.KeyOf(stall.Pod).String() + " cannot be evicted: " + stall.Cause
			}
		}
	case *corev1.Namespace:
		left := controllers.Contents(p, o.Name)
		if at := slices.IndexFunc(left, func(obj kube.Object) bool { return obj.GetDeletionTimestamp() != nil }); at >= 0 {
			return "the namespace waits for " + kube.KeyOf(left[at]).TypeAndName() + ", and " + whyItStays(p, left[at])
		}
	case *corev1.Pod:
		if !p.NodeAlive(o.Spec.NodeName) {
			return "the pod stays Terminating, because its node is dead"
		}
	}
	return "it was stuck Terminating before this plan, as a finalizer can cause"
}
