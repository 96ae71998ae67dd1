package api

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"reflect"

	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/managedfields"
	"k8s.io/apiserver/pkg/registry/rest"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/cluster/workload"
	"github.com/berth/berth/internal/engine"
	"github.com/berth/berth/internal/simulation"
	"github.com/berth/berth/internal/simulation/controllers"
)

type statuses struct{ parent *storage }

func (s statuses) New() runtime.Object { return s.parent.New() }
func (statuses) Destroy()              {}

func (s statuses) Get(ctx context.Context, name string, options *metav1.GetOptions) (runtime.Object, error) {
	return s.parent.Get(ctx, name, options)
}

func (s statuses) Update(ctx context.Context, name string, info rest.UpdatedObjectInfo, _ rest.ValidateObjectFunc,
	_ rest.ValidateObjectUpdateFunc, _ bool, options *metav1.UpdateOptions,
) (runtime.Object, bool, error) {
	obj, err := s.parent.modify(ctx, name, true, options, info.UpdatedObject)
	return obj, false, err
}

var scaleKind = autoscalingv1.SchemeGroupVersion.WithKind("Scale")

type scales struct{ parent *storage }

func (scales) New() runtime.Object { return &autoscalingv1.Scale{} }
func (scales) Destroy()            {}

func (s scales) Get(ctx context.Context, name string, options *metav1.GetOptions) (runtime.Object, error) {
	obj, err := s.parent.Get(ctx, name, options)
	if err != nil {
		return nil, err
	}
	return scaleOf(obj.(kube.Object)), nil
}

func scaleOf(obj kube.Object) *autoscalingv1.Scale {
	w, _ := workload.Of(obj)
	return &autoscalingv1.Scale{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: obj.GetNamespace(), Name: obj.GetName(), UID: obj.GetUID(),
			ResourceVersion: obj.GetResourceVersion(), CreationTimestamp: obj.GetCreationTimestamp(),
		},
		Spec: autoscalingv1.ScaleSpec{Replicas: workload.Replicas(obj)},
		Status: autoscalingv1.ScaleStatus{
			Replicas: int32(reflect.ValueOf(part("Status", obj)).FieldByName("Replicas").Int()), Selector: metav1.FormatLabelSelector(w.Selector),
		},
	}
}

func (s scales) Update(ctx context.Context, name string, info rest.UpdatedObjectInfo, _ rest.ValidateObjectFunc,
	_ rest.ValidateObjectUpdateFunc, _ bool, options *metav1.UpdateOptions,
) (runtime.Object, bool, error) {
	version := s.parent.GroupVersion()
	scaled, err := s.parent.modify(ctx, name, false, options, func(ctx context.Context, in runtime.Object) (runtime.Object, error) {
		obj := in.(kube.Object)
		owners := managedfields.NewScaleHandler(obj.GetManagedFields(), version,
			managedfields.ResourcePathMappings{version.String(): fieldpath.MakePathOrDie("spec", "replicas")})
		scale := scaleOf(obj)
		var err error
		if scale.ManagedFields, err = owners.ToSubresource(); err != nil {
			return nil, err
		}
		edited, err := info.UpdatedObject(ctx, scale)
		if err != nil {
			return nil, err
		}
		scale = edited.(*autoscalingv1.Scale)
		entries, err := owners.ToParent(scale.ManagedFields)
		obj.SetManagedFields(entries)
		obj.SetResourceVersion(scale.ResourceVersion)
		*workload.ReplicasField(obj) = new(scale.Spec.Replicas)
		return obj, err
	})
	if err != nil {
		return nil, false, err
	}
	return scaleOf(scaled.(kube.Object)), false, nil
}

