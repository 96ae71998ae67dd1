package api

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/endpoints/handlers/fieldmanager"
	"k8s.io/apiserver/pkg/registry/rest"
	"k8s.io/apiserver/pkg/warning"
	"k8s.io/utils/ptr"

	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/cluster/store"
	"github.com/berth/berth/internal/cluster/workload"
	"github.com/berth/berth/internal/simulation"
)

func (st *storage) Create(_ context.Context, in runtime.Object, _ rest.ValidateObjectFunc, options *metav1.CreateOptions) (runtime.Object, error) {
	obj := in.(kube.Object)
	if err := st.checkKind(obj); err != nil {
		return nil, err
	}
	if st.hasStatus && st.storeKind() != kube.Node { // a node registers with its capacity
		copyPart("Status", obj, st.newObject())
	}
	err := st.cluster.Write(func(sim *simulation.Cluster) error {
		if err := st.checkNamespace(sim, obj); err != nil {
			return err
		}
		if err := sim.Admit(obj); err != nil {
			return err
		}
		if err := st.complete(sim, obj, nil); err != nil {
			return err
		}
		if sim.Get(kube.KeyOf(obj)) != nil {
			return apierrors.NewAlreadyExists(st.groupResource(), obj.GetName())
		}
		if isDryRun(options.DryRun) {
			return sim.Admission.CheckQuota(obj)
		}
		return sim.Add(obj)
	})
	if err != nil {
		return nil, err
	}
	return st.present(obj), nil
}

// checkKind refuses an object of another kind, and takes the label off a typed one, which is stored without.
func (st *storage) checkKind(obj kube.Object) error {
	if kube.KindOf(obj) != st.storeKind() {
		return apierrors.NewBadRequest(fmt.Sprintf("the object is a %s, not a %s", kube.KindOf(obj), st.storeKind()))
	}
	if st.goType != nil {
		obj.GetObjectKind().SetGroupVersionKind(schema.GroupVersionKind{})
	}
	return nil
}

func (st *storage) checkNamespace(sim *simulation.Cluster, obj kube.Object) error {
	if st.namespaced && store.Get[*corev1.Namespace](sim, "", obj.GetNamespace()) == nil {
		return apierrors.NewNotFound(corev1.Resource("namespaces"), obj.GetNamespace())
	}
	return sim.Admission.CheckNamespace(obj)
}

func (st *storage) Update(ctx context.Context, name string, info rest.UpdatedObjectInfo, _ rest.ValidateObjectFunc,
	_ rest.ValidateObjectUpdateFunc, mayCreate bool, options *metav1.UpdateOptions,
) (runtime.Object, bool, error) {
	for mayCreate && st.cluster.Get(st.key(ctx, name)) == nil {
		obj, err := info.UpdatedObject(ctx, st.New())
		if err == nil {
			obj, err = st.Create(ctx, obj, nil, &metav1.CreateOptions{DryRun: options.DryRun})
		}
		if !apierrors.IsAlreadyExists(err) {
			return obj, err == nil, err
		}
	}
	obj, err := st.modify(ctx, name, false, options, info.UpdatedObject)
	return obj, false, err
}

var (
	errOvertaken = errors.New("another write came first")
	errModified  = errors.New("the object has been modified; please apply your changes to the latest version and try again")
)

// modify stores what edit makes of an object: its status, or all else. The lock is not held during edit, which is
// done again if the object has changed meanwhile.
func (st *storage) modify(ctx context.Context, name string, status bool, options *metav1.UpdateOptions,
	edit func(context.Context, runtime.Object) (runtime.Object, error),
) (runtime.Object, error) {
	key := st.key(ctx, name)
	for ctx.Err() == nil {
		stored := st.cluster.Get(key)
		if stored == nil {
			return nil, st.notFound(name)
		}
		old := st.present(stored)
		edited, err := edit(ctx, st.withOwners(old.DeepCopyObject().(kube.Object)))
		if err != nil {
			return nil, err
		}
		next := edited.(kube.Object)
		if err := st.succeed(old, next, status); err != nil {
			return nil, err
		}
		err = st.cluster.Write(func(sim *simulation.Cluster) error {
			if sim.Get(key) != stored {
				return errOvertaken
			}
			return st.replace(ctx, sim, old, next, status, isDryRun(options.DryRun))
		})
		if err == nil {
			warnOfUnownedFields(ctx, old, next)
			return st.present(next), nil
		} else if !errors.Is(err, errOvertaken) {
			return nil, err
		}
	}
	return nil, apierrors.NewTimeoutError(ctx.Err().Error(), 0)
}

