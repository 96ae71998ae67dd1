package api

import (
	"context"
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/apiserver/pkg/registry/rest"
	"k8s.io/utils/ptr"

	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/simulation"
	"github.com/berth/berth/internal/simulation/controllers"
)

func (st *storage) Delete(ctx context.Context, name string, _ rest.ValidateObjectFunc, options *metav1.DeleteOptions) (runtime.Object, bool, error) {
	var last, left kube.Object
	err := st.cluster.Write(func(sim *simulation.Cluster) (err error) {
		key := st.key(ctx, name)
		if last = sim.Get(key); last == nil {
			return st.notFound(name)
		}
		err = st.delete(sim, last, options)
		left = sim.Get(key)
		return err
	})
	if err != nil {
		return nil, false, err
	} else if left != nil {
		return st.present(left), false, nil
	}
	return st.present(last), true, nil
}

var permanentNamespaces = []string{metav1.NamespaceDefault, metav1.NamespaceSystem, metav1.NamespacePublic}

func (st *storage) delete(sim *simulation.Cluster, obj kube.Object, options *metav1.DeleteOptions) error {
	namespace, isNamespace := obj.(*corev1.Namespace)
	if isNamespace && slices.Contains(permanentNamespaces, namespace.Name) {
		return apierrors.NewForbidden(st.groupResource(), namespace.Name, errors.New("this namespace may not be deleted"))
	}
	if err := st.checkPreconditions(obj, options.Preconditions); err != nil || isDryRun(options.DryRun) {
		return err
	}
	if ptr.Deref(options.PropagationPolicy, "") == metav1.DeletePropagationOrphan {
		controllers.Orphan(sim, obj)
	}
	if st.storeKind() == definitionKind {
		deleteInstances(sim, obj)
	}
	sim.Delete(kube.KeyOf(obj), options.GracePeriodSeconds)
	return nil
}

func (st *storage) DeleteCollection(ctx context.Context, _ rest.ValidateObjectFunc, options *metav1.DeleteOptions, which *internalversion.ListOptions) (runtime.Object, error) {
	var (
		objects  []kube.Object
		revision int64
	)
	err := st.cluster.Write(func(sim *simulation.Cluster) error {
		objects = slices.DeleteFunc(slices.Collect(sim.List(st.storeKind(), request.NamespaceValue(ctx))), not(st.selection(which)))
		for _, obj := range objects {
			if err := st.delete(sim, obj, options); err != nil {
				return err
			}
		}
		revision = sim.Revision()
		return nil
	})
	if err != nil {
		return nil, err
	}
	return st.listOf(objects, revision)
}