// onPod carries out a request about one pod.
func (st *storage) onPod(ctx context.Context, name string, only *metav1.Preconditions, act func(*simulation.Cluster, *corev1.Pod) error) (runtime.Object, error) {
	err := st.cluster.Write(func(sim *simulation.Cluster) error {
		pod, exists := sim.Get(st.key(ctx, name)).(*corev1.Pod)
		if !exists {
			return st.notFound(name)
		} else if err := st.checkPreconditions(pod, only); err != nil {
			return err
		}
		return act(sim, pod)
	})
	if err != nil {
		return nil, err
	}
	return &metav1.Status{Status: metav1.StatusSuccess, Code: http.StatusCreated}, nil
}

type evictions struct{ pods *storage }

func (evictions) New() runtime.Object { return &policyv1.Eviction{} }
func (evictions) Destroy()            {}

func (e evictions) Create(ctx context.Context, name string, obj runtime.Object, _ rest.ValidateObjectFunc, options *metav1.CreateOptions) (runtime.Object, error) {
	how := cmp.Or(obj.(*policyv1.Eviction).DeleteOptions, &metav1.DeleteOptions{})
	return e.pods.onPod(ctx, name, how.Preconditions, func(sim *simulation.Cluster, pod *corev1.Pod) error {
		if isDryRun(options.DryRun) || isDryRun(how.DryRun) {
			_, err := controllers.CheckEviction(sim, pod)
			return err
		}
		return controllers.Evict(sim, pod, how.GracePeriodSeconds)
	})
}

type bindings struct{ pods *storage }

func (bindings) New() runtime.Object { return &corev1.Binding{} }
func (bindings) Destroy()            {}

func (bindings) PreserveRequestObjectMetaSystemFieldsOnSubresourceCreate() bool { return true }

func (b bindings) Create(ctx context.Context, name string, obj runtime.Object, _ rest.ValidateObjectFunc, options *metav1.CreateOptions) (runtime.Object, error) {
	binding, only := obj.(*corev1.Binding), &metav1.Preconditions{}
	if binding.UID != "" {
		only.UID = &binding.UID
	}
	if binding.Target.Name == "" {
		return nil, apierrors.NewBadRequest("target.name: Required value")
	}
	return b.pods.onPod(ctx, name, only, func(sim *simulation.Cluster, pod *corev1.Pod) error {
		var obstacle string
		switch {
		case pod.Spec.NodeName != "":
			obstacle = fmt.Sprintf("is already assigned to node %q", pod.Spec.NodeName)
		case pod.DeletionTimestamp != nil:
			obstacle = "is being deleted, cannot be assigned to a host"
		case kube.Gated(pod):
			obstacle = "has non-empty .spec.schedulingGates"
		default:
			if !isDryRun(options.DryRun) {
				sim.Bind(pod, engine.Decision{Node: binding.Target.Name})
			}
			return nil
		}
		return apierrors.NewConflict(corev1.Resource("pods/binding"), name, fmt.Errorf("pod %s %s", name, obstacle))
	})
}

// reviews tell the one user who they are, and that they may do anything.
type reviews struct{ *resource }

func (r reviews) New() runtime.Object { return r.newObject() }
func (reviews) Destroy()              {}

func (reviews) Create(_ context.Context, obj runtime.Object, _ rest.ValidateObjectFunc, _ *metav1.CreateOptions) (runtime.Object, error) {
	all := []string{"*"}
	switch review := obj.(type) {
	case *authenticationv1.SelfSubjectReview:
		review.Status.UserInfo = authenticationv1.UserInfo{Username: "berth-sandbox", Groups: []string{"system:masters", "system:authenticated"}}
	case *authorizationv1.SelfSubjectAccessReview:
		review.Status.Allowed = true
	case *authorizationv1.SelfSubjectRulesReview:
		review.Status.ResourceRules = []authorizationv1.ResourceRule{{Verbs: all, APIGroups: all, Resources: all}}
		review.Status.NonResourceRules = []authorizationv1.NonResourceRule{{Verbs: all, NonResourceURLs: all}}
	}
	return obj, nil
}