// withOwners leaves the fields of an object from a dump, which has lost their owners, to nobody. The library would make up
// an owner for them all, with which any server-side apply of a change conflicts.
func (st *storage) withOwners(obj kube.Object) kube.Object {
	if len(obj.GetManagedFields()) == 0 {
		obj.SetManagedFields([]metav1.ManagedFieldsEntry{{
			Manager: unknownOwners, Operation: metav1.ManagedFieldsOperationUpdate, APIVersion: st.GroupVersion().String(),
			FieldsType: "FieldsV1", FieldsV1: metav1.NewFieldsV1(`{"f:metadata":{"f:uid":{}}}`), // an entry with no field would be dropped
		}})
	}
	return obj
}

const unknownOwners = "berth-unknown-owners"

// warnOfUnownedFields tells whoever applies a workload that has lost its owners what a real cluster would do otherwise.
func warnOfUnownedFields(ctx context.Context, old, next kube.Object) {
	if !slices.ContainsFunc(next.GetManagedFields(), func(e metav1.ManagedFieldsEntry) bool { return e.Manager == unknownOwners }) {
		return
	}
	applied := func(obj kube.Object) []metav1.ManagedFieldsEntry {
		return slices.DeleteFunc(slices.Clone(obj.GetManagedFields()), func(e metav1.ManagedFieldsEntry) bool { return e.Operation != metav1.ManagedFieldsOperationApply })
	}
	if _, isWorkload := workload.OfAny(next); isWorkload && len(applied(next)) > 0 && !equality.Semantic.DeepEqual(applied(old), applied(next)) {
		warning.AddWarning(ctx, "", "the copy does not know who set the fields of "+next.GetName()+
			", so a server-side apply keeps those that the manifest leaves out; kubectl replace or patch removes them")
	}
}

// succeed gives a new version what a client cannot change.
func (st *storage) succeed(old, next kube.Object, status bool) error {
	if err := cmp.Or(st.checkKind(old), st.checkKind(next)); err != nil {
		return err
	}
	if version := next.GetResourceVersion(); version != "" && version != old.GetResourceVersion() {
		return apierrors.NewConflict(st.groupResource(), old.GetName(), errModified)
	}
	if uid := next.GetUID(); uid != "" {
		if err := st.checkPreconditions(old, &metav1.Preconditions{UID: &uid}); err != nil {
			return err
		}
	}
	next.SetResourceVersion(old.GetResourceVersion())
	next.SetUID(old.GetUID())
	next.SetGeneration(old.GetGeneration())
	next.SetCreationTimestamp(old.GetCreationTimestamp())
	next.SetDeletionTimestamp(old.GetDeletionTimestamp())
	next.SetDeletionGracePeriodSeconds(old.GetDeletionGracePeriodSeconds())
	if status {
		copyPart("Spec", next, old)
	} else if st.hasStatus {
		copyPart("Status", next, old.DeepCopyObject().(kube.Object)) // defaults are filled in in place
	}
	return nil
}

func (st *storage) replace(ctx context.Context, sim *simulation.Cluster, old, next kube.Object, status, dryRun bool) error {
	if !status {
		if err := sim.AdmitChange(old, next); err != nil {
			return err
		}
	}
	if err := st.complete(sim, next, old); err != nil {
		return err
	}
	if !equality.Semantic.DeepEqual(part("Spec", old), part("Spec", next)) {
		next.SetGeneration(old.GetGeneration() + 1)
	}
	if _, err := fieldmanager.IgnoreManagedFieldsTimestampsTransformer(ctx, next, old); err != nil {
		return err
	}
	if dryRun || equality.Semantic.DeepEqual(old, next) {
		return nil
	}
	sim.Put(next)
	released := len(old.GetFinalizers()) > 0 && len(next.GetFinalizers()) == 0
	if released && next.GetDeletionTimestamp() != nil && ptr.Deref(next.GetDeletionGracePeriodSeconds(), 0) == 0 {
		sim.Remove(kube.KeyOf(next))
	}
	return nil
}

func (st *storage) checkPreconditions(obj kube.Object, wanted *metav1.Preconditions) error {
	var err error
	switch {
	case wanted == nil:
		return nil
	case wanted.UID != nil && *wanted.UID != obj.GetUID():
		err = fmt.Errorf("%s: UID in precondition: %s, UID in object meta: %s", preconditionFailed, *wanted.UID, obj.GetUID())
	case wanted.ResourceVersion != nil && *wanted.ResourceVersion != obj.GetResourceVersion():
		err = fmt.Errorf("%s: ResourceVersion in precondition: %s, ResourceVersion in object meta: %s",
			preconditionFailed, *wanted.ResourceVersion, obj.GetResourceVersion())
	default:
		return nil
	}
	return apierrors.NewConflict(st.groupResource(), obj.GetName(), err)
}

const preconditionFailed = "Precondition failed"
