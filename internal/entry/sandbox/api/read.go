package api

import (
	"context"
	"slices"
	"strconv"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/endpoints/request"

	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/entry/sandbox/columns"
	"github.com/berth/berth/internal/entry/sandbox/realtime"
	"github.com/berth/berth/internal/simulation"
)

// storage is the objects of one resource, as the library's handlers want them.
type storage struct {
	*resource
	server  *server
	cluster *realtime.Cluster
}

func (st *storage) New() runtime.Object     { return st.newObject() }
func (st *storage) NewList() runtime.Object { return st.newList() }
func (st *storage) Destroy()                {}

func (st *storage) key(ctx context.Context, name string) kube.Key {
	return kube.Key{Kind: st.storeKind(), Namespace: request.NamespaceValue(ctx), Name: name}
}

func (st *storage) notFound(name string) error {
	return apierrors.NewNotFound(st.groupResource(), name)
}

func (st *storage) Get(ctx context.Context, name string, _ *metav1.GetOptions) (runtime.Object, error) {
	if obj := st.cluster.Get(st.key(ctx, name)); obj != nil {
		return st.present(obj), nil
	}
	return nil, st.notFound(name)
}

// List ignores a limit, as the API allows: all is in memory already.
func (st *storage) List(ctx context.Context, options *internalversion.ListOptions) (runtime.Object, error) {
	var (
		objects  []kube.Object
		revision int64
	)
	st.cluster.Read(func(sim *simulation.Cluster) {
		objects, revision = slices.Collect(sim.List(st.storeKind(), request.NamespaceValue(ctx))), sim.Revision()
	})
	return st.listOf(slices.DeleteFunc(objects, not(st.selection(options))), revision)
}

func not(test func(kube.Object) bool) func(kube.Object) bool {
	return func(obj kube.Object) bool { return !test(obj) }
}

func (st *storage) listOf(objects []kube.Object, revision int64) (runtime.Object, error) {
	items := make([]runtime.Object, len(objects))
	for i, obj := range objects {
		if items[i] = obj; st.goType == nil || st.mirrorsEvents() { // SetList copies typed items itself
			items[i] = st.present(obj)
		}
	}
	list := st.newList()
	list.(metav1.ListInterface).SetResourceVersion(strconv.FormatInt(revision, 10))
	return list, meta.SetList(list, items)
}

func (st *storage) ConvertToTable(_ context.Context, obj, options runtime.Object) (*metav1.Table, error) {
	objects := []runtime.Object{obj}
	if meta.IsListType(obj) {
		var err error
		if objects, err = meta.ExtractList(obj); err != nil {
			return nil, err
		}
	}
	table := columns.Table(kube.Kind(st.GroupKind().String()), st.columns, objects, st.cluster.Now())
	if versioned, err := meta.CommonAccessor(obj); err == nil {
		table.ResourceVersion = versioned.GetResourceVersion()
	}
	if options, is := options.(*metav1.TableOptions); is && options != nil && options.NoHeaders {
		table.ColumnDefinitions = nil
	}
	return table, nil
}
